/* Variants in another process. The protocol is in docs/benchmarks.md. */
#pragma once

#include "core/memory.h"

#include <ridge/bench.h>

/* Turns a variant with a `worker` command into a self-timed one whose callbacks speak to that process. */
ridge_status worker_adapt(arena *scope, ridge_variant *spec);

/* What the process of an adapted variant has used so far. */
double worker_cpu_seconds(const ridge_variant *spec);
