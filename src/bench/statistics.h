/* Medians, their intervals and verdicts. Nothing here assumes a distribution: timings have long tails. */
#pragma once

#include "core/base.h"

/* With fewer, even the range from the least to the greatest holds the median less than 95% of the time. */
enum { MIN_SAMPLES = 6 };

/* A median and its 95% confidence interval. */
typedef struct {
    double median, low, high;
} estimate;

/* Half of the interval, as a share of the median. */
static inline double relative_margin(estimate value) {
    return (value.high - value.low) / 2 / value.median;
}

void sort_numbers(double *values, int count);

/* Sorts `values`, of which there is at least one. */
estimate estimate_median(double *values, int count);

typedef enum { VERDICT_INCONCLUSIVE, VERDICT_SAME, VERDICT_FASTER, VERDICT_SLOWER } verdict;

/* Of a speed-up, where differences below `threshold`, such as 0.03, do not matter. */
verdict judge_speedup(estimate speedup, double threshold);
const char *verdict_name(verdict value);
