/* The three types that operators read and write while they compute in float32: float32, float16 and bfloat16.
 */
#pragma once

#include "core/dtype.h"
#include "core/half.h"

ridge_status require_float_type(ridge_dtype dtype, const char *name);

static ALWAYS_INLINE int64_t float_size(ridge_dtype dtype) {
    return dtype == RIDGE_FLOAT32 ? 4 : 2;
}

static inline float load_float(ridge_dtype dtype, const void *elements, int64_t position) {
    const uint8_t *element = (const uint8_t *)elements + position * float_size(dtype);
    return dtype == RIDGE_FLOAT32   ? float_from_bits(load_u32(element))
           : dtype == RIDGE_FLOAT16 ? load_half(element)
                                    : float_from_bfloat16(load_u16(element));
}

/* Rounds to nearest, ties to even. */
static inline void store_float(ridge_dtype dtype, void *elements, int64_t position, float value) {
    uint8_t *element = (uint8_t *)elements + position * float_size(dtype);
    if (dtype == RIDGE_FLOAT32) {
        memcpy(element, &value, sizeof value);
        return;
    }
    const uint16_t narrow = dtype == RIDGE_FLOAT16 ? half_from_float(value) : bfloat16_from_float(value);
    memcpy(element, &narrow, sizeof narrow);
}

/* Calls an ALWAYS_INLINE function with `dtype` as a constant first argument, so that its loops test nothing.
 */
#define FOR_FLOAT_TYPE(dtype, function, ...)                                                                 \
    ((dtype) == RIDGE_FLOAT32   ? function(RIDGE_FLOAT32, __VA_ARGS__)                                       \
     : (dtype) == RIDGE_FLOAT16 ? function(RIDGE_FLOAT16, __VA_ARGS__)                                       \
                                : function(RIDGE_BFLOAT16, __VA_ARGS__))
