/* Timing two builds against each other.
 *
 * Two things hide a small difference. The machine drifts from one millisecond to the next, so the builds take
 * turns, a round at a time, on one core. And a process keeps the luck of where its code and data landed,
 * which no number of rounds averages away, so both are launched again and again, and each launch counts once.
 */
#pragma once

#include "bench/supervisor.h"

enum { OLD_BUILD, NEW_BUILD, BUILDS };

/* Of one row's "launch_speedups", in a comparison of `row_count` rows. Each row is a chance of a false alarm,
 * so the more there are, the more evidence a change needs. */
verdict paired_verdict(const json_t *speedups, double threshold, int64_t row_count);

/* Fills a document from results_create for each build. A sample there is one launch, and the new build's rows
 * also have "launch_speedups". A case is launched until it is clear how it stands to `threshold`. */
ridge_status paired_run(supervisor *const builds[BUILDS], double threshold, json_t *const results[BUILDS]);
