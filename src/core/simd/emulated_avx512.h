/* AVX-512 on SIMDe, for tests on processors that lack it. What is added here SIMDe has not, or has in a form
 * that touches masked-off memory. */
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#include <simde/x86/avx512.h>
#include <stdint.h>
#include <string.h>

static inline void copy_lanes(void *to, const void *from, uint64_t mask, int lanes, size_t size) {
    for (int lane = 0; lane < lanes; lane++) {
        if (mask >> lane & 1) {
            memcpy((char *)to + lane * size, (const char *)from + lane * size, size);
        }
    }
}

#define EMULATE_MASKED_LOAD(type, size, mask, from)                                                          \
    __extension__({                                                                                          \
        type loaded_ = {0};                                                                                  \
        copy_lanes(&loaded_, from, mask, sizeof loaded_ / (size), size);                                     \
        loaded_;                                                                                             \
    })
#define EMULATE_MASKED_STORE(size, to, mask, value)                                                          \
    __extension__({                                                                                          \
        __typeof__(value) stored_ = (value);                                                                 \
        copy_lanes(to, &stored_, mask, sizeof stored_ / (size), size);                                       \
    })

#undef _mm_maskz_loadu_epi8
#define _mm_maskz_loadu_epi8(mask, from) EMULATE_MASKED_LOAD(__m128i, 1, mask, from)
#undef _mm256_maskz_loadu_epi16
#undef _mm512_maskz_loadu_ps
#undef _mm512_mask_storeu_ps
#undef _mm512_maskz_loadu_pd
#undef _mm512_mask_storeu_pd
#define _mm512_maskz_loadu_pd(mask, from) EMULATE_MASKED_LOAD(__m512d, 8, mask, from)
#define _mm512_mask_storeu_pd(to, mask, value) EMULATE_MASKED_STORE(8, to, mask, value)
#define _mm256_maskz_loadu_epi16(mask, from) EMULATE_MASKED_LOAD(__m256i, 2, mask, from)
#define _mm512_maskz_loadu_ps(mask, from) EMULATE_MASKED_LOAD(__m512, 4, mask, from)
#define _mm512_mask_storeu_ps(to, mask, value) EMULATE_MASKED_STORE(4, to, mask, value)

typedef uint8_t emulated_bytes __attribute__((vector_size(16)));
typedef uint16_t emulated_shorts __attribute__((vector_size(32)));
typedef int32_t emulated_words __attribute__((vector_size(64)));
typedef uint32_t emulated_eight_words __attribute__((vector_size(32)));
typedef uint64_t emulated_longs __attribute__((vector_size(64)));

#define _mm512_cvtepu32_epi64(words)                                                                         \
    ((__m512i) __builtin_convertvector((emulated_eight_words)(words), emulated_longs))
#define _mm512_cvtepi32_epi8(words)                                                                          \
    ((__m128i) __builtin_convertvector((emulated_words)(words), emulated_bytes))
#define _mm512_cvtepi32_epi16(words)                                                                         \
    ((__m256i) __builtin_convertvector((emulated_words)(words), emulated_shorts))
#undef _mm512_cvtepu16_epi32
#define _mm512_cvtepu16_epi32(shorts)                                                                        \
    ((__m512i) __builtin_convertvector((emulated_shorts)(shorts), emulated_words))
#define _mm512_cvtps_ph(floats, rounding)                                                                    \
    _mm256_set_m128i(_mm256_cvtps_ph(simde_mm512_extractf32x8_ps(floats, 1), rounding),                      \
                     _mm256_cvtps_ph(_mm512_castps512_ps256(floats), rounding))
#define _mm512_cvtepu8_epi32(bytes)                                                                          \
    ((__m512i) __builtin_convertvector((emulated_bytes)(bytes), emulated_words))
#define _mm512_moveldup_ps(pairs) _mm512_shuffle_ps(pairs, pairs, _MM_SHUFFLE(2, 2, 0, 0))
#define _mm512_movehdup_ps(pairs) _mm512_shuffle_ps(pairs, pairs, _MM_SHUFFLE(3, 3, 1, 1))
#define _mm512_mask_moveldup_ps(kept, mask, pairs) _mm512_mask_mov_ps(kept, mask, _mm512_moveldup_ps(pairs))
#define _mm512_mask_movehdup_ps(kept, mask, pairs) _mm512_mask_mov_ps(kept, mask, _mm512_movehdup_ps(pairs))
#define _mm512_stream_ps(to, value) _mm512_store_ps(to, value)
#define _mm512_movedup_pd(pairs) _mm512_unpacklo_pd(pairs, pairs)
#define _mm512_reduce_add_ps(value) EMULATE_SUM(__m512, value)
#define _mm512_reduce_add_pd(value) EMULATE_SUM(__m512d, value)

/* By halves, as the real ones add. */
#define EMULATE_SUM(type, value)                                                                             \
    __extension__({                                                                                          \
        type lanes_ = (value);                                                                               \
        for (size_t half_ = sizeof lanes_ / sizeof lanes_[0] / 2; half_ > 0; half_ /= 2) {                   \
            for (size_t lane_ = 0; lane_ < half_; lane_++) {                                                 \
                lanes_[lane_] += lanes_[lane_ + half_];                                                      \
            }                                                                                                \
        }                                                                                                    \
        lanes_[0];                                                                                           \
    })
