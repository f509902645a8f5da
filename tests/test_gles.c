/* What is particular to OpenGL ES. Its share of test_devices, test_matmul and test_kernel_* is there. */
#include "core/random.h"
#include "core/tensor.h"
#include "device/context.h"
#include "device/gles/driver.h"
#include "support/devices.h"
#include "support/matmul_trial.h"
#include "support/testing.h"

#include <float.h>
#include <math.h>
#include <pthread.h>
#include <ridge/ridge.h>
#include <sys/wait.h>
#include <unistd.h>

enum { MAX_ARGUMENTS = 40 };

typedef struct {
    const char *source;
    int64_t cells;
    ridge_dtype dtype; /* 0 for float32. */
    ridge_kernel_value arguments[MAX_ARGUMENTS];
    int result_count; /* 0 for 1. */
} job;

static ridge_context *gles, *reference;
static arena scope;

static ridge_kernel_value array_of(ridge_dtype dtype, const void *data, int64_t count) {
    return (ridge_kernel_value){.dtype = dtype, .rank = 1, .shape = {count}, .data = data};
}

static ridge_kernel_value whole(double number) {
    return (ridge_kernel_value){.dtype = RIDGE_INT64, .number = number};
}

static ridge_status run(ridge_context *context, const job *work, void *const *results) {
    ridge_kernel_options options = RIDGE_KERNEL_OPTIONS_INIT;
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    ridge_kernel *kernel = NULL;
    options.dtype = work->dtype ? work->dtype : RIDGE_FLOAT32;
    call.output[0] = work->cells;
    call.arguments = work->arguments;
    while (call.argument_count < MAX_ARGUMENTS && work->arguments[call.argument_count].dtype) {
        call.argument_count++;
    }
    TRY(ridge_kernel_create(work->source, &options, &kernel));
    ridge_status status = ridge_kernel_run(context, kernel, &call, results, max_i64(work->result_count, 1));
    ridge_kernel_destroy(kernel);
    return status;
}

static void *zeroed(int64_t count, int64_t size) {
    void *block = arena_allocate(&scope, count, size);
    assert_non_null(block);
    return block;
}

static void assert_as_interpreted(const job *work, int64_t components) {
    ridge_dtype dtype = work->dtype ? work->dtype : RIDGE_FLOAT32;
    int64_t size = dtype_size(dtype), count = work->cells * components;
    uint8_t *actual = zeroed(count, size), *expected = zeroed(count, size);
    assert_ok(run(gles, work, (void *[]){actual}));
    assert_ok(run(reference, work, (void *[]){expected}));
    for (int64_t i = 0; i < count; i++) {
        double a = dtype_load(dtype, actual + i * size), b = dtype_load(dtype, expected + i * size);
        if (!(isnan(a) && isnan(b)) && !(a == b && signbit(a) == signbit(b))) {
            fail_msg("%.300s: cell %" PRId64 ", component %" PRId64 " is %.17g, not %.17g", work->source,
                     i / components, i % components, a, b);
        }
    }
}

/* Few bits set or few clear, at any magnitude: that is where ties and carries are. */
static int64_t awkward_integer(uint64_t *seed) {
    uint64_t bits = random_next(seed);
    for (int64_t thinning = random_below(seed, 5); thinning > 0; thinning--) {
        bits &= random_next(seed);
    }
    int64_t number = (int64_t)(random_below(seed, 2) ? bits : ~bits) >> random_below(seed, 64);
    return number * (random_below(seed, 50) > 0);
}

static void whole_numbers_are_doubles_to_the_bit(void **state) {
    enum { COUNT = 20000 };
    int64_t *a = zeroed(COUNT, sizeof *a), *b = zeroed(COUNT, sizeof *b);
    uint64_t seed = 1;
    for (int i = 0; i < COUNT; i++) {
        a[i] = awkward_integer(&seed);
        b[i] = awkward_integer(&seed);
    }
    static const char *const expressions[] = {
        "a + b, a - b",
        "a * b, (a * b) ** 9",
        "a % b, a ** 7 % b",
        "a / b, Math.floor(a ** 3 / b)",
        "Math.round(a / b), Math.ceil(a / b) + Math.trunc(b / a)",
        "(a * b) | 0, (a + b) >>> 0",
        "Math.min(a * 0, b * 0), Math.max(a % b, -b)",
        "(a < b) + 2 * (a <= -b) + 4 * (a === b), a < Math.fround(a)",
    };
    for (size_t i = 0; i < COUNT_OF(expressions); i++) {
        job work = {
            arena_format(&scope,
                         "function (p, q) { const a = p[this.thread.x], b = q[this.thread.x]; return [%s]; }",
                         expressions[i]),
            COUNT,
            RIDGE_FLOAT64,
            {array_of(RIDGE_INT64, a, COUNT), array_of(RIDGE_INT64, b, COUNT)}};
        assert_as_interpreted(&work, 2);
    }
}

/* Every pair of special values, then numbers near 1, numbers of any size, and small whole ones. */
static void fill_with_floats(float *a, float *b, int count, double largest_exponent) {
    static const float special[] = {0, -0.0F, 1, -1, 0.5F, -0.5F, 2, -2, 3, -3, INFINITY, -INFINITY, NAN};
    const int specials = COUNT_OF(special);
    uint64_t seed = 2;
    for (int i = 0; i < 2 * count; i++) {
        int cell = i / 2;
        double limit = cell % 4 == 0 ? largest_exponent : cell % 4 == 1 ? 7 : 1;
        float value =
            (float)exp2(limit * random_between(&seed, -1, 1)) * (random_below(&seed, 3) ? 1.0F : -1.0F);
        value = cell % 16 == 1 ? roundf(value) : value;
        (i % 2 ? b : a)[cell] =
            cell < specials * specials ? special[i % 2 ? cell % specials : cell / specials] : value;
    }
}

static void float_arithmetic_is_exact(void **state) {
    enum { COUNT = 20000 };
    float *a = zeroed(COUNT, sizeof *a), *b = zeroed(COUNT, sizeof *b);
    fill_with_floats(a, b, COUNT, 40);
    job work = {"function (p, q) { const a = p[this.thread.x], b = q[this.thread.x];"
                "return [a / b, a / 3, Math.sqrt(a), a % b, a * b + a, a + b - a, a * 0, a + 0,"
                "Math.min(a, b), Math.max(a, b), Math.round(a), a | 0, !(a < b), a !== b, a - a, 0 - a]; }",
                COUNT, .arguments = {array_of(RIDGE_FLOAT32, a, COUNT), array_of(RIDGE_FLOAT32, b, COUNT)}};
    assert_as_interpreted(&work, 16);
}

/* Subnormal results may be 0. */
static double ulps_between(float actual, float expected) {
    if (!isnormal(expected) || !isfinite(actual)) {
        bool same = isnan(expected) ? isnan(actual)
                                    : signbit(actual) == signbit(expected) &&
                                          (actual == expected || fabsf(actual - expected) < FLT_MIN);
        return same ? 0 : INFINITY;
    }
    return fabs((double)actual - expected) / ldexp(FLT_EPSILON, ilogbf(expected));
}

static void math_is_within_its_stated_error(void **state) {
    static const struct {
        const char *call;
        double ulps;
    } functions[] = {{"acos(a)", 4},     {"acosh(a)", 4}, {"asin(a)", 4},  {"asinh(a)", 4},
                     {"atan(a)", 4},     {"atanh(a)", 4}, {"cbrt(a)", 1},  {"cos(a)", 1},
                     {"cosh(a)", 4},     {"exp(a)", 1},   {"expm1(a)", 4}, {"log(a)", 1},
                     {"log10(a)", 1},    {"log1p(a)", 1}, {"log2(a)", 1},  {"sin(a)", 1},
                     {"sinh(a)", 4},     {"tan(a)", 4},   {"tanh(a)", 4},  {"atan2(a, b)", 4},
                     {"hypot(a, b)", 1}, {"pow(a, b)", 4}};
    const int count = testing_all() ? 1000000 : 20000;
    float *a = zeroed(count, sizeof *a), *b = zeroed(count, sizeof *b);
    float *actual = zeroed(count, sizeof *a), *expected = zeroed(count, sizeof *b);
    fill_with_floats(a, b, count, 125);
    int failures = 0;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        job work = {
            arena_format(
                &scope,
                "function (p, q) { const a = p[this.thread.x], b = q[this.thread.x]; return Math.%s; }",
                functions[i].call),
            count, .arguments = {array_of(RIDGE_FLOAT32, a, count), array_of(RIDGE_FLOAT32, b, count)}};
        assert_ok(run(gles, &work, (void *[]){actual}));
        assert_ok(run(reference, &work, (void *[]){expected}));
        for (int cell = 0; cell < count; cell++) {
            if (ulps_between(actual[cell], expected[cell]) > functions[i].ulps) {
                print_error("%s at %.9g, %.9g is %.9g, not %.9g\n", functions[i].call, a[cell], b[cell],
                            actual[cell], expected[cell]);
                failures++;
                break;
            }
        }
    }
    assert_int_equal(failures, 0);
}

static void math_keeps_exact_results(void **state) {
    job work = {"function () { const x = this.thread.x, base = x % 16 - 8, power = Math.floor(x / 16);"
                "return [Math.pow(base, power), Math.cbrt(x ** 3), Math.log2(1 << x), "
                "Math.log10(Math.pow(10, x % 11))]; }",
                128};
    assert_as_interpreted(&work, 4);
}

static void arrays_may_be_longer_than_a_textures_side(void **state) {
    int64_t count = 5 * gles->device->info.max_texture_side + 3;
    uint8_t *bytes = zeroed(count, 8);
    uint64_t seed = 3;
    for (int64_t i = 0; i < 8 * count; i++) {
        bytes[i] = (uint8_t)random_next(&seed);
    }
    static const ridge_dtype dtypes[] = {RIDGE_INT8,   RIDGE_UINT8,  RIDGE_INT16,
                                         RIDGE_UINT16, RIDGE_UINT32, RIDGE_UINT64};
    for (size_t i = 0; i < COUNT_OF(dtypes); i++) {
        job work = {"function (odd, v) { const x = this.thread.x; return [v[v.length - 1 - x] >> 1, odd[x % "
                    "4], x]; }",
                    count,
                    dtypes[i] == RIDGE_UINT64 ? RIDGE_FLOAT64 : dtypes[i],
                    {array_of(RIDGE_UINT8, bytes, 3), array_of(dtypes[i], bytes, count)}};
        assert_as_interpreted(&work, 3);
    }
}

static void arrays_and_results_may_outnumber_the_drivers_textures(void **state) {
    enum { RESULTS = RIDGE_KERNEL_MAX_RESULTS };
    job work = {.cells = 1, .result_count = RESULTS};
    float inputs[MAX_ARGUMENTS], outputs[RESULTS];
    void *results[RESULTS];
    const char *parameters = "", *fields = "";
    for (int i = 0; i < MAX_ARGUMENTS; i++) {
        inputs[i] = (float)(i * i);
        work.arguments[i] = array_of(RIDGE_FLOAT32, &inputs[i], 1);
        parameters = arena_format(&scope, "%sa%d, ", parameters, i);
    }
    for (int i = 0; i < RESULTS; i++) {
        results[i] = &outputs[i];
        fields = arena_format(&scope, "%sr%d: a%d[0], ", fields, i, MAX_ARGUMENTS - 1 - i);
    }
    work.source = arena_format(&scope, "function (%s) { return { %s }; }", parameters, fields);
    assert_ok(run(gles, &work, results));
    for (int i = 0; i < RESULTS; i++) {
        assert_true(outputs[i] == inputs[MAX_ARGUMENTS - 1 - i]);
    }
}

static void results_stay_on_the_device_at_any_address(void **state) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = "gles";
    options.pointers = RIDGE_POINTERS_DEVICE;
    ridge_context *context = NULL;
    uint8_t *memory = NULL, bytes[12] = {9, 1, 2, 3, 4, 5, 9, 9, 9, 9, 9, 9};
    assert_ok(ridge_context_create(&options, &context));
    assert_ok(ridge_allocate(context, sizeof bytes, (void **)&memory));
    assert_ok(ridge_upload(context, memory, bytes, sizeof bytes));
    for (int step = 0; step < 2; step++) {
        job work = {"function (v) { return 2 * v[this.thread.x]; }",
                    5,
                    RIDGE_UINT8,
                    {array_of(RIDGE_UINT8, memory + (step ? 6 : 1), 5)}};
        assert_ok(run(context, &work, (void *[]){memory + (step ? 1 : 6)}));
    }
    assert_ok(ridge_download(context, bytes, memory, sizeof bytes));
    assert_memory_equal(bytes, ((uint8_t[]){9, 4, 8, 12, 16, 20, 2, 4, 6, 8, 10, 9}), sizeof bytes);
    ridge_release(context, memory);
    ridge_context_destroy(context);
}

static PFNGLGETINTEGERVPROC real_get;
static PFNGLREADPIXELSPROC real_read;

static void prefer_four_channels(GLenum name, GLint *value) {
    real_get(name, value);
    *value = name == GL_IMPLEMENTATION_COLOR_READ_FORMAT ? GL_RGBA : *value;
}

static void read_only_four_channels(GLint x, GLint y, GLsizei width, GLsizei height, GLenum channels,
                                    GLenum type, void *pixels) {
    assert_true(channels == GL_RGBA || channels == GL_RGBA_INTEGER);
    real_read(x, y, width, height, channels, type, pixels);
}

static void a_driver_need_not_read_single_channels(void **state) {
    real_get = gl.GetIntegerv;
    real_read = gl.ReadPixels;
    gl.GetIntegerv = prefer_four_channels;
    gl.ReadPixels = read_only_four_channels;
    assert_as_interpreted(&(job){"function () { return 3 * this.thread.x; }", 300001, RIDGE_INT32}, 1);
    uint64_t seed = 1;
    ridge_matmul_problem problem = dense_problem(5, 7, 3, 0);
    problem.ldc = 9;
    trial product = start_trial(problem, true, &seed);
    try_every_variant(gles, &product);
    end_trial(&product);
    gl.GetIntegerv = real_get;
    gl.ReadPixels = real_read;
}

static void a_cap_on_loops_is_never_silent(void **state) {
    static const char *const loops[] = {
        "for (let i = 0; i < n; i++) s = s * 31 + i & 1023;",
        "for (let i = 0; i < (this.thread.x === 77 ? n : 1); i++) s = s * 31 + i & 1023;",
        "for (let j = 0; j < 100; j++) for (let i = j; i < n; i += 100) s = s * 31 + i & 1023;",
        "for (let i = 0; i < n; i += 3) s = (s * 1e12 + i) % 1009;",
    };
    static const int counts[] = {30000, 65531, 65534, 65535, 65536, 100000};
    for (size_t i = 0; i < COUNT_OF(loops) * COUNT_OF(counts); i++) {
        int count = counts[i % COUNT_OF(counts)];
        job work = {arena_format(&scope,
                                 "function (n) { let s = 0; if (this.thread.x === 77) { %s } return s; }",
                                 loops[i / COUNT_OF(counts)]),
                    80, .arguments = {whole(count)}};
        ridge_status status = run(gles, &work, (void *[]){zeroed(work.cells, sizeof(float))});
        if (status == RIDGE_OK || count == counts[0]) {
            assert_as_interpreted(&work, 1);
        } else {
            assert_fails(status, RIDGE_UNAVAILABLE, "stopped the kernel's loops before they ended");
        }
    }
}

static const char *with_clauses(const char *before, const char *after, int count) {
    const char *body = "";
    for (int i = 0; i < count; i++) {
        body = arena_format(&scope, "%s%s %d%s return %d.5;\n", body, before, i, after, i * i);
    }
    return body;
}

static void a_cap_on_nesting_is_never_silent(void **state) {
    enum { MANY = 120 };
    job work = {arena_format(&scope, "function () { %s return -1; }",
                             with_clauses("if (this.thread.x ===", ")", MANY)),
                MANY + 2};
    assert_as_interpreted(&work, 1);
    work.source = arena_format(&scope, "function () { switch (this.thread.x) { %s } return -1; }",
                               with_clauses("case", ":", MANY));
    assert_as_interpreted(&work, 1);
    work.source = arena_format(&scope, "function () { if (false) {} %s return -1; }",
                               with_clauses("else if (this.thread.x ===", ")", MANY));
    assert_as_interpreted(&work, 1);
    work.source = arena_format(&scope,
                               "function () { if (false) {} %s else for (let i = 0; i < 500; i++) {"
                               "if (i %% 2) continue; if (i > this.thread.x) return i; } }",
                               with_clauses("else if (this.thread.x ===", ")", 40));
    assert_as_interpreted(&work, 1);
}

static void a_local_array_may_be_long(void **state) {
    job work = {"function () { const list = new Array(2000).fill(0.5);"
                "for (let i = 0; i < 2000; i++) list[(i * 7 + this.thread.x) % 2000] = i;"
                "return list[this.thread.x * 99] + list[1999]; }",
                23};
    assert_as_interpreted(&work, 1);
}

static void a_shader_that_would_take_minutes_to_build_is_refused(void **state) {
    ridge_kernel_options options = RIDGE_KERNEL_OPTIONS_INIT;
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    ridge_kernel *kernel = NULL;
    float result[2];
    options.precision = RIDGE_FLOAT64;
    call.output[0] = 2;
    assert_ok(ridge_kernel_create("() => Math.sin(Math.sin(Math.sin(Math.sin(this.thread.x))))", &options,
                                  &kernel));
    assert_fails(ridge_kernel_run(gles, kernel, &call, (void *[]){result}, 1), RIDGE_UNAVAILABLE,
                 "use precision f32");
    ridge_kernel_destroy(kernel);
}

/* Ones, so each element of the product is k. */
static bool multiplies(ridge_context *context, const char *variant, int64_t m, int64_t n, int64_t k) {
    float *a = malloc((size_t)(m * k + k * n + m * n) * sizeof *a), *b = a + m * k, *c = b + k * n;
    for (float *element = a; element < c + m * n; element++) {
        *element = 1;
    }
    ridge_matmul_problem problem = RIDGE_MATMUL_PROBLEM_INIT;
    problem.m = m, problem.n = n, problem.k = k;
    problem.a = a, problem.b = b, problem.c = c;
    problem.variant = variant;
    bool is_right = ridge_matmul(context, &problem) == RIDGE_OK;
    for (int64_t i = 0; i < m * n; i++) {
        is_right &= c[i] == (float)k;
    }
    free(a);
    return is_right;
}

static void products_may_pass_the_caps_on_sides_and_loops(void **state) {
    int64_t side = gles->device->info.max_texture_side + 1;
    for (int i = 0; ridge_matmul_variant_name(gles, i); i++) {
        assert_true(multiplies(gles, ridge_matmul_variant_name(gles, i), side, 3, 2));
        assert_true(multiplies(gles, ridge_matmul_variant_name(gles, i), 1, side, 3));
        assert_true(multiplies(gles, ridge_matmul_variant_name(gles, i), 2, 1, 140001));
    }
}

static void *multiply_often(void *context) {
    bool is_right = true;
    for (int i = 1; i <= 50; i++) {
        is_right &= multiplies(context, NULL, i, 7, 51 - i);
    }
    return is_right ? context : NULL;
}

static void threads_take_turns(void **state) {
    ridge_context *other = test_context("gles", 1);
    pthread_t thread = 0;
    void *outcome = NULL;
    assert_int_equal(pthread_create(&thread, NULL, multiply_often, gles), 0);
    assert_non_null(multiply_often(other));
    assert_int_equal(pthread_join(thread, &outcome), 0);
    assert_non_null(outcome);
    ridge_context_destroy(other);
}

static void a_forked_child_is_refused_rather_than_hung(void **state) {
    pid_t child = fork();
    if (child == 0) {
        _exit(!multiplies(gles, NULL, 2, 2, 2) && strstr(ridge_last_error(), "forked") ? 0 : 1);
    }
    int status = -1;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

int main(int count, char **arguments) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(whole_numbers_are_doubles_to_the_bit),
        cmocka_unit_test(float_arithmetic_is_exact),
        cmocka_unit_test(math_is_within_its_stated_error),
        cmocka_unit_test(math_keeps_exact_results),
        cmocka_unit_test(arrays_may_be_longer_than_a_textures_side),
        cmocka_unit_test(arrays_and_results_may_outnumber_the_drivers_textures),
        cmocka_unit_test(results_stay_on_the_device_at_any_address),
        cmocka_unit_test(a_driver_need_not_read_single_channels),
        cmocka_unit_test(a_cap_on_loops_is_never_silent),
        cmocka_unit_test(a_cap_on_nesting_is_never_silent),
        cmocka_unit_test(a_local_array_may_be_long),
        cmocka_unit_test(a_shader_that_would_take_minutes_to_build_is_refused),
        cmocka_unit_test(products_may_pass_the_caps_on_sides_and_loops),
        cmocka_unit_test(threads_take_turns),
        cmocka_unit_test(a_forked_child_is_refused_rather_than_hung),
    };
    if (!test_device_among(DEVICE_GLES, 0)) {
        return status_for_missing_device("gles");
    }
    gles = test_context("gles", 1);
    reference = test_context("reference", 0);
    cmocka_set_test_filter(count > 1 ? arguments[1] : NULL);
    int failures = cmocka_run_group_tests(tests, NULL, NULL);
    ridge_context_destroy(gles);
    ridge_context_destroy(reference);
    arena_release(&scope);
    return failures;
}
