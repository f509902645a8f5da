/* Chooses kernels, blocks and tasks from the shape and the caches. No size is special. */
#include "ops/linear/plan.h"

enum {
    /* Multiplications of whole vectors that take about half a microsecond, more than handing out a task
       costs. */
    WORK_PER_THREAD = 4 << 10,
    /* The multiplications of about 0.25 ms. Tasks beyond one a thread even out busy cores. */
    WORK_PER_EXTRA_TASK = 2 << 20,
    TASKS_PER_THREAD = 8,
    /* Reading a column of weights costs about as much as multiplying it by this many rows, */
    READ_COST = 4,
    /* and preparing a row of x as much as multiplying it by this many columns. */
    PREPARE_COST = 32,
    MAX_BLOCK_COLUMNS = 512,
    /* With fewer rows a batch would wait for the weights, and with more it gains nothing. */
    MIN_BATCH_ROWS = 24,
    MAX_BATCH_ROWS = 264,
    /* Bounds a batch's prepared rows, unless one strip needs more. */
    MAX_PREPARED_BYTES = 6 << 20,
    L1_WAY_BYTES = 4096
};

/* ---- What follows from the layer alone ---- */

static int64_t block_columns_for(int64_t slice_column_bytes, int64_t width, int64_t bytes) {
    return min_i64(max_i64(bytes / (slice_column_bytes * width), 1) * width, MAX_BLOCK_COLUMNS);
}

ridge_status linear_reserve(ridge_context *context, ridge_linear_layer *layer) {
    const panel_layout *panels = &layer->panels;
    const int64_t l2 = cpu_describe()->l2_bytes;
    linear_blocking *sizes = &layer->blocking;
    const int64_t widened_column_bytes = panels->slice_depth * (int64_t)sizeof(float);
    const bool may_widen =
        layer->form.compute == RIDGE_FLOAT32 && layer->form.storage != RIDGE_STORAGE_FLOAT32;
    sizes->block_columns = block_columns_for(panels->slice_column_bytes, 2 * panels->width, l2 / 4);
    sizes->widened_columns =
        may_widen ? block_columns_for(widened_column_bytes, layer->kernels->matmul->panel_width, l2 / 4) : 0;
    sizes->prepared_stride =
        scratch_stride(layer->kernels->prepared_bytes(panels, panels->depth) + CACHE_LINE, CACHE_LINE);

    /* Where the weights stay in L2, x should too. Otherwise each batch reads them all again. */
    sizes->weights_stay = panels->columns * panels->column_bytes <= l2 / 4 * 3;
    const int64_t rows = sizes->weights_stay
                             ? max_i64(l2 / 16 / (panels->depth * 4 + CACHE_LINE), MIN_BATCH_ROWS)
                             : MAX_BATCH_ROWS;
    const int64_t strips =
        min_i64(min_i64(rows, MAX_BATCH_ROWS), MAX_PREPARED_BYTES / sizes->prepared_stride) / MAX_STRIP_ROWS;
    sizes->batch_rows = max_i64(strips, 1) * MAX_STRIP_ROWS;

    sizes->sums_at = round_up(sizes->batch_rows * (int64_t)sizeof(float), CACHE_LINE);
    const int64_t sum_count =
        max_i64(sizes->batch_rows * max_i64(sizes->block_columns, sizes->widened_columns),
                MAX_STRIP_ROWS * MAX_BLOCK_COLUMNS);
    sizes->prepared_at = sizes->sums_at + sum_count * (int64_t)sizeof(float);
    sizes->widened_at = sizes->prepared_at + sizes->batch_rows * sizes->prepared_stride;
    sizes->scratch_bytes = sizes->widened_at + sizes->widened_columns * widened_column_bytes;
    void *scratch = NULL;
    TRY(thread_pool_start(&context->pool));
    return context_lasting_scratch(context, context->pool.threads * sizes->scratch_bytes, &scratch);
}

/* ---- What follows from the call ---- */

/* Intel's products of bfloat16 are slower than its float32. */
static bool suits_bfloat_products(const ridge_linear_layer *layer, const ridge_linear_problem *problem) {
    const linear_kernels *bfloats = layer->variant->bfloats;
    bool suits = problem->x_dtype == RIDGE_BFLOAT16 && layer->form.storage == RIDGE_STORAGE_BFLOAT16 &&
                 bfloats && !layer->has_tiny_weights && !cpu_describe()->is_intel;
    for (int64_t row = 0; suits && row < problem->m; row++) {
        suits = !bfloats->has_tiny_values((const uint8_t *)problem->x + 2 * row * problem->x_stride,
                                          layer->form.k);
    }
    return suits;
}

/* A tile unpacks the weights again for each strip. AMD's cores do that in units that would be idle, so
 * widening gains nothing there. Others do it in the units that multiply: integers take three instructions,
 * and floats one. */
static bool suits_widening(const ridge_linear_layer *layer, int64_t m) {
    return layer->blocking.widened_columns && layer->form.k > 0 && !cpu_describe()->is_amd &&
           m > (has_scales(layer->form.storage) ? 4 : 12) * (int64_t)layer->kernels->tile_height;
}

static bool needs_preparing(const ridge_linear_layer *layer, const ridge_linear_problem *problem,
                            const linear_kernels *kernels) {
    /* Such rows all fall in one set of L1. */
    const bool rows_collide = problem->x_stride * float_size(problem->x_dtype) % L1_WAY_BYTES == 0 &&
                              problem->m > MAX_STREAMING_ROWS && layer->form.n >= MAX_BLOCK_COLUMNS;
    return problem->x_dtype != kernels->x_dtype || layer->form.k != layer->panels.depth || rows_collide;
}

static int64_t work_of(const ridge_linear_layer *layer, int64_t m) {
    const panel_layout *panels = &layer->panels;
    const double steps = (double)panels->depth / (layer->form.compute == RIDGE_INT8 ? 4 : 1) + READ_COST;
    const double work = (double)(m + READ_COST) * (double)panels->columns * steps / (double)panels->lanes;
    return work < 0x1p62 ? (int64_t)work : INT64_MAX;
}

/* Cuts y into a rectangle for each thread, so that the largest takes the least time. */
static void choose_grid(const panel_layout *panels, int64_t m, linear_plan *plan) {
    const int64_t strips = divide_up(m, MAX_STRIP_ROWS),
                  panel_count = divide_up(panels->columns, panels->width);
    int64_t least = INT64_MAX;
    for (int64_t across = 1; across <= min_i64(plan->threads, panel_count); across++) {
        const int64_t down = min_i64(plan->threads / across, strips);
        const int64_t rows = part_start(m, MAX_STRIP_ROWS, down, 1);
        const int64_t columns = min_i64(divide_up(panel_count, across) * panels->width, panels->columns);
        const int64_t cost = rows * columns + READ_COST * columns + PREPARE_COST * rows;
        if (cost < least) {
            least = cost;
            plan->row_parts = down;
            plan->column_parts = across;
        }
    }
}

static void choose_tasks(const thread_pool *pool, const ridge_linear_layer *layer, int64_t m,
                         linear_plan *plan) {
    const int64_t work = pool->threads > 1 ? work_of(layer, m) : 0;
    plan->threads = threads_for(pool, work, WORK_PER_THREAD);
    plan->row_parts = plan->column_parts = 1;
    if (plan->threads > 1) {
        choose_grid(&layer->panels, m, plan);
    }
    if (plan->threads > 1) {
        const int64_t wanted = min_i64((int64_t)plan->threads * TASKS_PER_THREAD, work / WORK_PER_EXTRA_TASK);
        /* Cuts between batches cost nothing, and those between wide blocks little. */
        const int64_t batches = m / (plan->row_parts * layer->blocking.batch_rows);
        plan->row_parts *= max_i64(1, min_i64(wanted / (plan->row_parts * plan->column_parts), batches));
        const int64_t blocks = layer->panels.columns / (plan->column_parts * MAX_BLOCK_COLUMNS);
        plan->column_parts *= max_i64(1, min_i64(wanted / (plan->row_parts * plan->column_parts), blocks));
        plan->threads = (int32_t)min_i64(plan->threads, plan->row_parts * plan->column_parts);
    }
}

void linear_plan_for(const thread_pool *pool, const ridge_linear_layer *layer,
                     const ridge_linear_problem *problem, linear_plan *plan) {
    const bool by_bfloats = suits_bfloat_products(layer, problem);
    plan->kernels = by_bfloats ? layer->variant->bfloats : layer->kernels;
    plan->widens = !by_bfloats && suits_widening(layer, problem->m);
    plan->prepares = needs_preparing(layer, problem, plan->kernels);
    plan->strip_rows = height_for(layer->form.storage, plan->kernels->tile_height);
    /* A single strip reads each weight only once, so its blocks need not fit anywhere. */
    plan->block_columns = plan->widens                       ? layer->blocking.widened_columns
                          : problem->m <= MAX_STREAMING_ROWS ? MAX_BLOCK_COLUMNS
                                                             : layer->blocking.block_columns;
    choose_tasks(pool, layer, problem->m, plan);
}
