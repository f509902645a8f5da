/* The innermost kernel: one tile of C, summed in registers. Each step adds the outer product of a column of
 * the tile's strip and a row of its panel. A needs no packing, since its elements are broadcast one by
 * one anyway. Include after lanes.h. */
#pragma once

#include "ops/matmul/strip.h"

enum {
    PANEL_WIDTH = TILE_VECTORS * SIMD_LANES,
    MAX_TILE_VECTORS = 4,
    /* For tiles of up to two vectors. */
    NARROW_TILE_ROWS = TILE_VECTORS > 2 ? MAX_TILE_ROWS : TILE_ROWS,
    /* With less unrolling the loop's own instructions show, on a core that another thread shares. */
    UNROLLED_STEPS = 8,
    /* These advance their pointer into A at each step anyway. */
    UNROLLED_TRANSPOSED_STEPS = 4
};

typedef struct {
    const matmul_block *block;
    const real *a, *b;
    int64_t lda, b_stride;
    real *c;
    int64_t repeats;     /* If not 0, that many tiles, one below another; `a` and `c` end up past them. */
    int last_lanes;      /* Of the last vector of each row. */
    int64_t whole_steps; /* For this many steps that vector of B may be read whole all the same. */
    real *b_copy;
    int64_t copy_stride;

    /* Up to prefetching_steps, the tile has a turn at prefetching every UNROLLED_STEPS. */
    int64_t prefetching_steps;
    bool prefetches_c;
    int64_t next_strip;   /* How far on in A to prefetch, or 0. */
    const real *next_row; /* Or, where `a` is a copy, one row of the next strip. */
    const real *next_b;   /* Rows of a later panel, how many in all, and how many in a turn. */
    int64_t next_b_rows, next_b_pace;
} tile;

typedef enum {
    PLAIN,
    COPYING,    /* It copies its panel to b_copy. It has TILE_ROWS rows or more. */
    TRANSPOSED, /* It reads a transposed A. */
    TILE_KINDS
} tile_kind;

typedef struct {
    int rows, vectors;
    tile_kind kind;
} tile_shape;

typedef simd_real tile_sums[NARROW_TILE_ROWS][TILE_VECTORS];

static ALWAYS_INLINE int max_tile_rows(int64_t width) {
    return width <= 2 * LANES ? NARROW_TILE_ROWS : TILE_ROWS;
}

static ALWAYS_INLINE void prefetch_panel_row(const real *row, int vectors) {
    UNROLL
    for (int column = 0; column < vectors * SIMD_LANES; column += LINE_ELEMENTS) {
        prefetch_to_l2(row + column);
    }
}

/* With one vector a row, each multiplication would need a load of its own, which halves the speed on Ice
 * Lake. So such a tile takes two steps at once: it interleaves two rows of the panel, and broadcasts pairs.
 * Its even lanes sum the even steps, and its odd lanes the odd ones. */
static ALWAYS_INLINE bool is_paired(tile_shape shape) {
    return shape.vectors == 1 && shape.kind != TRANSPOSED;
}

/* In a transposed A the neighbours are rows, so it is those that a narrow tile takes in pairs. Their sums
 * stay interleaved until the end. */
static ALWAYS_INLINE int paired_rows(tile_shape shape) {
    return 2 * shape.vectors <= TILE_VECTORS && shape.kind == TRANSPOSED ? shape.rows & -2 : 0;
}

static ALWAYS_INLINE int sum_vectors(tile_shape shape) {
    return is_paired(shape) ? 2 : shape.vectors;
}

/* Where a tile has got to. */
typedef struct {
    strip_cursor a;
    const real *b;
    int64_t b_stride;
    int last_lanes;
    real *copy;
    int64_t copy_stride;
    const real *next_b;
    int64_t next_b_rows;
} tile_cursor;

static ALWAYS_INLINE const real *row_at(const tile_cursor *at, int row) {
    return strip_row(&at->a, row);
}

/* The last vector stands outside these two loops, since clang keeps the sums in memory if it is a case
 * inside. */
static ALWAYS_INLINE void load_row(tile_shape shape, const real *elements, int last_lanes, simd_real *row) {
    const int last = shape.vectors - 1;
    UNROLL
    for (int v = 0; v < last; v++) {
        row[v] = simd_load(elements + v * LANES);
    }
    row[last] = load_lanes(elements + last * LANES, last_lanes);
}

static ALWAYS_INLINE void store_row(tile_shape shape, const simd_real *row, int last_lanes, real *elements) {
    const int last = shape.vectors - 1;
    UNROLL
    for (int v = 0; v < last; v++) {
        simd_store(elements + v * LANES, row[v]);
    }
    store_lanes(elements + last * LANES, row[last], last_lanes);
}

static ALWAYS_INLINE void take_panel_row(tile_shape shape, tile_cursor *at, simd_real *right) {
    load_row(shape, at->b, at->last_lanes, right);
    at->b = opaque(at->b + at->b_stride);
    if (shape.kind == COPYING) {
        store_row(shape, right, SIMD_LANES, at->copy);
        at->copy += at->copy_stride;
    }
}

/* One step, or a pair of them. */
static ALWAYS_INLINE void add_step(tile_shape shape, bool paired, tile_cursor *at, int64_t step,
                                   tile_sums sums) {
    simd_real right[TILE_VECTORS];
    hide_stride(&at->a);
    take_panel_row(shape, at, right);
    if (paired) {
        take_panel_row(shape, at, right + 1);
        transpose_pairs(&right[0], &right[1]);
    }
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        simd_real left =
            paired ? broadcast_pair(row_at(at, row) + step) : simd_broadcast(row_at(at, row)[step]);
        const int vectors = paired ? 2 : shape.vectors;
        UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[row][v] = multiply_add_in_place(left, right[v], sums[row][v]);
        }
    }
}

/* A few lines at a time: a burst would fill the miss buffers, and stall the loads that feed the sums. */
static ALWAYS_INLINE void prefetch_for_step(tile_shape shape, const tile *self, tile_cursor *at,
                                            int64_t step) {
    if (at->next_b_rows > 0) {
        const int64_t stride = self->block->b.row_stride;
        int64_t rows = min_i64(self->next_b_pace, at->next_b_rows);
        at->next_b_rows -= rows;
        do {
            prefetch_panel_row(at->next_b, TILE_VECTORS);
            at->next_b += stride;
        } while (--rows);
    }
    if (self->next_strip && step % LINE_ELEMENTS == 0) {
        UNROLL
        for (int row = 0; row < shape.rows; row++) {
            prefetch_to_l2(row_at(at, row) + self->next_strip);
        }
    }
    if (self->next_row && step % LINE_ELEMENTS == 0) {
        prefetch_to_l2(self->next_row + step);
    }
    if (step < shape.rows * UNROLLED_STEPS && self->prefetches_c) {
        const real *c = self->c + (uint64_t)step / UNROLLED_STEPS * self->block->ldc;
        prefetch_panel_row(c, shape.vectors);
        prefetch_to_l2(c + shape.vectors * LANES - 1);
    }
}

static ALWAYS_INLINE void sum_tile(tile_shape shape, const tile *self, tile_sums sums) {
    const int64_t depth = self->block->depth;
    const int at_once = is_paired(shape) ? 2 : 1;
    tile_cursor at = {
        .b = self->b,
        .b_stride = self->b_stride,
        .last_lanes = SIMD_LANES,
        .copy = shape.kind == COPYING ? self->b_copy : NULL,
        .copy_stride = shape.kind == COPYING ? self->copy_stride : 0,
        .next_b = self->next_b,
        .next_b_rows = self->next_b_rows,
    };
    start_strip(&at.a, shape.rows, self->a, self->lda * (int64_t)sizeof(real));
    const int64_t unrolled = self->whole_steps & -UNROLLED_STEPS;
    for (int64_t step = 0; step < unrolled; step += UNROLLED_STEPS) {
        if (__builtin_expect(step < self->prefetching_steps, 0)) {
            prefetch_for_step(shape, opaque(self), &at, step);
        }
        UNROLL
        for (int i = 0; i < UNROLLED_STEPS / at_once; i++) {
            add_step(shape, is_paired(shape), &at, i * at_once, sums);
        }
        advance_strip(&at.a, shape.rows, UNROLLED_STEPS * sizeof(real));
    }
    at.last_lanes = self->last_lanes;
    int64_t step = 0;
    for (; step + at_once <= depth - unrolled; step += at_once) {
        add_step(shape, is_paired(shape), &at, step, sums);
    }
    if (is_paired(shape)) {
        UNROLL
        for (int row = 0; row < shape.rows; row++) {
            transpose_pairs(&sums[row][0], &sums[row][1]);
            sums[row][0] = simd_add(sums[row][0], sums[row][1]);
        }
        if (depth % 2) {
            add_step(shape, false, &at, step, sums);
        }
    }
}

static ALWAYS_INLINE void add_transposed_step(tile_shape shape, tile_cursor *at, int64_t lda,
                                              tile_sums sums) {
    const real *column = at->a.groups[0];
    simd_real right[TILE_VECTORS], again[TILE_VECTORS];
    /* A load can double lanes for nothing, so the row is loaded twice. */
    load_row(shape, paired_rows(shape) ? opaque(at->b) : at->b, at->last_lanes, again);
    take_panel_row(shape, at, right);
    UNROLL
    for (int row = 0; row < paired_rows(shape); row += 2) {
        simd_real left = broadcast_pair(column + row);
        UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            sums[row][v] = multiply_add_in_place(left, double_even_lanes(right[v]), sums[row][v]);
            sums[row + 1][v] = multiply_add_in_place(left, double_odd_lanes(again[v]), sums[row + 1][v]);
        }
    }
    UNROLL
    for (int row = paired_rows(shape); row < shape.rows; row++) {
        simd_real left = simd_broadcast(column[row]);
        UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            sums[row][v] = multiply_add_in_place(left, right[v], sums[row][v]);
        }
    }
    at->a.groups[0] = opaque(column + lda);
}

static ALWAYS_INLINE void sum_transposed_tile(tile_shape shape, const tile *self, tile_sums sums) {
    const int64_t lda = self->lda, depth = self->block->depth;
    tile_cursor at = {.a = {{self->a}}, .b = self->b, .b_stride = self->b_stride, .last_lanes = SIMD_LANES};
    const int64_t unrolled = self->whole_steps & -UNROLLED_TRANSPOSED_STEPS;
    for (int64_t left = unrolled; left > 0; left -= UNROLLED_TRANSPOSED_STEPS) {
        UNROLL
        for (int i = 0; i < UNROLLED_TRANSPOSED_STEPS; i++) {
            add_transposed_step(shape, &at, lda, sums);
        }
    }
    at.last_lanes = self->last_lanes;
    for (int64_t left = depth - unrolled; left > 0; left--) {
        add_transposed_step(shape, &at, lda, sums);
    }
    UNROLL
    for (int row = 0; row < paired_rows(shape); row += 2) {
        UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            transpose_pairs(&sums[row][v], &sums[row + 1][v]);
        }
    }
}

static ALWAYS_INLINE void store_tile(tile_shape shape, const tile *self, int last_lanes, tile_sums sums) {
    const real alpha = real_of(self->block->alpha), beta = real_of(self->block->beta);
    const int64_t ldc = self->block->ldc;
    real *c = self->c;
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
        const real *source = c;
        UNROLL
        for (int row = 0; row < shape.rows; row++) {
            simd_real old[TILE_VECTORS];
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
        c = (real *)opaque(c + ldc);
    }
}

static ALWAYS_INLINE void multiply_tile(tile_shape shape, const tile *self) {
    tile_sums sums;
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        UNROLL
        for (int v = 0; v < sum_vectors(shape); v++) {
            sums[row][v] = fresh_zero();
        }
    }
    if (shape.kind == TRANSPOSED) {
        sum_transposed_tile(shape, self, sums);
    } else {
        sum_tile(shape, self, sums);
    }
    store_tile(shape, opaque(self), self->last_lanes, sums);
}

static ALWAYS_INLINE void multiply_tiles_of(tile_shape shape, tile *self) {
    const int max_rows = max_tile_rows(shape.vectors * LANES);
    if (shape.vectors > TILE_VECTORS || shape.rows > max_rows ||
        (shape.kind == COPYING && shape.rows < TILE_ROWS)) {
        return; /* The table below has entries that this instruction set never uses. */
    }
    do {
        multiply_tile(shape, self);
        /* With 16 registers, anything kept from one tile to the next would push out a sum. */
        __asm__ volatile("" : "+r"(self) : : "memory");
        if (shape.kind == COPYING || self->repeats == 0) {
            return;
        }
        self->a += shape.kind == TRANSPOSED ? shape.rows : shape.rows * self->lda;
        self->c += shape.rows * self->block->ldc;
    } while (--self->repeats > 0);
}

/* One function for each shape, so that each has all the registers to itself. */
/* clang-format off */
#define FOR_EACH_HEIGHT(X, ...)                                                                              \
    X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__) X(4, __VA_ARGS__)                                  \
    X(5, __VA_ARGS__) X(6, __VA_ARGS__) X(7, __VA_ARGS__) X(8, __VA_ARGS__)
#define FOR_EACH_SIZE(X, kind)                                                                               \
    FOR_EACH_HEIGHT(X, 1, kind) FOR_EACH_HEIGHT(X, 2, kind)                                                  \
    FOR_EACH_HEIGHT(X, 3, kind) FOR_EACH_HEIGHT(X, 4, kind)
#define FOR_EACH_TILE(X) FOR_EACH_SIZE(X, PLAIN) FOR_EACH_SIZE(X, COPYING) FOR_EACH_SIZE(X, TRANSPOSED)
#define TILE_NAME(rows, vectors, kind) tile_##rows##x##vectors##_##kind
#define DEFINE_TILE(...)                                                                                     \
    static void TILE_NAME(__VA_ARGS__)(tile *self) { multiply_tiles_of((tile_shape){__VA_ARGS__}, self); }
#define LIST_TILE(rows, vectors, kind) [kind][(vectors) - 1][(rows) - 1] = TILE_NAME(rows, vectors, kind),

FOR_EACH_TILE(DEFINE_TILE)

static void (*const tile_functions[TILE_KINDS][MAX_TILE_VECTORS][MAX_TILE_ROWS])(tile *) = {
    FOR_EACH_TILE(LIST_TILE)
};
/* clang-format on */
