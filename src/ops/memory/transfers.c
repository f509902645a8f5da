/* Probes of the link between the host and a GPU. gpu.c sees to the device's side, and this to the host's,
 * where the chunks lie end to end, once in pinned memory and once in pageable. */
#include "ops/memory/probe.h"

#include "core/clock.h"
#include "core/limits.h"
#include "core/text.h"
#include "ops/memory/pattern.h"

enum { PAGEABLE, PINNED, KINDS };

typedef struct host_side {
    device *gpu;
    uint64_t *words[KINDS];
    bool was_used[KINDS];
} host_side;

static ridge_status plan(ridge_probe *self) {
    if (self->options.mode != RIDGE_PROBE_SEQUENTIAL || self->options.workers ||
        self->options.block_threads) {
        return fail(RIDGE_INVALID_ARGUMENT, "transfers are sequential, and have no blocks or threads");
    }
    return gpu_engine.plan(self);
}

static void release_pinned(void *resource) {
    const host_side *host = resource;
    host->gpu->backend->release_pinned(host->gpu, host->words[PINNED]);
}

static ridge_status prepare(ridge_probe *self) {
    int64_t bytes = 0;
    for (int64_t i = 0; i < self->options.chunk_count; i++) {
        bytes += self->chunks[i].span;
    }
    if (KINDS * bytes > available_memory()) {
        return fail(RIDGE_OUT_OF_MEMORY, "the transfers need %s on the host, which has %s available",
                    format_bytes(KINDS * (double)bytes).text, format_bytes((double)available_memory()).text);
    }
    host_side *host = self->host_side = arena_allocate(&self->device_scope, 1, sizeof *host);
    TRY(allocated(host));
    host->gpu = self->context->device;
    host->words[PAGEABLE] = arena_allocate(&self->device_scope, bytes, 1);
    TRY(allocated(host->words[PAGEABLE]));
    TRY(host->gpu->backend->allocate_pinned(host->gpu, bytes, (void **)&host->words[PINNED]));
    TRY(arena_defer(&self->device_scope, release_pinned, host));
    return gpu_engine.prepare(self);
}

static uint64_t right_word(const ridge_probe *self, const probe_chunk *chunk, int64_t word) {
    return pattern_word(self->seed + (uint64_t)(chunk->range.offset / 8 + word));
}

static ridge_status reset(ridge_probe *self) {
    uint64_t spoiler = self->options.test == RIDGE_PROBE_DOWNLOAD ? UINT64_MAX : 0;
    for (int kind = 0; kind < KINDS; kind++) {
        uint64_t *next = self->host_side->words[kind];
        for (const probe_chunk *chunk = self->chunks; chunk < self->chunks + self->options.chunk_count;
             chunk++) {
            for (int64_t word = 0; word < chunk->span / 8; word++) {
                *next++ = right_word(self, chunk, word) ^ spoiler;
            }
        }
        self->host_side->was_used[kind] = false;
    }
    return gpu_engine.reset(self);
}

/* By the host's clock, since the staging of pageable memory happens there. */
static ridge_status run(ridge_probe *self, const probe_variant *variant, int64_t launches, double *seconds) {
    int kind = variant->style == STYLE_PINNED ? PINNED : PAGEABLE;
    uint64_t *host = self->host_side->words[kind];
    self->host_side->was_used[kind] = true;
    seconds[0] = 0;
    for (int64_t i = 0; i < self->options.chunk_count; i++) {
        const probe_chunk *chunk = &self->chunks[i];
        double start = now_seconds();
        for (int64_t launch = 0; launch < launches; launch++) {
            TRY(check_cancelled(&self->context->pool));
            TRY(self->options.test == RIDGE_PROBE_UPLOAD
                    ? ridge_upload(self->context, chunk->address, host, chunk->span)
                    : ridge_download(self->context, host, chunk->address, chunk->span));
        }
        seconds[1 + i] = now_seconds() - start;
        seconds[0] += seconds[1 + i];
        host += chunk->span / 8;
    }
    return RIDGE_OK;
}

static ridge_status check(ridge_probe *self, int64_t *faults) {
    if (self->options.test == RIDGE_PROBE_UPLOAD) {
        return gpu_engine.check(self, faults);
    }
    for (int kind = 0; kind < KINDS; kind++) {
        const uint64_t *next = self->host_side->words[kind];
        for (int64_t i = 0; i < self->options.chunk_count && self->host_side->was_used[kind]; i++) {
            for (int64_t word = 0; word < self->chunks[i].span / 8; word++) {
                faults[i] += *next++ != right_word(self, &self->chunks[i], word);
            }
        }
    }
    return RIDGE_OK;
}

const probe_engine transfer_engine = {plan, prepare, reset, run, check};
