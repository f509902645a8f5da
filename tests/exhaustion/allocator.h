/* Stands in front of malloc and its relatives, mmap and pthread_create for the whole program, the libraries
 * that it loads included. It can refuse a request, and knows which of those it granted are still held. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

typedef struct {
    int64_t first;   /* The number of the request to refuse, from 0; -1 for none. */
    bool persists;   /* All later ones are refused too. */
    bool ridge_only; /* Requests that other libraries make are neither numbered nor followed. */
} shortage;

/* Starts numbering and following afresh. */
void shortage_plan(shortage next);

/* Only requests that are made while this is on are numbered, followed or refused. */
void shortage_watch(bool on);

int64_t shortage_refusals(void);

/* Blocks, mappings, and threads that have not been joined. */
int64_t shortage_still_held(void);
