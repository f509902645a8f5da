/* The public functions of probes. A *probe* is one test, such as reading or copying, on some ranges of a
 * device's memory, which are its *chunks*. A *launch* is one pass over the chunks. Creating a probe only
 * plans it; its first reset allocates the memory, and an *engine* (probe.h) runs it. */
#include "ops/memory/probe.h"

#include "core/random.h"
#include "core/text.h"
#include "device/cpu/host.h"

#include <string.h>

enum { MAX_CHUNKS = 4096, MAX_PIECE = 4096 };
static const int64_t max_launches = INT64_C(1) << 32;

ridge_status ridge_memory_describe(const ridge_context *context, ridge_memory_info *info) {
    ridge_memory_info found = RIDGE_MEMORY_INFO_INIT;
    TRY(adopt_struct(&found, sizeof found, info, "info"));
    device *target = context ? context->device : shared_cpu_device();
    TRY(target->backend->free_memory(target, &found.free_bytes));
    found.largest_allocation = target->info.largest_allocation;
    found.is_host_memory = target->info.is_processor;
    if (device_is_host(target)) {
        const cpu_description *cpu = cpu_describe();
        found.processors = ridge_context_threads(context);
        int64_t cores = min_i64(found.processors, cpu->cores);
        found.cache_bytes[0] = cores * cpu->l1_bytes;
        found.cache_bytes[1] = cores * cpu->l2_bytes;
        found.cache_bytes[2] =
            cpu->l3_bytes == cpu->l2_bytes ? 0 : min_i64(cores * cpu->l3_bytes, cpu->l3_total_bytes);
    } else {
        found.processors = target->info.processors;
        found.cache_bytes[0] = found.cache_bytes[2] = 0;
        found.cache_bytes[1] = target->info.cache_bytes;
    }
    found.struct_size = info->struct_size;
    memcpy(info, &found, (size_t)min_i64((int64_t)info->struct_size, sizeof found));
    return RIDGE_OK;
}

static ridge_status check_element(const ridge_probe_options *options) {
    int32_t bytes = options->element_bytes;
    if (!moves_elements(options->test) && (options->random || bytes != 0)) {
        return fail(RIDGE_INVALID_ARGUMENT, "only a read, a write or a copy has elements or a random form");
    }
    if (options->random && bytes != 1 && (bytes < 0 || bytes > MAX_PIECE || bytes % 4 != 0)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "an element is %d bytes; at random it must be 1, or a multiple of 4 up to %d", bytes,
                    MAX_PIECE);
    }
    if (!options->random && bytes != 0 && bytes != 1 && bytes != 4 && bytes != 8 && bytes != 16) {
        return fail(RIDGE_INVALID_ARGUMENT, "an element is %d bytes; in order it must be 1, 4, 8 or 16",
                    bytes);
    }
    return RIDGE_OK;
}

static ridge_status check_options(const ridge_probe_options *options) {
    if ((unsigned)options->test > RIDGE_PROBE_DOWNLOAD) {
        return fail(RIDGE_INVALID_ARGUMENT, "test is %d, which is no ridge_probe_test", options->test);
    }
    if ((unsigned)options->mode > RIDGE_PROBE_DISTRIBUTED) {
        return fail(RIDGE_INVALID_ARGUMENT, "mode is %d, which is no ridge_probe_mode", options->mode);
    }
    if (options->chunk_count < 1 || options->chunk_count > MAX_CHUNKS) {
        return fail(RIDGE_INVALID_ARGUMENT, "there are %" PRId64 " chunks; a probe takes from 1 to %d",
                    options->chunk_count, MAX_CHUNKS);
    }
    TRY(require(options->chunks, "chunks"));
    TRY(require_count(options->workers, "workers"));
    TRY(require_count(options->block_threads, "block_threads"));
    return check_element(options);
}

static ridge_status check_range(ridge_probe_chunk range, int64_t previous_end) {
    int64_t end = 0;
    if (range.bytes <= 0 || range.offset < 0 || (range.bytes | range.offset) % RIDGE_PROBE_GRAIN != 0 ||
        !checked_add(range.offset, range.bytes, &end)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "it is %" PRId64 " bytes at %" PRId64 "; it needs a size above 0, and both must be "
                    "multiples of %d whose sum is under 2^63",
                    range.bytes, range.offset, RIDGE_PROBE_GRAIN);
    }
    if (range.offset < previous_end) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "it starts at %" PRId64 ", and the one before it ends at %" PRId64, range.offset,
                    previous_end);
    }
    return RIDGE_OK;
}

static ridge_status plan_chunk(const ridge_probe_options *options, ridge_probe_chunk range,
                               probe_chunk *chunk) {
    int64_t sides = options->test == RIDGE_PROBE_COPY ? 2 : 1;
    *chunk = (probe_chunk){.range = range, .span = range.bytes / sides, .amount = range.bytes};
    int64_t unit = options->test == RIDGE_PROBE_CHASE ? (int64_t)sizeof(uint32_t) : options->element_bytes;
    if (!options->random && options->test != RIDGE_PROBE_CHASE) {
        return RIDGE_OK;
    }
    /* Positions are 32-bit, which keeps finding them much cheaper than going to them. */
    if (chunk->span < unit || chunk->span / unit > UINT32_MAX) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "it has room for %" PRId64 " elements of %" PRId64
                    " bytes; this test needs 1 to 2^32 - 1",
                    chunk->span / unit, unit);
    }
    chunk->visits = options->random ? chunk->span / max_i64(unit, CACHE_LINE) : 0;
    chunk->amount = options->random ? sides * chunk->visits * unit : CHASE_STEPS;
    return RIDGE_OK;
}

static ridge_status check_dtype(const ridge_context *context, ridge_probe_options *options) {
    options->dtype = options->dtype ? options->dtype : RIDGE_FLOAT32;
    if (options->dtype == RIDGE_FLOAT32) {
        return RIDGE_OK;
    }
    if (options->test != RIDGE_PROBE_FMA ||
        (options->dtype != RIDGE_BFLOAT16 && options->dtype != RIDGE_INT8)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "dtype is %s; it must be float32 or, for multiply-adds, bfloat16 or int8",
                    dtype_name(options->dtype));
    }
    return probe_variant_at(context_kind(context), options, 0)
               ? RIDGE_OK
               : fail(RIDGE_UNAVAILABLE, "%s has no probe for products of %s", context->device->info.name,
                      dtype_name(options->dtype));
}

static ridge_status plan_probe(ridge_probe *self, const ridge_probe_options *given) {
    static const ridge_probe_chunk token_chunk = {0, RIDGE_PROBE_GRAIN};
    ridge_probe_options *options = &self->options;
    *options = (ridge_probe_options)RIDGE_PROBE_OPTIONS_INIT;
    TRY(adopt_struct(options, sizeof *options, given, "options"));
    if (options->test == RIDGE_PROBE_FMA) {
        options->chunks = &token_chunk;
        options->chunk_count = 1;
    }
    TRY(check_options(options));
    TRY(check_dtype(self->context, options));
    if (!device_can(self->context->device, CAN_SHARE_HOST_MEMORY | CAN_LAUNCH)) {
        return fail(RIDGE_UNAVAILABLE, "memory probes do not run on %s", self->context->device->info.name);
    }
    if (options->random && options->element_bytes == 0) {
        options->element_bytes = CACHE_LINE;
    }
    self->chunks = arena_allocate(&self->scope, options->chunk_count, sizeof *self->chunks);
    TRY(allocated(self->chunks));
    for (int64_t i = 0, end = 0; i < options->chunk_count; i++) {
        TRY_IN(check_range(options->chunks[i], end), "chunk %" PRId64, i);
        TRY_IN(plan_chunk(options, options->chunks[i], &self->chunks[i]), "chunk %" PRId64, i);
        end = options->chunks[i].offset + options->chunks[i].bytes;
    }
    options->chunks = NULL;
    self->engine = device_is_host(self->context->device) ? &host_engine
                   : is_transfer(options->test)          ? &transfer_engine
                                                         : &gpu_engine;
    return self->engine->plan(self);
}

ridge_status ridge_probe_create(ridge_context *context, const ridge_probe_options *options,
                                ridge_probe **probe) {
    TRY(require(probe, "probe"));
    ridge_probe *self = *probe = memory_allocate(sizeof *self);
    TRY(allocated(self));
    self->context = context_or_local(context, &self->local);
    ridge_status status = plan_probe(self, options);
    if (status != RIDGE_OK) {
        ridge_probe_destroy(self);
        *probe = NULL;
    }
    return status;
}

void ridge_probe_destroy(ridge_probe *probe) {
    if (probe) {
        arena_release(&probe->device_scope);
        arena_release(&probe->scope);
        memory_release(probe);
    }
}

static const probe_variant *variant_of(const ridge_probe *self, int64_t index) {
    return probe_variant_at(context_kind(self->context), &self->options, index);
}

const char *ridge_probe_variant_name(const ridge_probe *probe, int64_t index) {
    const probe_variant *variant = probe ? variant_of(probe, index) : NULL;
    return variant ? variant->header.name : NULL;
}

int64_t ridge_probe_amount(const ridge_probe *probe, int64_t chunk) {
    return probe && chunk >= 0 && chunk < probe->options.chunk_count ? probe->chunks[chunk].amount : 0;
}

static int64_t end_of(const probe_chunk *chunk) {
    return chunk->range.offset + chunk->range.bytes;
}

static ridge_status check_fit(const ridge_probe *self) {
    device *target = self->context->device;
    int64_t extent = end_of(&self->chunks[self->options.chunk_count - 1]);
    int64_t free_bytes = 0;
    TRY(target->backend->free_memory(target, &free_bytes));
    if (extent > free_bytes) {
        return fail(RIDGE_OUT_OF_MEMORY, "the chunks need %s, and %s has %s free",
                    format_bytes((double)extent).text, target->info.name,
                    format_bytes((double)free_bytes).text);
    }
    for (int64_t i = 0; i < self->options.chunk_count; i++) {
        if (self->chunks[i].range.bytes > target->info.largest_allocation) {
            return fail(RIDGE_OUT_OF_MEMORY, "chunk %" PRId64 " is %s, and %s allocates at most %s at once",
                        i, format_bytes((double)self->chunks[i].range.bytes).text, target->info.name,
                        format_bytes((double)target->info.largest_allocation).text);
        }
    }
    return RIDGE_OK;
}

/* In as few allocations as the device allows. Gaps are allocated too, to keep each chunk at its offset. */
static ridge_status allocate_chunks(ridge_probe *self) {
    device *target = self->context->device;
    int64_t largest = target->info.largest_allocation / RIDGE_PROBE_GRAIN * RIDGE_PROBE_GRAIN;
    probe_chunk *next = self->chunks, *end = next + self->options.chunk_count;
    /* OpenCL lets only one queue at a time write to a buffer. */
    bool apart =
        self->options.mode == RIDGE_PROBE_CONCURRENT && !device_can(target, CAN_REACH_ACROSS_BUFFERS);
    for (int64_t start = 0; next < end;) {
        probe_chunk *first = next;
        while (next < end && end_of(next) - start <= largest && !(apart && next > first)) {
            next++;
        }
        int64_t bytes = next == end ? end_of(end - 1) - start : min_i64(next->range.offset - start, largest);
        /* On a huge page, even a small block falls evenly on the sets of a cache. */
        int64_t least = device_is_host(target) ? HUGE_PAGE : 0;
        void *allocation = NULL;
        TRY(device_allocate_in(target, &self->device_scope, max_i64(bytes, least), &allocation));
        for (; first < next; first++) {
            first->allocation = allocation;
            first->address = first->allocation + (first->range.offset - start);
        }
        start += bytes;
    }
    return RIDGE_OK;
}

static ridge_status prepare(ridge_probe *self) {
    TRY(check_fit(self));
    TRY(allocate_chunks(self));
    return self->engine->prepare(self);
}

ridge_status ridge_probe_reset(ridge_probe *probe, uint64_t seed) {
    TRY(require(probe, "probe"));
    ridge_status status = probe->prepared ? RIDGE_OK : prepare(probe);
    if (status != RIDGE_OK) {
        arena_release(&probe->device_scope);
        return status;
    }
    probe->prepared = true;
    probe->seed = random_next(&seed);
    probe->launches = 0;
    status = probe->engine->reset(probe);
    probe->is_reset = status == RIDGE_OK;
    return status;
}

static bool shares_best_instructions(const ridge_probe *self, const probe_variant *variant) {
    return variant->kernel == variant_of(self, 0)->kernel;
}

/* The plain loop in the caches. Past them, the last of the best instruction set's own. */
static const probe_variant *suitable_variant(const ridge_probe *self, int64_t launches) {
    bool chunk_stays = self->options.mode == RIDGE_PROBE_SEQUENTIAL && launches > 1;
    int64_t bytes = 0;
    for (int64_t i = 0; i < (chunk_stays ? 1 : self->options.chunk_count); i++) {
        bytes += self->chunks[i].range.bytes;
    }
    const device *target = self->context->device;
    int64_t index = 0;
    while (device_is_host(target) && bytes > target->info.cache_bytes && variant_of(self, index + 1) &&
           shares_best_instructions(self, variant_of(self, index + 1))) {
        index++;
    }
    return variant_of(self, index);
}

static const probe_variant *named_variant(const ridge_probe *self, const char *name) {
    char names[512] = "";
    for (int64_t index = 0; variant_of(self, index); index++) {
        if (strcmp(variant_of(self, index)->header.name, name) == 0) {
            return variant_of(self, index);
        }
        append_to_list(names, sizeof names, variant_of(self, index)->header.name);
    }
    set_message("this test has no variant '%s' on this device; it has %s", name, names);
    return NULL;
}

bool probe_is_contender(const ridge_probe *self, const char *variant) {
    const probe_variant *named = named_variant(self, variant);
    /* Narrower vectors sometimes win, as AVX2 does over AVX-512 for copies within Ice Lake's L1. */
    return named &&
           (named->style == STYLE_SYSTEM || shares_best_instructions(self, named) ||
            (named->style == STYLE_PLAIN && named->header.requires != CPU_ANY && !self->options.random));
}

ridge_status ridge_probe_run(ridge_probe *probe, const char *variant, int64_t launches, double *seconds) {
    TRY(require(probe, "probe"));
    TRY(require(seconds, "seconds"));
    if (launches < 1 || launches > max_launches) {
        return fail(RIDGE_INVALID_ARGUMENT, "launches is %" PRId64 "; it must be from 1 to 2^32", launches);
    }
    const probe_variant *chosen = variant ? named_variant(probe, variant) : suitable_variant(probe, launches);
    if (!chosen) {
        return RIDGE_UNAVAILABLE;
    }
    if (!probe->is_reset) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "a probe must be reset before its first run, and after a failure");
    }
    ridge_status status = probe->engine->run(probe, chosen, launches, seconds);
    probe->launches += launches;
    probe->is_reset = status == RIDGE_OK;
    return status;
}

ridge_status ridge_probe_check(ridge_probe *probe, int64_t *faults) {
    TRY(require(probe, "probe"));
    TRY(require(faults, "faults"));
    if (!probe->is_reset || probe->launches == 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "the probe has no finished run to check");
    }
    memset(faults, 0, (size_t)probe->options.chunk_count * sizeof *faults);
    return probe->engine->check(probe, faults);
}
