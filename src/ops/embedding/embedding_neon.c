#include "core/simd/neon.h"
#include "ops/embedding/resolve.h"
#include "ops/embedding/row.h"

enum { TILE_VECTORS = 8 };

static ALWAYS_INLINE int resolve_block(const index_block *block, ridge_dtype type, bool prefetch,
                                       block_marks *marks) {
    return resolve_scalar(block, type, prefetch, marks);
}

static ALWAYS_INLINE void load_scale_and_bias(bool is_half, const uint8_t *affine_bytes, simd_f32 *scale,
                                              simd_f32 *bias) {
    float32x2_t pair =
        !is_half ? vreinterpret_f32_u8(vld1_u8(affine_bytes))
                 : vget_low_f32(vcvt_f32_f16(vreinterpret_f16_u32(vdup_n_u32(load_u32(affine_bytes)))));
    *scale = vdupq_lane_f32(pair, 0);
    *bias = vdupq_lane_f32(pair, 1);
}

static ALWAYS_INLINE simd_f32 load_codes(int32_t bits, const uint8_t *codes, int count, int quarter) {
    if (bits == 16) {
        uint8_t halves[2 * SIMD_LANES] = {0};
        memcpy(halves, codes, 2 * (size_t)count);
        return simd_load_halves(halves);
    }
    /* A negative left shift is a right shift. */
    const int32x4_t shifts = {0, -bits, -2 * bits, -3 * bits};
    uint32x4_t shifted = vshlq_u32(vdupq_n_u32((uint32_t)load_code_bytes(bits, codes, count)), shifts);
    return vcvtq_f32_u32(vandq_u32(shifted, vdupq_n_u32((1U << bits) - 1)));
}

static ALWAYS_INLINE simd_f32 to_column_order(int32_t bits, simd_f32 lanes) {
    return lanes;
}

static ALWAYS_INLINE simd_f32 from_column_order(int32_t bits, simd_f32 columns) {
    return columns;
}

static ALWAYS_INLINE void store_codes(int32_t bits, simd_f32 codes, uint8_t *out) {
    const int32x4_t shifts = {0, bits, 2 * bits, 3 * bits};
    uint32_t packed = vaddvq_u32(vshlq_u32(vcvtnq_u32_f32(codes), shifts));
    memcpy(out, &packed, (size_t)bits / 2);
}

#include "ops/embedding/pipeline.h"
#include "ops/embedding/quantize_kernel.h"

bool embedding_pool_neon(const bag_run *run, int64_t *unknown_count) {
    return pool_bags(run, unknown_count);
}

int64_t embedding_quantize_neon(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                uint8_t *rows) {
    return quantize_rows(bits, dim, count, weights, rows);
}
