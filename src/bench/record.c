/* Merging the launches of one case. The first launch gives the rows, and each later one adds its samples to
 * them or replaces a variant's row with its failure. After every launch the *figures*, such as medians,
 * rates, speed-ups and verdicts, are worked out again from all the samples. */
#include "bench/record.h"

#include "bench/series.h"

/* Differences smaller than this count as the same speed. */
static const double verdict_threshold = 0.03;

static bool is_timed_variant(const result_row *row) {
    return row->status == ROW_OK && !row_is_chunk(row);
}

static void set_times(result_row *row) {
    series times;
    row->time.median = NAN;
    series_read(row, &times);
    row->time = series_estimate(&times);
    const double seconds = row->time.median;
    row->gb_per_s = row->bytes / seconds / 1e9;
    row->gflop_per_s = row->flops / seconds / 1e9;
    row->line_gb_per_s = row->line_bytes / seconds / 1e9;
    row->ns_per_item = seconds / row->items * 1e9;
    double cpu_seconds[MAX_LAUNCHES];
    int count = 0;
    for (size_t i = 0; i < json_array_size(row->launches) && count < MAX_LAUNCHES; i++) {
        cpu_seconds[count] = launch_read(json_array_get(row->launches, i)).cpu_seconds;
        count += !isnan(cpu_seconds[count]);
    }
    row->cpu_seconds = count ? estimate_median(cpu_seconds, count).median : NAN;
}

/* The median, over the rounds, of the other's time divided by the row's. */
static estimate speedup_over(const result_row *other, const result_row *row) {
    series ratios, times;
    series_read(other, &ratios);
    series_read(row, &times);
    series_divide(&ratios, &times);
    return series_estimate(&ratios);
}

static const result_row *find_timed(const case_record *self, const char *variant) {
    for (const result_row *row = self->rows; row < self->rows + self->row_count; row++) {
        if (is_timed_variant(row) && same_text(row->variant, variant)) {
            return row;
        }
    }
    return NULL;
}

static const result_row *find_best_peer(const case_record *self) {
    const result_row *best = NULL;
    for (const result_row *row = self->rows; row < self->rows + self->row_count; row++) {
        if (is_timed_variant(row) && row->peer == FLAG_TRUE &&
            (!best || speedup_over(best, row).median > 1)) {
            best = row;
        }
    }
    return best;
}

static void set_speedups(const case_record *self) {
    const estimate none = {NAN, NAN, NAN};
    const result_row *peer = find_best_peer(self);
    for (result_row *row = self->rows; row < self->rows + self->row_count; row++) {
        if (!is_timed_variant(row)) {
            continue;
        }
        const result_row *baseline = find_timed(self, row->baseline);
        row->baseline = baseline ? row->baseline : "";
        row->speedup = baseline ? speedup_over(baseline, row) : none;
        row->verdict =
            baseline && baseline != row ? verdict_name(judge_speedup(row->speedup, verdict_threshold)) : "";
        const bool meets_peer = peer && row->peer != FLAG_TRUE;
        row->best_peer = meets_peer ? peer->variant : "";
        row->best_peer_speedup = meets_peer ? speedup_over(peer, row) : none;
    }
}

/* Puts a row with no time in the place of a variant's, and drops those of its chunks. */
static void replace_variant(case_record *self, int64_t position, result_row failed) {
    int64_t end = position + 1;
    while (end < self->row_count && row_is_chunk(&self->rows[end])) {
        end++;
    }
    self->rows[position] = failed;
    memmove(&self->rows[position + 1], &self->rows[end],
            (size_t)(self->row_count - end) * sizeof *self->rows);
    self->row_count -= end - position - 1;
}

/* Tells later launches which variants not to run. Runners know variants by their numbers. */
static ridge_status note_failures(const case_record *self) {
    json_mark mark = json_begin();
    int number = 0;
    for (const result_row *row = self->rows; row < self->rows + self->row_count;
         number += !row_is_chunk(row++)) {
        char key[16];
        snprintf(key, sizeof key, "%d", number);
        if (row->status != ROW_OK) {
            json_put(json_object_get(self->job, "failed"), key, json_any_text(row->reason));
        }
    }
    return json_check(mark);
}

ridge_status record_refuse(case_record *self, int64_t position, row_status status, arena *scope) {
    const result_row *timed = &self->rows[position];
    json_mark mark = json_begin();
    const json_t *named =
        arena_json(scope, row_without_figures(self->job, timed->variant, status, ridge_last_error()));
    TRY(allocated(named));
    TRY(json_check(mark));
    result_row refused = row_read(named);
    refused.threads = timed->threads;
    refused.peer = timed->peer;
    refused.note = timed->note;
    refused.warnings = timed->warnings;
    refused.max_error = timed->max_error;
    refused.tolerance = timed->tolerance;
    refused.relative_tolerance = timed->relative_tolerance;
    refused.calibrated = timed->calibrated;
    replace_variant(self, position, refused);
    set_speedups(self);
    return note_failures(self);
}

static ridge_status take_first(case_record *self, json_t *reply, arena *scope) {
    const json_t *rows = json_object_get(reply, "rows");
    self->rows = arena_allocate(scope, (int64_t)json_array_size(rows), sizeof *self->rows);
    TRY(allocated(self->rows));
    TRY(allocated(arena_json(scope, json_incref(reply))));
    self->demand = json_object_get(reply, "demand");
    for (; self->row_count < (int64_t)json_array_size(rows); self->row_count++) {
        self->rows[self->row_count] = row_at(rows, (size_t)self->row_count);
    }
    return RIDGE_OK;
}

/* The variant's row; or the only row, if the case failed as a whole. */
static json_t *find_later(const json_t *rows, const char *variant) {
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const result_row row = row_at(rows, i);
        if (!row_is_chunk(&row) &&
            (same_text(row.variant, variant) || (!row.variant[0] && row.status != ROW_OK))) {
            return json_array_get(rows, i);
        }
    }
    return NULL;
}

/* A launch that skipped a variant, as for want of memory just then, adds no samples: the variants' rounds
 * would no longer match. */
static bool is_whole(const case_record *self, const json_t *rows) {
    for (const result_row *row = self->rows; row < self->rows + self->row_count; row++) {
        const row_status later =
            is_timed_variant(row) ? row_read(find_later(rows, row->variant)).status : ROW_OK;
        if (later == ROW_SKIPPED || later == ROW_ABSENT) {
            return false;
        }
    }
    return true;
}

static ridge_status add_samples(result_row *row, const result_row *later, arena *scope) {
    json_mark mark = json_begin();
    json_push_all(row->samples, later->samples);
    json_push_all(row->launches, later->launches);
    row->max_error = fmax(row->max_error, later->max_error);
    if (later->throttled == FLAG_TRUE && row->throttled != FLAG_TRUE) {
        row->throttled = FLAG_TRUE;
        TRY(allocated(row->throttle_reason = arena_format(scope, "%s", later->throttle_reason)));
    }
    return json_check(mark);
}

static ridge_status take_later(case_record *self, const json_t *rows, arena *scope, bool *has_new_failure) {
    const bool has_samples = is_whole(self, rows);
    for (int64_t i = 0; i < self->row_count; i++) {
        if (!is_timed_variant(&self->rows[i])) {
            continue;
        }
        json_t *found = find_later(rows, self->rows[i].variant);
        result_row later = row_read(found);
        if (row_has_failed(&later)) {
            TRY(allocated(arena_json(scope, json_incref(found))));
            later.variant = self->rows[i].variant;
            replace_variant(self, i, later);
            *has_new_failure = true;
        } else if (has_samples) {
            TRY(add_samples(&self->rows[i], &later, scope));
        }
    }
    return RIDGE_OK;
}

ridge_status record_launch(case_record *self, json_t *reply, arena *scope, bool *has_new_failure) {
    const json_t *rows = json_object_get(reply, "rows");
    *has_new_failure |= !self->rows && any_row_has_failed(rows);
    TRY(self->rows ? take_later(self, rows, scope, has_new_failure) : take_first(self, reply, scope));
    for (result_row *row = self->rows; row < self->rows + self->row_count; row++) {
        if (row->status == ROW_OK) {
            set_times(row);
        }
    }
    set_speedups(self);
    return note_failures(self);
}

bool record_has_times(const case_record *self) {
    bool has_times = false;
    for (int64_t i = 0; i < self->row_count; i++) {
        has_times |= self->rows[i].status == ROW_OK;
    }
    return has_times;
}

double record_best_control(const case_record *self) {
    double best = INFINITY;
    for (const result_row *row = self->rows; row < self->rows + self->row_count; row++) {
        for (size_t i = 0; i < json_array_size(row->launches); i++) {
            best = fmin(best, launch_read(json_array_get(row->launches, i)).control_seconds);
        }
    }
    return best;
}

int64_t record_quiet_launches(const case_record *self, double best_control_seconds) {
    int64_t fewest = MAX_LAUNCHES;
    for (const result_row *row = self->rows; row < self->rows + self->row_count; row++) {
        int64_t count = 0;
        for (size_t i = 0; i < json_array_size(row->launches); i++) {
            const row_launch launch = launch_read(json_array_get(row->launches, i));
            count += launch_is_quiet(&launch, best_control_seconds);
        }
        fewest = is_timed_variant(row) ? min_i64(fewest, count) : fewest;
    }
    return fewest;
}

void record_append_rows(const case_record *self, json_t *rows) {
    for (int64_t i = 0; i < self->row_count; i++) {
        json_push(rows, row_write(&self->rows[i]));
    }
}
