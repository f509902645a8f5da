/* The inside of a table. */
#pragma once

#include "device/context.h"
#include "ops/embedding/ranks.h"

#include <ridge/embedding.h>

/* Keeps every offset within a row in 32 bits. */
enum { MAX_DIM = 1 << 24 };

struct ridge_embedding_table {
    ridge_embedding_layout layout; /* Its pointers are addresses on `device`, as is `ranks`. */
    int64_t row_bytes;
    int64_t index_limit;
    const uint32_t *ranks; /* In the device's form. NULL if the table is not pruned, or reorders its rows. */
    device *device;
    arena scope;
};

static inline int64_t code_bytes(int32_t bits, int64_t dim) {
    return (dim * bits + 7) / 8;
}

/* The scale and the bias, which follow the codes. */
static inline int64_t trailer_bytes(int32_t bits) {
    return bits < 8 ? 4 : bits == 8 ? 8 : 0;
}

ridge_status check_row_format(int32_t bits, int64_t dim);

/* Copies and checks a caller's layout, without reading through its pointers. */
ridge_status adopt_layout(ridge_embedding_layout *layout, const ridge_embedding_layout *given);

/* A table over a checked layout's own memory, with no rank bitmap. It needs no destroying. */
ridge_embedding_table borrow_table(const ridge_embedding_layout *layout, device *owner);

ridge_status bad_mapping_value(int64_t index, int64_t value, int64_t row_count);

/* Of a checked problem, whose tables have `width` columns in all. */
static inline tensor lookup_output(const ridge_embedding_problem *problem, int64_t width) {
    const int64_t size = sizeof(float);
    return (tensor){(const uint8_t *)problem->output,
                    RIDGE_FLOAT32,
                    .element_size = size,
                    .rank = 2,
                    .shape = {problem->batch_size, width},
                    .strides = {problem->output_stride * size, size}};
}
