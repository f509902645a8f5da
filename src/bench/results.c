#include "bench/results.h"

#include "bench/machine.h"

static const char *const status_names[] = {"ok", "wrong", "skipped", "error"};

ridge_status results_create(launch_place place, arena *scope, json_t **results) {
    json_mark mark = json_begin();
    json_t *machine = describe_machine();
    json_put(machine, "rank", json_integer(place.rank));
    json_put(machine, "ranks", json_integer(max_i64(place.ranks, 1)));
    *results =
        arena_json(scope, json_pack("{s:i, s:b, s:n, s:o, s:[]}", "format_version", RESULTS_FORMAT_VERSION,
                                    "complete", false, "seed", "machine", machine, "results"));
    TRY(allocated(*results));
    return json_check(mark);
}

json_t *results_device(const json_t *results, const char *name) {
    size_t number = 0;
    json_t *described = NULL;
    json_array_foreach(json_object_get(results_machine(results), "devices"), number, described) {
        if (strcmp(json_text_at(described, "name"), name) == 0) {
            return described;
        }
    }
    return NULL;
}

/* Whole numbers among the axis values become JSON numbers. */
static json_t *typed_params(const json_t *params) {
    json_t *typed = json_object();
    const char *axis = NULL;
    json_t *value = NULL;
    json_object_foreach((json_t *)params, axis, value) {
        char plain[32];
        json_int_t number = strtoll(json_string_value(value), NULL, 10);
        snprintf(plain, sizeof plain, "%" JSON_INTEGER_FORMAT, number);
        json_put(typed, axis,
                 strcmp(plain, json_string_value(value)) == 0 ? json_integer(number) : json_incref(value));
    }
    return typed;
}

json_t *row_without_figures(const json_t *job, const char *variant, row_status status, const char *reason) {
    static const char *const figures[] = {
        "max_error", "tolerance",       "median_s",    "interval_s", "samples_s",        "bytes",
        "flops",     "gb_per_s",        "gflop_per_s", "ceiling",    "ceiling_fraction", "baseline",
        "speedup",   "speedup_interval"};
    json_t *row =
        json_pack("{s:s, s:s, s:s, s:o, s:o, s:s, s:I, s:s, s:s, s:o}", "suite", json_text_at(job, "suite"),
                  "benchmark", json_text_at(job, "benchmark"), "case", json_text_at(job, "case"), "params",
                  typed_params(json_object_get(job, "params")), "variant", json_any_text(variant), "device",
                  json_text_at(job, "device"), "threads", (json_int_t)json_integer_at(job, "threads"),
                  "cache", json_text_at(job, "cache"), "status", status_names[status], "reason",
                  status == ROW_OK ? json_null() : json_any_text(reason));
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        json_put(row, figures[i], json_null());
    }
    return row;
}

bool row_is(const json_t *row, row_status status) {
    return strcmp(json_text_at(row, "status"), status_names[status]) == 0;
}

bool row_has_failed(const json_t *row) {
    return row_is(row, ROW_WRONG) || row_is(row, ROW_ERROR);
}

bool any_row_has_failed(const json_t *rows) {
    bool failed = false;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        failed |= row_has_failed(json_array_get(rows, i));
    }
    return failed;
}

estimate row_estimate(const json_t *row, const char *median, const char *interval) {
    double middle = json_number_at(row, median);
    double low = json_number_value(json_array_get(json_object_get(row, interval), 0));
    double high = json_number_value(json_array_get(json_object_get(row, interval), 1));
    return (estimate){middle, low > 0 ? fmin(low, middle) : middle, fmax(high, middle)};
}

int sorted_list(const json_t *list, double sorted[MAX_LISTED_SAMPLES]) {
    int count = (int)min_i64((int64_t)json_array_size(list), MAX_LISTED_SAMPLES);
    for (int i = 0; i < count; i++) {
        sorted[i] = json_number_value(json_array_get(list, (size_t)i));
    }
    sort_numbers(sorted, count);
    return count;
}

estimate estimate_list(const json_t *list) {
    double sorted[MAX_LISTED_SAMPLES];
    int count = sorted_list(list, sorted);
    return count > 0 ? estimate_median(sorted, count) : (estimate){NAN, NAN, NAN};
}
