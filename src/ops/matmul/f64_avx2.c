#include "core/simd/avx2_f64.h"

typedef double real;
typedef simd_f64 simd_real;

/* 12 sums, 2 vectors of B and a broadcast take 15 of the 16 registers. */
enum { TILE_VECTORS = 2 };

static ALWAYS_INLINE simd_f64 multiply_add(simd_f64 a, simd_f64 b, simd_f64 c) {
    return simd_fma(a, b, c);
}

static ALWAYS_INLINE simd_f64 broadcast_pair(const double *pair) {
    simd_f64 both; /* The intrinsic would promise an alignment that the instruction does not need. */
    __asm__("vbroadcastf128 %1, %0" : "=x"(both) : "m"(*(const double(*)[2])pair));
    return both;
}

static ALWAYS_INLINE simd_f64 double_even_lanes(simd_f64 value) {
    return _mm256_movedup_pd(value);
}

static ALWAYS_INLINE simd_f64 double_odd_lanes(simd_f64 value) {
    return _mm256_unpackhi_pd(value, value);
}

static ALWAYS_INLINE void transpose_pairs(simd_f64 *upper, simd_f64 *lower) {
    const simd_f64 first = *upper, second = *lower;
    *upper = _mm256_unpacklo_pd(first, second);
    *lower = _mm256_unpackhi_pd(first, second);
}

/* Transposes the four quarters, and then swaps two of them. */
static ALWAYS_INLINE void transpose_square(simd_f64 rows[SIMD_LANES]) {
    transpose_pairs(&rows[0], &rows[1]);
    transpose_pairs(&rows[2], &rows[3]);
    UNROLL
    for (int i = 0; i < 2; i++) {
        const simd_f64 upper = rows[i], lower = rows[i + 2];
        rows[i] = _mm256_insertf128_pd(upper, _mm256_castpd256_pd128(lower), 1);
        rows[i + 2] = _mm256_permute2f128_pd(upper, lower, 0x31);
    }
}

#include "ops/matmul/configuration.h"

const matmul_kernels matmul_f64_avx2 = MATMUL_KERNELS;
