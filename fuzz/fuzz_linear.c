/* The input is a series of choices: of a layer, of a call, and then of things to get wrong in them. Every
 * variant must give the reference device's weights and nearly its result, or its error. A layer that is made
 * again from its stored form must give the same bits. */
#include "fuzzing.h"

#include "core/half.h"
#include "core/random.h"

#include <math.h>
#include <ridge/linear.h>

enum { MAX_MISTAKES = 2, MOST_PRODUCTS = 60000 /* Keeps each input quick. */ };

static const ridge_dtype float_types[] = {RIDGE_FLOAT32, RIDGE_FLOAT16, RIDGE_BFLOAT16};

typedef struct {
    choices from;
    uint64_t random; /* For the values that are too many to choose. */
    arena scope;
    ridge_linear_options options;
    ridge_linear_problem problem;
    int64_t weight_count, y_count;
} trial;

typedef struct {
    ridge_status status;
    const char *message;
    float *weight;
    void *y;
} outcome;

static void *random_numbers(trial *self, ridge_dtype dtype, int64_t count) {
    void *numbers = allocate_exactly(&self->scope, count * dtype_size(dtype));
    for (int64_t i = 0; i < count; i++) {
        const float number = random_between(&self->random, -1, 1);
        if (dtype == RIDGE_FLOAT32) {
            ((float *)numbers)[i] = number;
        } else {
            ((uint16_t *)numbers)[i] =
                (dtype == RIDGE_FLOAT16 ? half_from_float : bfloat16_from_float)(number);
        }
    }
    return numbers;
}

static void choose_layer(trial *self) {
    ridge_linear_options *options = &self->options;
    options->n = 1 + choose_below(&self->from, 130);
    options->k = 1 + choose_below(&self->from, 200);
    options->storage = (ridge_storage)choose_below(&self->from, RIDGE_STORAGE_INT4 + 1);
    options->activation = (ridge_activation)choose_below(&self->from, RIDGE_ACTIVATION_SIGMOID + 1);
    if (options->storage >= RIDGE_STORAGE_INT8 && choose_below(&self->from, 2)) {
        options->compute = RIDGE_INT8;
    }
    options->group = options->storage == RIDGE_STORAGE_INT4 ? 32 * choose_below(&self->from, 8) : 0;
    self->weight_count = options->n * options->k;
    options->weight = random_numbers(self, RIDGE_FLOAT32, self->weight_count);
    options->bias = choose_below(&self->from, 2) ? random_numbers(self, RIDGE_FLOAT32, options->n) : NULL;
}

/* The elements from the first of `rows` to the last, which have no gap after them. */
static int64_t choose_stride(trial *self, int64_t rows, int64_t length, int64_t *stride) {
    const int64_t gap = choose_below(&self->from, 3);
    *stride = gap ? length + gap : 0;
    return max_i64(rows * (length + gap) - gap, 0);
}

static void choose_call(trial *self) {
    ridge_linear_problem *problem = &self->problem;
    problem->m = choose_below(&self->from, min_i64(70, 2 + MOST_PRODUCTS / self->weight_count));
    problem->x_dtype = CHOOSE(&self->from, float_types);
    problem->y_dtype = CHOOSE(&self->from, float_types);
    problem->x = random_numbers(self, problem->x_dtype,
                                choose_stride(self, problem->m, self->options.k, &problem->x_stride));
    self->y_count = choose_stride(self, problem->m, self->options.n, &problem->y_stride);
}

/* None of these lies about the size of an array, which no library could know. */
static void make_mistake(trial *self) {
    static const float not_finite[] = {NAN, INFINITY, -INFINITY};
    static const int64_t bases[] = {0, 0, INT32_MAX, INT32_MIN, INT64_MAX, INT64_MIN};
    ridge_linear_options *options = &self->options;
    const uint64_t base = (uint64_t)CHOOSE(&self->from, bases);
    const int64_t value = (int64_t)(base + (uint64_t)choose_below(&self->from, 64) - 8);
    int64_t *sizes[] = {&options->n, &options->k, &self->problem.m, &self->problem.x_stride,
                        &self->problem.y_stride};
    switch (choose_below(&self->from, 7)) {
    case 0:
        ((float *)options->weight)[choose_below(&self->from, self->weight_count)] =
            CHOOSE(&self->from, not_finite);
        break;
    case 1:
        options->storage = (ridge_storage)value;
        break;
    case 2:
        options->compute = (ridge_dtype)value;
        break;
    case 3:
        options->activation = (ridge_activation)value;
        break;
    case 4:
        options->group = value;
        break;
    default: {
        int64_t *size = CHOOSE(&self->from, sizes);
        *size = min_i64(*size, value);
    }
    }
}

static ridge_status call(trial *self, ridge_context *context, const ridge_linear_layer *layer, void **y) {
    self->problem.y = *y = allocate_exactly(&self->scope, self->y_count * dtype_size(self->problem.y_dtype));
    return ridge_linear(context, layer, &self->problem);
}

static void check_stored_form(trial *self, ridge_context *context, const ridge_linear_layer *layer,
                              const void *y) {
    ridge_linear_options stored = RIDGE_LINEAR_OPTIONS_INIT;
    int64_t code_bytes = 0, scale_bytes = 0;
    EXPECT_OK(ridge_linear_describe(layer, &stored));
    EXPECT_OK(ridge_linear_stored_bytes(&stored, &code_bytes, &scale_bytes));
    void *codes = allocate_exactly(&self->scope, code_bytes), *again = NULL;
    void *scales = scale_bytes ? allocate_exactly(&self->scope, scale_bytes) : NULL;
    EXPECT_OK(ridge_linear_export(layer, codes, scales));
    stored.codes = codes;
    stored.scales = scales;
    ridge_linear_layer *copy = NULL;
    EXPECT_OK(ridge_linear_create(context, &stored, &copy));
    EXPECT_OK(call(self, context, copy, &again));
    expect_same_numbers(self->problem.y_dtype, again, y, self->y_count);
    ridge_linear_destroy(copy);
}

static outcome apply(trial *self, ridge_context *context, const char *variant) {
    outcome result = {.weight = allocate_exactly(&self->scope, self->weight_count * (int64_t)sizeof(float))};
    ridge_linear_layer *layer = NULL;
    self->options.variant = variant;
    result.status = ridge_linear_create(context, &self->options, &layer);
    if (result.status == RIDGE_OK) {
        EXPECT_OK(ridge_linear_dequantize(layer, result.weight));
        result.status = call(self, context, layer, &result.y);
    }
    result.message = result.status == RIDGE_OK ? "" : arena_format(&self->scope, "%s", ridge_last_error());
    if (result.status == RIDGE_OK) {
        check_stored_form(self, context, layer, result.y);
    }
    ridge_linear_destroy(layer);
    return result;
}

/* Every term is at most 1, so a sum's rounding is small beside the first allowance. The second is y's own. */
static void expect_close(const trial *self, const uint8_t *actual, const uint8_t *expected) {
    const ridge_dtype dtype = self->problem.y_dtype;
    for (int64_t i = 0; i < self->y_count * dtype_size(dtype); i += dtype_size(dtype)) {
        const double right = dtype_load(dtype, expected + i);
        EXPECT(fabs(dtype_load(dtype, actual + i) - right) <=
               1e-3 + (dtype == RIDGE_FLOAT32 ? 0 : fabs(right) / 64));
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size) {
    static ridge_context *reference, *cpu;
    reference = reference ? reference : lasting_context("reference", 1);
    cpu = cpu ? cpu : lasting_context("cpu", 2);
    trial self = {
        {data, data + size}, .options = RIDGE_LINEAR_OPTIONS_INIT, .problem = RIDGE_LINEAR_PROBLEM_INIT};
    self.random = (uint64_t)choose_below(&self.from, 256);
    choose_layer(&self);
    choose_call(&self);
    for (int64_t left = choose_below(&self.from, 3 * MAX_MISTAKES + 1) - 2 * MAX_MISTAKES; left > 0; left--) {
        make_mistake(&self);
    }
    const outcome expected = apply(&self, reference, NULL);
    EXPECT(expected.status == RIDGE_OK || expected.status == RIDGE_INVALID_ARGUMENT);
    for (int64_t i = 0; ridge_linear_variant_name(cpu, i); i++) {
        const outcome actual = apply(&self, cpu, ridge_linear_variant_name(cpu, i));
        EXPECT(actual.status == expected.status && strcmp(actual.message, expected.message) == 0);
        expect_same_numbers(RIDGE_FLOAT32, actual.weight, expected.weight, self.weight_count);
        if (actual.status == RIDGE_OK) {
            expect_close(&self, actual.y, expected.y);
        }
    }
    arena_release(&self.scope);
    return 0;
}
