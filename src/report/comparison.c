/* Making a comparison of two results documents. Rows are matched by suite, case, variant and device, and each
 * pair gets a verdict, for which evidence.c judges the times. A *problem*, such as an incomplete file, fails
 * the whole comparison. A *warning*, such as another processor, does not. */
#include "report/comparison.h"

#include "core/text.h"
#include "report/evidence.h"

static const char *judge_times(const result_row *old, const result_row *new, evidence_needed needed,
                               json_t *entry) {
    const change found = judge_change(old, new, needed);
    json_put(entry, "launches", json_integer(found.launches));
    if (!isnan(found.drift)) {
        json_put(entry, "drift", json_figure(found.drift));
    }
    json_put(entry, "speedup", json_figure(found.speedup.median));
    json_put(entry, "speedup_interval", json_interval(found.speedup));
    if (found.advice) {
        json_put(entry, "advice", json_string(found.advice));
    }
    return verdict_name(found.judged);
}

/* Either row may be absent. */
static json_t *compare_rows(const result_row *old, const result_row *new, evidence_needed needed,
                            bool allow_missing) {
    const result_row *either = new->status == ROW_ABSENT ? old : new;
    json_t *entry = json_pack("{s:s, s:s, s:s, s:s, s:o, s:o, s:s?}", "suite", either->suite, "case",
                              either->case_name, "variant", either->variant, "device", either->device,
                              "old_s", json_figure(old->time.median), "new_s", json_figure(new->time.median),
                              "reason", new->status != ROW_OK &&new->reason[0] ? new->reason : NULL);
    const char *outcome = NULL;
    if (row_has_failed(new)) {
        outcome = row_status_name(new->status);
    } else if (old->status == ROW_OK) {
        outcome = new->status == ROW_OK ? judge_times(old, new, needed, entry) : "missing";
    } else if (new->status == ROW_OK) {
        outcome = row_has_failed(old) ? "fixed" : "new";
    } else {
        outcome = new->status == ROW_ABSENT ? "removed" : "skipped";
    }
    const bool fails = row_has_failed(new) || same_text(outcome, "slower") ||
                       (same_text(outcome, "missing") && !allow_missing);
    json_put(entry, "verdict", json_string(outcome));
    json_put(entry, "fails", json_boolean(fails));
    return entry;
}

/* Work that depends on the inputs, as that of a pruned lookup does, moves a little with each run's seed. */
static void warn_of_other_work(const result_row *old, const result_row *new, double threshold,
                               json_t *warnings) {
    const struct {
        const char *name;
        double before, after;
    } kinds[] = {{"flops", old->flops, new->flops},
                 {"items", old->items, new->items},
                 {"bytes", old->bytes, new->bytes}};
    for (size_t i = 0; i < COUNT_OF(kinds); i++) {
        const double before = kinds[i].before, after = kinds[i].after;
        if (before > 0 && after > 0 && fmax(before / after, after / before) > 1 + threshold / 2) {
            json_push(warnings,
                      json_sprintf("%s/%s %s states different work: %.6g %s, and now %.6g", new->suite,
                                   new->case_name, new->variant, before, kinds[i].name, after));
            return;
        }
    }
}

static ridge_status index_rows(const json_t *results, const char *name, arena *scope, json_t **index) {
    *index = arena_json(scope, json_object());
    TRY(allocated(*index));
    for (size_t i = 0; i < json_array_size(results_rows(results)); i++) {
        const result_row row = row_at(results_rows(results), i);
        if (row_is_chunk(&row)) {
            continue;
        }
        const char *key =
            arena_format(scope, "%s\n%s\n%s\n%s", row.suite, row.case_name, row.variant, row.device);
        TRY(allocated(key));
        if (json_object_get(*index, key)) {
            return fail(RIDGE_BAD_FILE, "%s: results[%zu] is a second row for %s, variant %s", name, i,
                        row.case_name, row.variant);
        }
        json_put(*index, key, json_incref(json_array_get(results_rows(results), i)));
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
        throttled += row_at(results_rows(results), i).throttled == FLAG_TRUE;
    }
    if (throttled > 0) {
        snprintf(text, sizeof text, "the clocks were throttled in %zu of the rows of %s", throttled, name);
        json_push(json_object_get(comparison, "warnings"), json_any_text(text));
    }
}

static int64_t count_timed_pairs(const json_t *old_rows, json_t *new_rows) {
    int64_t count = 0;
    const char *key = NULL;
    json_t *row = NULL;
    json_object_foreach(new_rows, key, row) {
        count += row_read(row).status == ROW_OK && row_read(json_object_get(old_rows, key)).status == ROW_OK;
    }
    return count;
}

static void compare_cases(json_t *old_rows, json_t *new_rows, const comparison_options *options,
                          json_t *comparison) {
    const evidence_needed needed = {options->threshold, options->drift,
                                    count_timed_pairs(old_rows, new_rows)};
    json_t *cases = json_object_get(comparison, "cases"), *row = NULL;
    const char *key = NULL;
    json_object_foreach(new_rows, key, row) {
        const result_row old = row_read(json_object_get(old_rows, key)), new = row_read(row);
        json_push(cases, compare_rows(&old, &new, needed, options->allow_missing));
        if (old.status == ROW_OK && new.status == ROW_OK) {
            warn_of_other_work(&old, &new, options->threshold, json_object_get(comparison, "warnings"));
        }
    }
    json_object_foreach(old_rows, key, row) {
        if (!json_object_get(new_rows, key)) {
            const result_row old = row_read(row), none = row_read(NULL);
            json_push(cases, compare_rows(&old, &none, needed, options->allow_missing));
        }
    }
    if (needed.row_count == 0) {
        json_push(json_object_get(comparison, "problems"),
                  json_string("there is nothing to compare: no case has a time on both sides"));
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
    compare_cases(old_rows, new_rows, options, *comparison);
    const json_t *cases = json_object_get(*comparison, "cases");
    bool passed = json_array_size(json_object_get(*comparison, "problems")) == 0;
    for (size_t i = 0; i < json_array_size(cases); i++) {
        passed &= !json_flag_at(json_array_get(cases, i), "fails");
    }
    json_put(*comparison, "passed", json_boolean(passed));
    return json_check(mark);
}
