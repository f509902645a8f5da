/* Finding the fastest value of an axis. *Rivals* are cases that differ only in that axis, and a *contest* is
 * one variant's rows in all of them. The *winner* has the least median time. Any value that the evidence does
 * not show to be slower is a *tie*. */
#include "bench/best.h"

#include "bench/plan.h"
#include "bench/series.h"

#include <assert.h>

/* A value must be this much slower than the winner to be told from it, and by more than luck explains in one
 * case in twenty, allowing for the number of rivals. */
static const double least_difference = 0.02, tolerated_chance = 0.05;
/* With fewer launches, the rounds have to serve as the evidence. */
enum { ENOUGH_LAUNCHES = 4 };

static bool has_axis(const json_t *job, const char *axis) {
    return json_object_get(json_object_get(job, "params"), axis) != NULL;
}

/* The case's name without the axis. */
static void name_contest(const json_t *job, const char *axis, char name[MESSAGE_SIZE]) {
    const char *other = NULL;
    json_t *value = NULL;
    snprintf(name, MESSAGE_SIZE, "%s", json_text_at(job, "benchmark"));
    json_object_foreach(json_object_get(job, "params"), other, value) {
        const size_t used = strlen(name);
        if (!same_text(other, axis)) {
            snprintf(name + used, MESSAGE_SIZE - used, "/%s=%s", other, json_string_value(value));
        }
    }
}

bool best_are_rivals(const json_t *job, const json_t *other, const char *axis) {
    bool agree = axis && has_axis(job, axis) &&
                 json_integer_at(job, "number") == json_integer_at(other, "number") &&
                 same_text(json_text_at(job, "device"), json_text_at(other, "device"));
    const char *name = NULL;
    json_t *value = NULL;
    json_object_foreach(json_object_get(job, "params"), name, value) {
        agree = agree && (same_text(name, axis) ||
                          json_equal(value, json_object_get(json_object_get(other, "params"), name)));
    }
    return agree;
}

ridge_status best_gather_rivals(json_t *jobs, const char *axis, arena *scope) {
    json_t *contests = arena_json(scope, json_object()), *job = NULL, *rivals = NULL;
    TRY(allocated(contests));
    json_mark mark = json_begin();
    size_t position = 0, largest = 0;
    json_array_foreach(jobs, position, job) {
        char name[MESSAGE_SIZE];
        name_contest(job, axis, name);
        const char *key = arena_format(scope, "%" PRId64 "\n%s\n%s", json_integer_at(job, "number"),
                                       json_text_at(job, "device"), name);
        TRY(allocated(key));
        if (!json_object_get(contests, key)) {
            json_put(contests, key, json_array());
        }
        json_push(json_object_get(contests, key), json_incref(job));
        largest =
            has_axis(job, axis)
                ? (size_t)max_i64((int64_t)largest, (int64_t)json_array_size(json_object_get(contests, key)))
                : largest;
    }
    TRY(json_check(mark));
    if (largest < 2) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    largest ? "--best %s: the chosen cases have one value of that axis; give more with --set"
                            : "--best %s: none of the chosen cases has that axis; --list shows theirs",
                    axis);
    }
    json_array_clear(jobs);
    const char *key = NULL;
    json_object_foreach(contests, key, rivals) {
        json_push_all(jobs, rivals);
    }
    return json_check(mark);
}

static const result_row *find_variant(const case_record *record, const char *variant) {
    for (const result_row *row = record->rows; row < record->rows + record->row_count; row++) {
        if (row->status == ROW_OK && !row_is_chunk(row) && same_text(row->variant, variant)) {
            return row;
        }
    }
    return NULL;
}

/* The row's time over the winner's, in each round. */
static void read_ratios(const result_row *row, const result_row *winner, series *ratios) {
    series best;
    series_read(row, ratios);
    series_read(winner, &best);
    series_divide(ratios, &best);
}

static double chance_of(const series *ratios) {
    double medians[MAX_LAUNCHES];
    for (int launch = 0; launch < ratios->launch_count; launch++) {
        medians[launch] = series_launch_median(ratios, launch);
    }
    return ratios->launch_count >= ENOUGH_LAUNCHES ? chance_of_ratios(medians, ratios->launch_count)
                                                   : chance_of_ratios(ratios->values, series_count(ratios));
}

static bool states_other_work(const result_row *row, const result_row *other) {
    const double ratio = row->flops > 0   ? row->flops / other->flops
                         : row->items > 0 ? row->items / other->items
                                          : row->bytes / other->bytes;
    return fabs(ratio - 1) > least_difference;
}

/* Lists the variant's timed rows from the fastest, and returns their number. Equal times keep their order. */
static int rank_rows(const case_record *rivals, int64_t count, const char *variant,
                     const result_row *ranked[MAX_AXIS_VALUES]) {
    int listed = 0;
    for (int64_t i = 0; i < count; i++) {
        const result_row *row = find_variant(&rivals[i], variant);
        if (!row) {
            continue;
        }
        int place = listed++;
        for (; place > 0 && ranked[place - 1]->time.median > row->time.median; place--) {
            ranked[place] = ranked[place - 1];
        }
        ranked[place] = row;
    }
    return listed;
}

static bool any_has_variant(const case_record *rivals, int64_t count, const char *variant) {
    bool found = false;
    for (int64_t i = 0; i < count && !found; i++) {
        found = find_variant(&rivals[i], variant) != NULL;
    }
    return found;
}

static json_t *judge_contest(const case_record *rivals, int64_t count, const char *axis,
                             const char *variant) {
    const result_row *ranked[MAX_AXIS_VALUES];
    const int timed = rank_rows(rivals, count, variant, ranked);
    assert(timed > 0);
    const result_row *winner = ranked[0];
    json_t *ties = json_array(), *values = json_array();
    bool work_differs = false;
    for (int i = 0; i < timed; i++) {
        const result_row *row = ranked[i];
        series ratios;
        read_ratios(row, winner, &ratios);
        const double ratio = series_estimate(&ratios).median;
        const bool is_slower =
            ratio > 1 + least_difference && chance_of(&ratios) * (double)(count - 1) < tolerated_chance;
        json_t *value = json_object_get(row->params, axis);
        if (row != winner && !is_slower) {
            json_push(ties, json_incref(value));
        }
        json_push(values, json_pack("{s:O, s:o, s:o}", "value", value, "median_s",
                                    json_figure(row->time.median), "time_ratio", json_figure(ratio)));
        work_differs |= states_other_work(row, winner);
    }
    char name[MESSAGE_SIZE];
    name_contest(rivals->job, axis, name);
    return json_pack("{s:s, s:o, s:s, s:s, s:s, s:O, s:o, s:o, s:o, s:b}", "suite", winner->suite, "case",
                     json_any_text(name), "variant", variant, "device", winner->device, "axis", axis,
                     "winner", json_object_get(winner->params, axis), "median_s",
                     json_figure(winner->time.median), "ties", ties, "values", values, "work_differs",
                     work_differs);
}

void best_append_winners(const case_record *rivals, int64_t count, const char *axis, json_t *winners) {
    for (int64_t i = 0; i < count && has_axis(rivals->job, axis); i++) {
        for (const result_row *row = rivals[i].rows; row < rivals[i].rows + rivals[i].row_count; row++) {
            /* Each variant once, where it first has a time. */
            if (row == find_variant(&rivals[i], row->variant) && !any_has_variant(rivals, i, row->variant)) {
                json_push(winners, judge_contest(rivals, count, axis, row->variant));
            }
        }
    }
}
