#include "ops/linear/neon.h"

#include "ops/linear/stored.h"

#define BYTE_PRODUCTS BY_SIGNED_DOTS

static ALWAYS_INLINE simd_f32 accumulate(ridge_storage storage, simd_f32 x, simd_f32 weights, simd_f32 sums) {
    return (simd_f32)vdotq_s32((int32x4_t)sums, (int8x16_t)weights, (int8x16_t)x);
}

#include "ops/linear/bytes.h"

const linear_kernels linear_bytes_neondot = BYTE_KERNELS;
