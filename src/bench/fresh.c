/* Timings repeat their inputs, so a variant that remembers answers would be timed at looking them up. After
 * the timings, the last set of inputs is therefore *renewed*: it gets contents that were never seen, at the
 * same addresses. A variant that remembers by address then gives its old answer. One that remembers by
 * content is right, but its first call takes far longer than its second.
 *
 * An honest first call is slower too, since the hardware learns. So a *gap* between the two only makes a
 * suspect. A suspect is tried on many more renewals with hardware that has been made to forget, and is wrong
 * if the gap stays. */
#include "bench/fresh.h"

#include "bench/answers.h"
#include "bench/buffers.h"
#include "bench/expiry.h"
#include "bench/gate.h"
#include "bench/windows.h"
#include "core/clock.h"

#include <math.h>

static const double suspect_gap = 2.5, guilty_gap = 1.5;
/* A gap below this may be only the clock's step. */
static const double least_gap_seconds = 300e-9;

/* A suspect is wrong after this many gaps, and cleared after this many renewals without one. */
enum { RENEWALS_FOR_ALL = 2, GAPS_IF_GUILTY = 10, MISSES_IF_CLEARED = 3 };

typedef struct {
    bool is_tried; /* On the present renewal. */
    bool is_suspect;
    int gaps, misses;
    double smallest_gap;
    double longest_trial; /* The seconds from a first call to a second. */
} record;

typedef struct {
    ridge_case *bench_case;
    int64_t set;
    fill_source source;
    bool has_answers; /* For the present renewal. */
    bool is_stuck;    /* The reference or the inputs are not usable. */
    record records[MAX_VARIANTS];
} hearing;

static bool is_gap(double first, double later, double ratio) {
    return first > ratio * later + least_gap_seconds;
}

/* The gate's first trial of the last set was a first sight too. It is one sample, and may include a warm-up.
 */
static bool was_slow_at_first(const case_variant *variant) {
    return is_gap(variant->first_sight_seconds, variant->familiar_seconds, suspect_gap);
}

/* The reference runs only after the first variant has. The two may be one function, and the reference would
 * then teach the variant its answer. */
static ridge_status await_answers(hearing *self) {
    ridge_status status = self->has_answers ? RIDGE_OK : answers_compute(self->bench_case, self->set);
    self->has_answers = true;
    self->is_stuck |= status != RIDGE_OK;
    return status;
}

static ridge_status judge_first_sight(hearing *self, case_variant *variant, const trial *plan) {
    uint64_t answer_before = variant->last_answer;
    variant->last_answer = windows_digest(self->bench_case);
    ridge_status status = gate_judge(self->bench_case, variant, plan);
    if (status != RIDGE_WRONG_ANSWER) {
        return status;
    }
    if (variant->last_answer == answer_before) {
        prefix_message("it remembers: on fresh inputs at the same addresses it gave its old answer");
    } else if (self->source == FILL_BEYOND_SETS) {
        self->is_stuck = true; /* Inputs beyond the sets need not be valid. */
        return RIDGE_OK;
    } else {
        prefix_message("on fresh inputs, for which it can remember no answer");
    }
    return status;
}

static ridge_status try_again(hearing *self, case_variant *variant, trial plan, int64_t set,
                              double *seconds) {
    plan.set = set;
    TRY(gate_call(self->bench_case, variant, &plan));
    *seconds = fmin(*seconds, plan.seconds);
    TRY_IN(gate_judge(self->bench_case, variant, &plan), "after fresh inputs, on input set %" PRId64, set);
    return RIDGE_OK;
}

/* One interrupt in the gate's trial after timing would hide a gap. So where the timings show one and that
 * trial does not, it is repeated, after the same set as before. */
static ridge_status retime_familiar(hearing *self, case_variant *variant) {
    if (was_slow_at_first(variant) ||
        !is_gap(variant->first_sight_seconds, variant->call_seconds, suspect_gap)) {
        return RIDGE_OK;
    }
    trial plan = {.pass = AFTER_TIMING};
    for (plan.set = self->set - 1; plan.set <= self->set; plan.set++) {
        TRY(gate_trial(self->bench_case, variant, &plan));
    }
    variant->familiar_seconds = fmin(variant->familiar_seconds, plan.seconds);
    return RIDGE_OK;
}

static ridge_status weigh(record *kept, double first, double later) {
    if (!kept->is_suspect) {
        kept->is_suspect = is_gap(first, later, suspect_gap);
    } else if (is_gap(first, later, guilty_gap)) {
        kept->smallest_gap = kept->gaps++ ? fmin(kept->smallest_gap, first / later) : first / later;
    } else {
        kept->is_suspect = ++kept->misses < MISSES_IF_CLEARED;
    }
    return kept->gaps < GAPS_IF_GUILTY ? RIDGE_OK
                                       : fail(RIDGE_WRONG_ANSWER,
                                              "it remembers: %d times, its first call on fresh inputs took "
                                              "at least %.3g times as long "
                                              "as a call on inputs that it had seen",
                                              kept->gaps, kept->smallest_gap);
}

static ridge_status try_variant(hearing *self, case_variant *variant, record *kept) {
    trial first = {self->set, AFTER_TIMING, .is_led = variant->call_seconds < LONG_CALL_SECONDS,
                   .is_forgetful = kept->is_suspect};
    const double started = now_seconds();
    ridge_status status = gate_call(self->bench_case, variant, &first);
    if (status != RIDGE_OK && status != RIDGE_CANCELLED && self->source == FILL_BEYOND_SETS) {
        self->is_stuck = true; /* A variant may refuse such inputs, as it may get them wrong. */
        return RIDGE_OK;
    }
    TRY_IN(status, "on fresh inputs");
    status = await_answers(self);
    TRY(status == RIDGE_CANCELLED ? status : RIDGE_OK);
    TRY(self->is_stuck ? RIDGE_OK : judge_first_sight(self, variant, &first));
    if (self->is_stuck) {
        return RIDGE_OK;
    }
    variant->saw_fresh_inputs |= self->source == FILL_WITH_NEW_SEED;
    double later = INFINITY;
    TRY(try_again(self, variant, first, self->set, &later));
    kept->longest_trial = fmax(kept->longest_trial, now_seconds() - started);
    /* A variant whose store of answers is full learns nothing new, but still remembers set 0. That set may
     * just be less work, so only a variant that was slow at first is tried on it.
     */
    if (was_slow_at_first(variant)) {
        TRY(try_again(self, variant, first, 0, &later));
    }
    return weigh(kept, first.seconds, later);
}

/* Returns whether any variant is to be tried on renewal `number`. */
static bool choose_variants(hearing *self, int number) {
    bool any = false;
    for (int i = 0; i < self->bench_case->variant_count; i++) {
        const case_variant *variant = &self->bench_case->variants[i];
        record *kept = &self->records[i];
        bool is_asked = self->source == FILL_WITH_NEW_SEED || was_slow_at_first(variant);
        kept->is_tried =
            variant->status == ROW_OK && (kept->is_suspect || (is_asked && number < RENEWALS_FOR_ALL));
        any |= kept->is_tried;
    }
    return any && !self->is_stuck && !case_is_cancelled(self->bench_case);
}

static ridge_status hear(hearing *self) {
    ridge_case *bench_case = self->bench_case;
    for (int number = 0; choose_variants(self, number); number++) {
        TRY(buffers_renew(bench_case, self->set, self->source));
        self->has_answers = false;
        for (int i = 0; i < bench_case->variant_count && !self->is_stuck && !case_is_cancelled(bench_case);
             i++) {
            if (self->records[i].is_tried) {
                case_variant *variant = &bench_case->variants[i];
                variant_survives(variant, try_variant(self, variant, &self->records[i]));
            }
        }
    }
    return self->is_stuck ? RIDGE_UNAVAILABLE : RIDGE_OK;
}

/* When fresh inputs run out, a suspect has not been tried to the end. Returns whether any variant has not. */
static bool note_untried(hearing *self) {
    bool any = false;
    for (int i = 0; i < self->bench_case->variant_count; i++) {
        case_variant *variant = &self->bench_case->variants[i];
        variant->saw_fresh_inputs &= !self->records[i].is_suspect || variant->status != ROW_OK;
        any |= variant->status == ROW_OK && !variant->saw_fresh_inputs;
    }
    return any;
}

void fresh_try(ridge_case *self) {
    if (!case_has_inputs(self)) {
        return;
    }
    hearing with_seeds = {self, self->method.input_sets - 1, FILL_WITH_NEW_SEED};
    for (int i = 0; i < self->variant_count && !case_is_cancelled(self); i++) {
        if (self->variants[i].status == ROW_OK) {
            variant_survives(&self->variants[i], retime_familiar(&with_seeds, &self->variants[i]));
        }
    }
    ridge_status status = hear(&with_seeds);
    self->cancelled |= status == RIDGE_CANCELLED;
    if (status != RIDGE_OK && status != RIDGE_CANCELLED && note_untried(&with_seeds)) {
        ridge_case_warn(self,
                        "fresh inputs were not tried, so a variant that remembers its answers could pass: %s",
                        ridge_last_error());
        if (status == RIDGE_UNAVAILABLE && !with_seeds.is_stuck && self->input_count > 0 &&
            self->method.fill) {
            hear(&(hearing){self, with_seeds.set, FILL_BEYOND_SETS});
        }
    }
    /* After a renewal that failed, the last set may hold anything. */
    for (int i = 0; i < self->variant_count && status == RIDGE_OK; i++) {
        expiry_try(self, &self->variants[i], with_seeds.records[i].longest_trial);
    }
}
