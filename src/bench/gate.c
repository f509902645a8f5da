/* The trials of the gate, and its checks of timings (gate.h). Before a call the outputs are *poisoned*, which
 * means filled with a byte that shows an element that was never written. Afterwards three things are judged:
 * the guards around the outputs, the windows (windows.h), and the outputs themselves (answers.h). */
#include "bench/gate.h"

#include "bench/answers.h"
#include "bench/buffers.h"
#include "bench/forget.h"
#include "bench/weakness.h"
#include "bench/windows.h"
#include "core/clock.h"
#include "core/random.h"

/* 0xff makes every float a NaN. The second pass uses another byte, so that no right answer can equal both. */
static const uint8_t poison_bytes[] = {[BEFORE_TIMING] = 0xff, [AFTER_TIMING] = 0x7b};

enum { GUARD_BYTE = 0xa5, SMALL_OUTPUT_BYTES = 4 << 20, TIMINGS_IN_SAMPLE = 8 };

ridge_status gate_prepare(ridge_case *self) {
    for (int64_t set = 0; set < self->method.input_sets; set++) {
        TRY(answers_compute(self, set));
    }
    weakness_note(self);
    return RIDGE_OK;
}

/* ---- Outputs ---- */

static ridge_status poison_outputs(ridge_case *self, uint8_t poison) {
    device *target = self->context->device;
    for (int i = 0; i < self->output_count; i++) {
        uint8_t *output = self->device_outputs[i];
        TRY(target->backend->fill(target, output - GUARD_BYTES, GUARD_BYTE, GUARD_BYTES));
        TRY(target->backend->fill(target, output + self->outputs[i].bytes, GUARD_BYTE, GUARD_BYTES));
        TRY(self->outputs[i].bytes ? target->backend->fill(target, output, poison, self->outputs[i].bytes)
                                   : RIDGE_OK);
    }
    return target->backend->synchronize(target);
}

void gate_reset(ridge_case *self) {
    /* A device that fails here fails the next variant too, which reports it. */
    poison_outputs(self, poison_bytes[BEFORE_TIMING]);
}

static ridge_status judge_guards(ridge_case *self) {
    for (int i = 0; i < self->output_count; i++) {
        const uint8_t *output = self->device_outputs[i];
        uint8_t before[GUARD_BYTES], after[GUARD_BYTES];
        TRY(ridge_download(self->context, before, output - GUARD_BYTES, GUARD_BYTES));
        TRY(ridge_download(self->context, after, output + self->outputs[i].bytes, GUARD_BYTES));
        bool start_is_whole = bytes_are_all(before, GUARD_BYTES, GUARD_BYTE);
        if (!start_is_whole || !bytes_are_all(after, GUARD_BYTES, GUARD_BYTE)) {
            return fail(RIDGE_WRONG_ANSWER, "it wrote %s of output %d",
                        start_is_whole ? "past the end" : "before the start", i);
        }
    }
    return RIDGE_OK;
}

/* Judges the copied windows, and the whole outputs too if `whole` or if those are wrong. */
static ridge_status judge(ridge_case *self, case_variant *variant, int64_t set, uint8_t poison, bool whole) {
    TRY(judge_guards(self));
    ridge_status at_return = windows_judge(self, set);
    TRY(at_return == RIDGE_WRONG_ANSWER ? RIDGE_OK : at_return);
    TRY(whole || at_return != RIDGE_OK ? answers_judge(self, variant, set, poison) : RIDGE_OK);
    return at_return == RIDGE_OK
               ? RIDGE_OK
               : fail(RIDGE_WRONG_ANSWER, "it returned before its outputs were complete, and finished later");
}

/* Brings the results of the last call to the outputs, and copies their windows. */
static ridge_status collect(ridge_case *self, case_variant *variant, int64_t set) {
    if (variant->spec.fetch) {
        ridge_call call = variant_call(self, variant, set);
        TRY(variant->spec.fetch(&call));
        TRY(ridge_synchronize(variant->context));
    }
    TRY(windows_copy(self));
    case_beat(self, NULL);
    return RIDGE_OK;
}

/* ---- Trials ---- */

static ridge_status call_once(ridge_case *self, case_variant *variant, int64_t set, double *seconds) {
    device *target = self->context->device;
    ridge_call call = variant_call(self, variant, set);
    TRY(buffers_restore(self, set));
    TRY(target->backend->synchronize(target));
    double start = now_seconds();
    TRY(variant->spec.run(&call));
    /* The whole device, in case the variant used a stream of its own. */
    TRY(target->backend->synchronize(target));
    *seconds = variant->spec.self_timed ? variant->figures[0] : now_seconds() - start;
    return ridge_synchronize(variant->context);
}

bool gate_can_lead(const ridge_case *self, const case_variant *variant) {
    return !variant->spec.self_timed && gate_cover(self, variant) != TIMINGS_UNSEEN;
}

static ridge_status lead(ridge_case *self, case_variant *variant, trial *plan) {
    const int64_t sets = self->method.input_sets, before = (plan->set + sets - 1) % sets;
    if (plan->is_primed) {
        TRY(call_once(self, variant, before, &plan->seconds));
        TRY(call_once(self, variant, plan->set, &plan->seconds));
    }
    const double until = now_seconds() + plan->pause;
    do {
        TRY(call_once(self, variant, before, &plan->seconds));
        case_beat(self, variant);
    } while (now_seconds() < until);
    return RIDGE_OK;
}

ridge_status gate_call(ridge_case *self, case_variant *variant, trial *plan) {
    case_beat(self, NULL);
    /* Trials all have the same windows, so that their digests can be compared. */
    TRY(windows_choose(self, self->seed));
    TRY(poison_outputs(self, poison_bytes[plan->pass]));
    case_beat(self, variant);
    set_message("it failed without a message");
    ridge_call call = variant_call(self, variant, plan->set);
    TRY(variant->spec.poison ? variant->spec.poison(&call) : RIDGE_OK);
    TRY(plan->is_forgetful ? forget_earlier_calls(self, plan->set) : RIDGE_OK);
    TRY(plan->is_led && gate_can_lead(self, variant) ? lead(self, variant, plan) : RIDGE_OK);
    TRY(call_once(self, variant, plan->set, &plan->seconds));
    return collect(self, variant, plan->set);
}

ridge_status gate_judge(ridge_case *self, case_variant *variant, const trial *plan) {
    return judge(self, variant, plan->set, poison_bytes[plan->pass], true);
}

ridge_status gate_trial(ridge_case *self, case_variant *variant, trial *plan) {
    ridge_status status = gate_call(self, variant, plan);
    status = status == RIDGE_OK ? gate_judge(self, variant, plan) : status;
    if (status == RIDGE_WRONG_ANSWER) {
        prefix_message("%s timing%s, on input set %" PRId64, plan->pass == BEFORE_TIMING ? "before" : "after",
                       plan->is_led ? ", right after another call" : "", plan->set);
    }
    return status;
}

static ridge_status run_pass(ridge_case *self, case_variant *variant, gate_pass pass) {
    trial plan = {.pass = pass};
    for (int64_t set = 0; set < self->method.input_sets; set++) {
        plan.set = set;
        TRY(gate_trial(self, variant, &plan));
    }
    *(pass == BEFORE_TIMING ? &variant->first_sight_seconds : &variant->familiar_seconds) = plan.seconds;
    variant->last_answer = windows_digest(self);
    if (pass == AFTER_TIMING && variant->batch > 1 && !variant->spec.self_timed) {
        plan.is_led = true;
        TRY(gate_trial(self, variant, &plan));
    }
    return RIDGE_OK;
}

static void judge_inputs(ridge_case *self, case_variant *variant) {
    int changed = -1;
    ridge_status status = buffers_mend_inputs(self, &changed);
    if (variant->status != ROW_ERROR && changed >= 0) {
        set_message("it changed input %d, which is read-only", changed);
        retire_variant(variant, ROW_WRONG);
    } else if (variant->status == ROW_OK) {
        variant_survives(variant, status);
    }
}

void gate_variant(ridge_case *self, case_variant *variant, gate_pass pass) {
    if (variant->status != ROW_OK) {
        return;
    }
    variant_survives(variant, run_pass(self, variant, pass));
    if (pass == BEFORE_TIMING) {
        judge_inputs(self, variant);
    }
}

/* ---- Timings ---- */

static bool outputs_are_small(const ridge_case *self) {
    int64_t bytes = 0;
    for (int i = 0; i < self->output_count; i++) {
        bytes += self->outputs[i].bytes;
    }
    return bytes <= SMALL_OUTPUT_BYTES && device_is_host(self->context->device);
}

timing_cover gate_cover(const ridge_case *self, const case_variant *variant) {
    const ridge_variant *spec = &variant->spec;
    if (spec->fetch && spec->poison && !spec->keeps_results) {
        return TIMINGS_UNSEEN;
    }
    if (outputs_are_small(self) && !self->method.check) {
        return TIMINGS_WHOLE;
    }
    return self->method.check || spec->worker ? TIMINGS_SAMPLED : TIMINGS_IN_PART;
}

/* Without poison, a variant that did nothing would pass on the answer that the one before it left. */
ridge_status gate_before_timing(ridge_case *self, const case_variant *variant) {
    TRY(windows_choose(self, random_next(&self->secrets)));
    if (variant->spec.fetch) {
        return RIDGE_OK;
    }
    return (outputs_are_small(self) ? poison_outputs : windows_poison)(self, poison_bytes[BEFORE_TIMING]);
}

static ridge_status judge_timing(ridge_case *self, case_variant *variant, bool must_judge) {
    timing_cover cover = gate_cover(self, variant);
    bool is_chosen = must_judge || random_below(&self->secrets, TIMINGS_IN_SAMPLE) == 0;
    if (cover == TIMINGS_UNSEEN || (cover == TIMINGS_SAMPLED && !is_chosen)) {
        case_beat(self, NULL);
        return judge_guards(self);
    }
    TRY(collect(self, variant, self->last_set));
    /* A sliced output is judged on all threads, which would then be in the next timing's way. */
    bool whole = self->method.check || (self->method.reference && (outputs_are_small(self) || must_judge));
    return judge(self, variant, self->last_set, poison_bytes[BEFORE_TIMING], whole);
}

ridge_status gate_after_timing(ridge_case *self, case_variant *variant, bool must_judge) {
    ridge_status status = judge_timing(self, variant, must_judge);
    if (status == RIDGE_WRONG_ANSWER) {
        prefix_message("while being timed, on input set %" PRId64, self->last_set);
    }
    return status;
}
