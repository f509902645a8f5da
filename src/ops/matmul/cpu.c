/* Carries out a plan: shares its tasks among threads, and brings each block into the layout of the kernels.
 */
#include "ops/matmul/plan.h"

#include "core/status.h"

#include <assert.h>
#include <string.h>

typedef struct {
    const matmul_plan *plan;
    const thread_pool *pool;
    /* Each thread has room for a block of B, and for a task's A and C where those are transposed. */
    uint8_t *scratch;
    int64_t b_elements, a_elements, c_elements;
    atomic_llong next_task;
} matmul_job;

/* A rectangle of one result. */
typedef struct {
    int64_t rows, columns;
    const uint8_t *a, *b;
    uint8_t *c;
    uint8_t *a_scratch, *b_scratch, *c_scratch;
} matmul_task;

static int64_t stride_in_scratch(const matmul_plan *plan, int64_t columns) {
    return scratch_stride(columns, plan->kernels->line);
}

static bool transposes_a(const matmul_plan *plan) {
    return plan->product.transpose_a && !plan->transposed_tiles;
}

/* The bytes from B's first element to (step, column). For a packed B, `column` starts a panel. */
static int64_t offset_in_b(const matmul_product *product, int64_t step, int64_t column) {
    if (product->packed_b) {
        return bytes_in(product, column * product->k + step * product->ldb);
    }
    return bytes_in(product,
                    product->transpose_b ? column * product->ldb + step : step * product->ldb + column);
}

static void place_columns_of_b(const matmul_plan *plan, const uint8_t *b, uint8_t *scratch,
                               matmul_block *block) {
    block->b = (matmul_panels){b, plan->product.ldb, 0};
    if (!plan->product.transpose_b) {
        block->b = (matmul_panels){scratch, stride_in_scratch(plan, block->depth), 0};
        plan->kernels->transpose(b, plan->product.ldb, block->depth, block->columns, scratch,
                                 block->b.row_stride);
    }
}

static void place_panels_of_b(const matmul_plan *plan, const uint8_t *b, uint8_t *scratch,
                              matmul_block *block) {
    const matmul_product *product = &plan->product;

    if (!product->transpose_b) {
        block->b = (matmul_panels){b, product->ldb,
                                   plan->kernels->panel_width * (product->packed_b ? product->k : 1)};
        block->padded_rows = product->packed_b
                                 ? block->depth
                                 : padded_rows_of(plan->kernels, block->depth, product->n, product->ldb);
        return;
    }
    int64_t width = panel_width_for(plan->kernels, block->columns);
    for (int64_t column = 0; column < block->columns; column += width) {
        int64_t columns = min_i64(width, block->columns - column);
        uint8_t *panel = scratch + bytes_in(product, column * block->depth);
        if (columns < width) {
            /* What was left in the padding could be denormal, which is slow even in lanes that nobody reads.
             */
            memset(panel, 0, (size_t)bytes_in(product, width * block->depth));
        }
        plan->kernels->transpose(b + bytes_in(product, column * product->ldb), product->ldb, columns,
                                 block->depth, panel, width);
    }
    block->b = (matmul_panels){scratch, width, block->depth * width};
    block->padded_rows = block->depth;
}

/* NULL if there is none. */
static const uint8_t *next_block(const matmul_plan *plan, const matmul_task *task, int64_t step,
                                 int64_t next_column) {
    if (next_column >= task->columns) {
        next_column = 0;
        step += plan->block_depth;
    }
    return step < plan->product.k ? task->b + offset_in_b(&plan->product, step, next_column) : NULL;
}

static void multiply_by_tiles(const matmul_plan *plan, const matmul_task *task, const uint8_t *next_b,
                              const matmul_block *block) {
    const matmul_chores chores = {
        .b_copy = plan->copy_b && !plan->product.transpose_b ? task->b_scratch : NULL,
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
    const matmul_product *product = &plan->product;
    const matmul_kernels *kernels = plan->kernels;
    int64_t block_columns = plan->block_columns;
    if (task->columns > block_columns) {
        block_columns =
            round_up(divide_up(task->columns, divide_up(task->columns, block_columns)), kernels->panel_width);
    }
    uint8_t *c = plan->transpose_c ? task->c_scratch : task->c;
    for (int64_t column = 0; column < task->columns && !is_cancelled(job); column += block_columns) {
        const uint8_t *b = task->b + offset_in_b(product, step, column);
        block->columns = min_i64(block_columns, task->columns - column);
        block->c = c + bytes_in(product, column);
        switch (plan->method) {
        case BY_TILES:
            place_panels_of_b(plan, b, task->b_scratch, block);
            multiply_by_tiles(plan, task, next_block(plan, task, step, column + block_columns), block);
            break;
        case BY_ROW:
            place_panels_of_b(plan, b, NULL, block);
            (product->packed_b ? kernels->multiply_packed_row : kernels->multiply_row)(block);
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
    const matmul_product *product = &plan->product;
    matmul_block block = {
        .rows = task->rows,
        .lda = transposes_a(plan) ? stride_in_scratch(plan, plan->block_depth) : product->lda,
        .ldc = plan->transpose_c ? stride_in_scratch(plan, task->columns) : product->ldc,
        .alpha = scalar_of(product->dtype, product->alpha),
        .transposed_a = plan->transposed_tiles,
        .streams = plan->prefetch_b || plan->prefetch_a_and_c,
    };
    if (plan->transpose_c && product->beta != 0) {
        plan->kernels->transpose(task->c, product->ldc, task->columns, task->rows, task->c_scratch,
                                 block.ldc);
    }
    for (int64_t step = 0; step < product->k && !is_cancelled(job); step += plan->block_depth) {
        block.depth = min_i64(plan->block_depth, product->k - step);
        block.beta = scalar_of(product->dtype, step == 0 ? product->beta : 1);
        block.a = task->a + bytes_in(product, product->transpose_a ? step * product->lda : step);
        if (transposes_a(plan)) {
            plan->kernels->transpose(block.a, product->lda, block.depth, task->rows, task->a_scratch,
                                     block.lda);
            block.a = task->a_scratch;
        }
        multiply_slice(job, task, step, &block);
    }
    if (plan->transpose_c) {
        plan->kernels->transpose(task->c_scratch, block.ldc, task->rows, task->columns, task->c,
                                 product->ldc);
    }
}

/* The epilogue sees the caller's C, not its transpose. `row` and `column` are the task's first. */
static void finish_task(const matmul_plan *plan, const matmul_task *task, int64_t row, int64_t column) {
    finished_part part = {task->c, task->rows, task->columns, plan->product.ldc, column};
    if (plan->is_transposed) {
        part = (finished_part){task->c, task->columns, task->rows, plan->transpose_c ? plan->product.ldc : 1,
                               row};
    }
    plan->product.epilogue->run(plan->product.epilogue->data, &part);
}

static int64_t largest_part(int64_t total, int64_t unit, int64_t parts) {
    return part_start(total, unit, parts, 1);
}

static void run_task(const matmul_job *job, int64_t thread, int64_t index) {
    const matmul_plan *plan = job->plan;
    const matmul_product *product = &plan->product;
    const int64_t width = plan->kernels->panel_width;
    const int64_t across = index % plan->column_parts;
    const int64_t down = index / plan->column_parts % plan->row_parts;
    const int64_t group = index / plan->column_parts / plan->row_parts;
    const int64_t row = part_start(product->m, TILE_ROWS, plan->row_parts, down);
    const int64_t column = part_start(product->n, width, plan->column_parts, across);
    matmul_task task = {
        .rows = part_start(product->m, TILE_ROWS, plan->row_parts, down + 1) - row,
        .columns = part_start(product->n, width, plan->column_parts, across + 1) - column,
    };
    if (job->scratch) {
        task.b_scratch =
            job->scratch + bytes_in(product, thread * (job->b_elements + job->a_elements + job->c_elements));
        task.a_scratch = task.b_scratch + bytes_in(product, job->b_elements);
        task.c_scratch = task.a_scratch + bytes_in(product, job->a_elements);
    }
    int64_t end = part_start(product->batch_count, 1, plan->batch_parts, group + 1);
    for (int64_t batch = part_start(product->batch_count, 1, plan->batch_parts, group); batch < end;
         batch++) {
        task.a = product->a + bytes_in(product, batch * product->stride_a +
                                                    (product->transpose_a ? row : row * product->lda));
        task.b = product->b + bytes_in(product, batch * product->stride_b) + offset_in_b(product, 0, column);
        task.c = product->c + bytes_in(product, batch * product->stride_c +
                                                    (plan->transpose_c ? column * product->ldc + row
                                                                       : row * product->ldc + column));
        multiply_task(job, &task);
        if (product->epilogue) {
            finish_task(plan, &task, row, column);
        }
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
    const matmul_product *product = &plan->product;
    const int64_t width = plan->kernels->panel_width;
    if (plan->method == BY_DOTS) {
        job->b_elements = product->transpose_b ? 0 : product->n * stride_in_scratch(plan, plan->block_depth);
    } else if (plan->copy_b || product->transpose_b) {
        int64_t columns = min_i64(plan->block_columns, product->n);
        columns = round_up(columns, panel_width_for(plan->kernels, columns));
        job->b_elements = round_up(columns * plan->block_depth, plan->kernels->line);
    }
    int64_t rows = largest_part(product->m, TILE_ROWS, plan->row_parts);
    if (transposes_a(plan)) {
        job->a_elements = rows * stride_in_scratch(plan, plan->block_depth);
    } else if (plan->copy_a) {
        job->a_elements = MAX_TILE_ROWS * stride_in_scratch(plan, plan->block_depth);
    }
    if (plan->transpose_c) {
        job->c_elements = rows * stride_in_scratch(plan, largest_part(product->n, width, plan->column_parts));
    }
}

ridge_status matmul_run_plan(ridge_context *context, const matmul_plan *plan) {
    matmul_job job = {.plan = plan, .pool = &context->pool, .next_task = plan->threads};
    size_scratch(&job);
    int64_t elements = plan->threads * (job.b_elements + job.a_elements + job.c_elements);
    void *scratch = NULL;
    TRY(context_scratch(context, bytes_in(&plan->product, elements), &scratch));
    job.scratch = scratch;
    return parallel_for(&context->pool, plan->threads, run_thread, &job);
}

ridge_status matmul_on_cpu(ridge_context *context, const matmul_kernels *kernels,
                           const matmul_product *product) {
    TRY(check_cancelled(&context->pool));
    assert(product->k > 0);
    matmul_plan plan;
    matmul_plan_for(&context->pool, kernels, product, &plan);
    return matmul_run_plan(context, &plan);
}
