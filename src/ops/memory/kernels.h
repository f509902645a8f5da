/* The host kernels, for any instruction set. The including file first brings in its core/simd header, and
 * defines FMA_CHAINS, fma_step, store_past_cache and finish_stores_past_cache.
 *
 * Accesses are volatile, so that each happens at the width asked for: a compiler would otherwise merge bytes
 * into vectors, or call memcpy. The widest loads are not, so that they can be operands of their XORs, which
 * takes fewer instructions. */
#pragma once

#include "ops/memory/pattern.h"
#include "ops/memory/variants.h"

#ifndef KEEP_XORS_APART
#define KEEP_XORS_APART(checksum)
#endif

enum {
    VECTOR_BYTES = sizeof(simd_f32),
    /* Elements in a turn of the plain loop, and the checksums that they go to in pairs. A pair is one
     * three-way XOR on AVX-512, which leaves the vector ports half idle at two loads a cycle. */
    PLAIN_UNROLL = 8,
    CHECKSUMS = 4,
    /* Places that an interleaved loop works at. One stream keeps too few misses in flight to fill a core's
     * path to DRAM. */
    STRETCHES = 8,
    STRETCH_PREFETCH_BYTES = 512,
    /* Visits between an element's prefetch and its use. */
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
        KEEP_XORS_APART(into->wide);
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

/* A piece's last access ends where the piece does, so it may overlap the one before. These are the bits of it
 * that a checksum has not had yet. */
static ALWAYS_INLINE void find_fresh_bits(registers *fresh, int64_t piece, int width) {
    _Alignas(VECTOR_BYTES) uint8_t bytes[VECTOR_BYTES];
    for (int at = 0; at < VECTOR_BYTES; at++) {
        bytes[at] = at >= round_up(piece, width) - piece ? UINT8_MAX : 0;
    }
    *fresh = (registers){0};
    load_element(fresh, bytes, width);
}

static ALWAYS_INLINE void move_piece(const probe_slice *slice, int64_t start, registers *held,
                                     const registers *fresh, access how) {
    int64_t last = start + slice->element_bytes - how.width;
    int64_t at = start;
    do {
        move_element(slice, at, held, how);
        at += how.width;
    } while (at < last);
    if (how.test == RIDGE_PROBE_READ) {
        registers ending = {0};
        move_element(slice, last, &ending, how);
        merge_checksums(held, &(registers){ending.wide & fresh->wide, ending.middle & fresh->middle,
                                           ending.narrow & fresh->narrow});
    } else {
        move_element(slice, last, held, how);
    }
}

/* There are as many prefetches for every position, so that no branch is mispredicted. */
static ALWAYS_INLINE void prefetch_piece(const probe_slice *slice, int64_t start, access how) {
    int64_t last = start + slice->element_bytes - 1;
    int64_t at = start;
    do {
        prefetch_line(slice, at, how, false);
        at += CACHE_LINE;
    } while (at < last);
    prefetch_line(slice, last, how, false);
}

/* A piece is one access if `is_single`, and otherwise more than one. */
static ALWAYS_INLINE uint32_t walk_at_random(const probe_slice *slice, bool is_single, access how) {
    int64_t piece = is_single ? how.width : slice->element_bytes;
    uint32_t slots = (uint32_t)(slice->bytes / piece);
    int64_t coming[RANDOM_PREFETCH_DISTANCE] = {0};
    registers held, fresh;
    start_launch(&held, slice, how);
    find_fresh_bits(&fresh, piece, how.width);
    for (int64_t visit = 0; visit < slice->visits + RANDOM_PREFETCH_DISTANCE; visit++) {
        int64_t *place = &coming[(uint64_t)visit % RANDOM_PREFETCH_DISTANCE];
        int64_t due = *place;
        *place = random_slot(slice->seed + (uint32_t)visit, slots) * piece;
        if (is_single) {
            prefetch_line(slice, *place, how, false);
        } else {
            prefetch_piece(slice, *place, how);
        }
        if (visit >= RANDOM_PREFETCH_DISTANCE && is_single) {
            move_element(slice, due, &held, how);
        } else if (visit >= RANDOM_PREFETCH_DISTANCE) {
            move_piece(slice, due, &held, &fresh, how);
        }
    }
    return fold_checksum(&held, how);
}

typedef enum { WALK_PLAIN, WALK_INTERLEAVED, WALK_RANDOM_ELEMENTS, WALK_RANDOM_PIECES } walk;

static ALWAYS_INLINE uint32_t repeat_walk(const probe_slice *given, int64_t launches, walk order,
                                          access how) {
    const probe_slice slice = *given; /* A copy, which no store can alias. */
    uint32_t total = 0;
    for (int64_t launch = 0; launch < launches; launch++) {
        total += order == WALK_PLAIN         ? walk_from(&slice, 0, how)
                 : order == WALK_INTERLEAVED ? walk_interleaved(&slice, how)
                                             : walk_at_random(&slice, order == WALK_RANDOM_ELEMENTS, how);
        __asm__ volatile("" : : : "memory"); /* Or one launch's checksum would do for all. */
    }
    if (how.past_cache) {
        finish_stores_past_cache();
    }
    return total;
}

static ALWAYS_INLINE uint32_t move_at_width(const probe_slice *slice, int64_t launches, access how) {
    if (!slice->visits) {
        return repeat_walk(slice, launches, WALK_PLAIN, how);
    }
    /* A piece is 1 byte or a multiple of 4, so a narrower access than 8 is all of it. */
    return how.width < 8 || slice->element_bytes == how.width
               ? repeat_walk(slice, launches, WALK_RANDOM_ELEMENTS, how)
               : repeat_walk(slice, launches, WALK_RANDOM_PIECES, how);
}

static ALWAYS_INLINE uint32_t move_elements(const probe_slice *slice, probe_style style, int64_t launches,
                                            ridge_probe_test test) {
    int32_t bytes = slice->element_bytes;
    if (style == STYLE_STREAM && test != RIDGE_PROBE_READ) {
        return repeat_walk(slice, launches, WALK_INTERLEAVED, (access){test, VECTOR_BYTES, true});
    }
    if (style == STYLE_INTERLEAVED) {
        return repeat_walk(slice, launches, WALK_INTERLEAVED, (access){test, VECTOR_BYTES, false});
    }
    if (bytes == 0 || bytes >= VECTOR_BYTES) {
        return move_at_width(slice, launches, (access){test, VECTOR_BYTES, false});
    }
    return bytes >= 16  ? move_at_width(slice, launches, (access){test, 16, false})
           : bytes >= 8 ? move_at_width(slice, launches, (access){test, 8, false})
           : bytes >= 4 ? move_at_width(slice, launches, (access){test, 4, false})
                        : move_at_width(slice, launches, (access){test, 1, false});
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
