/* Both tolerances come from one model. A float32 sum of k terms with random signs rounds k times, each time
 * by at most 2^-24 of a partial sum, and so is off by about 0.3 * 2^-24 * sqrt(k) times the terms' Euclidean
 * norm. The worst case is larger by a factor of k, and would let a missing term pass. Float64 has 2^-53 in
 * place of 2^-24, and there the check's own sums round as much as the product's. */
#include "suites/matmul_check.h"

#include "core/floats.h"
#include "core/memory.h"
#include "core/random.h"
#include "core/status.h"
#include "core/text.h"

#include <math.h>
#include <stdio.h>
#include <string.h>

/* Over 25 times the typical error, for the unluckiest of many elements. TF32 is still far outside it. */
static const double tolerance_in_roundings = 8;
/* The reference does this many in about 20 ms. */
static const double max_reference_products = 1 << 24;

ridge_status parse_shape(const char *shape, int64_t sides[3]) {
    char text[80];
    char *rest = text;
    int count = 0;
    bool fits = (size_t)snprintf(text, sizeof text, "%s", shape) < sizeof text;
    while (fits && rest && count < 3) {
        TRY_IN(parse_integer(strsep(&rest, "x"), "a side", 1, MAX_SIDE, &sides[count++]), "shape %s", shape);
    }
    if (!fits || rest || count == 2) {
        return fail(RIDGE_INVALID_ARGUMENT, "shape is '%s'; it must be MxNxK, or one number for a cube",
                    shape);
    }
    for (; count < 3; count++) {
        sides[count] = sides[0];
    }
    return RIDGE_OK;
}

static void fill_matrix(ridge_dtype dtype, void *values, int64_t count, uint64_t seed) {
    for (int64_t i = 0; i < count; i++) {
        if (dtype == RIDGE_FLOAT32) {
            ((float *)values)[i] = random_between(&seed, -1, 1);
        } else {
            ((double *)values)[i] = (double)(random_next(&seed) >> 11) * 0x1p-52 - 1;
        }
    }
}

static ridge_status fill_from(const ridge_call *call, uint64_t seed_of_b) {
    const ridge_matmul_problem *shape = call->data;
    fill_matrix(shape->dtype, call->inputs[INPUT_A], shape->m * shape->k, call->seed);
    fill_matrix(shape->dtype, call->inputs[INPUT_B], shape->k * shape->n, mix64(seed_of_b + 1));
    return RIDGE_OK;
}

static ridge_status fill(const ridge_call *call) {
    return fill_from(call, call->seed);
}

/* A layer's weights are packed once, so each set keeps its own when it gets fresh inputs. */
static ridge_status fill_layer(const ridge_call *call) {
    return fill_from(call, (uint64_t)call->set);
}

static ridge_status reference(const ridge_call *call) {
    ridge_matmul_problem problem = matmul_of_call(call->data, call);
    problem.variant = "reference";
    return ridge_matmul(call->context, &problem);
}

/* A sum, and the sum of the squares of its terms. */
typedef struct {
    double sum, squares;
} weighed;

/* out += op(matrix) in, where op(matrix) is dense and has `rows` and `columns`. */
static void project(ridge_dtype dtype, const void *matrix, bool transposed, int64_t rows, int64_t columns,
                    const weighed *in, weighed *out) {
    for (int64_t i = 0, at = 0; i < (transposed ? columns : rows); i++) {
        for (int64_t j = 0; j < (transposed ? rows : columns); j++) {
            double element =
                dtype == RIDGE_FLOAT64 ? ((const double *)matrix)[at++] : load_float(dtype, matrix, at++);
            weighed factor = in[transposed ? i : j];
            weighed *total = &out[transposed ? j : i];
            total->sum += element * factor.sum;
            total->squares += element * element * factor.squares;
        }
    }
}

/* Compares C x with A (B x) for a random x, in time that is only quadratic. No weight is near 0, so any one
 * wrong element shows. The error of each row is relative to the norm of all its terms. */
ridge_status check_projection(const ridge_call *call, const ridge_matmul_problem *shape,
                              ridge_dtype dtype_of_a) {
    const ridge_matmul_problem problem = *shape;
    const int64_t m = problem.m, n = problem.n, k = problem.k;
    weighed *x = memory_allocate((n + k + 2 * m) * (int64_t)sizeof *x);
    TRY(allocated(x));
    weighed *b_x = x + n, *expected = b_x + k, *actual = expected + m;
    uint64_t seed = ~(uint64_t)call->set;
    for (int64_t i = 0; i < n; i++) {
        double weight = random_between(&seed, 0.5F, 1);
        x[i] = (weighed){random_below(&seed, 2) ? weight : -weight, weight * weight};
    }
    project(problem.dtype, call->inputs[INPUT_B], problem.transpose_b, k, n, x, b_x);
    project(dtype_of_a, call->inputs[INPUT_A], problem.transpose_a, m, k, b_x, expected);
    project(problem.dtype, call->outputs[0], false, m, n, x, actual);
    double worst = 0;
    for (int64_t i = 0; i < m && !isnan(worst); i++) {
        double difference = fabs(actual[i].sum - expected[i].sum);
        double error = difference == 0 ? 0 : difference / sqrt(expected[i].squares);
        worst = error <= worst ? worst : error;
    }
    memory_release(x);
    call->figures[0] = worst;
    return RIDGE_OK;
}

static ridge_status check(const ridge_call *call) {
    const ridge_matmul_problem *shape = call->data;
    return check_projection(call, shape, shape->dtype);
}

double projection_tolerance(const ridge_matmul_problem *shape) {
    const double k = (double)shape->k;
    return ldexp(tolerance_in_roundings, -traits_of(shape->dtype)->digits) * sqrt(k) *
           (shape->dtype == RIDGE_FLOAT64 ? 2 * sqrt(1 + (double)shape->n / k) : 1);
}

ridge_method matmul_method_for(ridge_matmul_problem *shape, bool is_layer) {
    ridge_method method = RIDGE_METHOD_INIT;
    method.data = shape;
    method.fill = is_layer ? fill_layer : fill;
    if (matmul_products(shape) <= max_reference_products) {
        method.reference = reference;
        /* The norm of k products of inputs is sqrt(k) / 3. */
        method.absolute_tolerance =
            ldexp(tolerance_in_roundings, -traits_of(shape->dtype)->digits) * (double)shape->k / 3;
    } else {
        method.check = check;
        method.absolute_tolerance = projection_tolerance(shape);
    }
    return method;
}
