#include "core/simd/portable.h"

typedef float real;
typedef simd_f32 simd_real;

/* For 16 registers. */
enum { TILE_VECTORS = 2 };

/* Rounded twice: the processors that run this have no fused multiply-add, and emulating one is slow. */
static ALWAYS_INLINE simd_f32 multiply_add(simd_f32 a, simd_f32 b, simd_f32 c) {
    return simd_add(simd_multiply(a, b), c);
}

static ALWAYS_INLINE void transpose_square(simd_f32 rows[SIMD_LANES]) {
    const simd_f32 first = rows[0], second = rows[1], third = rows[2], fourth = rows[3];
    UNROLL
    for (int i = 0; i < SIMD_LANES; i++) {
        rows[i] = (simd_f32){first[i], second[i], third[i], fourth[i]};
    }
}

static ALWAYS_INLINE simd_f32 broadcast_pair(const float *pair) {
    return (simd_f32){pair[0], pair[1], pair[0], pair[1]};
}

static ALWAYS_INLINE simd_f32 double_even_lanes(simd_f32 value) {
    return (simd_f32){value[0], value[0], value[2], value[2]};
}

static ALWAYS_INLINE simd_f32 double_odd_lanes(simd_f32 value) {
    return (simd_f32){value[1], value[1], value[3], value[3]};
}

static ALWAYS_INLINE void transpose_pairs(simd_f32 *upper, simd_f32 *lower) {
    const simd_f32 first = *upper, second = *lower;
    *upper = (simd_f32){first[0], second[0], first[2], second[2]};
    *lower = (simd_f32){first[1], second[1], first[3], second[3]};
}

#include "ops/matmul/configuration.h"

const matmul_kernels matmul_f32_portable = MATMUL_KERNELS;
