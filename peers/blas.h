/* A BLAS at its best: gemv for a product with a vector, and gemm for the rest. Include after its CBLAS
 * header. */
#pragma once

#include "suites/matmul_peer.h"

static CBLAS_TRANSPOSE flag(bool transposed) {
    return transposed ? CblasTrans : CblasNoTrans;
}

/* `of` has the problem's a, b, c, alpha and beta. */
#define MULTIPLY(gemv, gemm, of)                                                                             \
    if (m == 1) {                                                                                            \
        gemv(CblasRowMajor, flag(!transpose_b), transpose_b ? n : k, transpose_b ? k : n, (of).alpha,        \
             (of).b, ldb, (of).a, transpose_a ? lda : 1, (of).beta, (of).c, 1);                              \
    } else if (n == 1) {                                                                                     \
        gemv(CblasRowMajor, flag(transpose_a), transpose_a ? k : m, transpose_a ? m : k, (of).alpha, (of).a, \
             lda, (of).b, transpose_b ? 1 : ldb, (of).beta, (of).c, ldc);                                    \
    } else {                                                                                                 \
        gemm(CblasRowMajor, flag(transpose_a), flag(transpose_b), m, n, k, (of).alpha, (of).a, lda, (of).b,  \
             ldb, (of).beta, (of).c, ldc);                                                                   \
    }

static const char *multiply(void *state, const ridge_matmul_problem *problem) {
    const int m = (int)problem->m, n = (int)problem->n, k = (int)problem->k;
    const int lda = (int)problem->lda, ldb = (int)problem->ldb, ldc = (int)problem->ldc;
    const bool transpose_a = problem->transpose_a, transpose_b = problem->transpose_b;
    if (problem->dtype == RIDGE_FLOAT64) {
        MULTIPLY(cblas_dgemv, cblas_dgemm, problem->f64)
    } else {
        MULTIPLY(cblas_sgemv, cblas_sgemm, *problem)
    }
    return NULL;
}
