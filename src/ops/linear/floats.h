/* The kernels that multiply in float32, whatever the storage. Include after an instruction set's header from
 * this folder. It may define `unpack_int4`, where it has a quicker way than two shifts and a conversion. */
#pragma once

#include "ops/linear/activation.h"
#include "ops/linear/kernels.h"

enum { SUMS_INTEGERS = false };

static ALWAYS_INLINE int parts_of(ridge_storage storage) {
    return inputs_in_word(storage);
}

static ALWAYS_INLINE bool has_leftovers(ridge_storage storage) {
    return false;
}

static ALWAYS_INLINE bool has_short_sums(ridge_storage storage) {
    return false;
}

static ALWAYS_INLINE simd_f32 signed_field(simd_u32 words, int lowest_bit, int bits) {
    return __builtin_convertvector((simd_i32)(words << (32 - bits - lowest_bit)) >> (32 - bits), simd_f32);
}

#ifndef unpack_int4
#define unpack_int4(words, lowest_bit) signed_field(words, lowest_bit, 4)
#endif

/* Integer storage gives its codes, and the scales come later. */
static ALWAYS_INLINE simd_f32 unpack(ridge_storage storage, const uint8_t *address, int part) {
    if (storage == RIDGE_STORAGE_FLOAT16) {
        return simd_load_halves(address);
    }
    const simd_u32 words = (simd_u32)simd_load(address);
    switch (storage) {
    case RIDGE_STORAGE_BFLOAT16:
        return (simd_f32)(part == 0 ? words << 16 : words & 0xffff0000);
    case RIDGE_STORAGE_INT8:
        return signed_field(words, 8 * part, 8);
    case RIDGE_STORAGE_INT4:
        return unpack_int4(words, part % 4 * 8 + part / 4 * 4);
    default:
        return (simd_f32)words;
    }
}

static ALWAYS_INLINE simd_f32 accumulate(ridge_storage storage, simd_f32 x, simd_f32 weights, simd_f32 sums) {
    return multiply_add_in_place(x, weights, sums);
}

static ALWAYS_INLINE simd_f32 sums_as_floats(ridge_storage storage, simd_f32 sums) {
    return sums;
}

#include "ops/linear/tile.h"

static ALWAYS_INLINE void widen_row(ridge_dtype dtype, const uint8_t *x, int64_t k, int64_t depth,
                                    float *floats) {
    int64_t input = 0;
    for (; input + SIMD_LANES <= k; input += SIMD_LANES) {
        simd_store(floats + input, simd_load_as(dtype, x + input * float_size(dtype), SIMD_LANES));
    }
    for (; input < depth; input += SIMD_LANES) {
        simd_store(floats + input, simd_load_as(dtype, x + min_i64(input, k) * float_size(dtype),
                                                (int)max_i64(k - input, 0)));
    }
}

static float prepare(const ridge_linear_options *form, const panel_layout *layout, ridge_dtype dtype,
                     const void *x, uint8_t *prepared) {
    FOR_FLOAT_TYPE(dtype, widen_row, x, form->k, layout->depth, (float *)prepared);
    return 1;
}

static int64_t prepared_bytes(const panel_layout *layout, int64_t depth) {
    return depth * (int64_t)sizeof(float);
}

static ALWAYS_INLINE void widen_as(ridge_storage storage, const linear_tile *slice, int64_t width,
                                   float *floats, int64_t stride) {
    const bool has_groups = storage == RIDGE_STORAGE_INT4;
    const uint8_t *words = slice->weights, *scales = NULL;
    for (int64_t row = 0, next_group = 0; row < slice->panel_rows; row++) {
        if (has_groups && row == next_group) {
            scales = words;
            words += 2 * width;
            next_group += slice->group_rows;
        }
        for (int64_t column = 0; column < width;
             column += SIMD_LANES, words += SIMD_LANES * word_bytes(storage)) {
            const simd_f32 scale = has_groups ? simd_load_upper(scales + 2 * column) : simd_broadcast(1);
            UNROLL
            for (int part = 0; part < parts_of(storage); part++) {
                const simd_f32 weights = unpack(storage, words, part);
                simd_store(floats + part * stride + column, simd_multiply(weights, scale));
            }
        }
        floats += parts_of(storage) * stride;
    }
}

static void widen(ridge_storage storage, const linear_tile *slice, int64_t width, float *floats,
                  int64_t stride) {
    switch (storage) {
    case RIDGE_STORAGE_FLOAT16:
        widen_as(RIDGE_STORAGE_FLOAT16, slice, width, floats, stride);
        break;
    case RIDGE_STORAGE_BFLOAT16:
        widen_as(RIDGE_STORAGE_BFLOAT16, slice, width, floats, stride);
        break;
    case RIDGE_STORAGE_INT8:
        widen_as(RIDGE_STORAGE_INT8, slice, width, floats, stride);
        break;
    default:
        widen_as(RIDGE_STORAGE_INT4, slice, width, floats, stride);
    }
}

static ALWAYS_INLINE void finish_as(ridge_dtype dtype, ridge_activation activation,
                                    const unfinished_rows *given) {
    const unfinished_rows part = *given;
    for (int64_t row = 0; row < part.rows; row++) {
        const float *sums = part.sums + row * part.stride;
        uint8_t *y = part.y + row * part.y_stride;
        int64_t column = 0;
        for (; column + SIMD_LANES <= part.columns; column += SIMD_LANES) {
            simd_store_as(dtype, y + column * float_size(dtype),
                          activate(activation, simd_load(sums + column)), SIMD_LANES);
        }
        if (column < part.columns) {
            simd_store_as(dtype, y + column * float_size(dtype),
                          activate(activation, simd_load(sums + column)), (int)(part.columns % SIMD_LANES));
        }
    }
}

static void finish(const unfinished_rows *rows) {
    FOR_FLOAT_TYPE(rows->dtype, finish_as, rows->activation, rows);
}

/* clang-format off */
#define FOR_EACH_FLOAT_TILE(X)                                                                               \
    FOR_EACH_TILE(X, FLOAT32) FOR_EACH_TILE(X, FLOAT16) FOR_EACH_TILE(X, BFLOAT16)                           \
    FOR_EACH_TILE(X, INT8) FOR_EACH_TILE(X, INT4)

FOR_EACH_FLOAT_TILE(DEFINE_TILE)

#define FLOAT_KERNELS(matmul)                                                                                \
    {SIMD_LANES, TILE_HEIGHT, {false}, RIDGE_FLOAT32, prepare, prepared_bytes,                               \
     {FOR_EACH_FLOAT_TILE(LIST_TILE)}, finish, widen, &(matmul)}
/* clang-format on */
