/* What a linear layer's kernels share on any processor. */
#pragma once

#include "core/simd/portable.h"

#include "core/simd/elements.h"

typedef float real;
typedef simd_f32 simd_real;

/* For 16 registers. */
enum { TILE_HEIGHT = 6 };

static ALWAYS_INLINE simd_f32 multiply_add(simd_f32 a, simd_f32 b, simd_f32 c) {
    return a * b + c;
}

static ALWAYS_INLINE simd_i32 round_to_integers(simd_f32 values) {
    /* Adding this rounds to a whole number, and leaves that in the low bits. */
    const float rounder = 0x1.8p23F;
    return (simd_i32)((simd_u32)(values + rounder) - float_bits(rounder));
}

static ALWAYS_INLINE simd_u32 larger_words(simd_u32 a, simd_u32 b) {
    return (simd_u32)simd_select((simd_i32)a > (simd_i32)b, (simd_f32)a, (simd_f32)b);
}

static ALWAYS_INLINE void store_codes(uint8_t *to, simd_i32 codes) {
    for (int lane = 0; lane < SIMD_LANES; lane++) {
        to[lane] = (uint8_t)codes[lane];
    }
}

#include "ops/matmul/lanes.h"
