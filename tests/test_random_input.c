/* Inputs that the harness fills itself, seen through the public API. */
#include <math.h>
#include <ridge/bench.h>
#include <stdlib.h>
#include <string.h>

#include "support/testing.h"

enum { COUNT = 4096, SETS = 2 };

/* Each set's first element of each input. */
static double firsts[SETS][3];

static void assert_uniform(const void *elements, ridge_dtype dtype) {
    double sum = 0, squares = 0;
    for (int i = 0; i < COUNT; i++) {
        double value = dtype == RIDGE_FLOAT32 ? ((const float *)elements)[i] : ((const double *)elements)[i];
        assert_true(fabs(value) <= 1);
        sum += value;
        squares += value * value;
    }
    assert_float_equal(sum / COUNT, 0, 0.05);
    assert_float_equal(squares / COUNT, 1.0 / 3, 0.03);
}

static ridge_status inspect(const ridge_call *call) {
    assert_uniform(call->inputs[0], RIDGE_FLOAT32);
    assert_uniform(call->inputs[1], RIDGE_FLOAT32);
    assert_uniform(call->inputs[2], RIDGE_FLOAT64);
    firsts[call->set][0] = *(const float *)call->inputs[0];
    firsts[call->set][1] = *(const float *)call->inputs[1];
    firsts[call->set][2] = *(const double *)call->inputs[2];
    return RIDGE_OK;
}

static ridge_status copy_first(const ridge_call *call) {
    *(float *)call->outputs[0] = *(const float *)call->inputs[0];
    return RIDGE_OK;
}

static ridge_status declare(ridge_case *bench) {
    ridge_case_random_input(bench, RIDGE_FLOAT32, COUNT);
    ridge_case_random_input(bench, RIDGE_FLOAT32, COUNT);
    ridge_case_random_input(bench, *(const ridge_dtype *)ridge_case_data(bench), COUNT);
    ridge_case_output(bench, RIDGE_FLOAT32, 1);
    ridge_case_method(bench, RIDGE_METHOD(.fill = inspect, .reference = copy_first));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "copy", .run = copy_first));
    return RIDGE_OK;
}

/* Returns the results, for the caller to free. */
static char *run_with(ridge_dtype third, ridge_status expected) {
    ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK("suite", "name", NULL, declare), {0}};
    benchmarks[0].data = &third;
    ridge_bench_options options = RIDGE_BENCH_OPTIONS_INIT;
    options.seconds = 1e-6;
    char *results = NULL;
    assert_int_equal(ridge_bench_run(benchmarks, &options, &results), expected);
    return results;
}

static void every_set_and_input_is_uniform_and_different(void **state) {
    char *results = run_with(RIDGE_FLOAT64, RIDGE_OK);
    assert_non_null(strstr(results, "\"ok\""));
    free(results);
    for (int i = 0; i < SETS * 3; i++) {
        for (int j = 0; j < i; j++) {
            assert_true(fabs(firsts[i / 3][i % 3] - firsts[j / 3][j % 3]) > 1e-6);
        }
    }
}

static void other_types_are_refused(void **state) {
    free(run_with(RIDGE_INT32, RIDGE_INVALID_ARGUMENT));
    assert_non_null(strstr(ridge_last_error(), "a random input cannot be 4096 elements of int32"));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_set_and_input_is_uniform_and_different),
        cmocka_unit_test(other_types_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
