/* The stored form of a layer's weights, which is the same on every processor. Each output has a row of codes,
 * and for integer storage a row of scales. A weight is its code times its scale.
 *
 *     float32, float16, bfloat16   the weights themselves
 *     int8                         a signed byte for each weight, and one float32 scale
 *     int4                         two signed codes in a byte, the lower half first, and a bfloat16 scale
 *                                  for each group */
#pragma once

#include "core/floats.h"
#include "core/status.h"

#include <ridge/linear.h>

enum {
    STORAGE_COUNT = RIDGE_STORAGE_INT4 + 1,
    ACTIVATION_COUNT = RIDGE_ACTIVATION_SIGMOID + 1,
    /* Groups are multiples of this, which is also the default. */
    GROUP_UNIT = 32,
    /* Of n and of k. */
    MAX_LINEAR_SIDE = 1 << 26
};

typedef struct {
    const char *name;
    int bits;
    ridge_dtype code_dtype;  /* Of the array of codes. */
    ridge_dtype scale_dtype; /* DTYPE_OPAQUE where there are no scales. */
} storage_traits;

static ALWAYS_INLINE storage_traits traits_of_storage(ridge_storage storage) {
    static const storage_traits table[STORAGE_COUNT] = {
        {"float32", 32, RIDGE_FLOAT32},           {"float16", 16, RIDGE_FLOAT16},
        {"bfloat16", 16, RIDGE_BFLOAT16},         {"int8", 8, RIDGE_INT8, RIDGE_FLOAT32},
        {"int4", 4, RIDGE_UINT8, RIDGE_BFLOAT16},
    };
    return table[storage];
}

static ALWAYS_INLINE bool has_scales(ridge_storage storage) {
    return storage == RIDGE_STORAGE_INT8 || storage == RIDGE_STORAGE_INT4;
}

const char *activation_name(ridge_activation activation);

/* Each refuses a name that it does not know, and lists those that it does. */
ridge_status parse_storage(const char *name, ridge_storage *storage);
ridge_status parse_compute(const char *name, ridge_dtype *compute);
ridge_status parse_activation(const char *name, ridge_activation *activation);

/* Copies and checks a caller's options, without reading through their pointers. An int4 layer's group becomes
 * a multiple of GROUP_UNIT. The functions below take options that have been through this. */
ridge_status adopt_linear_options(ridge_linear_options *options, const ridge_linear_options *given);

static inline int64_t code_row_bytes(const ridge_linear_options *form) {
    return divide_up(form->k * traits_of_storage(form->storage).bits, 8);
}

static inline int64_t scales_in_row(const ridge_linear_options *form) {
    return form->storage == RIDGE_STORAGE_INT4 ? divide_up(form->k, form->group) : has_scales(form->storage);
}

static inline int64_t scale_row_bytes(const ridge_linear_options *form) {
    return scales_in_row(form) * dtype_size(traits_of_storage(form->storage).scale_dtype);
}

typedef struct {
    uint8_t *codes, *scales;
} stored_row;

static inline stored_row row_in(const ridge_linear_options *form, const void *codes, const void *scales,
                                int64_t output) {
    return (stored_row){(uint8_t *)((uintptr_t)codes + (uintptr_t)(output * code_row_bytes(form))),
                        (uint8_t *)((uintptr_t)scales + (uintptr_t)(output * scale_row_bytes(form)))};
}

/* Of integer storage. */
static inline int code_at(ridge_storage storage, const uint8_t *codes, int64_t input) {
    return storage == RIDGE_STORAGE_INT8 ? (codes[input] ^ 0x80) - 0x80
                                         : ((codes[input / 2] >> input % 2 * 4 & 15) ^ 8) - 8;
}

static inline float scale_at(const ridge_linear_options *form, const uint8_t *scales, int64_t input) {
    return form->storage == RIDGE_STORAGE_INT8 ? load_float(RIDGE_FLOAT32, scales, 0)
                                               : load_float(RIDGE_BFLOAT16, scales, input / form->group);
}

/* Rounds k finite weights. */
void encode_row(const ridge_linear_options *form, const float *weights, stored_row row);
void decode_row(const ridge_linear_options *form, stored_row row, float *weights);
