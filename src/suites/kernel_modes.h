/* A kernel as the variants of a benchmark case: one for each mode of the case's device. */
#pragma once

#include "compiler/limits.h"

#include <ridge/bench.h>
#include <ridge/kernel.h>

typedef struct {
    const char *source;
    ridge_kernel_options options;
    ridge_kernel_call call; /* Only the output, the seed and the counts. */
    ridge_kernel_value
        inputs[MAX_INPUTS]; /* The arguments, then the constants. Arrays are the case's inputs. */
    int64_t result_count;
    int64_t steps;      /* With more than 1, the one result goes back in as the first argument. */
    int64_t step_bytes; /* Its size. */
} kernel_case;

/* `kernel` must last as long as the case. Gives the variant that speed-ups should refer to. */
ridge_status add_kernel_modes(ridge_case *bench_case, const kernel_case *kernel, const char **baseline);

/* Has the compiler count the kernel's work on these arrays, which are on the host, and states it for the
 * case. With NULL it states only the cells and the memory, and so does a kernel that faults. */
void state_kernel_work(ridge_case *bench_case, const kernel_case *kernel, void *const *arrays);
