/* Probes on a GPU, with the kernels of memory.cl. */
#include "ops/memory/probe.h"

#include "ops/memory/pattern.h"

#include <math.h>
#include <stdio.h>

extern const char memory_cl[];

enum {
    BLOCK_THREADS = 256,
    WIDEST = 16,
    DEPTH = 4,
    /* A read's blocks each end with a sum, so they take more than the one tile that the others' take. */
    TILES_IN_READ_BLOCK = 8,
    BLOCKS_IN_PROCESSOR = 8,
    CHORES = 16,
    NODE_WORDS = 32,  /* A GPU's line is 128 bytes. */
    FMA_COUNT = 3840, /* For a thread in a launch. */
    /* Up to this many times the cache, several launches are made as passes of one. */
    CACHES_IN_FOLDED_CHUNK = 4,
    /* These keep a chain's float exact, a launch under a second or so, and a count of tiles in 32 bits. */
    MAX_FMA_PASSES = 4096,
    MAX_CHASE_PASSES = 16,
    MAX_TILES = 1 << 30
};

/* As in memory.cl. */
typedef struct {
    int64_t source, target, span, visits, accesses;
    uint64_t region_word;
    int64_t tiles;
} chunk_record;

typedef struct {
    uint32_t run_sum, check_sum;
} chunk_result;

/* The chunks of one launch: a single one, or in the distributed mode all those of an allocation. */
typedef struct {
    int64_t first, count;
    int64_t most_tiles, most_chores;
    chunk_result *results; /* Its own buffer, since OpenCL lets only one queue at a time write to one. */
    void *stream, *start, *stop;
} launch_group;

typedef struct {
    device *gpu;
    int32_t width, lanes, block_threads;
    char defines[192];
    chunk_record *records, *device_records;
    chunk_result *results;
    launch_group *groups;
    int64_t group_count, stream_count;
    void *kernel;
} gpu_probe;

static void choose_accesses(const ridge_probe_options *options, gpu_probe *state) {
    int32_t element = options->element_bytes;
    int32_t piece = options->random ? element : 0;
    int32_t alignment = 1 << __builtin_ctz((unsigned)(element | WIDEST));
    bool covers = options->test == RIDGE_PROBE_READ && piece > 8;
    state->width = covers ? WIDEST : alignment;
    state->lanes = (int32_t)max_i64(divide_up(piece + state->width - alignment, state->width), 1);
    snprintf(state->defines, sizeof state->defines,
             "-DWIDTH=%d -DPIECE=%d -DLANES=%d -DDEPTH=%d -DCHORES=%d -DNODE_WORDS=%d -DCHASE_STEPS=%d "
             "-DFMA_COUNT=%d",
             state->width, piece, state->lanes, DEPTH, CHORES, NODE_WORDS, CHASE_STEPS, FMA_COUNT);
}

static ridge_status choose_block(const ridge_probe_options *options, gpu_probe *state) {
    int32_t most = state->gpu->info.max_block_threads;
    bool is_chase = options->test == RIDGE_PROBE_CHASE;
    if (options->block_threads > most || options->workers > MAX_TILES) {
        return fail(RIDGE_INVALID_ARGUMENT, "%d blocks of %d threads is too many: %s takes up to 2^30 of %d",
                    options->workers, options->block_threads, state->gpu->info.name, most);
    }
    if (is_chase && (options->workers > 1 || options->block_threads > 1)) {
        return fail(RIDGE_INVALID_ARGUMENT, "on a GPU, a chase has one thread for each chunk");
    }
    /* A given number of blocks may be few, so they are as large as can be. */
    state->block_threads = is_chase                 ? 1
                           : options->block_threads ? options->block_threads
                           : options->workers       ? most
                                                    : (int32_t)min_i64(BLOCK_THREADS, most);
    return RIDGE_OK;
}

/* Streams that share a hardware queue would wait for each other, and their chunks would seem slow. So more
 * concurrent chunks than the device has queues run in even rounds. */
static int64_t chunks_in_round(const ridge_probe *self) {
    const int64_t chunks = self->options.chunk_count;
    return divide_up(chunks, divide_up(chunks, self->context->device->info.concurrent_streams));
}

static int64_t count_blocks(const ridge_probe *self, int64_t tiles) {
    int64_t full_device = (int64_t)self->context->device->info.processors * BLOCKS_IN_PROCESSOR;
    if (self->options.workers) {
        return self->options.workers;
    }
    if (self->options.mode == RIDGE_PROBE_CONCURRENT && moves_elements(self->options.test)) {
        /* Few enough that every chunk's are resident at once, or a chunk's time would be its wait. */
        return max_i64(full_device / 2 / chunks_in_round(self), 1);
    }
    switch (self->options.test) {
    case RIDGE_PROBE_READ:
        return max_i64(min_i64(tiles, full_device), divide_up(tiles, TILES_IN_READ_BLOCK));
    case RIDGE_PROBE_CHASE:
        return 1;
    case RIDGE_PROBE_FMA:
        return full_device;
    default:
        return tiles;
    }
}

static ridge_status plan(ridge_probe *self) {
    const ridge_probe_options *options = &self->options;
    gpu_probe *state = self->engine_state = arena_allocate(&self->scope, 1, sizeof *state);
    TRY(allocated(state));
    state->gpu = self->context->device;
    state->records = arena_allocate(&self->scope, options->chunk_count, sizeof *state->records);
    state->results = arena_allocate(&self->scope, options->chunk_count, sizeof *state->results);
    TRY(allocated(state->records ? state->results : NULL));
    choose_accesses(options, state);
    TRY(choose_block(options, state));
    for (int64_t i = 0; i < options->chunk_count; i++) {
        const probe_chunk *chunk = &self->chunks[i];
        int64_t accesses = options->random ? chunk->visits * state->lanes : chunk->span / state->width;
        int64_t tiles = divide_up(accesses, (int64_t)state->block_threads * DEPTH);
        if (tiles > MAX_TILES || (options->random && accesses > UINT32_MAX)) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "chunk %" PRId64 " takes %" PRId64 " accesses, too many for one launch", i, accesses);
        }
        state->records[i] = (chunk_record){.span = chunk->span,
                                           .visits = chunk->visits,
                                           .accesses = accesses,
                                           .region_word = (uint64_t)chunk->range.offset / 8,
                                           .tiles = tiles};
    }
    if (options->test == RIDGE_PROBE_FMA) {
        self->chunks[0].amount = INT64_C(2) * FMA_COUNT * state->block_threads * count_blocks(self, 0);
    }
    return RIDGE_OK;
}

static void release_groups(void *resource) {
    gpu_probe *state = resource;
    device *gpu = state->gpu;
    gpu->backend->synchronize(gpu); /* A failed run may have left launches queued. */
    for (int64_t i = 0; i < state->group_count; i++) {
        gpu->backend->release_event(gpu, state->groups[i].start);
        gpu->backend->release_event(gpu, state->groups[i].stop);
        if (state->groups[i].stream && i < state->stream_count) {
            gpu->backend->release_stream(gpu, state->groups[i].stream);
        }
    }
}

static void form_groups(const ridge_probe *self, gpu_probe *state) {
    state->group_count = 0;
    for (int64_t i = 0; i < self->options.chunk_count; i++) {
        const probe_chunk *chunk = &self->chunks[i];
        chunk_record *record = &state->records[i];
        record->source = chunk->address - chunk->allocation;
        record->target = record->source + chunk->range.bytes - chunk->span;
        if (i == 0 || self->options.mode != RIDGE_PROBE_DISTRIBUTED ||
            chunk->allocation != chunk[-1].allocation) {
            state->groups[state->group_count++].first = i;
        }
        launch_group *group = &state->groups[state->group_count - 1];
        group->count++;
        group->most_tiles = max_i64(group->most_tiles, record->tiles);
        group->most_chores = max_i64(group->most_chores, chunk->span / 8);
    }
}

static ridge_status create_streams(ridge_probe *self, gpu_probe *state) {
    state->stream_count = self->options.mode == RIDGE_PROBE_CONCURRENT ? chunks_in_round(self) : 0;
    for (int64_t i = 0; i < state->group_count && state->stream_count; i++) {
        state->groups[i].stream = state->groups[i % state->stream_count].stream;
        TRY(i < state->stream_count ? state->gpu->backend->create_stream(state->gpu, &state->groups[i].stream)
                                    : RIDGE_OK);
    }
    return RIDGE_OK;
}

static ridge_status prepare(ridge_probe *self) {
    static const char *const kernels[] = {"probe_read", "probe_write", "probe_copy", "probe_chase",
                                          "probe_fma"};
    gpu_probe *state = self->engine_state;
    arena *scope = &self->device_scope;
    state->groups = arena_allocate(scope, self->options.chunk_count, sizeof *state->groups);
    TRY(allocated(state->groups));
    form_groups(self, state);
    for (launch_group *group = state->groups; group < state->groups + state->group_count; group++) {
        TRY(device_allocate_in(state->gpu, scope, group->count * (int64_t)sizeof *group->results,
                               (void **)&group->results));
    }
    int64_t bytes = self->options.chunk_count * (int64_t)sizeof *state->records;
    TRY(device_allocate_in(state->gpu, scope, bytes, (void **)&state->device_records));
    TRY(ridge_upload(self->context, state->device_records, state->records, bytes));
    TRY(arena_defer(scope, release_groups, state));
    TRY(create_streams(self, state));
    return is_transfer(self->options.test) ? RIDGE_OK
                                           : device_kernel(state->gpu, memory_cl, state->defines,
                                                           kernels[self->options.test], &state->kernel);
}

/* `call` has the kernel, the blocks across, their threads and the stream. */
static ridge_status launch_on_group(const ridge_probe *self, const launch_group *group, kernel_launch call,
                                    uint32_t passes) {
    const gpu_probe *state = self->engine_state;
    uint32_t value = probe_value(self);
    const kernel_argument arguments[] = {BUFFER_ARGUMENT(self->chunks[group->first].allocation),
                                         BUFFER_ARGUMENT(state->device_records + group->first),
                                         BUFFER_ARGUMENT(group->results),
                                         VALUE_ARGUMENT(self->seed),
                                         VALUE_ARGUMENT(value),
                                         VALUE_ARGUMENT(passes)};
    call.blocks[1] = group->count;
    call.arguments = arguments;
    call.argument_count = COUNT_OF(arguments);
    return state->gpu->backend->launch(state->gpu, &call);
}

/* One of the untimed kernels, on the device's own stream. */
static ridge_status do_chore(const ridge_probe *self, const launch_group *group, const char *name) {
    const gpu_probe *state = self->engine_state;
    kernel_launch call = {.block_threads =
                              (int32_t)min_i64(BLOCK_THREADS, state->gpu->info.max_block_threads)};
    call.blocks[0] = divide_up(group->most_chores, (int64_t)call.block_threads * CHORES);
    TRY(device_kernel(state->gpu, memory_cl, state->defines, name, &call.kernel));
    return launch_on_group(self, group, call, 1);
}

static uint8_t *target_of(const probe_chunk *chunk) {
    return chunk->address + (chunk->range.bytes - chunk->span);
}

static ridge_status reset(ridge_probe *self) {
    const gpu_probe *state = self->engine_state;
    device *gpu = state->gpu;
    ridge_probe_test test = self->options.test;
    bool reads = test == RIDGE_PROBE_READ || test == RIDGE_PROBE_COPY || test == RIDGE_PROBE_DOWNLOAD;
    bool writes = test == RIDGE_PROBE_WRITE || test == RIDGE_PROBE_COPY || test == RIDGE_PROBE_UPLOAD;
    TRY(gpu->backend->synchronize(gpu));
    for (const probe_chunk *chunk = self->chunks; writes && chunk < self->chunks + self->options.chunk_count;
         chunk++) {
        TRY(gpu->backend->fill(gpu, target_of(chunk), (uint8_t)~probe_value(self), chunk->span));
    }
    for (const launch_group *group = state->groups; group < state->groups + state->group_count; group++) {
        TRY(gpu->backend->fill(gpu, group->results, 0, group->count * (int64_t)sizeof *group->results));
        TRY(reads ? do_chore(self, group, "write_pattern") : RIDGE_OK);
        TRY(test == RIDGE_PROBE_CHASE ? do_chore(self, group, "link_nodes") : RIDGE_OK);
    }
    return gpu->backend->synchronize(gpu);
}

/* How many launches can be made as one. */
static int64_t most_passes(const ridge_probe *self, const launch_group *group) {
    const ridge_probe_options *options = &self->options;
    if (options->test == RIDGE_PROBE_FMA || options->test == RIDGE_PROBE_CHASE) {
        return options->test == RIDGE_PROBE_FMA ? MAX_FMA_PASSES : MAX_CHASE_PASSES;
    }
    bool folds = options->mode == RIDGE_PROBE_SEQUENTIAL && options->workers == 0 &&
                 self->chunks[group->first].range.bytes <=
                     CACHES_IN_FOLDED_CHUNK * self->context->device->info.cache_bytes;
    return folds ? max_i64(MAX_TILES / 64 / group->most_tiles, 1) : 1;
}

static ridge_status launch_test(const ridge_probe *self, const probe_variant *variant,
                                const launch_group *group, int64_t passes) {
    const gpu_probe *state = self->engine_state;
    const probe_chunk *chunk = &self->chunks[group->first];
    device *gpu = state->gpu;
    if (variant->style == STYLE_SYSTEM) {
        return self->options.test == RIDGE_PROBE_COPY
                   ? gpu->backend->copy(gpu, target_of(chunk), chunk->address, chunk->span)
                   : gpu->backend->fill(gpu, chunk->address, probe_value(self), chunk->span);
    }
    kernel_launch call = {
        state->kernel, {count_blocks(self, group->most_tiles * passes)}, state->block_threads};
    call.stream = group->stream;
    return launch_on_group(self, group, call, (uint32_t)passes);
}

/* Every group gets a launch before any gets its next, so that they start together. */
static ridge_status queue_launches(ridge_probe *self, const probe_variant *variant, launch_group *groups,
                                   int64_t count, int64_t launches) {
    device *gpu = self->context->device;
    int64_t most = variant->style == STYLE_SYSTEM ? 1 : most_passes(self, groups);
    for (int64_t done = 0; done < launches; done += most) {
        TRY(check_cancelled(&self->context->pool));
        for (launch_group *group = groups; group < groups + count; group++) {
            TRY(done == 0 ? gpu->backend->mark(gpu, group->stream, &group->start) : RIDGE_OK);
            TRY(launch_test(self, variant, group, min_i64(most, launches - done)));
            TRY(done + most >= launches ? gpu->backend->mark(gpu, group->stream, &group->stop) : RIDGE_OK);
        }
    }
    return RIDGE_OK;
}

static ridge_status read_timers(const ridge_probe *self, double *seconds) {
    const gpu_probe *state = self->engine_state;
    device *gpu = state->gpu;
    double sum = 0, earliest = 0, latest = 0;
    for (int64_t i = 0; i < state->group_count; i++) {
        double delay = 0, duration = 0;
        TRY(gpu->backend->elapsed(gpu, state->groups[0].start, state->groups[i].start, &delay));
        TRY(gpu->backend->elapsed(gpu, state->groups[i].start, state->groups[i].stop, &duration));
        if (self->options.mode != RIDGE_PROBE_DISTRIBUTED) {
            seconds[1 + i] = duration;
        }
        sum += duration;
        earliest = fmin(earliest, delay);
        latest = fmax(latest, delay + duration);
    }
    seconds[0] = self->options.mode == RIDGE_PROBE_SEQUENTIAL ? sum : latest - earliest;
    return RIDGE_OK;
}

static ridge_status run(ridge_probe *self, const probe_variant *variant, int64_t launches, double *seconds) {
    const gpu_probe *state = self->engine_state;
    int64_t together = self->options.mode == RIDGE_PROBE_SEQUENTIAL ? 1
                       : state->stream_count                        ? state->stream_count
                                                                    : state->group_count;
    for (int64_t first = 0; first < state->group_count; first += together) {
        TRY(queue_launches(self, variant, state->groups + first,
                           min_i64(together, state->group_count - first), launches));
    }
    return read_timers(self, seconds);
}

static ridge_status fetch_results(const ridge_probe *self, const launch_group *group) {
    static const char *const checks[RIDGE_PROBE_DOWNLOAD + 1] = {[RIDGE_PROBE_READ] = "find_right_sum",
                                                                 [RIDGE_PROBE_WRITE] = "count_wrong_values",
                                                                 [RIDGE_PROBE_COPY] = "count_wrong_copies",
                                                                 [RIDGE_PROBE_UPLOAD] = "count_wrong_copies"};
    const gpu_probe *state = self->engine_state;
    for (int64_t i = 0; i < group->count; i++) {
        TRY(state->gpu->backend->fill(state->gpu, (uint32_t *)(group->results + i) + 1, 0, sizeof(uint32_t)));
    }
    TRY(checks[self->options.test] ? do_chore(self, group, checks[self->options.test]) : RIDGE_OK);
    return ridge_download(self->context, state->results + group->first, group->results,
                          group->count * (int64_t)sizeof *group->results);
}

static ridge_status count_faults(const ridge_probe *self, int64_t index, int64_t *faults) {
    const probe_chunk *chunk = &self->chunks[index];
    chunk_result result = ((const gpu_probe *)self->engine_state)->results[index];
    uint32_t found = result.check_sum - 1; /* See `verify` in memory.cl. */
    if (self->options.test == RIDGE_PROBE_CHASE) {
        uint32_t position = 0, nodes = (uint32_t)(chunk->span / (int64_t)(NODE_WORDS * sizeof position));
        TRY(ridge_download(self->context, &position, chunk->address + sizeof position, sizeof position));
        *faults =
            position != node_after(self->launches * CHASE_STEPS, nodes, (uint32_t)self->seed) * NODE_WORDS;
    } else if (self->options.test == RIDGE_PROBE_FMA) {
        *faults = result.run_sum != (uint32_t)self->launches * (uint32_t)(chunk->amount / 2);
    } else if (self->options.test == RIDGE_PROBE_READ) {
        *faults = result.run_sum != (uint32_t)self->launches * found;
    } else {
        *faults = found;
    }
    return RIDGE_OK;
}

static ridge_status check(ridge_probe *self, int64_t *faults) {
    const gpu_probe *state = self->engine_state;
    for (int64_t i = 0; i < state->group_count; i++) {
        TRY(fetch_results(self, &state->groups[i]));
    }
    for (int64_t i = 0; i < self->options.chunk_count; i++) {
        TRY(count_faults(self, i, &faults[i]));
    }
    return RIDGE_OK;
}

const probe_engine gpu_engine = {plan, prepare, reset, run, check};
