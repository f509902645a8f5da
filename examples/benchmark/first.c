#include <math.h>
#include <ridge/bench.h>
static void with_pow(const float *x, float *y, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        y[i] = powf(x[i], 3);
    }
}
static void multiplied(const float *x, float *y, int64_t n) {
    for (int64_t i = 0; i < n; i++) {
        y[i] = x[i] * x[i] * x[i];
    }
}
RIDGE_BENCHMARK_FUNCTIONS(float, "1000,1000000", with_pow, multiplied)
