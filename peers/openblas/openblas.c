/* OpenBLAS at its best: gemv for a product with a vector, and gemm for the rest. */
#include "suites/matmul_peer.h"

#include <cblas.h>
#include <stdlib.h>

static const char *create(int32_t threads, void *stream, void **state) {
    if (getenv("OPENBLAS_L2_SIZE")) {
        return "unset OPENBLAS_L2_SIZE, which keeps it from choosing its best blocks";
    }
    openblas_set_num_threads(threads);
    return NULL;
}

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

static const char *describe(void) {
    return openblas_get_config();
}

PLUGIN_EXPORT const matmul_peer ridge_plugin = {PLUGIN_HEADER, create, multiply, .describe = describe};
