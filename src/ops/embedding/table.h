/* The inside of a table. */
#pragma once

#include "device/context.h"
#include "ops/embedding/ranks.h"

#include <ridge/embedding.h>

/* Keeps every offset within a row in 32 bits. */
enum { MAX_DIM = 1 << 24 };

/* Where the parts of a stored row are, in bytes. */
typedef struct {
    int64_t bytes, stride; /* Without and with its padding. */
    int64_t codes_at, affine_at;
    bool has_half_affine; /* Its scale and bias are float16, if it has them. */
} row_format;

struct ridge_embedding_table {
    ridge_embedding_layout layout; /* Its pointers are addresses on `device`, as is `ranks`. */
    row_format format;
    int64_t index_limit;
    const uint32_t *ranks; /* In the device's form. NULL if the table is not pruned, or reorders its rows. */
    device *device;
    arena scope;
    _Atomic uint64_t changes; /* Twice the updates so far, and odd during one: see update.h. */
    int64_t *unknown_count_on_device;
    _Alignas(CACHE_LINE) _Atomic int64_t unknown_count;
};

static inline int64_t code_bytes(int32_t bits, int64_t dim) {
    return (dim * bits + 7) / 8;
}

/* The scale and the bias, which in PyTorch's layout follow the codes. */
static inline int64_t trailer_bytes(int32_t bits) {
    return bits < 8 ? 4 : bits == 8 ? 8 : 0;
}

ridge_status check_row_format(int32_t bits, int64_t dim);

row_format format_of(const ridge_embedding_layout *layout);

/* From the first byte of the rows to the last. The last row needs no padding. */
static inline int64_t stored_bytes(const ridge_embedding_table *table) {
    return table->layout.row_count
               ? (table->layout.row_count - 1) * table->format.stride + table->format.bytes
               : 0;
}

/* Whether some indices may be left out of their bags' lengths. */
static inline bool has_skipped_indices(const ridge_embedding_layout *layout) {
    return layout->padding_index >= 0 || layout->unknown == RIDGE_UNKNOWN_SKIP;
}

/* Copies and checks a caller's layout, without reading through its pointers. */
ridge_status adopt_layout(ridge_embedding_layout *layout, const ridge_embedding_layout *given);

/* A table over a checked layout's own memory, with no rank bitmap. It needs no destroying. */
void borrow_table(const ridge_embedding_layout *layout, device *owner, ridge_embedding_table *table);

ridge_status check_table_is_reachable(const ridge_context *context, const ridge_embedding_table *table);

ridge_status bad_mapping_value(int64_t index, int64_t value, int64_t row_count);
