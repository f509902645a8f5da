/* The vector vocabulary of avx2.h, in the compiler's generic vectors, for any processor. */
#pragma once

#include "core/base.h"
#include "core/half.h"

#include <math.h>

enum { SIMD_LANES = 4 };
typedef float simd_f32 __attribute__((vector_size(SIMD_LANES * sizeof(float))));

static ALWAYS_INLINE simd_f32 simd_broadcast(float value) {
    return (simd_f32){value, value, value, value};
}

static ALWAYS_INLINE simd_f32 simd_load_first(const void *floats, int count) {
    simd_f32 value = {0};
    memcpy(&value, floats, (size_t)count * sizeof(float));
    return value;
}

static ALWAYS_INLINE void simd_store_first(void *floats, simd_f32 value, int count) {
    memcpy(floats, &value, (size_t)count * sizeof(float));
}

static ALWAYS_INLINE simd_f32 simd_load(const void *floats) {
    return simd_load_first(floats, SIMD_LANES);
}

static ALWAYS_INLINE void simd_store(void *floats, simd_f32 value) {
    simd_store_first(floats, value, SIMD_LANES);
}

static inline simd_f32 simd_load_halves(const void *halves) {
    const uint8_t *bytes = halves;
    return (simd_f32){load_half(bytes), load_half(bytes + 2), load_half(bytes + 4), load_half(bytes + 6)};
}

static inline void simd_store_halves(void *halves, simd_f32 value) {
    const uint16_t rounded[] = {half_from_float(value[0]), half_from_float(value[1]),
                                half_from_float(value[2]), half_from_float(value[3])};
    memcpy(halves, rounded, sizeof rounded);
}

static ALWAYS_INLINE simd_f32 simd_load_upper(const void *shorts) {
    uint16_t upper[SIMD_LANES];
    memcpy(upper, shorts, sizeof upper);
    return (simd_f32){float_from_bfloat16(upper[0]), float_from_bfloat16(upper[1]),
                      float_from_bfloat16(upper[2]), float_from_bfloat16(upper[3])};
}

static ALWAYS_INLINE void simd_store_upper(void *shorts, simd_f32 value) {
    uint16_t upper[SIMD_LANES];
    for (int lane = 0; lane < SIMD_LANES; lane++) {
        upper[lane] = (uint16_t)(float_bits(value[lane]) >> 16);
    }
    memcpy(shorts, upper, sizeof upper);
}

static ALWAYS_INLINE simd_f32 simd_add(simd_f32 a, simd_f32 b) {
    return a + b;
}

static ALWAYS_INLINE simd_f32 simd_subtract(simd_f32 a, simd_f32 b) {
    return a - b;
}

static ALWAYS_INLINE simd_f32 simd_multiply(simd_f32 a, simd_f32 b) {
    return a * b;
}

/* Exact everywhere, and slow where the processor has no fused multiply-add. */
static inline simd_f32 simd_fma(simd_f32 a, simd_f32 b, simd_f32 c) {
    return (simd_f32){fmaf(a[0], b[0], c[0]), fmaf(a[1], b[1], c[1]), fmaf(a[2], b[2], c[2]),
                      fmaf(a[3], b[3], c[3])};
}

static ALWAYS_INLINE simd_f32 simd_min(simd_f32 a, simd_f32 b) {
    for (int lane = 0; lane < SIMD_LANES; lane++) {
        a[lane] = a[lane] < b[lane] ? a[lane] : b[lane];
    }
    return a;
}

static ALWAYS_INLINE simd_f32 simd_max(simd_f32 a, simd_f32 b) {
    for (int lane = 0; lane < SIMD_LANES; lane++) {
        a[lane] = a[lane] > b[lane] ? a[lane] : b[lane];
    }
    return a;
}

static ALWAYS_INLINE float simd_reduce_min(simd_f32 value) {
    return fminf(fminf(value[0], value[1]), fminf(value[2], value[3]));
}

static ALWAYS_INLINE float simd_reduce_max(simd_f32 value) {
    return fmaxf(fmaxf(value[0], value[1]), fmaxf(value[2], value[3]));
}

static ALWAYS_INLINE float simd_reduce_add(simd_f32 value) {
    return (value[0] + value[1]) + (value[2] + value[3]);
}
