/* The vector vocabulary of avx512.h, for doubles. A file includes one or the other. */
#pragma once

#include "core/base.h"

#ifdef RIDGE_EMULATE_AVX512
#include "emulated_avx512.h"
#else
#include <immintrin.h>
#endif

enum { SIMD_LANES = 8 };
typedef __m512d simd_f64;

static ALWAYS_INLINE simd_f64 simd_broadcast(double value) {
    return _mm512_set1_pd(value);
}

static ALWAYS_INLINE simd_f64 simd_load(const void *doubles) {
    return _mm512_loadu_pd(doubles);
}

static ALWAYS_INLINE void simd_store(void *doubles, simd_f64 value) {
    _mm512_storeu_pd(doubles, value);
}

static ALWAYS_INLINE simd_f64 simd_add(simd_f64 a, simd_f64 b) {
    return _mm512_add_pd(a, b);
}

static ALWAYS_INLINE simd_f64 simd_multiply(simd_f64 a, simd_f64 b) {
    return _mm512_mul_pd(a, b);
}

static ALWAYS_INLINE simd_f64 simd_fma(simd_f64 a, simd_f64 b, simd_f64 c) {
    return _mm512_fmadd_pd(a, b, c);
}

static ALWAYS_INLINE __mmask8 first_lanes(int count) {
    return (__mmask8)((1U << count) - 1);
}

static ALWAYS_INLINE simd_f64 simd_load_first(const void *doubles, int count) {
    return _mm512_maskz_loadu_pd(first_lanes(count), doubles);
}

static ALWAYS_INLINE void simd_store_first(void *doubles, simd_f64 value, int count) {
    _mm512_mask_storeu_pd(doubles, first_lanes(count), value);
}

static ALWAYS_INLINE double simd_reduce_add(simd_f64 value) {
    return _mm512_reduce_add_pd(value);
}
