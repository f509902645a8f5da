#include "ops/repeat/strided_copy.h"

#include <string.h>

/* The two loops around the consecutive bytes. Either may run once. */
typedef struct {
    repeat_loop rows, columns;
} plane;

/* Moves from `width` to 2 * `width` bytes, as two pieces that may overlap; with a `width` of 0, any number.
 */
static ALWAYS_INLINE void move_unit(uint8_t *to, const uint8_t *from, int64_t bytes, int64_t width) {
    if (width == 0 || width == bytes) {
        memcpy(to, from, (size_t)bytes);
    } else {
        memcpy(to, from, (size_t)width);
        memcpy(to + bytes - width, from + bytes - width, (size_t)width);
    }
}

/* `bytes` is 1, 2, 4 or 8. */
static ALWAYS_INLINE void fill_units(uint8_t *to, const uint8_t *from, int64_t bytes, int64_t count) {
    uint64_t unit = 0;
    memcpy(&unit, from, (size_t)bytes);
    uint64_t word = unit * (UINT64_MAX / (UINT64_MAX >> (64 - 8 * bytes)));
    const uint64_t pattern[2] = {word, word};
    const uint8_t *end = to + count * bytes;
    for (; end - to >= (ptrdiff_t)sizeof pattern; to += sizeof pattern) {
        memcpy(to, pattern, sizeof pattern);
    }
    for (; to < end; to += bytes) {
        memcpy(to, &unit, (size_t)bytes);
    }
}

static ALWAYS_INLINE void copy_units(plane loops, const uint8_t *source, uint8_t *output, int64_t bytes,
                                     int64_t width) {
    for (int64_t row = 0; row < loops.rows.extent; row++) {
        const uint8_t *from = source + row * loops.rows.source_stride;
        uint8_t *to = output + row * loops.rows.output_stride;
        if (width > 0 && width <= 8 && width == bytes && loop_repeats(loops.columns)) {
            fill_units(to, from, width, loops.columns.extent);
            continue;
        }
        for (int64_t column = 0; column < loops.columns.extent; column++) {
            move_unit(to + column * bytes, from + column * loops.columns.source_stride, bytes, width);
        }
    }
}

static void copy_plane(plane loops, const uint8_t *source, uint8_t *output, int64_t bytes) {
    if (bytes == 1) {
        copy_units(loops, source, output, 1, 1);
    } else if (bytes == 2) {
        copy_units(loops, source, output, 2, 2);
    } else if (bytes == 3) {
        copy_units(loops, source, output, 3, 2);
    } else if (bytes == 4) {
        copy_units(loops, source, output, 4, 4);
    } else if (bytes < 8) {
        copy_units(loops, source, output, bytes, 4);
    } else if (bytes == 8) {
        copy_units(loops, source, output, 8, 8);
    } else if (bytes < 16) {
        copy_units(loops, source, output, bytes, 8);
    } else if (bytes <= 32) {
        copy_units(loops, source, output, bytes, 16);
    } else {
        copy_units(loops, source, output, bytes, 0);
    }
}

void strided_copy(const loop_nest *nest, const uint8_t *source, uint8_t *output) {
    const repeat_loop once = {.extent = 1};
    plane loops = {nest->depth > 2 ? nest->loops[2] : once, nest->depth > 1 ? nest->loops[1] : once};
    loop_counter planes;
    counter_start(&planes, nest->loops + 3, nest->depth - 3, 0);
    do {
        copy_plane(loops, source + planes.source_offset, output + planes.output_offset,
                   nest->loops[0].extent);
    } while (counter_advance(&planes));
}
