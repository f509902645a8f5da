/* Filling the embedding suite's inputs, and stating its work. The tables and the lengths of the bags are the
 * same for every seed, and only the indices and their weights are drawn anew. A *survivor* is an index whose
 * row has not been pruned. */
#include "suites/embedding_inputs.h"

#include "core/base.h"
#include "core/half.h"
#include "core/random.h"

#include <math.h>

static int64_t index_size(const embedding_inputs *shape) {
    return shape->index_dtype == RIDGE_INT32 ? 4 : 8;
}

static bool is_tbe(const embedding_inputs *shape) {
    return shape->row_layout == RIDGE_ROWS_TBE && shape->bits <= 8;
}

static int64_t bag_length(const embedding_inputs *shape, int64_t bag) {
    uint64_t state = mix64((uint64_t)bag);
    return 1 + random_below(&state, min_i64(shape->rows, shape->longest_bag));
}

void declare_embedding_inputs(ridge_case *bench_case, embedding_inputs *shape) {
    int64_t bag_total = shape->tables * shape->bags;
    for (int64_t bag = 0; bag < bag_total; bag++) {
        shape->index_count += bag_length(shape, bag);
    }
    /* Each row is kept by chance. This is eight standard deviations more than are expected. */
    double kept = (double)shape->rows * (double)(100 - shape->pruned_percent) / 100;
    shape->room = (int64_t)fmin((double)shape->rows, kept + 4 * sqrt((double)shape->rows));
    shape->row_bytes =
        ridge_embedding_row_bytes(shape->bits, shape->dim) - (is_tbe(shape) && shape->bits == 8 ? 4 : 0);
    ridge_case_constant(bench_case, shape->tables * shape->room * shape->row_bytes);
    ridge_case_constant(bench_case, shape->tables * shape->rows * (int64_t)sizeof(int32_t));
    ridge_case_input(bench_case, shape->index_count * index_size(shape));
    ridge_case_constant(bench_case, (bag_total + 1) * index_size(shape));
    ridge_case_input(bench_case, shape->weighted ? shape->index_count * (int64_t)sizeof(float) : 0);
    ridge_case_output(bench_case, RIDGE_FLOAT32, bag_total * shape->dim);
}

/* Random codes with a random scale and bias, or random numbers at 16 and 32 bits. */
static void fill_row(const embedding_inputs *shape, uint8_t *row, uint64_t *state) {
    const int64_t float_size = (shape->bits == 8 && !is_tbe(shape)) || shape->bits == 32 ? 4 : 2;
    const int64_t float_bytes = shape->bits > 8 ? shape->row_bytes : 2 * float_size;
    for (int64_t byte = 0; byte < shape->row_bytes; byte += 8) {
        const uint64_t codes = random_next(state);
        memcpy(row + byte, &codes, (size_t)min_i64(sizeof codes, shape->row_bytes - byte));
    }
    row += is_tbe(shape) ? 0 : shape->row_bytes - float_bytes;
    for (int64_t at = 0; at < float_bytes; at += float_size) {
        float value = random_between(state, -1, 1);
        uint16_t half = half_from_float(value);
        memcpy(row + at, float_size == 2 ? (const void *)&half : &value, float_size == 2 ? 2 : 4);
    }
}

static void fill_table(const ridge_call *call, embedding_inputs *shape, int64_t table) {
    uint64_t state = mix64((uint64_t)table + 1000);
    int32_t *mapping = (int32_t *)call->inputs[MAPPINGS] + table * shape->rows;
    int64_t kept = 0;
    for (int64_t index = 0; index < shape->rows; index++) {
        bool keep = (random_below(&state, 100) >= shape->pruned_percent) & (kept < shape->room);
        mapping[index] = (int32_t)kept | (keep - 1);
        kept += keep;
    }
    shape->kept_rows[table] = kept;
    uint8_t *rows = (uint8_t *)call->inputs[ROWS] + table * shape->room * shape->row_bytes;
    for (int64_t row = 0; row < kept; row++) {
        fill_row(shape, rows + row * shape->row_bytes, &state);
    }
}

static void store_integer(const embedding_inputs *shape, void *array, int64_t position, int64_t value) {
    if (shape->index_dtype == RIDGE_INT32) {
        ((int32_t *)array)[position] = (int32_t)value;
    } else {
        ((int64_t *)array)[position] = value;
    }
}

static void draw_distinct(int32_t *drawn, int64_t count, int64_t limit, uint64_t *state) {
    /* Which hashes are taken. Only a draw that collides there is compared with the ones before it. */
    uint64_t seen[64] = {0};
    for (int64_t have = 0; have < count;) {
        int32_t index = (int32_t)random_below(state, limit);
        uint64_t *word = &seen[index / 64 % 64], bit = UINT64_C(1) << index % 64;
        bool repeated = false;
        for (int64_t earlier = 0; (*word & bit) && earlier < have; earlier++) {
            repeated |= drawn[earlier] == index;
        }
        *word |= bit;
        drawn[have] = index;
        have += !repeated;
    }
}

/* The index of rank r comes up in proportion to 1 / r, and popular ones lie all over the table. */
static void draw_by_zipf(int32_t *drawn, int64_t count, int64_t limit, uint64_t *state) {
    for (int64_t i = 0; i < count; i++) {
        uint64_t rank = (uint64_t)pow((double)limit + 1, (double)(random_next(state) >> 11) * 0x1p-53);
        drawn[i] = (int32_t)random_below(&rank, limit);
    }
}

static void fill_bags(const ridge_call *call, embedding_inputs *shape) {
    uint64_t state = call->seed;
    int64_t position = 0;
    for (int64_t bag = 0; bag < shape->tables * shape->bags; bag++) {
        const int32_t *mapping = (const int32_t *)call->inputs[MAPPINGS] + bag / shape->bags * shape->rows;
        int32_t drawn[LONGEST_BAG];
        int64_t length = bag_length(shape, bag), survivors = 0;
        (shape->is_zipf ? draw_by_zipf : draw_distinct)(drawn, length, shape->rows, &state);
        for (int64_t i = 0; i < length; i++) {
            store_integer(shape, call->inputs[INDICES], position++, drawn[i]);
            survivors += mapping[drawn[i]] >= 0;
        }
        shape->survivors += (double)survivors;
        if (call->set == 0) {
            store_integer(shape, call->inputs[OFFSETS], bag + 1, position);
        }
    }
    for (int64_t i = 0; shape->weighted && i < position; i++) {
        ((float *)call->inputs[WEIGHTS])[i] = random_between(&state, -1, 1);
    }
}

/* The classic benchmark's two counts of bytes (docs/embedding.md). */
static void state_work(ridge_case *bench_case, const embedding_inputs *shape, double survivors) {
    double indices = (double)shape->index_count, size = (double)index_size(shape);
    double row_bytes = (double)shape->row_bytes;
    ridge_work work = RIDGE_WORK_INIT;
    work.bytes = 2 * indices * size + survivors * row_bytes;
    work.line_bytes = indices * (size + 64) + survivors * 64 * ceil(row_bytes / 64);
    work.random_bytes = shape->is_zipf ? 0 : survivors * row_bytes; /* Most of Zipf's rows are in a cache. */
    work.random_piece = row_bytes;
    work.flops = 2 * survivors * (double)shape->dim;
    work.working_set = shape->is_zipf ? (int64_t)work.bytes : 0;
    work.items = indices;
    work.item_name = "index";
    ridge_case_work(bench_case, &work);
}

ridge_status fill_embedding_inputs(const ridge_call *call, embedding_inputs *shape) {
    if (shape->index_dtype == RIDGE_INT32 && shape->index_count > INT32_MAX) {
        return ridge_fail(RIDGE_UNAVAILABLE, "there are too many indices for 32-bit offsets");
    }
    for (int64_t table = 0; call->set == 0 && table < shape->tables; table++) {
        fill_table(call, shape, table);
    }
    fill_bags(call, shape);
    state_work(call->bench_case, shape, shape->survivors / (double)(call->set + 1));
    return RIDGE_OK;
}
