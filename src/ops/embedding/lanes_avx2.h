/* What resolve_vectors.h needs, on AVX2. */
#pragma once

#include "core/simd/avx2.h"

typedef uint32_t lanes_u32 __attribute__((vector_size(32)));

/* For each mask of eight lanes, the numbers of its set lanes in order, four bits each. */
#define LANE_IF_SET(mask, lane)                                                                              \
    (((mask) >> (lane)&1U) * (lane) << 4 * __builtin_popcount((mask) & ((1U << (lane)) - 1)))
#define SET_LANES(mask)                                                                                      \
    (LANE_IF_SET(mask, 1) | LANE_IF_SET(mask, 2) | LANE_IF_SET(mask, 3) | LANE_IF_SET(mask, 4) |             \
     LANE_IF_SET(mask, 5) | LANE_IF_SET(mask, 6) | LANE_IF_SET(mask, 7))
#define SET_LANES_4(mask) SET_LANES(mask), SET_LANES((mask) + 1), SET_LANES((mask) + 2), SET_LANES((mask) + 3)
#define SET_LANES_16(mask)                                                                                   \
    SET_LANES_4(mask), SET_LANES_4((mask) + 4), SET_LANES_4((mask) + 8), SET_LANES_4((mask) + 12)
#define SET_LANES_64(mask)                                                                                   \
    SET_LANES_16(mask), SET_LANES_16((mask) + 16), SET_LANES_16((mask) + 32), SET_LANES_16((mask) + 48)
static const uint32_t set_lanes[256] = {SET_LANES_64(0), SET_LANES_64(64), SET_LANES_64(128),
                                        SET_LANES_64(192)};

static ALWAYS_INLINE lanes_u32 compress(lanes_u32 values, unsigned mask) {
    lanes_u32 order = ((lanes_u32){0} + set_lanes[mask]) >> (lanes_u32){0, 4, 8, 12, 16, 20, 24, 28};
    return (lanes_u32)_mm256_permutevar8x32_epi32((__m256i)values, (__m256i)order);
}

static ALWAYS_INLINE unsigned sign_bits(lanes_u32 values) {
    return (unsigned)_mm256_movemask_ps((__m256)values);
}

static ALWAYS_INLINE lanes_u32 halves(simd_f32 front, simd_f32 back, bool upper) {
    __m256 picked = upper ? _mm256_shuffle_ps(front, back, _MM_SHUFFLE(3, 1, 3, 1))
                          : _mm256_shuffle_ps(front, back, _MM_SHUFFLE(2, 0, 2, 0));
    return (lanes_u32)_mm256_permute4x64_epi64((__m256i)picked, _MM_SHUFFLE(3, 1, 2, 0));
}

static ALWAYS_INLINE lanes_u32 count_bits(lanes_u32 values, lanes_u32 signs) {
    __m256i of_nibble =
        _mm256_broadcastsi128_si256(_mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4));
    __m256i of_bytes = _mm256_add_epi8(_mm256_shuffle_epi8(of_nibble, (__m256i)(values & 0x0f0f0f0f)),
                                       _mm256_shuffle_epi8(of_nibble, (__m256i)(values >> 4 & 0x0f0f0f0f)));
    return (lanes_u32)_mm256_madd_epi16(_mm256_maddubs_epi16(of_bytes, (__m256i)signs), _mm256_set1_epi16(1));
}

static ALWAYS_INLINE void store_addresses(const uint8_t **addresses, const uint32_t *rows,
                                          const uint8_t *base, int64_t row_bytes) {
    __m256i offsets = _mm256_mul_epu32(_mm256_cvtepu32_epi64(_mm_loadu_si128((const void *)rows)),
                                       _mm256_set1_epi64x(row_bytes));
    _mm256_storeu_si256((void *)addresses, _mm256_add_epi64(offsets, _mm256_set1_epi64x((intptr_t)base)));
}
