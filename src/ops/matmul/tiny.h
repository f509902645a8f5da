/* Products that are one block for `multiply_panels`, and over before a plan or a second thread would pay. At
 * this size even copying the problem shows, so these read the caller's own, unchecked. */
#pragma once

#include "ops/matmul/problem.h"

enum {
    /* A second thread gained 9% on a cube of this side, and costs far more than that when it has to be woken.
     */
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

/* Only if it is valid, too. */
static ALWAYS_INLINE bool is_tiny(const ridge_matmul_problem *problem) {
    uint64_t sides = ((uint64_t)problem->m - 1) | ((uint64_t)problem->n - 1) | ((uint64_t)problem->k - 1);
    uint64_t strides = gap_of(stored_a(problem)) | gap_of(stored_b(problem)) | gap_of(stored_c(problem)) |
                       (uint64_t)(problem->stride_a | problem->stride_b | problem->stride_c);
    return sides < TINY_SIDE && strides < MAX_TINY_STRIDE && problem->batch_count == 1 &&
           !problem->packed_b && problem->alpha != 0 && problem->a && problem->b && problem->c &&
           problem->c != problem->a && problem->c != problem->b;
}

static ALWAYS_INLINE void multiply_tiny_by(const matmul_kernels *kernels, const ridge_matmul_problem *problem,
                                           const float *b, int64_t ldb, int64_t padded_rows) {
    kernels->multiply_panels(&(matmul_block){
        .rows = problem->m,
        .columns = problem->n,
        .depth = problem->k,
        .a = problem->a,
        .lda = leading_of(stored_a(problem)),
        .transposed_a = problem->transpose_a,
        .b = {b, ldb, kernels->panel_width},
        .padded_rows = padded_rows,
        .c = problem->c,
        .ldc = leading_of(stored_c(problem)),
        .alpha = problem->alpha,
        .beta = problem->beta,
    });
}

/* Not inlined, so that only these problems pay for its stack. */
static __attribute__((noinline)) void multiply_tiny_transposing_b(const matmul_kernels *kernels,
                                                                  const ridge_matmul_problem *problem) {
    _Alignas(CACHE_LINE) float b[TINY_SIDE * TINY_SIDE];
    const int64_t ldb = round_up(problem->n, LINE_FLOATS);
    kernels->transpose(problem->b, leading_of(stored_b(problem)), problem->n, problem->k, b, ldb);
    multiply_tiny_by(kernels, problem, b, ldb, 0);
}

static ALWAYS_INLINE void multiply_tiny(const matmul_kernels *kernels, const ridge_matmul_problem *problem) {
    if (problem->transpose_b) {
        multiply_tiny_transposing_b(kernels, problem);
    } else {
        const int64_t ldb = leading_of(stored_b(problem));
        multiply_tiny_by(kernels, problem, problem->b, ldb,
                         padded_rows_of(kernels, problem->k, problem->n, ldb));
    }
}
