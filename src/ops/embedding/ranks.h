/* The rank bitmap stands in for a mapping that keeps its rows in order: a bit for each index, and running
 * counts. An index's row is the number of set bits before its own. The bitmap stays in cache where the
 * mapping cannot. */
#pragma once

#include "core/half.h"
#include "core/memory.h"

/* For 32 indices. A GPU reads this form, which takes it one load. */
typedef struct {
    uint32_t kept;
    uint32_t rows_before;
} rank_word;

static ALWAYS_INLINE uint64_t ranked_row(rank_word word, uint64_t index) {
    return word.rows_before + (uint32_t)__builtin_popcount(word.kept & ((1U << index % 32) - 1));
}

/* The host's form has five words for 128 indices: 64 bits, the count so far, and 64 more bits. It is a 25th
 * of the mapping, and less of it is pushed out of L2 by the rows. */
static ALWAYS_INLINE uint64_t dense_word_of(uint64_t index) {
    return index / 32 + (index + 64) / 128;
}

static ALWAYS_INLINE uint64_t dense_row(const uint32_t *words, uint64_t index) {
    uint64_t bits = load_u64((const uint8_t *)(words + dense_word_of(index / 64 * 64)));
    uint64_t before = (UINT64_C(1) << index % 64) - 1;
    /* From the count in the middle, up for the second half and down for the first, without a branch. */
    uint64_t down = index / 64 % 2 - 1;
    return words[index / 128 * 5 + 2] +
           (((uint64_t)__builtin_popcountll(bits & (before ^ down)) ^ down) - down);
}

/* Fills a word for each 32 indices. Returns whether the mapping numbers its kept rows 0, 1, 2, ... within
 * `row_count`, which also makes it valid. */
bool build_ranks(const int32_t *mapping, int64_t count, int64_t row_count, rank_word *ranks);

/* The host's form of `count` words; NULL, with the message set, on failure. */
const uint32_t *pack_ranks_densely(const rank_word *ranks, int64_t count, arena *scope);
