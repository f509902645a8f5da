#include "ops/linear/neon.h"

#include "ops/linear/stored.h"

#define BYTE_PRODUCTS BY_SIGNED_DOTS

/* No code of x is -128, so the sum of two products fits in a short. */
static ALWAYS_INLINE simd_f32 accumulate(ridge_storage storage, simd_f32 x, simd_f32 weights, simd_f32 sums) {
    const int8x16_t left = (int8x16_t)weights, right = (int8x16_t)x;
    const int16x8_t pairs =
        vpaddq_s16(vmull_s8(vget_low_s8(left), vget_low_s8(right)), vmull_high_s8(left, right));
    return (simd_f32)vpadalq_s16((int32x4_t)sums, pairs);
}

#include "ops/linear/bytes.h"

const linear_kernels linear_bytes_neon = BYTE_KERNELS;
