/* Medians, their intervals and verdicts. Timings have long tails, so an interval assumes no distribution. */
#pragma once

#include "core/base.h"

/* With fewer samples, even their whole range holds the true median less than 95% of the time. */
enum { MIN_SAMPLES = 6 };
enum { MAX_LISTED_SAMPLES = 1000 };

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

/* Sorts `values` too. Other programs can only slow a timing, so on a busy machine this is steadier than the
 * median. */
double lower_quartile(double *values, int count);

/* The chance that Student's t, with this many degrees of freedom, is above `t`. */
double student_tail(double t, int freedom);

/* The chance that luck alone puts these ratios so far to one side of 1, whichever side that is. It is the
 * lesser of a sign test's, which no outlier can spoil, and a t test's, which needs fewer values; doubled for
 * having tried both. */
double chance_of_ratios(const double *ratios, int count);

typedef enum { VERDICT_INCONCLUSIVE, VERDICT_SAME, VERDICT_FASTER, VERDICT_SLOWER } verdict;

/* Judges a speed-up. Differences below `threshold`, such as 0.03, do not matter. */
verdict judge_speedup(estimate speedup, double threshold);
const char *verdict_name(verdict value);
