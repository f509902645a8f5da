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

double lower_quartile(double *values, int count) {
    sort_numbers(values, count);
    return values[count / 4];
}

/* How many standard errors the mean of at least two values is from 0. */
static double t_statistic(const double *values, int count) {
    double mean = 0, squares = 0;
    for (int i = 0; i < count; i++) {
        mean += values[i] / count;
    }
    for (int i = 0; i < count; i++) {
        squares += (values[i] - mean) * (values[i] - mean);
    }
    return fabs(mean) / sqrt(squares / (count - 1) / count);
}

/* For a whole number of degrees of freedom, the distribution is a finite series in the cosine of an angle. */
double student_tail(double t, int freedom) {
    const double angle = atan(t / sqrt(freedom)), cosine = cos(angle);
    const bool is_odd = freedom % 2;
    double term = is_odd ? cosine : 1, series = 0;
    for (int power = is_odd; power <= freedom - 2; power += 2) {
        series += term;
        term *= cosine * cosine * (power + 1) / (power + 2);
    }
    const double within = is_odd ? M_2_PI * (angle + sin(angle) * series) : sin(angle) * series;
    return fmax((1 - within) / 2, 0);
}

/* The chance of at most `heads` in `tosses`. */
static double binomial_tail(int heads, int tosses) {
    double log_probability = -tosses * M_LN2, tail = 0;
    for (int count = 0; count <= heads; count++) {
        tail += exp(log_probability);
        log_probability += log((double)(tosses - count) / (count + 1));
    }
    return tail;
}

double chance_of_ratios(const double *ratios, int count) {
    double logarithms[MAX_LISTED_SAMPLES];
    int above = 0, below = 0;
    for (int i = 0; i < count; i++) {
        logarithms[i] = log(ratios[i]);
        above += ratios[i] > 1;
        below += ratios[i] < 1;
    }
    if (count < 2 || above + below == 0) {
        return 1;
    }
    const double by_signs = binomial_tail(above < below ? above : below, above + below);
    const double by_size = student_tail(t_statistic(logarithms, count), count - 1);
    return fmin(2 * 2 * fmin(by_signs, by_size), 1);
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
