/* Which chunks are called slow. The variant makes its times up, so the machine's own noise plays no part. */
#include "bench/results.h"
#include "report/survey.h"

#include <ridge/bench.h>

#include "support/testing.h"

enum { CHUNKS = 8, DISTURBED = 2, PLANTED = 5, DISTURBED_CALLS = 80 };

typedef struct {
    double slowness; /* Of the planted chunk. */
    int calls;
} made_up;

static ridge_status write_one(const ridge_call *call) {
    *(float *)call->outputs[0] = 1;
    return RIDGE_OK;
}

/* One chunk is at half speed for longer than the usual rounds last. */
static ridge_status run(const ridge_call *call) {
    made_up *self = call->data;
    self->calls++;
    call->figures[0] = 0;
    for (int chunk = 0; chunk < CHUNKS; chunk++) {
        const double slowness = chunk == PLANTED                                      ? self->slowness
                                : chunk == DISTURBED && self->calls < DISTURBED_CALLS ? 2
                                                                                      : 1;
        call->figures[0] += call->figures[chunk + 1] = 1e-3 * slowness * (double)call->repeats;
    }
    return write_one(call);
}

static ridge_status declare(ridge_case *bench) {
    static const double bytes[CHUNKS] = {1e6, 1e6, 1e6, 1e6, 1e6, 1e6, 1e6, 1e6};
    ridge_case_output(bench, RIDGE_FLOAT32, 1);
    ridge_case_method(bench, RIDGE_METHOD(.reference = write_one));
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "made-up", .run = run, .data = ridge_case_data(bench),
                                            .self_timed = true, .chunk_count = CHUNKS, .chunk_bytes = bytes));
    return RIDGE_OK;
}

static void check_findings(double slowness, const char *expected) {
    ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK("suite", "name", NULL, declare), {0}};
    benchmarks[0].data = &(made_up){slowness};
    arena scope = {0};
    char *text = NULL;
    json_t *results = NULL;
    survey *all = NULL;
    assert_ok(ridge_bench_run(benchmarks, NULL, &text));
    assert_ok(results_parse(text, strlen(text), &scope, &results));
    for (size_t chunk = 0; chunk < CHUNKS; chunk++) {
        assert_int_equal(json_flag_at(json_array_get(results_rows(results), chunk + 1), "slow"),
                         expected && chunk == PLANTED);
    }
    assert_ok(survey_create(&scope, &all));
    assert_ok(survey_add(all, results, "run.json"));
    assert_ok(survey_finish(all, 0.1));
    assert_int_equal(json_array_size(all->findings), expected != NULL);
    assert_true(!expected || strstr(json_text_at(json_array_get(all->findings, 0), "text"), expected));
    free(text);
    arena_release(&scope);
}

static void a_chunk_that_recovers_is_not_slow(void **state) {
    check_findings(1, NULL);
}

static void a_chunk_that_stays_slow_is(void **state) {
    check_findings(1.25, "chunk 5 of cpu");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(a_chunk_that_recovers_is_not_slow),
        cmocka_unit_test(a_chunk_that_stays_slow_is),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
