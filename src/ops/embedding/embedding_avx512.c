#include "ops/embedding/lanes_avx512.h"
#include "ops/embedding/resolve_vectors.h"
#include "ops/embedding/row.h"

/* Rows of 256 then take one pass, which is faster than two when they come from memory. */
enum { TILE_VECTORS = 16 };

static ALWAYS_INLINE void load_scale_and_bias(bool is_half, const uint8_t *affine_bytes, simd_f32 *scale,
                                              simd_f32 *bias) {
    if (!is_half) {
        *scale = simd_broadcast(float_from_bits(load_u32(affine_bytes)));
        *bias = simd_broadcast(float_from_bits(load_u32(affine_bytes + 4)));
        return;
    }
    simd_f32 pairs = _mm512_cvtph_ps(_mm256_set1_epi32((int)load_u32(affine_bytes)));
    *scale = _mm512_moveldup_ps(pairs);
    *bias = _mm512_movehdup_ps(pairs);
}

/* A shift by lane puts each code in its lane's low bits. The permute reads only the low four, so it both
 * masks and converts. */
static ALWAYS_INLINE simd_f32 load_codes(int32_t bits, const uint8_t *codes, int count, int quarter) {
    if (bits == 2) {
        __m512i shifts = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30);
        return _mm512_permutexvar_ps(
            _mm512_srlv_epi32(_mm512_set1_epi32((int)load_code_bytes(bits, codes, count)), shifts),
            _mm512_setr_ps(0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3, 0, 1, 2, 3));
    }
    if (bits == 4) {
        /* Even lanes see the first eight codes, and odd lanes the last eight. */
        uint64_t packed = load_code_bytes(bits, codes, count);
        __m512i shifts = _mm512_setr_epi32(0, 0, 4, 4, 8, 8, 12, 12, 16, 16, 20, 20, 24, 24, 28, 28);
        return _mm512_permutexvar_ps(_mm512_srlv_epi32(_mm512_set1_epi64((long long)packed), shifts),
                                     _mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15));
    }
    if (bits == 8) {
        __m128i bytes = count == SIMD_LANES ? _mm_loadu_si128((const void *)codes)
                                            : _mm_maskz_loadu_epi8(first_lanes(count), codes);
        return _mm512_cvtepi32_ps(_mm512_cvtepu8_epi32(bytes));
    }
    return _mm512_cvtph_ps(_mm256_maskz_loadu_epi16(first_lanes(count), codes));
}

static ALWAYS_INLINE simd_f32 to_column_order(int32_t bits, simd_f32 lanes) {
    __m512i order = _mm512_setr_epi32(0, 2, 4, 6, 8, 10, 12, 14, 1, 3, 5, 7, 9, 11, 13, 15);
    return bits == 4 ? _mm512_permutexvar_ps(order, lanes) : lanes;
}

static ALWAYS_INLINE simd_f32 from_column_order(int32_t bits, simd_f32 columns) {
    __m512i order = _mm512_setr_epi32(0, 8, 1, 9, 2, 10, 3, 11, 4, 12, 5, 13, 6, 14, 7, 15);
    return bits == 4 ? _mm512_permutexvar_ps(order, columns) : columns;
}

static ALWAYS_INLINE void store_codes(int32_t bits, simd_f32 codes, uint8_t *out) {
    __m128i packed = _mm512_cvtepi32_epi8(_mm512_cvtps_epi32(codes));
    /* Each step joins neighbouring bytes as first + second * 2^width. */
    for (int width = bits; width < 8; width *= 2) {
        __m128i joined = _mm_maddubs_epi16(packed, _mm_set1_epi16((short)(1 | 1 << (8 + width))));
        packed = _mm_packus_epi16(joined, joined);
    }
    memcpy(out, &packed, 2 * (size_t)bits);
}

#include "ops/embedding/pipeline.h"
#include "ops/embedding/quantize_kernel.h"

bool embedding_pool_avx512(const bag_run *run, int64_t *unknown_count) {
    return pool_bags(run, unknown_count);
}

int64_t embedding_quantize_avx512(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                  uint8_t *rows) {
    return quantize_rows(bits, dim, count, weights, rows);
}
