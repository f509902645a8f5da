/* Kernels for products with a vector, or nearly: they use each element of the large matrix so few times that
 * all that counts is to read it in long runs. Include after lanes.h. */
#pragma once

#include "ops/matmul/tile.h"

enum {
    SWEPT_ROWS = 4 * TILE_VECTORS,
    SWEPT_PANELS = 4,
    DOT_ROWS = 4,
    DOT_COLUMNS = TILE_VECTORS,
    /* How far ahead a large matrix that comes from memory is prefetched. */
    PREFETCHED_ELEMENTS = 4 * LINE_ELEMENTS
};

/* A line of each of the rows that are read side by side; near their ends, of the rows that follow. */
static ALWAYS_INLINE void prefetch_rows(int rows, const real *first, int64_t stride, int64_t at,
                                        int64_t length) {
    const int64_t ahead = at + PREFETCHED_ELEMENTS;
    const real *line = first + (ahead < length ? ahead : ahead - length + rows * stride);
    UNROLL
    for (int row = 0; row < rows; row++) {
        __builtin_prefetch(line);
        line = opaque(line + stride);
    }
}

/* ---- One row of A: C is a weighted sum of the rows of B, several of which are swept side by side. ---- */

static ALWAYS_INLINE void add_to_row(simd_real sum, real alpha, real beta, real *c, int lanes) {
    simd_real kept =
        beta == 0 ? simd_broadcast(0) : simd_multiply(simd_broadcast(beta), load_lanes(c, lanes));
    store_lanes(c, multiply_add(simd_broadcast(alpha), sum, kept), lanes);
}

static ALWAYS_INLINE void sweep_vector(int rows, const simd_real *weights, const real *b, int64_t ldb,
                                       real alpha, real beta, real *c, int lanes) {
    simd_real sum = simd_broadcast(0);
    UNROLL
    for (int row = 0; row < rows; row++) {
        sum = multiply_add(weights[row], load_lanes(b + row * ldb, lanes), sum);
    }
    add_to_row(sum, alpha, beta, c, lanes);
}

static ALWAYS_INLINE void sweep_rows(int rows, const matmul_block *block, int64_t first) {
    const int64_t ldb = block->b.row_stride, columns = block->columns;
    const real alpha = real_of(block->alpha), beta = first == 0 ? real_of(block->beta) : 1;
    const real *b = (const real *)block->b.data + first * ldb;
    real *c = block->c;
    simd_real weights[SWEPT_ROWS];
    UNROLL
    for (int row = 0; row < rows; row++) {
        weights[row] = simd_broadcast(((const real *)block->a)[first + row]);
    }
    int64_t column = 0;
    for (const int64_t end = block->streams ? columns & -LINE_ELEMENTS : 0; column < end;) {
        prefetch_rows(rows, b, ldb, column, columns);
        for (int i = 0; i < LINE_ELEMENTS / SIMD_LANES; i++, column += SIMD_LANES) {
            sweep_vector(rows, weights, b + column, ldb, alpha, beta, c + column, SIMD_LANES);
        }
    }
    for (; column + SIMD_LANES <= columns; column += SIMD_LANES) {
        sweep_vector(rows, weights, b + column, ldb, alpha, beta, c + column, SIMD_LANES);
    }
    if (column < columns) {
        sweep_vector(rows, weights, b + column, ldb, alpha, beta, c + column, (int)(columns - column));
    }
}

static void multiply_row(const matmul_block *block) {
    int64_t row = 0;
    for (; row + SWEPT_ROWS <= block->depth; row += SWEPT_ROWS) {
        sweep_rows(SWEPT_ROWS, block, row);
    }
    for (; row + 4 <= block->depth; row += 4) {
        sweep_rows(4, block, row);
    }
    for (; row < block->depth; row++) {
        sweep_rows(1, block, row);
    }
}

/* ---- One row of A, and a packed B. One panel has too few sums to keep the multipliers busy, and is only one
 * stream from memory, so several go side by side. ---- */

static ALWAYS_INLINE void sweep_panels(int count, const matmul_block *block, int64_t first_column) {
    const real *a = block->a;
    const real *b = (const real *)block->b.data + first_column / PANEL_WIDTH * block->b.panel_stride;
    const int64_t panel_stride = block->b.panel_stride, depth = block->depth;
    simd_real sums[SWEPT_PANELS * TILE_VECTORS];
    UNROLL
    for (int v = 0; v < count * TILE_VECTORS; v++) {
        sums[v] = simd_broadcast(0);
    }
    for (int64_t step = 0; step < depth; step++, b += PANEL_WIDTH) {
        UNROLL
        for (int v = 0; v < count * TILE_VECTORS; v++) {
            const simd_real right = simd_load(b + v / TILE_VECTORS * panel_stride + v % TILE_VECTORS * LANES);
            sums[v] = multiply_add(simd_broadcast(a[step]), right, sums[v]);
        }
    }
    const real alpha = real_of(block->alpha), beta = real_of(block->beta);
    UNROLL
    for (int v = 0; v < count * TILE_VECTORS; v++) {
        const int64_t column = first_column + v * LANES;
        if (column < block->columns) {
            add_to_row(sums[v], alpha, beta, (real *)block->c + column,
                       (int)min_i64(block->columns - column, LANES));
        }
    }
}

static void multiply_packed_row(const matmul_block *block) {
    int64_t column = 0;
    for (; column + (SWEPT_PANELS - 1) * PANEL_WIDTH < block->columns; column += SWEPT_PANELS * PANEL_WIDTH) {
        sweep_panels(SWEPT_PANELS, block, column);
    }
    for (; column < block->columns; column += PANEL_WIDTH) {
        sweep_panels(1, block, column);
    }
}

/* ---- Few columns of B: each element of C is a dot product, with the lanes along the depth. ---- */

typedef simd_real dot_sums[DOT_ROWS][DOT_COLUMNS];

static ALWAYS_INLINE void add_dot_step(int rows, int columns, const real *a, int64_t lda, const real *b,
                                       int64_t ldb, int lanes, dot_sums sums) {
    UNROLL
    for (int row = 0; row < rows; row++) {
        simd_real left = load_lanes(a + row * lda, lanes);
        UNROLL
        for (int column = 0; column < columns; column++) {
            sums[row][column] = multiply_add(left, load_lanes(b + column * ldb, lanes), sums[row][column]);
        }
    }
}

static ALWAYS_INLINE void multiply_dot_tile(int rows, int columns, const matmul_block *block,
                                            int64_t first_row, int64_t first_column) {
    const int64_t lda = block->lda, ldb = block->b.row_stride, depth = block->depth;
    const real *a = (const real *)block->a + first_row * lda;
    const real *b = (const real *)block->b.data + first_column * ldb;
    dot_sums sums;
    UNROLL
    for (int i = 0; i < rows * columns; i++) {
        sums[i / columns][i % columns] = simd_broadcast(0);
    }
    int64_t step = 0;
    for (const int64_t end = block->streams && first_column == 0 ? depth & -LINE_ELEMENTS : 0; step < end;) {
        prefetch_rows(rows, a, lda, step, depth);
        for (int i = 0; i < LINE_ELEMENTS / SIMD_LANES; i++, step += SIMD_LANES) {
            add_dot_step(rows, columns, a + step, lda, b + step, ldb, SIMD_LANES, sums);
        }
    }
    for (; step + SIMD_LANES <= depth; step += SIMD_LANES) {
        add_dot_step(rows, columns, a + step, lda, b + step, ldb, SIMD_LANES, sums);
    }
    if (step < depth) {
        add_dot_step(rows, columns, a + step, lda, b + step, ldb, (int)(depth - step), sums);
    }
    UNROLL
    for (int i = 0; i < rows * columns; i++) {
        real *c = (real *)block->c + (first_row + i / columns) * block->ldc + first_column + i % columns;
        real product = real_of(block->alpha) * simd_reduce_add(sums[i / columns][i % columns]);
        *c = real_of(block->beta) == 0 ? product : product + real_of(block->beta) * *c;
    }
}

static ALWAYS_INLINE void multiply_dot_rows(int rows, const matmul_block *block, int64_t row) {
    int64_t column = 0;
    for (; column + DOT_COLUMNS <= block->columns; column += DOT_COLUMNS) {
        multiply_dot_tile(rows, DOT_COLUMNS, block, row, column);
    }
    for (; DOT_COLUMNS > 2 && column + 2 <= block->columns; column += 2) {
        multiply_dot_tile(rows, 2, block, row, column);
    }
    if (column < block->columns) {
        multiply_dot_tile(rows, 1, block, row, column);
    }
}

static void multiply_dots(const matmul_block *block) {
    int64_t row = 0;
    for (; row + DOT_ROWS <= block->rows; row += DOT_ROWS) {
        multiply_dot_rows(DOT_ROWS, block, row);
    }
    for (; row < block->rows; row++) {
        multiply_dot_rows(1, block, row);
    }
}
