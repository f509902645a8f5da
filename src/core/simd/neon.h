/* The vector vocabulary of avx2.h, on NEON. */
#pragma once

#include "core/base.h"

#include <arm_neon.h>
#include <string.h>

enum { SIMD_LANES = 4 };
typedef float32x4_t simd_f32;

static ALWAYS_INLINE simd_f32 simd_broadcast(float value) {
    return vdupq_n_f32(value);
}

static ALWAYS_INLINE simd_f32 simd_load(const void *floats) {
    return vreinterpretq_f32_u8(vld1q_u8(floats));
}

static ALWAYS_INLINE void simd_store(void *floats, simd_f32 value) {
    vst1q_u8(floats, vreinterpretq_u8_f32(value));
}

static ALWAYS_INLINE simd_f32 simd_load_first(const void *floats, int count) {
    float lanes[SIMD_LANES] = {0};
    UNROLL
    for (int lane = 0; lane < SIMD_LANES; lane++) {
        if (lane < count) {
            memcpy(&lanes[lane], (const char *)floats + lane * sizeof(float), sizeof(float));
        }
    }
    return vld1q_f32(lanes);
}

static ALWAYS_INLINE void simd_store_first(void *floats, simd_f32 value, int count) {
    float lanes[SIMD_LANES];
    vst1q_f32(lanes, value);
    UNROLL
    for (int lane = 0; lane < SIMD_LANES; lane++) {
        if (lane < count) {
            memcpy((char *)floats + lane * sizeof(float), &lanes[lane], sizeof(float));
        }
    }
}

static ALWAYS_INLINE simd_f32 simd_load_halves(const void *halves) {
    return vcvt_f32_f16(vreinterpret_f16_u8(vld1_u8(halves)));
}

static ALWAYS_INLINE void simd_store_halves(void *halves, simd_f32 value) {
    vst1_u8(halves, vreinterpret_u8_f16(vcvt_f16_f32(value)));
}

static ALWAYS_INLINE simd_f32 simd_load_upper(const void *shorts) {
    return vreinterpretq_f32_u32(vshll_n_u16(vreinterpret_u16_u8(vld1_u8(shorts)), 16));
}

static ALWAYS_INLINE void simd_store_upper(void *shorts, simd_f32 value) {
    vst1_u8(shorts, vreinterpret_u8_u16(vshrn_n_u32(vreinterpretq_u32_f32(value), 16)));
}

static ALWAYS_INLINE simd_f32 simd_add(simd_f32 a, simd_f32 b) {
    return vaddq_f32(a, b);
}

static ALWAYS_INLINE simd_f32 simd_subtract(simd_f32 a, simd_f32 b) {
    return vsubq_f32(a, b);
}

static ALWAYS_INLINE simd_f32 simd_multiply(simd_f32 a, simd_f32 b) {
    return vmulq_f32(a, b);
}

static ALWAYS_INLINE simd_f32 simd_fma(simd_f32 a, simd_f32 b, simd_f32 c) {
    return vfmaq_f32(c, a, b);
}

static ALWAYS_INLINE simd_f32 simd_min(simd_f32 a, simd_f32 b) {
    return vminq_f32(a, b);
}

static ALWAYS_INLINE simd_f32 simd_max(simd_f32 a, simd_f32 b) {
    return vmaxq_f32(a, b);
}

static ALWAYS_INLINE float simd_reduce_min(simd_f32 value) {
    return vminvq_f32(value);
}

static ALWAYS_INLINE float simd_reduce_max(simd_f32 value) {
    return vmaxvq_f32(value);
}

static ALWAYS_INLINE float simd_reduce_add(simd_f32 value) {
    return vaddvq_f32(value);
}
