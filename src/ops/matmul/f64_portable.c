#include "core/simd/portable_f64.h"

typedef double real;
typedef simd_f64 simd_real;

/* For 16 registers. */
enum { TILE_VECTORS = 2 };

/* Rounded twice, as in f32_portable.c. */
static ALWAYS_INLINE simd_f64 multiply_add(simd_f64 a, simd_f64 b, simd_f64 c) {
    return simd_add(simd_multiply(a, b), c);
}

static ALWAYS_INLINE simd_f64 broadcast_pair(const double *pair) {
    return simd_load(pair);
}

static ALWAYS_INLINE simd_f64 double_even_lanes(simd_f64 value) {
    return simd_broadcast(value[0]);
}

static ALWAYS_INLINE simd_f64 double_odd_lanes(simd_f64 value) {
    return simd_broadcast(value[1]);
}

static ALWAYS_INLINE void transpose_pairs(simd_f64 *upper, simd_f64 *lower) {
    const simd_f64 first = *upper, second = *lower;
    *upper = (simd_f64){first[0], second[0]};
    *lower = (simd_f64){first[1], second[1]};
}

static ALWAYS_INLINE void transpose_square(simd_f64 rows[SIMD_LANES]) {
    transpose_pairs(&rows[0], &rows[1]);
}

#include "ops/matmul/configuration.h"

const matmul_kernels matmul_f64_portable = MATMUL_KERNELS;
