/* Transposes a matrix through registers, a square of vectors at a time. Include after lanes.h. */
#pragma once

#include "core/base.h"

static ALWAYS_INLINE void transpose_part(const float *from, int64_t from_stride, int rows, int columns,
                                         float *to, int64_t to_stride) {
    simd_f32 square[SIMD_LANES];
    UNROLL
    for (int row = 0; row < SIMD_LANES; row++) {
        /* Rows that are missing repeat the last, and are never stored. */
        square[row] = load_lanes(from, columns);
        from = opaque(row + 1 < rows ? from + from_stride : from);
    }
    transpose_square(square);
    UNROLL
    for (int column = 0; column < SIMD_LANES; column++) {
        if (column < columns) {
            store_lanes(to, square[column], rows);
            to = (float *)opaque(to + to_stride);
        }
    }
}

static void transpose_elements(const float *from, int64_t from_stride, int rows, int columns, float *to,
                               int64_t to_stride) {
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            to[column * to_stride + row] = from[row * from_stride + column];
        }
    }
}

static void transpose(const float *from, int64_t from_stride, int64_t rows, int64_t columns, float *to,
                      int64_t to_stride) {
    for (int64_t row = 0; row < rows; row += SIMD_LANES) {
        int height = (int)min_i64(SIMD_LANES, rows - row);
        for (int64_t column = 0; column < columns; column += SIMD_LANES) {
            int width = (int)min_i64(SIMD_LANES, columns - column);
            const float *source = from + row * from_stride + column;
            float *target = to + column * to_stride + row;
            if (height == SIMD_LANES && width == SIMD_LANES) {
                transpose_part(source, from_stride, SIMD_LANES, SIMD_LANES, target, to_stride);
            } else if (height * width <= 2 * SIMD_LANES) {
                transpose_elements(source, from_stride, height, width, target, to_stride);
            } else {
                transpose_part(source, from_stride, height, width, target, to_stride);
            }
        }
    }
}
