/* Kernels: a JavaScript function that gives one cell of an array, compiled for the context's device.
 * docs/kernel-language.md describes the language. */
#ifndef RIDGE_KERNEL_H
#define RIDGE_KERNEL_H

#include <ridge/context.h>

/* Any number of threads may call one kernel at once, each with its own context. */
typedef struct ridge_kernel ridge_kernel;

/* Doubles if the kernel has a float64 array or result. Otherwise float32, apart from the arithmetic that
 * leads to an index, a bit operator, `%`, a rounding or a test of equality. */
#define RIDGE_PRECISION_AUTO ((ridge_dtype)0)

typedef struct ridge_kernel_options {
    size_t struct_size;
    const char *name;  /* What messages call the source: usually its path. */
    ridge_dtype dtype; /* Of the results: float32, float64, or an integer type of up to 32 bits. */
    ridge_dtype
        precision;  /* Of fractional arithmetic: RIDGE_PRECISION_AUTO, RIDGE_FLOAT32 or RIDGE_FLOAT64. */
    bool fast_math; /* Allows fused multiply-adds, reordered sums and less accurate Math. */
    bool checked;   /* An index outside its array is an error, where it would read 0. */
    /* A loop whose length depends on data fails past this many trips, its inner loops' included. */
    int64_t max_iterations;
} ridge_kernel_options;

#define RIDGE_KERNEL_OPTIONS_INIT                                                                            \
    { sizeof(ridge_kernel_options), "kernel", RIDGE_FLOAT32, RIDGE_PRECISION_AUTO, false, false, 1 << 24 }

/* Parses `source`, which is copied. NULL options are the defaults. Code is made by the first call with each
 * combination of types, shapes and constants, and that call reports type errors. */
RIDGE_API ridge_status ridge_kernel_create(const char *source, const ridge_kernel_options *options,
                                           ridge_kernel **kernel);
RIDGE_API void ridge_kernel_destroy(ridge_kernel *kernel);

enum { RIDGE_KERNEL_MAX_RANK = 7, RIDGE_KERNEL_MAX_RESULTS = 32 };

/* A dense row-major array or, at rank 0, a number. An input has up to 4 dimensions; a result has the output's
 * 1 to 3, and up to 4 more. A number's dtype says whether it is a boolean, whole (any integer type) or
 * fractional. */
typedef struct ridge_kernel_value {
    const char *name; /* Of a constant or a named result; otherwise NULL. */
    ridge_dtype dtype;
    int32_t rank;
    int64_t shape[RIDGE_KERNEL_MAX_RANK];
    const void *data; /* An array's elements. */
    double number;
} ridge_kernel_value;

typedef struct ridge_kernel_call {
    size_t struct_size;
    int64_t output[3]; /* The cells along x, y and z. An axis that is left at -1 does not exist. */
    const ridge_kernel_value *arguments;
    int64_t argument_count;
    const ridge_kernel_value *constants;
    int64_t constant_count;
    int64_t seed;        /* For Math.random. With -1 the kernel's calls take 0, 1, 2 and so on. */
    const char *variant; /* From ridge_kernel_variant_name, or NULL for the best. */
    /* For the functions that take no context: ridge_cancel on this one, if it is given, stops their
     * compiling. */
    ridge_context *cancel_context;
} ridge_kernel_call;

#define RIDGE_KERNEL_CALL_INIT                                                                               \
    { sizeof(ridge_kernel_call), {-1, -1, -1}, NULL, 0, NULL, 0, -1, NULL, NULL }

/* Gives the name, dtype and shape of each array that the call would write: one, unless the kernel returns an
 * object. The names last as long as the kernel. No argument's data is read. */
RIDGE_API ridge_status ridge_kernel_results(ridge_kernel *kernel, const ridge_kernel_call *call,
                                            ridge_kernel_value results[RIDGE_KERNEL_MAX_RESULTS],
                                            int64_t *count);

/* Writes those arrays at `results`. They may overlap neither each other nor an input. */
RIDGE_API ridge_status ridge_kernel_run(ridge_context *context, ridge_kernel *kernel,
                                        const ridge_kernel_call *call, void *const *results, int64_t count);

/* The call's code for `target`, which is one of `ridge emit`'s, followed by a zero byte that
 * `size` does not count, for the caller to `free`. */
RIDGE_API ridge_status ridge_kernel_emit(ridge_kernel *kernel, const ridge_kernel_call *call,
                                         const char *target, char **code, int64_t *size);

/* The names of the variants that run on the context's device, best first; NULL past the last. */
RIDGE_API const char *ridge_kernel_variant_name(const ridge_context *context, int64_t index);

#endif
