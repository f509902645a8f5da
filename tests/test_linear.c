/* What linear layers compute, in every variant on every device. */
#include "ops/linear/plan.h"

#include "support/devices.h"
#include "support/linear_trial.h"
#include "support/testing.h"

#include "core/floats.h"
#include "core/random.h"

#include <float.h>

enum { INT8_BY_INT8 = 5, INT4_BY_INT8 = 6 };

typedef void variant_test(ridge_context *context, const char *variant);

static void for_each_variant(variant_test *test) {
    for (int i = 0; test_device(i); i++) {
        ridge_context *context = test_context(test_device(i), 2);
        assert_non_null(ridge_linear_variant_name(context, 0));
        for (int64_t v = 0; ridge_linear_variant_name(context, v); v++) {
            test(context, ridge_linear_variant_name(context, v));
        }
        ridge_context_destroy(context);
    }
}

/* The others take a build for each kind of call, or have no blocks to get wrong. */
static bool is_tuned(const char *variant) {
    return strcmp(variant, "naive") != 0 && strcmp(variant, "dots") != 0 && strcmp(variant, "reference") != 0;
}

static void check_and_release(linear_trial *trial, ridge_context *context, const char *variant) {
    linear_trial_check(trial, context, linear_trial_layer(trial, context, variant));
    arena_release(&trial->scope);
}

static void try_random_layers(ridge_context *context, const char *variant) {
    const int rounds = (is_tuned(variant)                   ? 24
                        : strcmp(variant, "reference") == 0 ? 2
                                                            : 1) *
                       (testing_all() ? 10 : 1);
    for (int round = 0; round < rounds * LINEAR_KINDS; round++) {
        linear_trial trial;
        linear_trial_draw(&trial, round % LINEAR_KINDS, is_tuned(variant) ? 150 : 60, (uint64_t)round);
        check_and_release(&trial, context, variant);
    }
}

static void random_layers_are_right(void **state) {
    for_each_variant(try_random_layers);
}

/* Several slices, several blocks, several tasks of rows, rows that collide in L1, and nothing at all. */
static void try_edges_of_blocks(ridge_context *context, const char *variant) {
    static const int64_t shapes[][3] = {{1, 70, 4200}, {27, 17, 4131}, {2, 1100, 40},
                                        {530, 3, 33},  {7, 512, 1024}, {63, 66, 1030},
                                        {3, 5, 0},     {0, 5, 3},      {3, 0, 5}};
    for (size_t i = 0; i < COUNT_OF(shapes) * LINEAR_KINDS; i++) {
        const int64_t *shape = shapes[i / LINEAR_KINDS];
        const int kind = (int)(i % LINEAR_KINDS);
        const int64_t products = shape[0] * shape[1] * shape[2];
        if (products < 100000 || (is_tuned(variant) && (products < 3000000 || kind == 1 || kind == 4))) {
            linear_trial trial;
            linear_trial_make(&trial, kind, shape[0], shape[1], shape[2], i);
            check_and_release(&trial, context, variant);
        }
    }
}

/* Parts of the inputs, several blocks of rows, more rows than a slab, and wide loads or none. */
static void gpu_parts_and_slabs_are_right(void **state) {
    static const int64_t shapes[][4] = {{11, 18, 2104, RIDGE_STORAGE_FLOAT16},
                                        {3, 5, 3075, INT4_BY_INT8},
                                        {1, 17, 2048, RIDGE_STORAGE_INT4},
                                        {1030, 2, 8, RIDGE_STORAGE_FLOAT16}};
    need_device_among(DEVICE_GPU);
    for (int i = 0; test_device_among(DEVICE_GPU, i); i++) {
        ridge_context *context = test_context(test_device_among(DEVICE_GPU, i), 1);
        for (size_t next = 0; next < COUNT_OF(shapes) * (testing_all() ? LINEAR_KINDS : 1); next++) {
            const int64_t *shape = shapes[next % COUNT_OF(shapes)];
            linear_trial trial;
            linear_trial_make(&trial, (int)((size_t)shape[3] + next / COUNT_OF(shapes)) % LINEAR_KINDS,
                              shape[0], shape[1], shape[2], next);
            check_and_release(&trial, context, "dots");
        }
        ridge_context_destroy(context);
    }
}

static void edges_of_blocks_are_right(void **state) {
    for_each_variant(try_edges_of_blocks);
}

/* Whether blocks are widened depends on the processor's maker, so here they are regardless. */
static void try_widening(ridge_context *context, const char *variant) {
    for (int round = 0; is_tuned(variant) && round < 16; round++) {
        const int kind = RIDGE_STORAGE_FLOAT16 + round % 4;
        linear_trial trial;
        round < 4 ? linear_trial_make(&trial, kind, 14, 90, 1101, 1)
                  : linear_trial_draw(&trial, kind, 150, (uint64_t)round);
        const ridge_linear_layer *layer = linear_trial_layer(&trial, context, variant);
        const linear_plan plan = {layer->kernels,
                                  .widens = true,
                                  .prepares = true,
                                  TILE_ROWS,
                                  layer->blocking.widened_columns,
                                  1,
                                  1,
                                  1};
        assert_ok(linear_run_plan(context, layer, &trial.problem, &plan));
        linear_trial_check_y(&trial, layer);
        arena_release(&trial.scope);
    }
}

static void widened_blocks_are_right(void **state) {
    for_each_variant(try_widening);
}

static void try_long_groups(ridge_context *context, const char *variant) {
    static const int64_t groups[] = {160, 1056, 4128, 9000};
    for (size_t i = 0; i < 2 * COUNT_OF(groups); i++) {
        linear_trial trial;
        linear_trial_make(&trial, i % 2 ? INT4_BY_INT8 : RIDGE_STORAGE_INT4, 2, 5, 8999, i);
        trial.options.group = groups[i / 2];
        check_and_release(&trial, context, variant);
    }
}

static void groups_may_be_longer_than_a_slice(void **state) {
    for_each_variant(try_long_groups);
}

/* 140,000 products of 127 and 127 are past 2^31, and two of 255 and 127 are past 2^15. */
static void try_extremes(ridge_context *context, const char *variant) {
    const int64_t k = is_tuned(variant) ? 140000 : 2000;
    for (int kind = INT8_BY_INT8; kind <= INT4_BY_INT8; kind++) {
        linear_trial trial;
        linear_trial_make(&trial, kind, 2, 3, k, 1);
        for (int64_t i = 0; i < 3 * k; i++) {
            /* The third output's groups have one weight that takes the code -8, and leaves 7 to the rest. */
            ((float *)trial.options.weight)[i] = i < k ? 1 : i < 2 * k || i % 32 == 0 ? -1 : 0.875F;
        }
        for (int64_t i = 0; i < 2 * k; i++) {
            ((float *)trial.problem.x)[i] = i < k ? 127 : -127;
        }
        trial.options.bias = NULL;
        assert_ok(ridge_linear(context, linear_trial_layer(&trial, context, variant), &trial.problem));
        const float *y = trial.problem.y, third = kind == INT8_BY_INT8 ? 111 / 127.0F : 0.875F;
        const double expected[] = {1, -1, (31 * third - 1) / 32};
        for (int i = 0; i < 6; i++) {
            assert_float_equal(y[i] / (127.0 * (double)k), (i < 3 ? 1 : -1) * expected[i % 3], 1e-3);
        }
        arena_release(&trial.scope);
    }
}

static void sums_never_saturate(void **state) {
    for_each_variant(try_extremes);
}

static void try_special_rows(ridge_context *context, const char *variant) {
    enum { M = 5, N = 19, K = 45 };
    for (int i = 0; i < LINEAR_KINDS * (is_tuned(variant) ? 5 : 1); i++) {
        linear_trial trial;
        linear_trial_make(&trial, i % LINEAR_KINDS, M, N, K, (uint64_t)i);
        trial.options.activation = (ridge_activation)(i % 5);
        const ridge_linear_layer *layer = linear_trial_layer(&trial, context, variant);
        float *x = (float *)trial.problem.x, clean[M * N];
        const float *y = trial.problem.y;
        memset(x + 4 * K, 0, K * sizeof *x);
        linear_trial_check(&trial, context, layer);
        memcpy(clean, y, sizeof clean);
        x[K + i] = i % 2 ? NAN : -NAN;
        x[3 * K - 1] = INFINITY;
        assert_ok(ridge_linear(context, layer, &trial.problem));
        for (int output = 0; output < N; output++) {
            assert_true(isnan(y[N + output]));
            assert_true(isnan(y[2 * N + output]) || trial.options.compute == RIDGE_FLOAT32);
        }
        assert_memory_equal(y, clean, N * sizeof *y);
        assert_memory_equal(y + 3 * N, clean + 3 * N, 2 * N * sizeof *y);
        arena_release(&trial.scope);
    }
}

static void nan_stays_nan_and_stays_in_its_row(void **state) {
    for_each_variant(try_special_rows);
}

static void try_far_magnitudes(ridge_context *context, const char *variant) {
    static const float magnitudes[] = {1e30F, 1e-30F, 1e-37F};
    for (size_t i = 0; i < COUNT_OF(magnitudes); i++) {
        linear_trial trial;
        linear_trial_make(&trial, INT8_BY_INT8, 1, 1, 2, 1);
        memcpy((float *)trial.options.weight, (float[]){1, 1}, 2 * sizeof(float));
        memcpy((float *)trial.problem.x, (float[]){magnitudes[i], magnitudes[i] / 2}, 2 * sizeof(float));
        trial.options.bias = NULL;
        assert_ok(ridge_linear(context, linear_trial_layer(&trial, context, variant), &trial.problem));
        assert_float_equal(*(float *)trial.problem.y / magnitudes[i], 1.5, 0.005);
        arena_release(&trial.scope);
    }
    /* A denormal on either side, which the processor's products of bfloat16 would take for zero. */
    for (int side = 0; side < 2; side++) {
        const float factors[] = {0x1p-130F, 0x1p120F};
        linear_trial trial;
        linear_trial_make(&trial, RIDGE_STORAGE_BFLOAT16, 1, 1, 70, 1);
        trial.problem.x_dtype = RIDGE_BFLOAT16;
        for (int i = 0; i < 70; i++) {
            ((float *)trial.options.weight)[i] = i == 5 ? factors[side] : 0;
            store_float(RIDGE_BFLOAT16, (void *)trial.problem.x, i, i == 5 ? factors[!side] : 0);
        }
        check_and_release(&trial, context, variant);
    }
}

static void far_magnitudes_are_right(void **state) {
    for_each_variant(try_far_magnitudes);
}

static void try_activations(ridge_context *context, const char *variant) {
    enum { COUNT = 2001 };
    static const float far[] = {-FLT_MAX, -1e20F, -200, 0, 1e-30F, 200, 1e20F, FLT_MAX};
    for (ridge_activation activation = RIDGE_ACTIVATION_GELU; activation <= RIDGE_ACTIVATION_SIGMOID;
         activation++) {
        linear_trial trial;
        linear_trial_make(&trial, RIDGE_STORAGE_FLOAT32, 1, COUNT, 1, 1);
        float *inputs = (float *)trial.options.bias;
        for (size_t i = 0; i < COUNT; i++) {
            inputs[i] = i < COUNT_OF(far)
                            ? far[i]
                            : ((float)i - 1000.5F) / (activation == RIDGE_ACTIVATION_GELU ? 99 : 13);
        }
        *(float *)trial.problem.x = 0;
        trial.options.activation = activation;
        assert_ok(ridge_linear(context, linear_trial_layer(&trial, context, variant), &trial.problem));
        for (int i = 0; i < COUNT; i++) {
            const double x = inputs[i], logistic = 1 / (1 + exp(-x));
            const bool is_gelu = activation == RIDGE_ACTIVATION_GELU;
            const double expected = is_gelu                               ? x * erfc(-x / M_SQRT2) / 2
                                    : activation == RIDGE_ACTIVATION_SILU ? x * logistic
                                                                          : logistic;
            /* In gelu's lower tail, one rounding of x changes the result by x^2 of them. */
            const double roundings = 8 + (is_gelu && x < 0 ? fmin(2 * x * x, 300) : 0);
            assert_true(fabs(((float *)trial.problem.y)[i] - expected) <=
                        roundings * 0x1p-24 * fabs(expected) + 1e-36);
        }
        arena_release(&trial.scope);
    }
}

static void activations_are_accurate_in_their_tails(void **state) {
    for_each_variant(try_activations);
}

static void bits_do_not_depend_on_the_threads(void **state) {
    static const int64_t shapes[][3] = {{1, 600, 1100}, {5, 333, 300}, {300, 70, 100}, {40, 130, 1100}};
    for (size_t i = 0; i < COUNT_OF(shapes) * LINEAR_KINDS; i++) {
        const int64_t *shape = shapes[i / LINEAR_KINDS];
        linear_trial trial;
        linear_trial_make(&trial, (int)(i % LINEAR_KINDS), shape[0], shape[1], shape[2], i);
        const ridge_linear_layer *layer = linear_trial_layer(&trial, NULL, NULL);
        const int64_t bytes = linear_trial_y_bytes(&trial);
        assert_ok(ridge_linear(NULL, layer, &trial.problem));
        const void *alone = memcpy(arena_allocate(&trial.scope, bytes, 1), trial.problem.y, (size_t)bytes);
        for (int32_t threads = 2; threads < 9; threads += threads - 1) {
            ridge_context *context = test_context("cpu", threads);
            memset(trial.problem.y, 0xff, (size_t)bytes);
            assert_ok(ridge_linear(context, layer, &trial.problem));
            assert_memory_equal(trial.problem.y, alone, (size_t)bytes);
            ridge_context_destroy(context);
        }
        arena_release(&trial.scope);
    }
}

static void try_rows_alone(ridge_context *context, const char *variant) {
    const bool has_blocks = is_tuned(variant) || strcmp(variant, "dots") == 0;
    const int64_t m = has_blocks ? 29 : 3, n = 70, k = has_blocks ? 4200 : 100;
    for (int kind = INT8_BY_INT8; kind <= INT4_BY_INT8; kind++) {
        linear_trial trial;
        linear_trial_make(&trial, kind, m, n, k, 5);
        const ridge_linear_layer *layer = linear_trial_layer(&trial, context, variant);
        assert_ok(ridge_linear(context, layer, &trial.problem));
        for (int64_t row = 0; row < m; row += 7) {
            float alone[70];
            ridge_linear_problem one = {
                sizeof one, 1, (const float *)trial.problem.x + row * k, alone, RIDGE_FLOAT32, RIDGE_FLOAT32};
            assert_ok(ridge_linear(context, layer, &one));
            assert_memory_equal(alone, (float *)trial.problem.y + row * n, sizeof alone);
        }
        arena_release(&trial.scope);
    }
}

static void a_quantized_row_does_not_depend_on_its_batch(void **state) {
    for_each_variant(try_rows_alone);
}

/* Oclgrind: random_layers* gpu_parts* */
int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(random_layers_are_right),
        cmocka_unit_test(edges_of_blocks_are_right),
        cmocka_unit_test(gpu_parts_and_slabs_are_right),
        cmocka_unit_test(widened_blocks_are_right),
        cmocka_unit_test(groups_may_be_longer_than_a_slice),
        cmocka_unit_test(sums_never_saturate),
        cmocka_unit_test(nan_stays_nan_and_stays_in_its_row),
        cmocka_unit_test(far_magnitudes_are_right),
        cmocka_unit_test(activations_are_accurate_in_their_tails),
        cmocka_unit_test(bits_do_not_depend_on_the_threads),
        cmocka_unit_test(a_quantized_row_does_not_depend_on_its_batch),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
