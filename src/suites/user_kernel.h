/* A user's kernel as a benchmark: every mode of a device, checked against the interpreter. */
#pragma once

#include "core/tensor.h"
#include "suites/kernel_modes.h"

typedef struct {
    kernel_case spec; /* Its inputs hold the user's data. */
    ridge_kernel *kernel;
    const ridge_kernel_call *call; /* With that data too. */
    tensor results[RIDGE_KERNEL_MAX_RESULTS];
    double tolerance;
    arena *scope;

    /* The interpreter's results, once they have been needed. */
    void *expected[RIDGE_KERNEL_MAX_RESULTS];
    bool has_expected;
} user_kernel;

/* `self` and `name` must last as long as the benchmark. */
ridge_benchmark user_kernel_benchmark(user_kernel *self, const char *name);
