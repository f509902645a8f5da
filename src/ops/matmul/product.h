/* A product, C = alpha op(A) op(B) + beta C, as Ridge's own code sees it, and how its matrices are stored. */
#pragma once

#include "device/context.h"
#include "ops/matmul/kernels.h"

#include <ridge/matmul.h>

/* A rectangle of one result whose sums are complete. */
typedef struct {
    void *c;
    int64_t rows, columns, ldc;
    int64_t first_column;
} finished_part;

/* A last step, which gets each element of C once, on the host, and on the thread that summed it. */
typedef struct {
    void (*run)(const void *data, const finished_part *part);
    const void *data;
} matmul_epilogue;

/* The fields mean what ridge_matmul_problem's do. Pointers are to elements of `dtype`, and strides count
 * them. */
typedef struct {
    ridge_dtype dtype;
    int64_t m, n, k;
    const uint8_t *a, *b;
    uint8_t *c;
    int64_t lda, ldb, ldc;
    bool transpose_a, transpose_b;
    double alpha, beta;
    int64_t batch_count, stride_a, stride_b, stride_c;
    const ridge_matmul_packed *packed_b;
    const char *variant;
    const matmul_epilogue *epilogue; /* Or NULL. */
} matmul_product;

/* Checks the product, which it may rewrite, and carries it out. The context is not NULL. */
ridge_status matmul_multiply(ridge_context *context, matmul_product *product);

/* Does a product that is tiny and plainly valid, on the CPU, and returns whether it did. */
bool matmul_try_tiny(const ridge_context *context, const matmul_product *product);

/* Checks the type, k, n and B, and fills in ldb. */
ridge_status matmul_check_b(matmul_product *product);

/* `dtype` stands for the problem's own, which a program of the first release does not have. */
static ALWAYS_INLINE matmul_product product_of(const ridge_matmul_problem *problem, ridge_dtype dtype) {
    const bool wide = dtype == RIDGE_FLOAT64;
    return (matmul_product){dtype,
                            problem->m,
                            problem->n,
                            problem->k,
                            wide ? (const uint8_t *)problem->f64.a : (const uint8_t *)problem->a,
                            wide ? (const uint8_t *)problem->f64.b : (const uint8_t *)problem->b,
                            wide ? (uint8_t *)problem->f64.c : (uint8_t *)problem->c,
                            problem->lda,
                            problem->ldb,
                            problem->ldc,
                            problem->transpose_a,
                            problem->transpose_b,
                            wide ? problem->f64.alpha : problem->alpha,
                            wide ? problem->f64.beta : problem->beta,
                            problem->batch_count,
                            problem->stride_a,
                            problem->stride_b,
                            problem->stride_c,
                            problem->packed_b,
                            problem->variant,
                            NULL};
}

/* Copies a caller's problem of any release. */
ridge_status adopt_problem(const ridge_matmul_problem *problem, matmul_product *product);

static ALWAYS_INLINE matmul_scalar scalar_of(ridge_dtype dtype, double number) {
    return dtype == RIDGE_FLOAT64 ? (matmul_scalar){.f64 = number} : (matmul_scalar){.f32 = (float)number};
}

/* The bytes of that many elements. */
static ALWAYS_INLINE int64_t bytes_in(const matmul_product *product, int64_t elements) {
    return elements * (product->dtype == RIDGE_FLOAT64 ? 8 : 4);
}

/* A batch of matrices as it lies in memory. */
typedef struct {
    int64_t rows, columns, leading;
    int64_t count, stride;
} stored_matrices;

static ALWAYS_INLINE stored_matrices stored_a(const matmul_product *product) {
    return (stored_matrices){product->transpose_a ? product->k : product->m,
                             product->transpose_a ? product->m : product->k, product->lda,
                             product->batch_count, product->stride_a};
}

static ALWAYS_INLINE stored_matrices stored_b(const matmul_product *product) {
    return (stored_matrices){product->transpose_b ? product->n : product->k,
                             product->transpose_b ? product->k : product->n, product->ldb,
                             product->batch_count, product->stride_b};
}

static ALWAYS_INLINE stored_matrices stored_c(const matmul_product *product) {
    return (stored_matrices){product->m, product->n, product->ldc, product->batch_count, product->stride_c};
}

static inline bool is_empty(stored_matrices stored) {
    return stored.rows == 0 || stored.columns == 0 || stored.count == 0;
}

/* Elements from the first to just past the last, of matrices that have been checked. */
static inline int64_t span_of(stored_matrices stored) {
    return is_empty(stored)
               ? 0
               : (stored.count - 1) * stored.stride + (stored.rows - 1) * stored.leading + stored.columns;
}

/* The results of a batch may follow one another, or lie side by side within the rows, as attention heads do.
 */
static inline bool results_follow_or_adjoin(stored_matrices c) {
    return c.count <= 1 || is_empty(c) || c.stride >= (c.rows - 1) * c.leading + c.columns ||
           (c.stride >= c.columns && (c.count - 1) * c.stride + c.columns <= c.leading);
}

static inline tensor view_of(const matmul_product *product, const uint8_t *data, stored_matrices stored) {
    const int64_t size = bytes_in(product, 1);
    return (tensor){data,
                    product->dtype,
                    .element_size = size,
                    .rank = 3,
                    .shape = {stored.count, stored.rows, stored.columns},
                    .strides = {stored.count > 1 ? stored.stride * size : 0, stored.leading * size, size}};
}
