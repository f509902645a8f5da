/* The results document (docs/results.md). */
#pragma once

#include "bench/fields.h"
#include "bench/options.h"

#include <math.h>

enum { RESULTS_FORMAT_VERSION = 1 };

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

/* The machine's description of the device called `name`, or NULL. */
json_t *results_device(const json_t *results, const char *name);

/* Of a JSON list of numbers, or its first MAX_LISTED_SAMPLES. The estimate of none is NaN. */
int sorted_list(const json_t *list, double sorted[MAX_LISTED_SAMPLES]);
estimate estimate_list(const json_t *list);
