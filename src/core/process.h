/* Another process, spoken to over its descriptor 3 in lines of JSON and raw bytes. */
#pragma once

#include "core/text.h"

#include <jansson.h>
#include <stdio.h>
#include <sys/types.h>

enum { CHANNEL_DESCRIPTOR = 3, SHARED_DESCRIPTOR = 4 };

typedef struct {
    pid_t id;     /* 0 when it is not running. */
    FILE *stream; /* Read through this, and write to its descriptor. */
    bool leads_group;
} process;

/* Starts `program`, found on PATH, with its standard output sent to standard error. `shared`, unless -1,
 * becomes its descriptor 4. One that leads a group is out of reach of Ctrl-C, and dies with its children. */
ridge_status process_start(const char *program, const char *const *arguments, int shared, bool leads_group,
                           process *started);

/* Gives it `patience` seconds to leave by itself, then kills it. Says how it ended: "crashed with SIGSEGV".
 */
short_text process_stop(process *running, double patience);

ridge_status channel_write(FILE *stream, const void *data, int64_t bytes);
ridge_status channel_read(FILE *stream, void *data, int64_t bytes);
ridge_status channel_send(FILE *stream, const json_t *message);
/* The caller owns `*message`. */
ridge_status channel_receive(FILE *stream, json_t **message);
