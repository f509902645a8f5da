#include "bench/ceiling_rates.h"

#include "bench/forget.h"
#include "core/clock.h"
#include "ops/memory/probe.h"

#include <math.h>
#include <string.h>

/* As long as the harness's own timings, so that a row and its ceiling meet interrupts alike. */
static const double timing_seconds = 1e-3;
/* A rate lasts a hundred times as long as it took to measure, so that keeping it fresh costs a run 1%. */
static const double lifetime_per_cost = 100;
static const double least_lifetime = 2, greatest_lifetime = 30;

/* How long the fastest variant goes on being timed. A neighbour on a shared core slows it for tens of
 * milliseconds at a stretch, so a rate that is in doubt gets longer. */
static const double usual_search_seconds = 0.01, doubtful_search_seconds = 0.06;

enum { LEAST_TIMINGS_OF_FASTEST = 2 };

/* Raises `rate` to what `variant` reaches. Timings that turn out too short serve as the warm-up. */
static ridge_status try_variant(ridge_probe *probe, const char *variant, int64_t *launches,
                                known_rate *rate) {
    double seconds[2] = {0};
    for (bool long_enough = false; !long_enough;) {
        TRY(ridge_probe_run(probe, variant, *launches, seconds));
        long_enough = seconds[0] >= timing_seconds / 2;
        if (!long_enough) {
            *launches *= (int64_t)fmin(ceil(timing_seconds / seconds[0]), 1000);
        }
    }
    double per_second = (double)ridge_probe_amount(probe, 0) * (double)*launches / seconds[0];
    if (per_second > rate->per_second) {
        rate->per_second = per_second;
        rate->variant = variant;
    }
    return RIDGE_OK;
}

static bool is_cached(const ridge_context *context, const known_rate *rate) {
    return rate->key.bytes <= context->device->info.cache_bytes;
}

static ridge_status find_best(ridge_probe *probe, double search_seconds, known_rate *rate) {
    TRY(ridge_probe_reset(probe, 0));
    bool cached = is_cached(probe->context, rate);
    int64_t launches = 1;
    const char *settled = rate->variant;
    for (int64_t index = 0; ridge_probe_variant_name(probe, index); index++) {
        const char *variant = ridge_probe_variant_name(probe, index);
        /* Past the caches a timing is dear, and the fastest variant stays the fastest. */
        if (settled && !cached ? variant == settled : probe_is_contender(probe, variant)) {
            TRY(try_variant(probe, variant, &launches, rate));
            /* The first found the cache, and the core's clock, as the previous variant left them. */
            TRY(cached ? try_variant(probe, variant, &launches, rate) : RIDGE_OK);
        }
    }
    double end = now_seconds() + search_seconds;
    for (int timing = 0; timing < LEAST_TIMINGS_OF_FASTEST || now_seconds() < end; timing++) {
        TRY(try_variant(probe, rate->variant, &launches, rate));
    }
    return RIDGE_OK;
}

static ridge_status measure_on(ridge_context *context, int32_t cores_away, double search_seconds,
                               known_rate *rate) {
    ridge_probe_options options = RIDGE_PROBE_OPTIONS_INIT;
    options.test = rate->key.test;
    options.chunks = &(ridge_probe_chunk){0, rate->key.bytes};
    options.chunk_count = 1;
    options.random = rate->key.piece != 0;
    options.element_bytes = rate->key.piece;
    options.dtype = rate->key.dtype;
    ridge_probe *probe = NULL;
    TRY(ridge_probe_create(context, &options, &probe));
    probe->cores_away = cores_away;
    ridge_status status = find_best(probe, search_seconds, rate);
    ridge_probe_destroy(probe);
    return status;
}

/* Neighbours slow one core at a time, so each try takes another, and what depends on the core starts with
 * two. */
static ridge_status measure(ridge_context *context, known_rate *rate) {
    if (rate->per_second > 0) {
        return measure_on(context, rate->times_this_case, doubtful_search_seconds, rate);
    }
    TRY(measure_on(context, 0, usual_search_seconds, rate));
    return device_is_host(context->device) && is_cached(context, rate)
               ? measure_on(context, 1, usual_search_seconds, rate)
               : RIDGE_OK;
}

static known_rate *find_rate(rate_store *store, const ridge_context *context, rate_key key) {
    known_rate *rate = store->rates;
    for (; rate; rate = rate->next) {
        if (strcmp(rate->device, ridge_context_device(context)) == 0 &&
            rate->threads == ridge_context_threads(context) && rate->key.test == key.test &&
            rate->key.bytes == key.bytes && rate->key.piece == key.piece && rate->key.dtype == key.dtype) {
            return rate;
        }
    }
    rate = arena_allocate(&store->scope, 1, sizeof *rate);
    if (rate) {
        *rate = (known_rate){.next = store->rates, .threads = ridge_context_threads(context), .key = key};
        memcpy(rate->device, context->device->info.name, sizeof rate->device);
        store->rates = rate;
    }
    return rate;
}

void rates_begin_case(rate_store *store) {
    store->machine_is_quiet = false;
    for (known_rate *rate = store->rates; rate; rate = rate->next) {
        double lifetime =
            fmin(fmax(lifetime_per_cost * rate->cost_seconds, least_lifetime), greatest_lifetime);
        rate->per_second = now_seconds() - rate->measured_at > lifetime ? 0 : rate->per_second;
        rate->times_this_case = 0;
    }
}

ridge_status rates_get(rate_store *store, ridge_context *context, rate_key key, int tries,
                       double *per_second) {
    known_rate *rate = find_rate(store, context, key);
    TRY(allocated(rate));
    if (rate->per_second == 0 || rate->times_this_case < tries) {
        if (!store->machine_is_quiet && device_is_host(context->device)) {
            let_other_threads_sleep();
            store->machine_is_quiet = true;
        }
        double started = now_seconds();
        TRY(measure(context, rate));
        rate->measured_at = now_seconds();
        rate->cost_seconds = rate->measured_at - started;
        rate->times_this_case++;
    }
    *per_second = rate->per_second;
    return RIDGE_OK;
}
