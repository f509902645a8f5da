/* Products of bytes on x86 without VNNI: BY_PAIRS in bytes.h. INTRINSIC(name) is for the width of the
 * vectors. */
#pragma once

#include "ops/linear/stored.h"

#define BYTE_PRODUCTS BY_PAIRS

/* In assembly, or gcc does all the multiplications first, and spills their products. */
static ALWAYS_INLINE simd_f32 accumulate(ridge_storage storage, simd_f32 x, simd_f32 weights, simd_f32 sums) {
#ifdef RIDGE_EMULATE_AVX512
    return (simd_f32)(storage == RIDGE_STORAGE_INT8
                          ? INTRINSIC(add_epi32)((integers)sums,
                                                 INTRINSIC(madd_epi16)((integers)weights, (integers)x))
                          : INTRINSIC(add_epi16)((integers)sums,
                                                 INTRINSIC(maddubs_epi16)((integers)weights, (integers)x)));
#else
    simd_f32 products;
    if (storage == RIDGE_STORAGE_INT8) {
        __asm__("vpmaddwd %3, %2, %1; vpaddd %1, %0, %0"
                : "+v"(sums), "=&v"(products)
                : "v"(weights), "v"(x));
    } else {
        __asm__("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                : "+v"(sums), "=&v"(products)
                : "v"(weights), "v"(x));
    }
    return sums;
#endif
}

static ALWAYS_INLINE simd_f32 add_pairs(simd_f32 sums) {
    return (simd_f32)INTRINSIC(madd_epi16)((integers)sums, INTRINSIC(set1_epi16)(1));
}

#include "ops/linear/bytes.h"
