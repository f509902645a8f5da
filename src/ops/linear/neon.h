/* What a linear layer's kernels share on NEON. */
#pragma once

#include "core/simd/neon.h"

#include "core/simd/elements.h"

typedef float real;
typedef simd_f32 simd_real;

/* For 32 registers. */
enum { TILE_HEIGHT = 12 };

static ALWAYS_INLINE simd_f32 multiply_add(simd_f32 a, simd_f32 b, simd_f32 c) {
    return simd_fma(a, b, c);
}

static ALWAYS_INLINE simd_i32 round_to_integers(simd_f32 values) {
    return (simd_i32)vcvtnq_s32_f32(values);
}

static ALWAYS_INLINE simd_u32 larger_words(simd_u32 a, simd_u32 b) {
    return (simd_u32)vmaxq_u32((uint32x4_t)a, (uint32x4_t)b);
}

static ALWAYS_INLINE void store_codes(uint8_t *to, simd_i32 codes) {
    const int16x4_t shorts = vmovn_s32((int32x4_t)codes);
    const int8x8_t bytes = vmovn_s16(vcombine_s16(shorts, shorts));
    memcpy(to, &bytes, SIMD_LANES);
}

#include "ops/matmul/lanes.h"
