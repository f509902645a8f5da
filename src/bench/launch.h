/* One launch of some cases, in the runner: all are set up, and then timed in the same rounds. Usually there
 * is one case. `--best` has one for each value of its axis. */
#pragma once

#include "bench/runner.h"

/* The request has the "jobs", the "launch" from 0, how many "launches" are planned, and perhaps a "patience":
 * the seconds of setting up past which there will be no other launch. The reply gets "cases", each with its
 * "rows" and its "demand". */
ridge_status launch_cases(runner *owner, const json_t *request, json_t *reply);
