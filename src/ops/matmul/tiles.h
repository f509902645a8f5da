/* The main kernel: a block of C, a tile at a time. Each step of a tile adds the outer product of a column of
 * its strip and a row of its panel. A is read where it lies, since its elements are broadcast one by one
 * anyway. Include after lanes.h. */
#pragma once

#include "ops/matmul/kernels.h"

enum {
    PANEL_WIDTH = TILE_VECTORS * SIMD_LANES,
    /* A tile of half the width or less needs this many rows to keep two FMA units of latency 4 busy. */
    NARROW_TILE_ROWS = 8,
    MAX_TILE_VECTORS = 4,
    UNROLLED_STEPS = 4,
    COPY_PREFETCH_ROWS = 16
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
    /* Rows of a later panel to prefetch, and how many of them in every UNROLLED_STEPS steps. */
    const float *next_b;
    int64_t next_b_rows, next_b_pace;
} tile;

typedef struct {
    int rows, vectors;
    bool careful; /* It reads no further than last_lanes, and may copy. */
} tile_shape;

typedef simd_f32 tile_sums[NARROW_TILE_ROWS][TILE_VECTORS];

static ALWAYS_INLINE int max_tile_rows(int64_t vectors) {
    return 2 * vectors <= TILE_VECTORS ? NARROW_TILE_ROWS : TILE_ROWS;
}

static ALWAYS_INLINE void prefetch_panel_row(const float *row, int vectors) {
    UNROLL
    for (int column = 0; column < vectors * SIMD_LANES; column += LINE_FLOATS) {
        prefetch_to_l2(row + column);
    }
}

static ALWAYS_INLINE void add_step(tile_shape shape, const float *const *a, int step, const float *b,
                                   int last_lanes, float *copy, tile_sums sums) {
    simd_f32 right[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < shape.vectors; v++) {
        right[v] = load_lanes(b + v * LANES, v == shape.vectors - 1 ? last_lanes : SIMD_LANES);
        if (copy) {
            simd_store(copy + v * LANES, right[v]);
        }
    }
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        simd_f32 left = simd_broadcast(a[row][step]);
        UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            /* A broadcast that is used once may become part of the multiplication. */
            sums[row][v] = shape.vectors == 1 ? multiply_add(left, right[v], sums[row][v])
                                              : multiply_add_in_place(left, right[v], sums[row][v]);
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
    const int64_t turn = step / UNROLLED_STEPS;
    if (self->next_strip && step % LINE_FLOATS == 0) {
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
    const int64_t end = min_i64((turn + 1) * self->next_b_pace, self->next_b_rows);
    for (int64_t row = turn * self->next_b_pace; row < end; row++) {
        prefetch_panel_row(self->next_b + row * block->b.row_stride, TILE_VECTORS);
    }
}

static ALWAYS_INLINE void sum_tile(tile_shape shape, const tile *self, tile_sums sums) {
    const int64_t depth = self->block->depth, b_stride = self->b_stride;
    const float *a[NARROW_TILE_ROWS];
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        a[row] = row == 0 ? self->a : a[row - 1] + self->block->lda;
    }
    const float *b = self->b;
    int64_t step = 0;
    for (; step + UNROLLED_STEPS <= depth && !shape.careful; step += UNROLLED_STEPS) {
        if (__builtin_expect(step < self->prefetching_steps, 0)) {
            prefetch_for_step(shape, opaque(self), a, step);
        }
        UNROLL
        for (int i = 0; i < UNROLLED_STEPS; i++) {
            add_step(shape, a, i, b, SIMD_LANES, NULL, sums);
            b += b_stride;
        }
        advance_strip(shape, a, UNROLLED_STEPS);
    }
    const int last_lanes = shape.careful ? self->last_lanes : SIMD_LANES;
    const int64_t copy_stride = self->copy_stride;
    float *copy = shape.careful ? self->b_copy : NULL;
    for (int i = 0; i < depth - step; i++) {
        if (copy && i + COPY_PREFETCH_ROWS < depth) {
            prefetch_panel_row(b + COPY_PREFETCH_ROWS * b_stride, shape.vectors);
        }
        add_step(shape, a, i, b, last_lanes, copy ? copy + i * copy_stride : NULL, sums);
        b += b_stride;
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
        UNROLL
        for (int row = 0; row < shape.rows; row++) {
            UNROLL
            for (int v = 0; v < shape.vectors; v++) {
                int lanes = v == shape.vectors - 1 ? last_lanes : SIMD_LANES;
                simd_f32 old = load_lanes(c + row * ldc + v * LANES, lanes);
                sums[row][v] = multiply_add(simd_broadcast(beta), old, sums[row][v]);
            }
        }
    }
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            int lanes = v == shape.vectors - 1 ? last_lanes : SIMD_LANES;
            store_lanes(c + row * ldc + v * LANES, sums[row][v], lanes);
        }
    }
}

static ALWAYS_INLINE void multiply_tile(tile_shape shape, const tile *self) {
    if (shape.vectors > TILE_VECTORS || shape.rows > max_tile_rows(shape.vectors)) {
        return; /* The table below has entries that this instruction set never uses. */
    }
    tile_sums sums;
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            sums[row][v] = simd_broadcast(0);
        }
    }
    sum_tile(shape, self, sums);
    store_tile(shape, self, self->last_lanes, sums);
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

static void (*const tile_functions[2][MAX_TILE_VECTORS][NARROW_TILE_ROWS])(const tile *) = {
    FOR_EACH_SIZE(LIST_TILE, 0) FOR_EACH_SIZE(LIST_TILE, 1)};

/* A very low strip cannot hide the latency of its sums, so the last two share their rows. */
static ALWAYS_INLINE int64_t strip_height(int64_t rows_left, int64_t max_rows) {
    if (rows_left <= max_rows) {
        return rows_left;
    }
    return rows_left < 2 * max_rows ? (rows_left + 1) / 2 : max_rows;
}

static void multiply_tiles(const matmul_block *block) {
    const int64_t width = min_i64(PANEL_WIDTH, round_up(block->columns, SIMD_LANES));
    const int64_t max_rows = max_tile_rows(width / SIMD_LANES);
    panels b = block->b;
    bool padded = block->b_is_padded;
    float *copy = block->b_copy;
    tile next = {.block = block, .copy_stride = width};

    /* The last strips share the prefetching of the next block's rows. A careful tile takes no part. */
    int64_t share = 0, first_prefetching_row = block->rows;
    if (block->next_b) {
        int64_t strips = min_i64(max_i64(1, divide_up(block->rows, max_rows) - (copy != NULL)), 16);
        share = divide_up(block->depth, strips);
        next.next_b_pace = divide_up(UNROLLED_STEPS, strips);
        first_prefetching_row = block->rows - strips * max_rows;
    }

    int64_t prefetched = 0;
    for (int64_t row = 0; row < block->rows;) {
        int64_t rows = strip_height(block->rows - row, max_rows);
        next.a = block->a + row * block->lda;

        next.b_stride = b.row_stride;
        bool prefetches = row >= first_prefetching_row && !copy;
        next.next_b_rows = prefetches ? min_i64(share, block->depth - prefetched) : 0;
        for (int64_t panel = 0; panel * PANEL_WIDTH < block->columns; panel++) {
            int64_t columns = min_i64(PANEL_WIDTH, block->columns - panel * PANEL_WIDTH);
            int64_t vectors = (columns + SIMD_LANES - 1) / SIMD_LANES;
            next.last_lanes = (int)(columns - (vectors - 1) * SIMD_LANES);
            next.b = b.data + panel * b.panel_stride;
            next.b_copy = copy ? copy + panel * block->depth * width : NULL;
            next.c = block->c + row * block->ldc + panel * PANEL_WIDTH;
            if (prefetches) {
                next.next_b =
                    block->next_b + panel * block->b.panel_stride + prefetched * block->b.row_stride;
            }
            bool prefetches_a = block->prefetch_a_and_c && panel == 0 && row + rows < block->rows;
            next.next_strip = prefetches_a ? rows * block->lda : 0;
            next.prefetching_steps = prefetches_a || next.next_b_rows
                                         ? block->depth
                                         : block->prefetch_a_and_c * rows * UNROLLED_STEPS;
            bool careful = copy || (!padded && next.last_lanes < SIMD_LANES);
            tile_functions[careful][vectors - 1][rows - 1](&next);
        }
        if (copy) {
            b = (panels){copy, width, block->depth * width};
            padded = true;
            copy = NULL;
        }
        prefetched += next.next_b_rows;
        row += rows;
    }
}
