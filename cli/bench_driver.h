/* The flags, the run and the output of `ridge bench`, for any list of benchmarks.
 *
 * The harness starts the program again with the same command line and --serve, so the same code must lead
 * both processes to drive_benchmarks with the same benchmarks. */
#pragma once

#include "bench/harness.h"
#include "cli/command.h"

typedef struct {
    bench_options options;
    int format;
    const char *output;
    bool list, serve;
} bench_request;

/* A child parser, whose input is a request. It leaves arguments that are not options to its parent. */
extern const struct argp bench_parser;

/* The defaults, with room for what the command line may add to each list. */
ridge_status bench_request_start(invocation *call, bench_request *request);

/* Lists, runs or serves `benchmarks`, which end in a NULL. */
ridge_status drive_benchmarks(invocation *call, bench_request *request,
                              const ridge_benchmark *const *benchmarks);

/* A whole command: all of the above, with the names of suites as its arguments. `doc` is argp's. */
ridge_status bench_main(invocation *call, const ridge_benchmark *const *benchmarks, const char *doc);
