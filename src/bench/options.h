/* What to run, and how. */
#pragma once

#include "core/memory.h"

#include <jansson.h>
#include <signal.h>

typedef enum { SIZES_QUICK, SIZES_NORMAL, SIZES_FULL } bench_sizes;

typedef struct {
    const char **items;
    int count;
} text_list;

/* This process's place among those that mpirun or srun started: all of them, and those on this host. The
 * counts are 0 without a launcher. */
typedef struct {
    int64_t rank, ranks;
    int64_t local_rank, local_ranks;
} launch_place;

typedef struct {
    text_list suites;  /* None means all. */
    text_list devices; /* None means each benchmark's default. */
    text_list filters;
    text_list settings; /* Each is AXIS=V1,V2. */
    bench_sizes sizes;
    int32_t threads; /* 0 for the default. */
    bool peers;
    const char *baseline;
    double seconds; /* Of timing, for each variant of each case. */
    int64_t seed;   /* From which all the inputs come. */
    launch_place place;

    /* The rest concerns only the supervisor. */
    int64_t launches; /* 0 for the usual number, or fewer for a slow case. */
    const char *best; /* The axis whose values are timed against each other, or NULL. */
    double timeout;   /* For one step of a variant. */
    /* The arguments with which this same program calls bench_serve. */
    const char *const *serve_arguments;
    volatile sig_atomic_t *interrupted;
    void (*show_progress)(int64_t done, int64_t total, const char *current);
} bench_options;

/* Results are written with 13 digits, and read by tools that hold numbers as doubles. */
#define MAX_SEED INT64_C(999999999999)

ridge_status draw_seed(int64_t *seed);

/* For the trip to the process that has the benchmarks. What is unpacked points into `packed`. */
json_t *options_pack(const bench_options *options);
ridge_status options_unpack(const json_t *packed, arena *scope, bench_options *options);
