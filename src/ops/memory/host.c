/* Probes on the host. Each chunk is cut into one slice for each of its workers, and a slice belongs to one
 * pinned thread, which alone touches it: first, so that its pages are near, and ever after. */
#include "ops/memory/probe.h"

#include "core/clock.h"
#include "ops/memory/pattern.h"
#include "ops/memory/team.h"

#include <math.h>
#include <string.h>

enum { PAGE = 4096, WORDS_PER_LINE = CACHE_LINE / sizeof(uint32_t) };

typedef struct {
    _Alignas(CACHE_LINE) probe_slice slice;
    uint64_t first_word;       /* The pattern's index at the slice's start. */
    uint32_t checksum;         /* Summed since the reset. */
    uint32_t right_checksum;   /* Of one launch, */
    bool knows_right_checksum; /* found at the first check. */
    double start, stop;
    int64_t faults;
} task;

typedef struct {
    ridge_probe *probe;
    int32_t workers; /* For each chunk. */
    int32_t members;
    team *team;
    task *tasks; /* Chunk by chunk. Member m has tasks m, m + members, and so on. */
    int64_t task_count;
    const probe_variant *variant;
    int64_t launches;
} host_probe;

static ridge_status choose_workers(const ridge_probe *self, int32_t *workers) {
    const ridge_probe_options *options = &self->options;
    int32_t threads = self->context->pool.threads;
    int64_t room = threads;
    for (int64_t i = 0; i < options->chunk_count && options->test != RIDGE_PROBE_FMA; i++) {
        room = min_i64(room, max_i64(self->chunks[i].span / PAGE, 1));
    }
    if (options->workers > room) {
        return fail(
            RIDGE_INVALID_ARGUMENT,
            "%d threads for each chunk is too many: there are %d, and each needs %d bytes of the chunk",
            options->workers, threads, PAGE);
    }
    int64_t share = options->mode == RIDGE_PROBE_CONCURRENT ? threads / options->chunk_count : threads;
    *workers = options->workers ? options->workers : (int32_t)max_i64(min_i64(share, room), 1);
    return RIDGE_OK;
}

static ridge_status plan(ridge_probe *self) {
    if (is_transfer(self->options.test)) {
        return fail(RIDGE_UNAVAILABLE, "only a GPU has transfers");
    }
    if (self->options.block_threads) {
        return fail(RIDGE_INVALID_ARGUMENT, "only a GPU has blocks of threads");
    }
    host_probe *host = self->engine_state = arena_allocate(&self->scope, 1, sizeof *host);
    TRY(allocated(host));
    host->probe = self;
    TRY(choose_workers(self, &host->workers));
    host->task_count = self->options.chunk_count * host->workers;
    host->members = self->options.mode == RIDGE_PROBE_SEQUENTIAL
                        ? host->workers
                        : (int32_t)min_i64(host->task_count, self->context->pool.threads);
    if (self->options.test == RIDGE_PROBE_FMA) {
        self->chunks[0].amount = INT64_C(2) * HOST_FMA_COUNT * host->workers * (int64_t)sizeof(float) /
                                 dtype_size(self->options.dtype);
    }
    return RIDGE_OK;
}

/* Slices meet at page boundaries where that leaves them even, since prefetchers stop there and would
 * otherwise take lines from the neighbour. */
static int64_t slice_start(int64_t span, int64_t workers, int64_t worker) {
    int64_t grain = span / workers >= (int64_t)256 * PAGE ? PAGE : CACHE_LINE;
    return worker == workers ? span : split_point(span / grain, workers, worker) * grain;
}

static ridge_status prepare(ridge_probe *self) {
    host_probe *host = self->engine_state;
    host->tasks = arena_allocate(&self->device_scope, host->task_count, sizeof *host->tasks);
    TRY(allocated(host->tasks));
    for (int64_t i = 0; i < host->task_count; i++) {
        const probe_chunk *chunk = &self->chunks[i / host->workers];
        int64_t worker = i % host->workers;
        int64_t start = slice_start(chunk->span, host->workers, worker);
        int64_t bytes = slice_start(chunk->span, host->workers, worker + 1) - start;
        /* A copy's target follows its own source. Prefetches run past the end of a source, and would
         * otherwise take lines of another thread's target. */
        bool copies = self->options.test == RIDGE_PROBE_COPY;
        uint8_t *source = chunk->address + (copies ? 2 * start : start);
        host->tasks[i].slice = (probe_slice){.test = self->options.test,
                                             .element_bytes = self->options.element_bytes,
                                             .source = source,
                                             .target = copies ? source + bytes : source,
                                             .bytes = bytes,
                                             .visits = split_point(chunk->visits, host->workers, worker + 1) -
                                                       split_point(chunk->visits, host->workers, worker)};
    }
    return team_create(&self->device_scope, host->members, self->cores_away, &host->team);
}

static bool is_cancelled(const host_probe *host) {
    return atomic_load_explicit(&host->probe->context->pool.cancelled, memory_order_relaxed);
}

static ridge_status run_team(host_probe *host, team_task member_task) {
    TRY(team_run(host->team, member_task, host));
    return check_cancelled(&host->probe->context->pool);
}

static void link_nodes(const probe_slice *slice) {
    uint32_t *words = (uint32_t *)slice->target;
    uint32_t nodes = (uint32_t)(slice->bytes / CACHE_LINE);
    for (uint32_t node = 0; node < nodes; node++) {
        words[(size_t)node * WORDS_PER_LINE] =
            next_node(node, nodes, node_mask(nodes), slice->seed) * WORDS_PER_LINE;
    }
    words[1] = 0;
}

static void write_pattern(uint64_t *words, int64_t count, uint64_t first_word) {
    for (int64_t i = 0; i < count; i++) {
        words[i] = pattern_word(first_word + (uint64_t)i);
    }
}

static void reset_member(team *crew, void *job, int32_t member) {
    host_probe *host = job;
    for (int64_t i = member; i < host->task_count && !is_cancelled(host); i += host->members) {
        task *own = &host->tasks[i];
        probe_slice *slice = &own->slice;
        const probe_chunk *chunk = &host->probe->chunks[i / host->workers];
        own->first_word =
            host->probe->seed + (uint64_t)(chunk->range.offset + (slice->source - chunk->address)) / 8;
        own->checksum = 0;
        own->knows_right_checksum = false;
        slice->seed = (uint32_t)mix64(own->first_word);
        slice->value = probe_value(host->probe);
        if (slice->test == RIDGE_PROBE_READ || slice->test == RIDGE_PROBE_COPY) {
            write_pattern((uint64_t *)slice->source, slice->bytes / 8, own->first_word);
        }
        if (slice->test == RIDGE_PROBE_WRITE || slice->test == RIDGE_PROBE_COPY) {
            memset(slice->target, (uint8_t)~slice->value, (size_t)slice->bytes);
        }
        if (slice->test == RIDGE_PROBE_CHASE) {
            link_nodes(slice);
        }
    }
}

static ridge_status reset(ridge_probe *self) {
    return run_team(self->engine_state, reset_member);
}

static void run_member(team *crew, void *job, int32_t member) {
    host_probe *host = job;
    ridge_probe_mode mode = host->probe->options.mode;
    int64_t rounds = mode == RIDGE_PROBE_DISTRIBUTED ? host->launches : 1;
    for (int64_t round = 0; round < rounds; round++) {
        for (int64_t i = member; i < host->task_count; i += host->members) {
            task *own = &host->tasks[i];
            if (mode == RIDGE_PROBE_SEQUENTIAL && i >= host->members) {
                team_meet(crew);
            }
            own->start = round == 0 ? now_seconds() : own->start;
            if (!is_cancelled(host)) {
                own->checksum +=
                    host->variant->kernel(&own->slice, host->variant->style, host->launches / rounds);
            }
            own->stop = round == rounds - 1 ? now_seconds() : own->stop;
        }
    }
}

/* From the first start to the last stop. */
static double wall_time(const task *tasks, int64_t count) {
    double start = INFINITY, stop = 0;
    for (int64_t i = 0; i < count; i++) {
        start = fmin(start, tasks[i].start);
        stop = fmax(stop, tasks[i].stop);
    }
    return stop - start;
}

static ridge_status run(ridge_probe *self, const probe_variant *variant, int64_t launches, double *seconds) {
    host_probe *host = self->engine_state;
    host->variant = variant;
    host->launches = launches;
    TRY(run_team(host, run_member));
    double sum = 0;
    for (int64_t i = 0; i < self->options.chunk_count && self->options.mode != RIDGE_PROBE_DISTRIBUTED; i++) {
        seconds[1 + i] = wall_time(host->tasks + i * host->workers, host->workers);
        sum += seconds[1 + i];
    }
    seconds[0] =
        self->options.mode == RIDGE_PROBE_SEQUENTIAL ? sum : wall_time(host->tasks, host->task_count);
    return RIDGE_OK;
}

/* What the `count` bytes at `at` should hold, going by the pattern and not by the memory. They lie in one
 * aligned 8-byte word. */
static ALWAYS_INLINE uint64_t right_bytes(const task *own, int64_t at, int count) {
    uint64_t word = own->slice.test == RIDGE_PROBE_WRITE ? own->slice.value * UINT64_C(0x0101010101010101)
                                                         : pattern_word(own->first_word + (uint64_t)at / 8);
    return count == 8 ? word : word >> at % 8 * 8 & ((UINT64_C(1) << count * 8) - 1);
}

/* For a read, the XOR of the places. For the others, how many of them are wrong. */
static ALWAYS_INLINE uint64_t verify_places(const task *own, int64_t first, int64_t bytes, int width) {
    uint64_t result = 0;
    for (int64_t at = first; at < first + bytes && own->slice.test == RIDGE_PROBE_READ; at += width) {
        result ^= right_bytes(own, at, width);
    }
    for (int64_t at = first; at < first + bytes && own->slice.test != RIDGE_PROBE_READ; at += width) {
        uint64_t found = 0;
        memcpy(&found, own->slice.target + at, (size_t)width);
        result += found != right_bytes(own, at, width);
    }
    return result;
}

static uint64_t verify_slice(const task *own) {
    const probe_slice *slice = &own->slice;
    int64_t piece = slice->element_bytes;
    uint64_t result = slice->visits ? 0 : verify_places(own, 0, slice->bytes, 8);
    for (int64_t visit = 0; visit < slice->visits; visit++) {
        int64_t at = random_slot(slice->seed + (uint32_t)visit, (uint32_t)(slice->bytes / piece)) * piece;
        uint64_t part = piece == 1 ? verify_places(own, at, 1, 1) : verify_places(own, at, piece, 4);
        result = slice->test == RIDGE_PROBE_READ ? result ^ part : result + part;
    }
    return result;
}

static uint32_t right_checksum(task *own) {
    if (!own->knows_right_checksum) {
        uint64_t folded = verify_slice(own);
        for (int bits = 32; bits >= (own->slice.element_bytes == 1 ? 8 : 32); bits /= 2) {
            folded = (folded ^ folded >> bits) & ((UINT64_C(1) << bits) - 1);
        }
        own->right_checksum = (uint32_t)folded;
        own->knows_right_checksum = true;
    }
    return own->right_checksum;
}

static int64_t count_faults(task *own, int64_t launches) {
    const probe_slice *slice = &own->slice;
    switch (slice->test) {
    case RIDGE_PROBE_READ:
        return own->checksum != (uint32_t)launches * right_checksum(own);
    case RIDGE_PROBE_FMA:
        return own->checksum != (uint32_t)launches * HOST_FMA_COUNT;
    case RIDGE_PROBE_CHASE:
        return ((const uint32_t *)slice->target)[1] !=
               node_after(launches * CHASE_STEPS, (uint32_t)(slice->bytes / CACHE_LINE), slice->seed) *
                   WORDS_PER_LINE;
    default:
        return (int64_t)verify_slice(own);
    }
}

static void check_member(team *crew, void *job, int32_t member) {
    host_probe *host = job;
    for (int64_t i = member; i < host->task_count && !is_cancelled(host); i += host->members) {
        host->tasks[i].faults = count_faults(&host->tasks[i], host->probe->launches);
    }
}

static ridge_status check(ridge_probe *self, int64_t *faults) {
    host_probe *host = self->engine_state;
    TRY(run_team(host, check_member));
    for (int64_t i = 0; i < host->task_count; i++) {
        faults[i / host->workers] += host->tasks[i].faults;
    }
    return RIDGE_OK;
}

const probe_engine host_engine = {plan, prepare, reset, run, check};
