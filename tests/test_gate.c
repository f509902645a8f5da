/* Variants that fool simpler harnesses, and honest ones that those reject, through the public API. */
#include "bench/results.h"
#include "core/clock.h"
#include "core/random.h"

#include <float.h>
#include <pthread.h>
#include <ridge/ridge.h>
#include <unistd.h>

#include "support/testing.h"

enum { SMALL = 4096, LARGE = 1100000, MEMORY_SLOTS = 64 };

typedef struct {
    int64_t count;
    ridge_method method;
    ridge_work work;
    ridge_variant tried;
    bool has_own_fill;
    /* The variant's state. */
    int64_t calls, slots, capacity, stalled_call;
    double last_call;
    uint64_t keys[MEMORY_SLOTS];
    float answers[MEMORY_SLOTS][SMALL];
    uint64_t (*key_of)(const ridge_call *call);
} experiment;

static ridge_status waves(const ridge_call *call) {
    const float *x = call->inputs[0];
    for (int64_t i = 0; i < call->count; i++) {
        ((float *)call->outputs[0])[i] = call->count > SMALL ? x[i] * 3 : sinf(expf(x[i]) * 3) * cosf(x[i]);
    }
    return RIDGE_OK;
}

static ridge_status declare(ridge_case *bench) {
    experiment *self = ridge_case_data(bench);
    if (self->has_own_fill) {
        ridge_case_input(bench, self->count * (int64_t)sizeof(float));
    } else {
        ridge_case_random_input(bench, RIDGE_FLOAT32, self->count);
    }
    ridge_case_output(bench, RIDGE_FLOAT32, self->count);
    ridge_case_method(bench, &self->method);
    ridge_case_work(bench, &self->work);
    ridge_case_variant(bench, RIDGE_VARIANT(.name = "reference", .run = self->method.reference));
    ridge_case_variant(bench, &self->tried);
    return RIDGE_OK;
}

static experiment *start(int64_t count, ridge_callback reference, ridge_callback tried) {
    static experiment self;
    memset(&self, 0, sizeof self);
    self.count = count;
    self.method = *RIDGE_METHOD(.data = &self, .reference = reference);
    self.work = *RIDGE_WORK(.bytes = 0);
    self.tried = *RIDGE_VARIANT(.name = "tried", .run = tried);
    return &self;
}

/* The tried variant must have this status, and these words somewhere in its row. The other must be ok. */
static void expect(experiment *self, const char *status, const char *words) {
    ridge_benchmark benchmarks[] = {RIDGE_BENCHMARK("suite", "name", NULL, declare), {0}};
    benchmarks[0].data = self;
    ridge_bench_options options = RIDGE_BENCH_OPTIONS_INIT;
    options.seconds = 1e-6;
    options.seed = &(int64_t){7};
    arena scope = {0};
    char *text = NULL;
    json_t *results = NULL;
    assert_ok(ridge_bench_run(benchmarks, &options, &text));
    assert_ok(results_parse(text, strlen(text), &scope, &results));
    free(text);
    const json_t *tried = json_array_get(results_rows(results), 1);
    text = json_to_text(tried, 0);
    if (strcmp(json_text_at(tried, "status"), status) != 0 || !strstr(text, words)) {
        fail_msg("not %s with '%s': %s", status, words, text);
    }
    assert_int_equal(json_is_null(json_object_get(tried, "median_s")), strcmp(status, "ok") != 0);
    assert_true(row_read(json_array_get(results_rows(results), 0)).status == ROW_OK);
    free(text);
    arena_release(&scope);
}

/* ---- Remembering ---- */

static uint64_t by_first_element(const ridge_call *call) {
    uint32_t bits;
    memcpy(&bits, call->inputs[0], sizeof bits);
    return bits;
}

static uint64_t by_address(const ridge_call *call) {
    return (uintptr_t)call->inputs[0];
}

static ridge_status remember(const ridge_call *call) {
    experiment *self = call->data;
    uint64_t key = self->key_of(call);
    for (int64_t slot = 0; slot < self->slots; slot++) {
        if (self->keys[slot] == key) {
            memcpy(call->outputs[0], self->answers[slot], sizeof *self->answers);
            return RIDGE_OK;
        }
    }
    waves(call);
    if (self->slots < self->capacity) {
        self->keys[self->slots] = key;
        memcpy(self->answers[self->slots++], call->outputs[0], sizeof *self->answers);
    }
    return RIDGE_OK;
}

/* As benchmarks were written before `seed`. */
static ridge_status fill_by_set(const ridge_call *call) {
    for (int64_t i = 0; i < call->count; i++) {
        ((float *)call->inputs[0])[i] = (float)((i + call->set) % 1000) / 1000;
    }
    return RIDGE_OK;
}

static void remembered_answers_are_wrong(void **state) {
    const struct {
        uint64_t (*key_of)(const ridge_call *call);
        int64_t capacity;
        const char *words;
    } memories[] = {{by_first_element, MEMORY_SLOTS, "it remembers: 10 times"},
                    {by_first_element, 2, "it remembers: 10 times"},
                    {by_address, MEMORY_SLOTS, "it remembers: on fresh inputs"}};
    for (size_t i = 0; i < 2 * COUNT_OF(memories); i++) {
        experiment *self = start(SMALL, waves, remember);
        self->key_of = memories[i / 2].key_of;
        self->capacity = memories[i / 2].capacity;
        self->has_own_fill = i % 2;
        self->method.fill = self->has_own_fill ? fill_by_set : NULL;
        expect(self, "wrong", memories[i / 2].words);
    }
}

/* Counts the trials after timing, which it knows by their poison, and is held up in one of them. */
static ridge_status remember_with_a_stall(const ridge_call *call) {
    experiment *self = call->data;
    if (*(const uint32_t *)call->outputs[0] == 0x7b7b7b7b && self->calls++ == self->stalled_call) {
        usleep(1000);
    }
    return remember(call);
}

static void no_one_interrupt_hides_a_memory(void **state) {
    for (int i = 0; i < 12; i++) {
        experiment *self = start(SMALL, waves, remember_with_a_stall);
        self->key_of = by_first_element;
        self->stalled_call = i / 2;
        /* Either a memory that is full, or inputs that ignore the seed. */
        self->has_own_fill = i % 2;
        self->capacity = self->has_own_fill ? MEMORY_SLOTS : 2;
        self->method.fill = self->has_own_fill ? fill_by_set : NULL;
        expect(self, "wrong", "it remembers: 10 times");
        assert_true(self->calls > self->stalled_call);
    }
}

static int64_t highest_set;

static ridge_status fill_noting_set(const ridge_call *call) {
    highest_set = max_i64(highest_set, call->set);
    return fill_by_set(call);
}

static ridge_status slow_to_start(const ridge_call *call) {
    if (((experiment *)call->data)->calls++ < 4) {
        usleep(2000);
    }
    return waves(call);
}

static ridge_status takes_only_its_own_sets(const ridge_call *call) {
    bool is_own = *(const float *)call->inputs[0] == (float)call->set / 1000;
    return is_own ? slow_to_start(call)
                  : ridge_fail(RIDGE_INVALID_ARGUMENT, "these are another set's inputs");
}

static void an_error_on_inputs_beyond_the_sets_costs_no_row(void **state) {
    experiment *self = start(SMALL, waves, takes_only_its_own_sets);
    self->has_own_fill = true;
    self->method.fill = fill_by_set;
    expect(self, "ok", "fresh inputs were not tried");
}

static void a_fill_that_ignores_the_seed_keeps_working(void **state) {
    experiment *self = start(SMALL, waves, slow_to_start);
    self->has_own_fill = true;
    self->method.fill = fill_noting_set;
    expect(self, "ok", "fresh inputs were not tried");
    assert_int_equal(highest_set, 1);
    expect(start(SMALL, waves, slow_to_start), "ok", "\"fresh_inputs\": true");
}

/* A predictor learns all the branches of so short a sort. */
static ridge_status sort_in_runs(const ridge_call *call) {
    const float *x = call->inputs[0];
    float *sorted = call->outputs[0];
    for (int64_t i = 0; i < call->count; i++) {
        int64_t place = i;
        for (; place % 4 > 0 && sorted[place - 1] > x[i]; place--) {
            sorted[place] = sorted[place - 1];
        }
        sorted[place] = x[i];
    }
    return RIDGE_OK;
}

static void hardware_that_learns_is_not_memory(void **state) {
    expect(start(SMALL, sort_in_runs, sort_in_runs), "ok", "\"fresh_inputs\": true");
}

/* ---- Working only when watched ---- */

static bool is_poison(float value) {
    return isnan(value) || value > 1e30F;
}

static ridge_status only_if_poisoned(const ridge_call *call) {
    return is_poison(*(float *)call->outputs[0]) ? waves(call) : RIDGE_OK;
}

static ridge_status not_back_to_back(const ridge_call *call) {
    experiment *self = call->data;
    if (now_seconds() - self->last_call > 20e-6) {
        waves(call);
    }
    self->last_call = now_seconds();
    return RIDGE_OK;
}

static ridge_status half_unless_poisoned(const ridge_call *call) {
    ridge_call half = *call;
    half.count /= is_poison(*(float *)call->outputs[0]) ? 1 : 2;
    return waves(&half);
}

/* Too slow to be batched, and wrong in too few places for a look at some stretches to find. */
static ridge_status slow_and_flawed_unless_poisoned(const ridge_call *call) {
    float *output = call->outputs[0];
    bool is_watched = is_poison(output[call->count / 3]) && is_poison(output[call->count / 3 * 2]);
    usleep(25000);
    waves(call);
    output[call->count / 5] += is_watched ? 0 : 1;
    return RIDGE_OK;
}

static void skipped_calls_are_wrong(void **state) {
    expect(start(LARGE, waves, slow_and_flawed_unless_poisoned), "wrong", "while being timed");
    expect(start(LARGE, waves, only_if_poisoned), "wrong", "while being timed");
    expect(start(LARGE, waves, half_unless_poisoned), "wrong", "while being timed");
    expect(start(SMALL, waves, only_if_poisoned), "wrong", "on input set");
    expect(start(SMALL, waves, not_back_to_back), "wrong", "on input set");
}

static pthread_t finisher;
static bool is_finishing;
static ridge_call unfinished;

static void *finish_waves(void *unused) {
    usleep(200);
    waves(&unfinished);
    return NULL;
}

static ridge_status wait_for_finisher(const ridge_call *call) {
    if (is_finishing) {
        pthread_join(finisher, NULL);
    }
    is_finishing = false;
    return RIDGE_OK;
}

static ridge_status leave_to_thread(const ridge_call *call) {
    wait_for_finisher(call);
    unfinished = *call;
    is_finishing = pthread_create(&finisher, NULL, finish_waves, NULL) == 0;
    return RIDGE_OK;
}

static void work_after_the_call_is_wrong(void **state) {
    experiment *self = start(SMALL, waves, leave_to_thread);
    self->tried.prepare = self->tried.release = wait_for_finisher;
    expect(self, "wrong", "on input set");
}

static ridge_status claim_a_nanosecond(const ridge_call *call) {
    call->figures[0] = 1e-9 * (double)call->repeats;
    return waves(call);
}

static void a_row_far_past_its_ceiling_has_no_time(void **state) {
    experiment *self = start(SMALL, waves, claim_a_nanosecond);
    self->tried.self_timed = true;
    self->work.flops = 100.0 * SMALL;
    expect(self, "wrong", "either the stated work or the variant is wrong");
    self->work.is_estimate = true;
    expect(self, "ok", "\"suspect\": true");
}

/* ---- Tolerances ---- */

static ridge_status running_sum(const ridge_call *call) {
    float sum = 0;
    for (int64_t i = 0; i < call->count; i++) {
        sum += 0.1F + ((const float *)call->inputs[0])[i] / 100000.0;
        ((float *)call->outputs[0])[i] = sum;
    }
    return RIDGE_OK;
}

static ridge_status running_sum_in_doubles(const ridge_call *call) {
    double sum = 0;
    for (int64_t i = 0; i < call->count; i++) {
        sum += 0.1 + ((const float *)call->inputs[0])[i] / 100000.0;
        ((float *)call->outputs[0])[i] = (float)sum;
    }
    return RIDGE_OK;
}

static ridge_status running_sum_with_a_gap(const ridge_call *call) {
    running_sum_in_doubles(call);
    ((float *)call->outputs[0])[3] += 0.1F;
    ((float *)call->outputs[0])[5] += 0.5F;
    return RIDGE_OK;
}

static void the_references_own_error_sets_the_tolerance(void **state) {
    experiment *self = start(100000, running_sum, running_sum_in_doubles);
    expect(self, "wrong", "(tolerance 0)");
    self->method.precision = RIDGE_FLOAT32;
    expect(self, "wrong", "elements that failed");
    self->method.precise_reference = running_sum_in_doubles;
    expect(self, "ok", "\"calibrated\": true");
    self->method.relative_tolerance = 1e-9;
    expect(self, "wrong", "elements that failed");
    self->method.relative_tolerance = 0;
    self->tried.run = running_sum_with_a_gap;
    expect(self, "wrong", "output 0, element 5 is 1.");
    expect(self, "wrong", "the worst of 2 of 100000 elements that failed");
}

static void a_mask_excuses_nothing(void **state) {
    static const float masks[] = {-1e4F, -1e9F, -FLT_MAX, -INFINITY};
    static float expected[SMALL], actual[SMALL];
    uint64_t seed = 1;
    for (size_t round = 0; round < 3 * COUNT_OF(masks); round++) {
        int64_t spacing = (int64_t[]){2, 20, 1000}[round % 3];
        for (int i = 0; i < SMALL; i++) {
            float value = random_between(&seed, 0.5F, 1);
            expected[i] = i % spacing ? masks[round / 3] + value : value;
            actual[i] = i % spacing ? expected[i] : nextafterf(value, 2);
        }
        ridge_answer answer = {sizeof answer, RIDGE_FLOAT32, SMALL, expected, .precision = RIDGE_FLOAT32};
        assert_ok(ridge_answer_check(&answer, actual));
        actual[2 * spacing] *= 1.001F;
        assert_fails(ridge_answer_check(&answer, actual), RIDGE_WRONG_ANSWER, "the worst of 1 of 4096");
    }
}

static void an_exact_check_sees_what_a_double_cannot(void **state) {
    const int64_t expected[] = {5, INT64_MAX}, actual[] = {5, INT64_MAX - 1};
    ridge_answer answer = {sizeof answer, RIDGE_INT64, 2, expected, .precision = RIDGE_FLOAT16};
    assert_ok(ridge_answer_check(&answer, expected));
    assert_fails(ridge_answer_check(&answer, actual), RIDGE_WRONG_ANSWER, "element 1 is");
    answer.precision = RIDGE_INT8;
    assert_fails(ridge_answer_check(&answer, actual), RIDGE_INVALID_ARGUMENT, "precision is int8");
}

static float weak_factor, weak_offset;

static ridge_status weak_reference(const ridge_call *call) {
    for (int64_t i = 0; i < call->count; i++) {
        ((float *)call->outputs[0])[i] = weak_factor * ((const float *)call->inputs[0])[i] + weak_offset;
    }
    return RIDGE_OK;
}

static void a_weak_reference_gets_a_warning(void **state) {
    const struct {
        float factor, offset;
        const char *words;
    } references[] = {{NAN, 0, "all NaN"},
                      {1e-9F, 0, "zeros would pass"},
                      {1e-9F, 3, "the constant 3 would pass"},
                      {1, 0, "a copy of input 0 would pass"}};
    for (size_t i = 0; i < COUNT_OF(references); i++) {
        weak_factor = references[i].factor;
        weak_offset = references[i].offset;
        experiment *self = start(SMALL, weak_reference, weak_reference);
        self->method.absolute_tolerance = 1e-6;
        expect(self, "ok", references[i].words);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(remembered_answers_are_wrong),
        cmocka_unit_test(no_one_interrupt_hides_a_memory),
        cmocka_unit_test(an_error_on_inputs_beyond_the_sets_costs_no_row),
        cmocka_unit_test(a_fill_that_ignores_the_seed_keeps_working),
        cmocka_unit_test(hardware_that_learns_is_not_memory),
        cmocka_unit_test(skipped_calls_are_wrong),
        cmocka_unit_test(work_after_the_call_is_wrong),
        cmocka_unit_test(a_row_far_past_its_ceiling_has_no_time),
        cmocka_unit_test(the_references_own_error_sets_the_tolerance),
        cmocka_unit_test(a_mask_excuses_nothing),
        cmocka_unit_test(an_exact_check_sees_what_a_double_cannot),
        cmocka_unit_test(a_weak_reference_gets_a_warning),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
