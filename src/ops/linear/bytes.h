/* The kernels that quantize x to bytes, and sum integers. The sums are exact on every processor.
 *
 * Most instructions multiply unsigned by signed bytes, so codes may be stored with 128 or 8 added. Each run
 * of x is therefore preceded by the word that cancels that offset, and its sums start from there.
 *
 * Include after an instruction set's header from this folder, and after defining
 *
 *     BYTE_PRODUCTS                          one of the three below
 *     accumulate(storage, x, weights, sums)
 *     add_pairs(sums)                        for BY_PAIRS: the two shorts of each word, added */
#pragma once

#include "ops/linear/kernels.h"

/* Unsigned by signed bytes, or signed by signed, four to a word. */
#define BY_MIXED_DOTS 1
#define BY_SIGNED_DOTS 2
/* Before VNNI, x86 adds only pairs of products, into shorts that saturate. Those hold the sums of 32 inputs
 * of int4 exactly. Int8 is widened to shorts instead, the even bytes of a word and then the odd ones. */
#define BY_PAIRS 3

enum { SUMS_INTEGERS = true };

static ALWAYS_INLINE bool multiplies_shorts(ridge_storage storage) {
    return BYTE_PRODUCTS == BY_PAIRS && storage == RIDGE_STORAGE_INT8;
}

static ALWAYS_INLINE bool has_short_sums(ridge_storage storage) {
    return BYTE_PRODUCTS == BY_PAIRS && storage == RIDGE_STORAGE_INT4;
}

static ALWAYS_INLINE int parts_of(ridge_storage storage) {
    return storage == RIDGE_STORAGE_INT4 || multiplies_shorts(storage) ? 2 : 1;
}

static ALWAYS_INLINE simd_f32 unpack(ridge_storage storage, const uint8_t *address, int part) {
    typedef uint16_t simd_u16 __attribute__((vector_size(sizeof(simd_f32))));
    const simd_u32 words = (simd_u32)simd_load(address);
    if (multiplies_shorts(storage)) {
        return part == 0 ? (simd_f32)(words & 0x00ff00ff) : (simd_f32)((simd_u16)words >> 8);
    }
    return (simd_f32)(storage == RIDGE_STORAGE_INT4 ? words >> 4 * part & 0x0f0f0f0f : words);
}

static ALWAYS_INLINE simd_f32 sums_as_floats(ridge_storage storage, simd_f32 sums) {
#if BYTE_PRODUCTS == BY_PAIRS
    sums = has_short_sums(storage) ? add_pairs(sums) : sums;
#endif
    return __builtin_convertvector((simd_i32)sums, simd_f32);
}

#include "ops/linear/tile.h"

static ALWAYS_INLINE ridge_storage storage_of(const panel_layout *layout) {
    return layout->group ? RIDGE_STORAGE_INT4 : RIDGE_STORAGE_INT8;
}

static ALWAYS_INLINE int64_t run_depth(const panel_layout *layout) {
    return has_short_sums(storage_of(layout)) ? GROUP_UNIT
           : layout->group                    ? layout->group
                                              : layout->slice_depth;
}

static int64_t prepared_bytes(const panel_layout *layout, int64_t depth) {
    const int64_t runs = max_i64(1, divide_up(depth, run_depth(layout)));
    return runs * (int64_t)sizeof(uint32_t) + depth * (1 + multiplies_shorts(storage_of(layout)));
}

/* Infinity if any element is not finite. */
static ALWAYS_INLINE float largest_magnitude(ridge_dtype dtype, const uint8_t *x, int64_t k) {
    simd_u32 largest[4] = {{0}, {0}, {0}, {0}};
    int64_t input = 0;
    for (; input + 4 * SIMD_LANES <= k; input += 4 * SIMD_LANES) {
        UNROLL
        for (int i = 0; i < 4; i++) {
            const simd_f32 values =
                simd_load_as(dtype, x + (input + i * SIMD_LANES) * float_size(dtype), SIMD_LANES);
            largest[i] = larger_words(largest[i], (simd_u32)simd_absolute(values));
        }
    }
    for (; input < k; input += SIMD_LANES) {
        const simd_f32 values =
            simd_load_as(dtype, x + input * float_size(dtype), (int)min_i64(k - input, SIMD_LANES));
        largest[0] = larger_words(largest[0], (simd_u32)simd_absolute(values));
    }
    /* As integers, NaN is above infinity. A maximum of floats might lose it, so both become infinity. */
    const simd_f32 merged =
        (simd_f32)larger_words(larger_words(largest[0], largest[1]), larger_words(largest[2], largest[3]));
    return simd_reduce_max(simd_select(merged < INFINITY, merged, simd_broadcast(INFINITY)));
}

/* Returns the codes. */
static ALWAYS_INLINE simd_u32 quantize_vector(simd_f32 values, row_quantizer quantizer, bool as_shorts,
                                              uint8_t *stored) {
    const simd_i32 codes = round_to_integers(values * quantizer.boost * quantizer.inverse);
    store_codes(as_shorts, stored, codes);
    return (simd_u32)codes;
}

static ALWAYS_INLINE float quantize_row(ridge_dtype dtype, ridge_storage storage, const panel_layout *layout,
                                        const uint8_t *x, int64_t k, uint8_t *prepared) {
    const row_quantizer quantizer = quantizer_for(largest_magnitude(dtype, x, k));
    const int size = 1 + multiplies_shorts(storage);
    const int offset = !layout->is_unsigned ? 0 : storage == RIDGE_STORAGE_INT8 ? 128 : 8;
    const int64_t depth = layout->depth, run = run_depth(layout);
    int64_t input = 0;
    do {
        uint8_t *start = prepared;
        prepared += sizeof(uint32_t);
        const int64_t end = min_i64(input + run, depth), whole_end = min_i64(end, k & -SIMD_LANES);
        simd_u32 total = {0};
        for (; input < whole_end; input += SIMD_LANES, prepared += SIMD_LANES * size) {
            total += quantize_vector(simd_load_as(dtype, x + input * float_size(dtype), SIMD_LANES),
                                     quantizer, size == 2, prepared);
        }
        for (; input < end; input += SIMD_LANES, prepared += SIMD_LANES * size) {
            const simd_f32 values =
                simd_load_as(dtype, x + min_i64(input, k) * float_size(dtype), (int)max_i64(k - input, 0));
            total += quantize_vector(values, quantizer, size == 2, prepared);
        }
        /* A run's total is below 2^24, and so exact as a float. */
        const float sum = simd_reduce_add(__builtin_convertvector((simd_i32)total, simd_f32));
        const int32_t cancelling = isnan(quantizer.scale) ? 0 : -offset * (int32_t)sum;
        const uint32_t word = has_short_sums(storage) ? (uint16_t)cancelling : (uint32_t)cancelling;
        memcpy(start, &word, sizeof word);
    } while (input < depth);
    return quantizer.scale;
}

static float prepare(const ridge_linear_options *form, const panel_layout *layout, ridge_dtype dtype,
                     const void *x, uint8_t *prepared) {
    return layout->group
               ? FOR_FLOAT_TYPE(dtype, quantize_row, RIDGE_STORAGE_INT4, layout, x, form->k, prepared)
               : FOR_FLOAT_TYPE(dtype, quantize_row, RIDGE_STORAGE_INT8, layout, x, form->k, prepared);
}

/* clang-format off */
FOR_EACH_TILE(DEFINE_TILE, INT8)
FOR_EACH_TILE(DEFINE_TILE, INT4)

#define BYTE_KERNELS                                                                                         \
    {SIMD_LANES, TILE_HEIGHT,                                                                                \
     {[RIDGE_STORAGE_INT8] = BYTE_PRODUCTS != BY_SIGNED_DOTS, [RIDGE_STORAGE_INT4] = true},                  \
     DTYPE_OPAQUE, prepare, prepared_bytes, {FOR_EACH_TILE(LIST_TILE, INT8) FOR_EACH_TILE(LIST_TILE, INT4)}}
/* clang-format on */
