/* Timing the variants of a case against each other. */
#pragma once

#include "bench/case.h"
#include "bench/statistics.h"

/* Times the variants that passed the gate, in rounds, until the intervals are tight or each has had about
 * `seconds`. A round runs them in order and then in reverse (ABBA), so that drift hits all alike. */
void sample_variants(ridge_case *self, double seconds);

/* A pool's workers spin for a while after a call, on cores that whatever is timed next needs. */
void let_other_threads_sleep(void);

/* Part 0 is the whole. */
static inline double *samples_of(const case_variant *variant, int64_t part) {
    return variant->samples + part * MAX_ROUNDS;
}

estimate estimate_time(const ridge_case *self, const case_variant *variant, int64_t part);

/* The median, over the rounds, of `baseline`'s time divided by `variant`'s. */
estimate estimate_speedup(const ridge_case *self, const case_variant *variant, const case_variant *baseline);
