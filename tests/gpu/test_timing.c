/* What the harness's timer sees, on the stand-in driver of MAKER. Its clock counts a slow host as a GPU's
 * does. */
#include "stand_in/stand_in.h"

#include "core/json.h"
#include "device/context.h"
#include "support/testing.h"

#include <ridge/ridge.h>
#include <unistd.h>

enum { COUNT = 64, HOST_MICROSECONDS = 4000 };

static void *own_stream;

static ridge_status copy_on_host(const ridge_call *call) {
    memcpy(call->outputs[0], call->inputs[0], COUNT * sizeof(float));
    return RIDGE_OK;
}

static ridge_status copy_slowly(const ridge_call *call) {
    device *gpu = call->context->device;
    usleep(HOST_MICROSECONDS);
    return gpu->backend->copy(gpu, call->outputs[0], call->inputs[0], COUNT * sizeof(float));
}

static ridge_status copy_on_own_stream(const ridge_call *call) {
    assert_ok(ridge_context_set_stream(call->context, own_stream));
    assert_ok(copy_slowly(call));
    return ridge_context_set_stream(call->context, NULL);
}

static ridge_status wait_and_copy(const ridge_call *call) {
    assert_ok(ridge_synchronize(call->context));
    return copy_slowly(call);
}

static ridge_status declare(ridge_case *bench) {
    ridge_case_random_input(bench, RIDGE_FLOAT32, COUNT);
    ridge_case_output(bench, RIDGE_FLOAT32, COUNT);
    ridge_case_method(bench, RIDGE_METHOD(.reference = copy_on_host));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "queues", .run = copy_slowly));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "own", .run = copy_on_own_stream, .stream = own_stream));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "waits", .run = wait_and_copy));
    /* It reads a request and its input, and answers as one that knows of no devices. */
    static const char *const worker[] = {"sh", "-c", "read -r request <&3; echo {} >&3; cat <&3 >/dev/null",
                                         NULL};
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "worker", .worker = worker));
    return RIDGE_OK;
}

static void the_host_is_timed_only_where_a_variant_waits(void **state) {
    const ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK_ON(MAKER, "test", "timing", NULL, declare), {0}};
    ridge_bench_options options = RIDGE_BENCH_OPTIONS_INIT;
    options.seconds = 0.01;
    own_stream = stand_in_create_stream(0);
    char *text = NULL;
    assert_ok(ridge_bench_run(benchmarks, &options, &text));
    json_t *results = json_loads(text, 0, NULL), *rows = json_object_get(results, "results");
    for (size_t i = 0; i < 3; i++) {
        const json_t *row = json_array_get(rows, i);
        assert_string_equal(json_text_at(row, "status"), "ok");
        assert_int_equal(json_number_at(row, "median_s") >= HOST_MICROSECONDS * 1e-6, i == 2);
    }
    assert_non_null(strstr(text, "queues takes the host longer than it takes the GPU"));
    assert_non_null(strstr(text, "waits waits for the GPU"));
    assert_null(strstr(text, "own waits for the GPU"));
    assert_string_equal(json_text_at(json_array_get(rows, 3), "reason"),
                        "this worker runs only in cases on the host");
    json_decref(results);
    free(text);
    stand_in_destroy_stream(own_stream);
    assert_int_equal(stand_in_live_objects(), 0);
}

int main(void) {
    const struct CMUnitTest tests[] = {cmocka_unit_test(the_host_is_timed_only_where_a_variant_waits)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
