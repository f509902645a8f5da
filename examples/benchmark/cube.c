/* A benchmark of your own. Build it with: cc -O3 cube.c -lridge_main -lridge -lm */
#include <math.h>
#include <ridge/bench.h>

static ridge_status with_pow(const ridge_call *call) {
    const float *x = call->inputs[0];
    for (int64_t i = 0; i < call->count; i++) {
        ((float *)call->outputs[0])[i] = powf(x[i], 3);
    }
    return RIDGE_OK;
}

/* How far with_pow is from this sets the tolerance. */
static ridge_status in_doubles(const ridge_call *call) {
    const float *x = call->inputs[0];
    for (int64_t i = 0; i < call->count; i++) {
        ((float *)call->outputs[0])[i] = (float)pow(x[i], 3);
    }
    return RIDGE_OK;
}

static ridge_status multiplied(const ridge_call *call) {
    const float *x = call->inputs[0];
    for (int64_t i = 0; i < call->count; i++) {
        ((float *)call->outputs[0])[i] = x[i] * x[i] * x[i];
    }
    return RIDGE_OK;
}

static ridge_status declare(ridge_case *bench) {
    int64_t n = ridge_case_integer(bench, "n", 1, INT32_MAX);
    ridge_case_random_input(bench, RIDGE_FLOAT32, n);
    ridge_case_output(bench, RIDGE_FLOAT32, n);
    ridge_case_work(bench, RIDGE_WORK(.bytes = 8.0 * n, .bytes_written = 4.0 * n, .flops = 2.0 * n));
    ridge_case_method(
        bench, RIDGE_METHOD(.baseline = "pow", .reference = with_pow, .precise_reference = in_doubles));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "pow", .run = with_pow));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "multiplied", .run = multiplied));
    return RIDGE_OK;
}

static const ridge_axis axes[] = {{"n", "1000,30000,1000000"}, {"cache", "warm,cold"}, {0}};
const ridge_benchmark ridge_benchmarks[] = {RIDGE_BENCHMARK("example", "cube", axes, declare), {0}};
