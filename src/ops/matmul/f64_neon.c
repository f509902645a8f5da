#include "core/simd/neon_f64.h"

typedef double real;
typedef simd_f64 simd_real;

/* 24 sums, 4 vectors of B and a broadcast take 29 of the 32 registers. */
enum { TILE_VECTORS = 4 };

static ALWAYS_INLINE simd_f64 multiply_add(simd_f64 a, simd_f64 b, simd_f64 c) {
    return simd_fma(a, b, c);
}

static ALWAYS_INLINE simd_f64 broadcast_pair(const double *pair) {
    return simd_load(pair);
}

static ALWAYS_INLINE simd_f64 double_even_lanes(simd_f64 value) {
    return vdupq_laneq_f64(value, 0);
}

static ALWAYS_INLINE simd_f64 double_odd_lanes(simd_f64 value) {
    return vdupq_laneq_f64(value, 1);
}

static ALWAYS_INLINE void transpose_pairs(simd_f64 *upper, simd_f64 *lower) {
    const simd_f64 first = *upper, second = *lower;
    *upper = vtrn1q_f64(first, second);
    *lower = vtrn2q_f64(first, second);
}

static ALWAYS_INLINE void transpose_square(simd_f64 rows[SIMD_LANES]) {
    transpose_pairs(&rows[0], &rows[1]);
}

#include "ops/matmul/configuration.h"

const matmul_kernels matmul_f64_neon = MATMUL_KERNELS;
