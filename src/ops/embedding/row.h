/* The arithmetic of one row, shared by the reference and the tuned kernels. Each step is PyTorch's, in
 * float32, because a reordering changes the bytes. */
#pragma once

#include "core/half.h"
#include "ops/embedding/table.h"

#include <math.h>

typedef struct {
    float scale, bias;
} row_affine;

static inline row_affine load_affine(bool is_half, const uint8_t *pair) {
    return is_half ? (row_affine){load_half(pair), load_half(pair + 2)}
                   : (row_affine){float_from_bits(load_u32(pair)), float_from_bits(load_u32(pair + 4))};
}

/* Element `column` as stored: a code, or the number itself at 16 and 32 bits. */
static inline float load_element(int32_t bits, const uint8_t *row, int64_t column) {
    if (bits == 32) {
        return float_from_bits(load_u32(row + 4 * column));
    }
    if (bits == 16) {
        return load_half(row + 2 * column);
    }
    return (float)(row[column * bits / 8] >> (column * bits % 8) & ((1 << bits) - 1));
}

/* The bytes of `count` codes, from 1 to 8 of them, and not one more: a table's last row may end its memory.
 */
static ALWAYS_INLINE uint64_t load_code_bytes(int32_t bits, const uint8_t *codes, int count) {
    const int bytes = (count * bits + 7) / 8;
    if (__builtin_constant_p(bytes)) {
        uint64_t whole = 0;
        memcpy(&whole, codes, (size_t)bytes);
        return whole;
    }
    if (bytes >= 4) {
        return load_u32(codes) | (uint64_t)load_u32(codes + bytes - 4) << 8 * (bytes - 4);
    }
    return codes[0] | (uint32_t)codes[bytes / 2] << 8 * (bytes / 2) |
           (uint32_t)codes[bytes - 1] << 8 * (bytes - 1);
}

/* Where zeros of both signs are a row's minimum, PyTorch's eight-lane search on x86 ends on the last zero
 * of the first lane that has any. That sign becomes the bias's. */
static inline float zero_as_pytorch_finds_it(const float *values, int64_t dim) {
    enum { LANES = 8 };
    int64_t whole = dim / LANES * LANES;
    for (int lane = 0; lane < LANES; lane++) {
        for (int64_t column = whole - LANES + lane; column >= 0; column -= LANES) {
            if (values[column] == 0) {
                return values[column];
            }
        }
    }
    while (values[whole] != 0) {
        whole++;
    }
    return values[whole];
}

/* A code is round((value - bias) * inverse_scale), clamped. */
typedef struct {
    float bias, inverse_scale;
} row_encoding;

/* Writes the row's scale and bias for values from `low` to `high`. Returns false if either overflows. */
static inline bool choose_encoding(int32_t bits, bool is_half, const float *values, int64_t dim, float low,
                                   float high, uint8_t *trailer, row_encoding *encoding) {
    if (low == 0) {
        low = zero_as_pytorch_finds_it(values, dim);
    }
    if (!is_half) {
        float range = high == low ? 0 : high - low;
        const float stored[2] = {range / 255, low};
        memcpy(trailer, stored, sizeof stored);
        *encoding = (row_encoding){low, 255 / (range + 1e-8F)};
        return isfinite(range);
    }
    uint16_t stored[2] = {0, half_from_float(low)};
    float bias = float_from_half(stored[1]);
    stored[0] = half_from_float((high - bias) / (float)((1 << bits) - 1));
    if (float_from_half(stored[0]) == 0) {
        stored[0] = half_from_float(1);
    }
    float scale = float_from_half(stored[0]);
    memcpy(trailer, stored, sizeof stored);
    *encoding = (row_encoding){bias, 1 / scale};
    return isfinite(bias) && isfinite(scale);
}

/* Encodes from `column`, which starts a byte, to the end of the row. Unused codes in the last byte are 0. */
static inline void encode_from(int32_t bits, const float *values, int64_t column, int64_t dim,
                               row_encoding encoding, uint8_t *row) {
    float top = (float)((1 << bits) - 1);
    for (; column < dim; column++) {
        float scaled = (values[column] - encoding.bias) * encoding.inverse_scale;
        unsigned code = (unsigned)rintf(scaled < 0 ? 0 : scaled > top ? top : scaled);
        int shift = (int)(column * bits % 8);
        row[column * bits / 8] = (uint8_t)((shift ? row[column * bits / 8] : 0) | code << shift);
    }
}
