/* Timing the variants of a case against each other. */
#pragma once

#include "bench/case.h"
#include "bench/statistics.h"

/* Warms up the variants that passed the gate, for about `seconds` each at most, and sizes their batches. */
void sampling_start(ridge_case *self, double seconds);

/* Adds a sample of each variant. It runs them in order and then in reverse (ABBA), so that drift hits all
 * alike. There is room for MAX_ROUNDS. */
void sampling_round(ridge_case *self);

/* Whether every variant's interval is so tight that more rounds would add little. */
bool sampling_is_tight(const ridge_case *self);

/* How many variants are still being timed. */
int sampling_count_running(const ridge_case *self);

/* After the rounds: fills in the variants' `counts`, if the system offers any. */
void sampling_count_events(ridge_case *self);

/* For a profiler: nothing but calls, unchecked, for that long. Adds their number to `*calls`. */
ridge_status sampling_run_alone(ridge_case *self, case_variant *variant, double seconds, int64_t *calls);

/* Whether the last variant to run may have left threads spinning. */
bool sampling_left_threads(const ridge_case *self);

/* Series 0 is the whole, and the chunks' follow. */
static inline double *samples_of(const case_variant *variant, int64_t series) {
    return variant->samples + series * MAX_ROUNDS;
}
