#include "core/simd/avx512_f64.h"

typedef double real;
typedef simd_f64 simd_real;

/* 24 sums, 4 vectors of B and a broadcast take 29 of the 32 registers. */
enum { TILE_VECTORS = 4 };

static ALWAYS_INLINE simd_f64 multiply_add(simd_f64 a, simd_f64 b, simd_f64 c) {
    return simd_fma(a, b, c);
}

static ALWAYS_INLINE simd_f64 broadcast_pair(const double *pair) {
    return _mm512_broadcast_f64x2(_mm_loadu_pd(pair));
}

static ALWAYS_INLINE simd_f64 double_even_lanes(simd_f64 value) {
    return _mm512_movedup_pd(value);
}

static ALWAYS_INLINE simd_f64 double_odd_lanes(simd_f64 value) {
    return _mm512_unpackhi_pd(value, value);
}

static ALWAYS_INLINE void transpose_pairs(simd_f64 *upper, simd_f64 *lower) {
    const simd_f64 first = *upper, second = *lower;
    *upper = _mm512_unpacklo_pd(first, second);
    *lower = _mm512_unpackhi_pd(first, second);
}

/* Interleaving row i with row i + 4 rotates the six bits of (row, column) by one, so three rounds swap them.
 */
static ALWAYS_INLINE void transpose_square(simd_f64 rows[SIMD_LANES]) {
    const __m512i low = _mm512_setr_epi64(0, 8, 1, 9, 2, 10, 3, 11);
    const __m512i high = _mm512_setr_epi64(4, 12, 5, 13, 6, 14, 7, 15);
    UNROLL
    for (int round = 0; round < 3; round++) {
        simd_f64 mixed[SIMD_LANES];
        UNROLL
        for (int i = 0; i < SIMD_LANES; i++) {
            mixed[i] = _mm512_permutex2var_pd(rows[i / 2], i % 2 ? high : low, rows[i / 2 + 4]);
        }
        UNROLL
        for (int i = 0; i < SIMD_LANES; i++) {
            rows[i] = mixed[i];
        }
    }
}

#include "ops/matmul/configuration.h"

const matmul_kernels matmul_f64_avx512 = MATMUL_KERNELS;
