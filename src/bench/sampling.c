/* Timing the variants of a case (sampling.h). A *timing* measures one *batch* of calls, which is sized to
 * take about a millisecond. A *round* has two timings of each variant, whose mean is that variant's *sample*.
 * The gate judges what the timings leave in the outputs, and a *spot check* is an extra timing for that
 * alone. */
#include "bench/sampling.h"

#include "bench/buffers.h"
#include "bench/device_timer.h"
#include "bench/disturbance.h"
#include "bench/forget.h"
#include "bench/gate.h"
#include "bench/peer_threads.h"
#include "bench/worker.h"
#include "core/clock.h"
#include "core/random.h"

#include <assert.h>
#include <math.h>
#include <string.h>

/* A timing this long makes the clock's own cost and step negligible, and still fits between interrupts. */
static const double timing_seconds = 1e-3;
/* A core that has slept may run at half speed for a few milliseconds. Only calls of many
 * times that length can ignore it. */
static const double waking_seconds = 0.01;
static const double long_call_after_sleep_seconds = 0.2;
/* Successive warm-up timings this close mean steady, and an interval this close to its median is tight. */
static const double steady_share = 0.03;
static const double tight_share = 0.01;

enum {
    MIN_WARM_UPS = 4,
    MAX_WARM_UPS = 20,
    /* Stopping at the first tight interval of a few rounds would favour lucky ones. */
    MIN_ROUNDS_IF_TIGHT = 15,
    MAX_BATCH = 1 << 24,
    /* Batches grow by at most this factor, or a first call that happens to do little could lead to a batch
       that takes minutes. Each batch is judged, so the gate sees a variant's early calls too. */
    MAX_BATCH_GROWTH = 16,
    /* Batches differ in length by up to one call in this many, so that no variant can count to the last. */
    BATCH_SPREAD = 8,
    /* Each of this many first rounds has spot checks, and then one round in this many. */
    SPOT_CHECKED_ROUNDS = 4
};

static ridge_status run_calls(ridge_case *self, const case_variant *variant, int64_t calls) {
    ridge_call call = variant_call(self, variant, 0);
    call.repeats = variant->spec.self_timed ? calls : 1;
    for (int64_t done = 0; done < calls; done += call.repeats) {
        call.set = self->next_set;
        call.inputs = self->sets[call.set].device_inputs;
        self->next_set = call.set + 1 < self->method.input_sets ? call.set + 1 : 0;
        TRY(variant->spec.run(&call));
    }
    self->last_set = call.set;
    return RIDGE_OK;
}

static ridge_status time_by_clock(ridge_case *self, case_variant *variant, int64_t calls) {
    double start = now_seconds();
    TRY(run_calls(self, variant, calls));
    variant->figures[0] = now_seconds() - start;
    return RIDGE_OK;
}

static ridge_status time_by_reports(ridge_case *self, case_variant *variant, int64_t calls) {
    const double start = now_seconds();
    variant->figures[0] = 0;
    TRY(run_calls(self, variant, calls));
    variant->host_seconds = (now_seconds() - start) / (double)calls;
    return RIDGE_OK;
}

static void add_counts(const ridge_case *self, case_variant *variant, double sign) {
    double counts[COUNT_KINDS];
    if (self->counters) {
        counters_read(self->counters, counts);
        for (count_kind kind = 0; kind < COUNT_KINDS; kind++) {
            variant->counts[kind] += sign * counts[kind];
        }
    }
}

static double cpu_seconds_so_far(const ridge_case *self, const case_variant *variant) {
    return variant->spec.worker ? worker_cpu_seconds(&variant->spec) : read_cpu_seconds(&self->threads);
}

/* Leaves the seconds in figures[0], and adds to the variant's usage. */
static ridge_status time_calls(ridge_case *self, case_variant *variant, int64_t calls) {
    add_counts(self, variant, -1);
    const double cpu_before = cpu_seconds_so_far(self, variant);
    if (variant->spec.self_timed) {
        variant->figures[0] = NAN;
        TRY(run_calls(self, variant, calls));
    } else if (self->calls_report_seconds) {
        TRY(time_by_reports(self, variant, calls));
    } else if (variant->context->device->backend->mark) {
        TRY(device_timer_run(self, variant, run_calls, calls));
    } else {
        TRY(time_by_clock(self, variant, calls));
    }
    variant->cpu_seconds += cpu_seconds_so_far(self, variant) - cpu_before;
    add_counts(self, variant, 1);
    return RIDGE_OK;
}

/* Each call has a timer of its own, so that restoring its buffers falls outside. */
static ridge_status time_calls_in_place(ridge_case *self, case_variant *variant, int64_t calls) {
    double seconds = 0;
    for (int64_t call = 0; call < calls; call++) {
        TRY(buffers_restore(self, self->next_set));
        TRY(self->cold ? buffers_evict(self, self->next_set) : RIDGE_OK);
        TRY(time_calls(self, variant, 1));
        seconds += variant->figures[0];
    }
    variant->figures[0] = seconds;
    return RIDGE_OK;
}

bool sampling_left_threads(const ridge_case *self) {
    const case_variant *last = self->last_timed;
    return last && (last->has_own_threads ||
                    (device_is_host(last->context->device) && last->context->pool.threads > 1));
}

static bool threads_are_in_the_way(const ridge_case *self, const case_variant *next) {
    const case_variant *last = self->last_timed;
    return sampling_left_threads(self) && last != next &&
           (last->has_own_threads || last->context != next->context || last->spec.peer != next->spec.peer);
}

/* Wakes this variant's threads and their cores, and brings back what other variants and the gate pushed out.
 */
static ridge_status warm_again(ridge_case *self, case_variant *variant, bool slept) {
    if (self->cold || variant->call_seconds >= (slept ? long_call_after_sleep_seconds : LONG_CALL_SECONDS)) {
        return RIDGE_OK;
    }
    const int64_t calls = min_i64(variant->batch, self->method.input_sets);
    const double until = now_seconds() + waking_seconds;
    do {
        TRY(self->in_place ? time_calls_in_place(self, variant, calls) : run_calls(self, variant, calls));
    } while (slept && now_seconds() < until);
    return RIDGE_OK;
}

/* A worker may take its sets in turn within a run, or stay on one. With this many calls, both end alike. */
static int64_t round_calls(const ridge_case *self, const case_variant *variant, int64_t calls) {
    return variant->spec.worker ? round_up(calls - 1, self->method.input_sets) + 1 : calls;
}

/* Leaves the seconds of one call in `figures`. `spot_set`, unless it is -1, is for the last call. */
static ridge_status ready_and_time(ridge_case *self, case_variant *variant, int64_t calls, int64_t spot_set) {
    case_beat(self, NULL);
    const bool has_slept = threads_are_in_the_way(self, variant);
    self->last_timed = variant;
    TRY(gate_before_timing(self, variant));
    TRY(self->cold && !self->in_place ? buffers_evict(self, self->next_set) : RIDGE_OK);
    case_beat(self, variant);
    set_message("it failed without a message");
    TRY(warm_again(self, variant, has_slept));
    const double waited_before = read_waited_seconds(&self->threads), started = now_seconds();
    if (spot_set >= 0) {
        int64_t sets = self->method.input_sets, earlier = variant->spec.self_timed ? 0 : calls - 1;
        self->next_set = (spot_set + sets - earlier % sets) % sets;
    }
    variant->cpu_seconds = 0;
    memset(variant->counts, 0, sizeof variant->counts);
    TRY((self->in_place ? time_calls_in_place : time_calls)(self, variant, calls));
    const double elapsed = now_seconds() - started;
    variant->waited = fmin(fmax(read_waited_seconds(&self->threads) - waited_before, 0) / elapsed, 1);
    variant->cpu_seconds /= (double)calls;
    for (count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        variant->counts[kind] = self->counters ? variant->counts[kind] / (double)calls : NAN;
    }
    TRY(gate_after_timing(self, variant, spot_set >= 0));
    for (int64_t series = 0; series <= variant->spec.chunk_count; series++) {
        double seconds = variant->figures[series];
        /* A short batch can fall between two steps of the clock. */
        if (seconds == 0 && !variant->spec.self_timed) {
            variant->figures[series] = 1e-9;
        } else if (!(seconds > 0 && isfinite(seconds))) {
            return fail(RIDGE_INVALID_ARGUMENT, "it reported a time of %g s", seconds);
        }
        variant->figures[series] /= (double)calls;
    }
    return RIDGE_OK;
}

static ridge_status take_timing(ridge_case *self, case_variant *variant, int64_t calls, int64_t spot_set) {
    const bool has_peer_threads =
        variant->spec.peer && device_is_host(variant->context->device) && variant->context->pool.threads > 1;
    if (threads_are_in_the_way(self, variant)) {
        case_beat(self, NULL);
        let_other_threads_sleep();
    }
    arena moves = {0};
    ridge_status status = has_peer_threads ? set_other_threads_apart(&moves) : RIDGE_OK;
    status = status == RIDGE_OK ? ready_and_time(self, variant, calls, spot_set) : status;
    arena_release(&moves);
    return status;
}

static bool survives_timing(ridge_case *self, case_variant *variant, int64_t calls, int64_t spot_set) {
    if (variant->status != ROW_OK || case_is_cancelled(self)) {
        return false;
    }
    if (!variant_survives(variant, take_timing(self, variant, calls, spot_set))) {
        gate_reset(self);
    }
    return variant->status == ROW_OK;
}

static bool time_and_check(ridge_case *self, case_variant *variant) {
    int64_t spread = variant->spec.self_timed ? 0 : variant->batch / BATCH_SPREAD;
    return survives_timing(self, variant, variant->batch + random_below(&self->secrets, spread + 1), -1);
}

static bool spot_check_is_due(const ridge_case *self, const case_variant *variant) {
    timing_cover cover = gate_cover(self, variant);
    if (variant->status != ROW_OK || cover == TIMINGS_UNSEEN) {
        return false;
    }
    if (variant->batch > 1) {
        return self->rounds < SPOT_CHECKED_ROUNDS || self->rounds % SPOT_CHECKED_ROUNDS == 0;
    }
    if (cover == TIMINGS_SAMPLED || variant->call_seconds < LONG_CALL_SECONDS) {
        return self->rounds < 2;
    }
    /* Even a long call needs a spot check, if no other timing is compared whole. */
    return cover == TIMINGS_IN_PART && self->rounds == 0;
}

/* Only a batch's last call can be judged. A spot check is a timing that is cut short at random, judged and
 * thrown away, so that any call of a batch may turn out to be the last. */
static void spot_check(ridge_case *self, case_variant *variant) {
    if (spot_check_is_due(self, variant)) {
        int64_t calls = round_calls(self, variant, 1 + random_below(&self->secrets, variant->batch));
        survives_timing(self, variant, calls, self->rounds % self->method.input_sets);
    }
}

static double other_threads_seconds(void) {
    return read_clock(CLOCK_PROCESS_CPUTIME_ID) - read_clock(CLOCK_THREAD_CPUTIME_ID);
}

static void warm_up(ridge_case *self, case_variant *variant, double seconds) {
    double started = now_seconds();
    double others_before = other_threads_seconds();
    variant->batch = 1;
    variant->call_seconds = INFINITY;
    for (int count = 1; count <= MAX_WARM_UPS; count++) {
        double timing_started = now_seconds();
        if (!time_and_check(self, variant)) {
            return;
        }
        double batch = (double)variant->batch;
        double before = variant->call_seconds;
        variant->call_seconds = variant->figures[0];
        /* Restoring may take far longer than the call. */
        double cost = self->in_place ? (now_seconds() - timing_started) / batch : variant->call_seconds;
        cost = fmax(cost, variant->host_seconds * timing_seconds / HOLD_SECONDS);
        if (!self->cold) {
            /* A variant that times itself may report far less than it takes. */
            bool is_slow = variant->spec.self_timed && now_seconds() - timing_started > LONG_CALL_SECONDS;
            double most = is_slow && batch > 1 ? batch : fmin(batch * MAX_BATCH_GROWTH, MAX_BATCH);
            double calls = fmin(ceil(timing_seconds / cost), most);
            variant->batch = round_calls(self, variant, (int64_t)calls);
        }
        bool steady = (double)variant->batch < batch * MAX_BATCH_GROWTH &&
                      fabs(before - variant->call_seconds) <= steady_share * variant->call_seconds;
        bool out_of_time = now_seconds() - started > seconds;
        if (count >= MIN_WARM_UPS ? steady || out_of_time
                                  : out_of_time && variant->call_seconds > LONG_CALL_SECONDS) {
            break;
        }
    }
    /* Over a warm-up of microseconds, reading the two clocks can pass for another thread's work. */
    double busy_seconds = fmax(now_seconds() - started, timing_seconds) / 4;
    variant->has_own_threads = device_is_host(self->context->device) && !variant->context->pool.workers &&
                               other_threads_seconds() - others_before > busy_seconds;
}

void sampling_start(ridge_case *self, double seconds) {
    if (self->host->pool.workers && device_is_host(self->context->device)) {
        let_other_threads_sleep(); /* The threads that filled inputs and checked answers. */
    }
    gate_reset(self);
    for (int i = 0; i < self->variant_count; i++) {
        warm_up(self, &self->variants[i], seconds);
    }
    list_threads(&self->threads);
}

void sampling_round(ridge_case *self) {
    assert(self->rounds < MAX_ROUNDS);
    for (int step = 0; step < 2 * self->variant_count; step++) {
        case_variant *variant = &self->variants[min_i64(step, 2 * self->variant_count - 1 - step)];
        if (step < self->variant_count) {
            spot_check(self, variant);
        }
        if (time_and_check(self, variant)) {
            variant->cpu_samples[self->rounds] += variant->cpu_seconds / 2;
            variant->waited_samples[self->rounds] += variant->waited / 2;
            for (int64_t series = 0; series <= variant->spec.chunk_count; series++) {
                samples_of(variant, series)[self->rounds] += variant->figures[series] / 2;
            }
        }
    }
    self->control_samples[self->rounds] = time_control();
    self->throttle_reasons |= throttle_read(self->throttle);
    self->rounds++;
}

/* The relative margin of the variant's speed-up if there is a baseline, and otherwise of its time. */
static double margin_of(const ridge_case *self, const case_variant *variant) {
    const case_variant *baseline = self->baseline;
    const bool is_paired = baseline && baseline != variant && baseline->status == ROW_OK;
    double values[MAX_ROUNDS];
    for (int round = 0; round < self->rounds; round++) {
        values[round] = variant->samples[round] / (is_paired ? baseline->samples[round] : 1);
    }
    return relative_margin(estimate_median(values, self->rounds));
}

bool sampling_is_tight(const ridge_case *self) {
    bool is_tight = self->rounds >= MIN_ROUNDS_IF_TIGHT;
    for (int i = 0; i < self->variant_count && is_tight; i++) {
        is_tight = self->variants[i].status != ROW_OK || margin_of(self, &self->variants[i]) <= tight_share;
    }
    return is_tight;
}

int sampling_count_running(const ridge_case *self) {
    int running = 0;
    for (int i = 0; i < self->variant_count; i++) {
        running += self->variants[i].status == ROW_OK;
    }
    return running;
}

/* Events are counted in a timing of their own, which is thrown away: counters slow every switch of threads in
 * a virtual machine.
 */
void sampling_count_events(ridge_case *self) {
    for (case_variant *variant = self->variants; variant < self->variants + self->variant_count; variant++) {
        counter_set counters;
        if (variant->status == ROW_OK && !variant->spec.worker && device_is_host(variant->context->device) &&
            counters_open(&self->threads, &counters)) {
            self->counters = &counters;
            survives_timing(self, variant, variant->batch, -1);
            self->counters = NULL;
            counters_close(&counters);
        }
    }
}

ridge_status sampling_run_alone(ridge_case *self, case_variant *variant, double seconds, int64_t *calls) {
    const double end = now_seconds() + seconds;
    for (int64_t batch = 1; *calls == 0 || now_seconds() < end;) {
        const double started = now_seconds();
        case_beat(self, variant);
        set_message("it failed without a message");
        TRY(self->cold && !self->in_place ? buffers_evict(self, self->next_set) : RIDGE_OK);
        TRY((self->in_place ? time_calls_in_place : time_calls)(self, variant,
                                                                round_calls(self, variant, batch)));
        *calls += round_calls(self, variant, batch);
        batch *= !self->cold && batch < MAX_BATCH && now_seconds() - started < LONG_CALL_SECONDS ? 2 : 1;
    }
    case_beat(self, NULL);
    return RIDGE_OK;
}
