/* The rates that ceilings are made of, measured with probes when a row first needs them, and kept while they
 * are fresh. */
#pragma once

#include "device/context.h"

#include <ridge/memory.h>

typedef struct {
    ridge_probe_test test;
    int64_t bytes;     /* Of memory. */
    int32_t piece;     /* For a read at random positions; otherwise 0. */
    ridge_dtype dtype; /* For multiply-adds of a narrow type; otherwise 0. */
} rate_key;

typedef struct known_rate {
    struct known_rate *next;
    char device[sizeof(((device_info *)NULL)->name)];
    int32_t threads;
    rate_key key;
    double per_second;   /* Bytes, or floating-point operations. */
    const char *variant; /* The fastest. */
    double measured_at, cost_seconds;
    int times_this_case;
} known_rate;

/* Start from {0}, and release `scope`. */
typedef struct {
    arena scope;
    known_rate *rates;
    bool machine_is_quiet;
} rate_store;

/* Call after anything else has run, and before asking for rates. */
void rates_begin_case(rate_store *store);

/* The best that any variant reaches with the context's threads. Even a fresh rate is measured again if this
 * case has had it measured fewer than `tries` times, and the highest stands. */
ridge_status rates_get(rate_store *store, ridge_context *context, rate_key key, int tries,
                       double *per_second);
