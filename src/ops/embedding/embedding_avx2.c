#include "ops/embedding/lanes_avx2.h"
#include "ops/embedding/resolve_vectors.h"
#include "ops/embedding/row.h"

/* With the scale, the bias and three constants, eight sums leave three of the sixteen registers free. */
enum { TILE_VECTORS = 8 };

static ALWAYS_INLINE void load_scale_and_bias(bool is_half, const uint8_t *affine_bytes, simd_f32 *scale,
                                              simd_f32 *bias) {
    if (!is_half) {
        *scale = simd_broadcast(float_from_bits(load_u32(affine_bytes)));
        *bias = simd_broadcast(float_from_bits(load_u32(affine_bytes + 4)));
        return;
    }
    simd_f32 pairs = _mm256_cvtph_ps(_mm_set1_epi32((int)load_u32(affine_bytes)));
    *scale = _mm256_moveldup_ps(pairs);
    *bias = _mm256_movehdup_ps(pairs);
}

/* Broadcasting from memory takes no arithmetic unit, and a shift by lane then puts each code in place. */
static ALWAYS_INLINE simd_f32 load_codes(int32_t bits, const uint8_t *codes, int count, int quarter) {
    if (bits == 2) {
        /* Two vectors share a word. */
        const int half = quarter >= 0 ? quarter % 2 : 0, first = 16 * half;
        const uint32_t word =
            quarter >= 0 ? load_u32(codes - 2 * half) : (uint32_t)load_code_bytes(bits, codes, count);
        __m256i shifted = _mm256_srlv_epi32(_mm256_set1_epi32((int)word),
                                            _mm256_setr_epi32(first, first + 2, first + 4, first + 6,
                                                              first + 8, first + 10, first + 12, first + 14));
        /* This permute reads only a lane's two low bits, so it both masks and converts. */
        return _mm256_permutevar_ps(_mm256_setr_ps(0, 1, 2, 3, 0, 1, 2, 3), shifted);
    }
    /* At 4 bits, the lower lanes take the low halves of four bytes, and the upper lanes the high halves. */
    if (bits == 4 && quarter >= 0) {
        /* The compiler does this shift and mask once for all four quarters. */
        __m256i bytes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const void *)(codes - 4 * quarter)));
        __m256i halves = _mm256_and_si256(_mm256_srlv_epi32(bytes, _mm256_setr_epi32(0, 0, 0, 0, 4, 4, 4, 4)),
                                          _mm256_set1_epi8(15));
        int first = ~0xff | 4 * quarter; /* The three upper bytes ask for zeros. */
        __m256i picks =
            _mm256_setr_epi32(first, first + 1, first + 2, first + 3, first, first + 1, first + 2, first + 3);
        return _mm256_cvtepi32_ps(_mm256_shuffle_epi8(halves, picks));
    }
    if (bits == 4) {
        __m256i shifted = _mm256_srlv_epi32(_mm256_set1_epi32((int)load_code_bytes(bits, codes, count)),
                                            _mm256_setr_epi32(0, 8, 16, 24, 4, 12, 20, 28));
        return _mm256_cvtepi32_ps(_mm256_and_si256(shifted, _mm256_set1_epi32(15)));
    }
    if (bits == 8) {
        return _mm256_cvtepi32_ps(
            _mm256_cvtepu8_epi32(_mm_cvtsi64_si128((int64_t)load_code_bytes(bits, codes, count))));
    }
    /* Float16 has no masked load: whole pairs go by one, and an odd last value by itself. */
    __m128i pairs = _mm_maskload_epi32((const void *)codes, _mm256_castsi256_si128(first_lanes(count / 2)));
    uint16_t last;
    memcpy(&last, codes + 2 * (ptrdiff_t)(count - 1), sizeof last);
    __m128i at_last =
        _mm_cmpeq_epi16(_mm_set1_epi16((short)(count - 1)), _mm_setr_epi16(0, 1, 2, 3, 4, 5, 6, 7));
    return _mm256_cvtph_ps(_mm_blendv_epi8(pairs, _mm_set1_epi16((short)last), at_last));
}

static ALWAYS_INLINE simd_f32 to_column_order(int32_t bits, simd_f32 lanes) {
    return bits == 4 ? _mm256_permutevar8x32_ps(lanes, _mm256_setr_epi32(0, 4, 1, 5, 2, 6, 3, 7)) : lanes;
}

static ALWAYS_INLINE simd_f32 from_column_order(int32_t bits, simd_f32 columns) {
    return bits == 4 ? _mm256_permutevar8x32_ps(columns, _mm256_setr_epi32(0, 2, 4, 6, 1, 3, 5, 7)) : columns;
}

static ALWAYS_INLINE void store_codes(int32_t bits, simd_f32 codes, uint8_t *out) {
    __m256i rounded = _mm256_cvtps_epi32(codes);
    __m128i words = _mm_packs_epi32(_mm256_castsi256_si128(rounded), _mm256_extracti128_si256(rounded, 1));
    uint64_t packed = (uint64_t)_mm_cvtsi128_si64(_mm_packus_epi16(words, words));
    /* Closes the gaps between the bytes' codes in three steps. PEXT would too, but is slow before Zen 3. */
    if (bits < 8) {
        packed = (packed | packed >> (8 - bits)) & 0x00ff00ff00ff00ff;
        packed = (packed | packed >> (16 - 2 * bits)) & 0x0000ffff0000ffff;
        packed |= packed >> (32 - 4 * bits);
    }
    memcpy(out, &packed, (size_t)bits);
}

#include "ops/embedding/pipeline.h"
#include "ops/embedding/quantize_kernel.h"

bool embedding_pool_avx2(const bag_run *run, int64_t *unknown_count) {
    return pool_bags(run, unknown_count);
}

int64_t embedding_quantize_avx2(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                uint8_t *rows) {
    return quantize_rows(bits, dim, count, weights, rows);
}
