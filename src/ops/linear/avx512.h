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

static ALWAYS_INLINE void store_codes(uint8_t *to, simd_i32 codes) {
    _mm_storeu_si128((void *)to, _mm512_cvtepi32_epi8((__m512i)codes));
}

#include "ops/matmul/lanes.h"
