/* A kernel with its arguments, read from JSON, and the running of it on any device.
 *
 *     {"source": "function (v, n) {...}", "output": [3], "dtype": "int32", "constants": {"size": 4},
 *      "arguments": [{"dtype": "uint8", "data": [[1, 2], [3, 4]]}, 2], "expect": [0.5, "NaN", "-0"]}
 *
 * A bare list is a float32 array. A number without a point is whole, and one that JSON lacks is a string. */
#pragma once

#include "compiler/limits.h"
#include "core/memory.h"

#include <jansson.h>
#include <ridge/kernel.h>

typedef struct {
    arena scope;
    const json_t *description;
    ridge_kernel_options options;
    ridge_kernel_call call;
    ridge_kernel_value inputs[MAX_INPUTS];
} kernel_trial;

/* The elements of every result, one after another. */
typedef struct {
    double *values;
    int64_t count;
} kernel_values;

/* Every variant of every test device, with the interpreter first. */
typedef struct {
    ridge_context *context;
    const char *variant;
} kernel_mode;

/* False in a build without LLVM, where the cpu device has no modes. */
bool has_native_kernels(void);

/* A mode whose context is NULL ends the list. */
const kernel_mode *open_kernel_modes(arena *scope);

void kernel_trial_start(kernel_trial *trial, const json_t *description);
/* Arrays lie just before pages that cannot be touched. */
ridge_status kernel_trial_run(kernel_trial *trial, const kernel_mode *mode, kernel_values *results);
/* Whether the run just ended because a shader or its loops were longer than its driver allows. */
bool shader_refused(const kernel_trial *trial, const kernel_mode *mode, ridge_status status);
kernel_values kernel_trial_flatten(kernel_trial *trial, const json_t *nested);

/* Fails the test, showing the source, unless they have the same bits or are within `tolerance`, relatively.
 */
void kernel_trial_compare(const kernel_trial *trial, const kernel_mode *mode, kernel_values actual,
                          kernel_values expected, double tolerance);

/* A description on each line, for pclose. Node makes them, unless RIDGE_RANDOM_KERNELS names a file that has
 * them from seed 0 on. */
FILE *open_random_kernels(long first_seed, long count);
