#include "ops/embedding/quantize.h"

#include "core/half.h"
#include "core/status.h"

#include <math.h>

typedef struct {
    int64_t dim, row_count;
    const float *weights;
    float *norms;
} norm_job;

static float norm_of(const float *values, int64_t dim) {
    /* In doubles, where no square overflows, and in a fixed order, so every machine prunes the same rows. */
    enum { CHAINS = 8 };
    double sums[CHAINS] = {0};
    int64_t column = 0;
    for (; column + CHAINS <= dim; column += CHAINS) {
        UNROLL
        for (int chain = 0; chain < CHAINS; chain++) {
            sums[chain] += (double)values[column + chain] * values[column + chain];
        }
    }
    double total = 0;
    for (; column < dim; column++) {
        total += (double)values[column] * values[column];
    }
    for (int chain = 0; chain < CHAINS; chain++) {
        total += sums[chain];
    }
    return (float)sqrt(total);
}

static void norm_task(void *argument, int64_t task) {
    const norm_job *job = argument;
    int64_t end = min_i64((task + 1) * rows_per_task(job->dim), job->row_count);
    for (int64_t row = task * rows_per_task(job->dim); row < end; row++) {
        job->norms[row] = norm_of(job->weights + row * job->dim, job->dim);
    }
}

ridge_status row_norms(ridge_context *context, int64_t dim, int64_t first_row, int64_t row_count,
                       const float *weights, float *norms) {
    ridge_context local;
    context = context_or_local(context, &local);
    norm_job job = {dim, row_count, weights, norms};
    TRY(parallel_for(&context->pool, divide_up(row_count, rows_per_task(dim)), norm_task, &job));
    for (int64_t row = 0; row < row_count; row++) {
        if (!isfinite(norms[row])) {
            TRY(check_row_is_finite(weights + row * dim, dim, first_row + row));
        }
    }
    return RIDGE_OK;
}

void keep_largest(const float *norms, int64_t row_count, double fraction, uint8_t *keep) {
    /* Norms order as their bits do, so the last one to prune is found a byte at a time, with no sorting.
     * `to_prune` ends as the number of rows with exactly that norm that must go. */
    int64_t to_prune = min_i64(llround(fraction * (double)row_count), row_count);
    uint64_t threshold = 0;
    for (int shift = 24; shift >= 0; shift -= 8) {
        int64_t counts[256] = {0};
        for (int64_t row = 0; row < row_count; row++) {
            uint64_t bits = float_bits(norms[row]) >> shift;
            counts[bits & 255] += bits >> 8 == threshold;
        }
        unsigned digit = 0;
        for (; digit < 255 && counts[digit] < to_prune; digit++) {
            to_prune -= counts[digit];
        }
        threshold = threshold << 8 | digit;
    }
    for (int64_t row = 0; row < row_count; row++) {
        uint32_t bits = float_bits(norms[row]);
        keep[row] = bits > threshold || (bits == threshold && to_prune-- <= 0);
    }
}

ridge_status ridge_embedding_keep_by_norm(ridge_context *context, int64_t dim, int64_t row_count,
                                          const float *weights, double fraction, uint8_t *keep) {
    TRY(check_rows(32, dim, row_count, weights, keep, "keep"));
    if (!(fraction >= 0 && fraction <= 1)) {
        return fail(RIDGE_INVALID_ARGUMENT, "fraction is %g; it must be from 0 to 1", fraction);
    }
    float *norms = memory_allocate(row_count * (int64_t)sizeof *norms);
    TRY(allocated(norms));
    ridge_status status = row_norms(context, dim, 0, row_count, weights, norms);
    if (status == RIDGE_OK) {
        keep_largest(norms, row_count, fraction, keep);
    }
    memory_release(norms);
    return status;
}

ridge_status map_kept_rows(const uint8_t *keep, int64_t row_count, int32_t *mapping, int64_t *kept_count) {
    for (int64_t row = 0; row < row_count; row++) {
        mapping[row] = keep[row] ? (int32_t)*kept_count : -1;
        *kept_count += keep[row] != 0;
    }
    if (*kept_count > INT32_MAX) {
        return fail(RIDGE_INVALID_ARGUMENT, "a pruned table can keep at most %d rows", INT32_MAX);
    }
    return RIDGE_OK;
}

ridge_status ridge_embedding_prune(ridge_context *context, int32_t bits, int64_t dim, int64_t row_count,
                                   const uint8_t *keep, void *rows, int32_t *mapping, int64_t *kept_count) {
    TRY(row_count > 0 ? require(rows, "rows") : RIDGE_OK);
    TRY(check_rows(bits, dim, row_count, rows, keep, "keep"));
    TRY(row_count > 0 ? require(mapping, "mapping") : RIDGE_OK);
    TRY(require(kept_count, "kept_count"));
    const int64_t row_bytes = ridge_embedding_row_bytes(bits, dim),
                  mapping_bytes = row_count * (int64_t)sizeof *mapping;
    TRY(check_arrays_apart(mapping, mapping_bytes, rows, row_count * row_bytes, "mapping and rows"));
    TRY(check_arrays_apart(mapping, mapping_bytes, keep, row_count, "mapping and keep"));
    *kept_count = 0;
    /* A cancel is noticed only now, since rows that are half moved would be lost. */
    TRY(context ? check_cancelled(&context->pool) : RIDGE_OK);
    TRY(map_kept_rows(keep, row_count, mapping, kept_count));
    uint8_t *bytes = rows;
    for (int64_t row = 0; row < row_count; row++) {
        if (mapping[row] >= 0 && mapping[row] != row) {
            memcpy(bytes + mapping[row] * row_bytes, bytes + row * row_bytes, (size_t)row_bytes);
        }
    }
    return RIDGE_OK;
}
