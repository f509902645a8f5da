#include "ops/linear/portable.h"

#include "ops/linear/stored.h"

#define BYTE_PRODUCTS BY_SIGNED_DOTS

/* No code of x is -128, so the sum of two products fits in a short. */
static ALWAYS_INLINE simd_f32 accumulate(ridge_storage storage, simd_f32 x, simd_f32 weights, simd_f32 sums) {
    typedef int16_t shorts __attribute__((vector_size(sizeof(simd_f32))));
    typedef uint16_t unsigned_shorts __attribute__((vector_size(sizeof(simd_f32))));
    const shorts even =
        ((shorts)((unsigned_shorts)x << 8) >> 8) * ((shorts)((unsigned_shorts)weights << 8) >> 8);
    const simd_i32 pairs = (simd_i32)(even + ((shorts)x >> 8) * ((shorts)weights >> 8));
    return (simd_f32)((simd_i32)sums + ((simd_i32)((simd_u32)pairs << 16) >> 16) + (pairs >> 16));
}

#include "ops/linear/bytes.h"

const linear_kernels linear_bytes_portable = BYTE_KERNELS;
