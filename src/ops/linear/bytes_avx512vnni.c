#include "ops/linear/avx512.h"

#include "ops/linear/stored.h"

#define BYTE_PRODUCTS BY_MIXED_DOTS

/* In assembly for the reason that multiply_add_in_place is. */
static ALWAYS_INLINE simd_f32 accumulate(ridge_storage storage, simd_f32 x, simd_f32 weights, simd_f32 sums) {
#ifdef RIDGE_EMULATE_AVX512
    return (simd_f32)_mm512_dpbusd_epi32((__m512i)sums, (__m512i)weights, (__m512i)x);
#else
    __asm__("vpdpbusd %2, %1, %0" : "+v"(sums) : "v"(weights), "v"(x));
    return sums;
#endif
}

#include "ops/linear/bytes.h"

const linear_kernels linear_bytes_avx512vnni = BYTE_KERNELS;
