/* A FILE that writes to growing memory. */
#pragma once

#include "core/base.h"

#include <stdio.h>

typedef struct {
    FILE *out;
    char *text;
    size_t size, capacity;
} memory_stream;

ridge_status memory_stream_open(memory_stream *stream);
/* Gives the text to the caller to free if all went well, in the writing too, as `status` says. */
ridge_status memory_stream_close(memory_stream *stream, ridge_status status, char **text);
