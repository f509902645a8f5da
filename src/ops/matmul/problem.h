/* Checking a caller's problem, and the shapes in which its matrices are stored. */
#pragma once

#include "ops/matmul/variants.h"

struct ridge_matmul_packed {
    device *device;
    const matmul_variant *variant;
    int64_t k, n;
    float *data;
    int64_t ldb;
    bool transposed;
    bool in_panels; /* Each is k rows of ldb floats. */
};

/* A batch of matrices as it lies in memory. */
typedef struct {
    int64_t rows, columns, leading;
    int64_t count, stride;
} stored_matrices;

static inline stored_matrices stored_a(const ridge_matmul_problem *problem) {
    return (stored_matrices){problem->transpose_a ? problem->k : problem->m,
                             problem->transpose_a ? problem->m : problem->k, problem->lda,
                             problem->batch_count, problem->stride_a};
}

static inline stored_matrices stored_b(const ridge_matmul_problem *problem) {
    return (stored_matrices){problem->transpose_b ? problem->n : problem->k,
                             problem->transpose_b ? problem->k : problem->n, problem->ldb,
                             problem->batch_count, problem->stride_b};
}

static inline stored_matrices stored_c(const ridge_matmul_problem *problem) {
    return (stored_matrices){problem->m, problem->n, problem->ldc, problem->batch_count, problem->stride_c};
}

static inline bool is_empty(stored_matrices stored) {
    return stored.rows == 0 || stored.columns == 0 || stored.count == 0;
}

/* Floats from the first element to just past the last, of matrices that have been checked. */
static inline int64_t span_of(stored_matrices stored) {
    return is_empty(stored)
               ? 0
               : (stored.count - 1) * stored.stride + (stored.rows - 1) * stored.leading + stored.columns;
}

static inline int64_t bytes_of(stored_matrices stored) {
    return span_of(stored) * (int64_t)sizeof(float);
}

/* Checks k, n and B, and fills in ldb. */
ridge_status matmul_check_b(ridge_matmul_problem *problem);
