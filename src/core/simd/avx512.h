/* The vector vocabulary of avx2.h, on AVX-512. */
#pragma once

#include "core/base.h"

#ifdef RIDGE_EMULATE_AVX512
#include "emulated_avx512.h"
#else
#include <immintrin.h>
#endif

enum { SIMD_LANES = 16 };
typedef __m512 simd_f32;

static ALWAYS_INLINE simd_f32 simd_broadcast(float value) {
    return _mm512_set1_ps(value);
}

static ALWAYS_INLINE simd_f32 simd_load(const void *floats) {
    return _mm512_loadu_ps(floats);
}

static ALWAYS_INLINE void simd_store(void *floats, simd_f32 value) {
    _mm512_storeu_ps(floats, value);
}

static ALWAYS_INLINE __mmask16 first_lanes(int count) {
    return (__mmask16)((1U << count) - 1);
}

static ALWAYS_INLINE simd_f32 simd_load_first(const void *floats, int count) {
    return _mm512_maskz_loadu_ps(first_lanes(count), floats);
}

static ALWAYS_INLINE void simd_store_first(void *floats, simd_f32 value, int count) {
    _mm512_mask_storeu_ps(floats, first_lanes(count), value);
}

static ALWAYS_INLINE simd_f32 simd_load_halves(const void *halves) {
    return _mm512_cvtph_ps(_mm256_loadu_si256(halves));
}

static ALWAYS_INLINE void simd_store_halves(void *halves, simd_f32 value) {
    _mm256_storeu_si256(halves, _mm512_cvtps_ph(value, _MM_FROUND_TO_NEAREST_INT));
}

static ALWAYS_INLINE simd_f32 simd_load_upper(const void *shorts) {
    return _mm512_castsi512_ps(_mm512_slli_epi32(_mm512_cvtepu16_epi32(_mm256_loadu_si256(shorts)), 16));
}

static ALWAYS_INLINE void simd_store_upper(void *shorts, simd_f32 value) {
    _mm256_storeu_si256(shorts, _mm512_cvtepi32_epi16(_mm512_srli_epi32(_mm512_castps_si512(value), 16)));
}

static ALWAYS_INLINE simd_f32 simd_add(simd_f32 a, simd_f32 b) {
    return _mm512_add_ps(a, b);
}

static ALWAYS_INLINE simd_f32 simd_subtract(simd_f32 a, simd_f32 b) {
    return _mm512_sub_ps(a, b);
}

static ALWAYS_INLINE simd_f32 simd_multiply(simd_f32 a, simd_f32 b) {
    return _mm512_mul_ps(a, b);
}

static ALWAYS_INLINE simd_f32 simd_fma(simd_f32 a, simd_f32 b, simd_f32 c) {
    return _mm512_fmadd_ps(a, b, c);
}

static ALWAYS_INLINE simd_f32 simd_min(simd_f32 a, simd_f32 b) {
    return _mm512_min_ps(a, b);
}

static ALWAYS_INLINE simd_f32 simd_max(simd_f32 a, simd_f32 b) {
    return _mm512_max_ps(a, b);
}

static ALWAYS_INLINE float simd_reduce_min(simd_f32 value) {
    return _mm512_reduce_min_ps(value);
}

static ALWAYS_INLINE float simd_reduce_max(simd_f32 value) {
    return _mm512_reduce_max_ps(value);
}

static ALWAYS_INLINE float simd_reduce_add(simd_f32 value) {
    return _mm512_reduce_add_ps(value);
}
