/* Measuring the rates that ceilings are made of. A *rate* is the most bytes or operations a second that any
 * variant of one probe has reached, for one device and number of threads. A rate only ever rises. It is
 * measured again when it is *due*, by its age or because a new launch has begun, or when a row *doubts* it by
 * seeming to be faster. */
#include "bench/ceiling_rates.h"

#include "bench/disturbance.h"
#include "bench/forget.h"
#include "bench/statistics.h"
#include "core/clock.h"
#include "ops/memory/probe.h"

#include <math.h>
#include <string.h>

/* As long as the harness's own timings, so that a row and its ceiling meet interrupts alike. */
static const double timing_seconds = 1e-3;
/* A rate is measured again from time to time, so that measuring takes about 1% of the run. */
static const double lifetime_per_cost = 100;
static const double least_lifetime = 2, greatest_lifetime = 30;

/* How long the fastest variant goes on being timed. A neighbour on a shared core slows it for tens of
 * milliseconds at a stretch, so a rate that is in doubt gets longer. */
static const double usual_search_seconds = 0.01, doubtful_search_seconds = 0.06;
/* A timing whose threads waited for a larger share of it is disturbed, and the search goes on for longer. */
static const double disturbed_share = 0.03, disturbed_search_seconds = 0.3;

enum {
    LEAST_QUIET_TIMINGS = 2,
    /* A rate is measured in at least this many launches, even if it is not due. */
    LEAST_LAUNCHES = 3,
    /* A pass over DRAM outlasts the turn that a busy system gives a thread, so every pass would include a
     * wait. It is timed in stretches of this much for each thread, and the median stretch gives the rate. */
    STRETCH_BYTES = 16 << 20,
    MOST_STRETCHES = 16
};

typedef struct {
    rate_key key;
    double per_second;
    char variant[32]; /* The fastest. */
} known_rate;

/* Raises `rate` to what `variant` reaches. Timings that turn out too short serve as the warm-up. */
static ridge_status try_variant(ridge_probe *probe, const char *variant, int64_t *launches,
                                known_rate *rate) {
    const int64_t stretches = probe->options.chunk_count;
    double seconds[1 + MOST_STRETCHES] = {0};
    for (bool long_enough = false; !long_enough;) {
        TRY(ridge_probe_run(probe, variant, *launches, seconds));
        /* A stretch that was repeated would be read from a cache. */
        long_enough = seconds[0] >= timing_seconds / 2 || stretches > 1;
        if (!long_enough) {
            *launches *= (int64_t)fmin(ceil(timing_seconds / seconds[0]), 1000);
        }
    }
    const double usual = stretches > 1 ? estimate_median(seconds + 1, (int)stretches).median : seconds[0];
    const double per_second = (double)ridge_probe_amount(probe, 0) * (double)*launches / usual;
    if (per_second > rate->per_second) {
        rate->per_second = per_second;
        memmove(rate->variant, variant, strnlen(variant, sizeof rate->variant - 1) + 1);
    }
    return RIDGE_OK;
}

static bool is_cached(const ridge_context *context, const known_rate *rate) {
    return rate->key.bytes <= context->device->info.cache_bytes;
}

static ridge_status time_fastest(ridge_probe *probe, double search_seconds, int64_t launches,
                                 known_rate *rate) {
    thread_list threads = {0};
    if (device_is_host(probe->context->device)) {
        list_threads(&threads);
    }
    const double started = now_seconds();
    for (int quiet = 0, timings = 0;; timings++) {
        const double before = now_seconds(), waited = read_waited_seconds(&threads);
        if (timings >= LEAST_QUIET_TIMINGS &&
            before - started > (quiet >= LEAST_QUIET_TIMINGS ? search_seconds : disturbed_search_seconds)) {
            return RIDGE_OK;
        }
        TRY(try_variant(probe, rate->variant, &launches, rate));
        quiet += read_waited_seconds(&threads) - waited < disturbed_share * (now_seconds() - before);
    }
}

static ridge_status find_best(ridge_probe *probe, double search_seconds, known_rate *rate) {
    TRY(ridge_probe_reset(probe, 0));
    bool cached = is_cached(probe->context, rate);
    int64_t launches = 1;
    const bool is_settled = rate->variant[0] && !cached;
    for (int64_t index = 0; ridge_probe_variant_name(probe, index); index++) {
        const char *variant = ridge_probe_variant_name(probe, index);
        /* Past the caches a timing is dear, and the fastest variant stays the fastest. */
        if (is_settled ? same_text(variant, rate->variant) : probe_is_contender(probe, variant)) {
            TRY(try_variant(probe, variant, &launches, rate));
            /* The first timing found the cache, and the core's clock, as the previous variant left them. */
            TRY(cached ? try_variant(probe, variant, &launches, rate) : RIDGE_OK);
        }
    }
    return time_fastest(probe, search_seconds, launches, rate);
}

static int64_t count_stretches(const ridge_context *context, const known_rate *rate) {
    const int64_t count = rate->key.bytes / STRETCH_BYTES / ridge_context_threads(context);
    const bool is_pass_over_dram = device_is_host(context->device) && rate->key.piece == 0 &&
                                   rate->key.bytes > 2 * context->device->info.cache_bytes;
    return is_pass_over_dram && count >= 3 ? min_i64(count, MOST_STRETCHES) : 1;
}

static ridge_status measure_on(ridge_context *context, int32_t cores_away, double search_seconds,
                               known_rate *rate) {
    ridge_probe_options options = RIDGE_PROBE_OPTIONS_INIT;
    options.test = rate->key.test;
    ridge_probe_chunk stretches[MOST_STRETCHES];
    options.chunks = stretches;
    options.chunk_count = count_stretches(context, rate);
    const int64_t bytes = rate->key.bytes / options.chunk_count;
    for (int64_t i = 0; i < options.chunk_count; i++) {
        stretches[i] = (ridge_probe_chunk){i * bytes, bytes};
    }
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

/* Other programs slow one core at a time, so each measurement takes another core. The first measurement of a
 * rate that depends on the core takes two. */
static ridge_status measure(ridge_context *context, int64_t earlier, bool is_doubted, known_rate *rate) {
    TRY(measure_on(context, (int32_t)(earlier % MAX_THREADS),
                   is_doubted ? doubtful_search_seconds : usual_search_seconds, rate));
    return earlier == 0 && device_is_host(context->device) && is_cached(context, rate)
               ? measure_on(context, 1, usual_search_seconds, rate)
               : RIDGE_OK;
}

static bool is_due(const rate_store *store, const json_t *entry) {
    const bool needs_launch = json_integer_at(entry, "launches") < LEAST_LAUNCHES &&
                              json_integer_at(entry, "launch") != store->launch;
    return needs_launch || now_seconds() > json_number_at(entry, "due");
}

ridge_status rates_get(rate_store *store, ridge_context *context, rate_key key, int doubts,
                       double *per_second) {
    char name[128];
    snprintf(name, sizeof name, "%s %d %d %" PRId64 " %d %d", ridge_context_device(context),
             ridge_context_threads(context), key.test, key.bytes, key.piece, key.dtype);
    const json_t *entry = json_object_get(store->known, name);
    known_rate rate = {key, json_number_at(entry, "per_second")};
    *per_second = rate.per_second;
    if (entry && (store->is_final || (doubts == 0 && !is_due(store, entry)))) {
        return RIDGE_OK;
    }
    if (!store->machine_is_quiet && device_is_host(context->device)) {
        let_other_threads_sleep();
        store->machine_is_quiet = true;
    }
    snprintf(rate.variant, sizeof rate.variant, "%s", json_text_at(entry, "variant"));
    const double started = now_seconds();
    const int64_t measurements = json_integer_at(entry, "measurements");
    TRY(measure(context, measurements, doubts > 0, &rate));
    const double lifetime =
        fmin(fmax(lifetime_per_cost * (now_seconds() - started), least_lifetime), greatest_lifetime);
    const int64_t launches =
        json_integer_at(entry, "launches") + (!entry || json_integer_at(entry, "launch") != store->launch);
    json_mark mark = json_begin();
    json_put(store->known, name,
             json_pack("{s:f, s:s, s:I, s:I, s:I, s:f}", "per_second", rate.per_second, "variant",
                       rate.variant, "measurements", (json_int_t)measurements + 1, "launches",
                       (json_int_t)launches, "launch", (json_int_t)store->launch, "due",
                       now_seconds() + lifetime));
    *per_second = rate.per_second;
    return json_check(mark);
}
