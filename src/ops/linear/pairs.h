/* Products of bytes on x86 without VNNI: BY_PAIRS in bytes.h. INTRINSIC(name) is for the width of the
 * vectors.
 *
 * The instruction adds each two neighbouring products into a short, which saturates. With int4 it never can.
 * With int8 an unsigned weight is at most 255, so the sum is exact while the two codes of x add up to at most
 * 128 in magnitude. A word of x with a greater pair gives up its odd codes to a `leftover`, which the tiles
 * multiply separately.
 *
 * Odd codes have their signs changed (panels.h), so a row with no negative value has no leftovers. A row from
 * a normal distribution has one in about 30 words, and the worst row one in each. */
#pragma once

#include "ops/linear/kernels.h"

#define BYTE_PRODUCTS BY_PAIRS

static const uint32_t pairs_of_ones[16] __attribute__((aligned(CACHE_LINE))) = {
    0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001,
    0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001, 0x10001};

static ALWAYS_INLINE simd_f32 add_pairs(simd_f32 sums) {
    return (simd_f32)INTRINSIC(madd_epi16)((integers)sums, INTRINSIC(set1_epi16)(1));
}

/* In assembly, or gcc does all the multiplications first, and spills their products. A full tile has no
 * register left for the ones. */
static ALWAYS_INLINE simd_f32 accumulate(ridge_storage storage, simd_f32 x, simd_f32 weights, simd_f32 sums) {
#ifdef RIDGE_EMULATE_AVX512
    const integers pairs = INTRINSIC(maddubs_epi16)((integers)weights, (integers)x);
    return (simd_f32)(storage == RIDGE_STORAGE_INT8
                          ? INTRINSIC(add_epi32)((integers)sums, (integers)add_pairs((simd_f32)pairs))
                          : INTRINSIC(add_epi16)((integers)sums, pairs));
#else
    simd_f32 products;
    if (storage == RIDGE_STORAGE_INT8) {
        __asm__("vpmaddubsw %3, %2, %1; vpmaddwd %4, %1, %1; vpaddd %1, %0, %0"
                : "+v"(sums), "=&v"(products)
                : "v"(weights), "v"(x), "m"(*(const integers *)pairs_of_ones));
    } else {
        __asm__("vpmaddubsw %3, %2, %1; vpaddw %1, %0, %0"
                : "+v"(sums), "=&v"(products)
                : "v"(weights), "v"(x));
    }
    return sums;
#endif
}

/* A bit for each of eight words that could saturate. */
static ALWAYS_INLINE uint32_t risky_words(const uint8_t *codes) {
    const __m256i pairs = _mm256_maddubs_epi16(_mm256_set1_epi8(1), _mm256_loadu_si256((const void *)codes));
    const __m256i is_risky = _mm256_cmpgt_epi16(_mm256_abs_epi16(pairs), _mm256_set1_epi16(128));
    return (uint32_t)_mm256_movemask_ps(
        _mm256_castsi256_ps(_mm256_or_si256(is_risky, _mm256_slli_epi32(is_risky, 16))));
}

/* Makes the list that follows a run of that many words, and reads up to 28 bytes past them. */
static ALWAYS_INLINE void take_leftovers(uint8_t *codes, int64_t count) {
    uint32_t *words = (uint32_t *)codes;
    leftover_list *list = (leftover_list *)(words + count);
    leftover *next = list->entries;
    /* 64 words at a time, since a loop's end is mispredicted. */
    for (int64_t first = 0; first < count; first += 64) {
        const int64_t length = min_i64(64, count - first);
        uint64_t risky = 0;
        for (int i = 0; i < length; i += 8) {
            risky |= (uint64_t)risky_words(codes + 4 * (first + i)) << i;
        }
        for (risky &= ~UINT64_C(0) >> (64 - length); risky; risky &= risky - 1) {
            const int64_t place = first + __builtin_ctzll(risky);
            *next++ = (leftover){words[place] & 0xff00ff00, (int32_t)(place - count)};
            words[place] &= 0x00ff00ff;
        }
    }
    list->count = (int32_t)(next - list->entries);
}

#include "ops/linear/bytes.h"
