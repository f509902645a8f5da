/* The side that has the benchmarks. It answers requests, whose "do" is one of:
 *
 *     plan   "options"  ->  "devices", "jobs"
 *     list   "job"      ->  "variants", their names
 *     run    "job"      ->  "rows"
 *
 * and, for a case that is timed in step with another build's:
 *
 *     open   "job"      ->  nothing; sets up, gates and warms up
 *     round  "core"     ->  "seconds" by variant
 *     close             ->  "rows", without figures
 *
 * One release's `ridge compare` speaks to another's runner, so requests and replies may only grow. */
#pragma once

#include "bench/case.h"
#include "bench/ceiling_rates.h"
#include "bench/devices.h"

/* Start with the first four set, and the rest 0. */
typedef struct {
    const ridge_benchmark *const *benchmarks; /* Up to a NULL. */
    int32_t usual_threads;
    heartbeat *pulse;
    bool supervised;

    device_set devices;
    rate_store rates;
    ridge_case *current;
    json_t *job;
} runner;

/* The reply has the "status" and the "message" too. It is NULL if there was no memory for all of it. */
json_t *runner_answer(runner *self, const json_t *request);
void runner_release(runner *self);
