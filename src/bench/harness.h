/* Running benchmarks. plan.c expands them into jobs, one a case. supervisor.c hands the jobs to a child
 * process, where serve.c runs each through the gate (gate.c) and the timer (sampling.c). */
#pragma once

#include "core/memory.h"

#include <jansson.h>
#include <ridge/bench.h>
#include <signal.h>

typedef enum { SIZES_QUICK, SIZES_NORMAL, SIZES_FULL } bench_sizes;

typedef struct {
    const char **items;
    int count;
} text_list;

typedef struct {
    const ridge_benchmark *const *benchmarks; /* Up to a NULL. */
    text_list suites;                         /* None means all. */
    text_list devices;
    text_list filters;
    text_list settings; /* Each is AXIS=V1,V2. */
    bench_sizes sizes;
    int32_t threads; /* 0 for the default. */
    bool peers;
    const char *baseline;
    double seconds; /* Of timing, for each variant of each case. */
    double timeout; /* For one step of a variant. */

    /* The arguments with which this same program calls bench_serve. */
    const char *const *serve_arguments;
    volatile sig_atomic_t *interrupted;
    void (*show_progress)(int64_t done, int64_t total, const char *current);
} bench_options;

/* The jobs that the options select, each with the names of its "variants". They live in `scope`. */
ridge_status bench_list(const bench_options *options, arena *scope, json_t **jobs);

/* The results document (docs/formats.md). After an interruption it has the rows so far, and is not complete.
 */
ridge_status bench_run(const bench_options *options, arena *scope, json_t **results);

/* The child's side. Returns when the supervisor hangs up. */
ridge_status bench_serve(const ridge_benchmark *const *benchmarks);

/* For the supervisor: a job for each selected combination of axis values on each device. */
ridge_status plan_jobs(const bench_options *options, arena *scope, json_t **jobs);
