/* Turning stored rows back into floats, and measuring how far those are from the originals. */
#pragma once

#include "core/variant.h"

typedef struct {
    double sum_of_squares, largest;
} error_total;

/* Every variant gives the same bits. */
typedef struct {
    variant_header header;
    void (*dequantize)(int32_t bits, int64_t dim, int64_t row_count, const uint8_t *rows, float *values);
    /* `stored` is NULL for rows that were pruned, and so read as zeros. */
    void (*add_errors)(const float *given, const float *stored, int64_t count, error_total *total);
} restore_variant;

extern const variant_table restore_variants;

static inline const restore_variant *best_restore_variant(void) {
    return variant_at(&restore_variants, DEVICE_CPU, 0);
}

void dequantize_rows_avx2(int32_t bits, int64_t dim, int64_t row_count, const uint8_t *rows, float *values);
void add_errors_avx2(const float *given, const float *stored, int64_t count, error_total *total);
