/* Transposes a matrix through registers, a square of vectors at a time. Include after lanes.h. */
#pragma once

#include "core/base.h"

static ALWAYS_INLINE void transpose_part(const real *from, int64_t from_stride, int rows, int columns,
                                         real *to, int64_t to_stride) {
    simd_real square[SIMD_LANES];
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
            to = (real *)opaque(to + to_stride);
        }
    }
}

static void transpose_elements(const real *from, int64_t from_stride, int rows, int columns, real *to,
                               int64_t to_stride) {
    for (int row = 0; row < rows; row++) {
        for (int column = 0; column < columns; column++) {
            to[column * to_stride + row] = from[row * from_stride + column];
        }
    }
}

static ALWAYS_INLINE void transpose_any_part(const real *from, int64_t from_stride, int rows, int columns,
                                             real *to, int64_t to_stride) {
    if (rows == SIMD_LANES && columns == SIMD_LANES) {
        transpose_part(from, from_stride, SIMD_LANES, SIMD_LANES, to, to_stride);
    } else if (rows * columns <= 2 * SIMD_LANES) {
        transpose_elements(from, from_stride, rows, columns, to, to_stride);
    } else {
        transpose_part(from, from_stride, rows, columns, to, to_stride);
    }
}

/* In bands of as many rows as fill a cache line of the result. */
static void transpose(const void *source, int64_t from_stride, int64_t rows, int64_t columns, void *target,
                      int64_t to_stride) {
    const real *from = source;
    real *to = target;
    for (int64_t band = 0; band < rows; band += LINE_ELEMENTS) {
        for (int64_t column = 0; column < columns; column += SIMD_LANES) {
            for (int64_t row = band; row < min_i64(band + LINE_ELEMENTS, rows); row += SIMD_LANES) {
                transpose_any_part(
                    from + row * from_stride + column, from_stride, (int)min_i64(SIMD_LANES, rows - row),
                    (int)min_i64(SIMD_LANES, columns - column), to + column * to_stride + row, to_stride);
            }
        }
    }
}
