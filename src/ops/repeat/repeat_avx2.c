#include "core/simd/avx2.h"

enum { VECTOR_BYTES = 32 };
typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

static ALWAYS_INLINE void stream_vector(uint8_t *address, vector value) {
    _mm256_stream_si256((__m256i *)address, (__m256i)value);
}

static ALWAYS_INLINE vector shuffle_half(const uint8_t *half, vector indices) {
    __m256i both_lanes = _mm256_broadcastsi128_si256(_mm_loadu_si128((const __m128i *)half));
    return (vector)_mm256_shuffle_epi8(both_lanes, (__m256i)indices);
}

static ALWAYS_INLINE vector permute_bytes(const uint8_t *window, vector indices, bool words) {
    if (words) {
        return (vector)_mm256_permutevar8x32_epi32(_mm256_loadu_si256((const __m256i *)window),
                                                   _mm256_srli_epi32((__m256i)indices, 2));
    }
    /* A shuffle reaches 16 bytes and gives 0 where the index has its top bit set, as these sums arrange for
     * the indices of the other half. */
    return shuffle_half(window, indices + 0x70) | shuffle_half(window + 16, indices - 16);
}

#include "ops/repeat/spread_kernel.h"

void repeat_spread_avx2(const spread *job, uint8_t *output, bool streaming) {
    run_spread(job, output, streaming);
}
