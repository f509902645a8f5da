/* The stages of a case in a runner: declared, admitted, timed (sampling.h), finished and discarded. */
#pragma once

#include "bench/runner.h"

/* Adds the case of a job (plan.h) to those that the runner has open. It is there even after a failure. */
ridge_status stage_declare(runner *self, json_t *job, ridge_case **declared);

/* Sets the case up and checks its variants. Those that are right go on, and the rest are retired. A failure
 * ends the case, and `*device_is_lost` says that it ends the process's use of the device too. */
ridge_status stage_admit(runner *self, ridge_case *bench_case, bool *device_is_lost);

/* Checks the variants again, on fresh inputs too unless an earlier launch has, and releases them. */
ridge_status stage_finish(ridge_case *bench_case, bool is_first_launch);

/* Releases the variants without checking them again. */
void stage_release_variants(ridge_case *bench_case);

/* Discards every case that the runner has open. */
void stage_discard(runner *self);
