#include "core/simd/neon.h"

typedef float real;
typedef simd_f32 simd_real;

/* 24 sums, 4 vectors of B and a broadcast take 29 of the 32 registers. */
enum { TILE_VECTORS = 4 };

static ALWAYS_INLINE simd_f32 multiply_add(simd_f32 a, simd_f32 b, simd_f32 c) {
    return simd_fma(a, b, c);
}

static ALWAYS_INLINE void transpose_square(simd_f32 rows[SIMD_LANES]) {
    float32x4x2_t even = vzipq_f32(rows[0], rows[2]);
    float32x4x2_t odd = vzipq_f32(rows[1], rows[3]);
    rows[0] = vzip1q_f32(even.val[0], odd.val[0]);
    rows[1] = vzip2q_f32(even.val[0], odd.val[0]);
    rows[2] = vzip1q_f32(even.val[1], odd.val[1]);
    rows[3] = vzip2q_f32(even.val[1], odd.val[1]);
}

static ALWAYS_INLINE simd_f32 broadcast_pair(const float *pair) {
    return vcombine_f32(vld1_f32(pair), vld1_f32(pair));
}

static ALWAYS_INLINE simd_f32 double_even_lanes(simd_f32 value) {
    return vtrn1q_f32(value, value);
}

static ALWAYS_INLINE simd_f32 double_odd_lanes(simd_f32 value) {
    return vtrn2q_f32(value, value);
}

static ALWAYS_INLINE void transpose_pairs(simd_f32 *upper, simd_f32 *lower) {
    const simd_f32 first = *upper, second = *lower;
    *upper = vtrn1q_f32(first, second);
    *lower = vtrn2q_f32(first, second);
}

#include "ops/matmul/configuration.h"

const matmul_kernels matmul_f32_neon = MATMUL_KERNELS;
