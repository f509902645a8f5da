/* The inside of a layer, and what its entry points ask of a variant. */
#pragma once

#include "device/context.h"
#include "ops/linear/kernels.h"

/* A variant has either `floats` and `integers`, and packs the weights for them, or `multiply`, which reads
 * the stored form. Either gets a valid problem with its strides filled in, and m and n of at least 1. */
typedef struct {
    variant_header header;
    const linear_kernels *floats, *integers;
    const linear_kernels *bfloats; /* For bfloat16 on both sides, or NULL. */
    ridge_status (*multiply)(ridge_context *context, const ridge_linear_layer *layer,
                             const ridge_linear_problem *problem);
} linear_variant;

extern const variant_table linear_variants;

/* How the CPU cuts up a layer's calls (plan.h), and a thread's scratch memory for that: the scales of a
 * batch's rows, and then what these offsets say. None of it depends on a call, which is why calls allocate
 * nothing. */
typedef struct {
    bool weights_stay; /* In L2. */
    int64_t batch_rows, block_columns;
    int64_t widened_columns; /* Of a block that is widened; 0 if none is. */
    int64_t prepared_stride;
    int64_t sums_at, prepared_at, widened_at, scratch_bytes;
} linear_blocking;

struct ridge_linear_layer {
    ridge_linear_options form; /* As ridge_linear_describe gives it. */
    const linear_variant *variant;
    device *device;
    arena scope;

    /* These three are on the device. With kernels they are the parts of a `packed_form`, which starts at
     * `bias`. */
    uint8_t *codes, *scales;
    float *bias;

    const linear_kernels *kernels; /* NULL for a variant that has none. */
    panel_layout panels;
    linear_blocking blocking;
    bool has_tiny_weights; /* See TINY_FACTOR. */
};

/* ridge_linear_export, into memory that lasts as long as `scope`. */
ridge_status linear_export_into(const ridge_linear_layer *layer, arena *scope, stored_row *all);

/* Works out the layer's blocking, and gives the context all that calls need. */
ridge_status linear_reserve(ridge_context *context, ridge_linear_layer *layer);

ridge_status linear_on_cpu(ridge_context *context, const ridge_linear_layer *layer,
                           const ridge_linear_problem *problem);
ridge_status linear_reference(ridge_context *context, const ridge_linear_layer *layer,
                              const ridge_linear_problem *problem);
ridge_status linear_naive(ridge_context *context, const ridge_linear_layer *layer,
                          const ridge_linear_problem *problem);
ridge_status linear_dots(ridge_context *context, const ridge_linear_layer *layer,
                         const ridge_linear_problem *problem);

/* Of m rows of `columns`. */
static inline tensor view_of_rows(const void *data, ridge_dtype dtype, int64_t m, int64_t columns,
                                  int64_t stride) {
    const int64_t size = float_size(dtype);
    return (tensor){data,
                    dtype,
                    .element_size = size,
                    .rank = 2,
                    .shape = {m, columns},
                    .strides = {stride * size, size}};
}
