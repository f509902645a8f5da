/* The Math library is within its stated error of the C library's long doubles, in every mode.
 *
 *     test_kernel_math [FUNCTION [SAMPLES]]      also prints each worst error */
#include "core/random.h"
#include "support/kernel_trial.h"
#include "support/testing.h"

#include <float.h>
#include <fnmatch.h>
#include <math.h>

enum { QUICK_SAMPLES = 4000, LONG_SAMPLES = 200000, QUICK_GPU_SHARE = 11 };

static const char *wanted_names;
static int64_t sample_count;

/* C gives 1 for these. */
static long double javascript_pow(long double x, long double y) {
    return isnan(y) || (fabsl(x) == 1 && isinf(y)) ? NAN : powl(x, y);
}

typedef struct {
    const char *name;
    long double (*of_one)(long double);
    long double (*of_two)(long double, long double);
} math_function;

static const math_function functions[] = {{"exp", expl},           {"expm1", expm1l},
                                          {"sinh", sinhl},         {"cosh", coshl},
                                          {"tanh", tanhl},         {"log", logl},
                                          {"log2", log2l},         {"log10", log10l},
                                          {"log1p", log1pl},       {"asinh", asinhl},
                                          {"acosh", acoshl},       {"sin", sinl},
                                          {"cos", cosl},           {"tan", tanl},
                                          {"atanh", atanhl},       {"asin", asinl},
                                          {"acos", acosl},         {"atan", atanl},
                                          {"cbrt", cbrtl},         {"atan2", NULL, atan2l},
                                          {"hypot", NULL, hypotl}, {"pow", NULL, javascript_pow}};

static const double specials[] = {0,    -0.0,    1,        -1,    2,      -2,       0.5,       -0.5, 3,
                                  -3,   10,      1000,     89,    -89,    710.4,    -710.4,    1e20, -1e20,
                                  2e38, 1.7e308, -1.7e308, 1e-42, 1e-310, INFINITY, -INFINITY, NAN};

static double fraction(uint64_t *state) {
    return (double)(random_next(state) >> 11) * 0x1p-53;
}

/* Leans towards where functions change their method, or lose digits. */
static double sample(uint64_t *state, bool is_single) {
    double sign = random_below(state, 4) ? 1 : -1;
    double scaled = 1 + fraction(state);
    int widest = is_single ? 150 : 1075;
    switch (random_below(state, 8)) {
    case 0:
        return sign * ldexp(scaled, (int)random_below(state, 2 * (int64_t)widest) - widest);
    case 1:
        return sign * ldexp(scaled, (int)random_below(state, 64) - 32);
    case 2:
        return sign * (1 + (scaled - 1.5) * ldexp(1, -(int)random_below(state, is_single ? 22 : 50)));
    case 3:
        return sign * (double)random_below(state, INT64_C(2) << random_below(state, 22)) * M_PI_2;
    case 4:
        return sign * fraction(state) * (is_single ? 106 : 750);
    case 5:
        return sign * fraction(state) * 10;
    case 6:
        return sign * (double)random_below(state, 40);
    default:
        return sign * fraction(state);
    }
}

typedef struct {
    const math_function *function;
    bool is_single, is_fast;
    double *numbers[2];
    ridge_kernel_value arguments[2];
    void *result;
} math_trial;

static void make_samples(arena *scope, math_trial *trial) {
    uint64_t state = 1;
    for (int operand = 0; operand < 2; operand++) {
        double *numbers = trial->numbers[operand] = arena_allocate(scope, sample_count, sizeof(double));
        float *singles = arena_allocate(scope, sample_count, sizeof(float));
        int64_t count = COUNT_OF(specials);
        for (int64_t i = 0; i < sample_count; i++) {
            numbers[i] = i < count * count ? specials[operand ? i / count : i % count]
                                           : sample(&state, trial->is_single);
            singles[i] = (float)numbers[i];
            numbers[i] = trial->is_single ? singles[i] : numbers[i];
        }
        trial->arguments[operand] = (ridge_kernel_value){NULL,
                                                         trial->is_single ? RIDGE_FLOAT32 : RIDGE_FLOAT64,
                                                         1,
                                                         {sample_count},
                                                         trial->is_single ? (void *)singles : numbers};
    }
    trial->result = arena_allocate(scope, sample_count, sizeof(double));
}

static void run_trial(arena *scope, const math_trial *trial, const kernel_mode *mode) {
    ridge_kernel_options options = RIDGE_KERNEL_OPTIONS_INIT;
    options.dtype = trial->arguments[0].dtype;
    options.fast_math = trial->is_fast;
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    call.output[0] = sample_count;
    call.arguments = trial->arguments;
    call.argument_count = 2;
    call.variant = mode->variant;
    ridge_kernel *kernel = NULL;
    assert_ok(ridge_kernel_create(arena_format(scope, "(a, b) => Math.%s(a[this.thread.x]%s)",
                                               trial->function->name,
                                               trial->function->of_two ? ", b[this.thread.x]" : ""),
                                  &options, &kernel));
    assert_ok(ridge_kernel_run(mode->context, kernel, &call, &trial->result, 1));
    ridge_kernel_destroy(kernel);
}

static double error_in_ulps(double actual, long double exact, bool is_single) {
    double rounded = is_single ? (float)exact : (double)exact;
    if (isnan(exact) || isnan(actual) || signbit(actual) != signbit(rounded)) {
        return isnan(exact) && isnan(actual) ? 0 : INFINITY;
    }
    if (isinf(rounded) || exact == 0) {
        return actual == rounded ? 0 : INFINITY;
    }
    int exponent = (int)max_i64(ilogbl(exact), is_single ? FLT_MIN_EXP - 1 : DBL_MIN_EXP - 1);
    return (double)ldexpl(fabsl(actual - exact), (is_single ? FLT_MANT_DIG : DBL_MANT_DIG) - 1 - exponent);
}

/* A shader's float32 may take a subnormal for 0, and its doubles do. */
static bool is_subnormal(long double number, bool is_single) {
    return number != 0 && fabsl(number) < (is_single ? FLT_MIN : DBL_MIN);
}

static double stated_error(const math_trial *trial, bool is_shader) {
    bool is_in_software = is_shader && !trial->is_single;
    if (is_in_software && trial->function->of_two == javascript_pow) {
        return 4096;
    }
    return is_in_software || trial->is_fast ? 3.5 : 1;
}

static void check_mode(arena *scope, const math_trial *trial, const kernel_mode *mode) {
    const math_function *function = trial->function;
    bool is_shader = strcmp(mode->variant, "glsl") == 0;
    double worst = 0;
    int64_t where = 0;
    run_trial(scope, trial, mode);
    for (int64_t i = 0; i < sample_count; i++) {
        double a = trial->numbers[0][i];
        double b = function->of_two ? trial->numbers[1][i] : 0;
        long double exact = function->of_two ? function->of_two(a, b) : function->of_one(a);
        double actual = trial->is_single ? ((float *)trial->result)[i] : ((double *)trial->result)[i];
        bool is_excused =
            is_shader && (is_subnormal(a, trial->is_single) || is_subnormal(b, trial->is_single) ||
                          is_subnormal(exact, trial->is_single));
        double error = is_excused ? 0 : error_in_ulps(actual, exact, trial->is_single);
        where = error > worst ? i : where;
        worst = fmax(worst, error);
    }
    const char *report = arena_format(
        scope, "%s of %s on %s, %s%s: %.3f ULP at %.17g, %.17g", function->name,
        trial->is_single ? "float32" : "float64", ridge_context_device(mode->context), mode->variant,
        trial->is_fast ? ", fast" : "", worst, trial->numbers[0][where], trial->numbers[1][where]);
    if (wanted_names) {
        print_message("%s\n", report);
    }
    if (worst > stated_error(trial, is_shader)) {
        fail_msg("%s", report);
    }
}

static void is_accurate(void **state) {
    arena scope = {0};
    const kernel_mode *modes = open_kernel_modes(&scope);
    for (size_t i = 0; i < 4 * COUNT_OF(functions); i++) {
        math_trial trial = {&functions[i / 4], i % 2 == 0, i % 4 >= 2};
        if (wanted_names && fnmatch(wanted_names, trial.function->name, 0) != 0) {
            continue;
        }
        arena samples = {0};
        make_samples(&samples, &trial);
        /* The first mode is the interpreter, which calls the C library. */
        for (const kernel_mode *mode = modes + 1; mode->context; mode++) {
            bool compiles_slowly = strcmp(mode->variant, "gpu") == 0 || strcmp(mode->variant, "glsl") == 0;
            if (!compiles_slowly || testing_all() || getenv("RIDGE_TEST_DEVICES") ||
                i % QUICK_GPU_SHARE == 0) {
                check_mode(&samples, &trial, mode);
            }
        }
        arena_release(&samples);
    }
    arena_release(&scope);
}

int main(int count, char **arguments) {
    wanted_names = count > 1 ? arguments[1] : NULL;
    sample_count = count > 2 ? strtol(arguments[2], NULL, 10) : testing_all() ? LONG_SAMPLES : QUICK_SAMPLES;
    const struct CMUnitTest tests[] = {cmocka_unit_test(is_accurate)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
