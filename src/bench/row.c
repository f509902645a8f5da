/* The stored form of a row: one table that gives each field's key and type, from which fields.c reads, writes
 * and checks it. docs/results.md says what the fields mean. */
#include "bench/row.h"

#include "bench/fields.h"
#include "core/text.h"

static const char *const status_names[] = {"ok", "wrong", "skipped", "error", "absent"};

/* A row as it is stored, with its status as a word. */
typedef struct {
    result_row row;
    const char *status;
} stored_row;

#define AT(member) offsetof(stored_row, row.member)
#define ALWAYS true

static const field_spec row_fields[] = {{"suite", FIELD_TEXT, AT(suite), ALWAYS},
                                        {"benchmark", FIELD_TEXT, AT(benchmark), ALWAYS},
                                        {"case", FIELD_TEXT, AT(case_name), ALWAYS},
                                        {"params", FIELD_OBJECT, AT(params), ALWAYS},
                                        {"variant", FIELD_TEXT, AT(variant), ALWAYS},
                                        {"chunk", FIELD_WHOLE, AT(chunk)},
                                        {"device", FIELD_TEXT, AT(device), ALWAYS},
                                        {"threads", FIELD_WHOLE, AT(threads), ALWAYS},
                                        {"cache", FIELD_TEXT, AT(cache), ALWAYS},
                                        {"status", FIELD_TEXT, offsetof(stored_row, status), ALWAYS},
                                        {"reason", FIELD_TEXT, AT(reason), ALWAYS},
                                        {"max_error", FIELD_NUMBER, AT(max_error), ALWAYS},
                                        {"tolerance", FIELD_NUMBER, AT(tolerance), ALWAYS},
                                        {"median_s", FIELD_NUMBER, AT(time.median), ALWAYS},
                                        {"interval_s", FIELD_INTERVAL, AT(time), ALWAYS},
                                        {"samples_s", FIELD_NUMBERS, AT(samples), ALWAYS},
                                        {"bytes", FIELD_NUMBER, AT(bytes), ALWAYS},
                                        {"flops", FIELD_NUMBER, AT(flops), ALWAYS},
                                        {"gb_per_s", FIELD_NUMBER, AT(gb_per_s), ALWAYS},
                                        {"gflop_per_s", FIELD_NUMBER, AT(gflop_per_s), ALWAYS},
                                        {"ceiling", FIELD_TEXT, AT(ceiling), ALWAYS},
                                        {"ceiling_fraction", FIELD_NUMBER, AT(ceiling_fraction), ALWAYS},
                                        {"baseline", FIELD_TEXT, AT(baseline), ALWAYS},
                                        {"speedup", FIELD_NUMBER, AT(speedup.median), ALWAYS},
                                        {"speedup_interval", FIELD_INTERVAL, AT(speedup), ALWAYS},
                                        {"verdict", FIELD_TEXT, AT(verdict)},
                                        {"relative_tolerance", FIELD_NUMBER, AT(relative_tolerance)},
                                        {"calibrated", FIELD_FLAG, AT(calibrated)},
                                        {"fresh_inputs", FIELD_FLAG, AT(fresh_inputs)},
                                        {"warnings", FIELD_LIST, AT(warnings)},
                                        {"note", FIELD_TEXT, AT(note)},
                                        {"peer", FIELD_FLAG, AT(peer)},
                                        {"best_peer", FIELD_TEXT, AT(best_peer)},
                                        {"best_peer_speedup", FIELD_NUMBER, AT(best_peer_speedup.median)},
                                        {"best_peer_speedup_interval", FIELD_INTERVAL, AT(best_peer_speedup)},
                                        {"calls_per_sample", FIELD_WHOLE, AT(calls_per_sample)},
                                        {"launches", FIELD_LIST, AT(launches)},
                                        {"launch_speedups", FIELD_NUMBERS, AT(launch_speedups)},
                                        {"cpu_s", FIELD_NUMBER, AT(cpu_seconds)},
                                        {"cycles", FIELD_NUMBER, AT(counts[COUNT_CYCLES])},
                                        {"instructions", FIELD_NUMBER, AT(counts[COUNT_INSTRUCTIONS])},
                                        {"cache_misses", FIELD_NUMBER, AT(counts[COUNT_CACHE_MISSES])},
                                        {"branch_misses", FIELD_NUMBER, AT(counts[COUNT_BRANCH_MISSES])},
                                        {"item", FIELD_TEXT, AT(item)},
                                        {"items", FIELD_NUMBER, AT(items)},
                                        {"ns_per_item", FIELD_NUMBER, AT(ns_per_item)},
                                        {"line_bytes", FIELD_NUMBER, AT(line_bytes)},
                                        {"line_gb_per_s", FIELD_NUMBER, AT(line_gb_per_s)},
                                        {"working_set_bytes", FIELD_NUMBER, AT(working_set_bytes)},
                                        {"memory_ceiling", FIELD_TEXT, AT(memory_ceiling)},
                                        {"ceiling_gb_per_s", FIELD_NUMBER, AT(ceiling_gb_per_s)},
                                        {"ceiling_gflop_per_s", FIELD_NUMBER, AT(ceiling_gflop_per_s)},
                                        {"suspect", FIELD_FLAG, AT(suspect)},
                                        {"slow", FIELD_FLAG, AT(slow)},
                                        {"throttled", FIELD_FLAG, AT(throttled)},
                                        {"throttle_reason", FIELD_TEXT, AT(throttle_reason)},
                                        {0}};

static const field_spec launch_fields[] = {{"rounds", FIELD_WHOLE, offsetof(row_launch, rounds)},
                                           {"cpu_s", FIELD_NUMBER, offsetof(row_launch, cpu_seconds)},
                                           {"waited", FIELD_NUMBER, offsetof(row_launch, waited)},
                                           {"stolen", FIELD_NUMBER, offsetof(row_launch, stolen)},
                                           {"control_s", FIELD_NUMBER, offsetof(row_launch, control_seconds)},
                                           {0}};

const char *row_status_name(row_status status) {
    return status_names[status];
}

static row_status status_named(const char *name) {
    row_status status = ROW_OK;
    while (status < ROW_ABSENT && !same_text(name, status_names[status])) {
        status++;
    }
    return status;
}

result_row row_read(const json_t *object) {
    stored_row stored = {0};
    fields_read(row_fields, object, &stored);
    stored.row.status = status_named(stored.status);
    return stored.row;
}

json_t *row_write(const result_row *row) {
    json_t *object = fields_write(row_fields, &(stored_row){*row, status_names[row->status]});
    /* These are text even when they are empty, as the variant is in a case that failed before it had any. */
    static const char *const names[] = {"suite", "benchmark", "case", "variant"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (json_is_null(json_object_get(object, names[i]))) {
            json_put(object, names[i], json_string(""));
        }
    }
    if (row->throttled == FLAG_FALSE) {
        json_put(object, "throttle_reason", json_null());
    }
    return object;
}

row_launch launch_read(const json_t *object) {
    row_launch launch = {0};
    fields_read(launch_fields, object, &launch);
    return launch;
}

json_t *launch_write(const row_launch *launch) {
    return fields_write(launch_fields, launch);
}

ridge_status row_check(json_t *object) {
    static const char *const names[] = {"suite", "case", "variant", "device", "status"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        if (!json_is_string(json_object_get(object, names[i]))) {
            return fail(RIDGE_BAD_FILE, "its \"%s\" is missing, or is not text", names[i]);
        }
    }
    int status = 0;
    if (parse_choice(json_text_at(object, "status"), "its status", "ok,wrong,skipped,error", &status)) {
        return RIDGE_BAD_FILE;
    }
    if (status == ROW_OK && !(json_number_at(object, "median_s") > 0)) {
        return fail(RIDGE_BAD_FILE, "it is ok, but its \"median_s\" is not a positive number");
    }
    TRY(fields_check(row_fields, object));
    const json_t *launches = json_object_get(object, "launches");
    for (size_t i = 0; i < json_array_size(launches); i++) {
        TRY_IN(fields_check(launch_fields, json_array_get(launches, i)), "launches[%zu]", i);
    }
    const char *name = json_text_at(object, "case");
    return json_is_string(json_object_get(object, "benchmark")) ||
                   json_object_set_new(object, "benchmark", json_stringn(name, strcspn(name, "/"))) == 0
               ? RIDGE_OK
               : out_of_memory();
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
                 same_text(plain, json_string_value(value)) ? json_integer(number) : json_incref(value));
    }
    return json_made(typed);
}

json_t *row_without_figures(const json_t *job, const char *variant, row_status status, const char *reason) {
    /* A job names its case with the same keys as a row. */
    const result_row named = row_read(job);
    result_row row = row_read(NULL);
    row.suite = named.suite;
    row.benchmark = named.benchmark;
    row.case_name = named.case_name;
    row.params = typed_params(named.params);
    row.variant = variant;
    row.device = named.device;
    row.threads = max_i64(named.threads, 0);
    row.cache = named.cache;
    row.status = status;
    row.reason = status == ROW_OK ? "" : reason;
    json_t *object = row_write(&row);
    json_decref(row.params);
    return object;
}

bool any_row_has_failed(const json_t *rows) {
    bool failed = false;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const row_status status = status_named(json_text_at(json_array_get(rows, i), "status"));
        failed |= status == ROW_WRONG || status == ROW_ERROR;
    }
    return failed;
}
