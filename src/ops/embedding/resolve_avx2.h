/* Resolving through the rank bitmap, eight indices at a time. The first pass tests only the keep bits and
 * packs the survivors, so that the second counts bits for those alone. AVX-512 uses this too: sixteen lanes
 * with its gather and compress were no faster. */
#pragma once

#include "ops/embedding/resolve.h"

#include <immintrin.h>

/* For each mask of eight lanes, the numbers of its set lanes in order, four bits each. */
#define LANE_IF_SET(mask, lane)                                                                              \
    (((mask) >> (lane)&1U) * (lane) << 4 * __builtin_popcount((mask) & ((1U << (lane)) - 1)))
#define SET_LANES(mask)                                                                                      \
    (LANE_IF_SET(mask, 1) | LANE_IF_SET(mask, 2) | LANE_IF_SET(mask, 3) | LANE_IF_SET(mask, 4) |             \
     LANE_IF_SET(mask, 5) | LANE_IF_SET(mask, 6) | LANE_IF_SET(mask, 7))
#define SET_LANES_4(mask) SET_LANES(mask), SET_LANES((mask) + 1), SET_LANES((mask) + 2), SET_LANES((mask) + 3)
#define SET_LANES_16(mask)                                                                                   \
    SET_LANES_4(mask), SET_LANES_4((mask) + 4), SET_LANES_4((mask) + 8), SET_LANES_4((mask) + 12)
#define SET_LANES_64(mask)                                                                                   \
    SET_LANES_16(mask), SET_LANES_16((mask) + 16), SET_LANES_16((mask) + 32), SET_LANES_16((mask) + 48)
static const uint32_t set_lanes[256] = {SET_LANES_64(0), SET_LANES_64(64), SET_LANES_64(128),
                                        SET_LANES_64(192)};

static ALWAYS_INLINE __m256i lanes_below(int count) {
    return _mm256_cmpgt_epi32(_mm256_set1_epi32(count), _mm256_setr_epi32(0, 1, 2, 3, 4, 5, 6, 7));
}

/* Up to eight indices in 32 bits each, and 0 in the other lanes. Upper halves are collected in `*high`. */
static ALWAYS_INLINE __m256i load_indices(const void *indices, ridge_dtype type, int first, int count,
                                          __m256i *high) {
    const int *words = (const int *)indices + (type == RIDGE_INT32 ? first : 2 * first);
    if (type == RIDGE_INT32) {
        return count == 8 ? _mm256_loadu_si256((const void *)words)
                          : _mm256_maskload_epi32(words, lanes_below(count));
    }
    __m256 front = count == 8 ? _mm256_loadu_ps((const void *)words)
                              : _mm256_maskload_ps((const void *)words, lanes_below(2 * count));
    __m256 back = count == 8 ? _mm256_loadu_ps((const void *)(words + 8))
                             : _mm256_maskload_ps((const void *)(words + 8), lanes_below(2 * count - 8));
    *high =
        _mm256_or_si256(*high, _mm256_castps_si256(_mm256_shuffle_ps(front, back, _MM_SHUFFLE(3, 1, 3, 1))));
    __m256i low = _mm256_castps_si256(_mm256_shuffle_ps(front, back, _MM_SHUFFLE(2, 0, 2, 0)));
    return _mm256_permute4x64_epi64(low, _MM_SHUFFLE(3, 1, 2, 0));
}

static ALWAYS_INLINE __m256i load_two(const uint32_t *ranks, const uint32_t *numbers) {
    return _mm256_blend_epi32(_mm256_set1_epi32((int)ranks[numbers[0]]),
                              _mm256_set1_epi32((int)ranks[numbers[1]]), 0xaa);
}

/* Broadcasts and blends make narrow lookups 12% faster than the gather instruction does. */
static ALWAYS_INLINE __m256i gather_keep_bits(const uint32_t *ranks, __m256i indices) {
    uint32_t numbers[8]; /* dense_word_of each index. */
    __m256i words = _mm256_add_epi32(_mm256_srli_epi32(indices, 5),
                                     _mm256_srli_epi32(_mm256_add_epi32(indices, _mm256_set1_epi32(64)), 7));
    _mm256_storeu_si256((void *)numbers, words);
    __asm__("" : "+m"(numbers)); /* Or the compiler extracts each lane, which is slower than loading it. */
    __m256i low = _mm256_blend_epi32(load_two(ranks, numbers), load_two(ranks, numbers + 2), 0xcc);
    __m256i high = _mm256_blend_epi32(load_two(ranks, numbers + 4), load_two(ranks, numbers + 6), 0xcc);
    return _mm256_blend_epi32(low, high, 0xf0);
}

typedef struct {
    const uint32_t *ranks;
    __m256i last_index, padding_index;
    __m256i bad; /* Not zero once an index was out of range. */
    int survivors;
} sieve;

static ALWAYS_INLINE void sift(sieve *state, const index_block *block, ridge_dtype type, int first, int count,
                               uint32_t *kept_indices, block_marks *marks) {
    __m256i given = load_indices(block->indices, type, first, count, &state->bad);
    /* Clamping makes the gather safe, and the verdict can wait for the end of the block. */
    __m256i indices = _mm256_min_epu32(given, state->last_index);
    state->bad = _mm256_or_si256(state->bad, _mm256_xor_si256(given, indices));
    __m256i words = gather_keep_bits(state->ranks, indices);
    __m256i keep_in_sign = _mm256_sllv_epi32(words, _mm256_andnot_si256(indices, _mm256_set1_epi32(31)));
    unsigned present = (1U << count) - 1;
    unsigned padding =
        _mm256_movemask_ps(_mm256_castsi256_ps(_mm256_cmpeq_epi32(indices, state->padding_index)));
    unsigned kept = _mm256_movemask_ps(_mm256_castsi256_ps(keep_in_sign)) & ~padding & present;
    __m256i order = _mm256_srlv_epi32(_mm256_set1_epi32((int)set_lanes[kept]),
                                      _mm256_setr_epi32(0, 4, 8, 12, 16, 20, 24, 28));
    _mm256_storeu_si256((void *)(kept_indices + state->survivors),
                        _mm256_permutevar8x32_epi32(indices, order));
    if (block->weights) {
        __m256 weights = count == 8 ? _mm256_loadu_ps(block->weights + first)
                                    : _mm256_maskload_ps(block->weights + first, lanes_below(count));
        _mm256_storeu_ps(block->row_weights + state->survivors, _mm256_permutevar8x32_ps(weights, order));
    }
    state->survivors += __builtin_popcount(kept);
    marks->kept[first / 8] = (uint8_t)kept;
    marks->padding[first / 8] = (uint8_t)(padding & present);
}

/* The addresses of the rows of indices that are known to be kept. */
static ALWAYS_INLINE void locate_rows(const index_block *block, const uint32_t *indices, int count) {
    const uint32_t *ranks = block->table->ranks;
    const uint8_t *rows = block->table->layout.rows;
    const uint64_t row_bytes = (uint64_t)block->table->row_bytes;
    for (int i = 0; i < count; i++) {
        block->rows[i] = rows + dense_row(ranks, indices[i]) * row_bytes;
    }
}

static ALWAYS_INLINE int resolve_block(const index_block *given, ridge_dtype type, bool prefetch,
                                       block_marks *marks) {
    const index_block block = *given;
    const ridge_embedding_table *table = block.table;
    if (!table->ranks || table->index_limit == 0 || table->index_limit > INT32_MAX) {
        return resolve_scalar(given, type, prefetch, marks);
    }
    sieve state = {
        .ranks = table->ranks,
        .last_index = _mm256_set1_epi32((int)table->index_limit - 1),
        .padding_index = _mm256_set1_epi32((int)table->layout.padding_index),
        .bad = _mm256_setzero_si256(),
    };
    uint32_t kept_indices[BLOCK + BLOCK_SLACK];
    int first = 0;
    for (; first + 8 <= block.count; first += 8) {
        sift(&state, &block, type, first, 8, kept_indices, marks);
    }
    if (first < block.count) {
        sift(&state, &block, type, first, block.count % 8, kept_indices, marks);
    }
    if (!_mm256_testz_si256(state.bad, state.bad)) {
        return BAD_INDEX;
    }
    locate_rows(&block, kept_indices, state.survivors);
    return state.survivors;
}
