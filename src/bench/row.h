/* A row of results: one variant of one case on one device, or one chunk of it (docs/results.md).
 *
 * Rows are stored and sent as JSON, and row.c is the only file that knows their keys. What a row lacks is ""
 * in a text, NaN in a number, NULL in a list, NO_NUMBER in a whole number and FLAG_UNSTATED in a flag. A row
 * owns nothing: its texts and lists belong to the JSON that it was read from, or to whoever set them. */
#pragma once

#include "bench/statistics.h"
#include "core/json.h"

typedef enum { ROW_OK, ROW_WRONG, ROW_SKIPPED, ROW_ERROR, ROW_ABSENT } row_status;
typedef enum { FLAG_UNSTATED = -1, FLAG_FALSE, FLAG_TRUE } row_flag;
enum { NO_NUMBER = -1 };

typedef enum {
    COUNT_CYCLES,
    COUNT_INSTRUCTIONS,
    COUNT_CACHE_MISSES,
    COUNT_BRANCH_MISSES,
    COUNT_KINDS
} count_kind;

typedef struct {
    const char *suite, *benchmark, *case_name, *variant, *device, *cache;
    json_t *params;
    int64_t threads, chunk;
    row_flag peer;

    row_status status;
    const char *reason, *note;
    json_t *warnings;
    double max_error, tolerance, relative_tolerance;
    row_flag calibrated, fresh_inputs;

    /* Times are the seconds of one call. */
    estimate time;
    json_t *samples;
    json_t *launches; /* Of row_launch. */
    int64_t calls_per_sample;
    double cpu_seconds, counts[COUNT_KINDS];
    row_flag throttled, slow;
    const char *throttle_reason;

    double bytes, flops, line_bytes, items, working_set_bytes;
    const char *item;
    double gb_per_s, gflop_per_s, line_gb_per_s, ns_per_item;

    const char *ceiling, *memory_ceiling;
    double ceiling_fraction, ceiling_gb_per_s, ceiling_gflop_per_s;
    row_flag suspect;

    const char *baseline, *verdict, *best_peer;
    estimate speedup, best_peer_speedup;
    json_t *launch_speedups; /* Over the other build, in `ridge compare --run`. */
} result_row;

/* What one process did for a row. */
typedef struct {
    int64_t rounds; /* How many of the row's samples, which are in the order of the launches. */
    double cpu_seconds;
    /* The shares of the time in which other programs, and other virtual machines, had its processors. */
    double waited, stolen;
    double control_seconds; /* Of the fixed workload that ran between the rounds. */
} row_launch;

/* The share of its time that a launch lost to others, as far as is known. */
static inline double launch_lost(const row_launch *launch) {
    return fmin(fmax(launch->waited, 0) + fmax(launch->stolen, 0), 1);
}

/* Whether the machine was at its full speed, which `best_control_seconds` shows, and left to this launch. */
static inline bool launch_is_quiet(const row_launch *launch, double best_control_seconds) {
    return launch_lost(launch) <= 0.02 && !(launch->control_seconds > 1.15 * best_control_seconds);
}

/* NULL gives a row that is ROW_ABSENT, and lacks every field. */
result_row row_read(const json_t *object);
json_t *row_write(const result_row *row);
row_launch launch_read(const json_t *object);
json_t *launch_write(const row_launch *launch);

/* Refuses a row from a file unless every reader can use it, and completes it. */
ridge_status row_check(json_t *object);

/* The row of a variant that has no figures. `job` is a case as the plan describes it (plan.h). */
json_t *row_without_figures(const json_t *job, const char *variant, row_status status, const char *reason);

const char *row_status_name(row_status status);

static inline result_row row_at(const json_t *rows, size_t position) {
    return row_read(json_array_get(rows, position));
}

/* What a failure makes of a row: something missing skips it, and all else is an error. */
static inline row_status row_status_of(ridge_status status) {
    return status == RIDGE_UNAVAILABLE ? ROW_SKIPPED : ROW_ERROR;
}

/* Whether the row is wrong or an error, either of which fails the run. */
static inline bool row_has_failed(const result_row *row) {
    return row->status == ROW_WRONG || row->status == ROW_ERROR;
}

static inline bool row_is_chunk(const result_row *row) {
    return row->chunk != NO_NUMBER;
}

static inline row_flag flag_of(bool value) {
    return value ? FLAG_TRUE : FLAG_FALSE;
}

static inline bool same_text(const char *a, const char *b) {
    return strcmp(a, b) == 0;
}

bool any_row_has_failed(const json_t *rows);
