/* The definition of a lookup and of quantizing. Every other variant gives these bits. */
#include "ops/embedding/row.h"
#include "ops/embedding/variants.h"

static void add_row(const ridge_embedding_table *table, int64_t row_number, float weight, float *sums) {
    int32_t bits = table->layout.bits;
    int64_t dim = table->layout.dim;
    const uint8_t *row = (const uint8_t *)table->layout.rows + row_number * table->row_bytes;
    if (bits > 8) {
        for (int64_t column = 0; column < dim; column++) {
            sums[column] = fmaf(weight, load_element(bits, row, column), sums[column]);
        }
        return;
    }
    row_affine affine = load_affine(bits, row + code_bytes(bits, dim));
    float scale = weight * affine.scale;
    float bias = weight * affine.bias;
    for (int64_t column = 0; column < dim; column++) {
        sums[column] = fmaf(scale, load_element(bits, row, column), sums[column] + bias);
    }
}

static bool pool_bag(const bag_run *run, int64_t start, int64_t end, float *sums) {
    const ridge_embedding_problem *problem = run->problem;
    const ridge_embedding_layout *layout = &run->table->layout;
    memset(sums, 0, (size_t)layout->dim * sizeof *sums);
    int64_t length = 0;
    for (int64_t position = start; position < end; position++) {
        int64_t index = integer_at(problem->indices, problem->index_dtype, position);
        if (index < 0 || index >= run->table->index_limit) {
            return false;
        }
        if (index == layout->padding_index) {
            continue;
        }
        length++;
        int64_t row = layout->mapping ? layout->mapping[index] : index;
        if (row < -1 || row >= layout->row_count) {
            return false;
        }
        if (row >= 0) {
            int64_t weight_at = problem->positional_weight_count ? position - start : position;
            add_row(run->table, row, problem->weights ? problem->weights[weight_at] : 1, sums);
        }
    }
    if (problem->pooling == RIDGE_POOLING_MEAN && length > 0) {
        for (int64_t column = 0; column < layout->dim; column++) {
            sums[column] *= 1 / (float)length;
        }
    }
    return true;
}

bool embedding_pool_reference(const bag_run *run) {
    int64_t start = run->first_index;
    for (int64_t bag = run->first_bag; bag < run->end_bag; bag++) {
        int64_t end = bag_end(run->problem, run->bag_total, bag, start);
        float *sums = run->output + (bag - run->first_bag) * run->problem->output_stride;
        if (!bag_is_valid(run, start, end) || !pool_bag(run, start, end, sums)) {
            return false;
        }
        start = end;
    }
    return true;
}

static bool quantize_row(int32_t bits, int64_t dim, const float *values, uint8_t *row) {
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
    if (!choose_encoding(bits, values, dim, low, high, row + code_bytes(bits, dim), &encoding)) {
        return false;
    }
    encode_from(bits, values, 0, dim, encoding, row);
    return true;
}

int64_t embedding_quantize_reference(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                     uint8_t *rows) {
    int64_t row_bytes = ridge_embedding_row_bytes(bits, dim);
    int64_t done = 0;
    while (done < count && quantize_row(bits, dim, weights + done * dim, rows + done * row_bytes)) {
        done++;
    }
    return done;
}
