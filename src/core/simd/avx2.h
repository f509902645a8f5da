/* The vector vocabulary that kernels are written in, on AVX2. Its siblings have the same names. */
#pragma once

#include "core/base.h"

#include <immintrin.h>

enum { SIMD_LANES = 8 };
typedef __m256 simd_f32;

static ALWAYS_INLINE simd_f32 simd_broadcast(float value) {
    return _mm256_set1_ps(value);
}

static ALWAYS_INLINE simd_f32 simd_load(const void *floats) {
    return _mm256_loadu_ps(floats);
}

static ALWAYS_INLINE void simd_store(void *floats, simd_f32 value) {
    _mm256_storeu_ps(floats, value);
}

static ALWAYS_INLINE __m256i first_lanes(int count) {
    static const _Alignas(CACHE_LINE)
        int32_t ones_then_zeros[2 * SIMD_LANES] = {-1, -1, -1, -1, -1, -1, -1, -1};
    return _mm256_loadu_si256((const __m256i *)(ones_then_zeros + SIMD_LANES - count));
}

/* These two touch only the first `count` floats; the other lanes load as zero. */
static ALWAYS_INLINE simd_f32 simd_load_first(const void *floats, int count) {
    return _mm256_maskload_ps(floats, first_lanes(count));
}

static ALWAYS_INLINE void simd_store_first(void *floats, simd_f32 value, int count) {
    _mm256_maskstore_ps(floats, first_lanes(count), value);
}

static ALWAYS_INLINE simd_f32 simd_load_halves(const void *halves) {
    return _mm256_cvtph_ps(_mm_loadu_si128(halves));
}

/* Rounds to nearest, ties to even. */
static ALWAYS_INLINE void simd_store_halves(void *halves, simd_f32 value) {
    _mm_storeu_si128(halves, _mm256_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

/* These two move 16-bit numbers to and from the upper halves of the lanes, which is where a bfloat16 belongs.
 */
static ALWAYS_INLINE simd_f32 simd_load_upper(const void *shorts) {
    return _mm256_castsi256_ps(_mm256_slli_epi32(_mm256_cvtepu16_epi32(_mm_loadu_si128(shorts)), 16));
}

static ALWAYS_INLINE void simd_store_upper(void *shorts, simd_f32 value) {
    __m256i lowered = _mm256_srli_epi32(_mm256_castps_si256(value), 16);
    _mm_storeu_si128(shorts,
                     _mm_packus_epi32(_mm256_castsi256_si128(lowered), _mm256_extracti128_si256(lowered, 1)));
}

static ALWAYS_INLINE simd_f32 simd_add(simd_f32 a, simd_f32 b) {
    return _mm256_add_ps(a, b);
}

static ALWAYS_INLINE simd_f32 simd_subtract(simd_f32 a, simd_f32 b) {
    return _mm256_sub_ps(a, b);
}

static ALWAYS_INLINE simd_f32 simd_multiply(simd_f32 a, simd_f32 b) {
    return _mm256_mul_ps(a, b);
}

/* a * b + c, rounded once. */
static ALWAYS_INLINE simd_f32 simd_fma(simd_f32 a, simd_f32 b, simd_f32 c) {
    return _mm256_fmadd_ps(a, b, c);
}

/* Minima and maxima keep a NaN in `b`. They are unspecified for one in `a`, and for the sign of a zero. */
static ALWAYS_INLINE simd_f32 simd_min(simd_f32 a, simd_f32 b) {
    return _mm256_min_ps(a, b);
}

static ALWAYS_INLINE simd_f32 simd_max(simd_f32 a, simd_f32 b) {
    return _mm256_max_ps(a, b);
}

static ALWAYS_INLINE float simd_reduce_min(simd_f32 value) {
    __m128 four = _mm_min_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
    __m128 two = _mm_min_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_min_ss(two, _mm_movehdup_ps(two)));
}

static ALWAYS_INLINE float simd_reduce_max(simd_f32 value) {
    __m128 four = _mm_max_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
    __m128 two = _mm_max_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_max_ss(two, _mm_movehdup_ps(two)));
}

static ALWAYS_INLINE float simd_reduce_add(simd_f32 value) {
    __m128 four = _mm_add_ps(_mm256_castps256_ps128(value), _mm256_extractf128_ps(value, 1));
    __m128 two = _mm_add_ps(four, _mm_movehl_ps(four, four));
    return _mm_cvtss_f32(_mm_add_ss(two, _mm_movehdup_ps(two)));
}
