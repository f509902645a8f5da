/* The vector quantizer. A file that includes this first includes a core/simd header and defines
 *
 *     void store_codes(int32_t bits, simd_f32 codes, uint8_t *out)
 *
 * which rounds lanes that lie between 0 and the top code, ties to even, and packs them at `out`. */
#pragma once

#include "ops/embedding/row.h"

static ALWAYS_INLINE bool find_range(const float *values, int64_t dim, float *low, float *high) {
    simd_f32 lows = simd_broadcast(values[0]);
    simd_f32 highs = lows;
    /* x - x is NaN for NaN and infinity, and 0 for everything else. */
    simd_f32 poison = simd_broadcast(0);
    for (int64_t column = 0; column < dim; column += SIMD_LANES) {
        /* The last vector overlaps the one before, rather than run past the row. */
        simd_f32 value = simd_load(values + min_i64(column, dim - SIMD_LANES));
        lows = simd_min(lows, value);
        highs = simd_max(highs, value);
        poison = simd_add(poison, simd_subtract(value, value));
    }
    *low = simd_reduce_min(lows);
    *high = simd_reduce_max(highs);
    return simd_reduce_add(poison) == 0;
}

static ALWAYS_INLINE void encode_row(int32_t bits, const float *values, int64_t dim, row_encoding encoding,
                                     uint8_t *row) {
    simd_f32 bias = simd_broadcast(encoding.bias);
    simd_f32 inverse_scale = simd_broadcast(encoding.inverse_scale);
    simd_f32 top = simd_broadcast((float)((1 << bits) - 1));
    int64_t column = 0;
    for (; column + SIMD_LANES <= dim; column += SIMD_LANES) {
        simd_f32 scaled = simd_multiply(simd_subtract(simd_load(values + column), bias), inverse_scale);
        store_codes(bits, simd_min(simd_max(scaled, simd_broadcast(0)), top), row + column * bits / 8);
    }
    encode_from(bits, values, column, dim, encoding, row);
}

static ALWAYS_INLINE int64_t quantize_rows_of(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                              uint8_t *rows) {
    /* A row's scale ends a long chain of reductions and divisions. Working out several before encoding any
     * lets those chains overlap. */
    enum { GROUP = 8 };
    int64_t row_bytes = code_bytes(bits, dim) + trailer_bytes(bits);
    for (int64_t first = 0; first < count; first += GROUP) {
        int64_t end = min_i64(first + GROUP, count);
        row_encoding encodings[GROUP];
        int64_t good = first;
        for (; good < end; good++) {
            const float *values = weights + good * dim;
            uint8_t *trailer = rows + good * row_bytes + code_bytes(bits, dim);
            float low = 0, high = 0;
            if (!find_range(values, dim, &low, &high) ||
                !choose_encoding(bits, bits < 8, values, dim, low, high, trailer, &encodings[good - first])) {
                break;
            }
        }
        for (int64_t row = first; row < good; row++) {
            encode_row(bits, weights + row * dim, dim, encodings[row - first], rows + row * row_bytes);
        }
        if (good < end) {
            return good;
        }
    }
    return count;
}

static int64_t quantize_rows(int32_t bits, int64_t dim, int64_t count, const float *weights, uint8_t *rows) {
    if (dim < SIMD_LANES) {
        return embedding_quantize_reference(bits, dim, count, weights, rows);
    }
    switch (bits) {
    case 2:
        return quantize_rows_of(2, dim, count, weights, rows);
    case 4:
        return quantize_rows_of(4, dim, count, weights, rows);
    default:
        return quantize_rows_of(8, dim, count, weights, rows);
    }
}
