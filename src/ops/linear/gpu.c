/* Launches linear.cl, which defines the terms, on every kind of GPU. */
#include "ops/linear/layer.h"

#include "device/staging.h"

#include <stdio.h>

extern const char linear_cl[];

enum {
    THREADS = 128,
    LANES = 32,
    OUTPUTS_EACH = 4,
    BLOCK_OUTPUTS = THREADS / LANES * OUTPUTS_EACH,
    PIECE = 8,
    MOST_ROWS = 8,
    /* A call goes in slabs of rows, which bounds its scratch memory and its grids. */
    MOST_SLAB_ROWS = 1024,
    MOST_SLAB_ELEMENTS = 1 << 26
};

/* As in linear.cl. */
typedef struct {
    int64_t m, n, k, group, x_stride, y_stride, code_row_bytes, scales_in_row, part_depth;
} layer_facts;

/* The arguments of every kernel. */
typedef struct {
    device *gpu;
    const ridge_linear_layer *layer;
    char defines[256];
    const uint8_t *x;
    uint8_t *y, *scratch;
    int64_t x_scales_at, sums_at;
    layer_facts facts;
} slab;

static ridge_status launch(const slab *self, const char *name, int64_t blocks, int64_t parts) {
    const kernel_argument arguments[] = {
        BUFFER_ARGUMENT(self->x),
        BUFFER_ARGUMENT(self->y),
        BUFFER_ARGUMENT(self->layer->codes),
        BUFFER_ARGUMENT(self->layer->scales),
        BUFFER_ARGUMENT(self->layer->bias),
        BUFFER_ARGUMENT(self->scratch),
        VALUE_ARGUMENT(self->x_scales_at),
        VALUE_ARGUMENT(self->sums_at),
        VALUE_ARGUMENT(self->facts),
    };
    kernel_launch call = {NULL, {blocks, parts}, THREADS, arguments, COUNT_OF(arguments)};
    TRY(device_kernel(self->gpu, linear_cl, self->defines, name, &call.kernel));
    return self->gpu->backend->launch(self->gpu, &call);
}

static int64_t blocks_for_results(const slab *self) {
    return divide_up(self->facts.m * self->facts.n, THREADS);
}

static int64_t part_count(const layer_facts *facts) {
    return max_i64(divide_up(facts->k, facts->part_depth), 1);
}

/* By the layer's shape alone, so that the order of the sums is alike on every GPU and for every batch. */
static int64_t choose_part_depth(const ridge_linear_options *form) {
    enum { WANTED_BLOCKS = 512, LEAST_DEPTH = 1024, MOST_PARTS = 64 };
    const int64_t parts = min_i64(min_i64(WANTED_BLOCKS / divide_up(form->n, BLOCK_OUTPUTS), MOST_PARTS),
                                  form->k / LEAST_DEPTH);
    return round_up(divide_up(max_i64(form->k, 1), max_i64(parts, 1)), (int64_t)LANES * PIECE);
}

static int rows_of_block(int64_t m) {
    return m == 1 ? 1 : m <= MOST_ROWS / 2 ? MOST_ROWS / 2 : MOST_ROWS;
}

static ridge_status launch_dots(slab self, int rows) {
    const int64_t parts = part_count(&self.facts);
    if (self.layer->form.compute == RIDGE_INT8) {
        TRY(launch(&self, "quantize_rows", self.facts.m, 1));
        self.x = self.scratch;
        self.facts.x_stride = round_up(self.facts.k, PIECE);
    }
    TRY(launch(&self, "dots", divide_up(self.facts.m, rows) * divide_up(self.facts.n, BLOCK_OUTPUTS), parts));
    return parts > 1 ? launch(&self, "add_parts", blocks_for_results(&self), 1) : RIDGE_OK;
}

/* Scratch memory has the quantized rows, their scales, and the sums of the parts. */
static ridge_status lay_out_scratch(staging *stage, slab *self, int64_t rows) {
    const layer_facts *facts = &self->facts;
    const bool quantizes = self->layer->form.compute == RIDGE_INT8;
    const int64_t parts = part_count(facts);
    self->x_scales_at = quantizes ? rows * round_up(facts->k, PIECE) * float_size(RIDGE_FLOAT16) : 0;
    self->sums_at = self->x_scales_at + (quantizes ? rows * (int64_t)sizeof(float) : 0);
    const int64_t bytes = self->sums_at + (parts > 1 ? parts * rows * facts->n * (int64_t)sizeof(float) : 0);
    return bytes ? context_queued_scratch(stage->context, &stage->scope, bytes, (void **)&self->scratch)
                 : RIDGE_OK;
}

static void define_kernels(slab *self, const ridge_linear_problem *problem, bool is_naive) {
    const ridge_linear_options *form = &self->layer->form;
    const int length = snprintf(
        self->defines, sizeof self->defines,
        "-DSTORAGE=%d -DQUANTIZES_X=%d -DACTIVATION=%d -DX_DTYPE=%d -DY_DTYPE=%d -DTHREADS=%d", form->storage,
        form->compute == RIDGE_INT8, form->activation, problem->x_dtype, problem->y_dtype, THREADS);
    const int64_t x_row_bytes = problem->m > 1 ? problem->x_stride * float_size(problem->x_dtype) : 0;
    const bool wide_x =
        form->compute == RIDGE_INT8 || ((uintptr_t)problem->x | (uint64_t)x_row_bytes) % 16 == 0;
    if (!is_naive) {
        snprintf(self->defines + length, sizeof self->defines - (size_t)length,
                 " -DROWS=%d -DLANES=%d -DOUTPUTS_EACH=%d -DWIDE_X=%d -DWIDE_CODES=%d",
                 rows_of_block(problem->m), LANES, OUTPUTS_EACH, wide_x, form->k % PIECE == 0);
    }
}

static ridge_status stage_and_launch(staging *stage, const ridge_linear_layer *layer,
                                     ridge_linear_problem problem, bool is_naive) {
    const ridge_linear_options *form = &layer->form;
    TRY(check_cancelled(&stage->context->pool));
    const tensor y = view_of_rows(problem.y, problem.y_dtype, problem.m, form->n, problem.y_stride);
    TRY(stage_input(stage, &problem.x,
                    ((problem.m - 1) * problem.x_stride + form->k) * float_size(problem.x_dtype)));
    TRY(stage_view(stage, &y, false, &problem.y));

    slab self = {stage->context->device, layer,
                 .facts = {0, form->n, form->k, min_i64(form->group, MAX_LINEAR_SIDE), problem.x_stride,
                           problem.y_stride, code_row_bytes(form), scales_in_row(form),
                           choose_part_depth(form)}};
    define_kernels(&self, &problem, is_naive);
    const int64_t slab_rows =
        min_i64(min_i64(problem.m, MOST_SLAB_ROWS), MOST_SLAB_ELEMENTS / max_i64(form->k, form->n));
    TRY(is_naive ? RIDGE_OK : lay_out_scratch(stage, &self, slab_rows));
    for (int64_t row = 0; row < problem.m; row += slab_rows) {
        self.facts.m = min_i64(slab_rows, problem.m - row);
        self.x = (const uint8_t *)problem.x + row * problem.x_stride * float_size(problem.x_dtype);
        self.y = (uint8_t *)problem.y + row * problem.y_stride * float_size(problem.y_dtype);
        TRY(is_naive ? launch(&self, "naive", blocks_for_results(&self), 1)
                     : launch_dots(self, rows_of_block(problem.m)));
    }
    return RIDGE_OK;
}

ridge_status linear_naive(ridge_context *context, const ridge_linear_layer *layer,
                          const ridge_linear_problem *problem) {
    staging stage = {context};
    return staging_finish(&stage, stage_and_launch(&stage, layer, *problem, true));
}

ridge_status linear_dots(ridge_context *context, const ridge_linear_layer *layer,
                         const ridge_linear_problem *problem) {
    staging stage = {context};
    return staging_finish(&stage, stage_and_launch(&stage, layer, *problem, false));
}
