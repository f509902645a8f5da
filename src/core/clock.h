#pragma once

#include <time.h>

static inline double read_clock(clockid_t clock) {
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

static inline double now_seconds(void) {
    return read_clock(CLOCK_MONOTONIC);
}
