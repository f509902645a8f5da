/* The results document (docs/results.md). */
#pragma once

#include "bench/options.h"
#include "bench/statistics.h"
#include "core/json.h"

#include <math.h>

enum { RESULTS_FORMAT_VERSION = 1 };

typedef enum { ROW_OK, ROW_WRONG, ROW_SKIPPED, ROW_ERROR } row_status;

/* What a failure makes of a row: something missing skips it, and all else is an error. */
static inline row_status row_status_of(ridge_status status) {
    return status == RIDGE_UNAVAILABLE ? ROW_SKIPPED : ROW_ERROR;
}

/* For this machine, with no devices and no rows, and not complete. */
ridge_status results_create(launch_place place, arena *scope, json_t **results);

/* What these two accept is safe for every reader of results. */
ridge_status results_parse(const char *text, size_t size, arena *scope, json_t **results);
ridge_status results_read(const char *path, arena *scope, json_t **results);

/* Timings carry nothing like seventeen digits, but byte counts must stay whole. */
#define NUMBER_FORMAT JSON_REAL_PRECISION(13)

/* Writes any object with one element of its lists a line, which keeps a large file small and its diffs
 * readable. */
ridge_status write_json_by_rows(const json_t *document, FILE *out);
/* The caller frees `*text`. */
ridge_status results_to_text(const json_t *results, char **text);

static inline json_t *results_rows(const json_t *results) {
    return json_object_get(results, "results");
}

static inline json_t *results_machine(const json_t *results) {
    return json_object_get(results, "machine");
}

static inline bool json_flag_at(const json_t *object, const char *key) {
    return json_is_true(json_object_get(object, key));
}

/* The machine's description of the device called `name`, or NULL. */
json_t *results_device(const json_t *results, const char *name);

/* `job` is a case as the plan describes it. This is the row of a variant that has no figures. */
json_t *row_without_figures(const json_t *job, const char *variant, row_status status, const char *reason);

bool row_is(const json_t *row, row_status status);
/* Whether the row is wrong or an error, either of which fails the run. */
bool row_has_failed(const json_t *row);
bool any_row_has_failed(const json_t *rows);

static inline bool row_is_chunk(const json_t *row) {
    return json_is_integer(json_object_get(row, "chunk"));
}

/* A figure and its interval, from two of a row's fields. Without an interval it is a point. */
estimate row_estimate(const json_t *row, const char *median, const char *interval);

enum { MAX_LISTED_SAMPLES = 1000 };

/* Of a JSON list of numbers, or its first MAX_LISTED_SAMPLES. The estimate of none is NaN. */
int sorted_list(const json_t *list, double sorted[MAX_LISTED_SAMPLES]);
estimate estimate_list(const json_t *list);

/* Null for what was not measured, and for what JSON cannot hold. */
static inline json_t *json_figure(double value) {
    return isfinite(value) ? json_real(value) : json_null();
}

static inline json_t *json_interval(estimate value) {
    return json_pack("[oo]", json_figure(value.low), json_figure(value.high));
}
