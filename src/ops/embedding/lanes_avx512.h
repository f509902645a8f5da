/* What resolve_vectors.h needs, on AVX-512. */
#pragma once

#include "core/simd/avx512.h"

typedef uint32_t lanes_u32 __attribute__((vector_size(64)));

static ALWAYS_INLINE lanes_u32 compress(lanes_u32 values, unsigned mask) {
    return (lanes_u32)_mm512_mask_compress_epi32((__m512i)values, (__mmask16)mask, (__m512i)values);
}

static ALWAYS_INLINE unsigned sign_bits(lanes_u32 values) {
    return _mm512_movepi32_mask((__m512i)values);
}

static ALWAYS_INLINE lanes_u32 halves(simd_f32 front, simd_f32 back, bool upper) {
    lanes_u32 lower = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
    return (lanes_u32)_mm512_permutex2var_ps(front, (__m512i)(lower + (uint32_t)upper), back);
}

static ALWAYS_INLINE lanes_u32 count_bits(lanes_u32 values, lanes_u32 signs) {
    __m512i of_nibble = _mm512_broadcast_i32x4(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m512i of_bytes = _mm512_add_epi8(_mm512_shuffle_epi8(of_nibble, (__m512i)(values & 0x0f0f0f0f)),
                                       _mm512_shuffle_epi8(of_nibble, (__m512i)(values >> 4 & 0x0f0f0f0f)));
    return (lanes_u32)_mm512_madd_epi16(_mm512_maddubs_epi16(of_bytes, (__m512i)signs), _mm512_set1_epi16(1));
}

static ALWAYS_INLINE void store_addresses(const uint8_t **addresses, const uint32_t *rows,
                                          const uint8_t *base, int64_t row_bytes) {
    __m512i offsets = _mm512_mul_epu32(_mm512_cvtepu32_epi64(_mm256_loadu_si256((const void *)rows)),
                                       _mm512_set1_epi64(row_bytes));
    _mm512_storeu_si512(addresses, _mm512_add_epi64(offsets, _mm512_set1_epi64((intptr_t)base)));
}
