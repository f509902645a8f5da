/* The vector vocabulary of portable.h, for doubles. A file includes one or the other. */
#pragma once

#include "core/base.h"

#include <string.h>

enum { SIMD_LANES = 2 };
typedef double simd_f64 __attribute__((vector_size(SIMD_LANES * sizeof(double))));

static ALWAYS_INLINE simd_f64 simd_broadcast(double value) {
    return (simd_f64){value, value};
}

static ALWAYS_INLINE simd_f64 simd_load_first(const void *doubles, int count) {
    simd_f64 value = {0};
    memcpy(&value, doubles, count == SIMD_LANES ? sizeof value : count ? sizeof(double) : 0);
    return value;
}

static ALWAYS_INLINE void simd_store_first(void *doubles, simd_f64 value, int count) {
    memcpy(doubles, &value, count == SIMD_LANES ? sizeof value : count ? sizeof(double) : 0);
}

static ALWAYS_INLINE simd_f64 simd_load(const void *doubles) {
    return simd_load_first(doubles, SIMD_LANES);
}

static ALWAYS_INLINE void simd_store(void *doubles, simd_f64 value) {
    simd_store_first(doubles, value, SIMD_LANES);
}

static ALWAYS_INLINE simd_f64 simd_add(simd_f64 a, simd_f64 b) {
    return a + b;
}

static ALWAYS_INLINE simd_f64 simd_multiply(simd_f64 a, simd_f64 b) {
    return a * b;
}

static ALWAYS_INLINE double simd_reduce_add(simd_f64 value) {
    return value[0] + value[1];
}
