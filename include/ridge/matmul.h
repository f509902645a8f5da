/* Matrix multiply in float32 or float64: C = alpha op(A) op(B) + beta C, all row-major. See docs/matmul.md.
 */
#ifndef RIDGE_MATMUL_H
#define RIDGE_MATMUL_H

#include <ridge/context.h>

/* A copy of B, laid out for one variant. It never changes, so any number of threads may use it at once. */
typedef struct ridge_matmul_packed ridge_matmul_packed;

/* op(A) is m x k, op(B) is k x n, and C is m x n. With beta 0, C is not read; with alpha or k 0, neither are
 * A and B. A C that shares an element with A or B is refused. */
typedef struct ridge_matmul_problem {
    size_t struct_size;
    int64_t m, n, k;
    const float *a, *b;
    float *c;
    int64_t lda, ldb, ldc;         /* Elements from one stored row to the next; 0 for a row's length. */
    bool transpose_a, transpose_b; /* A is stored as k x m; B is stored as n x k. */
    float alpha, beta;

    int64_t batch_count;
    /* Elements from one matrix of the batch to the next. An A or B with 0 serves the whole batch. */
    int64_t stride_a, stride_b, stride_c;

    const ridge_matmul_packed *packed_b; /* If not NULL, it replaces b, ldb, transpose_b and stride_b. */
    const char *variant; /* From ridge_matmul_variant_name; NULL for packed_b's, or else the best. */

    /* RIDGE_FLOAT32, or RIDGE_FLOAT64, with which `f64` takes the place of the fields of the same names. */
    ridge_dtype dtype;
    struct {
        const double *a, *b;
        double *c;
        double alpha, beta;
    } f64;
} ridge_matmul_problem;

#define RIDGE_MATMUL_PROBLEM_INIT                                                                            \
    {                                                                                                        \
        sizeof(ridge_matmul_problem), 0, 0, 0, NULL, NULL, NULL, 0, 0, 0, false, false, 1, 0, 1, 0, 0, 0,    \
            NULL, NULL, RIDGE_FLOAT32, {                                                                     \
            NULL, NULL, NULL, 1, 0                                                                           \
        }                                                                                                    \
    }

/* The result's bits do not depend on the number of threads. */
RIDGE_API ridge_status ridge_matmul(ridge_context *context, const ridge_matmul_problem *problem);

/* The same in one call on the calling thread, with the arguments of a row-major cblas_sgemm or
 * cblas_dgemm. */
RIDGE_API ridge_status ridge_matmul_flat(bool transpose_a, bool transpose_b, int64_t m, int64_t n, int64_t k,
                                         float alpha, const float *a, int64_t lda, const float *b,
                                         int64_t ldb, float beta, float *c, int64_t ldc);
RIDGE_API ridge_status ridge_matmul_flat_f64(bool transpose_a, bool transpose_b, int64_t m, int64_t n,
                                             int64_t k, double alpha, const double *a, int64_t lda,
                                             const double *b, int64_t ldb, double beta, double *c,
                                             int64_t ldc);

/* Copies B to the context's device, for many calls. Of `problem` it reads only dtype, k, n, B, ldb,
 * transpose_b and variant, and B is not needed afterwards. */
RIDGE_API ridge_status ridge_matmul_pack(ridge_context *context, const ridge_matmul_problem *problem,
                                         ridge_matmul_packed **packed);
RIDGE_API void ridge_matmul_packed_destroy(ridge_matmul_packed *packed);

/* The names of the variants that run on the context's device, best first; NULL past the last. */
RIDGE_API const char *ridge_matmul_variant_name(const ridge_context *context, int64_t index);
/* Whether that variant, or for NULL any, multiplies this type there. */
RIDGE_API bool ridge_matmul_supports(const ridge_context *context, const char *variant, ridge_dtype dtype);

#endif
