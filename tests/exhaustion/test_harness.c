/* Benchmarks and their reports, when memory runs out. */
#include "exhaustion/scenario.h"

#include "bench/ceiling.h"
#include "bench/results.h"
#include "io/memory_stream.h"
#include "report/comparison.h"

#include <ridge/bench.h>

static ridge_status fill(const ridge_call *call) {
    *(int32_t *)call->inputs[0] = (int32_t)call->set + 1;
    return RIDGE_OK;
}

static ridge_status twice(const ridge_call *call) {
    *(int32_t *)call->outputs[0] = 2 * *(const int32_t *)call->inputs[0];
    return RIDGE_OK;
}

/* Stated times make every run's rows the same. */
static ridge_status twice_in_a_second(const ridge_call *call) {
    call->figures[0] = call->figures[1] = (double)call->repeats;
    return twice(call);
}

static int prepared;

static ridge_status prepare(const ridge_call *call) {
    prepared++;
    return RIDGE_OK;
}

static ridge_status release(const ridge_call *call) {
    prepared--;
    return RIDGE_OK;
}

static ridge_status declare(ridge_case *bench) {
    static const double bytes = 8;
    ridge_case_input(bench, ridge_case_integer(bench, "bytes", 4, 4));
    ridge_case_output(bench, RIDGE_INT32, 1);
    ridge_case_method(bench, RIDGE_METHOD(.baseline = "caf\xc3\xa9", .fill = fill, .reference = twice));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "caf\xc3\xa9", .run = twice_in_a_second,
                                            .prepare = prepare, .release = release, .self_timed = true,
                                            .chunk_count = 1, .chunk_bytes = &bytes, .note = "a note"));
    return RIDGE_OK;
}

static ridge_status run_benchmark(char **text) {
    static const ridge_axis axes[] = {{"bytes", "4"}, {0}};
    static const ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK("suite", "twice", axes, declare), {0}};
    ridge_bench_options options = RIDGE_BENCH_OPTIONS_INIT;
    options.seconds = 1e-9;
    return ridge_bench_run(benchmarks, &options, text);
}

/* All but what the machine's state decides. */
static bool have_the_same_figures(const json_t *results, const json_t *usual) {
    bool same = json_array_size(results_rows(results)) == json_array_size(results_rows(usual));
    for (size_t i = 0; same && i < json_array_size(results_rows(usual)); i++) {
        json_t *row = json_array_get(results_rows(results), i),
               *expected = json_array_get(results_rows(usual), i);
        const char *key = NULL;
        json_t *value = NULL;
        same = json_object_size(json_array_get(row_read(row).launches, 0)) ==
               json_object_size(json_array_get(row_read(expected).launches, 0));
        json_object_foreach(expected, key, value) {
            same &= strstr("launches cpu_s cycles instructions cache_misses branch_misses", key) ||
                    json_equal(value, json_object_get(row, key));
        }
    }
    return same;
}

/* A case that finds no memory is a row that says so. Any other results must have all that they usually do. */
static void benchmark(void *data) {
    const json_t *usual = data;
    char *text = NULL;
    STEP(run_benchmark(&text));
    assert_int_equal(prepared, 0);
    json_t *results = json_loads(text, 0, NULL);
    const json_t *row = json_array_get(results_rows(results), 0);
    const char *reason = json_text_at(row, "reason");
    assert_true(json_flag_at(results, "complete"));
    assert_int_equal(json_object_size(results_machine(results)), json_object_size(results_machine(usual)));
    assert_true(json_equal(results_device(results, "cpu"), results_device(usual, "cpu")));
    assert_true(row_read(row).status == ROW_OK
                    ? have_the_same_figures(results, usual)
                    : strstr(reason, "out of memory") || strstr(reason, "cannot allocate"));
    json_decref(results);
    free(text);
}

static void benchmarks_run(void **state) {
    char *text = NULL;
    assert_ok(run_benchmark(&text));
    json_t *usual = json_loads(text, 0, NULL);
    assert_int_equal(json_array_size(results_rows(usual)), 2);
    exhaust(benchmark, usual, EVERY_REQUEST);
    json_decref(usual);
    free(text);
}

/* The two chunks make a group for the page to judge, in which one is slow. */
static const char results_text[] =
    "{\"format_version\": 1, \"machine\": {\"host\": \"h\", \"ranks\": 2, \"devices\": [{\"name\": "
    "\"cpu\"}]},"
    " \"results\": ["
    "{\"suite\": \"s\", \"case\": \"b/n=1\", \"params\": {\"n\": 1}, \"variant\": \"caf\xc3\xa9\", \"note\": "
    "\"n\","
    " \"device\": \"cpu\", \"status\": \"ok\", \"median_s\": 1, \"samples_s\": [1, 1, 1], \"bytes\": 8,"
    " \"launches\": [{\"rounds\": 1}, {\"rounds\": 1}, {\"rounds\": 1}]},"
    "{\"suite\": \"s\", \"case\": \"b/n=1\", \"variant\": \"v\", \"device\": \"cpu\", \"status\": \"ok\","
    " \"median_s\": 1, \"chunk\": 0},"
    "{\"suite\": \"s\", \"case\": \"b/n=1\", \"variant\": \"v\", \"device\": \"cpu\", \"status\": \"ok\","
    " \"median_s\": 9, \"chunk\": 1},"
    "{\"suite\": \"kernels\", \"case\": \"k\", \"variant\": \"v\", \"device\": \"cpu\", \"status\": "
    "\"wrong\","
    " \"reason\": \"why\"}]}";

typedef struct {
    const char *format;
    char *usual;
} report;

static void format_results(void *data) {
    const report *wanted = data;
    char *text = NULL;
    STEP(ridge_results_format(results_text, wanted->format, &text));
    assert_true(text && strcmp(text, wanted->usual) == 0);
    free(text);
}

static void results_are_formatted(void **state) {
    const char *const formats[] = {"table", "markdown", "csv", "json", "gbench", "html"};
    for (size_t i = 0; i < COUNT_OF(formats); i++) {
        report wanted = {formats[i]};
        assert_ok(ridge_results_format(results_text, wanted.format, &wanted.usual));
        exhaust(format_results, &wanted, EVERY_REQUEST);
        free(wanted.usual);
    }
}

static ridge_status compare_in(arena *scope, char **text) {
    json_t *results = NULL, *comparison = NULL;
    memory_stream stream;
    TRY(results_parse(results_text, strlen(results_text), scope, &results));
    TRY(comparison_make(results, results, &(comparison_options){0.05, 0, false, "old", "new"}, scope,
                        &comparison));
    TRY(memory_stream_open(&stream));
    return memory_stream_close(&stream, comparison_write(comparison, (page){stream.out}), text);
}

static void compare_results(void *data) {
    char *text = NULL;
    arena scope = {0};
    STEP(compare_in(&scope, &text));
    arena_release(&scope);
    assert_string_equal(text, data);
    free(text);
}

static void results_are_compared(void **state) {
    char *usual = NULL;
    arena scope = {0};
    assert_ok(compare_in(&scope, &usual));
    arena_release(&scope);
    exhaust(compare_results, usual, EVERY_REQUEST);
    free(usual);
}

static void find_ceiling(void *context) {
    rate_store store = {NULL};
    STEP((store.known = json_object()) ? RIDGE_OK : out_of_memory());
    ceiling found;
    STEP(ceiling_find(&store, context, &(ceiling_demand){.work.flops = 1}, 1, &found));
    assert_true(found.flops_per_second > 0);
    json_decref(store.known);
}

static void ceilings_are_measured(void **state) {
    if (!testing_all()) {
        skip(); /* Each measurement takes 25 ms. */
    }
    ridge_context *context = NULL;
    assert_ok(ridge_context_create(NULL, &context));
    exhaust(find_ceiling, context, RIDGES_REQUESTS);
    ridge_context_destroy(context);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        exhaustion_test(benchmarks_run),
        exhaustion_test(results_are_formatted),
        exhaustion_test(results_are_compared),
        exhaustion_test(ceilings_are_measured),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
