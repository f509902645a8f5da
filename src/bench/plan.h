/* From benchmarks and options to jobs. A job is one case on one device, as JSON. */
#pragma once

#include "bench/options.h"

#include <ridge/bench.h>

enum { MAX_AXIS_VALUES = 256 };

/* Whether the options name the benchmark's suite, or name none. */
bool plan_selects(const bench_options *options, const ridge_benchmark *benchmark);

static inline const char *default_device_of(const ridge_benchmark *benchmark) {
    return benchmark->device ? benchmark->device : "cpu";
}

ridge_status plan_match(const char *filter, const char *suite, const char *name, bool *matches);

/* Appends a job for each selected combination of axis values on each of the described `devices`.
 * `usual_threads` is for cases that do not say; 0 gives them all. */
ridge_status plan_jobs(const ridge_benchmark *const *benchmarks, const bench_options *options,
                       const json_t *devices, int32_t usual_threads, arena *scope, json_t *jobs);
