/* Products that are one block for `multiply_panels`, and over before a plan or a second thread would pay. At
 * this size even copying the product shows, so all of this is inlined, and the product stays in the caller's
 * struct. */
#pragma once

#include "ops/matmul/variants.h"

enum {
    /* A second thread gains little on a cube of this side, and costs far more than that when it has to be
     * woken. */
    TINY_SIDE = 64,
    /* Far from any overflow. */
    MAX_TINY_STRIDE = 1 << 24
};

static ALWAYS_INLINE int64_t leading_of(stored_matrices stored) {
    return stored.leading ? stored.leading : stored.columns;
}

/* As a huge number if the rows overlap. */
static ALWAYS_INLINE uint64_t gap_of(stored_matrices stored) {
    return (uint64_t)leading_of(stored) - (uint64_t)stored.columns;
}

/* Whether the whole rows of C, gaps included, are clear of these. */
static ALWAYS_INLINE bool is_clear_of(const matmul_product *product, const uint8_t *data,
                                      stored_matrices stored) {
    const stored_matrices c = stored_c(product);
    const int64_t own = bytes_in(product, stored.rows * leading_of(stored));
    const int64_t of_c = bytes_in(product, c.rows * leading_of(c));
    return (uintptr_t)data - (uintptr_t)product->c + (uint64_t)own - 1 >= (uint64_t)(own + of_c - 1);
}

/* Only if it is valid, too, apart from overlaps. */
static ALWAYS_INLINE bool is_tiny(const matmul_product *product) {
    uint64_t sides = ((uint64_t)product->m - 1) | ((uint64_t)product->n - 1) | ((uint64_t)product->k - 1);
    uint64_t strides = gap_of(stored_a(product)) | gap_of(stored_b(product)) | gap_of(stored_c(product)) |
                       (uint64_t)(product->stride_a | product->stride_b | product->stride_c);
    return sides < TINY_SIDE && strides < MAX_TINY_STRIDE && product->batch_count == 1 &&
           !product->packed_b && product->alpha != 0 && product->a && product->b && product->c;
}

/* Not inlined, so that only these products pay for its stack. */
static __attribute__((noinline)) void multiply_tiny_transposing_b(const matmul_kernels *kernels,
                                                                  matmul_block *block, const void *stored,
                                                                  int64_t leading) {
    _Alignas(CACHE_LINE) uint8_t b[sizeof(double) * TINY_SIDE * TINY_SIDE];
    const int64_t ldb = (block->columns + kernels->line - 1) & -kernels->line;
    kernels->transpose(stored, leading, block->columns, block->depth, b, ldb);
    block->b = (matmul_panels){b, ldb, kernels->panel_width};
    kernels->multiply_panels(block);
}

static ALWAYS_INLINE void multiply_tiny(const matmul_kernels *kernels, const matmul_product *product) {
    const int64_t ldb = leading_of(stored_b(product));
    matmul_block block = {
        .rows = product->m,
        .columns = product->n,
        .depth = product->k,
        .a = product->a,
        .lda = leading_of(stored_a(product)),
        .transposed_a = product->transpose_a,
        .b = {product->b, ldb, kernels->panel_width},
        .padded_rows = product->transpose_b ? 0 : padded_rows_of(kernels, product->k, product->n, ldb),
        .c = product->c,
        .ldc = leading_of(stored_c(product)),
        .alpha = scalar_of(product->dtype, product->alpha),
        .beta = scalar_of(product->dtype, product->beta),
    };
    if (product->transpose_b) {
        multiply_tiny_transposing_b(kernels, &block, product->b, ldb);
    } else {
        kernels->multiply_panels(&block);
    }
}
