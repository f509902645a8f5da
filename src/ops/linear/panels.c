#include "ops/linear/panels.h"

enum {
    /* Of a row of x, in the type that is multiplied. A slice of several panels stays in L2.
     * No sum of that many products of bytes comes near 2^31. */
    SLICE_BYTES = 4096,
    /* Every slice but the last is whole vectors of x, in any type. */
    SLICE_UNIT = 64
};

static int64_t bytes_in_column(const ridge_linear_options *form, int64_t group, int64_t depth) {
    const int64_t scales = group ? divide_up(depth, group) * (int64_t)sizeof(uint16_t) : 0;
    return depth * traits_of_storage(form->storage).bits / 8 + scales;
}

panel_layout lay_out_panels(const ridge_linear_options *form, int64_t lanes, bool is_unsigned) {
    const int64_t deepest = form->compute == RIDGE_INT8 ? SLICE_BYTES : SLICE_BYTES / sizeof(float);
    int64_t group = min_i64(form->group, deepest);
    while (group && form->group % group != 0) {
        group -= GROUP_UNIT;
    }
    const int64_t depth = round_up(form->k, inputs_in_word(form->storage));
    const int64_t slices = max_i64(1, divide_up(depth, deepest));
    const int64_t slice_depth = round_up(max_i64(1, divide_up(depth, slices)), group ? group : SLICE_UNIT);
    return (panel_layout){lanes,
                          PANEL_VECTORS * lanes,
                          .columns = round_up(form->n, lanes),
                          depth,
                          slice_depth,
                          group,
                          bytes_in_column(form, group, depth),
                          bytes_in_column(form, group, slice_depth),
                          is_unsigned};
}

packed_form packed_places(const ridge_linear_options *form, const panel_layout *layout) {
    const int64_t floats = round_up(layout->columns * (int64_t)sizeof(float), CACHE_LINE);
    const int64_t panels_at = form->storage == RIDGE_STORAGE_INT8 ? 2 * floats : floats;
    return (packed_form){floats, panels_at, panels_at + layout->columns * layout->column_bytes};
}

/* Walks down one column of a panel. */
typedef struct {
    int64_t row_start, column, width;
} column_walk;

static column_walk start_walk(const panel_layout *layout, int64_t output) {
    const int64_t first = output / layout->width * layout->width;
    return (column_walk){first * layout->column_bytes, output - first, width_at(layout, first)};
}

/* The offset of the column's `size` bytes in the next row. */
static int64_t take_place(column_walk *walk, int64_t size) {
    walk->row_start += walk->width * size;
    return walk->row_start - (walk->width - walk->column) * size;
}

static uint32_t sign_bits_to_flip(const ridge_linear_options *form, const panel_layout *layout) {
    return !layout->is_unsigned ? 0 : form->storage == RIDGE_STORAGE_INT8 ? 0x7f807f80 : 0x88888888;
}

static uint32_t swap_bits(uint32_t word, uint32_t mask, int distance) {
    const uint32_t difference = (word ^ word >> distance) & mask;
    return word ^ difference ^ difference << distance;
}

/* Nibbles 0 1 2 3 4 5 6 7 become 0 4 1 5 2 6 3 7, and back. */
static uint32_t interleave_nibbles(uint32_t word) {
    return swap_bits(swap_bits(word, 0x0000ff00, 8), 0x00f000f0, 4);
}

static uint32_t separate_nibbles(uint32_t word) {
    return swap_bits(swap_bits(word, 0x00f000f0, 4), 0x0000ff00, 8);
}

/* Up to `size` bytes, where `available` may be fewer, or less than none. */
static ALWAYS_INLINE void copy_word(void *to, const void *from, int64_t size, int64_t available) {
    if (size == 4 && available >= 4) {
        memcpy(to, from, 4);
    } else if (available >= 2 && size == 2) {
        memcpy(to, from, 2);
    } else if (available > 0) {
        memcpy(to, from, (size_t)available);
    }
}

void pack_row(const ridge_linear_options *form, const panel_layout *layout, stored_row row, int64_t output,
              uint8_t *packed) {
    const int64_t size = word_bytes(form->storage), inputs = inputs_in_word(form->storage),
                  bytes = code_row_bytes(form);
    const uint32_t flip = sign_bits_to_flip(form, layout);
    column_walk walk = start_walk(layout, output);
    for (int64_t input = 0, at = 0, next_group = 0; input < layout->depth; input += inputs, at += size) {
        if (layout->group && input == next_group) {
            memcpy(packed + take_place(&walk, 2), row.scales + input / form->group * 2, 2);
            next_group += layout->group;
        }
        uint32_t word = 0;
        copy_word(&word, row.codes + min_i64(at, bytes), size, bytes - at);
        word = (layout->group ? interleave_nibbles(word) : word) ^ flip;
        copy_word(packed + take_place(&walk, size), &word, size, size);
    }
}

static void unpack_row(const ridge_linear_options *form, const panel_layout *layout, const uint8_t *packed,
                       int64_t output, stored_row row) {
    const int64_t size = word_bytes(form->storage), inputs = inputs_in_word(form->storage),
                  bytes = code_row_bytes(form);
    const uint32_t flip = sign_bits_to_flip(form, layout);
    column_walk walk = start_walk(layout, output);
    for (int64_t input = 0, at = 0, next_group = 0; at < bytes; input += inputs, at += size) {
        if (layout->group && input == next_group) {
            memcpy(row.scales + input / form->group * 2, packed + take_place(&walk, 2), 2);
            next_group += layout->group;
        }
        uint32_t word = 0;
        copy_word(&word, packed + take_place(&walk, size), size, size);
        word = layout->group ? separate_nibbles(word ^ flip) : word ^ flip;
        copy_word(row.codes + at, &word, size, bytes - at);
    }
}

void unpack_all(const ridge_linear_options *form, const panel_layout *layout, const uint8_t *block,
                stored_row all) {
    const packed_form places = packed_places(form, layout);
    for (int64_t output = 0; output < form->n; output++) {
        unpack_row(form, layout, block + places.panels_at, output,
                   row_in(form, all.codes, all.scales, output));
    }
    if (form->storage == RIDGE_STORAGE_INT8 && form->n > 0) {
        memcpy(all.scales, block + places.scales_at, (size_t)form->n * sizeof(float));
    }
}
