/* likwid-bench, the usual measure of a processor's bandwidth, as a peer of the memory suite. */
#pragma once

#include "core/plugin.h"

typedef struct {
    const char *kernel; /* Such as "load_avx512". */
    int64_t bytes;      /* Over all the threads, and both sides of a copy. */
    int32_t threads;
    int32_t threads_per_core; /* The machine's; one of each core is used. */
    int64_t iterations;
} likwid_problem;

typedef struct {
    double bytes_moved, seconds;
    char message[256];
} likwid_result;

typedef struct {
    plugin_header header;
    /* RIDGE_UNAVAILABLE if it is not installed. After a failure, `message` says why. */
    ridge_status (*run)(const likwid_problem *problem, likwid_result *result);
} likwid_plugin;
