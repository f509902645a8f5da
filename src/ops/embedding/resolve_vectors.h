/* Resolving a vector of indices at a time, for whole tables and those with a rank bitmap. A block is checked
 * first, so that reading the bitmap can be nothing but loads and stores, with many of them in flight. The
 * gather instructions were no faster, and are much slower on some processors.
 *
 * A file that includes this first includes its lanes header, which defines
 *
 *     lanes_u32                              SIMD_LANES integers, for C's operators
 *     compress(values, mask)                 the lanes whose bits are set, moved to the front
 *     sign_bits(values)                      a bit from each lane
 *     halves(front, back, upper)             the lower or the upper half of each 64 bits in two vectors
 *     count_bits(values, signs)              each lane's set bits, times the 1 or -1 in its bytes of `signs`
 *     store_addresses(addresses, rows, ...)  of half a vector of rows */
#pragma once

#include "ops/embedding/resolve.h"

#include <string.h>

/* Indices between reading the bitmap and using what was read. One loop does both, so that they overlap. */
enum { BITMAP_LEAD = 32 };

typedef int32_t lanes_i32 __attribute__((vector_size(sizeof(lanes_u32))));
typedef uint64_t lanes_u64 __attribute__((vector_size(sizeof(lanes_u32))));

typedef struct {
    _Alignas(CACHE_LINE) uint32_t indices[BLOCK];
    uint32_t pair_numbers[BLOCK]; /* dense_pair_of each index, */
    uint64_t pairs[BLOCK];        /* and the two words there. */
    uint32_t rows[BLOCK + BLOCK_SLACK];
} block_scratch;

/* What a vector of indices stands for. */
typedef struct {
    lanes_u32 rows;
    unsigned kept;
} located;

static ALWAYS_INLINE void store_lanes(void *to, lanes_u32 values) {
    simd_store(to, (simd_f32)values);
}

/* `count` words, which may be more than a vector or fewer than none. */
static ALWAYS_INLINE simd_f32 load_up_to(const void *from, int count) {
    return count >= SIMD_LANES ? simd_load(from) : simd_load_first(from, count > 0 ? count : 0);
}

/* Takes `count` indices from `first` on, and zeros to fill a vector. Returns lanes that are all 0 unless an
 * index is out of range. */
static ALWAYS_INLINE lanes_u32 take_indices(const index_block *block, ridge_dtype type, int first, int count,
                                            uint32_t last_index, block_scratch *scratch) {
    const uint32_t *words = (const uint32_t *)block->indices + (type == RIDGE_INT32 ? first : 2 * first);
    lanes_u32 indices;
    lanes_u32 too_wide = {0};
    if (type == RIDGE_INT32) {
        indices = (lanes_u32)load_up_to(words, count);
    } else {
        simd_f32 front = load_up_to(words, 2 * count);
        simd_f32 back = load_up_to(words + SIMD_LANES, 2 * count - SIMD_LANES);
        indices = halves(front, back, false);
        too_wide = (lanes_u32)(((lanes_u64)front | (lanes_u64)back) >> 32);
    }
    store_lanes(scratch->indices + first, indices);
    store_lanes(scratch->pair_numbers + first, indices / 32 + indices / 64);
    return too_wide | (indices | (last_index - indices)) >> 31;
}

static ALWAYS_INLINE bool take_block(const index_block *block, ridge_dtype type, block_scratch *scratch) {
    const uint32_t last_index = (uint32_t)block->table->index_limit - 1;
    lanes_u32 bad = {0};
    int first = 0;
    for (; first + SIMD_LANES <= block->count; first += SIMD_LANES) {
        bad |= take_indices(block, type, first, SIMD_LANES, last_index, scratch);
    }
    if (first < block->count) {
        bad |= take_indices(block, type, first, block->count % SIMD_LANES, last_index, scratch);
    }
    return sign_bits((lanes_u32)(bad != 0)) == 0;
}

/* Goes over a block that has indices out of range, and applies the table's policy to them. One that is
 * skipped becomes 0, and is marked as padding. */
static __attribute__((noinline)) void replace_unknown(const index_block *block, ridge_dtype type,
                                                      block_scratch *scratch, block_marks *marks) {
    const ridge_embedding_layout *layout = &block->table->layout;
    const bool skips = layout->unknown == RIDGE_UNKNOWN_SKIP;
    const uint64_t limit = (uint64_t)block->table->index_limit,
                   replacement = skips ? 0 : (uint64_t)layout->unknown_index;
    for (int i = 0; i < block->count; i++) {
        /* The caller's index may have changed since it was taken, so both are checked. */
        if ((uint64_t)integer_at(block->indices, type, i) >= limit || scratch->indices[i] >= limit) {
            scratch->indices[i] = (uint32_t)replacement;
            scratch->pair_numbers[i] = (uint32_t)dense_pair_of(replacement);
            marks->padding[i / 8] |= (uint8_t)(skips << i % 8);
            marks->unknown_count++;
        }
    }
}

static ALWAYS_INLINE void read_bitmap(const uint32_t *ranks, int first, block_scratch *scratch) {
    UNROLL
    for (int i = 0; i < SIMD_LANES; i++) {
        uint64_t pair = load_u64((const uint8_t *)(ranks + scratch->pair_numbers[first + i]));
        __asm__("" : "+r"(pair)); /* Or the compiler assembles vectors, which takes longer. */
        scratch->pairs[first + i] = pair;
    }
}

/* dense_word and ranked_row, in each lane. */
static ALWAYS_INLINE located rank_indices(lanes_u32 indices, const uint64_t *pairs) {
    simd_f32 front = simd_load(pairs);
    simd_f32 back = simd_load(pairs + SIMD_LANES / 2);
    lanes_u32 lower = halves(front, back, false);
    lanes_u32 upper = halves(front, back, true);
    /* The count lies between the two words of bits, so the first word's indices count down from it. */
    lanes_u32 down = (lanes_u32)((lanes_i32)(~indices << 26) >> 31);
    lanes_u32 swap = (lower ^ upper) & down;
    lanes_u32 bits = upper ^ swap;
    lanes_u32 before = (((lanes_u32){0} + 1) << indices % 32) - 1;
    return (located){(lower ^ swap) + count_bits(bits & (before ^ down), down | 0x01010101),
                     sign_bits(bits << ~indices % 32)};
}

static ALWAYS_INLINE void store_marks(uint8_t *marks, int first, unsigned bits) {
    memcpy(marks + first / 8, &bits, SIMD_LANES / 8);
}

/* Appends the rows of the survivors among `count` indices from `first` on, and returns how many they are. */
static ALWAYS_INLINE int sift(const index_block *block, bool pruned, bool skips, uint32_t padding_index,
                              int first, int count, int survivors, block_scratch *scratch,
                              block_marks *marks) {
    lanes_u32 indices = (lanes_u32)simd_load(scratch->indices + first);
    located found = pruned ? rank_indices(indices, scratch->pairs + first) : (located){indices, ~0U};
    unsigned present = (1U << count) - 1;
    unsigned kept = found.kept & present;
    if (skips) {
        unsigned padding = 0;
        memcpy(&padding, marks->padding + first / 8, SIMD_LANES / 8);
        padding |= sign_bits((lanes_u32)(indices == padding_index)) & present;
        store_marks(marks->padding, first, padding);
        kept &= ~padding;
    }
    store_marks(marks->kept, first, kept);
    store_lanes(scratch->rows + survivors, compress(found.rows, kept));
    if (block->weights) {
        lanes_u32 weights = (lanes_u32)load_up_to(block->weights + first, count);
        store_lanes(block->row_weights + survivors, compress(weights, kept));
    }
    return __builtin_popcount(kept);
}

/* This vector's share of the block's early rows. */
static ALWAYS_INLINE void request_early_rows(const uint8_t *const *rows, int first) {
    enum { SHARE = (EARLY_ROWS * SIMD_LANES + BLOCK - 1) / BLOCK };
    UNROLL
    for (int i = 0; i < SHARE; i++) {
        prefetch_far(rows[(unsigned)first * EARLY_ROWS / BLOCK + i]);
    }
}

static ALWAYS_INLINE int sift_block(const index_block *block, bool pruned, block_scratch *scratch,
                                    block_marks *marks) {
    const uint32_t *ranks = block->table->ranks;
    const bool skips = has_skipped_indices(&block->table->layout);
    const uint32_t padding_index = (uint32_t)block->table->layout.padding_index;
    for (int first = 0; pruned && first < min_i64(BITMAP_LEAD, block->count); first += SIMD_LANES) {
        read_bitmap(ranks, first, scratch);
    }
    int survivors = 0;
    int first = 0;
    for (; first + SIMD_LANES <= block->count; first += SIMD_LANES) {
        if (pruned && first + BITMAP_LEAD < block->count) {
            read_bitmap(ranks, first + BITMAP_LEAD, scratch);
        }
        if (pruned && block->early_rows) {
            request_early_rows(block->early_rows, first);
        }
        survivors += sift(block, pruned, skips, padding_index, first, SIMD_LANES, survivors, scratch, marks);
    }
    if (first < block->count) {
        survivors += sift(block, pruned, skips, padding_index, first, block->count % SIMD_LANES, survivors,
                          scratch, marks);
    }
    return survivors;
}

/* In most tables every index is its own row. */
static ALWAYS_INLINE int keep_all(const index_block *block, block_marks *marks) {
    UNROLL
    for (int first = 0; first < BLOCK; first += 64) {
        const int64_t left = block->count - first;
        const uint64_t bits = left >= 64 ? UINT64_MAX : left > 0 ? (UINT64_C(1) << left) - 1 : 0;
        memcpy(marks->kept + first / 8, &bits, sizeof bits);
    }
    if (block->weights) {
        memcpy(block->row_weights, block->weights, (size_t)block->count * sizeof *block->weights);
    }
    return block->count;
}

static ALWAYS_INLINE int resolve_block(const index_block *given, ridge_dtype type, bool prefetch,
                                       block_marks *marks) {
    const index_block block = *given;
    const ridge_embedding_table *table = block.table;
    if (route_of(table) == ROUTE_MAPPING || table->index_limit == 0 || table->index_limit > INT32_MAX) {
        return resolve_scalar(given, type, prefetch, marks);
    }
    block_scratch scratch;
    if (!take_block(&block, type, &scratch)) {
        if (table->layout.unknown == RIDGE_UNKNOWN_ERROR) {
            return BAD_INDEX;
        }
        replace_unknown(given, type, &scratch, marks);
    }
    const bool keeps_all = !table->ranks && !has_skipped_indices(&table->layout);
    const int survivors = keeps_all      ? keep_all(&block, marks)
                          : table->ranks ? sift_block(&block, true, &scratch, marks)
                                         : sift_block(&block, false, &scratch, marks);
    const uint32_t *rows = keeps_all ? scratch.indices : scratch.rows;
    const uint8_t *base = table->layout.rows;
    const int64_t row_bytes = table->format.stride;
    for (int first = 0; first < survivors; first += BLOCK_SLACK) {
        UNROLL
        for (int i = 0; i < BLOCK_SLACK; i += SIMD_LANES / 2) {
            store_addresses(block.rows + first + i, rows + first + i, base, row_bytes);
        }
    }
    return survivors;
}
