#include "ops/embedding/quantize.h"

#include "core/status.h"
#include "core/tensor.h"
#include "ops/embedding/restore.h"
#include "ops/embedding/row.h"
#include "ops/embedding/variants.h"

typedef struct {
    const embedding_variant *variant;
    int32_t bits;
    int64_t dim, row_count;
    float *weights;
    uint8_t *rows;
    atomic_bool refused;
} row_job;

ridge_status check_arrays_apart(const void *a, int64_t a_bytes, const void *b, int64_t b_bytes,
                                const char *names) {
    const tensor first = tensor_of_bytes(a, a_bytes), second = tensor_of_bytes(b, b_bytes);
    return tensors_overlap(&first, &second) ? fail(RIDGE_INVALID_ARGUMENT, "%s overlap", names) : RIDGE_OK;
}

ridge_status check_rows(int32_t bits, int64_t dim, int64_t row_count, const void *weights, const void *other,
                        const char *other_name) {
    TRY(check_row_format(bits, dim));
    TRY(require_count(row_count, "row_count"));
    int64_t bytes = 0;
    if (!checked_multiply(row_count, (dim + 2) * (int64_t)sizeof(float), &bytes)) {
        return fail(RIDGE_INVALID_ARGUMENT, "row_count %" PRId64 " times dim %" PRId64 " is too large",
                    row_count, dim);
    }
    TRY(row_count ? require(weights, "weights") : RIDGE_OK);
    return row_count ? require(other, other_name) : RIDGE_OK;
}

ridge_status check_row_is_finite(const float *values, int64_t dim, int64_t row) {
    for (int64_t column = 0; column < dim; column++) {
        if (!isfinite(values[column])) {
            return fail(RIDGE_INVALID_ARGUMENT, "row %" PRId64 ", column %" PRId64 " is %s", row, column,
                        isnan(values[column]) ? "NaN" : "infinite in float32");
        }
    }
    return RIDGE_OK;
}

static int64_t store_as_floats(int32_t bits, int64_t dim, int64_t count, const float *weights,
                               uint8_t *rows) {
    for (int64_t i = 0; i < count * dim; i++) {
        uint16_t half = half_from_float(weights[i]);
        if (!isfinite(bits == 16 ? float_from_half(half) : weights[i])) {
            return i / dim;
        }
        memcpy(rows + i * bits / 8, bits == 16 ? (const void *)&half : &weights[i], (size_t)bits / 8);
    }
    return count;
}

static int64_t pack_rows(const row_job *job, int64_t first, int64_t count) {
    uint8_t *rows = job->rows + first * ridge_embedding_row_bytes(job->bits, job->dim);
    return (job->bits > 8 ? store_as_floats : job->variant->quantize)(job->bits, job->dim, count,
                                                                      job->weights + first * job->dim, rows);
}

static void quantize_task(void *argument, int64_t task) {
    row_job *job = argument;
    int64_t first = task * rows_per_task(job->dim);
    int64_t count = min_i64(rows_per_task(job->dim), job->row_count - first);
    if (pack_rows(job, first, count) < count) {
        atomic_store(&job->refused, true);
    }
}

/* Goes over the rows again on one thread, so that the row named is always the first. */
static ridge_status explain_refusal(const row_job *job, int64_t first_row) {
    int64_t row = min_i64(pack_rows(job, 0, job->row_count), job->row_count - 1);
    return explain_row(job->weights + row * job->dim, job->dim, first_row + row,
                       job->bits == 8 ? "its float32 scale" : "float16; 8 bits has a float32 scale and bias");
}

ridge_status explain_row(const float *values, int64_t dim, int64_t row, const char *overflowed) {
    TRY(check_row_is_finite(values, dim, row));
    float low = values[0];
    float high = values[0];
    for (int64_t column = 1; column < dim; column++) {
        low = fminf(low, values[column]);
        high = fmaxf(high, values[column]);
    }
    return fail(RIDGE_INVALID_ARGUMENT, "row %" PRId64 " spans %g to %g, which overflows %s", row, low, high,
                overflowed);
}

ridge_status quantize_slice(ridge_context *context, int32_t bits, int64_t dim, int64_t first_row,
                            int64_t row_count, const float *weights, void *rows) {
    TRY(check_rows(bits, dim, row_count, weights, rows, "rows"));
    ridge_context local;
    context = context_or_local(context, &local);
    device_kind kind = context_kind(context) == DEVICE_REFERENCE ? DEVICE_REFERENCE : DEVICE_CPU;
    row_job job = {
        variant_at(&embedding_variants, kind, 0), bits, dim, row_count, (float *)weights, rows, false};
    TRY(parallel_for(&context->pool, divide_up(row_count, rows_per_task(dim)), quantize_task, &job));
    return job.refused ? explain_refusal(&job, first_row) : RIDGE_OK;
}

static ridge_status check_conversion(int32_t bits, int64_t dim, int64_t row_count, const float *weights,
                                     const void *rows) {
    TRY(check_rows(bits, dim, row_count, weights, rows, "rows"));
    return check_arrays_apart(weights, row_count * dim * (int64_t)sizeof *weights, rows,
                              row_count * ridge_embedding_row_bytes(bits, dim), "weights and rows");
}

ridge_status ridge_embedding_quantize(ridge_context *context, int32_t bits, int64_t dim, int64_t row_count,
                                      const float *weights, void *rows) {
    TRY(check_conversion(bits, dim, row_count, weights, rows));
    return quantize_slice(context, bits, dim, 0, row_count, weights, rows);
}

static void dequantize_task(void *argument, int64_t task) {
    const row_job *job = argument;
    int64_t first = task * rows_per_task(job->dim);
    best_restore_variant()->dequantize(
        job->bits, job->dim, min_i64(rows_per_task(job->dim), job->row_count - first),
        job->rows + first * ridge_embedding_row_bytes(job->bits, job->dim), job->weights + first * job->dim);
}

ridge_status ridge_embedding_dequantize(ridge_context *context, int32_t bits, int64_t dim, int64_t row_count,
                                        const void *rows, float *weights) {
    TRY(check_conversion(bits, dim, row_count, weights, rows));
    ridge_context local;
    context = context_or_local(context, &local);
    row_job job = {NULL, bits, dim, row_count, weights, (uint8_t *)rows, false};
    return parallel_for(&context->pool, divide_up(row_count, rows_per_task(dim)), dequantize_task, &job);
}
