/* The flags, the run and the output of `ridge bench`, for any list of benchmarks.
 *
 * The harness starts the program again with the same command line and --serve, so the same code must lead
 * both processes to drive_benchmarks with the same benchmarks. */
#pragma once

#include "bench/harness.h"
#include "cli/run_output.h"

typedef struct {
    bench_options options;
    run_output output;
    bool list, serve;
    const char *profile;
} bench_request;

/* A child parser, whose input is a request. It leaves arguments that are not options to its parent. */
extern const struct argp bench_parser;
/* The same kind of parser, with only the flags that choose cases and time them. */
extern const struct argp bench_case_parser;

/* The defaults, with room for what the command line may add to each list. */
ridge_status bench_request_start(invocation *call, bench_request *request);

/* The defaults that depend on flags. */
void bench_request_finish(bench_request *request);

/* Starts a request and reads a command line whose arguments are the names of suites. `doc` is argp's. */
ridge_status bench_request_parse(invocation *call, const char *doc, bench_request *request);

/* Lists or runs the benchmarks that this program serves. */
ridge_status bench_supervise(invocation *call, bench_request *request);

/* Lists, runs or serves `benchmarks`, which end in a NULL. Inline, so that the ready main, which serves
 * through libridge, takes no second copy of the runner. */
static inline ridge_status drive_benchmarks(invocation *call, bench_request *request,
                                            const ridge_benchmark *const *benchmarks) {
    return request->serve ? bench_serve(benchmarks, 0) : bench_supervise(call, request);
}
