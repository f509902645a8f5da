/* Working out a ceiling (ceiling.h) from a case's *demand*, which is its stated work and the size of its
 * working set. A *level* is L1, L2, L3 or DRAM. The working set chooses the level, and ceiling_rates.c
 * measures how fast that level can be read and written. */
#include "bench/ceiling.h"

#include "bench/fields.h"
#include "core/limits.h"
#include "core/status.h"
#include "core/text.h"

#include <math.h>

/* Above the first fraction of its ceiling a row has the rates measured again, and above the second it is
 * suspect. The gap is for a shared machine's drift between the row and its ceiling. */
static const double doubtful_fraction = 1.02, suspect_fraction = 1.2;
/* Above this fraction a row is wrong: no drift explains it, and no better instruction than the probes use. */
static const double impossible_fraction = 10;
/* Reads or writes that are a smaller share of the bytes are not worth measuring a rate for. */
static const double negligible_share = 0.05;

enum {
    /* How many times a rate is measured again for one case: if a row is above it, and if the row would be
     * suspect. */
    TRIES_IF_DOUBTFUL = 2,
    TRIES_IF_SUSPECT = 8,
    /* A buffer this many times the size of L2 gets little help from L2. */
    L2S_IN_L3 = 4,
    /* A buffer this many times the size of a cache gets no help from that cache. */
    CACHES_IN_DRAM = 4,
    /* A GPU needs more, for a launch to last long beside its start and its tail. */
    CACHES_IN_GPU_DRAM = 16,
    LEAST_DRAM_BYTES = 64 << 20,
    LEAST_BYTES_PER_THREAD = 16 << 10,
    /* Drivers do not give the size of a GPU's L1. Each multiprocessor of a recent GPU holds about this much.
     */
    GPU_L1_BYTES = 128 << 10,
    LARGEST_PIECE = 4096,
    LEVEL_DRAM = 3
};

typedef struct {
    rate_store *store;
    ridge_context *context;
    ridge_memory_info info;
    double seconds; /* What the call took. */
} gauge;

static int64_t last_cache(const ridge_memory_info *info) {
    return max_i64(info->cache_bytes[1], info->cache_bytes[2]);
}

/* Sizes are rounded down, which can only raise a rate, to 2 or 3 times a power of two for each thread, so
 * that cases share their measurements. */
static int64_t round_size(const ridge_memory_info *info, int64_t bytes) {
    int64_t threads = info->is_host_memory ? info->processors : 1;
    int64_t each = max_i64(bytes / threads, LEAST_BYTES_PER_THREAD);
    int dropped_bits = 62 - __builtin_clzll((uint64_t)each);
    return (each >> dropped_bits << dropped_bits) * threads;
}

static ridge_status choose_size(const ridge_memory_info *info, double working_set, int64_t *size) {
    int64_t dram = max_i64(CACHES_IN_DRAM * last_cache(info), LEAST_DRAM_BYTES);
    int64_t wanted = working_set < (double)dram ? (int64_t)working_set
                     : info->is_host_memory     ? dram
                                                : max_i64(dram, CACHES_IN_GPU_DRAM * last_cache(info));
    int64_t room = min_i64(info->free_bytes / 2, info->largest_allocation);
    /* A somewhat smaller buffer would do, but a much smaller one would measure a cache. */
    if (room < min_i64(wanted, dram / 2)) {
        return fail(RIDGE_OUT_OF_MEMORY, "it takes %s, and there is room for %s",
                    format_bytes((double)wanted).text, format_bytes((double)room).text);
    }
    *size = round_size(info, min_i64(wanted, room));
    return RIDGE_OK;
}

static int64_t capacity_of(const ridge_memory_info *info, int level) {
    return level == 0 && !info->is_host_memory ? GPU_L1_BYTES : info->cache_bytes[level];
}

/* The nearest level that holds this much. */
static int level_of(const ridge_memory_info *info, double bytes) {
    int level = 0;
    while (level < LEVEL_DRAM && bytes > (double)capacity_of(info, level)) {
        level++;
    }
    return level;
}

/* Near a cache's capacity a rate is luck: of which sets the pages fall on, and of what others keep in a
 * shared one. So a cache is measured well inside it. */
int64_t size_within_cache(const ridge_memory_info *info, int level) {
    const int64_t capacity = capacity_of(info, level), below = info->cache_bytes[1];
    /* On a server, half of L3 can be less than the threads' L2s together. */
    const int64_t inside =
        level == 2 ? max_i64(min_i64(capacity / 2, L2S_IN_L3 * below), 2 * below) : capacity / 2;
    return round_size(info, min_i64(inside, capacity));
}

/* A rate that the call seems to have beaten, in going through `amount`, is measured again. */
static ridge_status rate_of(const gauge *self, rate_key key, double amount, double *per_second) {
    TRY(rates_get(self->store, self->context, key, 0, per_second));
    for (int tries = 1; tries <= TRIES_IF_SUSPECT; tries++) {
        double allowed = tries <= TRIES_IF_DOUBTFUL ? doubtful_fraction : suspect_fraction;
        if (amount / *per_second > allowed * self->seconds) {
            TRY(rates_get(self->store, self->context, key, tries, per_second));
        }
    }
    return RIDGE_OK;
}

static ridge_status time_in_level(const gauge *self, const ridge_work *work, int level, double *seconds) {
    int64_t size = level < LEVEL_DRAM ? size_within_cache(&self->info, level) : 0;
    TRY(level < LEVEL_DRAM ? RIDGE_OK : choose_size(&self->info, INFINITY, &size));
    double written = work->bytes_written;
    double read = work->bytes - written;
    const double amounts[] = {[RIDGE_PROBE_READ] = read,
                              [RIDGE_PROBE_WRITE] = written,
                              [RIDGE_PROBE_COPY] = 2 * fmin(read, written)};
    bool mixed = fmin(read, written) >= negligible_share * work->bytes;
    double best_rate = 0;
    rate_key best = {0};
    *seconds = 0;
    for (ridge_probe_test test = RIDGE_PROBE_READ; test <= RIDGE_PROBE_COPY; test++) {
        rate_key key = {test, size};
        double rate = 0;
        if (mixed || amounts[test] > work->bytes / 2) {
            TRY(rate_of(self, key, amounts[test], &rate));
            *seconds = fmax(*seconds, amounts[test] / rate);
            best = rate > best_rate ? key : best;
            best_rate = fmax(best_rate, rate);
        }
    }
    if (mixed) {
        /* Reads and writes share one path, whose width is at least the best of the three rates. */
        TRY(rate_of(self, best, work->bytes, &best_rate));
        *seconds = fmax(*seconds, work->bytes / best_rate);
    }
    return RIDGE_OK;
}

/* A cache that is a little too small still serves some of the working set. So a call that beats the level
 * that holds the whole set gets the nearer level as its ceiling. */
static ridge_status time_to_stream(const gauge *self, const ceiling_demand *demand, ceiling *found) {
    static const char *const names[] = {"L1", "L2", "L3", "DRAM"};
    int level = level_of(&self->info, demand->working_set);
    const int nearest = level_of(&self->info, demand->working_set / CACHES_IN_DRAM);
    gauge trusting = *self;
    trusting.seconds = INFINITY;
    TRY(time_in_level(nearest < level ? &trusting : self, &demand->work, level, &found->memory_seconds));
    if (nearest < level && found->memory_seconds > doubtful_fraction * self->seconds) {
        level = nearest;
        TRY(time_in_level(self, &demand->work, level, &found->memory_seconds));
    }
    found->memory_name = names[level];
    return RIDGE_OK;
}

static ridge_status time_to_gather(const gauge *self, const ceiling_demand *demand, double *seconds) {
    const ridge_work *work = &demand->work;
    int64_t size = 0;
    *seconds = 0;
    /* In a core's own caches, and for pieces of pages, a random place is as near as the next one. */
    bool is_near = self->info.is_host_memory && demand->random_set <= (double)self->info.cache_bytes[1];
    if (!(work->random_bytes > 0 && work->random_piece >= 1) || work->random_piece > LARGEST_PIECE ||
        is_near) {
        return RIDGE_OK;
    }
    TRY(choose_size(&self->info, demand->random_set, &size));
    int32_t piece = work->random_piece < 4 ? 1 : (int32_t)work->random_piece / 4 * 4;
    double bytes = work->random_bytes / work->random_piece * piece, rate = 0;
    TRY(rate_of(self, (rate_key){RIDGE_PROBE_READ, size, piece}, bytes, &rate));
    *seconds = bytes / rate;
    return RIDGE_OK;
}

static ridge_status arithmetic_rate(const gauge *self, const ridge_work *work, double *per_second) {
    const ridge_dtype dtype = work->dtype;
    double narrow_rate = 0;
    if (dtype == RIDGE_INT8 || dtype == RIDGE_BFLOAT16) {
        const ridge_status status =
            rate_of(self, (rate_key){RIDGE_PROBE_FMA, .dtype = dtype}, work->flops, &narrow_rate);
        TRY(status == RIDGE_UNAVAILABLE ? RIDGE_OK : status);
    }
    /* A vector holds half as many doubles, and four times as many bytes. Most GPUs do worse than that, so
     * theirs is only a bound. */
    const double per_float = dtype == RIDGE_FLOAT64 ? 0.5 : dtype == RIDGE_INT8 && narrow_rate == 0 ? 4 : 1;
    TRY(rate_of(self, (rate_key){RIDGE_PROBE_FMA}, narrow_rate > 0 ? 0 : work->flops / per_float,
                per_second));
    *per_second = fmax(*per_second * per_float, narrow_rate);
    return RIDGE_OK;
}

static ridge_status work_out(const gauge *self, const ceiling_demand *demand, ceiling *found) {
    *found = (ceiling){0};
    if (demand->work.bytes > 0) {
        double gathering = 0;
        TRY(time_to_stream(self, demand, found));
        TRY(time_to_gather(self, demand, &gathering));
        found->name = found->memory_name = gathering > found->memory_seconds ? "random" : found->memory_name;
        found->seconds = found->memory_seconds = fmax(found->memory_seconds, gathering);
    }
    TRY(arithmetic_rate(self, &demand->work, &found->flops_per_second));
    /* A GPU multiplies 16-bit floats in its matrix units, which no probe measures. */
    const bool is_unbounded = !self->info.is_host_memory &&
                              (demand->work.dtype == RIDGE_FLOAT16 || demand->work.dtype == RIDGE_BFLOAT16);
    if (!is_unbounded && demand->work.flops / found->flops_per_second > found->seconds) {
        found->name = "arithmetic";
        found->seconds = demand->work.flops / found->flops_per_second;
    }
    return RIDGE_OK;
}

static ridge_status find_with(rate_store *store, ridge_context *context, const ceiling_demand *demand,
                              double seconds, ceiling *found) {
    gauge self = {store, context, RIDGE_MEMORY_INFO_INIT, seconds};
    TRY(ridge_memory_describe(context, &self.info));
    return work_out(&self, demand, found);
}

ridge_status ceiling_find(rate_store *store, ridge_context *context, const ceiling_demand *demand,
                          double seconds, ceiling *found) {
    *found = (ceiling){0};
    if (!(demand->work.bytes > 0 || demand->work.flops > 0)) {
        return RIDGE_OK;
    }
    if (!context->device->info.is_processor) {
        return find_with(store, context, demand, seconds, found);
    }
    /* Whatever runs on the processor, be it the plain loops or OpenCL, is held to the processor's best. */
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.threads = device_is_host(context->device) ? ridge_context_threads(context) : usable_cores();
    ridge_context *cpu = NULL;
    TRY(ridge_context_create(&options, &cpu));
    ridge_status status = find_with(store, cpu, demand, seconds, found);
    ridge_context_destroy(cpu);
    return status;
}

#define AT(member) offsetof(ceiling_demand, member)
static const field_spec demand_fields[] = {{"bytes", FIELD_NUMBER, AT(work.bytes)},
                                           {"bytes_written", FIELD_NUMBER, AT(work.bytes_written)},
                                           {"random_bytes", FIELD_NUMBER, AT(work.random_bytes)},
                                           {"random_piece", FIELD_NUMBER, AT(work.random_piece)},
                                           {"flops", FIELD_NUMBER, AT(work.flops)},
                                           {"working_set", FIELD_NUMBER, AT(working_set)},
                                           {"random_set", FIELD_NUMBER, AT(random_set)},
                                           {0}};

json_t *demand_pack(const ceiling_demand *demand) {
    json_t *packed = fields_write(demand_fields, demand);
    json_put(packed, "dtype", json_integer(demand->work.dtype));
    json_put(packed, "is_estimate", json_boolean(demand->work.is_estimate));
    return packed;
}

ceiling_demand demand_unpack(const json_t *packed) {
    ceiling_demand demand = {{.dtype = (ridge_dtype)json_integer_at(packed, "dtype"),
                              .is_estimate = json_flag_at(packed, "is_estimate")}};
    fields_read(demand_fields, packed, &demand);
    /* JSON has no infinity. */
    demand.working_set = isnan(demand.working_set) ? INFINITY : demand.working_set;
    demand.random_set = isnan(demand.random_set) ? INFINITY : demand.random_set;
    return demand;
}

json_t *ceiling_pack(const ceiling *found) {
    return json_pack("{s:s*, s:o, s:s*, s:o, s:o}", "name", found->name, "seconds",
                     json_figure(found->seconds), "memory_name", found->memory_name, "memory_seconds",
                     json_figure(found->memory_seconds), "flops_per_second",
                     json_figure(found->flops_per_second));
}

ceiling ceiling_unpack(const json_t *packed) {
    return (ceiling){json_string_value(json_object_get(packed, "name")), json_number_at(packed, "seconds"),
                     json_string_value(json_object_get(packed, "memory_name")),
                     json_number_at(packed, "memory_seconds"), json_number_at(packed, "flops_per_second")};
}

bool ceiling_is_suspect(const ceiling *found, double seconds) {
    return found->seconds > suspect_fraction * seconds;
}

bool ceiling_is_impossible(const ceiling *found, double seconds) {
    return found->seconds > impossible_fraction * seconds;
}
