/* How WGSL spells a kernel. What is not an operator or a function of its own is in module_basics.wgsl. */
#pragma once

#include "compiler/targets/shader_plan.h"

#include <ridge/kernel.h>

/* Where an array is. Arrays share a binding only when there are more than a device is sure to allow. */
typedef struct {
    int binding;
    int64_t start; /* In quads. */
} array_place;

enum { MAX_BINDINGS = 9 };

/* The printer that the dialect is given must be the first member of one of these. */
typedef struct {
    shader_plan plan;
    array_place inputs[MAX_INPUTS], results[RIDGE_KERNEL_MAX_RESULTS];
    bool holds_quads[MAX_BINDINGS]; /* Its elements are vec4u, and not u32. */
} wgsl_writer;

extern const c_dialect wgsl_dialect;
