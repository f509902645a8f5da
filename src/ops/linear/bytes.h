/* The kernels that quantize x to bytes, and sum integers. The sums are exact on every processor.
 *
 * Most instructions multiply unsigned by signed bytes, so codes may be stored with an offset (panels.h). Each
 * run of x is therefore preceded by the word that cancels that offset, and its sums start from there.
 *
 * Include after an instruction set's header from this folder, and after defining
 *
 *     BYTE_PRODUCTS                          one of the three below
 *     accumulate(storage, x, weights, sums)
 *     add_pairs, take_leftovers              for BY_PAIRS */
#pragma once

#include "ops/linear/kernels.h"

/* Unsigned by signed bytes, or signed by signed, four to a word. */
#define BY_MIXED_DOTS 1
#define BY_SIGNED_DOTS 2
/* Before VNNI, x86 adds only pairs of products, into shorts. Those hold the sums of 32 inputs of int4. */
#define BY_PAIRS 3

enum { SUMS_INTEGERS = true };

static ALWAYS_INLINE bool has_leftovers(ridge_storage storage) {
    return BYTE_PRODUCTS == BY_PAIRS && storage == RIDGE_STORAGE_INT8;
}

static ALWAYS_INLINE bool has_short_sums(ridge_storage storage) {
    return BYTE_PRODUCTS == BY_PAIRS && storage == RIDGE_STORAGE_INT4;
}

static ALWAYS_INLINE int parts_of(ridge_storage storage) {
    return storage == RIDGE_STORAGE_INT4 ? 2 : 1;
}

static ALWAYS_INLINE simd_f32 unpack(ridge_storage storage, const uint8_t *address, int part) {
    const simd_u32 words = (simd_u32)simd_load(address);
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
    const int64_t lists = runs * (int64_t)sizeof(leftover_list) + depth / 4 * (int64_t)sizeof(leftover);
    return runs * (int64_t)sizeof(uint32_t) + depth + (has_leftovers(storage_of(layout)) ? lists : 0);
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
static ALWAYS_INLINE simd_u32 quantize_vector(simd_f32 values, float boost, simd_f32 inverses,
                                              uint8_t *stored) {
    const simd_i32 codes = round_to_integers(values * boost * inverses);
    store_codes(stored, codes);
    return (simd_u32)codes;
}

static ALWAYS_INLINE simd_f32 alternating(float even, float odd) {
    simd_f32 values = simd_broadcast(even);
    UNROLL
    for (int lane = 1; lane < SIMD_LANES; lane += 2) {
        values[lane] = odd;
    }
    return values;
}

/* The word that takes the weights' offset out of a run's sums. Each lane of `totals` is a sum of codes. */
static ALWAYS_INLINE uint32_t cancelling_word(ridge_storage storage, simd_u32 totals) {
    /* These sums are below 2^24, and so exact as floats. */
    const simd_f32 lanes = __builtin_convertvector((simd_i32)totals, simd_f32);
    const int32_t all = (int32_t)simd_reduce_add(lanes);
    if (storage == RIDGE_STORAGE_INT4) {
        return has_short_sums(storage) ? (uint16_t)(-8 * all) : (uint32_t)(-8 * all);
    }
    return (uint32_t)(-128 * all + (int32_t)simd_reduce_add(lanes * alternating(0, 1)));
}

static ALWAYS_INLINE float quantize_row(ridge_dtype dtype, ridge_storage storage, const panel_layout *layout,
                                        const uint8_t *x, int64_t k, uint8_t *prepared) {
    const row_quantizer quantizer = quantizer_for(largest_magnitude(dtype, x, k));
    const bool negates_odd = layout->is_unsigned && storage == RIDGE_STORAGE_INT8;
    const simd_f32 inverses =
        alternating(quantizer.inverse, negates_odd ? -quantizer.inverse : quantizer.inverse);
    const int64_t depth = layout->depth, run = run_depth(layout), run_bytes = prepared_bytes(layout, run);
    int64_t input = 0;
    do {
        uint8_t *codes = prepared + sizeof(uint32_t), *next = codes;
        const int64_t length = min_i64(run, depth - input), end = input + length,
                      whole_end = min_i64(end, k & -SIMD_LANES);
        simd_u32 totals = {0};
        for (; input < whole_end; input += SIMD_LANES, next += SIMD_LANES) {
            const simd_f32 values = simd_load_as(dtype, x + input * float_size(dtype), SIMD_LANES);
            totals += quantize_vector(values, quantizer.boost, inverses, next);
        }
        for (; input < end; input += SIMD_LANES, next += SIMD_LANES) {
            const simd_f32 values =
                simd_load_as(dtype, x + min_i64(input, k) * float_size(dtype), (int)max_i64(k - input, 0));
            totals += quantize_vector(values, quantizer.boost, inverses, next);
        }
        const uint32_t word =
            layout->is_unsigned && !isnan(quantizer.scale) ? cancelling_word(storage, totals) : 0;
        memcpy(prepared, &word, sizeof word);
#if BYTE_PRODUCTS == BY_PAIRS
        if (has_leftovers(storage)) {
            take_leftovers(codes, length / 4);
        }
#endif
        prepared += input < depth ? run_bytes : 0;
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
