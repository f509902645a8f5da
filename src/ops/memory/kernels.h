/* The host kernels, for any instruction set. The including file first brings in its core/simd header, and
 * defines FMA_CHAINS, fma_step, store_past_cache and finish_stores_past_cache.
 *
 * Accesses are volatile, so that each happens at the width asked for: a compiler would otherwise merge bytes
 * into vectors, or call memcpy. The widest loads are not, so that they can be operands of their XORs, which
 * reads L1 20% faster with AVX2. */
#pragma once

#include "ops/memory/pattern.h"
#include "ops/memory/variants.h"

enum {
    VECTOR_BYTES = sizeof(simd_f32),
    /* Elements in a turn of the plain loop, and the checksums that they go to in pairs. A pair is one
     * three-way XOR on AVX-512, which leaves the vector ports half idle at two loads a cycle. */
    PLAIN_UNROLL = 8,
    CHECKSUMS = 4,
    /* On one Ice Lake core, copying from DRAM with non-temporal stores: 19 GB/s with one stretch, 24 with
     * eight, and 26 with these prefetched. */
    STRETCHES = 8,
    STRETCH_PREFETCH_BYTES = 512,
    /* Visits between an element's prefetch and its use. At 260 bytes, 32 was 10% slower and 128 no better. */
    RANDOM_PREFETCH_DISTANCE = 64
};

typedef uint32_t __attribute__((vector_size(VECTOR_BYTES), aligned(1), may_alias)) wide_element;
typedef uint32_t __attribute__((vector_size(16), aligned(1), may_alias)) element_16;
typedef uint64_t __attribute__((aligned(1), may_alias)) element_8;
typedef uint32_t __attribute__((aligned(1), may_alias)) element_4;

/* An element of each width. For a read these are checksums, and for a write what is written. */
typedef struct {
    wide_element wide;
    element_16 middle;
    uint64_t narrow;
} registers;

/* What a loop is specialised for. */
typedef struct {
    ridge_probe_test test;
    int width;
    bool past_cache;
} access;

static ALWAYS_INLINE void load_element(registers *into, const void *source, int width) {
    if (width == VECTOR_BYTES) {
        into->wide ^= *(const wide_element *)source;
    } else if (width == 16) {
        into->middle ^= *(const volatile element_16 *)source;
    } else {
        into->narrow ^= width == 8   ? *(const volatile element_8 *)source
                        : width == 4 ? *(const volatile element_4 *)source
                                     : *(const volatile uint8_t *)source;
    }
}

static ALWAYS_INLINE void store_element(void *target, const registers *from, access how) {
    if (how.past_cache) {
        store_past_cache(target, (simd_f32)from->wide);
    } else if (how.width == VECTOR_BYTES) {
        *(volatile wide_element *)target = from->wide;
    } else if (how.width == 16) {
        *(volatile element_16 *)target = from->middle;
    } else if (how.width == 8) {
        *(volatile element_8 *)target = from->narrow;
    } else if (how.width == 4) {
        *(volatile element_4 *)target = (uint32_t)from->narrow;
    } else {
        *(volatile uint8_t *)target = (uint8_t)from->narrow;
    }
}

static ALWAYS_INLINE void move_element(const probe_slice *slice, int64_t at, registers *held, access how) {
    if (how.test == RIDGE_PROBE_READ) {
        load_element(held, slice->source + at, how.width);
    } else if (how.test == RIDGE_PROBE_WRITE) {
        store_element(slice->target + at, held, how);
    } else {
        registers carried = {0};
        load_element(&carried, slice->source + at, how.width);
        store_element(slice->target + at, &carried, how);
    }
}

static ALWAYS_INLINE void prefetch_line(const probe_slice *slice, int64_t at, access how, bool to_l1) {
    /* A prefetch cannot fault, but C allows no pointer far past the end of the memory. */
    const void *source = (const void *)((uintptr_t)slice->source + (uintptr_t)at);
    const void *target = (const void *)((uintptr_t)slice->target + (uintptr_t)at);
    if (how.test != RIDGE_PROBE_WRITE && to_l1) {
        __builtin_prefetch(source, 0, 3);
    } else if (how.test != RIDGE_PROBE_WRITE) {
        __builtin_prefetch(source, 0, 2);
    }
    if (how.test != RIDGE_PROBE_READ && !how.past_cache) {
        __builtin_prefetch(target, 1, 3);
    }
}

static ALWAYS_INLINE void start_launch(registers *held, const probe_slice *slice, access how) {
    uint32_t word = how.test == RIDGE_PROBE_WRITE ? slice->value * 0x01010101U : 0;
    *held = (registers){(wide_element){0} + word, (element_16){0} + word, word * UINT64_C(0x100000001)};
}

static ALWAYS_INLINE void merge_checksums(registers *into, const registers *other) {
    into->wide ^= other->wide;
    into->middle ^= other->middle;
    into->narrow ^= other->narrow;
}

static ALWAYS_INLINE uint32_t fold_checksum(const registers *held, access how) {
    union {
        wide_element whole;
        element_16 parts[VECTOR_BYTES / 16];
    } wide = {held->wide};
    element_16 middle = held->middle;
    UNROLL
    for (int part = 0; part < VECTOR_BYTES / 16; part++) {
        middle ^= wide.parts[part];
    }
    uint32_t narrow = (uint32_t)(held->narrow ^ held->narrow >> 32);
    return how.test == RIDGE_PROBE_READ ? narrow ^ middle[0] ^ middle[1] ^ middle[2] ^ middle[3] : 0;
}

static ALWAYS_INLINE uint32_t walk_from(const probe_slice *slice, int64_t at, access how) {
    registers held[CHECKSUMS];
    UNROLL
    for (int i = 0; i < CHECKSUMS; i++) {
        start_launch(&held[i], slice, how);
    }
    int64_t turn = (int64_t)PLAIN_UNROLL * how.width;
    for (int64_t end = slice->bytes - turn; at <= end; at += turn) {
        UNROLL
        for (int64_t i = 0; i < PLAIN_UNROLL; i++) {
            move_element(slice, at + i * how.width, &held[i * CHECKSUMS / PLAIN_UNROLL], how);
        }
    }
    for (; at < slice->bytes; at += how.width) {
        move_element(slice, at, &held[0], how);
    }
    UNROLL
    for (int i = 1; i < CHECKSUMS; i++) {
        merge_checksums(&held[0], &held[i]);
    }
    return fold_checksum(&held[0], how);
}

/* As long as possible, but an eighth of a page past a whole one, so that the stretches fall in different
 * cache sets and cross into new pages at different times. */
static inline int64_t stretch_length(int64_t bytes) {
    enum { PAGE = 4096, STAGGER = PAGE / STRETCHES };
    return bytes < PAGE ? 0 : (bytes / STRETCHES - STAGGER) / PAGE * PAGE + STAGGER;
}

static ALWAYS_INLINE uint32_t walk_interleaved(const probe_slice *slice, access how) {
    int64_t length = stretch_length(slice->bytes);
    registers held;
    start_launch(&held, slice, how);
    for (int64_t at = 0; at < length; at += CACHE_LINE) {
        UNROLL
        for (int64_t stretch = 0; stretch < STRETCHES; stretch++) {
            prefetch_line(slice, stretch * length + at + STRETCH_PREFETCH_BYTES, how, true);
            UNROLL
            for (int64_t within = 0; within < CACHE_LINE; within += VECTOR_BYTES) {
                move_element(slice, stretch * length + at + within, &held, how);
            }
        }
    }
    return fold_checksum(&held, how) ^ walk_from(slice, STRETCHES * length, how);
}

/* An element of any size, in the widest loads and stores that fit. */
static ALWAYS_INLINE void move_piece(const probe_slice *slice, int64_t at, registers *held, access how) {
    static const int widths[] = {VECTOR_BYTES, 16, 8, 4, 1};
    int64_t end = at + slice->element_bytes;
    UNROLL
    for (size_t i = 0; i < COUNT_OF(widths); i++) {
        how.width = widths[i];
        for (; at + how.width <= end; at += how.width) {
            move_element(slice, at, held, how);
        }
    }
}

static ALWAYS_INLINE uint32_t walk_at_random(const probe_slice *slice, access how) {
    int64_t piece = slice->element_bytes;
    uint32_t slots = (uint32_t)(slice->bytes / piece);
    int64_t coming[RANDOM_PREFETCH_DISTANCE] = {0};
    registers held;
    start_launch(&held, slice, how);
    for (int64_t visit = 0; visit < slice->visits + RANDOM_PREFETCH_DISTANCE; visit++) {
        int64_t *place = &coming[(uint64_t)visit % RANDOM_PREFETCH_DISTANCE];
        if (visit >= RANDOM_PREFETCH_DISTANCE) {
            move_piece(slice, *place, &held, how);
        }
        *place = random_slot(slice->seed + (uint32_t)visit, slots) * piece;
        /* The count of prefetches is the same for every position, so no branch is mispredicted. */
        for (int64_t within = 0; within < piece; within += CACHE_LINE) {
            prefetch_line(slice, *place + within, how, false);
        }
        if (CACHE_LINE % piece != 0 && piece % CACHE_LINE != 0) {
            prefetch_line(slice, *place + piece - 1, how, false);
        }
    }
    return fold_checksum(&held, how);
}

typedef enum { WALK_PLAIN, WALK_INTERLEAVED, WALK_RANDOM } walk;

static ALWAYS_INLINE uint32_t repeat_walk(const probe_slice *given, int64_t launches, walk order,
                                          access how) {
    const probe_slice slice = *given; /* A copy, which no store can alias. */
    uint32_t total = 0;
    for (int64_t launch = 0; launch < launches; launch++) {
        total += order == WALK_PLAIN         ? walk_from(&slice, 0, how)
                 : order == WALK_INTERLEAVED ? walk_interleaved(&slice, how)
                                             : walk_at_random(&slice, how);
        __asm__ volatile("" : : : "memory"); /* Or one launch's checksum would do for all. */
    }
    if (how.past_cache) {
        finish_stores_past_cache();
    }
    return total;
}

static ALWAYS_INLINE uint32_t move_elements(const probe_slice *slice, probe_style style, int64_t launches,
                                            ridge_probe_test test) {
    if (slice->visits) {
        return repeat_walk(slice, launches, WALK_RANDOM, (access){test, 0, false});
    }
    if (style == STYLE_STREAM && test != RIDGE_PROBE_READ) {
        return repeat_walk(slice, launches, WALK_INTERLEAVED, (access){test, VECTOR_BYTES, true});
    }
    if (style == STYLE_INTERLEAVED) {
        return repeat_walk(slice, launches, WALK_INTERLEAVED, (access){test, VECTOR_BYTES, false});
    }
    switch (slice->element_bytes) {
    case 1:
        return repeat_walk(slice, launches, WALK_PLAIN, (access){test, 1, false});
    case 4:
        return repeat_walk(slice, launches, WALK_PLAIN, (access){test, 4, false});
    case 8:
        return repeat_walk(slice, launches, WALK_PLAIN, (access){test, 8, false});
    case 16:
        return repeat_walk(slice, launches, WALK_PLAIN, (access){test, 16, false});
    default:
        return repeat_walk(slice, launches, WALK_PLAIN, (access){test, VECTOR_BYTES, false});
    }
}

/* Each step adds 1 to each lane of each chain. The chains start apart, so that none can be merged. */
static inline uint32_t count_by_fma(int64_t launches) {
    static const volatile float unknown_one = 1;
    uint32_t total = 0;
    for (int64_t launch = 0; launch < launches; launch++) {
        simd_f32 one = simd_broadcast(unknown_one);
        simd_f32 chains[FMA_CHAINS];
        UNROLL
        for (int chain = 0; chain < FMA_CHAINS; chain++) {
            chains[chain] = simd_broadcast((float)chain);
        }
        for (int step = 0; step < HOST_FMA_COUNT / (FMA_CHAINS * SIMD_LANES); step++) {
            UNROLL
            for (int chain = 0; chain < FMA_CHAINS; chain++) {
                chains[chain] = fma_step(chains[chain], one);
            }
        }
        UNROLL
        for (int chain = 1; chain < FMA_CHAINS; chain++) {
            chains[0] = simd_add(chains[0], chains[chain]);
        }
        total += (uint32_t)simd_reduce_add(chains[0]) - SIMD_LANES * FMA_CHAINS * (FMA_CHAINS - 1) / 2;
    }
    return total;
}

static inline uint32_t run_slice(const probe_slice *slice, probe_style style, int64_t launches) {
    switch (slice->test) {
    case RIDGE_PROBE_READ:
        return move_elements(slice, style, launches, RIDGE_PROBE_READ);
    case RIDGE_PROBE_WRITE:
        return move_elements(slice, style, launches, RIDGE_PROBE_WRITE);
    case RIDGE_PROBE_COPY:
        return move_elements(slice, style, launches, RIDGE_PROBE_COPY);
    default:
        return count_by_fma(launches);
    }
}
