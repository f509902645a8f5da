/* Carries out a plan: shares its tasks among threads, and brings each block into the layout of the kernels.
 */
#include "ops/matmul/plan.h"

#include "core/status.h"

#include <string.h>

typedef struct {
    const matmul_plan *plan;
    const thread_pool *pool;
    /* Each thread has room for a block of B, and for a task's A and C where those are transposed. */
    float *scratch;
    int64_t b_floats, a_floats, c_floats;
    atomic_llong next_task;
} matmul_job;

/* A rectangle of one result. */
typedef struct {
    int64_t rows, columns;
    const float *a, *b;
    float *c;
    float *a_scratch, *b_scratch, *c_scratch;
} matmul_task;

static bool transposes_a(const matmul_plan *plan) {
    return plan->problem.transpose_a && !plan->transposed_tiles;
}

/* From B's first element to (step, column). For a packed B, `column` starts a panel. */
static int64_t offset_in_b(const ridge_matmul_problem *problem, int64_t step, int64_t column) {
    if (problem->packed_b) {
        return column * problem->k + step * problem->ldb;
    }
    return problem->transpose_b ? column * problem->ldb + step : step * problem->ldb + column;
}

static void place_columns_of_b(const matmul_plan *plan, const float *b, float *scratch, matmul_block *block) {
    block->b = (panels){b, plan->problem.ldb, 0};
    if (!plan->problem.transpose_b) {
        block->b = (panels){scratch, scratch_stride(block->depth), 0};
        plan->kernels->transpose(b, plan->problem.ldb, block->depth, block->columns, scratch,
                                 block->b.row_stride);
    }
}

static void place_panels_of_b(const matmul_plan *plan, const float *b, float *scratch, matmul_block *block) {
    const ridge_matmul_problem *problem = &plan->problem;

    if (!problem->transpose_b) {
        block->b = (panels){b, problem->ldb, offset_in_b(problem, 0, plan->kernels->panel_width)};
        block->padded_rows = problem->packed_b
                                 ? block->depth
                                 : padded_rows_of(plan->kernels, block->depth, problem->n, problem->ldb);
        return;
    }
    int64_t width = panel_width_for(plan->kernels, block->columns);
    for (int64_t column = 0; column < block->columns; column += width) {
        int64_t columns = min_i64(width, block->columns - column);
        float *panel = scratch + column * block->depth;
        if (columns < width) {
            /* What was left in the padding could be denormal, which is slow even in lanes that nobody reads.
             */
            memset(panel, 0, (size_t)(width * block->depth) * sizeof(float));
        }
        plan->kernels->transpose(b + column * problem->ldb, problem->ldb, columns, block->depth, panel,
                                 width);
    }
    block->b = (panels){scratch, width, block->depth * width};
    block->padded_rows = block->depth;
}

/* NULL if there is none. */
static const float *next_block(const matmul_plan *plan, const matmul_task *task, int64_t step,
                               int64_t next_column) {
    if (next_column >= task->columns) {
        next_column = 0;
        step += plan->block_depth;
    }
    return step < plan->problem.k ? task->b + offset_in_b(&plan->problem, step, next_column) : NULL;
}

static void multiply_by_tiles(const matmul_plan *plan, const matmul_task *task, const float *next_b,
                              const matmul_block *block) {
    const matmul_chores chores = {
        .b_copy = plan->copy_b && !plan->problem.transpose_b ? task->b_scratch : NULL,
        .a_copy = plan->copy_a ? task->a_scratch : NULL,
        .prefetch_a_and_c = plan->prefetch_a_and_c,
        .next_b = plan->prefetch_b ? next_b : NULL,
    };
    if (block->columns > plan->kernels->panel_width || chores.b_copy || chores.next_b ||
        chores.prefetch_a_and_c) {
        plan->kernels->multiply_strips(block, &chores);
    } else {
        plan->kernels->multiply_panels(block);
    }
}

static bool is_cancelled(const matmul_job *job) {
    return atomic_load_explicit(&job->pool->cancelled, memory_order_relaxed);
}

/* Multiplies one slice of the depth, which starts at `step`. */
static void multiply_slice(const matmul_job *job, const matmul_task *task, int64_t step,
                           matmul_block *block) {
    const matmul_plan *plan = job->plan;
    const ridge_matmul_problem *problem = &plan->problem;
    const matmul_kernels *kernels = plan->kernels;
    int64_t block_columns = plan->block_columns;
    if (task->columns > block_columns) {
        block_columns =
            round_up(divide_up(task->columns, divide_up(task->columns, block_columns)), kernels->panel_width);
    }
    float *c = plan->transpose_c ? task->c_scratch : task->c;
    for (int64_t column = 0; column < task->columns && !is_cancelled(job); column += block_columns) {
        const float *b = task->b + offset_in_b(problem, step, column);
        block->columns = min_i64(block_columns, task->columns - column);
        block->c = c + column;
        switch (plan->method) {
        case BY_TILES:
            place_panels_of_b(plan, b, task->b_scratch, block);
            multiply_by_tiles(plan, task, next_block(plan, task, step, column + block_columns), block);
            break;
        case BY_ROW:
            block->b = (panels){b, problem->ldb, kernels->panel_width};
            kernels->multiply_row(block);
            break;
        case BY_DOTS:
            place_columns_of_b(plan, b, task->b_scratch, block);
            kernels->multiply_dots(block);
            break;
        }
    }
}

static void multiply_task(const matmul_job *job, const matmul_task *task) {
    const matmul_plan *plan = job->plan;
    const ridge_matmul_problem *problem = &plan->problem;
    matmul_block block = {
        .rows = task->rows,
        .lda = transposes_a(plan) ? scratch_stride(plan->block_depth) : problem->lda,
        .ldc = plan->transpose_c ? scratch_stride(task->columns) : problem->ldc,
        .alpha = problem->alpha,
        .transposed_a = plan->transposed_tiles,
        .streams = plan->prefetch_b || plan->prefetch_a_and_c,
    };
    if (plan->transpose_c && problem->beta != 0) {
        plan->kernels->transpose(task->c, problem->ldc, task->columns, task->rows, task->c_scratch,
                                 block.ldc);
    }
    for (int64_t step = 0; step < problem->k && !is_cancelled(job); step += plan->block_depth) {
        block.depth = min_i64(plan->block_depth, problem->k - step);
        block.beta = step == 0 ? problem->beta : 1;
        block.a = task->a + (problem->transpose_a ? step * problem->lda : step);
        if (transposes_a(plan)) {
            plan->kernels->transpose(block.a, problem->lda, block.depth, task->rows, task->a_scratch,
                                     block.lda);
            block.a = task->a_scratch;
        }
        multiply_slice(job, task, step, &block);
    }
    if (plan->transpose_c) {
        plan->kernels->transpose(task->c_scratch, block.ldc, task->rows, task->columns, task->c,
                                 problem->ldc);
    }
}

/* Where a part starts, when `total` is cut at multiples of `unit`. */
static int64_t part_start(int64_t total, int64_t unit, int64_t parts, int64_t part) {
    if (part == 0 || part == parts) {
        return part == 0 ? 0 : total;
    }
    return min_i64(total, split_point(divide_up(total, unit), parts, part) * unit);
}

static int64_t largest_part(int64_t total, int64_t unit, int64_t parts) {
    return part_start(total, unit, parts, 1);
}

static void run_task(const matmul_job *job, int64_t thread, int64_t index) {
    const matmul_plan *plan = job->plan;
    const ridge_matmul_problem *problem = &plan->problem;
    const int64_t width = plan->kernels->panel_width;
    const int64_t across = index % plan->column_parts;
    const int64_t down = index / plan->column_parts % plan->row_parts;
    const int64_t group = index / plan->column_parts / plan->row_parts;
    const int64_t row = part_start(problem->m, TILE_ROWS, plan->row_parts, down);
    const int64_t column = part_start(problem->n, width, plan->column_parts, across);
    matmul_task task = {
        .rows = part_start(problem->m, TILE_ROWS, plan->row_parts, down + 1) - row,
        .columns = part_start(problem->n, width, plan->column_parts, across + 1) - column,
    };
    if (job->scratch) {
        task.b_scratch = job->scratch + thread * (job->b_floats + job->a_floats + job->c_floats);
        task.a_scratch = task.b_scratch + job->b_floats;
        task.c_scratch = task.a_scratch + job->a_floats;
    }
    int64_t end = part_start(problem->batch_count, 1, plan->batch_parts, group + 1);
    for (int64_t batch = part_start(problem->batch_count, 1, plan->batch_parts, group); batch < end;
         batch++) {
        task.a = problem->a + batch * problem->stride_a + (problem->transpose_a ? row : row * problem->lda);
        task.b = problem->b + batch * problem->stride_b + offset_in_b(problem, 0, column);
        task.c = problem->c + batch * problem->stride_c +
                 (plan->transpose_c ? column * problem->ldc + row : row * problem->ldc + column);
        multiply_task(job, &task);
    }
}

/* A thread starts with the task of its own number, so that repeated calls find their data in its cache. */
static void run_thread(void *argument, int64_t thread) {
    matmul_job *job = argument;
    const matmul_plan *plan = job->plan;
    int64_t count = plan->batch_parts * plan->row_parts * plan->column_parts;
    for (int64_t index = thread; index < count && !is_cancelled(job);) {
        run_task(job, thread, index);
        index = count > plan->threads ? atomic_fetch_add(&job->next_task, 1) : count;
    }
}

static void size_scratch(matmul_job *job) {
    const matmul_plan *plan = job->plan;
    const ridge_matmul_problem *problem = &plan->problem;
    const int64_t width = plan->kernels->panel_width;
    if (plan->method == BY_DOTS) {
        job->b_floats = problem->transpose_b ? 0 : problem->n * scratch_stride(plan->block_depth);
    } else if (plan->copy_b || problem->transpose_b) {
        int64_t columns = min_i64(plan->block_columns, problem->n);
        columns = round_up(columns, panel_width_for(plan->kernels, columns));
        job->b_floats = round_up(columns * plan->block_depth, LINE_FLOATS);
    }
    int64_t rows = largest_part(problem->m, TILE_ROWS, plan->row_parts);
    if (transposes_a(plan)) {
        job->a_floats = rows * scratch_stride(plan->block_depth);
    } else if (plan->copy_a) {
        job->a_floats = MAX_TILE_ROWS * scratch_stride(plan->block_depth);
    }
    if (plan->transpose_c) {
        job->c_floats = rows * scratch_stride(largest_part(problem->n, width, plan->column_parts));
    }
}

ridge_status matmul_run_plan(ridge_context *context, const matmul_plan *plan) {
    matmul_job job = {.plan = plan, .pool = &context->pool, .next_task = plan->threads};
    size_scratch(&job);
    int64_t floats = plan->threads * (job.b_floats + job.a_floats + job.c_floats);
    void *scratch = NULL;
    TRY(context_scratch(context, floats * (int64_t)sizeof(float), &scratch));
    job.scratch = scratch;
    return parallel_for(&context->pool, plan->threads, run_thread, &job);
}

static void scale_results(const ridge_matmul_problem *problem) {
    for (int64_t row = 0; row < problem->batch_count * problem->m; row++) {
        float *c = problem->c + row / problem->m * problem->stride_c + row % problem->m * problem->ldc;
        for (int64_t column = 0; column < problem->n; column++) {
            c[column] = problem->beta == 0 ? 0 : problem->beta * c[column];
        }
    }
}

ridge_status matmul_on_cpu(ridge_context *context, const matmul_kernels *kernels,
                           const ridge_matmul_problem *problem) {
    TRY(check_cancelled(&context->pool));
    if (problem->k == 0) {
        scale_results(problem);
        return RIDGE_OK;
    }
    matmul_plan plan;
    matmul_plan_for(&context->pool, kernels, problem, &plan);
    return matmul_run_plan(context, &plan);
}
