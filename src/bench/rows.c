#include "bench/rows.h"

#include "bench/buffers.h"
#include "bench/chunks.h"
#include "bench/sampling.h"

static double if_positive(double value) {
    return value > 0 ? value : NAN;
}

ceiling_demand case_demand(const ridge_case *self) {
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

/* A calibrated tolerance differs from element to element. This is the largest that a usual one has. */
static void set_calibrated_tolerance(result_row *row, const ridge_case *self, const case_variant *variant) {
    double absolute = 0, relative = 0;
    for (int i = 0; i < self->output_count; i++) {
        const answer *right = &self->sets[0].answers[i];
        relative = fmax(relative, answer_relative_tolerance(right, 0));
        absolute = fmax(absolute, answer_relative_tolerance(right, 0) * right->usual_size);
    }
    row->tolerance = variant->failed_tolerance ? variant->failed_tolerance : absolute;
    row->relative_tolerance = relative;
    row->calibrated = FLAG_TRUE;
}

static void set_check(result_row *row, const ridge_case *self, const case_variant *variant) {
    row->max_error = variant->max_error;
    row->tolerance = self->method.absolute_tolerance;
    row->relative_tolerance = self->method.relative_tolerance;
    if (case_is_calibrated(self)) {
        set_calibrated_tolerance(row, self, variant);
    }
    if (variant->status == ROW_OK && case_has_inputs(self)) {
        row->fresh_inputs = flag_of(variant->saw_fresh_inputs);
    }
    row->warnings = json_array_size(self->warnings) > 0 ? self->warnings : NULL;
}

static double quartile_of_rounds(const ridge_case *self, const double *samples) {
    double sorted[MAX_ROUNDS];
    memcpy(sorted, samples, (size_t)self->rounds * sizeof *sorted);
    return lower_quartile(sorted, self->rounds);
}

static json_t *describe_launch(const ridge_case *self, const case_variant *variant, bool is_chunk) {
    double sorted[MAX_ROUNDS];
    memcpy(sorted, variant->cpu_samples, (size_t)self->rounds * sizeof *sorted);
    row_launch launch = {self->rounds, is_chunk ? NAN : estimate_median(sorted, self->rounds).median, NAN,
                         NAN, NAN};
    /* A GPU has timers of its own, which the host's troubles hardly reach. */
    if (device_is_host(variant->context->device) || variant->context->device->info.is_processor) {
        launch.waited = quartile_of_rounds(self, variant->waited_samples);
        launch.stolen = self->stolen;
        launch.control_seconds = quartile_of_rounds(self, self->control_samples);
    }
    return json_pack("[o]", launch_write(&launch));
}

static void append_with_samples(result_row row, const ridge_case *self, const case_variant *variant,
                                json_t *rows) {
    row.calls_per_sample = 2 * variant->batch;
    row.launches = json_made(describe_launch(self, variant, row_is_chunk(&row)));
    row.samples = json_made(json_array());
    for (int round = 0; round < self->rounds; round++) {
        json_push(row.samples,
                  json_figure(samples_of(variant, row_is_chunk(&row) ? row.chunk + 1 : 0)[round]));
    }
    json_push(rows, row_write(&row));
    json_decref(row.samples);
    json_decref(row.launches);
}

static void set_work(result_row *row, const ridge_case *self) {
    const ridge_work *work = &self->work;
    row->bytes = if_positive(work->bytes);
    row->flops = if_positive(work->flops);
    row->line_bytes = if_positive(work->line_bytes);
    row->items = if_positive(work->items);
    row->item = work->items <= 0 ? "" : work->item_name ? work->item_name : "item";
    row->working_set_bytes = if_positive(case_demand(self).working_set);
}

static void append_whole(result_row row, const ridge_case *self, const case_variant *variant, json_t *rows) {
    set_work(&row, self);
    for (count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        row.counts[kind] = variant->counts[kind] >= 0 ? variant->counts[kind] : NAN;
    }
    row.baseline = self->baseline ? self->baseline->spec.name : "";
    append_with_samples(row, self, variant, rows);
}

static void append_chunks(result_row row, const ridge_case *self, const case_variant *variant, json_t *rows) {
    const chunk_standard standard = standard_for_chunks(self, variant);
    for (row.chunk = 0; row.chunk < variant->spec.chunk_count; row.chunk++) {
        row.slow = flag_of(chunk_is_slow(self, variant, standard, row.chunk));
        row.bytes = if_positive(variant->spec.chunk_bytes[row.chunk]);
        append_with_samples(row, self, variant, rows);
    }
}

static void append_variant(result_row row, const ridge_case *self, const case_variant *variant,
                           json_t *rows) {
    char throttle_reasons[128];
    row.threads = variant->spec.threads ? variant->spec.threads : row.threads;
    row.note = variant->spec.note ? variant->spec.note : "";
    row.peer = flag_of(variant->spec.peer);
    if (variant->status == ROW_OK || variant->status == ROW_WRONG) {
        set_check(&row, self, variant);
    }
    if (variant->status != ROW_OK) {
        json_push(rows, row_write(&row));
        return;
    }
    if (self->throttle) {
        throttle_explain(self->throttle_reasons, throttle_reasons, sizeof throttle_reasons);
        row.throttled = flag_of(throttle_reasons[0]);
        row.throttle_reason = throttle_reasons;
    }
    if (self->rounds == 0) { /* In `compare --run` the supervisor has the times. */
        set_work(&row, self);
        json_push(rows, row_write(&row));
        return;
    }
    append_whole(row, self, variant, rows);
    if (variant->spec.chunk_count > 0) {
        append_chunks(row, self, variant, rows);
    }
}

json_t *case_rows(const ridge_case *self, const json_t *job) {
    json_t *rows = json_array();
    for (const case_variant *variant = self->variants; variant < self->variants + self->variant_count;
         variant++) {
        json_t *named =
            json_made(row_without_figures(job, variant->spec.name, variant->status, variant->reason));
        append_variant(row_read(named), self, variant, rows);
        json_decref(named);
    }
    return rows;
}
