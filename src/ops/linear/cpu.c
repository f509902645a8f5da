/* Carries out a plan (plan.h): shares its tasks among threads, and covers each block with tiles. */
#include "ops/linear/plan.h"

#include "ops/matmul/strip.h"

enum {
    /* Prefetching any earlier would only take room in L2 from the block in use. */
    MAX_PREFETCHING_STRIPS = 16,
    STREAMING_LEAD = 4096
};

typedef struct {
    const ridge_linear_layer *layer;
    const ridge_linear_problem *problem;
    const thread_pool *pool;
    linear_plan plan;
    int64_t slice_x_bytes;
    uint8_t *scratch;
    atomic_llong next_task;
} linear_job;

/* A thread's memory, and the rows that it is working on. */
typedef struct {
    const linear_job *job;
    float *row_scales, *sums, *widened;
    uint8_t *prepared;
    int64_t first_row, rows;
    const uint8_t *x;
    int64_t x_stride;
    const uint8_t *next_x; /* How far prefetching has got in the next batch, */
    int64_t x_pace;        /* and its pace, or 0. */
} worker;

typedef struct {
    int64_t column, columns; /* With the padding. */
    int64_t slice, depth, column_bytes;
    bool is_last_slice;
    bool writes_y; /* Otherwise the tiles leave their results among the worker's sums, to be finished. */
} block;

/* An address to prefetch, which may lie past the end of its array. */
static const uint8_t *beyond(const uint8_t *address, int64_t bytes) {
    return (const uint8_t *)((uintptr_t)address + (uintptr_t)bytes);
}

static uint8_t *y_at(const worker *self, int64_t row, int64_t column) {
    const ridge_linear_problem *problem = self->job->problem;
    return (uint8_t *)problem->y +
           ((self->first_row + row) * problem->y_stride + column) * float_size(problem->y_dtype);
}

static const uint8_t *weights_at(const ridge_linear_layer *layer, int64_t column, int64_t slice) {
    const panel_layout *panels = &layer->panels;
    return layer->codes + column * panels->column_bytes +
           slice * width_at(panels, column) * panels->slice_column_bytes;
}

/* What all the tiles of a block share. */
static linear_tile tile_for(const worker *self, const block *part) {
    const ridge_linear_layer *layer = self->job->layer;
    const int shift = __builtin_ctz((unsigned)inputs_in_word(layer->form.storage));
    return (linear_tile){
        .x_stride = self->x_stride,
        .panel_bytes = layer->panels.width * layer->panels.column_bytes,
        .panel_rows = part->depth >> shift,
        .group_rows = layer->panels.group >> shift,
        .earlier_stride = part->columns,
        .result_stride = part->writes_y ? self->job->problem->y_stride : part->columns,
        .is_relu = layer->form.activation == RIDGE_ACTIVATION_RELU,
    };
}

/* A strip of a block. */
typedef struct {
    int64_t row, rows;
    bool adds_sums;
    /* The strip's tiles prefetch from `lead` bytes beyond their own weights; or, if that is 0, one run of
     * memory in turn. */
    int64_t lead;
} strip;

/* Covers the strip with tiles, from the widest to the narrowest. */
static void multiply_strip(const worker *self, const block *part, strip rows, linear_tile *tile) {
    const ridge_linear_layer *layer = self->job->layer;
    const linear_kernels *kernels = self->job->plan.kernels;
    const panel_layout *panels = &layer->panels;
    /* With a single slice no sums have to last, so all strips use the same place. */
    float *sums = self->sums + (rows.adds_sums || !part->is_last_slice ? rows.row * part->columns : 0);
    float *results = part->writes_y ? (float *)y_at(self, rows.row, part->column) : sums;
    tile->x = self->x + rows.row * self->x_stride + part->slice * self->job->slice_x_bytes;
    tile->row_scales = self->row_scales + rows.row;
    int64_t done = 0;
    const int64_t height = self->job->plan.strip_rows;
    tile_width width = 4 * rows.rows <= height   ? FOUR_PANELS
                       : 2 * rows.rows <= height ? TWO_PANELS
                                                 : ONE_PANEL;
    for (; done < part->columns; width--) {
        const linear_tile_function multiply = kernels->tiles[layer->form.storage][width][rows.rows - 1];
        const int64_t columns = panels->lanes << width;
        const int64_t prefetched =
            (int64_t)((uint64_t)(columns * part->column_bytes * tile->pace) / CACHE_LINE);
        for (; done + columns <= part->columns; done += columns) {
            const int64_t column = part->column + done;
            tile->weights = weights_at(layer, column, part->slice);
            tile->ahead = rows.lead ? beyond(tile->weights, rows.lead) : tile->ahead;
            tile->earlier = rows.adds_sums ? sums + done : NULL;
            tile->results = results + done;
            tile->bias = part->is_last_slice ? layer->bias + column : NULL;
            tile->column_scales = layer->scales ? (const float *)layer->scales + column : NULL;
            multiply(tile);
            tile->ahead = beyond(tile->ahead, prefetched);
        }
    }
    if (part->is_last_slice && !part->writes_y) {
        const ridge_linear_problem *problem = self->job->problem;
        layer->variant->floats->finish(&(unfinished_rows){
            sums, part->columns, rows.rows, min_i64(part->columns, layer->form.n - part->column),
            layer->form.activation, y_at(self, rows.row, part->column), problem->y_dtype,
            problem->y_stride * float_size(problem->y_dtype)});
    }
}

/* The bytes from a panel of this block to the same panel of the next. */
static int64_t distance_to_next(const panel_layout *panels, const block *part) {
    const int64_t slice_bytes = panels->width * panels->slice_column_bytes;
    return part->is_last_slice ? part->columns * panels->column_bytes - part->slice * slice_bytes
                               : slice_bytes;
}

/* A strip of half the height takes two panels, and so has as many sums as a whole one. Two equal strips might
 * both have too few to hide their latency. */
static int64_t next_strip_height(int64_t rows_left, int64_t height) {
    return rows_left > height && 2 * rows_left <= 3 * height ? rows_left - height / 2
                                                             : strip_height(rows_left, height);
}

static void multiply_block(worker *self, const block *part) {
    const ridge_linear_layer *layer = self->job->layer;
    const int64_t height = self->job->plan.strip_rows;
    const int64_t strips = self->rows <= height ? 1 : divide_up(self->rows, height);
    /* The last strips share the prefetching of the next block. */
    const bool fetches_weights = !layer->blocking.weights_stay && self->rows > MAX_STREAMING_ROWS;
    const int64_t sharing = fetches_weights ? min_i64(strips, MAX_PREFETCHING_STRIPS) : 0;
    linear_tile tile = tile_for(self, part);
    tile.ahead = self->next_x;
    tile.pace = self->x_pace;
    strip rows = {.adds_sums = part->slice > 0};
    /* Tiles of one panel read a single stream, too slowly for the processor's own prefetching to hide DRAM.
     */
    if (!layer->blocking.weights_stay && !fetches_weights && 2 * self->rows > height) {
        tile.pace = CACHE_LINE;
        rows.lead = STREAMING_LEAD;
    }
    for (int64_t turn = sharing - strips; rows.row < self->rows; rows.row += rows.rows, turn++) {
        rows.rows = next_strip_height(self->rows - rows.row, height);
        if (turn >= 0 && sharing > 0) {
            tile.pace = divide_up(CACHE_LINE, sharing);
            rows.lead = distance_to_next(&layer->panels, part) +
                        turn * layer->panels.width * part->column_bytes / sharing;
        }
        multiply_strip(self, part, rows, &tile);
    }
    self->next_x = tile.ahead;
}

static void widen_and_multiply_block(worker *self, const block *part) {
    const ridge_linear_layer *layer = self->job->layer;
    const linear_kernels *kernels = layer->kernels;
    const int64_t width = kernels->matmul->panel_width, height = self->job->plan.strip_rows;
    linear_tile tile = tile_for(self, part);
    for (int64_t done = 0; done < part->columns; done += layer->panels.width) {
        tile.weights = weights_at(layer, part->column + done, part->slice);
        kernels->widen(layer->form.storage, &tile, width_at(&layer->panels, part->column + done),
                       self->widened + done / width * width * part->depth + done % width, width);
    }
    const matmul_block product = {
        self->rows,
        part->columns,
        part->depth,
        .a = self->x + part->slice * self->job->slice_x_bytes,
        .lda = self->x_stride / (int64_t)sizeof(float),
        .b = {self->widened, width, width * part->depth},
        .c = self->sums,
        .ldc = part->columns,
        .alpha.f32 = 1,
        .beta.f32 = part->slice > 0,
        .padded_rows = part->depth,
    };
    kernels->matmul->multiply_strips(&product, &(matmul_chores){0});
    /* Tiles with no weights to add do the rest. */
    tile.panel_rows = 0;
    for (int64_t row = 0; part->is_last_slice && row < self->rows; row += height) {
        multiply_strip(self, part, (strip){row, min_i64(height, self->rows - row), true}, &tile);
    }
}

static bool is_cancelled(const linear_job *job) {
    return atomic_load_explicit(&job->pool->cancelled, memory_order_relaxed);
}

static void multiply_columns(worker *self, int64_t column, int64_t end) {
    const linear_job *job = self->job;
    const ridge_linear_layer *layer = job->layer;
    const bool tiles_finish =
        job->problem->y_dtype == RIDGE_FLOAT32 && layer->form.activation <= RIDGE_ACTIVATION_RELU;
    for (; column < end; column += job->plan.block_columns) {
        block part = {column, min_i64(job->plan.block_columns, end - column)};
        for (int64_t left = layer->panels.depth; !part.is_last_slice && !is_cancelled(job); part.slice++) {
            part.depth = min_i64(left, layer->panels.slice_depth);
            left -= part.depth;
            part.is_last_slice = left == 0;
            part.column_bytes =
                left ? layer->panels.slice_column_bytes
                     : layer->panels.column_bytes - part.slice * layer->panels.slice_column_bytes;
            part.writes_y = part.is_last_slice && tiles_finish && column + part.columns <= layer->form.n;
            (job->plan.widens ? widen_and_multiply_block : multiply_block)(self, &part);
        }
    }
}

static void take_rows(worker *self, int64_t first_row, int64_t rows) {
    const linear_job *job = self->job;
    const ridge_linear_layer *layer = job->layer;
    const int64_t stride = job->problem->x_stride * float_size(job->problem->x_dtype);
    const uint8_t *x = (const uint8_t *)job->problem->x + first_row * stride;
    self->first_row = first_row;
    self->rows = rows;
    self->x = job->plan.prepares ? self->prepared : x;
    self->x_stride = job->plan.prepares ? layer->blocking.prepared_stride : stride;
    for (int64_t row = 0; job->plan.prepares && row < rows; row++) {
        self->row_scales[row] =
            job->plan.kernels->prepare(&layer->form, &layer->panels, job->problem->x_dtype, x + row * stride,
                                       self->prepared + row * self->x_stride);
    }
}

/* Sets the pace at which the tiles of this batch, of `columns`, get through the next one's rows of x. */
static void plan_to_fetch_x(worker *self, int64_t columns, int64_t next_rows) {
    const linear_job *job = self->job;
    const int64_t stride = job->problem->x_stride * float_size(job->problem->x_dtype);
    const int64_t lines =
        divide_up(self->rows, job->plan.strip_rows) * columns * job->layer->panels.column_bytes / CACHE_LINE;
    self->next_x = (const uint8_t *)job->problem->x + (self->first_row + self->rows) * stride;
    self->x_pace = min_i64(divide_up(next_rows * stride, lines + 1), CACHE_LINE);
}

static void run_task(worker *self, int64_t index) {
    const linear_plan *plan = &self->job->plan;
    const ridge_linear_layer *layer = self->job->layer;
    const int64_t m = self->job->problem->m, down = index / plan->column_parts,
                  across = index % plan->column_parts;
    const int64_t first_row = part_start(m, MAX_STRIP_ROWS, plan->row_parts, down);
    const int64_t rows = part_start(m, MAX_STRIP_ROWS, plan->row_parts, down + 1) - first_row;
    const int64_t column = part_start(layer->panels.columns, layer->panels.width, plan->column_parts, across);
    const int64_t end =
        part_start(layer->panels.columns, layer->panels.width, plan->column_parts, across + 1);
    const int64_t batches = divide_up(rows, layer->blocking.batch_rows);
    for (int64_t batch = 0, done = 0; batch < batches && !is_cancelled(self->job);
         batch++, done += self->rows) {
        const int64_t count = part_start(rows, MAX_STRIP_ROWS, batches, batch + 1) - done;
        /* The thread's last task may have had the same rows. */
        if (self->first_row != first_row + done || self->rows != count) {
            take_rows(self, first_row + done, count);
        }
        self->x_pace = 0;
        if (layer->blocking.weights_stay && batch + 1 < batches) {
            plan_to_fetch_x(self, end - column, min_i64(count, rows - done - count));
        }
        multiply_columns(self, column, end);
    }
}

/* A thread starts with the task of its own number, so that repeated calls find their weights in its cache. */
static void run_thread(void *argument, int64_t thread) {
    linear_job *job = argument;
    const linear_blocking *sizes = &job->layer->blocking;
    uint8_t *scratch = job->scratch + thread * sizes->scratch_bytes;
    worker self = {job, (float *)scratch, (float *)(scratch + sizes->sums_at),
                   (float *)(scratch + sizes->widened_at), scratch + sizes->prepared_at};
    const int64_t count = job->plan.row_parts * job->plan.column_parts;
    for (int64_t index = thread; index < count && !is_cancelled(job);) {
        run_task(&self, index);
        index = count > job->plan.threads ? atomic_fetch_add(&job->next_task, 1) : count;
    }
}

ridge_status linear_run_plan(ridge_context *context, const ridge_linear_layer *layer,
                             const ridge_linear_problem *problem, const linear_plan *plan) {
    linear_job job = {layer, problem, &context->pool, *plan};
    job.slice_x_bytes = job.plan.kernels->prepared_bytes(&layer->panels, layer->panels.slice_depth);
    atomic_init(&job.next_task, job.plan.threads);
    TRY(context_lasting_scratch(context, context->pool.threads * layer->blocking.scratch_bytes,
                                (void **)&job.scratch));
    return parallel_for(&context->pool, job.plan.threads, run_thread, &job);
}

ridge_status linear_on_cpu(ridge_context *context, const ridge_linear_layer *layer,
                           const ridge_linear_problem *problem) {
    linear_plan plan;
    linear_plan_for(&context->pool, layer, problem, &plan);
    return linear_run_plan(context, layer, problem, &plan);
}
