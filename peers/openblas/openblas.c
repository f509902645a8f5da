/* OpenBLAS at its best: cblas_sgemv for a product with a vector, and cblas_sgemm for the rest. */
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

static const char *multiply(void *state, const ridge_matmul_problem *problem) {
    const int m = (int)problem->m, n = (int)problem->n, k = (int)problem->k;
    const int lda = (int)problem->lda, ldb = (int)problem->ldb, ldc = (int)problem->ldc;
    const bool transpose_a = problem->transpose_a, transpose_b = problem->transpose_b;
    if (m == 1) {
        cblas_sgemv(CblasRowMajor, flag(!transpose_b), transpose_b ? n : k, transpose_b ? k : n,
                    problem->alpha, problem->b, ldb, problem->a, transpose_a ? lda : 1, problem->beta,
                    problem->c, 1);
    } else if (n == 1) {
        cblas_sgemv(CblasRowMajor, flag(transpose_a), transpose_a ? k : m, transpose_a ? m : k,
                    problem->alpha, problem->a, lda, problem->b, transpose_b ? 1 : ldb, problem->beta,
                    problem->c, ldc);
    } else {
        cblas_sgemm(CblasRowMajor, flag(transpose_a), flag(transpose_b), m, n, k, problem->alpha, problem->a,
                    lda, problem->b, ldb, problem->beta, problem->c, ldc);
    }
    return NULL;
}

static const char *describe(void) {
    return openblas_get_config();
}

PLUGIN_EXPORT const matmul_peer ridge_plugin = {PLUGIN_HEADER, create, multiply, .describe = describe};
