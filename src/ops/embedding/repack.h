/* Rows in layouts other than PyTorch's: telling whether they can be, and rewriting them as that. */
#pragma once

#include "ops/embedding/table.h"

/* Rows whose codes, scales and biases may each be an array of their own. The strides are in bytes. */
typedef struct {
    int32_t bits;
    int64_t dim;
    const uint8_t *codes, *scales, *biases;
    int64_t code_stride, scale_stride, bias_stride;
    bool has_half_affine;
} row_parts;

/* Of a checked layout that has rows. */
row_parts parts_of_rows(const ridge_embedding_layout *layout);

void repack_rows(const row_parts *from, int64_t first, int64_t count, uint8_t *rows);

/* Codes that are read as a scale are soon not finite, so a sample shows rows that are in the other layout.
 * They are where the context's pointers say. */
ridge_status check_sample_of_rows(ridge_context *context, const ridge_embedding_layout *layout);
