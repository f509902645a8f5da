/* The plugin of another library's matrix multiply. Its functions return NULL, or else why they failed. */
#pragma once

#include "core/plugin.h"

#include <ridge/matmul.h>

typedef struct {
    plugin_header header;
    /* `stream` is the context's. */
    const char *(*create)(int32_t threads, void *stream, void **state);
    /* One product, whose sizes fit an int, with its leading dimensions filled in. A GPU's is queued. */
    const char *(*multiply)(void *state, const ridge_matmul_problem *problem);
    void (*destroy)(void *state); /* May be NULL. */
} matmul_peer;
