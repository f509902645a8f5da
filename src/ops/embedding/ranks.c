#include "ops/embedding/ranks.h"

bool build_ranks(const int32_t *mapping, int64_t count, int64_t row_count, rank_word *ranks) {
    int64_t rows = 0;
    uint32_t disorder = 0;
    for (int64_t first = 0; first < count; first += 32) {
        rank_word word = {.rows_before = (uint32_t)rows};
        int bits = (int)min_i64(32, count - first);
        for (int bit = 0; bit < bits; bit++) {
            /* No branches: which rows are kept cannot be predicted. */
            uint32_t value = (uint32_t)mapping[first + bit];
            uint32_t kept = ~value >> 31;
            disorder |= value ^ ((uint32_t)rows | (kept - 1));
            word.kept |= kept << bit;
            rows += kept;
        }
        ranks[first / 32] = word;
    }
    return disorder == 0 && rows <= row_count;
}

const uint32_t *pack_ranks_densely(const rank_word *ranks, int64_t count, arena *scope) {
    uint32_t *words = arena_allocate(scope, 3 * divide_up(count, 2), sizeof *words);
    for (int64_t i = 0; words && i < count; i++) {
        words[i / 2 * 3 + i % 2 * 2] = ranks[i].kept;
        if (i % 2 == 0) {
            words[i / 2 * 3 + 1] = ranks[i].rows_before + (uint32_t)__builtin_popcount(ranks[i].kept);
        }
    }
    return words;
}
