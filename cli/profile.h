/* --profile: one variant of one case, with as little else as possible for a profiler to see. */
#pragma once

#include "bench/harness.h"
#include "cli/command.h"

/* The variant is the baseline of the child's options. */
ridge_status profile_variant(invocation *call, supervisor *child, json_t *results);
