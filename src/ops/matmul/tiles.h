/* The main kernel: a block of C, a tile at a time. Each step of a tile adds the outer product of a column of
 * its strip and a row of its panel. A is read where it lies, since its elements are broadcast one by one
 * anyway. Include after lanes.h. */
#pragma once

#include "ops/matmul/kernels.h"

enum {
    PANEL_WIDTH = TILE_VECTORS * SIMD_LANES,
    MAX_TILE_ROWS = 8,
    MAX_TILE_VECTORS = 4,
    /* For tiles of up to two vectors. */
    NARROW_TILE_ROWS = TILE_VECTORS > 2 ? MAX_TILE_ROWS : TILE_ROWS,
    UNROLLED_STEPS = 8,

    MAX_PREFETCHING_STRIPS = 16
};

typedef struct {
    const matmul_block *block;
    const float *a, *b;
    int64_t b_stride;
    float *c;
    int last_lanes;      /* Of the last vector of each row. */
    float *b_copy;       /* Or NULL. */
    int64_t copy_stride; /* Between the rows of that. */
    int64_t prefetching_steps;
    int64_t next_strip; /* How far on in A to prefetch, or 0. */
    /* A later panel, the rows of it to prefetch, and how many of them in every LINE_FLOATS steps. */
    const float *next_b;
    int64_t next_b_first, next_b_end, next_b_pace;
} tile;

typedef struct {
    int rows, vectors;
    bool careful; /* It reads no further than last_lanes, and may copy. */
} tile_shape;

typedef simd_f32 tile_sums[NARROW_TILE_ROWS][TILE_VECTORS];

static ALWAYS_INLINE int max_tile_rows(int64_t width) {
    return width <= 2 * LANES ? NARROW_TILE_ROWS : TILE_ROWS;
}

static ALWAYS_INLINE void prefetch_panel_row(const float *row, int vectors) {
    UNROLL
    for (int column = 0; column < vectors * SIMD_LANES; column += LINE_FLOATS) {
        prefetch_to_l2(row + column);
    }
}

/* With one vector a row, each multiplication would need a load of its own, which halves the speed on Ice
 * Lake. So such a tile takes two steps at once: it interleaves two rows of the panel, and broadcasts pairs.
 * Its even lanes sum the even steps, and its odd lanes the odd ones. */
static ALWAYS_INLINE bool is_paired(tile_shape shape) {
    return shape.vectors == 1;
}

static ALWAYS_INLINE int sum_vectors(tile_shape shape) {
    return is_paired(shape) ? 2 : shape.vectors;
}

/* Where a tile has got to. */
typedef struct {
    const float *a[NARROW_TILE_ROWS];
    const float *b;
    int64_t b_stride;
    int last_lanes;
    float *copy;
    int64_t copy_stride;
} tile_cursor;

/* The last vector stands outside these two loops, since clang keeps the sums in memory if it is a case
 * inside. */
static ALWAYS_INLINE void load_row(tile_shape shape, const float *floats, int last_lanes, simd_f32 *row) {
    const int last = shape.vectors - 1;
    UNROLL
    for (int v = 0; v < last; v++) {
        row[v] = simd_load(floats + v * LANES);
    }
    row[last] = load_lanes(floats + last * LANES, last_lanes);
}

static ALWAYS_INLINE void store_row(tile_shape shape, const simd_f32 *row, int last_lanes, float *floats) {
    const int last = shape.vectors - 1;
    UNROLL
    for (int v = 0; v < last; v++) {
        simd_store(floats + v * LANES, row[v]);
    }
    store_lanes(floats + last * LANES, row[last], last_lanes);
}

static ALWAYS_INLINE void take_panel_row(tile_shape shape, tile_cursor *at, simd_f32 *right) {
    load_row(shape, at->b, at->last_lanes, right);
    if (at->copy) {
        store_row(shape, right, SIMD_LANES, at->copy);
    }
    at->b = opaque(at->b + at->b_stride);
    at->copy = at->copy ? at->copy + at->copy_stride : NULL;
}

/* One step, or a pair of them. */
static ALWAYS_INLINE void add_step(tile_shape shape, bool paired, tile_cursor *at, int64_t step,
                                   tile_sums sums) {
    simd_f32 right[TILE_VECTORS];
    take_panel_row(shape, at, right);
    if (paired) {
        take_panel_row(shape, at, right + 1);
        interleave(right);
    }
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        simd_f32 left = paired ? broadcast_pair(at->a[row] + step) : simd_broadcast(at->a[row][step]);
        const int vectors = paired ? 2 : shape.vectors;
        UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[row][v] = multiply_add_in_place(left, right[v], sums[row][v]);
        }
    }
}

static ALWAYS_INLINE void advance_strip(tile_shape shape, const float **a, int steps) {
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        a[row] = opaque(a[row] + steps);
    }
}

/* A few lines at a time: a burst would fill the miss buffers, and stall the loads that feed the sums. */
static ALWAYS_INLINE void prefetch_for_step(tile_shape shape, const tile *self, const float *const *a,
                                            int64_t step) {
    const matmul_block *block = self->block;
    const int64_t turn = (int64_t)((uint64_t)step / LINE_FLOATS);
    if (self->next_strip) {
        UNROLL
        for (int row = 0; row < shape.rows; row++) {
            prefetch_to_l2(a[row] + self->next_strip);
        }
    }
    if (turn < shape.rows && block->prefetch_a_and_c) {
        const float *c = self->c + turn * block->ldc;
        prefetch_panel_row(c, shape.vectors);
        prefetch_to_l2(c + shape.vectors * LANES - 1);
    }
    const int64_t first = self->next_b_first + turn * self->next_b_pace;
    const int64_t end = min_i64(first + self->next_b_pace, self->next_b_end);
    for (int64_t row = first; row < end; row++) {
        prefetch_panel_row(self->next_b + row * block->b.row_stride, TILE_VECTORS);
    }
}

static ALWAYS_INLINE void sum_tile(tile_shape shape, const tile *self, tile_sums sums) {
    const int64_t depth = self->block->depth;
    const int at_once = is_paired(shape) ? 2 : 1;
    tile_cursor at = {
        .b = self->b,
        .b_stride = self->b_stride,
        .last_lanes = shape.careful ? self->last_lanes : SIMD_LANES,
        .copy = shape.careful ? self->b_copy : NULL,
        .copy_stride = self->copy_stride,
    };
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        at.a[row] = row == 0 ? self->a : at.a[row - 1] + self->block->lda;
    }
    const int64_t unrolled = shape.careful ? 0 : depth & -UNROLLED_STEPS;
    for (int64_t step = 0; step < unrolled; step += UNROLLED_STEPS) {
        if (__builtin_expect(step < self->prefetching_steps && step % LINE_FLOATS == 0, 0)) {
            prefetch_for_step(shape, opaque(self), at.a, step);
        }
        UNROLL
        for (int i = 0; i < UNROLLED_STEPS / at_once; i++) {
            add_step(shape, is_paired(shape), &at, i * at_once, sums);
        }
        advance_strip(shape, at.a, UNROLLED_STEPS);
    }
    int64_t step = 0;
    for (; step + at_once <= depth - unrolled; step += at_once) {
        add_step(shape, is_paired(shape), &at, step, sums);
    }
    if (is_paired(shape)) {

        UNROLL
        for (int row = 0; row < shape.rows; row++) {
            sums[row][0] = add_pairs(sums[row]);
        }
        if (depth % 2) {
            add_step(shape, false, &at, step, sums);
        }
    }
}

static ALWAYS_INLINE void store_tile(tile_shape shape, const tile *self, int last_lanes, tile_sums sums) {
    const float alpha = self->block->alpha, beta = self->block->beta;
    const int64_t ldc = self->block->ldc;
    float *c = self->c;
    if (alpha != 1) {
        UNROLL
        for (int row = 0; row < shape.rows; row++) {
            UNROLL
            for (int v = 0; v < shape.vectors; v++) {
                sums[row][v] = simd_multiply(sums[row][v], simd_broadcast(alpha));
            }
        }
    }
    /* All loads come before any store: where rows are 4 KiB apart, a load after a store would seem to the
     * processor to depend on it. */
    if (beta != 0) {
        const float *source = c;
        UNROLL
        for (int row = 0; row < shape.rows; row++) {
            simd_f32 old[TILE_VECTORS];
            load_row(shape, source, last_lanes, old);
            source = opaque(source + ldc);
            UNROLL
            for (int v = 0; v < shape.vectors; v++) {
                sums[row][v] = multiply_add(simd_broadcast(beta), old[v], sums[row][v]);
            }
        }
    }
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        store_row(shape, sums[row], last_lanes, c);
        c = (float *)opaque(c + ldc);
    }
}

static ALWAYS_INLINE void multiply_tile(tile_shape shape, const tile *self) {
    if (shape.vectors > TILE_VECTORS || shape.rows > max_tile_rows(shape.vectors * LANES)) {
        return; /* The table below has entries that this instruction set never uses. */
    }
    tile_sums sums;
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        UNROLL
        for (int v = 0; v < sum_vectors(shape); v++) {
            sums[row][v] = simd_broadcast(0);
        }
    }
    sum_tile(shape, self, sums);
    store_tile(shape, opaque(self), self->last_lanes, sums);
}

/* One function for each shape, so that each has all the registers to itself. */
#define FOR_EACH_HEIGHT(X, vectors, careful)                                                                 \
    X(1, vectors, careful)                                                                                   \
    X(2, vectors, careful)                                                                                   \
    X(3, vectors, careful)                                                                                   \
    X(4, vectors, careful)                                                                                   \
    X(5, vectors, careful) X(6, vectors, careful) X(7, vectors, careful) X(8, vectors, careful)
#define FOR_EACH_SIZE(X, careful)                                                                            \
    FOR_EACH_HEIGHT(X, 1, careful)                                                                           \
    FOR_EACH_HEIGHT(X, 2, careful) FOR_EACH_HEIGHT(X, 3, careful) FOR_EACH_HEIGHT(X, 4, careful)
#define DEFINE_TILE(rows, vectors, careful)                                                                  \
    static void tile_##rows##x##vectors##_##careful(const tile *self) {                                      \
        multiply_tile((tile_shape){rows, vectors, careful}, self);                                           \
    }
#define LIST_TILE(rows, vectors, careful)                                                                    \
    [careful][(vectors)-1][(rows)-1] = tile_##rows##x##vectors##_##careful,

FOR_EACH_SIZE(DEFINE_TILE, 0)
FOR_EACH_SIZE(DEFINE_TILE, 1)

static void (*const tile_functions[2][MAX_TILE_VECTORS][MAX_TILE_ROWS])(const tile *) = {
    FOR_EACH_SIZE(LIST_TILE, 0) FOR_EACH_SIZE(LIST_TILE, 1)};

/* A very low strip cannot hide the latency of its sums, so the last two share their rows. */
static ALWAYS_INLINE int64_t strip_height(int64_t rows_left, int64_t max_rows) {
    if (rows_left <= max_rows) {
        return rows_left;
    }
    return rows_left < 2 * max_rows ? (rows_left + 1) / 2 : max_rows;
}

/* The last strips of a block share the prefetching of the next block's rows. */
typedef struct {
    int64_t first_row; /* Of the first such strip. */
    int64_t share;
} prefetch_schedule;

static ALWAYS_INLINE prefetch_schedule schedule_prefetches(const matmul_block *block, int64_t max_rows,
                                                           tile *next) {
    if (!block->next_b) {
        return (prefetch_schedule){.first_row = block->rows};
    }
    int64_t strips =
        max_rows == TILE_ROWS ? divide_up(block->rows, TILE_ROWS) : divide_up(block->rows, NARROW_TILE_ROWS);
    strips = min_i64(max_i64(1, strips - (block->b_copy != NULL)), MAX_PREFETCHING_STRIPS);
    next->next_b_pace = (LINE_FLOATS + (int)strips - 1) / (int)strips;
    return (prefetch_schedule){block->rows - strips * max_rows, divide_up(block->depth, strips)};
}

/* The tiles of one strip. `next` describes the first. */
static ALWAYS_INLINE void multiply_strip(bool plain, int64_t rows, int64_t panel_stride, bool padded,
                                         tile *next) {
    const matmul_block *block = next->block;
    const bool copies = !plain && next->b_copy;
    int64_t columns = block->columns;
    next->last_lanes = SIMD_LANES;
    for (; columns > PANEL_WIDTH; columns -= PANEL_WIDTH) {
        tile_functions[copies][TILE_VECTORS - 1][rows - 1](next);
        next->b += panel_stride;
        next->c += PANEL_WIDTH;
        if (copies) {
            next->b_copy += block->depth * PANEL_WIDTH;
        } else if (!plain && next->next_b) {
            next->next_b += block->b.panel_stride;
        } else if (!plain) {
            next->prefetching_steps = block->prefetch_a_and_c * rows * LINE_FLOATS;
        }
        next->next_strip = 0;
    }
    const uint64_t last = (uint64_t)columns - 1;
    next->last_lanes = (int)(last % SIMD_LANES) + 1;
    tile_functions[copies || (!padded && next->last_lanes < SIMD_LANES)][last / SIMD_LANES][rows - 1](next);
}

/* `plain` is for a block with nothing to copy or prefetch, which may be so small that bookkeeping shows. */
static ALWAYS_INLINE void multiply_strips(bool plain, const matmul_block *block) {
    const int64_t width = block->columns < PANEL_WIDTH ? (block->columns + LANES - 1) & -LANES : PANEL_WIDTH;
    const int64_t max_rows = max_tile_rows(width);
    panels b = block->b;
    bool padded = block->b_is_padded;
    tile next = {.block = block, .b_copy = block->b_copy, .copy_stride = width};

    prefetch_schedule schedule = plain ? (prefetch_schedule){0} : schedule_prefetches(block, max_rows, &next);
    for (int64_t row = 0, rows = 0; row < block->rows; row += rows) {
        rows = strip_height(block->rows - row, max_rows);
        next.a = block->a + row * block->lda;
        next.b = b.data;
        next.b_stride = b.row_stride;
        next.c = block->c + row * block->ldc;
        if (!plain) {
            next.next_strip = block->prefetch_a_and_c && row + rows < block->rows ? rows * block->lda : 0;
            next.prefetching_steps = block->prefetch_a_and_c ? block->depth : 0;
        }
        if (!plain && row >= schedule.first_row && !next.b_copy) {
            next.next_b = block->next_b;
            next.next_b_first = next.next_b_end;
            next.next_b_end = min_i64(next.next_b_end + schedule.share, block->depth);
            next.prefetching_steps = block->depth;
        }
        multiply_strip(plain, rows, b.panel_stride, padded, &next);
        if (!plain && next.b_copy) {
            b = (panels){block->b_copy, width, block->depth * width};
            padded = true;
            next.b_copy = NULL;
        }
    }
}

static void multiply_tiles(const matmul_block *block) {
    if (block->b_copy || block->next_b || block->prefetch_a_and_c) {
        multiply_strips(false, block);
    } else {
        multiply_strips(true, block);
    }
}
