/* Running benchmarks. There are two sides, usually in two processes, and they speak JSON:
 *
 *     run.c, paired.c -> supervisor.c  ~~ requests ~~>  serve.c -> runner.c -> plan.c, stages.c, launch.c
 *
 * Only the runner's side knows the benchmarks, so the same supervisor serves its own program, two other
 * builds, and a runner in its own process. */
#pragma once

#include "bench/supervisor.h"

#include <ridge/bench.h>

/* The jobs that the options select, each with the names of its "variants". They last as long as the
 * supervisor. The devices go into the results' machine. */
ridge_status bench_list(supervisor *self, json_t *results, json_t **jobs);

/* Refuses lists of jobs that are all empty, and a filter or a setting that bears on none of their jobs. */
ridge_status bench_check_choice(const bench_options *options, const json_t *const *lists, int count);

/* Fills a document from results_create. After RIDGE_CANCELLED it has the rows so far, and is not complete. */
ridge_status bench_run(supervisor *runner, json_t *results);

/* Users' code is on one thread unless it says otherwise, and its ceilings must be too. */
enum { USERS_THREADS = 1 };

/* The child's side, for benchmarks up to a NULL. Returns when the supervisor hangs up. `usual_threads` is for
 * cases that do not say; 0 gives them all. */
ridge_status bench_serve(const ridge_benchmark *const *benchmarks, int32_t usual_threads);

/* The same for users' benchmarks. It is exported for libridge_main alone, and is no part of the API. */
RIDGE_API ridge_status ridge_private_serve(const ridge_benchmark *benchmarks);

/* The child's side for a script, which comes to its benchmarks one at a time and has the channel itself.
 * `exchange` takes each reply, or NULL at first, and gives the next request from malloc, or NULL at the end.
 */
ridge_status bench_answer_requests(const ridge_benchmark *benchmark,
                                   char *(*exchange)(void *data, const char *reply), void *data);

/* Of a job that bench_list has listed. */
bool job_has_variant(const json_t *job, const char *variant);
