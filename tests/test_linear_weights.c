/* How a layer's weights are rounded, given back, saved and refused. */
#include "support/devices.h"
#include "support/linear_trial.h"
#include "support/testing.h"

#include <float.h>
#include <ridge/table_file.h>
#include <stdio.h>
#include <unistd.h>

static float *dequantized(linear_trial *trial, const ridge_linear_layer *layer) {
    float *weight = arena_allocate(&trial->scope, trial->options.n * trial->options.k, sizeof *weight);
    assert_ok(ridge_linear_dequantize(layer, weight));
    return weight;
}

/* Half a step of the storage's grid, at that weight. */
static double allowed_error(const ridge_linear_options *options, int64_t position) {
    const int64_t k = options->k, group = options->storage == RIDGE_STORAGE_INT8 ? k
                                          : options->group                       ? options->group
                                                                                 : 32;
    const float *row = options->weight + position / k * k;
    double largest = 0;
    for (int64_t i = position % k / group * group, end = min_i64(i + group, k); i < end; i++) {
        largest = fmax(largest, fabsf(row[i]));
    }
    const double own = fabsf(options->weight[position]);
    return (const double[]){0, fmax(own * 0x1p-11, 0x1p-25), own * 0x1p-8, largest / 254 * 1.0001,
                            largest / 14}[options->storage];
}

static void weights_are_rounded_to_the_nearest_and_alike_everywhere(void **state) {
    for (int d = 0; test_device(d); d++) {
        ridge_context *context = test_context(test_device(d), 2);
        for (int round = 0; round < 4 * LINEAR_KINDS; round++) {
            linear_trial trial;
            linear_trial_draw(&trial, round % LINEAR_KINDS, 150, (uint64_t)round);
            const int64_t count = trial.options.n * trial.options.k;
            const float *plain = dequantized(&trial, linear_trial_layer(&trial, NULL, "reference"));
            for (int64_t i = 0; i < count; i++) {
                assert_true(fabs((double)plain[i] - trial.options.weight[i]) <=
                            allowed_error(&trial.options, i));
            }
            for (int64_t v = 0; ridge_linear_variant_name(context, v); v++) {
                const ridge_linear_layer *layer =
                    linear_trial_layer(&trial, context, ridge_linear_variant_name(context, v));
                assert_memory_equal(dequantized(&trial, layer), plain, (size_t)count * sizeof *plain);
            }
            arena_release(&trial.scope);
        }
        ridge_context_destroy(context);
    }
}

static void the_stored_form_is_as_documented(void **state) {
    const ridge_linear_options options = {
        sizeof options, 1, 3, (const float[]){-4, 0.5F, 3.4F}, NULL, RIDGE_STORAGE_INT4, RIDGE_INT8};
    ridge_linear_layer *layer = NULL;
    uint8_t codes[2], scales[2];
    int64_t code_bytes = 0, scale_bytes = 0;
    assert_ok(ridge_linear_stored_bytes(&options, &code_bytes, &scale_bytes));
    assert_true(code_bytes == 2 && scale_bytes == 2);
    assert_ok(ridge_linear_create(NULL, &options, &layer));
    assert_ok(ridge_linear_export(layer, codes, scales));
    assert_memory_equal(codes, "\x18\x07", 2);
    assert_memory_equal(scales, "\x00\x3f", 2);
    ridge_linear_destroy(layer);
}

static void the_largest_and_smallest_weights_stay_finite(void **state) {
    for (ridge_storage storage = RIDGE_STORAGE_INT8; storage <= RIDGE_STORAGE_INT4; storage++) {
        const float weight[] = {FLT_MAX, -FLT_MAX, 0x1p-149F, -0x1p-140F, 0, 0};
        const ridge_linear_options options = {sizeof options, 3, 2, weight, NULL, storage, RIDGE_FLOAT32};
        ridge_linear_layer *layer = NULL;
        float used[6];
        assert_ok(ridge_linear_create(NULL, &options, &layer));
        assert_ok(ridge_linear_dequantize(layer, used));
        for (int i = 0; i < 6; i++) {
            assert_true(fabs((double)used[i] - weight[i]) <= fabsf(weight[i]) / 14 + 0x1p-130);
        }
        ridge_linear_destroy(layer);
    }
}

static void a_saved_layer_opens_for_every_variant(void **state) {
    char path[] = "/tmp/ridge-layers-XXXXXX.safetensors";
    close(mkstemps(path, (int)strlen(".safetensors")));
    for (int kind = 0; kind < LINEAR_KINDS; kind++) {
        linear_trial trial;
        linear_trial_draw(&trial, kind, 100, 7 + (uint64_t)kind);
        const ridge_linear_layer *saved = linear_trial_layer(&trial, NULL, NULL);
        const ridge_embedding_layout table = {sizeof table, 16, 1, "\0\0", 1, .padding_index = -1};
        assert_ok(ridge_table_file_save_with_layers(path, (const char *const[]){"table", "fc.1"},
                                                    (const ridge_embedding_layout *const[]){&table, NULL},
                                                    (const ridge_linear_layer *const[]){NULL, saved}, 2));
        ridge_table_file *file = NULL;
        ridge_linear_options options = RIDGE_LINEAR_OPTIONS_INIT;
        assert_ok(ridge_table_file_open(path, &file));
        assert_string_equal(ridge_table_file_layer_name(file, 0), "fc.1");
        assert_true(!ridge_table_file_layer_name(file, 1) && !ridge_table_file_name(file, 1));
        assert_fails(ridge_table_file_layer(file, "table", &options), RIDGE_INVALID_ARGUMENT,
                     "no layer 'table'; it has fc.1");
        assert_ok(ridge_table_file_layer(file, "fc.1", &options));
        for (int64_t v = 0; (options.variant = ridge_linear_variant_name(NULL, v)); v++) {
            ridge_linear_layer *opened = NULL;
            assert_ok(ridge_linear_create(NULL, &options, &opened));
            assert_memory_equal(dequantized(&trial, opened), dequantized(&trial, saved),
                                (size_t)(options.n * options.k) * sizeof(float));
            linear_trial_check(&trial, NULL, opened);
            ridge_linear_destroy(opened);
        }
        ridge_table_file_close(file);
        arena_release(&trial.scope);
    }
    remove(path);
}

#define REFUSED_WITH(call, field, value, text)                                                               \
    do {                                                                                                     \
        const __typeof__(field) kept = field;                                                                \
        (field) = (value);                                                                                   \
        assert_fails(call, RIDGE_INVALID_ARGUMENT, text);                                                    \
        (field) = kept;                                                                                      \
    } while (0)
#define NOT_MADE_WITH(...) REFUSED_WITH(ridge_linear_create(context, &trial.options, &layer), __VA_ARGS__)
#define NOT_CALLED_WITH(...) REFUSED_WITH(ridge_linear(context, layer, &trial.problem), __VA_ARGS__)

static void bad_arguments_are_named(void **state) {
    ridge_context *context = test_context("cpu", 3);
    ridge_linear_layer *layer = NULL;
    linear_trial trial;
    linear_trial_make(&trial, RIDGE_STORAGE_FLOAT16, 2, 600, 200, 1);
    float *weight = (float *)trial.options.weight, *bias = (float *)trial.options.bias;
    weight[599 * 200] = NAN;
    NOT_MADE_WITH(weight[250 * 200 + 7], -INFINITY, "weight[250, 7] is -inf");
    weight[599 * 200] = 65519;
    NOT_MADE_WITH(weight[3], 65520, "weight[0, 3] is 65520, which is not finite in float16");
    NOT_MADE_WITH(bias[5], NAN, "bias[5] is nan");
    NOT_MADE_WITH(trial.options.weight, NULL, "weight is NULL");
    NOT_MADE_WITH(trial.options.codes, weight, "not both");
    NOT_MADE_WITH(trial.options.compute, RIDGE_INT8, "needs int8 or int4 storage, not float16");
    NOT_MADE_WITH(trial.options.group, 32, "only int4 storage has groups");
    NOT_MADE_WITH(trial.options.k, -1, "k, the number of inputs, is -1");
    NOT_MADE_WITH(trial.options.activation, (ridge_activation)5, "activation is 5");
    trial.options.storage = RIDGE_STORAGE_INT4;
    NOT_MADE_WITH(trial.options.group, 48, "must be a multiple of 32");
    assert_null(layer);

    layer = linear_trial_layer(&trial, context, NULL);
    NOT_CALLED_WITH(trial.problem.m, INT64_MAX / 8, "too large");
    NOT_CALLED_WITH(trial.problem.x, NULL, "x is NULL");
    NOT_CALLED_WITH(trial.problem.x, (float *)trial.problem.y + 500, "y overlaps x");
    NOT_CALLED_WITH(trial.problem.y_stride, 599, "y_stride is 599");
    NOT_CALLED_WITH(trial.problem.x_dtype, RIDGE_FLOAT64, "x_dtype is float64");
    ridge_cancel(context);
    assert_fails(ridge_linear(context, layer, &trial.problem), RIDGE_CANCELLED, "cancelled");
    linear_trial_check(&trial, context, layer);
    arena_release(&trial.scope);
    ridge_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(weights_are_rounded_to_the_nearest_and_alike_everywhere),
        cmocka_unit_test(the_stored_form_is_as_documented),
        cmocka_unit_test(the_largest_and_smallest_weights_stay_finite),
        cmocka_unit_test(a_saved_layer_opens_for_every_variant),
        cmocka_unit_test(bad_arguments_are_named),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
