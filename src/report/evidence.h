/* Whether a row's time has changed between two runs by more than noise explains.
 *
 * Runs that were timed in turns (bench/paired.h) saw the same noise. Runs that were saved apart did not, so
 * the side that seems slower is given the benefit of every doubt: the time that other programs took from it,
 * a slower fixed workload, the spread of the launches, and a drift that none of those shows. */
#pragma once

#include "bench/row.h"

typedef struct {
    double threshold;
    double drift;      /* NaN to have it follow from the number of launches. */
    int64_t row_count; /* Of the whole comparison. */
} evidence_needed;

typedef struct {
    verdict judged;
    estimate speedup;
    int64_t launches;   /* On the side with fewer. */
    double drift;       /* All that was allowed for, as a share; NaN for runs timed in turns. */
    const char *advice; /* What would settle an inconclusive one. */
} change;

/* Both rows are ok. */
change judge_change(const result_row *old, const result_row *new, evidence_needed needed);
