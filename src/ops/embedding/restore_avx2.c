#include "ops/embedding/restore_kernel.h"

void dequantize_rows_avx2(int32_t bits, int64_t dim, int64_t row_count, const uint8_t *rows, float *values) {
    dequantize_rows(bits, dim, row_count, rows, values);
}

void add_errors_avx2(const float *given, const float *stored, int64_t count, error_total *total) {
    add_errors(given, stored, count, total);
}
