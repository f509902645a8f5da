/* Linear layers: y = activation(x W' + bias), with W narrowed and packed once. See docs/linear.md. */
#ifndef RIDGE_LINEAR_H
#define RIDGE_LINEAR_H

#include <ridge/context.h>

typedef enum ridge_storage {
    RIDGE_STORAGE_FLOAT32 = 0,
    RIDGE_STORAGE_FLOAT16 = 1,
    RIDGE_STORAGE_BFLOAT16 = 2,
    RIDGE_STORAGE_INT8 = 3, /* With a scale for each output. */
    RIDGE_STORAGE_INT4 = 4  /* With a scale for each group of an output's inputs. */
} ridge_storage;

typedef enum ridge_activation {
    RIDGE_ACTIVATION_NONE = 0,
    RIDGE_ACTIVATION_RELU = 1,
    RIDGE_ACTIVATION_GELU = 2, /* The exact one, with erf. */
    RIDGE_ACTIVATION_SILU = 3,
    RIDGE_ACTIVATION_SIGMOID = 4
} ridge_activation;

/* What a layer is made from. Its arrays are in host memory, with any context, and are not needed afterwards.
 */
typedef struct ridge_linear_options {
    size_t struct_size;
    int64_t n, k;        /* Outputs and inputs. */
    const float *weight; /* n rows of k, as PyTorch keeps them. They are rounded to `storage`. */
    const float *bias;   /* n of them, or NULL. */
    ridge_storage storage;
    /* RIDGE_FLOAT32; or, with integer storage, RIDGE_INT8, which quantizes each row of x as it comes. */
    ridge_dtype compute;
    ridge_activation activation;
    int64_t group;       /* For int4: a multiple of 32, or k or more for one group. 0 means 32. */
    const char *variant; /* From ridge_linear_variant_name, or NULL for the best. */

    /* In place of `weight`: weights that are rounded already, in the stored form of docs/linear.md. */
    const void *codes, *scales;
} ridge_linear_options;

#define RIDGE_LINEAR_OPTIONS_INIT                                                                            \
    {                                                                                                        \
        sizeof(ridge_linear_options), 0, 0, NULL, NULL, RIDGE_STORAGE_FLOAT32, RIDGE_FLOAT32,                \
            RIDGE_ACTIVATION_NONE, 0, NULL, NULL, NULL                                                       \
    }

/* A layer never changes, so any number of threads may call it at once, each with its own context. */
typedef struct ridge_linear_layer ridge_linear_layer;

/* Refuses, by its position, a weight or a bias that is not finite, or that would not be in `storage`. */
RIDGE_API ridge_status ridge_linear_create(ridge_context *context, const ridge_linear_options *options,
                                           ridge_linear_layer **layer);
RIDGE_API void ridge_linear_destroy(ridge_linear_layer *layer);

/* m rows of k inputs, and as many of n outputs. The two may not overlap. */
typedef struct ridge_linear_problem {
    size_t struct_size;
    int64_t m;
    const void *x;
    void *y;
    ridge_dtype x_dtype, y_dtype; /* RIDGE_FLOAT32, RIDGE_FLOAT16 or RIDGE_BFLOAT16. */
    int64_t x_stride, y_stride;   /* Elements from one row to the next; 0 for a row's length. */
} ridge_linear_problem;

#define RIDGE_LINEAR_PROBLEM_INIT                                                                            \
    { sizeof(ridge_linear_problem), 0, NULL, NULL, RIDGE_FLOAT32, RIDGE_FLOAT32, 0, 0 }

/* The result's bits do not depend on the number of threads. On the CPU a call allocates nothing: the context
 * that made the layer has all the memory that it needs, and any other gets it in its first call. */
RIDGE_API ridge_status ridge_linear(ridge_context *context, const ridge_linear_layer *layer,
                                    const ridge_linear_problem *problem);

/* Fills in options that started as RIDGE_LINEAR_OPTIONS_INIT. `bias` and `variant` last as long as the layer,
 * and the other pointers are NULL. */
RIDGE_API ridge_status ridge_linear_describe(const ridge_linear_layer *layer, ridge_linear_options *options);

/* The weights that the layer really uses: n rows of k, into host memory. */
RIDGE_API ridge_status ridge_linear_dequantize(const ridge_linear_layer *layer, float *weight);

/* The same in the stored form, which is alike on every processor, and from which the layer can be made again.
 * The first gives the sizes of the two arrays for any valid options. */
RIDGE_API ridge_status ridge_linear_stored_bytes(const ridge_linear_options *options, int64_t *code_bytes,
                                                 int64_t *scale_bytes);
RIDGE_API ridge_status ridge_linear_export(const ridge_linear_layer *layer, void *codes, void *scales);

/* The names of the variants that run on the context's device, best first; NULL past the last. */
RIDGE_API const char *ridge_linear_variant_name(const ridge_context *context, int64_t index);

#endif
