/* The packed form of a layer's weights, which serves one row of x as well as thousands.
 *
 * A panel holds the weights of two vectors of neighbouring outputs, or columns. It is a run of
 * panel rows, each with a word for each column, so that one load gives a vector of words. A word holds
 * consecutive inputs' weights: one float32, two bfloat16, four int8, or eight int4, of which the first four
 * are the lower halves of its bytes. A float16 is a word by itself. Each group of int4 rows follows a row of
 * its scales. What pads k and n to whole words and vectors is zero.
 *
 * A slice is the part of k that is summed in registers. Slices depend on the layer alone, which is why no way
 * of sharing out the work changes a bit. */
#pragma once

#include "ops/linear/stored.h"

enum { PANEL_VECTORS = 2 };

typedef struct {
    int64_t lanes, width; /* In columns. The last panel may be only one vector wide. */
    int64_t columns;      /* With the padding, as is `depth`. */
    int64_t depth, slice_depth;
    int64_t group; /* Inputs between rows of scales. A group that is longer than a slice repeats its scale. */
    int64_t column_bytes, slice_column_bytes;
    /* An int4 code is stored with 8 added. An int8 code c is c + 128 for an even input, and 127 - c for an
     * odd one, whose x has its sign changed to match. */
    bool is_unsigned;
} panel_layout;

static ALWAYS_INLINE int word_bytes(ridge_storage storage) {
    return storage == RIDGE_STORAGE_FLOAT16 ? 2 : 4;
}

static ALWAYS_INLINE int inputs_in_word(ridge_storage storage) {
    return 8 * word_bytes(storage) / traits_of_storage(storage).bits;
}

panel_layout lay_out_panels(const ridge_linear_options *form, int64_t lanes, bool is_unsigned);

/* Of the panel that starts at `column`. */
static inline int64_t width_at(const panel_layout *layout, int64_t column) {
    return min_i64(layout->width, layout->columns - column);
}

/* All of a packed layer is one block: a float of bias for each padded column, as many scales if it is int8,
 * and the panels. Programs that PyTorch has exported hold such blocks, so a change to this form must raise
 * PACKING in python/ridge/torch. */
typedef struct {
    int64_t scales_at, panels_at, bytes;
} packed_form;

packed_form packed_places(const ridge_linear_options *form, const panel_layout *layout);

/* Moves one output's codes into the panels, and its scales if it is int4. */
void pack_row(const ridge_linear_options *form, const panel_layout *layout, stored_row row, int64_t output,
              uint8_t *packed);

/* The stored form of every output, from the whole block. */
void unpack_all(const ridge_linear_options *form, const panel_layout *layout, const uint8_t *block,
                stored_row all);
