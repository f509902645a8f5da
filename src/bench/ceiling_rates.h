/* The rates that ceilings are made of. Each is measured with a probe when a row first needs it, and again
 * from time to time. Other programs can only slow a probe down, so the highest figure stands for the whole
 * run. */
#pragma once

#include "core/json.h"
#include "device/context.h"

#include <ridge/memory.h>

typedef struct {
    ridge_probe_test test;
    int64_t bytes;     /* Of memory. */
    int32_t piece;     /* For a read at random positions; otherwise 0. */
    ridge_dtype dtype; /* For multiply-adds of a narrow type; otherwise 0. */
} rate_key;

/* Made anew for each row that is placed. */
typedef struct {
    /* What earlier rows learnt, by the rate's name. It is JSON, since it outlives the runner's process. */
    json_t *known;
    int64_t launch;
    bool is_final; /* Only a rate that is missing is measured, so that all rows get the same figures. */
    bool machine_is_quiet;
} rate_store;

/* Bytes or operations a second: the best that any variant reaches with the context's threads. `doubts` counts
 * how often this row has asked because it seemed to beat the rate, and each time it is measured again. */
ridge_status rates_get(rate_store *store, ridge_context *context, rate_key key, int doubts,
                       double *per_second);
