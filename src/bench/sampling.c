#include "bench/sampling.h"

#include "bench/buffers.h"
#include "bench/gate.h"
#include "core/clock.h"

#include <math.h>
#include <string.h>
#include <unistd.h>

/* A timing this long makes the clock's own cost and step negligible, and still fits between interrupts. */
static const double timing_seconds = 1e-3;
/* Calls longer than this carry their own warm-up with them. */
static const double long_call_seconds = 0.02;
/* Successive warm-up timings this close mean steady, and an interval this close to its median is tight. */
static const double steady_share = 0.03;
static const double tight_share = 0.01;

enum {
    MIN_WARM_UPS = 4,
    MAX_WARM_UPS = 20,
    /* Stopping at the first tight interval of a few rounds would favour lucky ones. */
    MIN_ROUNDS_IF_TIGHT = 15,
    MAX_BATCH = 1 << 24
};

typedef struct {
    ridge_case *bench_case;
    const case_variant *previous; /* The last variant that ran. */
    void *start, *stop;           /* Device events. */
    int64_t last_set;
} sampler;

static ridge_status run_calls(sampler *state, const case_variant *variant, int64_t calls) {
    ridge_case *self = state->bench_case;
    ridge_call call = variant_call(self, variant, 0);
    call.repeats = variant->spec.self_timed ? calls : 1;
    for (int64_t done = 0; done < calls; done += call.repeats) {
        call.set = self->next_set;
        call.inputs = self->device_inputs[call.set];
        self->next_set = call.set + 1 < self->method.input_sets ? call.set + 1 : 0;
        TRY(variant->spec.run(&call));
    }
    state->last_set = call.set;
    return RIDGE_OK;
}

static ridge_status time_calls(sampler *state, const case_variant *variant, int64_t calls) {
    device *target = variant->context->device;
    if (variant->spec.self_timed) {
        variant->figures[0] = NAN;
        return run_calls(state, variant, calls);
    }
    if (!target->backend->mark) {
        double start = now_seconds();
        TRY(run_calls(state, variant, calls));
        variant->figures[0] = now_seconds() - start;
        return RIDGE_OK;
    }
    TRY(target->backend->mark(target, NULL, &state->start));
    TRY(run_calls(state, variant, calls));
    TRY(target->backend->mark(target, NULL, &state->stop));
    TRY(target->backend->elapsed(target, state->start, state->stop, &variant->figures[0]));
    return ridge_synchronize(variant->context);
}

void let_other_threads_sleep(void) {
    enum { STEP_MICROSECONDS = 2000, MAX_STEPS = 250, QUIET_STEPS = 3 };
    for (int step = 0, quiet = 0; step < MAX_STEPS && quiet < QUIET_STEPS; step++) {
        /* The kernel accounts for running threads only at its ticks, hence several quiet steps. */
        double before = read_clock(CLOCK_PROCESS_CPUTIME_ID);
        usleep(STEP_MICROSECONDS);
        quiet = read_clock(CLOCK_PROCESS_CPUTIME_ID) - before < 0.2e-6 * STEP_MICROSECONDS ? quiet + 1 : 0;
    }
}

static bool leaves_threads_in_the_way(const case_variant *previous, const case_variant *next) {
    return previous && device_is_host(previous->context->device) && previous->context->pool.threads > 1 &&
           (previous->context != next->context || previous->spec.peer != next->spec.peer);
}

static ridge_status take_timing(sampler *state, case_variant *variant) {
    ridge_case *self = state->bench_case;
    case_beat(self, NULL);
    if (leaves_threads_in_the_way(state->previous, variant)) {
        let_other_threads_sleep();
    }
    TRY(self->cold ? buffers_evict(self, self->next_set) : RIDGE_OK);
    case_beat(self, variant);
    if (!self->cold && variant->call_seconds < long_call_seconds) {
        /* Wakes this variant's threads, and brings back what other variants and the gate pushed out. */
        TRY(run_calls(state, variant, min_i64(variant->batch, self->method.input_sets)));
    }
    state->previous = variant;
    TRY(time_calls(state, variant, variant->batch));
    if (!(variant->figures[0] > 0 && isfinite(variant->figures[0]))) {
        return fail(RIDGE_INVALID_ARGUMENT, "it reported a time of %g s", variant->figures[0]);
    }
    return RIDGE_OK;
}

static bool time_and_glance(sampler *state, case_variant *variant) {
    if (variant->status == ROW_OK && variant_survives(variant, take_timing(state, variant))) {
        gate_glance(state->bench_case, variant, state->last_set);
    }
    return variant->status == ROW_OK;
}

/* Also chooses how many calls make one timing. */
static void warm_up(sampler *state, case_variant *variant, double seconds) {
    double started = now_seconds();
    variant->batch = 1;
    variant->call_seconds = INFINITY;
    for (int count = 1; count <= MAX_WARM_UPS && time_and_glance(state, variant); count++) {
        double before = variant->call_seconds;
        variant->call_seconds = variant->figures[0] / (double)variant->batch;
        if (!state->bench_case->cold) {
            variant->batch = (int64_t)fmin(ceil(timing_seconds / variant->call_seconds), MAX_BATCH);
        }
        bool steady = fabs(before - variant->call_seconds) <= steady_share * variant->call_seconds;
        bool out_of_time = now_seconds() - started > seconds;
        if (count >= MIN_WARM_UPS ? steady || out_of_time
                                  : out_of_time && variant->call_seconds > long_call_seconds) {
            break;
        }
    }
}

static void run_round(sampler *state) {
    ridge_case *self = state->bench_case;
    for (int step = 0; step < 2 * self->variant_count; step++) {
        case_variant *variant = &self->variants[min_i64(step, 2 * self->variant_count - 1 - step)];
        if (time_and_glance(state, variant)) {
            for (int64_t part = 0; part <= variant->spec.parts; part++) {
                samples_of(variant, part)[self->rounds] +=
                    variant->figures[part] / (double)(2 * variant->batch);
            }
        }
    }
    self->rounds++;
}

estimate estimate_time(const ridge_case *self, const case_variant *variant, int64_t part) {
    double sorted[MAX_ROUNDS];
    memcpy(sorted, samples_of(variant, part), (size_t)self->rounds * sizeof *sorted);
    return estimate_median(sorted, self->rounds);
}

estimate estimate_speedup(const ridge_case *self, const case_variant *variant, const case_variant *baseline) {
    double ratios[MAX_ROUNDS];
    for (int round = 0; round < self->rounds; round++) {
        ratios[round] = baseline->samples[round] / variant->samples[round];
    }
    return estimate_median(ratios, self->rounds);
}

static bool is_tight(const ridge_case *self, const case_variant *variant) {
    const case_variant *baseline = self->baseline;
    bool paired = baseline && baseline != variant && baseline->status == ROW_OK;
    estimate figure = paired ? estimate_speedup(self, variant, baseline) : estimate_time(self, variant, 0);
    return figure.high - figure.low <= 2 * tight_share * figure.median;
}

static bool needs_another_round(const ridge_case *self, double spent, double seconds) {
    int running = 0;
    bool tight = self->rounds >= MIN_ROUNDS_IF_TIGHT;
    for (const case_variant *variant = self->variants; variant < self->variants + self->variant_count;
         variant++) {
        if (variant->status == ROW_OK) {
            running++;
            tight = tight && is_tight(self, variant);
        }
    }
    if (running == 0 || self->rounds == MAX_ROUNDS) {
        return false;
    }
    return self->rounds < MIN_SAMPLES || (!tight && spent < seconds * running);
}

void sample_variants(ridge_case *self, double seconds) {
    sampler state = {.bench_case = self};
    if (self->host->pool.threads > 1 && device_is_host(self->context->device)) {
        let_other_threads_sleep(); /* Those that filled and checked. */
    }
    for (int i = 0; i < self->variant_count; i++) {
        warm_up(&state, &self->variants[i], seconds / 4);
    }
    double started = now_seconds();
    while (needs_another_round(self, now_seconds() - started, seconds)) {
        run_round(&state);
    }
    device *target = self->context->device;
    if (target->backend->release_event) {
        target->backend->release_event(target, state.start);
        target->backend->release_event(target, state.stop);
    }
}
