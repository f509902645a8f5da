#include "bench/series.h"

static void find_launches(const json_t *launches, int count, series *times) {
    times->launch_count = (int)min_i64((int64_t)json_array_size(launches), MAX_LAUNCHES);
    bool adds_up = times->launch_count > 0;
    for (int launch = 0; launch < times->launch_count && adds_up; launch++) {
        const int64_t rounds = launch_read(json_array_get(launches, (size_t)launch)).rounds;
        adds_up = rounds > 0 && rounds <= count - times->starts[launch];
        times->starts[launch + 1] = adds_up ? times->starts[launch] + (int)rounds : 0;
    }
    if (!adds_up || series_count(times) != count) {
        times->launch_count = 1;
        times->starts[1] = count;
    }
}

void series_read(const result_row *row, series *times) {
    int count = (int)min_i64((int64_t)json_array_size(row->samples), MAX_LISTED_SAMPLES);
    double least = INFINITY, most = 0;
    for (int i = 0; i < count; i++) {
        times->values[i] = json_number_value(json_array_get(row->samples, (size_t)i));
        least = fmin(least, times->values[i]);
        most = fmax(most, times->values[i]);
    }
    /* Another tool may have changed the median and left the samples. */
    if (count == 0 || least <= 0 || row->time.median < least || row->time.median > most) {
        times->values[0] = row->time.median;
        count = 1;
    }
    times->starts[0] = 0;
    find_launches(row->launches, count, times);
}

void series_divide(series *self, const series *divisors) {
    int shared = 0;
    while (shared < self->launch_count && shared < divisors->launch_count &&
           self->starts[shared + 1] == divisors->starts[shared + 1]) {
        shared++;
    }
    self->launch_count = shared;
    for (int i = 0; i < series_count(self); i++) {
        self->values[i] /= divisors->values[i];
    }
}

static int copy_launches(const series *self, int first, int end, double *values) {
    const int count = self->starts[end] - self->starts[first];
    memcpy(values, self->values + self->starts[first], (size_t)count * sizeof *values);
    return count;
}

double series_launch_median(const series *self, int launch) {
    double values[MAX_LISTED_SAMPLES];
    return estimate_median(values, copy_launches(self, launch, launch + 1, values)).median;
}

double series_launch_quartile(const series *self, int launch) {
    double values[MAX_LISTED_SAMPLES];
    return lower_quartile(values, copy_launches(self, launch, launch + 1, values));
}

estimate series_estimate(const series *self) {
    if (self->launch_count == 0) {
        return (estimate){NAN, NAN, NAN};
    }
    double values[MAX_LISTED_SAMPLES], medians[MAX_LAUNCHES];
    const estimate pooled = estimate_median(values, copy_launches(self, 0, self->launch_count, values));
    for (int launch = 0; launch < self->launch_count; launch++) {
        medians[launch] = series_launch_median(self, launch);
    }
    const estimate between = estimate_median(medians, self->launch_count);
    return (estimate){pooled.median, fmin(pooled.low, between.low), fmax(pooled.high, between.high)};
}
