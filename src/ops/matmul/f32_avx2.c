#include "core/simd/avx2.h"

#include <string.h>

typedef float real;
typedef simd_f32 simd_real;

/* 12 sums, 2 vectors of B and a broadcast take 15 of the 16 registers. */
enum { TILE_VECTORS = 2 };

static ALWAYS_INLINE simd_f32 multiply_add(simd_f32 a, simd_f32 b, simd_f32 c) {
    return simd_fma(a, b, c);
}

/* Transposes the four quarters, each within its half of four vectors, and then swaps two of them. */
static ALWAYS_INLINE void transpose_square(simd_f32 rows[SIMD_LANES]) {
    simd_f32 quarters[SIMD_LANES];
    UNROLL
    for (int i = 0; i < SIMD_LANES; i += 4) {
        simd_f32 even_low = _mm256_unpacklo_ps(rows[i], rows[i + 2]);
        simd_f32 even_high = _mm256_unpackhi_ps(rows[i], rows[i + 2]);
        simd_f32 odd_low = _mm256_unpacklo_ps(rows[i + 1], rows[i + 3]);
        simd_f32 odd_high = _mm256_unpackhi_ps(rows[i + 1], rows[i + 3]);
        quarters[i] = _mm256_unpacklo_ps(even_low, odd_low);
        quarters[i + 1] = _mm256_unpackhi_ps(even_low, odd_low);
        quarters[i + 2] = _mm256_unpacklo_ps(even_high, odd_high);
        quarters[i + 3] = _mm256_unpackhi_ps(even_high, odd_high);
    }
    UNROLL
    for (int i = 0; i < 4; i++) {
        rows[i] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x20);
        rows[i + 4] = _mm256_permute2f128_ps(quarters[i], quarters[i + 4], 0x31);
    }
}

static ALWAYS_INLINE simd_f32 broadcast_pair(const float *pair) {
    double both = 0;
    memcpy(&both, pair, sizeof both);
    return _mm256_castpd_ps(_mm256_set1_pd(both));
}

static ALWAYS_INLINE simd_f32 double_even_lanes(simd_f32 value) {
    return _mm256_moveldup_ps(value);
}

static ALWAYS_INLINE simd_f32 double_odd_lanes(simd_f32 value) {
    return _mm256_movehdup_ps(value);
}

static ALWAYS_INLINE void transpose_pairs(simd_f32 *upper, simd_f32 *lower) {
    const simd_f32 first = *upper, second = *lower;
    *upper = _mm256_blend_ps(first, double_even_lanes(second), 0xaa);
    *lower = _mm256_blend_ps(double_odd_lanes(first), second, 0xaa);
}

#include "ops/matmul/configuration.h"

const matmul_kernels matmul_f32_avx2 = MATMUL_KERNELS;
