/* cuBLAS in plain float32: its default mode never uses TF32 for this call. */
#include "suites/matmul_peer.h"

#include <cublas_v2.h>
#include <cuda_runtime_api.h>

static const char *failure_of(cublasStatus_t status) {
    return status == CUBLAS_STATUS_SUCCESS ? NULL : cublasGetStatusString(status);
}

static const char *create(int32_t threads, void *stream, void **state) {
    int gpu = 0;
    cudaError_t error = cudaStreamGetDevice(stream, &gpu);
    error = error == cudaSuccess ? cudaSetDevice(gpu) : error;
    if (error != cudaSuccess) {
        return cudaGetErrorString(error);
    }
    const char *failure = failure_of(cublasCreate((cublasHandle_t *)state));
    return failure ? failure : failure_of(cublasSetStream(*state, stream));
}

/* cuBLAS is column-major, so it is asked for the transpose: B' A'. */
static const char *multiply(void *state, const ridge_matmul_problem *problem) {
    const cublasOperation_t of_a = problem->transpose_a ? CUBLAS_OP_T : CUBLAS_OP_N;
    const cublasOperation_t of_b = problem->transpose_b ? CUBLAS_OP_T : CUBLAS_OP_N;
    const int m = (int)problem->m, n = (int)problem->n, k = (int)problem->k;
    const int lda = (int)problem->lda, ldb = (int)problem->ldb, ldc = (int)problem->ldc;
    if (problem->dtype == RIDGE_FLOAT64) {
        return failure_of(cublasDgemm(state, of_b, of_a, n, m, k, &problem->f64.alpha, problem->f64.b, ldb,
                                      problem->f64.a, lda, &problem->f64.beta, problem->f64.c, ldc));
    }
    return failure_of(cublasSgemm(state, of_b, of_a, n, m, k, &problem->alpha, problem->b, ldb, problem->a,
                                  lda, &problem->beta, problem->c, ldc));
}

static void destroy(void *state) {
    cublasDestroy(state);
}

PLUGIN_EXPORT const matmul_peer ridge_plugin = {PLUGIN_HEADER, create, multiply, destroy};
