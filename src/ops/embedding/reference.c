/* The definition of a lookup and of quantizing. Every other variant gives these bits. */
#include "core/floats.h"
#include "ops/embedding/row.h"
#include "ops/embedding/variants.h"

/* Columns that are pooled at a time, since a call may not allocate. */
enum { WINDOW = 1024 };

typedef struct {
    int64_t first, count;
    float values[WINDOW];
} window;

static float greater_of(float so_far, float next) {
    return next > so_far || isnan(next) ? next : so_far;
}

static void take_row(const bag_run *run, int64_t row_number, float weight, window *pooled) {
    const row_format *format = &run->table->format;
    const int32_t bits = run->table->layout.bits;
    const uint8_t *row = (const uint8_t *)run->table->layout.rows + row_number * format->stride;
    const row_affine affine =
        bits <= 8 ? load_affine(format->has_half_affine, row + format->affine_at) : (row_affine){1, 0};
    for (int64_t i = 0; i < pooled->count; i++) {
        const float element = load_element(bits, row + format->codes_at, pooled->first + i),
                    so_far = pooled->values[i];
        if (run->pooling == RIDGE_POOLING_MAX) {
            pooled->values[i] =
                greater_of(so_far, bits <= 8 ? fmaf(affine.scale, element, affine.bias) : element);
        } else {
            pooled->values[i] =
                fmaf(weight * affine.scale, element, bits <= 8 ? so_far + weight * affine.bias : so_far);
        }
    }
}

/* The indices from `start` to `end`, of a bag that starts at `bag_start`. */
static bool pool_window(const bag_run *run, int64_t bag_start, int64_t start, int64_t end, window *pooled,
                        int64_t *unknown_count) {
    const ridge_embedding_problem *problem = &run->call->problem;
    const ridge_embedding_layout *layout = &run->table->layout;
    for (int64_t i = 0; i < pooled->count; i++) {
        pooled->values[i] = run->pooling == RIDGE_POOLING_MAX ? -INFINITY : 0;
    }
    int64_t length = 0, pruned = 0;
    for (int64_t position = start; position < end; position++) {
        int64_t index = integer_at(problem->indices, problem->index_dtype, position);
        if (index < 0 || index >= run->table->index_limit) {
            if (layout->unknown == RIDGE_UNKNOWN_ERROR) {
                return false;
            }
            *unknown_count += pooled->first == 0;
            index = layout->unknown == RIDGE_UNKNOWN_SKIP ? layout->padding_index : layout->unknown_index;
        }
        if (index == layout->padding_index) {
            continue;
        }
        length++;
        int64_t row = layout->mapping ? layout->mapping[index] : index;
        if (row < -1 || row >= layout->row_count) {
            return false;
        }
        pruned += row < 0;
        if (row >= 0) {
            int64_t weight_at = problem->positional_weight_count ? position - bag_start : position;
            take_row(run, row, problem->weights ? problem->weights[weight_at] : 1, pooled);
        }
    }
    for (int64_t i = 0; i < pooled->count; i++) {
        if (run->pooling == RIDGE_POOLING_MEAN && length > 0) {
            pooled->values[i] *= 1 / (float)length;
        } else if (run->pooling == RIDGE_POOLING_MAX && (pruned > 0 || length == 0)) {
            pooled->values[i] = greater_of(pooled->values[i], 0);
        }
    }
    return true;
}

static bool pool_row(const bag_run *run, int64_t bag_start, int64_t start, int64_t end, int64_t output_row,
                     int64_t *unknown_count) {
    const int64_t dim = run->table->layout.dim;
    window pooled;
    for (pooled.first = 0; pooled.first < dim; pooled.first += WINDOW) {
        pooled.count = min_i64(WINDOW, dim - pooled.first);
        if (!pool_window(run, bag_start, start, end, &pooled, unknown_count)) {
            return false;
        }
        for (int64_t i = 0; i < pooled.count; i++) {
            store_float(run->call->problem.output_dtype, run->output + output_row * run->output_stride,
                        pooled.first + i, pooled.values[i]);
        }
    }
    return true;
}

bool embedding_pool_reference(const bag_run *run, int64_t *unknown_count) {
    const bool pools = run->pooling != RIDGE_POOLING_NONE;
    bool is_sound = true;
    for (int64_t bag = run->first_bag, start = run->first_index, end = 0; bag < run->end_bag && is_sound;
         bag++, start = end) {
        end = bag_end(run->call, bag, start);
        is_sound = bag_is_valid(run, start, end) &&
                   (!pools || pool_row(run, start, start, end, bag - run->first_bag, unknown_count));
        for (int64_t position = start; !pools && is_sound && position < end; position++) {
            is_sound =
                pool_row(run, start, position, position + 1, position - run->first_index, unknown_count);
        }
    }
    return is_sound;
}

bool quantize_row(int32_t bits, int64_t dim, row_format format, const float *values, uint8_t *row) {
    float low = INFINITY;
    float high = -INFINITY;
    for (int64_t column = 0; column < dim; column++) {
        if (!isfinite(values[column])) {
            return false;
        }
        low = fminf(low, values[column]);
        high = fmaxf(high, values[column]);
    }
    row_encoding encoding;
    if (!choose_encoding(bits, format.has_half_affine, values, dim, low, high, row + format.affine_at,
                         &encoding)) {
        return false;
    }
    encode_from(bits, values, 0, dim, encoding, row + format.codes_at);
    return true;
}

int64_t embedding_quantize_reference(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                     uint8_t *rows) {
    const row_format format = format_of(&(ridge_embedding_layout){.bits = bits, .dim = dim});
    int64_t done = 0;
    while (done < count &&
           quantize_row(bits, dim, format, weights + done * dim, rows + done * format.bytes)) {
        done++;
    }
    return done;
}
