/* Adding results files to a survey (survey.h). A *member* is one device in one file. A *group* is the rates
 * of one case and variant on all the members of one model, which outliers.c compares. A *finding* is a
 * sentence for the reader, such as that a rank is missing. A *run* is a file's rows, thinned for the page. */
#include "report/survey.h"

#include "core/text.h"
#include "report/axes.h"
#include "report/judged.h"

#include <stdarg.h>
#include <stdio.h>

enum {
    /* A page of this many rows is about 25 MB. Files past it add to the findings and the fleet's charts. */
    MAX_PAGE_ROWS = 25000,
    /* As many as a strip in a chart can tell apart. */
    MAX_PAGE_SAMPLES = 40
};

ridge_status survey_create(arena *scope, survey **created) {
    survey *self = *created = arena_allocate(scope, 1, sizeof *self);
    TRY(allocated(self));
    json_t *parts = arena_json(scope, json_pack("[[][]{}[]{}{}{}{}]"));
    TRY(allocated(parts));
    *self = (survey){scope,
                     .runs = json_array_get(parts, 0),
                     .members = json_array_get(parts, 1),
                     .groups = json_array_get(parts, 2),
                     .findings = json_array_get(parts, 3),
                     .devices = json_array_get(parts, 4),
                     .ranks_seen = json_array_get(parts, 5),
                     .files_kept = json_array_get(parts, 6),
                     .judged = json_array_get(parts, 7)};
    return RIDGE_OK;
}

ridge_status survey_note(survey *self, const char *kind, const char *file, const char *format, ...) {
    char text[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    json_mark mark = json_begin();
    json_push(self->findings, json_pack("{s:s, s:o, s:o*}", "kind", kind, "text", json_any_text(text), "file",
                                        file ? json_any_text(file) : NULL));
    return json_check(mark);
}

/* Evenly spaced in rank, so that they have the shape of the whole. */
static json_t *thin_samples(const json_t *samples) {
    double sorted[MAX_LISTED_SAMPLES];
    int64_t count = sorted_list(samples, sorted);
    int64_t kept = min_i64(count, MAX_PAGE_SAMPLES);
    json_t *thinned = json_array();
    for (int64_t i = 0; i < kept; i++) {
        json_push(thinned, json_real(sorted[i * (count - 1) / max_i64(kept - 1, 1)]));
    }
    return thinned;
}

static json_t *page_row(const json_t *row) {
    json_t *slim = json_object();
    const char *key = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)row, key, value) {
        if (strcmp(key, "samples_s") == 0) {
            json_put(slim, key, thin_samples(value));
        } else if (!json_is_null(value) && !json_is_false(value) && strcmp(key, "launches") != 0) {
            json_put(slim, key, json_incref(value));
        }
    }
    return slim;
}

ridge_status survey_keep_rows(survey *self, const json_t *results, const char *file) {
    json_mark mark = json_begin();
    json_t *rows = json_array();
    for (size_t i = 0; i < json_array_size(results_rows(results)); i++) {
        json_push(rows, page_row(json_array_get(results_rows(results), i)));
    }
    self->kept_rows += (int64_t)json_array_size(rows);
    json_t *name = json_made(json_any_text(file)); /* As findings spell it. */
    json_put(self->files_kept, name ? json_string_value(name) : file, json_true());
    json_push(self->runs, json_pack("{s:o, s:b, s:O, s:o, s:o}", "file", name, "complete",
                                    json_flag_at(results, "complete"), "machine", results_machine(results),
                                    "results", rows, "winners", describe_winners(results)));
    return json_check(mark);
}

bool survey_has_rows_of(const survey *self, const char *file) {
    return json_object_get(self->files_kept, file) != NULL;
}

/* The member of `object` that `key` names, which is consumed. A new one is `{}`. */
static json_t *entry_for(json_t *object, json_t *key) {
    const char *name = json_string_value(key);
    if (name && !json_object_get(object, name)) {
        json_put(object, name, json_object());
    }
    json_t *entry = json_object_get(object, name);
    json_decref(key);
    return entry;
}

/* The number of this file's member for the device, as JSON. The member is added if it is new. */
static json_t *member_for(survey *self, const json_t *results, const char *device, const char *file) {
    const json_t *machine = results_machine(results);
    const json_t *described = results_device(results, device);
    json_int_t rank = json_integer_at(machine, "rank");
    json_t *entry = entry_for(self->devices, json_sprintf("%s\n%lld\n%s\n%s", json_text_at(machine, "host"),
                                                          rank, device, json_text_at(described, "model")));
    if (entry && json_object_size(entry) == 0) {
        json_put(entry, "hardware", json_integer((json_int_t)json_object_size(self->devices) - 1));
    }
    if (entry && json_integer_at(entry, "last_file") != self->files + 1) {
        const json_int_t run = json_integer_at(entry, "runs");
        json_put(entry, "last_file", json_integer(self->files + 1));
        json_put(entry, "runs", json_integer(run + 1));
        json_put(entry, "number", json_integer((json_int_t)json_array_size(self->members)));
        json_push(self->members,
                  json_pack("{s:s, s:I, s:I, s:s, s:s, s:s, s:s, s:o, s:I, s:I}", "host",
                            json_text_at(machine, "host"), "rank", rank, "ranks",
                            (json_int_t)json_integer_at(machine, "ranks"), "device", device, "model",
                            json_text_at(described, "model"), "uuid", json_text_at(described, "uuid"),
                            "pci_address", json_text_at(described, "pci_address"), "file",
                            json_any_text(file), "hardware", (json_int_t)json_integer_at(entry, "hardware"),
                            "run", run));
    }
    return json_object_get(entry, "number");
}

static double rate_of(const result_row *row, const char **unit) {
    *unit = row->gb_per_s > 0 ? "GB/s" : row->gflop_per_s > 0 ? "GFLOP/s" : "calls/s";
    return row->gb_per_s > 0 ? row->gb_per_s : row->gflop_per_s > 0 ? row->gflop_per_s : 1 / row->time.median;
}

/* The row's rate in its fastest round. Other programs can only slow a round down. */
static double best_rate(const result_row *row, double rate) {
    double sorted[MAX_LISTED_SAMPLES];
    const bool has_samples = sorted_list(row->samples, sorted) > 0 && sorted[0] > 0;
    return has_samples ? rate * row->time.median / sorted[0] : rate;
}

/* The share of the time that other programs took, in the launch that they disturbed the least. */
static double least_lost(const result_row *row) {
    double least = json_array_size(row->launches) > 0 ? 1 : 0;
    for (size_t i = 0; i < json_array_size(row->launches); i++) {
        const row_launch launch = launch_read(json_array_get(row->launches, i));
        least = fmin(least, launch_lost(&launch));
    }
    return least;
}

static ridge_status add_rate(survey *self, const json_t *results, const result_row *row, const char *file) {
    const char *device = row->device, *unit = NULL;
    const char *model = json_text_at(results_device(results, device), "model");
    double rate = rate_of(row, &unit);
    bool is_chunk = row_is_chunk(row);
    json_mark mark = json_begin();
    json_t *name = json_sprintf("%s/%s %s", row->suite, row->case_name, row->variant);
    if (!name) {
        return out_of_memory();
    }
    json_t *member = member_for(self, results, device, file);
    /* A machine's speed moves between its runs, so the chunks of two of them never meet. */
    const int64_t chunk_run =
        is_chunk
            ? 1 + json_integer_at(json_array_get(self->members, (size_t)json_integer_value(member)), "run")
            : 0;
    /* One model may be reached in several ways, as by cuda and by opencl. */
    json_t *group =
        entry_for(self->groups,
                  json_sprintf("%s\n%.*s\n%s\n%" PRId64 "\n%s\n%" PRId64, model, (int)strcspn(device, ":"),
                               device, json_string_value(name), row->threads, unit, chunk_run));
    if (group && json_object_size(group) == 0) {
        json_put(group, "model", json_string(model));
        json_put(group, "name", json_incref(name));
        json_put(group, "unit", json_string(unit));
        json_put(group, "members", json_array());
        json_put(group, "rates", json_array());
        json_put(group, "bests", json_array());
        json_put(group, "margins", json_array());
        json_put(group, "losses", json_array());
        if (is_chunk) {
            json_put(group, "chunks", json_array());
        }
    }
    json_decref(name);
    /* A chunk that its own run found slow needs no benefit of the doubt. */
    double margin = row->slow == FLAG_TRUE ? 0 : relative_margin(row->time);
    json_push(json_object_get(group, "members"), json_incref(member));
    json_push(json_object_get(group, "rates"), json_figure(rate));
    json_push(json_object_get(group, "bests"), json_figure(best_rate(row, rate)));
    json_push(json_object_get(group, "margins"), json_figure(margin));
    json_push(json_object_get(group, "losses"), json_figure(least_lost(row)));
    if (is_chunk) {
        json_push(json_object_get(group, "chunks"), json_integer(row->chunk));
    }
    return json_check(mark);
}

/* The rows of a file that one finding is about. */
typedef struct {
    int64_t count;
    result_row first;
} row_tally;

static void tally_row(row_tally *tally, const result_row *row, bool applies) {
    if (applies && tally->count++ == 0) {
        tally->first = *row;
    }
}

static ridge_status note_rows(survey *self, const json_t *results, const char *file, const char *kind,
                              const row_tally *tally, const char *reason) {
    const result_row *first = &tally->first;
    return tally->count == 0
               ? RIDGE_OK
               : survey_note(self, kind, file, "%" PRId64 " row%s on %s%s%s; the first is %s/%s %s on %s: %s",
                             tally->count, tally->count == 1 ? "" : "s",
                             json_text_at(results_machine(results), "host"), file[0] ? ", in " : "", file,
                             first->suite, first->case_name, first->variant, first->device, reason);
}

ridge_status survey_add(survey *self, const json_t *results, const char *file) {
    const json_t *machine = results_machine(results);
    row_tally failed = {0}, throttled = {0};
    for (size_t i = 0; i < json_array_size(results_rows(results)); i++) {
        const result_row row = row_at(results_rows(results), i);
        TRY(row.status == ROW_OK ? add_rate(self, results, &row, file) : RIDGE_OK);
        tally_row(&failed, &row, row_has_failed(&row));
        tally_row(&throttled, &row, row.throttled == FLAG_TRUE && !row_is_chunk(&row));
    }
    json_mark judging = json_begin();
    judged_add_rows(self->judged, results_rows(results));
    TRY(json_check(judging));
    TRY(note_rows(self, results, file, "failed", &failed, failed.first.reason));
    TRY(note_rows(self, results, file, "throttled", &throttled, throttled.first.throttle_reason));
    if (!json_flag_at(results, "complete")) {
        TRY(survey_note(self, "incomplete", file, "the run on %s%s%s was interrupted",
                        json_text_at(machine, "host"), file[0] ? ", in " : "", file));
    }
    int64_t rank = json_integer_at(machine, "rank"), ranks = json_integer_at(machine, "ranks");
    if (ranks > 1) {
        json_t *seen = entry_for(self->ranks_seen, json_sprintf("%" PRId64, ranks));
        if (!entry_for(seen, json_sprintf("%" PRId64, rank))) {
            return out_of_memory();
        }
    }
    bool fits = self->files++ == 0 ||
                self->kept_rows + (int64_t)json_array_size(results_rows(results)) <= MAX_PAGE_ROWS;
    return fits ? survey_keep_rows(self, results, file) : RIDGE_OK;
}

static int compare_integers(const void *a, const void *b) {
    int64_t left = *(const int64_t *)a, right = *(const int64_t *)b;
    return (left > right) - (left < right);
}

static void append_range(char *text, size_t size, int64_t first, int64_t last) {
    char range[48];
    snprintf(range, sizeof range, last > first ? "%" PRId64 "-%" PRId64 : "%" PRId64, first, last);
    append_to_list(text, size, range);
}

void list_ranges(int64_t *numbers, int64_t count, char *text, size_t size) {
    qsort(numbers, (size_t)count, sizeof *numbers, compare_integers);
    text[0] = '\0';
    for (int64_t first = 0, last = 0; first < count; first = ++last) {
        while (last + 1 < count && numbers[last + 1] - 1 == numbers[last]) {
            last++;
        }
        append_range(text, size, numbers[first], numbers[last]);
    }
}

/* By the gaps between those seen, so that the time does not depend on how many a file claims there are. */
static ridge_status find_missing_ranks(survey *self, int64_t ranks, json_t *seen) {
    int64_t *present = arena_allocate(self->scope, (int64_t)json_object_size(seen) + 1, sizeof *present);
    TRY(allocated(present));
    int64_t count = 0;
    const char *rank = NULL;
    json_t *unused = NULL;
    json_object_foreach(seen, rank, unused) {
        present[count++] = strtoll(rank, NULL, 10);
    }
    qsort(present, (size_t)count, sizeof *present, compare_integers);
    present[count] = ranks;
    char text[MESSAGE_SIZE / 2] = "";
    for (int64_t i = 0, expected = 0; i <= count; expected = present[i++] + 1) {
        if (present[i] > expected) {
            append_range(text, sizeof text, expected, present[i] - 1);
        }
    }
    int64_t missing = ranks - count;
    return missing == 0 ? RIDGE_OK
                        : survey_note(self, "missing", NULL, "rank%s %s (%" PRId64 " of %" PRId64 ")",
                                      missing == 1 ? "" : "s", text, missing, ranks);
}

ridge_status survey_finish(survey *self, double threshold) {
    self->threshold = threshold;
    const char *ranks = NULL;
    json_t *seen = NULL;
    json_object_foreach(self->ranks_seen, ranks, seen) {
        TRY(find_missing_ranks(self, strtoll(ranks, NULL, 10), seen));
    }
    return survey_find_outliers(self);
}
