#include "ops/linear/avx2.h"

#include "ops/linear/stored.h"

#define BYTE_PRODUCTS BY_MIXED_DOTS

/* In assembly for the reason that multiply_add_in_place is. */
static ALWAYS_INLINE simd_f32 accumulate(ridge_storage storage, simd_f32 x, simd_f32 weights, simd_f32 sums) {
    __asm__("%{vex%} vpdpbusd %2, %1, %0" : "+x"(sums) : "x"(weights), "x"(x));
    return sums;
}

#include "ops/linear/bytes.h"

const linear_kernels linear_bytes_avx2vnni = BYTE_KERNELS;
