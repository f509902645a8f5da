/* What the kernels share. Before it includes them, an instruction set's file includes its vector vocabulary
 * and defines:
 *
 *     TILE_VECTORS       the width of a tile
 *     multiply_add       fused where the processor can
 *     transpose_square   of SIMD_LANES vectors, in place
 *     broadcast_pair     two floats, over and over
 *     double_even_lanes  a b c d -> a a c c
 *     double_odd_lanes   a b c d -> b b d d
 *     transpose_pairs    a b c d, A B C D -> a A c C, b B d D, in place */
#pragma once

#include "ops/matmul/kernels.h"

/* For offsets. */
#define LANES ((int64_t)SIMD_LANES)

/* Masks are slow on some processors, so whole vectors go without. */
static ALWAYS_INLINE simd_f32 load_lanes(const float *floats, int count) {
    return __builtin_expect(count == SIMD_LANES, 1) ? simd_load(floats) : simd_load_first(floats, count);
}

static ALWAYS_INLINE void store_lanes(float *floats, simd_f32 value, int count) {
    if (__builtin_expect(count == SIMD_LANES, 1)) {
        simd_store(floats, value);
    } else {
        simd_store_first(floats, value, count);
    }
}

static ALWAYS_INLINE void prefetch_to_l2(const float *address) {
    __builtin_prefetch(address, 0, 2);
}

/* Keeps the sum in its register. Given the choice, gcc overwrites a factor instead, and ends up spilling. */
static ALWAYS_INLINE simd_f32 multiply_add_in_place(simd_f32 a, simd_f32 b, simd_f32 sum) {
#if defined(__FMA__) && !defined(RIDGE_EMULATE_AVX512)
    __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    return sum;
#else
    return multiply_add(a, b, sum);
#endif
}

/* A zero of its own. The compiler would make one and copy it, and copies are not always free. */
static ALWAYS_INLINE simd_f32 fresh_zero(void) {
#if defined(__FMA__) && !defined(RIDGE_EMULATE_AVX512)
    simd_f32 zero;
    __asm__ volatile("vxorps %x0, %x0, %x0" : "=v"(zero));
    return zero;
#else
    return simd_broadcast(0);
#endif
}
