/* The plugin of another library's matrix multiply. Its functions return NULL, or else why they failed. */
#pragma once

#include "core/plugin.h"

#include <ridge/matmul.h>

/* Where an array lies on OpenCL. */
typedef struct {
    void *buffer;
    int64_t offset; /* In bytes. */
} buffer_place;

typedef struct {
    plugin_header header;
    /* `stream` is the context's. */
    const char *(*create)(int32_t threads, void *stream, void **state);
    /* One product, whose sizes fit an int, with its leading dimensions filled in. A GPU's is queued. */
    const char *(*multiply)(void *state, const ridge_matmul_problem *problem);
    void (*destroy)(void *state); /* May be NULL. */
    /* On OpenCL, in place of `multiply`, with the places of A, B and C. */
    const char *(*multiply_buffers)(void *state, const ridge_matmul_problem *problem,
                                    const buffer_place places[3]);
    const char *(*describe)(void); /* Its version and settings. May be NULL. */
} matmul_peer;
