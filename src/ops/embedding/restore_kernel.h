/* restore.h's functions, as loops over a fixed number of lanes, which compilers vectorise as they stand. */
#pragma once

#include "core/widen.h"
#include "ops/embedding/restore.h"
#include "ops/embedding/row.h"

enum { RESTORE_LANES = 8 };

/* What a bag of this one row gives. A float16 times a small code is exact, so it needs no fma. */
static ALWAYS_INLINE float restore_code(int32_t bits, row_affine affine, float code) {
    return bits == 8 ? fmaf(affine.scale, code, affine.bias) : affine.scale * code + affine.bias;
}

static ALWAYS_INLINE void dequantize_row(int32_t bits, int64_t dim, const uint8_t *restrict row,
                                         float *restrict values) {
    typedef int32_t lane_codes __attribute__((vector_size(RESTORE_LANES * sizeof(int32_t))));
    const lane_codes shifts = (lane_codes){0, 1, 2, 3, 4, 5, 6, 7} * bits % 32;
    const lane_codes in_back = {0, 0, 0, 0, -1, -1, -1, -1};
    row_affine affine = load_affine(bits < 8, row + code_bytes(bits, dim));
    int64_t column = 0;
    for (const uint8_t *codes = row; column + RESTORE_LANES <= dim; column += RESTORE_LANES, codes += bits) {
        /* At two bits this reads on into the trailer. */
        int32_t front = (int32_t)load_u32(codes), back = bits == 8 ? (int32_t)load_u32(codes + 4) : front;
        lane_codes lanes = ((front & ~in_back) | (back & in_back)) >> shifts & ((1 << bits) - 1);
        for (int lane = 0; lane < RESTORE_LANES; lane++) {
            values[column + lane] = restore_code(bits, affine, (float)lanes[lane]);
        }
    }
    for (; column < dim; column++) {
        values[column] = restore_code(bits, affine, load_element(bits, row, column));
    }
}

static ALWAYS_INLINE void dequantize_rows_of(int32_t bits, int64_t dim, int64_t row_count,
                                             const uint8_t *rows, float *values) {
    for (int64_t row = 0; row < row_count; row++) {
        dequantize_row(bits, dim, rows + row * (code_bytes(bits, dim) + trailer_bytes(bits)),
                       values + row * dim);
    }
}

static ALWAYS_INLINE void dequantize_rows(int32_t bits, int64_t dim, int64_t row_count, const uint8_t *rows,
                                          float *values) {
    switch (bits) {
    case 2:
        dequantize_rows_of(2, dim, row_count, rows, values);
        break;
    case 4:
        dequantize_rows_of(4, dim, row_count, rows, values);
        break;
    case 8:
        dequantize_rows_of(8, dim, row_count, rows, values);
        break;
    case 16:
        widen_halves(rows, row_count * dim, values);
        break;
    default:
        memcpy(values, rows, (size_t)(row_count * dim) * sizeof *values);
    }
}

/* Squares are summed in doubles, where none overflows. */
static ALWAYS_INLINE void add_errors_from(const float *given, const float *stored, bool pruned, int64_t count,
                                          error_total *total) {
    double sums[RESTORE_LANES] = {0};
    float largest[RESTORE_LANES] = {0};
    int64_t i = 0;
    for (; i + RESTORE_LANES <= count; i += RESTORE_LANES) {
        for (int lane = 0; lane < RESTORE_LANES; lane++) {
            float error = fabsf(given[i + lane] - (pruned ? 0 : stored[i + lane]));
            sums[lane] += (double)error * error;
            largest[lane] = error > largest[lane] ? error : largest[lane];
        }
    }
    for (int lane = 0; lane < RESTORE_LANES; lane++, i++) {
        double error = i < count ? fabsf(given[i] - (pruned ? 0 : stored[i])) : 0;
        total->sum_of_squares += sums[lane] + error * error;
        error = error > largest[lane] ? error : largest[lane];
        total->largest = error > total->largest ? error : total->largest;
    }
}

static ALWAYS_INLINE void add_errors(const float *given, const float *stored, int64_t count,
                                     error_total *total) {
    if (stored) {
        add_errors_from(given, stored, false, count, total);
    } else {
        add_errors_from(given, NULL, true, count, total);
    }
}
