/* Vectors of the types of core/floats.h, and their lanes as integers. Include after an instruction set's
 * vocabulary. */
#pragma once

#include "core/floats.h"

typedef int32_t simd_i32 __attribute__((vector_size(sizeof(simd_f32))));
typedef uint32_t simd_u32 __attribute__((vector_size(sizeof(simd_f32))));

/* `mask` is the result of a comparison. */
static ALWAYS_INLINE simd_f32 simd_select(simd_i32 mask, simd_f32 if_set, simd_f32 otherwise) {
    return (simd_f32)((mask & (simd_i32)if_set) | (~mask & (simd_i32)otherwise));
}

static ALWAYS_INLINE simd_f32 simd_absolute(simd_f32 value) {
    return (simd_f32)((simd_i32)value & INT32_MAX);
}

/* Reads `count` elements, from 0 to SIMD_LANES. The other lanes are zero. */
static ALWAYS_INLINE simd_f32 simd_load_as(ridge_dtype dtype, const void *elements, int count) {
    if (dtype == RIDGE_FLOAT32) {
        return count == SIMD_LANES ? simd_load(elements) : simd_load_first(elements, count);
    }
    uint16_t padded[SIMD_LANES] = {0};
    if (count < SIMD_LANES) {
        elements = memcpy(padded, elements, (size_t)count * sizeof *padded);
    }
    return dtype == RIDGE_FLOAT16 ? simd_load_halves(elements) : simd_load_upper(elements);
}

/* bfloat16_from_float, into the upper half of each lane. */
static ALWAYS_INLINE simd_f32 simd_round_to_bfloat16(simd_f32 value) {
    const simd_u32 bits = (simd_u32)value;
    return simd_select((simd_i32)simd_absolute(value) > 0x7f800000, (simd_f32)(bits | 0x00400000),
                       (simd_f32)(bits + 0x7fff + (bits >> 16 & 1)));
}

static ALWAYS_INLINE void simd_store_as(ridge_dtype dtype, void *elements, simd_f32 value, int count) {
    if (dtype == RIDGE_FLOAT32) {
        count == SIMD_LANES ? simd_store(elements, value) : simd_store_first(elements, value, count);
        return;
    }
    uint16_t padded[SIMD_LANES];
    void *whole = count == SIMD_LANES ? elements : padded;
    dtype == RIDGE_FLOAT16 ? simd_store_halves(whole, value)
                           : simd_store_upper(whole, simd_round_to_bfloat16(value));
    if (count < SIMD_LANES) {
        memcpy(elements, padded, (size_t)count * sizeof *padded);
    }
}
