/* The harness in the caller's own process, on every device, and its small parts. What needs a supervised
 * child is in cli/test_bench.py. */
#include "bench/devices.h"
#include "bench/results.h"
#include "cli/ranks.h"
#include "core/clock.h"
#include "support/devices.h"

#include <dlfcn.h>
#include <ridge/bench.h>
#include <unistd.h>

#include "support/testing.h"

enum { COUNT = 64, LOG_SIZE = 1 << 16 };

typedef struct {
    arena scope;
    json_t *rows;
    ridge_status status;
    bool complete;
} outcome;

static outcome run_on(const char *device_name, ridge_status (*declare)(ridge_case *), const ridge_axis *axes,
                      void *data) {
    ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK("suite", "name", axes, declare), {0}};
    benchmarks[0].data = data;
    ridge_bench_options options = RIDGE_BENCH_OPTIONS_INIT;
    options.device = device_name;
    options.seconds = 1e-6;
    char *text = NULL;
    outcome ran = {.status = ridge_bench_run(benchmarks, &options, &text)};
    if (text) {
        json_t *results = NULL;
        assert_ok(results_parse(text, strlen(text), &ran.scope, &results));
        ran.rows = results_rows(results);
        ran.complete = json_flag_at(results, "complete");
    }
    free(text);
    return ran;
}

static void assert_row(const outcome *ran, size_t number, const char *status, const char *reason) {
    const json_t *row = json_array_get(ran->rows, number);
    if (strcmp(json_text_at(row, "status"), status) != 0 || !strstr(json_text_at(row, "reason"), reason)) {
        fail_msg("row %zu on %s is '%s' (%s), not '%s' (%s)", number, json_text_at(row, "device"),
                 json_text_at(row, "status"), json_text_at(row, "reason"), status, reason);
    }
}

static ridge_status fill(const ridge_call *call) {
    for (int i = 0; i < COUNT; i++) {
        ((float *)call->inputs[0])[i] = (float)(100 + i + call->set);
    }
    return RIDGE_OK;
}

/* By way of the host, so that it serves every device. */
static ridge_status scale(const ridge_call *call, const void *from, void *to, float factor) {
    float values[COUNT];
    TRY(ridge_download(call->context, values, from, sizeof values));
    for (int i = 0; i < COUNT; i++) {
        values[i] *= factor;
    }
    return ridge_upload(call->context, to, values, sizeof values);
}

static ridge_status twice(const ridge_call *call) {
    return scale(call, call->inputs[0], call->outputs[0], 2);
}

static ridge_status by_factor(const ridge_call *call) {
    return scale(call, call->inputs[0], call->outputs[0], *(const float *)call->data);
}

static void declare_buffers(ridge_case *bench) {
    ridge_case_input(bench, COUNT * sizeof(float));
    ridge_case_output(bench, RIDGE_FLOAT32, COUNT);
    ridge_case_method(bench, RIDGE_METHOD(.fill = fill, .reference = twice));
}

static ridge_status declare_tolerant(ridge_case *bench) {
    static float factors[] = {2.001F, 2.003F};
    declare_buffers(bench);
    ridge_case_method(bench, ridge_case_data(bench));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "near", .run = by_factor, .data = &factors[0]));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "far", .run = by_factor, .data = &factors[1]));
    return RIDGE_OK;
}

static ridge_status largest_error(const ridge_call *call) {
    call->figures[0] = 0;
    for (int i = 0; i < COUNT; i++) {
        call->figures[0] = fmax(call->figures[0],
                                fabs(((float *)call->outputs[0])[i] - 2.0 * ((float *)call->inputs[0])[i]));
    }
    return RIDGE_OK;
}

static void a_case_sets_its_own_tolerance(void **state) {
    const ridge_method *methods[] = {
        RIDGE_METHOD(.relative_tolerance = 1e-3, .fill = fill, .reference = twice),
        RIDGE_METHOD(.absolute_tolerance = 0.2, .fill = fill, .reference = twice),
        RIDGE_METHOD(.absolute_tolerance = 0.2, .fill = fill, .check = largest_error)};
    for (size_t i = 0; i < COUNT_OF(methods); i++) {
        outcome ran = run_on(NULL, declare_tolerant, NULL, (void *)methods[i]);
        assert_row(&ran, 0, "ok", "");
        assert_row(&ran, 1, "wrong", "before timing, on input set 0");
        assert_float_equal(json_number_at(json_array_get(ran.rows, 0), "max_error"), 0.164, 1e-4);
        assert_true(json_is_null(json_object_get(json_array_get(ran.rows, 1), "median_s")));
        arena_release(&ran.scope);
    }
}

static ridge_status double_in_place(const ridge_call *call) {
    return scale(call, call->outputs[0], call->outputs[0], 2);
}

static ridge_status two_outputs(const ridge_call *call) {
    TRY(scale(call, call->outputs[0], call->outputs[1], 3));
    return double_in_place(call);
}

/* Fails if any call, timed or not, starts from anything but its input. */
static ridge_status two_outputs_from_fresh(const ridge_call *call) {
    float first = 0;
    TRY(ridge_download(call->context, &first, call->outputs[0], sizeof first));
    return first == (float)(100 + call->set) ? two_outputs(call)
                                             : ridge_fail(RIDGE_DEVICE_ERROR, "not restored");
}

static ridge_status spoil_input(const ridge_call *call) {
    TRY(two_outputs(call));
    return scale(call, call->inputs[0], call->inputs[0], 5);
}

static ridge_status overrun(const ridge_call *call) {
    TRY(two_outputs(call));
    return ridge_upload(call->context, (float *)call->outputs[1] + COUNT, "", 1);
}

static ridge_status declare_in_place(ridge_case *bench) {
    ridge_case_in_place(bench, RIDGE_FLOAT32, COUNT);
    ridge_case_output(bench, RIDGE_FLOAT32, COUNT);
    ridge_case_method(bench, RIDGE_METHOD(.input_sets = 3, .fill = fill, .reference = two_outputs));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "spoils", .run = spoil_input));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "forgets", .run = double_in_place));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "overruns", .run = overrun));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "right", .run = two_outputs_from_fresh));
    return RIDGE_OK;
}

static void work_in_place_is_restored_and_every_output_is_checked(void **state) {
    static const ridge_axis axes[] = {{"cache", "warm,cold"}, {0}};
    for (int i = 0; test_device(i); i++) {
        outcome ran = run_on(test_device(i), declare_in_place, i == 0 || testing_all() ? axes : NULL, NULL);
        assert_ok(ran.status);
        for (size_t first = 0; first < json_array_size(ran.rows); first += 4) {
            assert_row(&ran, first, "wrong", "it changed input 0");
            assert_row(&ran, first + 1, "wrong", "output 1, element 0 was never written");
            assert_row(&ran, first + 2, "wrong", "past the end of output 1");
            assert_row(&ran, first + 3, "ok", "");
        }
        arena_release(&ran.scope);
    }
}

/* The host playing a GPU, on which work takes 2 ms to drain unless an event on its stream has waited for it.
 */
static device_backend pretend_gpu;
static void *busy_stream;
static char own_stream;

static ridge_status pretend_mark(device *self, void *stream, void **event) {
    *event = stream;
    return RIDGE_OK;
}

static ridge_status pretend_elapsed(device *self, void *start, void *stop, double *seconds) {
    busy_stream = busy_stream == stop ? NULL : busy_stream;
    *seconds = 1e-3;
    return RIDGE_OK;
}

static void pretend_release(device *self, void *event) {
}

static ridge_status pretend_synchronize(device *self) {
    if (busy_stream) {
        usleep(2000);
    }
    busy_stream = NULL;
    return RIDGE_OK;
}

static ridge_status queue_on_own_stream(const ridge_call *call) {
    busy_stream = &own_stream;
    return twice(call);
}

static ridge_status declare_streams(ridge_case *bench) {
    device *target = ridge_case_context(bench)->device;
    pretend_gpu = *target->backend;
    pretend_gpu.mark = pretend_mark;
    pretend_gpu.elapsed = pretend_elapsed;
    pretend_gpu.release_event = pretend_release;
    pretend_gpu.synchronize = pretend_synchronize;
    target->backend = &pretend_gpu;
    declare_buffers(bench);
    ridge_case_variant(bench,
                       RIDGE_VARIANT(.name = "named", .run = queue_on_own_stream, .stream = &own_stream));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "unnamed", .run = queue_on_own_stream));
    return RIDGE_OK;
}

static void work_on_an_untimed_stream_gets_no_time(void **state) {
    outcome ran = run_on(NULL, declare_streams, NULL, NULL);
    assert_row(&ran, 0, "ok", "");
    assert_float_equal(json_number_at(json_array_get(ran.rows, 0), "median_s"), 1e-3, 1e-9);
    assert_row(&ran, 1, "error", "the device was still busy");
    arena_release(&ran.scope);
}

static char call_log[LOG_SIZE], set_log[LOG_SIZE];
static int logged;

/* Claims 30 ms, so that each timing is one call. The machine it plays slows by 1% with every call. */
static ridge_status log_call(const ridge_call *call) {
    char letter = *(const char *)call->data;
    assert_true(logged + 1 < LOG_SIZE);
    set_log[logged] = (char)('0' + call->set);
    call_log[logged++] = letter;
    call->figures[0] = 0.03 * (1 + 0.01 * logged) * (letter == 'C' ? 2 : 1);
    return twice(call);
}

static ridge_status declare_logged(ridge_case *bench) {
    declare_buffers(bench);
    ridge_case_method(bench, RIDGE_METHOD(.baseline = "A", .fill = fill, .reference = twice));
    static const char *const names[] = {"A", "B", "C"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ridge_case_variant(bench, RIDGE_VARIANT(.name = names[i], .run = log_call, .data = (void *)names[i],
                                                .self_timed = true));
    }
    return RIDGE_OK;
}

static void rounds_are_balanced_so_that_drift_cancels(void **state) {
    outcome ran = run_on(NULL, declare_logged, NULL, NULL);
    /* The gate, a call each to warm up, six rounds, and the gate again. */
    assert_string_equal(call_log, "AABBCC"
                                  "ABC"
                                  "ABCCBAABCCBAABCCBAABCCBAABCCBAABCCBA"
                                  "AABBCC");
    assert_string_equal(set_log, "010101"
                                 "010"
                                 "101010101010101010101010101010101010"
                                 "010101");
    assert_float_equal(json_number_at(json_array_get(ran.rows, 1), "speedup"), 1, 1e-6);
    assert_string_equal(json_text_at(json_array_get(ran.rows, 1), "verdict"), "same");
    assert_float_equal(json_number_at(json_array_get(ran.rows, 2), "speedup"), 0.5, 1e-6);
    assert_string_equal(json_text_at(json_array_get(ran.rows, 2), "verdict"), "slower");
    arena_release(&ran.scope);
}

/* Plays a machine that runs at half speed for 5 ms after a pause. */
static ridge_status slow_after_a_pause(const ridge_call *call) {
    static const void *last_variant;
    static double woke;
    if (call->data != last_variant) {
        last_variant = call->data;
        woke = now_seconds();
    }
    call->figures[0] = (double)call->repeats * (now_seconds() - woke < 5e-3 ? 2e-3 : 1e-3);
    return twice(call);
}

static ridge_status declare_threaded_rivals(ridge_case *bench) {
    declare_buffers(bench);
    static const char *const names[] = {"own", "rival"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ridge_case_variant(bench, RIDGE_VARIANT(.name = names[i], .run = slow_after_a_pause,
                                                .data = (void *)names[i], .threads = 2 + (int32_t)i,
                                                .self_timed = true));
    }
    return RIDGE_OK;
}

static void waiting_for_threads_does_not_slow_the_next_variant(void **state) {
    outcome ran = run_on(NULL, declare_threaded_rivals, NULL, NULL);
    for (size_t i = 0; i < 2; i++) {
        assert_float_equal(json_number_at(json_array_get(ran.rows, i), "median_s"), 1e-3, 1e-9);
    }
    arena_release(&ran.scope);
}

typedef struct {
    int calls_left, calls_after, releases;
} countdown;

static ridge_status cancel_in_second_case(const ridge_call *call) {
    countdown *self = call->data;
    self->calls_after += self->calls_left == 0;
    bool is_second = ridge_case_integer(call->bench_case, "n", 1, 3) == 2;
    return is_second && --self->calls_left == 0 ? ridge_fail(RIDGE_CANCELLED, "stop") : twice(call);
}

static ridge_status count_release(const ridge_call *call) {
    ((countdown *)call->data)->releases++;
    return RIDGE_OK;
}

static ridge_status declare_cancelling(ridge_case *bench) {
    static const char *const names[] = {"one", "other"};
    declare_buffers(bench);
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        ridge_case_variant(bench, RIDGE_VARIANT(.name = names[i], .run = cancel_in_second_case,
                                                .data = ridge_case_data(bench), .prepare = twice,
                                                .release = count_release));
    }
    return RIDGE_OK;
}

static void a_callback_can_cancel_the_run(void **state) {
    static const ridge_axis axes[] = {{"n", "1,2,3"}, {0}};
    for (int calls = 3; calls < 100; calls *= 3) {
        countdown counts = {calls};
        outcome ran = run_on(NULL, declare_cancelling, axes, &counts);
        assert_int_equal(ran.status, RIDGE_CANCELLED);
        assert_false(ran.complete);
        assert_int_equal(json_array_size(ran.rows), 2);
        assert_int_equal(counts.calls_after, 0);
        assert_int_equal(counts.releases, 4);
        arena_release(&ran.scope);
    }
}

static ridge_status declare_mistaken(ridge_case *bench) {
    declare_buffers(bench);
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "good", .run = twice));
    ridge_case_variant(bench, ridge_case_data(bench));
    return RIDGE_OK;
}

static void mistakes_are_refused_by_name(void **state) {
    const struct {
        const ridge_variant *variant;
        const char *message;
    } mistakes[] = {{RIDGE_VARIANT(.name = "good", .run = twice), "two variants are called 'good'"},
                    {RIDGE_VARIANT(.name = "idle"), "needs either `run` or `worker`"},
                    {RIDGE_VARIANT(.run = twice), "a variant's name is NULL"},
                    {RIDGE_VARIANT(.name = "\xff", .run = twice), "must be UTF-8"},
                    {&(ridge_variant){.name = "bare", .run = twice}, "struct_size is 0"}};
    for (size_t i = 0; i < COUNT_OF(mistakes); i++) {
        assert_fails(run_on(NULL, declare_mistaken, NULL, (void *)mistakes[i].variant).status,
                     RIDGE_INVALID_ARGUMENT, mistakes[i].message);
    }
    assert_fails(run_on(NULL, NULL, NULL, NULL).status, RIDGE_INVALID_ARGUMENT,
                 "benchmarks[0]: declare is NULL");
    assert_fails(run_on("abacus", declare_logged, NULL, NULL).status, RIDGE_INVALID_ARGUMENT, "abacus");
    const ridge_axis empty[] = {{"n"}, {0}}, repeated[] = {{"n", "1"}, {"n", "2"}, {0}};
    assert_fails(run_on(NULL, declare_logged, empty, NULL).status, RIDGE_INVALID_ARGUMENT, "axis n needs");
    assert_fails(run_on(NULL, declare_logged, repeated, NULL).status, RIDGE_INVALID_ARGUMENT,
                 "two axes called 'n'");
}

typedef struct {
    double tolerance;
    const ridge_work *work;
    const char *message;
} claim;

static ridge_status declare_claim(ridge_case *bench) {
    const claim *stated = ridge_case_data(bench);
    ridge_case_output(bench, RIDGE_FLOAT32, 1);
    ridge_case_method(bench, RIDGE_METHOD(.relative_tolerance = stated->tolerance, .reference = twice));
    ridge_case_work(bench, stated->work);
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "never run", .run = twice));
    return RIDGE_OK;
}

static void impossible_tolerances_and_work_are_refused(void **state) {
    const claim claims[] = {{NAN, RIDGE_WORK(.bytes = 4), "relative_tolerance is nan"},
                            {INFINITY, RIDGE_WORK(.bytes = 4), "relative_tolerance is inf"},
                            {-1, RIDGE_WORK(.bytes = 4), "relative_tolerance is -1"},
                            {0, RIDGE_WORK(.flops = -2), "flops is -2"},
                            {0, RIDGE_WORK(.bytes = NAN), "bytes is nan"},
                            {0, RIDGE_WORK(.bytes = 4, .bytes_written = 8), "bytes_written is 8"}};
    for (size_t i = 0; i < COUNT_OF(claims); i++) {
        assert_fails(run_on(NULL, declare_claim, NULL, (void *)&claims[i]).status, RIDGE_INVALID_ARGUMENT,
                     claims[i].message);
    }
}

static void results_come_in_every_format(void **state) {
    const ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK("suite", "name", NULL, declare_logged), {0}};
    char *results = NULL, *text = NULL;
    assert_ok(ridge_bench_run(benchmarks, NULL, &results));
    static const char *const expected[][2] = {
        {"table", "suite/name on cpu"},    {"markdown", "### suite/name"}, {"csv", "suite,name,C,"},
        {"json", "\"format_version\": 1"}, {"gbench", "\"real_time\""},    {"html", "</html>"}};
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_ok(ridge_results_format(results, expected[i][0], &text));
        assert_non_null(strstr(text, expected[i][1]));
        free(text);
    }
    assert_fails(ridge_results_format(results, "pdf", &text), RIDGE_INVALID_ARGUMENT, "one of table,");
    assert_fails(ridge_results_format("[]", "table", &text), RIDGE_BAD_FILE, "not Ridge's results");
    free(results);
}

static void throttling_is_read_from_nvml(void **state) {
    void *nvml = dlopen(STAND_IN_NVML, RTLD_NOW);
    assert_non_null(nvml);
    unsigned long long *reasons = dlsym(nvml, "stand_in_reasons");
    arena scope = {0};
    const throttle_watch *watch = throttle_open("0000:01:00.0", &scope);
    if (!watch) {
        arena_release(&scope);
        skip(); /* The real library was loaded first. */
    }
    assert_null(throttle_open("0000:5E:00.0", &scope));
    assert_null(throttle_open("", &scope));
    char text[128];
    *reasons = 0x1 | 0x2; /* Idle, at clocks that were set. */
    throttle_explain(throttle_read(watch), text, sizeof text);
    assert_string_equal(text, "");
    *reasons = 0x4 | 0x20;
    throttle_explain(throttle_read(watch), text, sizeof text);
    assert_string_equal(text, "power cap, temperature");
    arena_release(&scope);
    assert_int_equal(*(int *)dlsym(nvml, "stand_in_sessions"), 0);
    dlclose(nvml);
}

static void ranks_share_out_gpus(void **state) {
    const struct {
        int64_t gpus, rank, ranks;
        bool all;
        unsigned taken;
    } cases[] = {{4, 0, 0, false, 0x1}, {4, 0, 0, true, 0xf},  {4, 2, 4, false, 0x4}, {4, 5, 8, false, 0x2},
                 {1, 3, 4, false, 0x1}, {8, 1, 2, true, 0xaa}, {2, 3, 4, true, 0x3}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        device_share share =
            devices_share(cases[i].gpus, cases[i].all,
                          (launch_place){.local_rank = cases[i].rank, .local_ranks = cases[i].ranks});
        unsigned taken = 0;
        for (int64_t gpu = share.first; gpu < cases[i].gpus; gpu += share.step) {
            taken |= 1U << gpu;
        }
        assert_int_equal(taken, cases[i].taken);
    }
}

/* On 24 cores, bound to nothing, to sockets of 12, and to 2 cores each, with the ranks dealt out in turn. */
static void no_two_ranks_get_one_core(void **state) {
    static const int64_t binding_sizes[] = {24, 12, 2};
    for (size_t i = 0; i < COUNT_OF(binding_sizes); i++) {
        int64_t cores = binding_sizes[i];
        for (int64_t ranks = 1; ranks <= 24; ranks++) {
            bool taken[24] = {false};
            for (int64_t rank = 0; rank < ranks; rank++) {
                core_share share =
                    ranks_share_cores(cores, 24, (launch_place){.local_rank = rank, .local_ranks = ranks});
                assert_true(share.first < share.end && share.end <= cores);
                for (int64_t core = share.first; core < share.end; core++) {
                    bool *slot = &taken[rank % (24 / cores) * cores + core];
                    assert_false(*slot);
                    *slot = true;
                }
            }
        }
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(throttling_is_read_from_nvml),
        cmocka_unit_test(a_case_sets_its_own_tolerance),
        cmocka_unit_test(work_in_place_is_restored_and_every_output_is_checked),
        cmocka_unit_test(work_on_an_untimed_stream_gets_no_time),
        cmocka_unit_test(rounds_are_balanced_so_that_drift_cancels),
        cmocka_unit_test(waiting_for_threads_does_not_slow_the_next_variant),
        cmocka_unit_test(a_callback_can_cancel_the_run),
        cmocka_unit_test(mistakes_are_refused_by_name),
        cmocka_unit_test(impossible_tolerances_and_work_are_refused),
        cmocka_unit_test(results_come_in_every_format),
        cmocka_unit_test(ranks_share_out_gpus),
        cmocka_unit_test(no_two_ranks_get_one_core),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
