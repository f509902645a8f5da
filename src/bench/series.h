/* A row's samples, and which launch each came from.
 *
 * A process keeps the luck of where its code and data landed, and of what the machine was doing just then. So
 * the rounds of one launch agree more than launches do, and an interval must cover the launches too. */
#pragma once

#include "bench/row.h"

enum { MAX_LAUNCHES = 30 };

typedef struct {
    double values[MAX_LISTED_SAMPLES];
    int launch_count;
    int starts[MAX_LAUNCHES + 1]; /* Where each launch's values start, and then where all end. */
} series;

/* A row whose launches do not account for its samples has one launch. One with no usable samples has its
 * median as the only one. */
void series_read(const result_row *row, series *times);

static inline int series_count(const series *self) {
    return self->starts[self->launch_count];
}

/* Divides each value by that of the same round in `divisors`, and drops any launches that the two do not
 * share. */
void series_divide(series *self, const series *divisors);

/* The median of all the samples. Its interval is widened to that of the launches' medians. */
estimate series_estimate(const series *self);

double series_launch_median(const series *self, int launch);
double series_launch_quartile(const series *self, int launch);
