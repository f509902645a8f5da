/* The inside of a probe. probe.c checks the options and owns the memory; an engine does the rest. */
#pragma once

#include "core/status.h"
#include "device/context.h"
#include "ops/memory/variants.h"

typedef struct {
    ridge_probe_chunk range;
    uint8_t *address;
    uint8_t *allocation; /* The one that it lies in. */
    int64_t span;        /* The bytes that are read, or written: half of the chunk in a copy. */
    int64_t visits;      /* At random, in a launch; 0 for a walk in order. */
    int64_t amount;      /* See ridge_probe_amount. */
} probe_chunk;

typedef struct {
    /* Refuses what this kind of device cannot do, and sets the amounts that depend on it. */
    ridge_status (*plan)(ridge_probe *self);
    /* Once, when the chunks have their memory. */
    ridge_status (*prepare)(ridge_probe *self);
    ridge_status (*reset)(ridge_probe *self);
    ridge_status (*run)(ridge_probe *self, const probe_variant *variant, int64_t launches, double *seconds);
    ridge_status (*check)(ridge_probe *self, int64_t *faults);
} probe_engine;

extern const probe_engine host_engine, gpu_engine, transfer_engine;

struct ridge_probe {
    arena scope;
    arena device_scope; /* What the first reset acquires. */
    ridge_context *context;
    ridge_context local;
    ridge_probe_options options;
    probe_chunk *chunks;
    const probe_engine *engine;
    void *engine_state;
    struct host_side *host_side; /* Of transfers. */
    int32_t cores_away; /* On the host, how far from the caller's its first thread is. Set before a reset. */
    bool prepared, is_reset;
    uint64_t seed;    /* Mixed, so that any of its bits serve. */
    int64_t launches; /* Since the reset. */
};

/* What a write puts in every byte. Never 0, which some caches treat specially; nor is its complement, which
 * is the poison. */
static inline uint8_t probe_value(const ridge_probe *self) {
    return (uint8_t)(1 + self->seed % 254);
}

/* Whether `variant` is worth trying when looking for this device's fastest. */
bool probe_is_contender(const ridge_probe *self, const char *variant);
