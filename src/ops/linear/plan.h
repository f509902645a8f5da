/* How the CPU goes about one call. Threads take tasks, which are rectangles of y. A task prepares a batch of
 * its rows of x, and then goes through the weights a block at a time: a few panels, one slice deep. All the
 * strips of the batch multiply a block while that is in L2. Meanwhile they fetch the next block or, if the
 * weights stay in L2, the next batch. */
#pragma once

#include "ops/linear/layer.h"

/* For so few rows, the processor prefetches the weights better than the tiles can. */
enum { MAX_STREAMING_ROWS = 6 };

typedef struct {
    /* These two decide the order of the sums, so the number of threads has no say in them. */
    const linear_kernels *kernels;
    bool widens; /* Each block is turned into float32 once, and matmul's tiles multiply it. */

    bool prepares;
    int64_t strip_rows, block_columns;
    int32_t threads;
    int64_t row_parts, column_parts;
} linear_plan;

void linear_plan_for(const thread_pool *pool, const ridge_linear_layer *layer,
                     const ridge_linear_problem *problem, linear_plan *plan);
ridge_status linear_run_plan(ridge_context *context, const ridge_linear_layer *layer,
                             const ridge_linear_problem *problem, const linear_plan *plan);
