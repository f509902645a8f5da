#include "report/comparison.h"

#include "core/text.h"

/* How far apart the typical samples of a row lie, as a share: from the first quartile to the third. */
static double scatter_of(const json_t *row) {
    double sorted[MAX_LISTED_SAMPLES];
    int count = sorted_list(json_object_get(row, "samples_s"), sorted);
    return count > 0 && sorted[0] > 0 ? sorted[count - 1 - count / 4] / sorted[count / 4] - 1 : 0;
}

/* How much the ceiling over a row moved from one run to the other, as a share. */
static double ceiling_shift(const json_t *old, const json_t *new) {
    bool by_arithmetic = strcmp(json_text_at(old, "ceiling"), "arithmetic") == 0;
    const char *key = by_arithmetic ? "ceiling_gflop_per_s" : "ceiling_gb_per_s";
    double before = json_number_at(old, key), after = json_number_at(new, key);
    /* A ceiling depends on the work too, and that is the code's doing. */
    bool same_work = json_number_at(old, "bytes") == json_number_at(new, "bytes") &&
                     strcmp(json_text_at(old, "memory_ceiling"), json_text_at(new, "memory_ceiling")) == 0;
    return before > 0 && after > 0 && (by_arithmetic || same_work) ? fmax(before / after, after / before) - 1
                                                                   : 0;
}

/* The samples of separate runs say nothing of how the machine changed in between. So a difference counts only
 * if it outlasts a drift, which is the largest that there is any sign of. */
static verdict judge_separate_runs(const json_t *old, const json_t *new, const comparison_options *options,
                                   estimate *speedup, double *drift) {
    estimate before = row_estimate(old, "median_s", "interval_s"),
             after = row_estimate(new, "median_s", "interval_s");
    *speedup = (estimate){before.median / after.median, before.low / after.high, before.high / after.low};
    *drift = fmax(fmax(options->drift, ceiling_shift(old, new)), fmax(scatter_of(old), scatter_of(new)));
    estimate widened = {speedup->median, speedup->low / (1 + *drift), speedup->high * (1 + *drift)};
    return judge_speedup(*speedup, options->threshold) == VERDICT_SAME
               ? VERDICT_SAME
               : judge_speedup(widened, options->threshold);
}

static const char *judge_times(const json_t *old, const json_t *new, const comparison_options *options,
                               json_t *entry) {
    const json_t *launches = json_object_get(new, "launch_speedups");
    estimate speedup;
    verdict judged = VERDICT_INCONCLUSIVE;
    if (launches) {
        speedup = estimate_list(launches);
        judged =
            json_array_size(launches) >= MIN_SAMPLES ? judge_speedup(speedup, options->threshold) : judged;
        json_put(entry, "launches", json_integer((json_int_t)json_array_size(launches)));
    } else {
        double drift = 0;
        judged = judge_separate_runs(old, new, options, &speedup, &drift);
        json_put(entry, "drift", json_figure(drift));
    }
    json_put(entry, "speedup", json_figure(speedup.median));
    json_put(entry, "speedup_interval", json_interval(speedup));
    return verdict_name(judged);
}

/* Either row may be NULL. */
static json_t *compare_rows(const json_t *old, const json_t *new, const comparison_options *options) {
    const json_t *either = new ? new : old;
    json_t *entry =
        json_pack("{s:s, s:s, s:s, s:s, s:O?, s:O?, s:O?}", "suite", json_text_at(either, "suite"), "case",
                  json_text_at(either, "case"), "variant", json_text_at(either, "variant"), "device",
                  json_text_at(either, "device"), "old_s", json_object_get(old, "median_s"), "new_s",
                  json_object_get(new, "median_s"), "reason",
                  row_is(new, ROW_OK) ? NULL : json_object_get(new, "reason"));
    const char *outcome = NULL;
    if (row_has_failed(new)) {
        outcome = json_text_at(new, "status");
    } else if (row_is(old, ROW_OK)) {
        outcome = row_is(new, ROW_OK) ? judge_times(old, new, options, entry) : "missing";
    } else if (row_is(new, ROW_OK)) {
        outcome = row_has_failed(old) ? "fixed" : "new";
    } else {
        outcome = new ? "skipped" : "removed";
    }
    bool fails = row_has_failed(new) || strcmp(outcome, "slower") == 0 ||
                 (strcmp(outcome, "missing") == 0 && !options->allow_missing);
    json_put(entry, "verdict", json_string(outcome));
    json_put(entry, "fails", json_boolean(fails));
    return entry;
}

/* Work that depends on the inputs, as that of a pruned lookup does, moves a little with each run's seed. */
static void warn_of_other_work(const json_t *old, const json_t *new, double threshold, json_t *warnings) {
    static const char *const kinds[] = {"flops", "items", "bytes"};
    for (size_t i = 0; i < COUNT_OF(kinds) && row_is(old, ROW_OK) && row_is(new, ROW_OK); i++) {
        const double before = json_number_at(old, kinds[i]), after = json_number_at(new, kinds[i]);
        if (before > 0 && after > 0 && fmax(before / after, after / before) > 1 + threshold / 2) {
            json_push(warnings, json_sprintf("%s/%s %s states different work: %.6g %s, and now %.6g",
                                             json_text_at(new, "suite"), json_text_at(new, "case"),
                                             json_text_at(new, "variant"), before, kinds[i], after));
            return;
        }
    }
}

static ridge_status index_rows(const json_t *results, const char *name, arena *scope, json_t **index) {
    *index = arena_json(scope, json_object());
    TRY(allocated(*index));
    size_t number = 0;
    json_t *row = NULL;
    json_array_foreach(results_rows(results), number, row) {
        if (row_is_chunk(row)) {
            continue;
        }
        const char *key =
            arena_format(scope, "%s\n%s\n%s\n%s", json_text_at(row, "suite"), json_text_at(row, "case"),
                         json_text_at(row, "variant"), json_text_at(row, "device"));
        TRY(allocated(key));
        if (json_object_get(*index, key)) {
            return fail(RIDGE_BAD_FILE, "%s: results[%zu] is a second row for %s, variant %s", name, number,
                        json_text_at(row, "case"), json_text_at(row, "variant"));
        }
        json_put(*index, key, json_incref(row));
    }
    return RIDGE_OK;
}

static void warn_if_different(json_t *warnings, const char *what, const char *before, const char *after) {
    if (strcmp(before, after) != 0) {
        json_push(warnings,
                  json_sprintf("the machines differ in their %s: %s, and now %s", what, before, after));
    }
}

static void compare_machines(const json_t *old, const json_t *new, json_t *warnings) {
    const json_t *before = results_machine(old), *after = results_machine(new);
    static const char *const fields[] = {"host", "cpu", "system", "compiler"};
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        warn_if_different(warnings, fields[i], json_text_at(before, fields[i]),
                          json_text_at(after, fields[i]));
    }
    char cores[2][24];
    snprintf(cores[0], sizeof cores[0], "%" PRId64, json_integer_at(before, "usable_cores"));
    snprintf(cores[1], sizeof cores[1], "%" PRId64, json_integer_at(after, "usable_cores"));
    warn_if_different(warnings, "usable cores", cores[0], cores[1]);
    size_t number = 0;
    json_t *device = NULL;
    json_array_foreach(json_object_get(after, "devices"), number, device) {
        const json_t *earlier = results_device(old, json_text_at(device, "name"));
        static const char *const device_fields[] = {"model", "driver", "uuid"};
        for (size_t i = 0; earlier && i < COUNT_OF(device_fields); i++) {
            json_t *what = json_made(json_sprintf("%s %s", json_text_at(device, "name"), device_fields[i]));
            if (what) {
                warn_if_different(warnings, json_string_value(what), json_text_at(earlier, device_fields[i]),
                                  json_text_at(device, device_fields[i]));
            }
            json_decref(what);
        }
    }
}

static void check_whole(const json_t *results, const char *name, json_t *comparison) {
    char text[MESSAGE_SIZE];
    if (!json_flag_at(results, "complete")) {
        snprintf(text, sizeof text, "%s is incomplete: its run was interrupted", name);
        json_push(json_object_get(comparison, "problems"), json_any_text(text));
    }
    size_t throttled = 0;
    for (size_t i = 0; i < json_array_size(results_rows(results)); i++) {
        throttled += json_flag_at(json_array_get(results_rows(results), i), "throttled");
    }
    if (throttled > 0) {
        snprintf(text, sizeof text, "the clocks were throttled in %zu of the rows of %s", throttled, name);
        json_push(json_object_get(comparison, "warnings"), json_any_text(text));
    }
}

ridge_status comparison_make(const json_t *old, const json_t *new, const comparison_options *options,
                             arena *scope, json_t **comparison) {
    json_mark mark = json_begin();
    json_t *old_rows = NULL, *new_rows = NULL;
    TRY(index_rows(old, options->old_name, scope, &old_rows));
    TRY(index_rows(new, options->new_name, scope, &new_rows));
    *comparison = arena_json(scope, json_pack("{s:b, s:f, s:[], s:[], s:[]}", "passed", false, "threshold",
                                              options->threshold, "problems", "warnings", "cases"));
    TRY(allocated(*comparison));
    compare_machines(old, new, json_object_get(*comparison, "warnings"));
    check_whole(old, options->old_name, *comparison);
    check_whole(new, options->new_name, *comparison);
    json_t *cases = json_object_get(*comparison, "cases"), *row = NULL;
    const char *key = NULL;
    bool has_timed_pair = false;
    json_object_foreach(new_rows, key, row) {
        const json_t *earlier = json_object_get(old_rows, key);
        json_push(cases, compare_rows(earlier, row, options));
        warn_of_other_work(earlier, row, options->threshold, json_object_get(*comparison, "warnings"));
        has_timed_pair |= row_is(earlier, ROW_OK) && row_is(row, ROW_OK);
    }
    if (!has_timed_pair) {
        json_push(json_object_get(*comparison, "problems"),
                  json_string("there is nothing to compare: no case has a time on both sides"));
    }
    json_object_foreach(old_rows, key, row) {
        if (!json_object_get(new_rows, key)) {
            json_push(cases, compare_rows(row, NULL, options));
        }
    }
    bool passed = json_array_size(json_object_get(*comparison, "problems")) == 0;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        passed &= !json_flag_at(json_array_get(cases, i), "fails");
    }
    json_put(*comparison, "passed", json_boolean(passed));
    return json_check(mark);
}
