/* Quantizing on every instruction set, against PyTorch's known bytes and an oracle; and pruning. */
#include "core/random.h"
#include "ops/embedding/restore.h"
#include "ops/embedding/variants.h"
#include "support/bag_trial.h"
#include "support/devices.h"
#include "support/testing.h"

#include <math.h>

/* The nearest float16, ties to even, from its definition. */
static float store_half(float value, uint8_t *bytes) {
    int exponent = value == 0 ? -14 : (int)fmax(ilogbf(value), -14);
    int bits = ((exponent + 14) << 10) + (int)nearbyint(ldexp(fabs((double)value), 10 - exponent));
    bytes[0] = (uint8_t)bits;
    bytes[1] = (uint8_t)(bits >> 8 | (signbit(value) ? 0x80 : 0));
    return oracle_half(bytes);
}

/* `row` starts as zeros. */
static void oracle_quantize(int bits, int64_t dim, const float *values, uint8_t *row) {
    float low = values[0], high = values[0], top = (float)((1 << bits) - 1), multiplier = 0;
    for (int64_t i = 1; i < dim; i++) {
        low = values[i] < low ? values[i] : low;
        high = values[i] > high ? values[i] : high;
    }
    uint8_t *after = row + (dim * bits + 7) / 8;
    if (bits == 8) {
        memcpy(after, (float[]){(high - low) / top, low}, 8);
        multiplier = top / (high - low + 1e-8F);
    } else {
        low = store_half(low, after + 2);
        float scale = store_half((high - low) / top, after);
        multiplier = 1 / (scale == 0 ? store_half(1, after) : scale);
    }
    for (int64_t i = 0; i < dim; i++) {
        int code = (int)fminf(fmaxf(nearbyintf((values[i] - low) * multiplier), 0), top);
        row[i * bits / 8] |= (uint8_t)(code << (i * bits % 8));
    }
}

static const embedding_variant *host_variant(int64_t index) {
    return variant_at(&embedding_variants, DEVICE_CPU, index);
}

static void check_variants(int bits, int64_t dim, int64_t count, const float *weights,
                           const uint8_t *expected) {
    arena scope = {0};
    size_t bytes = (size_t)(count * ridge_embedding_row_bytes(bits, dim));
    uint8_t *rows = allocate_beside_guard(&scope, (int64_t)bytes, true);
    for (int64_t i = 0; host_variant(i); i++) {
        memset(rows, 0xa5, bytes);
        assert_int_equal(host_variant(i)->quantize(bits, dim, count, weights, rows), count);
        if (memcmp(rows, expected, bytes) != 0) {
            print_error("%s, %d bits, dim %" PRId64 "\n", host_variant(i)->header.name, bits, dim);
        }
        assert_memory_equal(rows, expected, bytes);
    }
    arena_release(&scope);
}

static void the_bytes_are_pytorchs(void **state) {
    static const struct {
        int bits;
        uint8_t codes[4], trailer[8];
    } known[] = {
        {8, {0x00, 0x5e, 0x80, 0xff}, {0xc1, 0xc0, 0x40, 0x3c, 0x00, 0x00, 0x80, 0xbf}},
        {4, {0x60, 0xf8}, {0x66, 0x32, 0x00, 0xbc}},
        {2, {0xe4}, {0x00, 0x3c, 0x00, 0xbc}},
    };
    /* Repeating the row repeats its codes, and brings in the vector code. */
    for (int64_t copies = 1; copies <= 9; copies++) {
        for (size_t i = 0; i < COUNT_OF(known); i++) {
            float weights[4 * 9];
            uint8_t expected[4 * 9 + 8];
            int64_t bytes = known[i].bits / 2;
            for (int64_t copy = 0; copy < copies; copy++) {
                memcpy(weights + 4 * copy, (float[]){-1, 0.1F, 0.5F, 2}, 4 * sizeof(float));
                memcpy(expected + copy * bytes, known[i].codes, (size_t)bytes);
            }
            memcpy(expected + copies * bytes, known[i].trailer, sizeof known[i].trailer);
            check_variants(known[i].bits, 4 * copies, 1, weights, expected);
        }
    }
}

/* Ordinary, constant, tiny, narrow and huge rows, and rows whose codes fall on ties. */
static void fill_weights(uint64_t *random, int64_t dim, int64_t count, float *weights) {
    static const float spreads[] = {1, 0, 1e-7F, 1e-30F, 1e-4F, 30000}, centres[] = {0, 1, 0, 0, 9, 0};
    for (int64_t row = 0; row < count; row++) {
        size_t kind = (size_t)random_below(random, COUNT_OF(spreads) + 1);
        float centre = random_between(random, -1, 1);
        for (float *value = weights + row * dim; value < weights + (row + 1) * dim; value++) {
            *value = kind == COUNT_OF(spreads)
                         ? (float)random_below(random, 31) / 2
                         : centre * centres[kind] + random_between(random, -1, 1) * spreads[kind];
        }
    }
}

static const uint8_t *oracle_rows(arena *scope, int bits, int64_t dim, int64_t count, const float *weights) {
    int64_t row_bytes = (dim * bits + 7) / 8 + (bits == 8 ? 8 : 4);
    assert_int_equal(ridge_embedding_row_bytes(bits, dim), row_bytes);
    uint8_t *rows = allocate_beside_guard(scope, count * row_bytes, true);
    for (int64_t row = 0; row < count; row++) {
        oracle_quantize(bits, dim, weights + row * dim, rows + row * row_bytes);
    }
    return rows;
}

static void every_variant_matches_the_oracle(void **state) {
    uint64_t random = 1;
    for (int64_t dim = 1; dim < 300; dim += dim < 70 ? 1 : 29) {
        arena scope = {0};
        int64_t count = 1 + random_below(&random, 70);
        float *weights = allocate_beside_guard(&scope, count * dim * (int64_t)sizeof *weights, dim % 4 != 2);
        fill_weights(&random, dim, count, weights);
        for (int bits = 2; bits <= 8; bits *= 2) {
            check_variants(bits, dim, count, weights, oracle_rows(&scope, bits, dim, count, weights));
        }
        arena_release(&scope);
    }
}

static void threads_change_nothing(void **state) {
    enum { DIM = 37, COUNT = 6000 };
    arena scope = {0};
    uint64_t random = 2;
    float *weights = allocate_beside_guard(&scope, sizeof(float[COUNT][DIM]), true);
    fill_weights(&random, DIM, COUNT, weights);
    int64_t bytes = COUNT * ridge_embedding_row_bytes(4, DIM);
    uint8_t *rows = allocate_beside_guard(&scope, bytes, true);
    ridge_context *context = test_context("cpu", 3);
    assert_ok(ridge_embedding_quantize(context, 4, DIM, COUNT, weights, rows));
    assert_memory_equal(rows, oracle_rows(&scope, 4, DIM, COUNT, weights), (size_t)bytes);
    float *restored = allocate_beside_guard(&scope, sizeof(float[COUNT][DIM]), true);
    assert_ok(ridge_embedding_dequantize(context, 4, DIM, COUNT, rows, restored));
    for (int64_t row = 0; row < COUNT; row++) {
        float alone[DIM];
        assert_ok(ridge_embedding_dequantize(NULL, 4, DIM, 1, rows + row * (bytes / COUNT), alone));
        assert_memory_equal(restored + row * DIM, alone, sizeof alone);
    }
    weights[5999 * DIM] = weights[2000 * DIM + 7] = NAN;
    assert_fails(ridge_embedding_quantize(context, 4, DIM, COUNT, weights, rows), RIDGE_INVALID_ARGUMENT,
                 "row 2000, column 7 is NaN");
    ridge_context_destroy(context);
    arena_release(&scope);
}

static void a_row_that_cannot_be_stored_stops_every_variant(void **state) {
    enum { DIM = 43, COUNT = 40 };
    const float values[] = {NAN, INFINITY, -INFINITY, -70000, 1e7F};
    uint64_t random = 3;
    for (int trial = 0; trial < 200; trial++) {
        float weights[COUNT * DIM] = {0};
        uint8_t rows[COUNT * (DIM + 8)];
        int bits = 2 << trial % 3;
        int64_t row = random_below(&random, COUNT);
        weights[row * DIM + trial % DIM] = values[trial % 5];
        bool fits = bits == 8 && isfinite(values[trial % 5]);
        for (int64_t i = 0; host_variant(i); i++) {
            assert_int_equal(host_variant(i)->quantize(bits, DIM, COUNT, weights, rows), fits ? COUNT : row);
        }
    }
}

static void refusals_name_the_row(void **state) {
    uint8_t rows[32];
    assert_fails(ridge_embedding_quantize(NULL, 4, 2, 2, (float[]){0, 1, -7e4F, 1}, rows),
                 RIDGE_INVALID_ARGUMENT, "row 1 spans -70000 to 1, which overflows float16");
    assert_fails(ridge_embedding_quantize(NULL, 8, 2, 1, (float[]){-3e38F, 3e38F}, rows),
                 RIDGE_INVALID_ARGUMENT, "overflows its float32 scale");
    assert_fails(ridge_embedding_quantize(NULL, 16, 2, 2, (float[]){0, 1, 1, 7e4F}, rows),
                 RIDGE_INVALID_ARGUMENT, "row 1 spans 1 to 70000");
    assert_fails(ridge_embedding_quantize(NULL, 32, 2, 1, (float[]){0, INFINITY}, rows),
                 RIDGE_INVALID_ARGUMENT, "row 0, column 1 is infinite");
    assert_fails(ridge_embedding_quantize(NULL, 5, 2, 1, (float[]){0, 1}, rows), RIDGE_INVALID_ARGUMENT,
                 "bits is 5");
}

static void dequantizing_gives_bags_of_one(void **state) {
    enum { COUNT = 9 };
    const int64_t numbers[COUNT] = {0, 1, 2, 3, 4, 5, 6, 7, 8};
    for (uint64_t seed = 0; seed < 200; seed++) {
        bag_trial trial = trial_start(seed);
        const ridge_embedding_layout *table =
            trial_add_table(&trial, 2 << seed % 5, 1 + (int64_t)seed / 5, COUNT, NOT_PRUNED);
        trial_add_bags(&trial, COUNT, 1, 1, NO_WEIGHTS);
        trial.problem.indices = numbers;
        for (int64_t v = 0; variant_at(&restore_variants, DEVICE_CPU, v); v++) {
            const restore_variant *variant = variant_at(&restore_variants, DEVICE_CPU, v);
            memset(trial.problem.output, 0xff, COUNT * (size_t)table->dim * sizeof(float));
            variant->dequantize(table->bits, table->dim, COUNT, table->rows, trial.problem.output);
            for (int64_t i = 0; i < COUNT * table->dim; i++) {
                trial.problem.output[i] += 0; /* A sum turns -0 into 0. */
            }
            assert_true(trial_is_right(&trial));
        }
        arena_release(&trial.scope);
    }
}

static void errors_are_summed_without_overflow(void **state) {
    float given[30], stored[30];
    for (int i = 0; i < 30; i++) {
        given[i] = (float)(i % 2 ? i : -i) * 0x1p100F;
        stored[i] = -given[i];
    }
    for (int64_t v = 0; variant_at(&restore_variants, DEVICE_CPU, v); v++) {
        const restore_variant *variant = variant_at(&restore_variants, DEVICE_CPU, v);
        for (int count = 1; count <= 30; count++) {
            int squares = (count - 1) * count * (2 * count - 1) / 6;
            error_total pruned = {0}, changed = {0};
            variant->add_errors(given, NULL, count, &pruned);
            variant->add_errors(given, stored, count, &changed);
            assert_true(pruned.sum_of_squares == squares * 0x1p200 &&
                        pruned.largest == (count - 1) * 0x1p100);
            assert_true(changed.sum_of_squares == squares * 0x1p202 &&
                        changed.largest == (count - 1) * 0x1p101);
        }
    }
}

static void the_rows_of_least_norm_go_first(void **state) {
    enum { COUNT = 200, DIM = 11 };
    uint64_t random = 4;
    /* Small whole numbers, so that norms are exact and often equal. */
    float weights[COUNT * DIM], squares[COUNT] = {0};
    for (int i = 0; i < COUNT * DIM; i++) {
        weights[i] = (float)(random_below(&random, 7) - 3);
        squares[i / DIM] += weights[i] * weights[i];
    }
    for (int pruned = 0; pruned <= COUNT; pruned += 25) {
        uint8_t keep[COUNT];
        assert_ok(ridge_embedding_keep_by_norm(NULL, DIM, COUNT, weights, pruned / (double)COUNT, keep));
        for (int row = 0; row < COUNT; row++) {
            int rank = 0;
            for (int other = 0; other < COUNT; other++) {
                rank += squares[other] < squares[row] || (squares[other] == squares[row] && other < row);
            }
            assert_int_equal(keep[row], rank >= pruned);
        }
    }
    uint8_t keep[2];
    assert_fails(ridge_embedding_keep_by_norm(NULL, 1, 2, weights, 1.5, keep), RIDGE_INVALID_ARGUMENT,
                 "fraction is 1.5");
    assert_fails(ridge_embedding_keep_by_norm(NULL, 1, 2, (float[]){1, NAN}, 0.5, keep),
                 RIDGE_INVALID_ARGUMENT, "row 1, column 0 is NaN");
}

static void pruning_moves_kept_rows_to_the_front(void **state) {
    float rows[] = {10, 11, 12, 13, 14};
    const float kept_rows[] = {11, 12, 14};
    const int32_t expected[] = {-1, 0, 1, -1, 2};
    int32_t mapping[5];
    int64_t kept = 0;
    assert_ok(ridge_embedding_prune(NULL, 32, 1, 5, (uint8_t[]){0, 1, 255, 0, 1}, rows, mapping, &kept));
    assert_int_equal(kept, 3);
    assert_memory_equal(rows, kept_rows, sizeof kept_rows);
    assert_memory_equal(mapping, expected, sizeof expected);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(the_bytes_are_pytorchs),
        cmocka_unit_test(every_variant_matches_the_oracle),
        cmocka_unit_test(threads_change_nothing),
        cmocka_unit_test(a_row_that_cannot_be_stored_stops_every_variant),
        cmocka_unit_test(refusals_name_the_row),
        cmocka_unit_test(dequantizing_gives_bags_of_one),
        cmocka_unit_test(errors_are_summed_without_overflow),
        cmocka_unit_test(the_rows_of_least_norm_go_first),
        cmocka_unit_test(pruning_moves_kept_rows_to_the_front),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
