/* CLBlast on Ridge's own queue and buffers: its Sgemv for a product with a vector, and Sgemm for the rest. */
#include "suites/matmul_peer.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <clblast_c.h>
#include <stdio.h>

static const char *create(int32_t threads, void *stream, void **state) {
    *state = stream;
    return NULL;
}

static CLBlastTranspose flag(bool transposed) {
    return transposed ? CLBlastTransposeYes : CLBlastTransposeNo;
}

static CLBlastStatusCode enqueue(cl_command_queue queue, const ridge_matmul_problem *problem,
                                 const buffer_place places[3]) {
    const size_t m = problem->m, n = problem->n, k = problem->k;
    const size_t lda = problem->lda, ldb = problem->ldb, ldc = problem->ldc;
    const bool transpose_a = problem->transpose_a, transpose_b = problem->transpose_b;
    cl_mem a = places[0].buffer, b = places[1].buffer, c = places[2].buffer;
    const size_t a_start = places[0].offset / sizeof(float), b_start = places[1].offset / sizeof(float),
                 c_start = places[2].offset / sizeof(float);
    if (m == 1) {
        return CLBlastSgemv(CLBlastLayoutRowMajor, flag(!transpose_b), transpose_b ? n : k,
                            transpose_b ? k : n, problem->alpha, b, b_start, ldb, a, a_start,
                            transpose_a ? lda : 1, problem->beta, c, c_start, 1, &queue, NULL);
    }
    if (n == 1) {
        return CLBlastSgemv(CLBlastLayoutRowMajor, flag(transpose_a), transpose_a ? k : m,
                            transpose_a ? m : k, problem->alpha, a, a_start, lda, b, b_start,
                            transpose_b ? 1 : ldb, problem->beta, c, c_start, ldc, &queue, NULL);
    }
    return CLBlastSgemm(CLBlastLayoutRowMajor, flag(transpose_a), flag(transpose_b), m, n, k, problem->alpha,
                        a, a_start, lda, b, b_start, ldb, problem->beta, c, c_start, ldc, &queue, NULL);
}

static const char *multiply_buffers(void *state, const ridge_matmul_problem *problem,
                                    const buffer_place places[3]) {
    static char failure[32];
    CLBlastStatusCode status = enqueue(state, problem, places);
    if (status == CLBlastSuccess) {
        return NULL;
    }
    snprintf(failure, sizeof failure, "status %d", status);
    return failure;
}

PLUGIN_EXPORT const matmul_peer ridge_plugin = {PLUGIN_HEADER, create, .multiply_buffers = multiply_buffers};
