#include "bench/statistics.h"

#include <math.h>
#include <stdlib.h>

static int compare_doubles(const void *a, const void *b) {
    double left = *(const double *)a;
    double right = *(const double *)b;
    return (left > right) - (left < right);
}

void sort_numbers(double *values, int count) {
    qsort(values, (size_t)count, sizeof *values, compare_doubles);
}

/* The number of samples below the true median is binomial. This is how many can be left off each end with at
 * most a 2.5% chance, on that side, of losing the median. */
static int samples_outside_interval(int count) {
    double log_probability = -count * M_LN2;
    double tail = exp(log_probability);
    int outside = -1;
    while (tail <= 0.025) {
        outside++;
        log_probability += log((double)(count - outside) / (outside + 1));
        tail += exp(log_probability);
    }
    return outside < 0 ? 0 : outside;
}

estimate estimate_median(double *values, int count) {
    sort_numbers(values, count);
    int outside = samples_outside_interval(count);
    return (estimate){(values[(count - 1) / 2] + values[count / 2]) / 2, values[outside],
                      values[count - 1 - outside]};
}

verdict judge_speedup(estimate speedup, double threshold) {
    double above = 1 + threshold;
    double below = 1 / above;
    if (speedup.low >= below && speedup.high <= above) {
        return VERDICT_SAME;
    }
    if (speedup.low > 1 && speedup.median > above) {
        return VERDICT_FASTER;
    }
    return speedup.high < 1 && speedup.median < below ? VERDICT_SLOWER : VERDICT_INCONCLUSIVE;
}

const char *verdict_name(verdict value) {
    static const char *const names[] = {"inconclusive", "same", "faster", "slower"};
    return names[value];
}
