/* Ceilings: the least time in which the hardware could do a call's work.
 *
 * Reading, writing, the two together, reading at random and arithmetic each take at least their amount over
 * the best rate measured for them, in the level of memory that holds what the case keeps coming back to. They
 * may overlap perfectly, so the longest of those times is the bound, and names the ceiling. */
#pragma once

#include "bench/ceiling_rates.h"

#include <ridge/bench.h>

typedef struct {
    ridge_work work;
    /* The bytes that calls keep coming back to, and those that random pieces are drawn from. Both are
     * infinite for a cold case. */
    double working_set, random_set;
} ceiling_demand;

typedef struct {
    const char *name; /* L1, L2, L3, DRAM, random or arithmetic. NULL for no work. */
    double seconds;
    const char *memory_name; /* `name` and `seconds` for memory alone. */
    double memory_seconds;
    double flops_per_second;
} ceiling;

/* The ceiling for a call that took `seconds` on the context's device, with its threads. If the call seems to
 * have beaten it, the rates are measured again first. */
ridge_status ceiling_find(rate_store *store, ridge_context *context, const ceiling_demand *demand,
                          double seconds, ceiling *found);

/* For the trip between the runner and the supervisor. What is unpacked points into `packed`. */
json_t *demand_pack(const ceiling_demand *demand);
ceiling_demand demand_unpack(const json_t *packed);
json_t *ceiling_pack(const ceiling *found);
ceiling ceiling_unpack(const json_t *packed);

/* How many bytes the rates of a cache, from 0 for L1, are measured on. */
int64_t size_within_cache(const ridge_memory_info *info, int level);

/* Whether a call was so far above its ceiling that its stated work, or its timing, is in doubt. */
bool ceiling_is_suspect(const ceiling *found, double seconds);
/* Whether a call was so far above its ceiling that the call or its stated work must be wrong. */
bool ceiling_is_impossible(const ceiling *found, double seconds);
