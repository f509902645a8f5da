/* How the CPU goes about one product. Threads take tasks, which are rectangles of C. A task goes through B a
 * block at a time, and multiplies each block by all of the task's rows of A while it is in the cache. */
#pragma once

#include "ops/matmul/variants.h"

typedef enum { BY_TILES, BY_ROW, BY_DOTS } matmul_method;

typedef struct {
    const matmul_kernels *kernels;
    /* The caller's product or its transpose, C' = B' A', which has the same sums. */
    matmul_product product;
    bool is_transposed;
    bool transpose_c; /* Results are gathered in scratch memory, and then turned round. */

    /* These three decide the order of the sums, so the number of threads has no say in them. */
    matmul_method method;
    bool transposed_tiles; /* A transposed A is read where it lies. Then nothing is copied or prefetched. */
    int64_t block_depth;

    int64_t block_columns;
    bool copy_a, copy_b, prefetch_b, prefetch_a_and_c;

    int32_t threads;
    int64_t batch_parts, row_parts, column_parts; /* Their product is the number of tasks. */
} matmul_plan;

void matmul_plan_for(const thread_pool *pool, const matmul_kernels *kernels, const matmul_product *product,
                     matmul_plan *plan);
ridge_status matmul_run_plan(ridge_context *context, const matmul_plan *plan);

/* Tiles would leave most lanes idle, and the sums are long enough to pay for adding up their lanes. */
static inline bool suits_dots(const matmul_kernels *kernels, int64_t n, int64_t k) {
    return (n == 1 || 8 * n <= 3 * (int64_t)kernels->lanes) && k >= 2 * n * kernels->lanes;
}

static inline int64_t panel_width_for(const matmul_kernels *kernels, int64_t columns) {
    return min_i64(kernels->panel_width, round_up(columns, kernels->lanes));
}
