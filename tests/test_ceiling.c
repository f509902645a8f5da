/* The arithmetic of ceilings, on rates that are planted in the store, and when rates are measured again. */
#include "support/testing.h"

#include "bench/ceiling.h"
#include "core/clock.h"
#include "support/devices.h"

#include <jansson.h>
#include <math.h>

/* Far below any processor's, so that a measured rate cannot be taken for one of these. */
static const double planted_rates[] = {
    [RIDGE_PROBE_READ] = 1000, [RIDGE_PROBE_WRITE] = 500, [RIDGE_PROBE_COPY] = 800, [RIDGE_PROBE_FMA] = 4000};
static const double planted_random_rate = 100;
static const double forever = 1e9;

typedef struct {
    rate_store store;
    ridge_context *context;
    ridge_memory_info info;
} fixture;

static int set_up(void **state) {
    fixture *self = *state = calloc(1, sizeof *self);
    self->context = test_context("cpu", 1);
    self->info = (ridge_memory_info)RIDGE_MEMORY_INFO_INIT;
    self->store.known = json_object();
    return ridge_memory_describe(self->context, &self->info);
}

static int tear_down(void **state) {
    fixture *self = *state;
    json_decref(self->store.known);
    ridge_context_destroy(self->context);
    free(self);
    return 0;
}

static ceiling find(fixture *self, const ceiling_demand *demand, double seconds) {
    ceiling found;
    assert_ok(ceiling_find(&self->store, self->context, demand, seconds, &found));
    return found;
}

typedef struct {
    int test, piece;
} rate_name;

static rate_name parse_name(const char *name) {
    char *rest = NULL;
    strtol(strchr(name, ' '), &rest, 10); /* The threads. */
    const int test = (int)strtol(rest, &rest, 10);
    strtoll(rest, &rest, 10); /* The bytes. */
    return (rate_name){test, (int)strtol(rest, NULL, 10)};
}

static void set_all(fixture *self, const char *key, double value) {
    const char *name = NULL;
    json_t *rate = NULL;
    json_object_foreach(self->store.known, name, rate) {
        json_object_set_new(rate, key, json_real(value));
    }
}

static json_t *rate_for(const fixture *self, ridge_probe_test test) {
    const char *name = NULL;
    json_t *rate = NULL;
    json_object_foreach(self->store.known, name, rate) {
        if (parse_name(name).test == (int)test) {
            return rate;
        }
    }
    return NULL;
}

/* Has the rates that `demand` needs measured, and then replaces them. */
static void plant_rates(fixture *self, const ceiling_demand *demand) {
    find(self, demand, forever);
    const char *name = NULL;
    json_t *rate = NULL;
    json_object_foreach(self->store.known, name, rate) {
        const rate_name key = parse_name(name);
        json_object_set_new(rate, "per_second",
                            json_real(key.piece ? planted_random_rate : planted_rates[key.test]));
    }
    set_all(self, "due", now_seconds() + forever);
}

static ceiling_demand demand_for(double read, double written, double flops, double working_set) {
    return (ceiling_demand){
        {.bytes = read + written, .bytes_written = written, .flops = flops}, working_set, working_set};
}

static void expect(fixture *self, ceiling_demand demand, const char *name, double seconds) {
    plant_rates(self, &demand);
    ceiling found = find(self, &demand, forever);
    assert_string_equal(found.name, name);
    assert_float_equal(found.seconds, seconds, 1e-6);
    assert_float_equal(found.flops_per_second, 4000, 0);
}

static void the_longest_time_binds(void **state) {
    fixture *self = *state;
    double small = 16 << 10;
    expect(self, demand_for(2000, 0, 0, small), "L1", 2);
    expect(self, demand_for(0, 2000, 0, small), "L1", 4);
    expect(self, demand_for(1000, 1000, 0, small), "L1", 2.5);
    expect(self, demand_for(1000, 3000, 0, small), "L1", 6); /* The writes alone. */
    expect(self, demand_for(3000, 1000, 0, small), "L1", 4); /* All the bytes at the best rate. */
    expect(self, demand_for(2000, 0, 7000, small), "L1", 2);
    expect(self, demand_for(2000, 0, 12000, small), "arithmetic", 3);
    expect(self, demand_for(0, 0, 12000, 0), "arithmetic", 3);

    ceiling_demand both = demand_for(2000, 0, 12000, small);
    assert_string_equal(find(self, &both, forever).memory_name, "L1");
    assert_float_equal(find(self, &both, forever).memory_seconds, 2, 1e-6);
    ceiling_demand nothing = demand_for(0, 0, 0, small);
    assert_null(find(self, &nothing, forever).name);
}

static void the_working_set_chooses_the_level(void **state) {
    fixture *self = *state;
    expect(self, demand_for(2000, 0, 0, 1), "L1", 2);
    expect(self, demand_for(2000, 0, 0, (double)self->info.cache_bytes[1]), "L2", 2);
    expect(self, demand_for(2000, 0, 0, INFINITY), "DRAM", 2);
}

static void a_level_has_one_rate_from_well_inside_it(void **state) {
    fixture *self = *state;
    for (int level = 1; level < 3 && self->info.cache_bytes[level] >= 4 * self->info.cache_bytes[level - 1];
         level++) {
        const int64_t capacity = self->info.cache_bytes[level], below = self->info.cache_bytes[level - 1];
        assert_in_range(size_within_cache(&self->info, level), below + 1, capacity / 2);
        ceiling_demand demand = demand_for(2000, 0, 0, (double)capacity);
        find(self, &demand, forever);
        const size_t rates = json_object_size(self->store.known);
        demand.working_set = (double)below + 1;
        find(self, &demand, forever);
        assert_int_equal(json_object_size(self->store.known), rates);
    }
}

static void a_call_that_beats_its_level_is_held_to_a_cache_that_nearly_holds_it(void **state) {
    fixture *self = *state;
    const ceiling_demand demand = demand_for(2000, 0, 0, 1.5 * (double)self->info.cache_bytes[0]);
    plant_rates(self, &demand);
    assert_string_equal(find(self, &demand, 2).name, "L2");
    assert_string_equal(find(self, &demand, 1).name, "L1");
}

static void random_reads_count_pieces_beyond_the_private_caches(void **state) {
    fixture *self = *state;
    ceiling_demand demand = demand_for(2000, 0, 0, 16 << 10);
    demand.work.random_bytes = 10 * 41;
    demand.work.random_piece = 41;
    expect(self, demand, "L1", 2);
    demand.random_set = 3 * (double)self->info.cache_bytes[1];
    expect(self, demand, "random", 10 * 40 / planted_random_rate);
}

static void a_rate_is_measured_again_before_a_row_is_suspect(void **state) {
    fixture *self = *state;
    ceiling_demand demand = demand_for(2000, 0, 0, 16 << 10);
    plant_rates(self, &demand);
    assert_float_equal(find(self, &demand, 2).seconds, 2, 1e-6);
    ceiling found = find(self, &demand, 1);
    assert_true(found.seconds < 0.01);
    assert_false(ceiling_is_suspect(&found, 1));

    /* No measurement excuses this one, and measuring stops. */
    found = find(self, &demand, 1e-15);
    assert_true(ceiling_is_suspect(&found, 1e-15));
    assert_in_range(json_integer_at(rate_for(self, RIDGE_PROBE_READ), "measurements"), 2, 20);
    assert_int_equal(json_integer_at(rate_for(self, RIDGE_PROBE_FMA), "measurements"),
                     1); /* Never in doubt. */
}

static void measuring_again_can_only_raise_a_rate(void **state) {
    fixture *self = *state;
    const ceiling_demand demand = demand_for(0, 0, 1e6, 0);
    plant_rates(self, &demand);
    self->store.launch++;
    assert_true(find(self, &demand, forever).flops_per_second > 1e6);
    set_all(self, "per_second", 1e30);
    set_all(self, "due", 0);
    assert_true(find(self, &demand, forever).flops_per_second == 1e30);
    assert_int_equal(json_integer_at(rate_for(self, RIDGE_PROBE_FMA), "measurements"), 3);
}

static void the_final_rates_stand_whatever_a_row_did(void **state) {
    fixture *self = *state;
    const ceiling_demand demand = demand_for(0, 0, 4000, 0);
    plant_rates(self, &demand);
    set_all(self, "due", 0);
    self->store.is_final = true;
    assert_float_equal(find(self, &demand, 1e-9).seconds, 1, 1e-6);
}

static void each_count_of_threads_has_its_own_rates(void **state) {
    fixture *self = *state;
    ceiling_demand demand = demand_for(0, 0, 4000, 0);
    plant_rates(self, &demand);
    for (int32_t threads = 1; threads <= 2; threads++) {
        ridge_context *plain = test_context("reference", threads);
        ceiling found;
        assert_ok(ceiling_find(&self->store, plain, &demand, forever, &found));
        assert_true((found.seconds == 1) == (threads == 1));
        ridge_context_destroy(plain);
    }
}

enum { PARTS = 5 };

/* Part 1 is always slow. Part 2 is slow in most rounds, part 3 only at first, and part 4 is large. */
static ridge_status claim_times(const ridge_call *call) {
    int *calls = call->data;
    const double seconds[] = {0.06, 0.01, 0.0125, *calls % 6 < 3 ? 0.02 : 0.01, *calls < 10 ? 0.02 : 0.01,
                              0.02};
    memcpy(call->figures, seconds, sizeof seconds);
    *(int64_t *)call->outputs[0] = 0;
    ++*calls;
    return RIDGE_OK;
}

static ridge_status expect_zero(const ridge_call *call) {
    *(int64_t *)call->outputs[0] = 0;
    return RIDGE_OK;
}

static ridge_status declare_boastful(ridge_case *bench) {
    static const double chunk_bytes[PARTS] = {1e15, 1e15, 1e15, 1e15, 2e15};
    ridge_case_output(bench, RIDGE_INT64, 1);
    ridge_case_method(bench, RIDGE_METHOD(.reference = expect_zero));
    ridge_case_work(bench, RIDGE_WORK(.bytes = 6e15, .working_set = 16 << 10, .is_estimate = true));
    ridge_case_variant(bench,
                       RIDGE_VARIANT(.name = "boastful", .run = claim_times,
                                     .data = ridge_case_allocate(bench, sizeof(int)), .self_timed = true,
                                     .chunk_count = PARTS, .chunk_bytes = chunk_bytes));
    return RIDGE_OK;
}

static void rows_say_what_is_suspect_and_which_chunks_stay_slow(void **unused) {
    const ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK("suite", "name", NULL, declare_boastful), {0}};
    ridge_bench_options options = RIDGE_BENCH_OPTIONS_INIT;
    options.seconds = 1e-9;
    char *text = NULL;
    assert_ok(ridge_bench_run(benchmarks, &options, &text));
    json_t *results = json_loads(text, 0, NULL);
    const json_t *rows = json_object_get(results, "results");
    assert_int_equal(json_array_size(rows), 1 + PARTS);
    for (size_t i = 0; i <= PARTS; i++) {
        const json_t *row = json_array_get(rows, i);
        assert_string_equal(json_string_value(json_object_get(row, "ceiling")), "L1");
        assert_true(json_is_true(json_object_get(row, "suspect")));
        assert_int_equal(json_is_true(json_object_get(row, "slow")), i == 2);
    }
    json_decref(results);
    free(text);
}

static void a_small_l3_is_not_measured_inside_many_l2s(void **state) {
    const int64_t mib = 1 << 20;
    const ridge_memory_info server = {
        .cache_bytes = {mib / 2, 16 * mib, 55 * mib / 2}, .is_host_memory = true, .processors = 16};
    assert_int_equal(size_within_cache(&server, 2), 24 * mib);
    assert_int_equal(size_within_cache(&server, 1), 8 * mib);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test_setup_teardown(the_longest_time_binds, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_working_set_chooses_the_level, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_level_has_one_rate_from_well_inside_it, set_up, tear_down),
        cmocka_unit_test_setup_teardown(a_call_that_beats_its_level_is_held_to_a_cache_that_nearly_holds_it,
                                        set_up, tear_down),
        cmocka_unit_test_setup_teardown(random_reads_count_pieces_beyond_the_private_caches, set_up,
                                        tear_down),
        cmocka_unit_test_setup_teardown(a_rate_is_measured_again_before_a_row_is_suspect, set_up, tear_down),
        cmocka_unit_test_setup_teardown(measuring_again_can_only_raise_a_rate, set_up, tear_down),
        cmocka_unit_test_setup_teardown(the_final_rates_stand_whatever_a_row_did, set_up, tear_down),
        cmocka_unit_test_setup_teardown(each_count_of_threads_has_its_own_rates, set_up, tear_down),
        cmocka_unit_test(a_small_l3_is_not_measured_inside_many_l2s),
        cmocka_unit_test(rows_say_what_is_suspect_and_which_chunks_stay_slow),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
