/* What the kernels share. They are written once, for elements of the type `real`. Before it includes them,
 * the file for one type and instruction set includes its vector vocabulary, and defines:
 *
 *     real, simd_real    an element, and a vector of them
 *     TILE_VECTORS       the width of a tile
 *     multiply_add       fused where the processor can
 *     transpose_square   of SIMD_LANES vectors, in place
 *     broadcast_pair     two elements, over and over
 *     double_even_lanes  a b c d -> a a c c
 *     double_odd_lanes   a b c d -> b b d d
 *     transpose_pairs    a b c d, A B C D -> a A c C, b B d D, in place */
#pragma once

#include "ops/matmul/kernels.h"

/* For offsets. */
#define LANES ((int64_t)SIMD_LANES)

enum { LINE_ELEMENTS = CACHE_LINE / sizeof(real), IS_DOUBLE = sizeof(real) == sizeof(double) };

static ALWAYS_INLINE real real_of(matmul_scalar scalar) {
    return IS_DOUBLE ? (real)scalar.f64 : scalar.f32;
}

/* Masks are slow on some processors, so whole vectors go without. */
static ALWAYS_INLINE simd_real load_lanes(const real *elements, int count) {
    return __builtin_expect(count == SIMD_LANES, 1) ? simd_load(elements) : simd_load_first(elements, count);
}

static ALWAYS_INLINE void store_lanes(real *elements, simd_real value, int count) {
    if (__builtin_expect(count == SIMD_LANES, 1)) {
        simd_store(elements, value);
    } else {
        simd_store_first(elements, value, count);
    }
}

static ALWAYS_INLINE void prefetch_to_l2(const real *address) {
    __builtin_prefetch(address, 0, 2);
}

/* Keeps the sum in its register. Given the choice, gcc overwrites a factor instead, and ends up spilling. */
static ALWAYS_INLINE simd_real multiply_add_in_place(simd_real a, simd_real b, simd_real sum) {
#if defined(__FMA__) && !defined(RIDGE_EMULATE_AVX512)
    if (IS_DOUBLE) {
        __asm__("vfmadd231pd %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    } else {
        __asm__("vfmadd231ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
    }
    return sum;
#else
    return multiply_add(a, b, sum);
#endif
}

/* A zero of its own. The compiler would make one and copy it, and copies are not always free. */
static ALWAYS_INLINE simd_real fresh_zero(void) {
#if defined(__FMA__) && !defined(RIDGE_EMULATE_AVX512)
    simd_real zero;
    __asm__ volatile("vxorps %x0, %x0, %x0" : "=v"(zero));
    return zero;
#else
    return simd_broadcast(0);
#endif
}
