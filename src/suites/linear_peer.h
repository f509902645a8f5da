/* The plugin of another library's linear layer. Its functions return NULL, or else why they failed. A call
 * takes x as floats and gives floats, so it includes whatever quantizing the library needs. */
#pragma once

#include "core/plugin.h"

#include <ridge/linear.h>

typedef struct linear_peer_layer linear_peer_layer;

typedef struct {
    plugin_header header;
    /* Packs `weight` for calls of the problem's m and x_dtype. There is no bias or activation, and y is
     * float32. */
    const char *(*create)(const ridge_linear_options *options, const ridge_linear_problem *problem,
                          int32_t threads, linear_peer_layer **layer);
    const char *(*run)(linear_peer_layer *layer, const void *x, float *y);
    const char *(*describe)(const linear_peer_layer *layer); /* Its version, and the kernel that it chose. */
    void (*destroy)(linear_peer_layer *layer);
} linear_peer;
