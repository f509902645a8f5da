/* The vector vocabulary of neon.h, for doubles. A file includes one or the other. */
#pragma once

#include "core/base.h"

#include <arm_neon.h>

enum { SIMD_LANES = 2 };
typedef float64x2_t simd_f64;

static ALWAYS_INLINE simd_f64 simd_broadcast(double value) {
    return vdupq_n_f64(value);
}

static ALWAYS_INLINE simd_f64 simd_load(const void *doubles) {
    return vld1q_f64(doubles);
}

static ALWAYS_INLINE void simd_store(void *doubles, simd_f64 value) {
    vst1q_f64(doubles, value);
}

static ALWAYS_INLINE simd_f64 simd_load_first(const void *doubles, int count) {
    return count == SIMD_LANES ? simd_load(doubles) : vcombine_f64(vld1_f64(doubles), vdup_n_f64(0));
}

static ALWAYS_INLINE void simd_store_first(void *doubles, simd_f64 value, int count) {
    count == SIMD_LANES ? simd_store(doubles, value) : vst1_f64(doubles, vget_low_f64(value));
}

static ALWAYS_INLINE simd_f64 simd_add(simd_f64 a, simd_f64 b) {
    return vaddq_f64(a, b);
}

static ALWAYS_INLINE simd_f64 simd_multiply(simd_f64 a, simd_f64 b) {
    return vmulq_f64(a, b);
}

static ALWAYS_INLINE simd_f64 simd_fma(simd_f64 a, simd_f64 b, simd_f64 c) {
    return vfmaq_f64(c, a, b);
}

static ALWAYS_INLINE double simd_reduce_add(simd_f64 value) {
    return vaddvq_f64(value);
}
