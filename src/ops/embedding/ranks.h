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

/* The host's form has three words for 64 indices: 32 bits, the count so far, and 32 more bits. One load of
 * two words still gives an index's bit and a count, and less of it is pushed out of L2 by the rows. */
static ALWAYS_INLINE uint64_t dense_pair_of(uint64_t index) {
    return index / 32 + index / 64;
}

static ALWAYS_INLINE rank_word dense_word(const uint32_t *words, uint64_t index) {
    const uint32_t *pair = words + dense_pair_of(index);
    uint64_t is_second = index / 32 % 2;
    uint32_t kept = pair[is_second];
    return (rank_word){kept,
                       pair[!is_second] - (uint32_t)__builtin_popcount(kept & (uint32_t)(is_second - 1))};
}

/* Fills a word for each 32 indices. Returns whether the mapping numbers its kept rows 0, 1, 2, ... within
 * `row_count`, which also makes it valid. */
bool build_ranks(const int32_t *mapping, int64_t count, int64_t row_count, rank_word *ranks);

/* The host's form of `count` words; NULL, with the message set, on failure. */
const uint32_t *pack_ranks_densely(const rank_word *ranks, int64_t count, arena *scope);
