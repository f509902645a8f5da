/* How much memory a case of the memory suite takes, and how it is cut up. */
#pragma once

#include "suites/memory_case.h"

/* A size such as 4096, 24KiB or 1.5GB, rounded down to RIDGE_PROBE_GRAIN. `name` is for the message. */
ridge_status parse_size(const char *text, const char *name, int64_t *bytes);

/* Far more than the caches hold, and at most half of what is free. */
int64_t dram_size(const ridge_memory_info *device);

/* Well inside a cache (0 to 2) and well past the one before it; 0 if there is no such cache. */
int64_t cache_level_size(const ridge_memory_info *device, int level);

/* Sets the case's chunks from its axes `memory` and `chunk`. */
ridge_status choose_chunks(ridge_case *bench_case, memory_case *self);

/* RIDGE_INVALID_ARGUMENT, with the sizes, if the device cannot hold the case's chunks. */
ridge_status check_chunks_fit(const memory_case *self);
