/* The vector vocabulary of avx2.h, for doubles. A file includes one or the other. */
#pragma once

#include "core/base.h"

#include <immintrin.h>

enum { SIMD_LANES = 4 };
typedef __m256d simd_f64;

static ALWAYS_INLINE simd_f64 simd_broadcast(double value) {
    return _mm256_set1_pd(value);
}

static ALWAYS_INLINE simd_f64 simd_load(const void *doubles) {
    return _mm256_loadu_pd(doubles);
}

static ALWAYS_INLINE void simd_store(void *doubles, simd_f64 value) {
    _mm256_storeu_pd(doubles, value);
}

static ALWAYS_INLINE simd_f64 simd_add(simd_f64 a, simd_f64 b) {
    return _mm256_add_pd(a, b);
}

static ALWAYS_INLINE simd_f64 simd_multiply(simd_f64 a, simd_f64 b) {
    return _mm256_mul_pd(a, b);
}

static ALWAYS_INLINE simd_f64 simd_fma(simd_f64 a, simd_f64 b, simd_f64 c) {
    return _mm256_fmadd_pd(a, b, c);
}

static ALWAYS_INLINE __m256i first_lanes(int count) {
    static const _Alignas(CACHE_LINE) int64_t ones_then_zeros[2 * SIMD_LANES] = {-1, -1, -1, -1};
    return _mm256_loadu_si256((const __m256i *)(ones_then_zeros + SIMD_LANES - count));
}

static ALWAYS_INLINE simd_f64 simd_load_first(const void *doubles, int count) {
    return _mm256_maskload_pd(doubles, first_lanes(count));
}

static ALWAYS_INLINE void simd_store_first(void *doubles, simd_f64 value, int count) {
    _mm256_maskstore_pd(doubles, first_lanes(count), value);
}

static ALWAYS_INLINE double simd_reduce_add(simd_f64 value) {
    __m128d two = _mm_add_pd(_mm256_castpd256_pd128(value), _mm256_extractf128_pd(value, 1));
    return _mm_cvtsd_f64(_mm_add_sd(two, _mm_unpackhi_pd(two, two)));
}
