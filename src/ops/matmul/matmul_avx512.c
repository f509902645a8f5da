#include "core/simd/avx512.h"

#include <string.h>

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

static ALWAYS_INLINE void interleave(simd_f32 two[2]) {
    simd_f32 low = _mm512_unpacklo_ps(two[0], two[1]);
    two[1] = _mm512_unpackhi_ps(two[0], two[1]);
    two[0] = low;
}

static ALWAYS_INLINE simd_f32 add_pairs(const simd_f32 two[2]) {
    return simd_add(_mm512_shuffle_ps(two[0], two[1], 0x88), _mm512_shuffle_ps(two[0], two[1], 0xdd));
}

#include "ops/matmul/lanes.h"

#include "ops/matmul/strips.h"
#include "ops/matmul/transpose.h"
#include "ops/matmul/vectors.h"

const matmul_kernels matmul_kernels_avx512 = {SIMD_LANES,   PANEL_WIDTH,   multiply_tiles,
                                              multiply_row, multiply_dots, transpose};
