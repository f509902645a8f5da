/* What a linear layer's kernels share on AVX2. */
#pragma once

#include "core/simd/avx2.h"

#include "core/simd/elements.h"

typedef float real;
typedef simd_f32 simd_real;

/* For 16 registers. */
enum { TILE_HEIGHT = 6 };

static ALWAYS_INLINE simd_f32 multiply_add(simd_f32 a, simd_f32 b, simd_f32 c) {
    return simd_fma(a, b, c);
}

static ALWAYS_INLINE simd_i32 round_to_integers(simd_f32 values) {
    return (simd_i32)_mm256_cvtps_epi32(values);
}

static ALWAYS_INLINE simd_u32 larger_words(simd_u32 a, simd_u32 b) {
    return (simd_u32)_mm256_max_epu32((__m256i)a, (__m256i)b);
}

static ALWAYS_INLINE void store_codes(uint8_t *to, simd_i32 codes) {
    const __m128i shorts =
        _mm_packs_epi32(_mm256_castsi256_si128((__m256i)codes), _mm256_extracti128_si256((__m256i)codes, 1));
    _mm_storel_epi64((void *)to, _mm_packs_epi16(shorts, shorts));
}

#include "ops/matmul/lanes.h"
