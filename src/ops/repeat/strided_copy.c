/* Running a nest of loops (nest.h) as a plain copy. A *unit* is the consecutive bytes of its innermost loop,
 * and a *plane* is two loops around units. A plane whose columns are far apart in the source is transposed in
 * registers, a *square* of 16-byte rows at a time. */
#include "ops/repeat/strided_copy.h"

#include <stdlib.h>
#include <string.h>

enum {
    SQUARE_BYTES = 16,
    /* How far ahead a transposed source is fetched. Its columns are too far apart for the processor's own
     * prefetcher. */
    PREFETCHED_COLUMNS = 32
};

/* Two loops around the consecutive bytes. Either may run once. */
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
            move_unit(to + column * loops.columns.output_stride, from + column * loops.columns.source_stride,
                      bytes, width);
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

/* ---- A plane whose columns are far apart in the source, and whose rows are close ---- */

typedef uint64_t square_row __attribute__((vector_size(SQUARE_BYTES)));

/* Swaps the odd pieces of `upper` with the even pieces of `lower`. A piece has 1, 2, 4 or 8 bytes. */
static ALWAYS_INLINE void swap_pieces(square_row *upper, square_row *lower, int bytes) {
    const square_row first = *upper, second = *lower;
    if (bytes >= (int)sizeof(uint64_t)) {
        *upper = (square_row){first[0], second[0]};
        *lower = (square_row){first[1], second[1]};
        return;
    }
    const uint64_t even_pieces = UINT64_MAX / ((UINT64_C(1) << 8 * bytes) + 1);
    const square_row difference = ((first >> 8 * bytes) ^ second) & even_pieces;
    *upper = first ^ (difference << 8 * bytes);
    *lower = second ^ difference;
}

static ALWAYS_INLINE void transpose_square(const uint8_t *from, int64_t from_stride, uint8_t *to,
                                           int64_t to_stride, int bytes) {
    const int side = SQUARE_BYTES / bytes;
    square_row square[SQUARE_BYTES];
    UNROLL
    for (int i = 0; i < side; i++) {
        memcpy(&square[i], from, SQUARE_BYTES);
        from = opaque(from + from_stride);
    }
    UNROLL
    for (int round = 0; round < __builtin_ctz(side); round++) {
        const int apart = 1 << round;
        UNROLL
        for (int i = 0; i < side; i++) {
            if (!(i & apart)) {
                swap_pieces(&square[i], &square[i + apart], bytes * apart);
            }
        }
    }
    UNROLL
    for (int i = 0; i < side; i++) {
        memcpy(to, &square[i], SQUARE_BYTES);
        to = (uint8_t *)opaque(to + to_stride);
    }
}

static ALWAYS_INLINE void transpose_squares(plane loops, const uint8_t *source, uint8_t *output, int bytes) {
    const int64_t side = SQUARE_BYTES / bytes;
    const int64_t from_stride = loops.columns.source_stride, to_stride = loops.rows.output_stride;
    for (int64_t column = 0; column < loops.columns.extent; column += side) {
        const uint8_t *from = source + column * from_stride;
        for (int64_t ahead = 0; ahead < side; ahead++) {
            const uint8_t *later = from + (PREFETCHED_COLUMNS + ahead) * from_stride;
            for (int64_t byte = -(int64_t)((uintptr_t)later % CACHE_LINE); byte < loops.rows.extent * bytes;
                 byte += CACHE_LINE) {
                __builtin_prefetch(later + byte, 0, 2);
            }
        }
        for (int64_t row = 0; row < loops.rows.extent; row += side) {
            transpose_square(from + row * bytes, from_stride, output + row * to_stride + column * bytes,
                             to_stride, bytes);
        }
    }
}

/* Returns the part of the plane that it did, which may be nothing. */
static plane copy_whole_squares(plane loops, const uint8_t *source, uint8_t *output, int64_t bytes) {
    if (loops.rows.source_stride != bytes || bytes == SQUARE_BYTES || SQUARE_BYTES % bytes != 0) {
        return (plane){0};
    }
    loops.rows.extent &= -(SQUARE_BYTES / bytes);
    loops.columns.extent &= -(SQUARE_BYTES / bytes);
    if (bytes == 1) {
        transpose_squares(loops, source, output, 1);
    } else if (bytes == 2) {
        transpose_squares(loops, source, output, 2);
    } else if (bytes == 4) {
        transpose_squares(loops, source, output, 4);
    } else {
        transpose_squares(loops, source, output, 8);
    }
    return loops;
}

static void copy_down_columns(plane loops, int64_t first_row, int64_t first_column, const uint8_t *source,
                              uint8_t *output, int64_t bytes) {
    loops.rows.extent -= first_row;
    loops.columns.extent -= first_column;
    if (loops.rows.extent > 0 && loops.columns.extent > 0) {
        copy_plane((plane){loops.columns, loops.rows},
                   source + first_row * loops.rows.source_stride + first_column * loops.columns.source_stride,
                   output + first_row * loops.rows.output_stride + first_column * loops.columns.output_stride,
                   bytes);
    }
}

/* Finishes with each line of the source at once, since lines that far apart may well evict one another. */
static void transpose_plane(plane loops, const uint8_t *source, uint8_t *output, int64_t bytes) {
    const plane done = copy_whole_squares(loops, source, output, bytes);
    copy_down_columns(loops, 0, done.columns.extent, source, output, bytes);
    loops.columns.extent = done.columns.extent;
    copy_down_columns(loops, done.rows.extent, 0, source, output, bytes);
}

/* The loop that stays within lines of the source while loop 1 crosses them; 0 if there is none. */
static int level_along_lines(const loop_nest *nest) {
    int level = 0;
    int64_t shortest = CACHE_LINE;
    for (int other = 2; other < nest->depth && llabs(nest->loops[1].source_stride) >= CACHE_LINE; other++) {
        int64_t stride = llabs(nest->loops[other].source_stride);
        if (stride > 0 && stride < shortest) {
            level = other;
            shortest = stride;
        }
    }
    return level;
}

void strided_copy(const loop_nest *nest, const uint8_t *source, uint8_t *output) {
    const repeat_loop once = {.extent = 1};
    const int along_lines = level_along_lines(nest);
    const int rows = along_lines ? along_lines : 2;
    const plane loops = {nest->depth > 2 ? nest->loops[rows] : once, nest->depth > 1 ? nest->loops[1] : once};
    repeat_loop others[MAX_LOOPS];
    int depth = 0;
    for (int level = 2; level < nest->depth; level++) {
        if (level != rows) {
            others[depth++] = nest->loops[level];
        }
    }
    loop_counter planes;
    counter_start(&planes, others, depth, 0);
    do {
        (along_lines ? transpose_plane : copy_plane)(loops, source + planes.source_offset,
                                                     output + planes.output_offset, nest->loops[0].extent);
    } while (counter_advance(&planes));
}
