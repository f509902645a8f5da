/* The kernel API as a program uses it: many shapes, many threads, seeds, device memory and mistakes. */
#include "compiler/specialization.h"
#include "support/kernel_trial.h"
#include "support/testing.h"

#include <math.h>
#include <pthread.h>
#include <unistd.h>

static ridge_kernel *create(const char *source) {
    ridge_kernel *kernel = NULL;
    assert_ok(ridge_kernel_create(source, NULL, &kernel));
    return kernel;
}

static ridge_kernel_value vector_of(const float *elements, int64_t length) {
    return (ridge_kernel_value){.dtype = RIDGE_FLOAT32, .rank = 1, .shape = {length}, .data = elements};
}

static ridge_kernel_value whole(double number) {
    return (ridge_kernel_value){.dtype = RIDGE_INT64, .number = number};
}

static ridge_kernel_call call_for(int64_t width, const ridge_kernel_value *arguments, int64_t count) {
    ridge_kernel_call call = RIDGE_KERNEL_CALL_INIT;
    call.output[0] = width;
    call.arguments = arguments;
    call.argument_count = count;
    return call;
}

/* The best variant of the cpu device, or the interpreter in a build without LLVM. */
static ridge_context *host_context(int32_t threads) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    ridge_context *context = NULL;
    options.device = has_native_kernels() ? "cpu" : "reference";
    options.threads = threads;
    assert_ok(ridge_context_create(&options, &context));
    return context;
}

static const char window_sum[] =
    "function (v, n) { let s = 0; for (let i = 0; i < n; i++) s += v[this.thread.x + i]; return s; }";

enum { LENGTH = 100 };

static bool sums_windows(ridge_context *context, ridge_kernel *kernel, int64_t width, int window) {
    float ones[LENGTH];
    float sums[LENGTH];
    for (int i = 0; i < LENGTH; i++) {
        ones[i] = 1;
    }
    ridge_kernel_value arguments[] = {vector_of(ones, LENGTH), whole(window)};
    ridge_kernel_call call = call_for(width, arguments, 2);
    bool is_right = ridge_kernel_run(context, kernel, &call, (void *[]){sums}, 1) == RIDGE_OK;
    for (int x = 0; is_right && x < width; x++) {
        is_right = sums[x] == (float)max_i64(min_i64(window, LENGTH - x), 0);
    }
    return is_right;
}

/* The first call's code drops bounds checks that later numbers need. */
static void takes_any_number_after_the_first(void **state) {
    ridge_context *context = host_context(1);
    ridge_kernel *kernel = create(window_sum);
    const int windows[] = {20, 1, 21, 0, -5, 90, 5000, 20};
    for (size_t i = 0; i < COUNT_OF(windows); i++) {
        assert_true(sums_windows(context, kernel, 80, windows[i]));
    }
    ridge_kernel_destroy(kernel);
    ridge_context_destroy(context);
}

static void *call_with_many_shapes(void *kernel) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    ridge_context *context = NULL;
    options.device = "reference";
    bool is_right = ridge_context_create(&options, &context) == RIDGE_OK;
    for (int round = 0; is_right && round < 4 * LENGTH; round++) {
        is_right =
            sums_windows(context, kernel, round * 7 % LENGTH, round % 9) &&
            (round % 100 != 0 || !has_native_kernels() || sums_windows(NULL, kernel, 64 + round / 100, 3));
    }
    ridge_context_destroy(context);
    return is_right ? kernel : NULL;
}

static void serves_threads_and_more_shapes_than_it_caches(void **state) {
    _Static_assert((int)LENGTH > (int)CACHED_SPECIALIZATIONS, "some are evicted while in use");
    ridge_kernel *kernel = create(window_sum);
    pthread_t threads[3];
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        assert_int_equal(pthread_create(&threads[i], NULL, call_with_many_shapes, kernel), 0);
    }
    for (size_t i = 0; i < COUNT_OF(threads); i++) {
        void *answer = NULL;
        pthread_join(threads[i], &answer);
        assert_ptr_equal(answer, kernel);
    }
    ridge_kernel_destroy(kernel);
}

enum { DRAWS = 4, RANDOM_CELLS = 64 * 64, RANDOM_COUNT = DRAWS * RANDOM_CELLS };

static void draw(const kernel_mode *mode, ridge_kernel *kernel, int64_t seed, float *values) {
    ridge_kernel_call call = call_for(64, NULL, 0);
    call.output[1] = 64;
    call.seed = seed;
    call.variant = mode->variant;
    assert_ok(ridge_kernel_run(mode->context, kernel, &call, (void *[]){values}, 1));
}

static double correlation(const float *a, const float *b, int count) {
    double sum = 0;
    for (int i = 0; i < count; i++) {
        sum += (a[i] - 0.5) * (b[i] - 0.5);
    }
    return 12 * sum / count;
}

static void random_numbers_follow_the_seed_alone(void **state) {
    static float first[RANDOM_COUNT];
    static float other[RANDOM_COUNT];
    arena scope = {0};
    const kernel_mode *modes = open_kernel_modes(&scope);
    ridge_kernel *kernel = create("() => [Math.random(), Math.random(), this.thread.x % 3 ? Math.random() : "
                                  "Math.random(), Math.random()]");
    draw(modes, kernel, -1, first);
    for (const kernel_mode *mode = modes; mode->context; mode++) {
        draw(mode, kernel, 0, other);
        assert_memory_equal(first, other, sizeof first);
    }
    draw(modes, kernel, -1, other);
    double noise = 4 / sqrt(RANDOM_COUNT);
    assert_true(fabs(correlation(first, first, RANDOM_COUNT) - 1) < noise);
    assert_true(fabs(correlation(first, other, RANDOM_COUNT)) < noise);
    const int neighbours[] = {1, DRAWS, 64 * DRAWS};
    for (size_t i = 0; i < COUNT_OF(neighbours); i++) {
        assert_true(fabs(correlation(first, first + neighbours[i], RANDOM_COUNT - neighbours[i])) < noise);
    }
    draw(modes, kernel, 1, first);
    assert_memory_equal(first, other, sizeof first);
    ridge_kernel_destroy(kernel);
    arena_release(&scope);
}

/* Offsets of one float rule out a GPU's 16-byte accesses. */
static void chain_on_device(const char *device_name, int offset) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    ridge_context *context = NULL;
    options.device = device_name;
    options.pointers = RIDGE_POINTERS_DEVICE;
    assert_ok(ridge_context_create(&options, &context));
    float values[7] = {1, 2, 3, 4, 5, 6, 7};
    float *buffers[2];
    for (int i = 0; i < 2; i++) {
        assert_ok(ridge_allocate(context, sizeof values + sizeof(float), (void **)&buffers[i]));
    }
    assert_ok(ridge_upload(context, buffers[0] + offset, values, sizeof values));
    ridge_kernel *kernel = create("v => 2 * v[this.thread.x]");
    for (int step = 0; step < 2; step++) {
        ridge_kernel_value argument = vector_of(buffers[step] + offset, COUNT_OF(values));
        ridge_kernel_call call = call_for(COUNT_OF(values), &argument, 1);
        assert_ok(ridge_kernel_run(context, kernel, &call, (void *[]){buffers[1 - step] + offset}, 1));
    }
    assert_ok(ridge_download(context, values, buffers[0] + offset, sizeof values));
    assert_memory_equal(values, ((float[]){4, 8, 12, 16, 20, 24, 28}), sizeof values);
    ridge_release(context, buffers[0]);
    ridge_release(context, buffers[1]);
    ridge_context_destroy(context);
    ridge_kernel_destroy(kernel);
}

static void results_stay_on_the_device(void **state) {
    arena scope = {0};
    for (const kernel_mode *mode = open_kernel_modes(&scope); mode->context; mode++) {
        if (mode->context != mode[1].context) {
            chain_on_device(ridge_context_device(mode->context), 0);
            chain_on_device(ridge_context_device(mode->context), 1);
        }
    }
    arena_release(&scope);
}

/* Large enough to be stored past the caches, and off their alignment. */
static void writes_a_large_unaligned_result(void **state) {
    if (!has_native_kernels()) {
        skip();
    }
    int64_t count = cpu_describe()->l3_bytes / 16 + 1001;
    ridge_context *context = host_context(2);
    ridge_kernel *kernel = create("() => this.thread.x & 0xffff");
    float *cells = memory_allocate((count + 2) * (int64_t)sizeof(float));
    ridge_kernel_call call = call_for(count, NULL, 0);
    assert_ok(ridge_kernel_run(context, kernel, &call, (void *[]){cells + 1}, 1));
    int64_t wrong = (cells[0] != 0) + (cells[count + 1] != 0);
    for (int64_t x = 0; x < count; x++) {
        wrong += cells[x + 1] != (float)(x & 0xffff);
    }
    assert_int_equal(wrong, 0);
    memory_release(cells);
    ridge_kernel_destroy(kernel);
    ridge_context_destroy(context);
}

static void *cancel_soon(void *context) {
    usleep(100000);
    ridge_cancel(context);
    return NULL;
}

static void a_cancel_stops_a_long_loop(void **state) {
    ridge_context *context = host_context(2);
    ridge_kernel *kernel =
        create("() => { let s = this.thread.x; for (let i = 0; i < 4e9; i++) s = s * 0.5 + 1; return s; }");
    static float cells[1 << 16];
    ridge_kernel_call call = call_for(COUNT_OF(cells), NULL, 0);
    pthread_t canceller;
    assert_int_equal(pthread_create(&canceller, NULL, cancel_soon, context), 0);
    assert_fails(ridge_kernel_run(context, kernel, &call, (void *[]){cells}, 1), RIDGE_CANCELLED,
                 "cancelled");
    pthread_join(canceller, NULL);
    ridge_kernel_destroy(kernel);
    ridge_context_destroy(context);
}

static void describes_named_results(void **state) {
    ridge_kernel *kernel = create("() => ({ sum: 1, pairs: [[1, 2], [3, 4], [5, 6]] })");
    ridge_kernel_call call = call_for(5, NULL, 0);
    ridge_kernel_value results[RIDGE_KERNEL_MAX_RESULTS];
    int64_t count = 0;
    call.output[1] = 7;
    assert_ok(ridge_kernel_results(kernel, &call, results, &count));
    assert_int_equal(count, 2);
    assert_string_equal(results[0].name, "sum");
    assert_int_equal(results[0].rank, 2);
    assert_string_equal(results[1].name, "pairs");
    assert_memory_equal(results[1].shape, ((int64_t[]){7, 5, 3, 2, 0}), 5 * sizeof(int64_t));
    ridge_kernel_destroy(kernel);
}

static void refuses_bad_calls(void **state) {
    ridge_context *context = host_context(1);
    ridge_kernel *kernel = create(window_sum);
    float memory[8] = {0};
    void *const *apart = (void *[]){memory + 4};
    ridge_kernel_value arguments[] = {vector_of(memory, 4), whole(1)};
    ridge_kernel_call call = call_for(4, arguments, 2);
    assert_ok(ridge_kernel_run(context, kernel, &call, apart, 1));
    assert_fails(ridge_kernel_run(context, kernel, &call, (void *[]){memory + 3}, 1), RIDGE_INVALID_ARGUMENT,
                 "the output overlaps input 1");
    assert_fails(ridge_kernel_run(context, kernel, &call, (void *[]){NULL}, 1), RIDGE_INVALID_ARGUMENT,
                 "result 1: its data is NULL");
    assert_fails(ridge_kernel_run(context, kernel, &call, apart, 2), RIDGE_INVALID_ARGUMENT, "has 1 result");
    call.variant = "sse9";
    assert_fails(ridge_kernel_run(context, kernel, &call, apart, 1), RIDGE_UNAVAILABLE, "no variant 'sse9'");
    call = call_for(-2, arguments, 2);
    assert_fails(ridge_kernel_run(context, kernel, &call, apart, 1), RIDGE_INVALID_ARGUMENT,
                 "the output: an axis has the length -2");
    call.output[0] = 4;
    arguments[1].number = 0.5;
    assert_fails(ridge_kernel_run(context, kernel, &call, apart, 1), RIDGE_INVALID_ARGUMENT,
                 "argument 2: the number 0.5 is no int64");
    arguments[0].dtype = RIDGE_FLOAT16;
    assert_fails(ridge_kernel_run(context, kernel, &call, apart, 1), RIDGE_INVALID_ARGUMENT,
                 "argument 1: its dtype is float16");
    ridge_kernel_destroy(kernel);
    ridge_context_destroy(context);

    ridge_kernel_options options = RIDGE_KERNEL_OPTIONS_INIT;
    options.dtype = RIDGE_INT64;
    assert_fails(ridge_kernel_create(window_sum, &options, &kernel), RIDGE_INVALID_ARGUMENT,
                 "dtype is int64");
    assert_null(kernel);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(takes_any_number_after_the_first),
        cmocka_unit_test(serves_threads_and_more_shapes_than_it_caches),
        cmocka_unit_test(random_numbers_follow_the_seed_alone),
        cmocka_unit_test(results_stay_on_the_device),
        cmocka_unit_test(writes_a_large_unaligned_result),
        cmocka_unit_test(a_cancel_stops_a_long_loop),
        cmocka_unit_test(describes_named_results),
        cmocka_unit_test(refuses_bad_calls),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
