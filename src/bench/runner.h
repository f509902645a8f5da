/* The side that has the benchmarks. It answers requests, whose "do" is one of:
 *
 *     plan     "options"  ->  "devices", "jobs"
 *     list     "job"      ->  "variants", their names
 *     launch   "jobs"     ->  "cases", with their rows (launch.h)
 *     place    "demand", "device", "threads", "seconds", "rates"  ->  "ceiling", "rates", and perhaps a
 * "limit" profile  "job"      ->  "row", "calls"
 *
 * and, for a case that is timed in step with another build's:
 *
 *     open     "job"      ->  nothing; sets up, gates and warms up
 *     round    "core"     ->  "seconds" by variant
 *     close    "launch"   ->  "rows", without figures
 *
 * One release's `ridge compare` speaks to another's runner, so plan, list, open, round and close may only
 * grow. */
#pragma once

#include "bench/case.h"
#include "bench/devices.h"
#include "bench/plan.h"

/* Start with the first four set, and the rest 0. */
typedef struct {
    const ridge_benchmark *const *benchmarks; /* Up to a NULL. */
    int32_t usual_threads;
    heartbeat *pulse;
    bool supervised;

    device_set devices;
    ridge_case *cases[MAX_AXIS_VALUES]; /* The open cases. */
    int case_count;
} runner;

/* The reply has the "status" and the "message" too. It is NULL if there was no memory for all of it. */
json_t *runner_answer(runner *self, const json_t *request);
void runner_release(runner *self);
