/* The `reference` device, and the same interpreter as a way to see what a kernel does. */
#pragma once

#include "compiler/targets/target.h"

ridge_status interpret(const void *code, ridge_context *context, const kernel_run *run);

typedef struct {
    int64_t first, end;
} element_span;

/* Start from zeros, with room for the visits. */
typedef struct {
    int64_t *visits;                /* By id. */
    int64_t steps;                  /* Their sum. */
    element_span reads[MAX_INPUTS]; /* By input: where the elements that were read lie. */
} cell_tally;

/* Runs one cell, stores nothing, and adds what it did to `tally`. */
ridge_status interpret_and_tally(const kernel_run *run, const int32_t cell[3], cell_tally *tally);
