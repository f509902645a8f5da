#include "core/simd/portable.h"
#include "ops/embedding/resolve.h"
#include "ops/embedding/row.h"

enum { TILE_VECTORS = 8 };

static ALWAYS_INLINE int resolve_block(const index_block *block, ridge_dtype type, bool prefetch,
                                       block_marks *marks) {
    return resolve_scalar(block, type, prefetch, marks);
}

static void load_scale_and_bias(bool is_half, const uint8_t *affine_bytes, simd_f32 *scale, simd_f32 *bias) {
    row_affine affine = load_affine(is_half, affine_bytes);
    *scale = simd_broadcast(affine.scale);
    *bias = simd_broadcast(affine.bias);
}

static inline simd_f32 load_codes(int32_t bits, const uint8_t *codes, int count, int quarter) {
    simd_f32 values = {0};
    for (int lane = 0; lane < count; lane++) {
        values[lane] = load_element(bits, codes, lane);
    }
    return values;
}

static ALWAYS_INLINE simd_f32 to_column_order(int32_t bits, simd_f32 lanes) {
    return lanes;
}

static ALWAYS_INLINE simd_f32 from_column_order(int32_t bits, simd_f32 columns) {
    return columns;
}

static ALWAYS_INLINE void store_codes(int32_t bits, simd_f32 codes, uint8_t *out) {
    /* Adding 2^23 leaves the rounded integer in a float's low bits. */
    simd_f32 rounded = codes + 0x1p23F;
    uint32_t packed = 0;
    for (int lane = 0; lane < SIMD_LANES; lane++) {
        packed |= (float_bits(rounded[lane]) & 0xff) << lane * bits;
    }
    memcpy(out, &packed, (size_t)bits / 2);
}

#include "ops/embedding/pipeline.h"
#include "ops/embedding/quantize_kernel.h"

bool embedding_pool_portable(const bag_run *run, int64_t *unknown_count) {
    return pool_bags(run, unknown_count);
}

int64_t embedding_quantize_portable(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                    uint8_t *rows) {
    return quantize_rows(bits, dim, count, weights, rows);
}
