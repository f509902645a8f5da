/* Quantizing and pruning a table one slice at a time. `first_row` is the slice's place, for messages. */
#pragma once

#include "ops/embedding/table.h"

ridge_status quantize_slice(ridge_context *context, int32_t bits, int64_t dim, int64_t first_row,
                            int64_t row_count, const float *weights, void *rows);

/* Names the first NaN or infinity in a row, if it has one. */
ridge_status check_row_is_finite(const float *values, int64_t dim, int64_t row);

/* Says why a row cannot be packed. */
ridge_status explain_row(const float *values, int64_t dim, int64_t row, const char *overflowed);

/* The Euclidean norm of each row. */
ridge_status row_norms(ridge_context *context, int64_t dim, int64_t first_row, int64_t row_count,
                       const float *weights, float *norms);

/* As ridge_embedding_keep_by_norm, from the norms. */
void keep_largest(const float *norms, int64_t row_count, double fraction, uint8_t *keep);

/* Writes the mapping for `keep`, numbering kept rows from `*kept_count` on, and adds them to it. */
ridge_status map_kept_rows(const uint8_t *keep, int64_t row_count, int32_t *mapping, int64_t *kept_count);

/* Refuses two arrays that share a byte. `names` is such as "rows and weights". */
ridge_status check_arrays_apart(const void *a, int64_t a_bytes, const void *b, int64_t b_bytes,
                                const char *names);

/* Checks the arguments that the functions over whole rows share. */
ridge_status check_rows(int32_t bits, int64_t dim, int64_t row_count, const void *weights, const void *other,
                        const char *other_name);

/* How many rows make a task: enough to repay a dispatch, few enough to balance and to cancel soon. */
static inline int64_t rows_per_task(int64_t dim) {
    return divide_up(1 << 16, dim);
}
