/* CPU time, and the processor's counters. Few machines that run tests have those, so a stand-in takes the
 * place of the system call. */
#include "bench/results.h"
#include "core/clock.h"

#include <dlfcn.h>
#include <errno.h>
#include <linux/perf_event.h>
#include <pthread.h>
#include <ridge/bench.h>
#include <stdarg.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "support/testing.h"

static bool offers_counters;

/* Its two readings are 1000 events apart for each kind before it, and it ran for half of the time. */
static long open_stand_in(const struct perf_event_attr *event, pid_t thread) {
    if (!offers_counters || event->config == PERF_COUNT_HW_CACHE_MISSES || !event->exclude_kernel) {
        errno = ENOENT;
        return -1;
    }
    const uint64_t count = thread == gettid() ? 1000 * (event->config + 1) : 0;
    const uint64_t readings[] = {7, 20, 10, 7 + count, 40, 20};
    const int descriptor = memfd_create("counter", MFD_CLOEXEC);
    return pwrite(descriptor, readings, sizeof readings, 0) == sizeof readings ? descriptor : -1;
}

/* The pool's futexes come this way too, and have four arguments. */
long syscall(long number, ...) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    va_list given;
    va_start(given, number);
    void *first = va_arg(given, void *);
    const long second = va_arg(given, long), third = va_arg(given, long), fourth = va_arg(given, long);
    va_end(given);
    long (*real)(long, ...) = dlsym(RTLD_NEXT, "syscall");
    return number == SYS_perf_event_open ? open_stand_in(first, (pid_t)second)
                                         : real(number, first, second, third, fourth, NULL, 0);
}

static const double work_seconds = 2e-3;

static void *use_processor(void *unused) {
    const double end = read_clock(CLOCK_THREAD_CPUTIME_ID) + work_seconds;
    while (read_clock(CLOCK_THREAD_CPUTIME_ID) < end) {
    }
    return NULL;
}

static void copy(const float *x, float *y, int64_t n) {
    memcpy(y, x, (size_t)n * sizeof *x);
}

static void sleeping(const float *x, float *y, int64_t n) {
    usleep((useconds_t)(work_seconds * 1e6));
    copy(x, y, n);
}

static void on_two_threads(const float *x, float *y, int64_t n) {
    pthread_t other;
    assert_int_equal(pthread_create(&other, NULL, use_processor, NULL), 0);
    use_processor(NULL);
    pthread_join(other, NULL);
    copy(x, y, n);
}

static void short_by_one(const float *x, float *y, int64_t n) {
    copy(x, y, n - 1);
}

RIDGE_BENCHMARK_FUNCTIONS(float, "100", copy, sleeping, on_two_threads, short_by_one)

static const json_t *run_all(arena *scope) {
    ridge_bench_options options = RIDGE_BENCH_OPTIONS_INIT;
    options.seconds = 1e-6;
    char *text = NULL;
    json_t *results = NULL;
    assert_ok(ridge_bench_run(ridge_benchmarks, &options, &text));
    assert_ok(results_parse(text, strlen(text), scope, &results));
    free(text);
    return results_rows(results);
}

static void a_list_of_functions_is_a_benchmark_with_its_gate(void **state) {
    arena scope = {0};
    const json_t *rows = run_all(&scope);
    assert_int_equal(json_array_size(rows), 4);
    assert_string_equal(json_text_at(json_array_get(rows, 1), "variant"), "sleeping");
    assert_string_equal(json_text_at(json_array_get(rows, 1), "baseline"), "copy");
    assert_true(row_read(json_array_get(rows, 2)).status == ROW_OK &&
                row_read(json_array_get(rows, 3)).status == ROW_WRONG);
    arena_release(&scope);
}

static void cpu_time_counts_every_thread_and_no_sleep(void **state) {
    arena scope = {0};
    const json_t *rows = run_all(&scope), *asleep = json_array_get(rows, 1);
    assert_true(json_number_at(asleep, "cpu_s") > 0);
    assert_true(json_number_at(asleep, "cpu_s") < json_number_at(asleep, "median_s") - work_seconds / 2);
    assert_true(json_number_at(json_array_get(rows, 2), "cpu_s") > 1.5 * work_seconds);
    assert_null(json_object_get(asleep, "cycles"));
    assert_null(json_object_get(json_array_get(rows, 3), "cpu_s"));
    arena_release(&scope);
}

static void counts_are_for_one_call_and_scaled_to_the_whole_time(void **state) {
    arena scope = {0};
    offers_counters = true;
    const json_t *rows = run_all(&scope);
    offers_counters = false;
    for (size_t i = 0; i < 3; i++) {
        const json_t *row = json_array_get(rows, i);
        const double calls = json_number_at(row, "calls_per_sample") / 2;
        assert_int_equal(llround(json_number_at(row, "cycles") * calls), 2000);
        assert_int_equal(llround(json_number_at(row, "instructions") * calls), 4000);
        assert_int_equal(llround(json_number_at(row, "branch_misses") * calls), 12000);
        assert_null(json_object_get(row, "cache_misses"));
    }
    arena_release(&scope);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_list_of_functions_is_a_benchmark_with_its_gate),
        cmocka_unit_test(cpu_time_counts_every_thread_and_no_sleep),
        cmocka_unit_test(counts_are_for_one_call_and_scaled_to_the_whole_time),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
