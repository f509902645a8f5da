#include "bench/rows.h"

#include "bench/buffers.h"
#include "bench/chunks.h"
#include "bench/results.h"
#include "bench/sampling.h"
#include "core/json.h"
#include "core/text.h"

#include <math.h>
#include <string.h>

/* Differences smaller than this count as the same speed. */
static const double verdict_threshold = 0.03;

static json_t *positive_figure(double value) {
    return json_figure(value > 0 ? value : NAN);
}

static void add_times(json_t *row, const ridge_case *self, const case_variant *variant, int64_t series) {
    estimate time = estimate_time(self, variant, series);
    json_t *samples = json_array();
    for (int round = 0; round < self->rounds; round++) {
        json_push(samples, json_figure(samples_of(variant, series)[round]));
    }
    double bytes = series ? variant->spec.chunk_bytes[series - 1] : self->work.bytes;
    json_put(row, "median_s", json_figure(time.median));
    json_put(row, "interval_s", json_interval(time));
    json_put(row, "samples_s", samples);
    json_put(row, "calls_per_sample", json_integer(2 * variant->batch));
    json_put(row, "bytes", positive_figure(bytes));
    json_put(row, "gb_per_s", positive_figure(bytes / time.median / 1e9));
}

static void add_rates(json_t *row, const ridge_work *work) {
    double seconds = json_number_at(row, "median_s");
    json_put(row, "flops", positive_figure(work->flops));
    json_put(row, "gflop_per_s", positive_figure(work->flops / seconds / 1e9));
    if (work->line_bytes > 0) {
        json_put(row, "line_bytes", json_figure(work->line_bytes));
        json_put(row, "line_gb_per_s", json_figure(work->line_bytes / seconds / 1e9));
    }
    if (work->items > 0) {
        json_put(row, "item", json_any_text(work->item_name ? work->item_name : "item"));
        json_put(row, "items", json_figure(work->items));
        json_put(row, "ns_per_item", json_figure(seconds / work->items * 1e9));
    }
}

static void add_usage(json_t *row, const ridge_case *self, const case_variant *variant) {
    if (!has_usage(variant)) {
        return;
    }
    double sorted[MAX_ROUNDS];
    memcpy(sorted, variant->cpu_samples, (size_t)self->rounds * sizeof *sorted);
    json_put(row, "cpu_s", json_figure(estimate_median(sorted, self->rounds).median));
    for (count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        if (variant->counts[kind] >= 0) {
            json_put(row, count_name(kind), json_figure(variant->counts[kind]));
        }
    }
}

static ceiling_demand demand_of(const ridge_case *self) {
    const ridge_work *work = &self->work;
    if (self->cold || work->working_set > 0) {
        double stated = self->cold ? INFINITY : (double)work->working_set;
        return (ceiling_demand){*work, stated, stated};
    }
    /* Calls may touch far less than the buffers hold, as a few lookups in a large table do. */
    double sets = (double)self->method.input_sets;
    double working_set = fmin(buffers_working_set(self), fmax(work->bytes, work->line_bytes) * sets);
    /* What is read at random is taken to be the largest input. */
    double table = (double)work->own_memory;
    for (const case_input *input = self->inputs; input < self->inputs + self->input_count; input++) {
        table = fmax(table, (double)input->bytes * (input->constant ? 1 : sets));
    }
    return (ceiling_demand){*work, working_set, fmin(working_set, table)};
}

static ridge_status find_ceiling(const ridge_case *self, rate_store *rates, const case_variant *variant,
                                 ceiling *found) {
    ceiling_demand demand = demand_of(self);
    case_beat(self, NULL);
    return ceiling_find(rates, variant->context, &demand, estimate_time(self, variant, 0).median, found);
}

/* `share` is how much of the case's work the row stands for. */
static void add_ceiling(json_t *row, const ridge_work *work, const ceiling *found, double share) {
    double seconds = json_number_at(row, "median_s") / share;
    if (!found->name) {
        return;
    }
    json_put(row, "ceiling", json_string(found->name));
    json_put(row, "ceiling_fraction", json_figure(found->seconds / seconds));
    json_put(row, "suspect", json_boolean(ceiling_is_suspect(found, seconds)));
    json_put(row, "ceiling_gflop_per_s", json_figure(found->flops_per_second / 1e9));
    if (found->memory_name) {
        json_put(row, "memory_ceiling", json_string(found->memory_name));
        json_put(row, "ceiling_gb_per_s", json_figure(work->bytes / found->memory_seconds / 1e9));
    }
}

static const case_variant *best_peer(const ridge_case *self) {
    const case_variant *best = NULL;
    for (const case_variant *peer = self->variants; peer < self->variants + self->variant_count; peer++) {
        if (peer->spec.peer && peer->status == ROW_OK &&
            (!best || estimate_speedup(self, peer, best).median > 1)) {
            best = peer;
        }
    }
    return best;
}

static void add_speedups(json_t *row, const ridge_case *self, const case_variant *variant) {
    const case_variant *baseline = self->baseline;
    if (baseline && baseline->status == ROW_OK) {
        estimate speedup = estimate_speedup(self, variant, baseline);
        json_put(row, "baseline", json_any_text(baseline->spec.name));
        json_put(row, "speedup", json_figure(speedup.median));
        json_put(row, "speedup_interval", json_interval(speedup));
        if (variant != baseline) {
            json_put(row, "verdict", json_string(verdict_name(judge_speedup(speedup, verdict_threshold))));
        }
    }
    const case_variant *peer = best_peer(self);
    if (peer && !variant->spec.peer) {
        estimate speedup = estimate_speedup(self, variant, peer);
        json_put(row, "best_peer", json_any_text(peer->spec.name));
        json_put(row, "best_peer_speedup", json_figure(speedup.median));
        json_put(row, "best_peer_speedup_interval", json_interval(speedup));
    }
}

/* A calibrated tolerance differs from element to element. This is the largest that a usual one has. */
static void add_calibrated_tolerance(json_t *row, const ridge_case *self, const case_variant *variant) {
    double absolute = 0, relative = 0;
    for (int i = 0; i < self->output_count; i++) {
        const answer *right = &self->sets[0].answers[i];
        relative = fmax(relative, answer_relative_tolerance(right, 0));
        absolute = fmax(absolute, answer_relative_tolerance(right, 0) * right->usual_size);
    }
    json_put(row, "tolerance", json_figure(variant->failed_tolerance ? variant->failed_tolerance : absolute));
    json_put(row, "relative_tolerance", json_figure(relative));
    json_put(row, "calibrated", json_true());
}

static void add_check(json_t *row, const ridge_case *self, const case_variant *variant) {
    json_put(row, "max_error", json_figure(variant->max_error));
    json_put(row, "tolerance", json_figure(self->method.absolute_tolerance));
    json_put(row, "relative_tolerance", json_figure(self->method.relative_tolerance));
    if (case_is_calibrated(self)) {
        add_calibrated_tolerance(row, self, variant);
    }
    if (variant->status == ROW_OK && case_has_inputs(self)) {
        json_put(row, "fresh_inputs", json_boolean(variant->saw_fresh_inputs));
    }
    if (json_array_size(self->warnings) > 0) {
        json_put(row, "warnings", json_incref(self->warnings));
    }
}

json_t *variant_row(const ridge_case *self, const json_t *job, const case_variant *variant) {
    json_t *row = row_without_figures(job, variant->spec.name, variant->status, variant->reason);
    if (variant->spec.threads) {
        json_put(row, "threads", json_integer(variant->spec.threads));
    }
    if (variant->status == ROW_OK || variant->status == ROW_WRONG) {
        add_check(row, self, variant);
    }
    if (variant->status == ROW_OK && self->throttle) {
        char reasons[128];
        throttle_explain(self->throttle_reasons, reasons, sizeof reasons);
        json_put(row, "throttled", json_boolean(reasons[0]));
        json_put(row, "throttle_reason", reasons[0] ? json_string(reasons) : json_null());
    }
    if (variant->spec.note) {
        json_put(row, "note", json_any_text(variant->spec.note));
    }
    json_put(row, "peer", json_boolean(variant->spec.peer));
    return row;
}

static void append_chunk_rows(const ridge_case *self, const json_t *job, const case_variant *variant,
                              const ceiling *found, json_t *rows) {
    const chunk_standard standard = standard_for_chunks(self, variant);
    for (int64_t chunk = 0; chunk < variant->spec.chunk_count; chunk++) {
        json_t *row = variant_row(self, job, variant);
        json_put(row, "chunk", json_integer(chunk));
        json_put(row, "slow", json_boolean(chunk_is_slow(self, variant, standard, chunk)));
        add_times(row, self, variant, chunk + 1);
        add_ceiling(row, &self->work, found, variant->spec.chunk_bytes[chunk] / self->work.bytes);
        json_push(rows, row);
    }
}

/* A fast variant may have the rates measured again. Done first, that gives all the rows the same ones. */
static void settle_rates(const ridge_case *self, rate_store *rates) {
    rates_begin_case(rates);
    for (const case_variant *variant = self->variants; variant < self->variants + self->variant_count;
         variant++) {
        ceiling found;
        if (variant->status == ROW_OK && find_ceiling(self, rates, variant, &found) != RIDGE_OK) {
            return; /* It fails again for the row, which then says why. */
        }
    }
}

/* A variant may use more of the processor than the case's threads, so the limit is that of all of it. */
static void refuse_if_impossible(ridge_case *self, rate_store *rates, case_variant *variant) {
    const double seconds = estimate_time(self, variant, 0).median;
    const ceiling_demand demand = demand_of(self);
    ceiling own = {0}, whole = {0};
    if (find_ceiling(self, rates, variant, &own) != RIDGE_OK || !ceiling_is_impossible(&own, seconds)) {
        return;
    }
    ridge_context *context = device_is_host(variant->context->device) ? self->host : variant->context;
    if (ceiling_find(rates, context, &demand, seconds, &whole) == RIDGE_OK &&
        ceiling_is_impossible(&whole, seconds)) {
        set_message(
            "it ran at %s times its device's %s ceiling, so either the stated work or the variant is wrong",
            format_figure(whole.seconds / seconds).text, whole.name);
        retire_variant(variant, ROW_WRONG);
    }
}

ridge_status append_case_rows(ridge_case *self, const json_t *job, rate_store *rates, json_t *rows) {
    settle_rates(self, rates);
    for (int i = 0; i < self->variant_count && !self->work.is_estimate; i++) {
        if (self->variants[i].status == ROW_OK) {
            refuse_if_impossible(self, rates, &self->variants[i]);
        }
    }
    for (const case_variant *variant = self->variants; variant < self->variants + self->variant_count;
         variant++) {
        json_t *row = variant_row(self, job, variant);
        ceiling found = {0};
        if (variant->status == ROW_OK) {
            add_times(row, self, variant, 0);
            add_rates(row, &self->work);
            add_usage(row, self, variant);
            json_put(row, "working_set_bytes", positive_figure(demand_of(self).working_set));
            add_speedups(row, self, variant);
            if (find_ceiling(self, rates, variant, &found) != RIDGE_OK) {
                found = (ceiling){0};
                prefix_message("no ceiling could be measured");
                json_put(row, "reason", json_any_text(ridge_last_error()));
            }
            add_ceiling(row, &self->work, &found, 1);
        }
        json_push(rows, row);
        if (variant->status == ROW_OK && variant->spec.chunk_count > 0) {
            append_chunk_rows(self, job, variant, &found, rows);
        }
    }
    return RIDGE_OK;
}
