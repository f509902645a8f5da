/* LIBXSMM makes a kernel for one shape, and leaves blocks and threads to its caller. A product that fits in
 * L2 gets a single kernel, which is what it is made for. A larger one is cut into blocks, which the threads
 * share. */
#include "core/base.h"
#include "suites/matmul_peer.h"

#include <libxsmm.h>
#include <stdlib.h>

enum { WHOLE_ELEMENTS = 1 << 16, BLOCK_ROWS = 256, BLOCK_COLUMNS = 64, BLOCK_DEPTH = 256 };

typedef struct {
    int32_t threads;
    int64_t rows, columns, depth; /* Of a block. */
    /* By whether the block is short of rows, of columns and of depth, and whether it adds to C. */
    libxsmm_smmfunction kernels[2][2][2][2];
} blocking;

static const char *create(int32_t threads, void *stream, void **state) {
    blocking *self = *state = calloc(1, sizeof *self);
    if (self) {
        self->threads = threads;
    }
    return self ? NULL : "out of memory";
}

static int side_of(int64_t total, int64_t block, bool is_short) {
    return (int)(is_short && total % block ? total % block : block);
}

/* LIBXSMM is column-major, so it makes C' = B' A'. */
static bool make_kernels(blocking *self, const ridge_matmul_problem *problem) {
    const int64_t m = problem->m, n = problem->n, k = problem->k;
    const bool is_small = m * k + k * n + m * n <= WHOLE_ELEMENTS;
    self->rows = is_small ? m : min_i64(m, BLOCK_ROWS);
    self->columns = is_small ? n : min_i64(n, BLOCK_COLUMNS);
    self->depth = is_small ? k : min_i64(k, BLOCK_DEPTH);
    const libxsmm_blasint lda = (int)problem->lda, ldb = (int)problem->ldb, ldc = (int)problem->ldc;
    const int flags = (problem->transpose_b ? LIBXSMM_GEMM_FLAG_TRANS_A : 0) |
                      (problem->transpose_a ? LIBXSMM_GEMM_FLAG_TRANS_B : 0);
    const int prefetch = LIBXSMM_GEMM_PREFETCH_NONE;
    bool made = true;
    for (int i = 0; i < 16; i++) {
        const bool few_rows = i & 8, few_columns = i & 4, shallow = i & 2, adds = i & 1;
        const float alpha = 1, beta = adds;
        const libxsmm_smmfunction kernel = libxsmm_smmdispatch(
            side_of(n, self->columns, few_columns), side_of(m, self->rows, few_rows),
            side_of(k, self->depth, shallow), &ldb, &lda, &ldc, &alpha, &beta, &flags, &prefetch);
        self->kernels[few_rows][few_columns][shallow][adds] = kernel;
        made &= kernel != NULL;
    }
    return made;
}

static void multiply_block(const blocking *self, const ridge_matmul_problem *problem, int64_t row,
                           int64_t column) {
    float *c = problem->c + row * problem->ldc + column;
    for (int64_t step = 0; step < problem->k; step += self->depth) {
        const float *b =
            problem->b + (problem->transpose_b ? column * problem->ldb + step : step * problem->ldb + column);
        const float *a =
            problem->a + (problem->transpose_a ? step * problem->lda + row : row * problem->lda + step);
        self->kernels[row + self->rows > problem->m][column + self->columns > problem->n]
                     [step + self->depth > problem->k][step > 0](b, a, c);
    }
}

static const char *multiply(void *state, const ridge_matmul_problem *problem) {
    blocking *self = state;
    if (self->rows == 0 && !make_kernels(self, problem)) {
        return "it has no kernel for this shape";
    }
    if (self->rows == problem->m && self->columns == problem->n) {
        multiply_block(self, problem, 0, 0);
        return NULL;
    }
#pragma omp parallel for collapse(2) num_threads(self->threads) if (self->threads > 1)
    for (int64_t row = 0; row < problem->m; row += self->rows) {
        for (int64_t column = 0; column < problem->n; column += self->columns) {
            multiply_block(self, problem, row, column);
        }
    }
    return NULL;
}

static const char *describe(void) {
    return "LIBXSMM " LIBXSMM_VERSION;
}

PLUGIN_EXPORT const matmul_peer ridge_plugin = {PLUGIN_HEADER, create, multiply, free, .describe = describe};
