/* The innermost kernel: one tile of C, summed in registers. Each step adds the outer product of a column of
 * the tile's strip and a row of its panel. A is read where it lies, since its elements are broadcast one by
 * one anyway. Include after lanes.h. */
#pragma once

#include "ops/matmul/kernels.h"

enum {
    PANEL_WIDTH = TILE_VECTORS * SIMD_LANES,
    MAX_TILE_ROWS = 8,
    MAX_TILE_VECTORS = 4,
    /* For tiles of up to two vectors. */
    NARROW_TILE_ROWS = TILE_VECTORS > 2 ? MAX_TILE_ROWS : TILE_ROWS,
    /* Whether one call does several tiles. With 16 registers, that loop's invariants would push out a sum. */
    TILES_REPEAT = TILE_VECTORS > 2,
    /* On a core that was shared with another thread, 4 was 7% slower at 64 x 64 x 64, and 2 was 15%. */
    UNROLLED_STEPS = 8
};

typedef struct {
    const matmul_block *block;
    const float *a, *b;
    int64_t b_stride;
    float *c;
    int64_t more_below;  /* Tiles of the same shape to do in the same call. */
    int last_lanes;      /* Of the last vector of each row. */
    int64_t whole_steps; /* For this many steps that vector of B may be read whole all the same. */
    float *b_copy;
    int64_t copy_stride;

    /* Up to prefetching_steps, the tile has a turn at prefetching every LINE_FLOATS steps. */
    int64_t prefetching_steps;
    int64_t next_strip;  /* How far on in A to prefetch, or 0. */
    const float *next_b; /* A later panel, the rows of it to prefetch, and how many of them in a turn. */
    int64_t next_b_first, next_b_end, next_b_pace;
} tile;

typedef struct {
    int rows, vectors;
    bool copies; /* Its panel, to b_copy. */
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
    at->b = opaque(at->b + at->b_stride);
    if (shape.copies) {
        store_row(shape, right, SIMD_LANES, at->copy);
        at->copy += at->copy_stride;
    }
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
        .last_lanes = SIMD_LANES,
        .copy = shape.copies ? self->b_copy : NULL,
        .copy_stride = shape.copies ? self->copy_stride : 0,
    };
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        at.a[row] = row == 0 ? self->a : at.a[row - 1] + self->block->lda;
    }
    const int64_t unrolled = shape.copies ? 0 : self->whole_steps & -UNROLLED_STEPS;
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
    at.last_lanes = self->last_lanes;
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

static ALWAYS_INLINE void multiply_tiles_of(tile_shape shape, tile *self) {
    if (shape.vectors > TILE_VECTORS || shape.rows > max_tile_rows(shape.vectors * LANES)) {
        return; /* The table below has entries that this instruction set never uses. */
    }
    for (;;) {
        multiply_tile(shape, self);
        if (!TILES_REPEAT || shape.copies || shape.rows < TILE_ROWS || self->more_below == 0) {
            return;
        }
        self = (tile *)opaque(self);
        self->more_below--;
        self->a += shape.rows * self->block->lda;
        self->c += shape.rows * self->block->ldc;
    }
}

/* One function for each shape, so that each has all the registers to itself. */
/* clang-format off */
#define FOR_EACH_HEIGHT(X, ...)                                                                              \
    X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__)                                  \
    X(5, __VA_ARGS__) X(6, __VA_ARGS__) X(7, __VA_ARGS__) X(8, __VA_ARGS__)
#define FOR_EACH_SIZE(X, copies)                                                                             \
    FOR_EACH_HEIGHT(X, 1, copies) FOR_EACH_HEIGHT(X, 2, copies)                                              \
    FOR_EACH_HEIGHT(X, 3, copies) FOR_EACH_HEIGHT(X, 4, copies)
#define TILE_NAME(rows, vectors, copies) tile_##rows##x##vectors##_##copies
#define DEFINE_TILE(...)                                                                                     \
    static void TILE_NAME(__VA_ARGS__)(tile *self) { multiply_tiles_of((tile_shape){__VA_ARGS__}, self); }
#define LIST_TILE(rows, vectors, copies) [copies][(vectors) - 1][(rows) - 1] = TILE_NAME(rows, vectors, copies),

FOR_EACH_SIZE(DEFINE_TILE, 0)
FOR_EACH_SIZE(DEFINE_TILE, 1)

static void (*const tile_functions[2][MAX_TILE_VECTORS][MAX_TILE_ROWS])(tile *) = {
    FOR_EACH_SIZE(LIST_TILE, 0)
    FOR_EACH_SIZE(LIST_TILE, 1)
};
/* clang-format on */
