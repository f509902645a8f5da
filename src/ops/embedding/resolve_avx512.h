/* Resolving through the rank bitmap, sixteen indices at a time. The first pass tests only the keep bits and
 * packs the survivors, so that the second counts bits for those alone. */
#pragma once

#include "core/simd/avx512.h"
#include "ops/embedding/resolve.h"

/* The lanes of `present` in 32 bits each, and 0 in the others. Upper halves are collected in `*high`. */
static ALWAYS_INLINE __m512i load_indices(const void *indices, ridge_dtype type, int first, __mmask16 present,
                                          __m512i *high) {
    if (type == RIDGE_INT32) {
        return _mm512_maskz_loadu_epi32(present, (const int32_t *)indices + first);
    }
    __m512i front = _mm512_maskz_loadu_epi64((__mmask8)present, (const int64_t *)indices + first);
    __m512i back = _mm512_maskz_loadu_epi64((__mmask8)(present >> 8), (const int64_t *)indices + first + 8);
    *high = _mm512_or_si512(*high, _mm512_srli_epi64(_mm512_or_si512(front, back), 32));
    return _mm512_permutex2var_epi32(
        front, _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30), back);
}

typedef struct {
    const rank_word *ranks;
    __m512i last_index, padding_index;
    __m512i bad; /* Not zero once an index was out of range. */
    int survivors;
} sieve;

static ALWAYS_INLINE void sift(sieve *state, const index_block *block, ridge_dtype type, int first,
                               __mmask16 present, uint32_t *kept_indices, block_marks *marks) {
    __m512i given = load_indices(block->indices, type, first, present, &state->bad);
    /* Clamping makes the gather safe, and the verdict can wait for the end of the block. */
    __m512i indices = _mm512_min_epu32(given, state->last_index);
    state->bad = _mm512_or_si512(state->bad, _mm512_xor_si512(given, indices));
    __mmask16 padding = _mm512_mask_cmpeq_epi32_mask(present, indices, state->padding_index);
    __mmask16 wanted = present & ~padding;
    __m512i words = _mm512_mask_i32gather_epi32(_mm512_setzero_si512(), wanted, _mm512_srli_epi32(indices, 5),
                                                state->ranks, 8);
    __mmask16 kept = _mm512_test_epi32_mask(_mm512_rorv_epi32(words, indices), _mm512_set1_epi32(1));
    /* Compressing straight to memory is microcoded on Zen 4. */
    _mm512_storeu_si512(kept_indices + state->survivors, _mm512_maskz_compress_epi32(kept, indices));
    if (block->weights) {
        __m512 weights = _mm512_maskz_loadu_ps(present, block->weights + first);
        _mm512_storeu_ps(block->row_weights + state->survivors, _mm512_maskz_compress_ps(kept, weights));
    }
    state->survivors += __builtin_popcount(kept);
    memcpy(marks->kept + first / 8, &kept, sizeof kept);
    memcpy(marks->padding + first / 8, &padding, sizeof padding);
}

static ALWAYS_INLINE int resolve_block(const index_block *given, ridge_dtype type, bool prefetch,
                                       block_marks *marks) {
    const index_block block = *given;
    const ridge_embedding_table *table = block.table;
    if (!has_narrow_ranks(table)) {
        return resolve_scalar(given, type, prefetch, marks);
    }
    sieve state = {
        .ranks = table->ranks,
        .last_index = _mm512_set1_epi32((int)table->index_limit - 1),
        .padding_index = _mm512_set1_epi32((int)table->layout.padding_index),
        .bad = _mm512_setzero_si512(),
    };
    uint32_t kept_indices[BLOCK + BLOCK_SLACK];
    int first = 0;
    for (; first + 16 <= block.count; first += 16) {
        sift(&state, &block, type, first, first_lanes(16), kept_indices, marks);
    }
    if (first < block.count) {
        sift(&state, &block, type, first, first_lanes(block.count % 16), kept_indices, marks);
    }
    if (_mm512_test_epi32_mask(state.bad, state.bad)) {
        return BAD_INDEX;
    }
    locate_rows(&block, kept_indices, state.survivors);
    return state.survivors;
}
