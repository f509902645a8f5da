/* What a linear layer's kernels share on AVX-512. */
#pragma once

#include "core/simd/avx512.h"

#include "core/simd/elements.h"

typedef float real;
typedef simd_f32 simd_real;

/* For 32 registers. */
enum { TILE_HEIGHT = 12 };

static ALWAYS_INLINE simd_f32 multiply_add(simd_f32 a, simd_f32 b, simd_f32 c) {
    return simd_fma(a, b, c);
}

static ALWAYS_INLINE simd_i32 round_to_integers(simd_f32 values) {
    return (simd_i32)_mm512_cvtps_epi32(values);
}

static ALWAYS_INLINE simd_u32 larger_words(simd_u32 a, simd_u32 b) {
    return (simd_u32)_mm512_max_epu32((__m512i)a, (__m512i)b);
}

/* As bytes; or as shorts, with the middle two of every four swapped. */
static ALWAYS_INLINE void store_codes(bool as_shorts, uint8_t *to, simd_i32 codes) {
    if (as_shorts) {
        const __m256i order =
            _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 4, 5, 2, 3, 6, 7, 8, 9, 12, 13, 10, 11, 14, 15));
        _mm256_storeu_si256((void *)to, _mm256_shuffle_epi8(_mm512_cvtepi32_epi16((__m512i)codes), order));
    } else {
        _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)codes));
    }
}

#include "ops/matmul/lanes.h"
