/* What the matrix multiply's entry point asks of a variant. */
#pragma once

#include "ops/matmul/product.h"

/* A variant has one of `kernels` and `multiply`. Either gets a product that is valid, with:
 *   - a type that it supports, m, n and batch_count of at least 1, and the leading dimensions filled in;
 *   - the device's own addresses;
 *   - k and alpha both 0 if either was, and then `a` and `b` are valid addresses that must not be read;
 *   - a packed B described by b, ldb and transpose_b. `packed_b` stays set only if `b` is in panels.
 * Only one with kernels runs the epilogue itself. */
typedef struct {
    variant_header header;
    /* Fills in a packed B from the product's, which is not empty. */
    ridge_status (*pack)(ridge_context *context, const matmul_product *product, ridge_matmul_packed *packed);
    ridge_status (*multiply)(ridge_context *context, const matmul_product *product);
    const matmul_kernels *kernels[2]; /* For float32 and float64. */
} matmul_variant;

extern const variant_table matmul_variants;

static inline const matmul_kernels *kernels_of(const matmul_variant *variant, ridge_dtype dtype) {
    return variant->kernels[dtype == RIDGE_FLOAT64];
}

struct ridge_matmul_packed {
    device *device;
    const matmul_variant *variant;
    ridge_dtype dtype;
    int64_t k, n;
    uint8_t *data;
    int64_t ldb;
    bool transposed;
    bool in_panels; /* Each is k rows of ldb elements. */
};

ridge_status matmul_on_cpu(ridge_context *context, const matmul_kernels *kernels,
                           const matmul_product *product);
ridge_status matmul_reference(ridge_context *context, const matmul_product *product);
ridge_status matmul_pipelined(ridge_context *context, const matmul_product *product);
ridge_status matmul_tiled(ridge_context *context, const matmul_product *product);
ridge_status matmul_naive(ridge_context *context, const matmul_product *product);
ridge_status matmul_packed_textures(ridge_context *context, const matmul_product *product);
ridge_status matmul_unpacked_textures(ridge_context *context, const matmul_product *product);

ridge_status pack_for_kernels(ridge_context *context, const matmul_product *product,
                              ridge_matmul_packed *packed);
ridge_status pack_without_gaps(ridge_context *context, const matmul_product *product,
                               ridge_matmul_packed *packed);
ridge_status pack_for_gpu(ridge_context *context, const matmul_product *product, ridge_matmul_packed *packed);
ridge_status pack_for_shaders(ridge_context *context, const matmul_product *product,
                              ridge_matmul_packed *packed);

/* Queues a copy of op(B), from a device address, into rows of `width` elements. */
ridge_status matmul_pack_on_gpu(ridge_context *context, const matmul_product *product, void *packed,
                                int64_t width);
