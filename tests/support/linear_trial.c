/* Making random linear layers and judging their calls (linear_trial.h). A *kind* is a storage together with a
 * type of arithmetic. */
#include "support/linear_trial.h"

#include "support/bag_trial.h"
#include "support/testing.h"

#include "core/floats.h"
#include "core/random.h"

enum { GAP_BYTE = 0x5a };

static int64_t span(int64_t m, int64_t columns, int64_t stride, ridge_dtype dtype) {
    return m ? ((m - 1) * stride + columns) * float_size(dtype) : 0;
}

int64_t linear_trial_y_bytes(const linear_trial *trial) {
    return span(trial->problem.m, trial->options.n, trial->problem.y_stride, trial->problem.y_dtype);
}

static void add_arrays(linear_trial *trial, uint64_t seed) {
    ridge_linear_problem *problem = &trial->problem;
    const int64_t n = trial->options.n, k = trial->options.k;
    float *weight = allocate_beside_guard(&trial->scope, n * k * (int64_t)sizeof *weight, true);
    float *bias = allocate_beside_guard(&trial->scope, n * (int64_t)sizeof *bias, true);
    float magnitude = 1;
    for (int64_t i = 0; i < n * k; i++) {
        magnitude = i % k % 32 ? magnitude : ldexpf(1, -(int)random_below(&seed, 6));
        weight[i] = random_between(&seed, -magnitude, magnitude);
    }
    for (int64_t i = 0; i < n; i++) {
        bias[i] = random_between(&seed, -1, 1);
    }
    const int64_t x_bytes = span(problem->m, k, problem->x_stride, problem->x_dtype);
    void *x = memset(allocate_beside_guard(&trial->scope, x_bytes, true), 0xff,
                     (size_t)x_bytes); /* NaN in the gaps. */
    for (int64_t row = 0; row < problem->m; row++) {
        magnitude = ldexpf(2, -(int)random_below(&seed, 6));
        for (int64_t i = 0; i < k; i++) {
            store_float(problem->x_dtype, x, row * problem->x_stride + i,
                        random_between(&seed, -magnitude, magnitude));
        }
    }
    trial->options.weight = weight;
    trial->options.bias = bias;
    problem->x = x;
    problem->y = allocate_beside_guard(&trial->scope, linear_trial_y_bytes(trial), true);
    memset(problem->y, GAP_BYTE, (size_t)linear_trial_y_bytes(trial));
}

static void start(linear_trial *trial, int kind, int64_t m, int64_t n, int64_t k) {
    *trial = (linear_trial){.options = RIDGE_LINEAR_OPTIONS_INIT, .problem = RIDGE_LINEAR_PROBLEM_INIT};
    trial->options.storage = (ridge_storage)(kind > RIDGE_STORAGE_INT4 ? kind - 2 : kind);
    trial->options.compute = kind > RIDGE_STORAGE_INT4 ? RIDGE_INT8 : RIDGE_FLOAT32;
    trial->options.n = trial->problem.y_stride = n;
    trial->options.k = trial->problem.x_stride = k;
    trial->problem.m = m;
}

void linear_trial_make(linear_trial *trial, int kind, int64_t m, int64_t n, int64_t k, uint64_t seed) {
    start(trial, kind, m, n, k);
    add_arrays(trial, seed);
}

void linear_trial_draw(linear_trial *trial, int kind, int64_t side, uint64_t seed) {
    static const ridge_dtype dtypes[] = {RIDGE_FLOAT32, RIDGE_FLOAT32, RIDGE_FLOAT16, RIDGE_BFLOAT16};
    static const int64_t groups[] = {0, 32, 64, 96, 128, 1 << 20};
    const int64_t m = 1 + random_below(&seed, random_below(&seed, 2) ? 7 : side / 4);
    const int64_t n = 1 + random_below(&seed, m < 4 ? 2 * side : side), k = 1 + random_below(&seed, side);
    start(trial, kind, m, n, k);
    const bool pairs_bfloats = kind == RIDGE_STORAGE_BFLOAT16 && random_below(&seed, 2);
    trial->problem.x_dtype = pairs_bfloats ? RIDGE_BFLOAT16 : dtypes[random_below(&seed, COUNT_OF(dtypes))];
    trial->problem.y_dtype = dtypes[random_below(&seed, COUNT_OF(dtypes))];
    trial->problem.x_stride += random_below(&seed, 2) * random_below(&seed, 9);
    trial->problem.y_stride += random_below(&seed, 2) * random_below(&seed, 9);
    trial->options.activation = (ridge_activation)max_i64(0, random_below(&seed, 7) - 2);
    trial->options.group =
        trial->options.storage == RIDGE_STORAGE_INT4 ? groups[random_below(&seed, COUNT_OF(groups))] : 0;
    add_arrays(trial, seed);
    trial->options.bias = random_below(&seed, 4) ? trial->options.bias : NULL;
}

static void destroy_layer(void *layer) {
    ridge_linear_destroy(layer);
}

ridge_linear_layer *linear_trial_layer(linear_trial *trial, ridge_context *context, const char *variant) {
    ridge_linear_layer *layer = NULL;
    trial->options.variant = variant;
    assert_ok(ridge_linear_create(context, &trial->options, &layer));
    assert_ok(arena_defer(&trial->scope, destroy_layer, layer));
    return layer;
}

static double activated(ridge_activation activation, double x) {
    const double logistic = (1 + tanh(x / 2)) / 2;
    const double results[] = {x, fmax(x, 0), x * (1 + erf(x / sqrt(2))) / 2, x * logistic, logistic};
    return results[activation];
}

/* A row of x, as the layer is said to see it. */
static void read_row(const linear_trial *trial, int64_t row, double *values) {
    const ridge_linear_problem *problem = &trial->problem;
    float largest = 0;
    for (int64_t i = 0; i < trial->options.k; i++) {
        values[i] = load_float(problem->x_dtype, problem->x, row * problem->x_stride + i);
        largest = fmaxf(largest, fabsf((float)values[i]));
    }
    for (int64_t i = 0; trial->options.compute == RIDGE_INT8 && largest > 0 && i < trial->options.k; i++) {
        values[i] = nearbyintf((float)values[i] * (127 / largest)) * (double)largest / 127;
    }
}

static void check_element(const linear_trial *trial, const double *x, const float *weight, int64_t row,
                          int64_t output) {
    const ridge_linear_options *options = &trial->options;
    const ridge_linear_problem *problem = &trial->problem;
    double sum = options->bias ? options->bias[output] : 0, size = fabs(sum);
    for (int64_t i = 0; i < options->k; i++) {
        sum += x[i] * weight[output * options->k + i];
        size += fabs(x[i] * weight[output * options->k + i]);
    }
    const double expected = activated(options->activation, sum);
    const double actual = load_float(problem->y_dtype, problem->y, row * problem->y_stride + output);
    const double rounding =
        problem->y_dtype == RIDGE_FLOAT32 ? 0x1p-21 : ldexp(1, -traits_of(problem->y_dtype)->digits);
    const double least = problem->y_dtype == RIDGE_FLOAT16 ? 0x1p-25 : options->activation ? 1e-14 : 0;
    if (!(fabs(actual - expected) <= 0x1p-20 * size + rounding * fabs(expected) + least)) {
        fail_msg("%s, storage %d, compute %s, group %" PRId64 ", activation %d, %s to %s, %" PRId64
                 "x%" PRId64 "x%" PRId64 ": y[%" PRId64 ", %" PRId64 "] is %.9g, not %.9g",
                 options->variant ? options->variant : "the best", options->storage,
                 dtype_name(options->compute), options->group, options->activation,
                 dtype_name(problem->x_dtype), dtype_name(problem->y_dtype), problem->m, options->n,
                 options->k, row, output, actual, expected);
    }
}

void linear_trial_check_y(linear_trial *trial, const ridge_linear_layer *layer) {
    const ridge_linear_problem *problem = &trial->problem;
    const int64_t n = trial->options.n, k = trial->options.k, size = float_size(problem->y_dtype);
    float *weight = arena_allocate(&trial->scope, n * k, sizeof *weight);
    double *x = arena_allocate(&trial->scope, k, sizeof *x);
    const uint8_t *y = problem->y;
    assert_ok(ridge_linear_dequantize(layer, weight));
    for (int64_t row = 0; row < problem->m; row++) {
        read_row(trial, row, x);
        for (int64_t output = 0; output < n; output++) {
            check_element(trial, x, weight, row, output);
        }
        for (int64_t gap = n * size; row + 1 < problem->m && gap < problem->y_stride * size; gap++) {
            assert_int_equal(y[row * problem->y_stride * size + gap], GAP_BYTE);
        }
    }
}

void linear_trial_check(linear_trial *trial, ridge_context *context, const ridge_linear_layer *layer) {
    assert_ok(ridge_linear(context, layer, &trial->problem));
    linear_trial_check_y(trial, layer);
}
