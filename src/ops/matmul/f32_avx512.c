#include "core/simd/avx512.h"

#include <string.h>

typedef float real;
typedef simd_f32 simd_real;

/* 24 sums, 4 vectors of B and a broadcast take 29 of the 32 registers. */
enum { TILE_VECTORS = 4 };

static ALWAYS_INLINE simd_f32 multiply_add(simd_f32 a, simd_f32 b, simd_f32 c) {
    return simd_fma(a, b, c);
}

/* Interleaving row i with row i + 8 rotates the eight bits of (row, column) by one, so four rounds swap them.
 */
static ALWAYS_INLINE void transpose_square(simd_f32 rows[SIMD_LANES]) {
    const __m512i low = _mm512_setr_epi32(0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
    const __m512i high = _mm512_setr_epi32(8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    UNROLL
    for (int round = 0; round < 4; round++) {
        simd_f32 mixed[SIMD_LANES];
        UNROLL
        for (int i = 0; i < SIMD_LANES; i++) {
            mixed[i] = _mm512_permutex2var_ps(rows[i / 2], i % 2 ? high : low, rows[i / 2 + 8]);
        }
        UNROLL
        for (int i = 0; i < SIMD_LANES; i++) {
            rows[i] = mixed[i];
        }
    }
}

static ALWAYS_INLINE simd_f32 broadcast_pair(const float *pair) {
    double both = 0;
    memcpy(&both, pair, sizeof both);
    return _mm512_castpd_ps(_mm512_set1_pd(both));
}

static ALWAYS_INLINE simd_f32 double_even_lanes(simd_f32 value) {
    return _mm512_moveldup_ps(value);
}

static ALWAYS_INLINE simd_f32 double_odd_lanes(simd_f32 value) {
    return _mm512_movehdup_ps(value);
}

static ALWAYS_INLINE void transpose_pairs(simd_f32 *upper, simd_f32 *lower) {
    const simd_f32 first = *upper, second = *lower;
    *upper = _mm512_mask_moveldup_ps(first, 0xaaaa, second);
    *lower = _mm512_mask_movehdup_ps(second, 0x5555, first);
}

#include "ops/matmul/configuration.h"

const matmul_kernels matmul_f32_avx512 = MATMUL_KERNELS;
