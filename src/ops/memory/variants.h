/* What a probe asks of a variant. */
#pragma once

#include "core/variant.h"

#include <ridge/memory.h>

typedef enum {
    STYLE_PLAIN,       /* From start to end. */
    STYLE_INTERLEAVED, /* Several stretches at once, prefetched, which keeps more misses in flight. */
    STYLE_STREAM,      /* The same, with non-temporal stores. */
    STYLE_SYSTEM,      /* The C library's or the driver's own copy and fill. */
    STYLE_PINNED,      /* These two are for transfers. */
    STYLE_PAGEABLE,
    /* These three are for multiply-adds of narrow types. */
    STYLE_BYTE_PAIRS, /* Two products of bytes into each short. */
    STYLE_BYTE_DOTS,  /* Four into each word. */
    STYLE_BFLOAT_DOTS
} probe_style;

enum {
    CHASE_STEPS = 16384, /* In a launch. */
    /* In a launch of one thread: a multiple of every kernel's lanes times accumulators, and under 2^24, so
     * that floats count it exactly. */
    HOST_FMA_COUNT = 3 << 17
};

/* One thread's share of a chunk. */
typedef struct {
    ridge_probe_test test;
    int32_t element_bytes;
    uint8_t *source, *target; /* The same, except in a copy. */
    int64_t bytes;            /* Of each: whole cache lines. */
    int64_t visits;           /* At random, in a launch; 0 for a walk in order. */
    uint32_t seed;
    uint8_t value; /* What a write puts in every byte. */
} probe_slice;

/* Returns the sum over the launches of a checksum. For a read it is the XOR of the 32-bit words, or of the
 * bytes where those are the elements; for multiply-adds it is the number of 32-bit lanes that did one. */
typedef uint32_t (*probe_kernel)(const probe_slice *slice, probe_style style, int64_t launches);

typedef struct {
    variant_header header;
    probe_style style;
    probe_kernel kernel; /* On the host. */
} probe_variant;

/* The `index`th variant for these options; NULL past the last. */
const probe_variant *probe_variant_at(device_kind device, const ridge_probe_options *options, int64_t index);

uint32_t probe_kernel_avx512(const probe_slice *slice, probe_style style, int64_t launches);
uint32_t probe_kernel_avx2(const probe_slice *slice, probe_style style, int64_t launches);
uint32_t probe_kernel_neon(const probe_slice *slice, probe_style style, int64_t launches);
uint32_t probe_kernel_portable(const probe_slice *slice, probe_style style, int64_t launches);
uint32_t probe_dots_avx512(const probe_slice *slice, probe_style style, int64_t launches);
uint32_t probe_dots_avx2(const probe_slice *slice, probe_style style, int64_t launches);
uint32_t probe_dots_neon(const probe_slice *slice, probe_style style, int64_t launches);
uint32_t probe_kernel_libc(const probe_slice *slice, probe_style style, int64_t launches);
uint32_t probe_kernel_reference(const probe_slice *slice, probe_style style, int64_t launches);

static inline bool moves_elements(ridge_probe_test test) {
    return test == RIDGE_PROBE_READ || test == RIDGE_PROBE_WRITE || test == RIDGE_PROBE_COPY;
}

static inline bool is_transfer(ridge_probe_test test) {
    return test == RIDGE_PROBE_UPLOAD || test == RIDGE_PROBE_DOWNLOAD;
}
