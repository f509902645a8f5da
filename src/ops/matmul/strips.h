/* Covers a block with tiles, a strip at a time, so that the strip stays in L1 while the panels stream past it
 * from L2. Include after lanes.h. */
#pragma once

#include "ops/matmul/tile.h"

#include <string.h>

/* Prefetching any earlier would only take room in L2 from the block in use. */
enum { MAX_PREFETCHING_STRIPS = 16 };

/* How many strips come before the two that share their rows. Dividing by constants is quicker. */
static ALWAYS_INLINE int64_t whole_strips(int64_t rows, int64_t max_rows) {
    int64_t strips = max_rows > TILE_ROWS ? rows / MAX_TILE_ROWS : rows / TILE_ROWS;
    return strips - (strips * max_rows < rows);
}

static ALWAYS_INLINE tile_kind reading_kind(const matmul_block *block) {
    return block->transposed_a ? TRANSPOSED : PLAIN;
}

static ALWAYS_INLINE const real *row_of_a(const matmul_block *block, int64_t row) {
    return (const real *)block->a + (block->transposed_a ? row : row * block->lda);
}

/* The last strips of a block share the prefetching of the next block's rows. */
typedef struct {
    int64_t first_row; /* Of the first such strip. */
    int64_t share;     /* Rows of B for each. */
} prefetch_schedule;

static ALWAYS_INLINE prefetch_schedule schedule_prefetches(const matmul_block *block,
                                                           const matmul_chores *chores, int64_t max_rows,
                                                           tile *next) {
    if (!chores->next_b) {
        return (prefetch_schedule){.first_row = block->rows};
    }
    int64_t strips = divide_up(block->rows, max_rows);
    strips = min_i64(strips, MAX_PREFETCHING_STRIPS);
    next->next_b_pace = divide_up(UNROLLED_STEPS, strips);
    return (prefetch_schedule){block->rows - strips * max_rows, divide_up(block->depth, strips)};
}

/* Has the tiles read a copy of the strip, and prefetch the next one a row each. */
static void copy_strip(int64_t rows, real *copy, tile *next) {
    const int64_t depth = next->block->depth, stride = scratch_stride(depth, LINE_ELEMENTS);
    for (int64_t row = 0; row < rows; row++) {
        memcpy(copy + row * stride, next->a + row * next->lda, (size_t)depth * sizeof(real));
    }
    next->next_row = next->next_strip ? next->a + next->next_strip : NULL;
    next->next_strip = 0;
    next->a = copy;
    next->lda = stride;
}

/* The tiles of one strip. `next` describes the first. */
static ALWAYS_INLINE void multiply_strip(int64_t rows, int64_t panel_stride, int64_t padded_rows,
                                         tile *next) {
    const matmul_block *block = next->block;
    const tile_kind kind = next->b_copy ? COPYING : reading_kind(block);
    int64_t columns = block->columns;
    next->last_lanes = SIMD_LANES;
    next->whole_steps = block->depth;
    for (int64_t tiles = 1; columns > PANEL_WIDTH; columns -= PANEL_WIDTH, tiles++) {
        tile_functions[kind][TILE_VECTORS - 1][rows - 1](next);
        next->b += panel_stride;
        next->c += PANEL_WIDTH;
        if (kind == COPYING) {
            next->b_copy += block->depth * PANEL_WIDTH;
        }
        if (next->next_row) {
            next->next_row = tiles < rows ? next->next_row + block->lda : NULL;
        }
        if (next->next_b) {
            next->next_b += block->b.panel_stride;
        } else if (!next->next_row) {
            next->prefetching_steps = next->prefetches_c * rows * UNROLLED_STEPS;
        }
        next->next_strip = 0;
    }
    const uint64_t last = (uint64_t)columns - 1;
    next->last_lanes = (int)(last % SIMD_LANES) + 1;
    next->whole_steps = next->last_lanes < SIMD_LANES ? padded_rows : block->depth;
    tile_functions[kind][last / SIMD_LANES][rows - 1](next);
}

static void multiply_strips(const matmul_block *block, const matmul_chores *chores) {
    const int64_t width = block->columns < PANEL_WIDTH ? (block->columns + LANES - 1) & -LANES : PANEL_WIDTH;
    const int64_t max_rows = max_tile_rows(width);
    matmul_panels b = block->b;
    int64_t padded_rows = block->padded_rows;
    tile next = {.block = block,
                 .b_copy = block->rows >= 2 * TILE_ROWS ? chores->b_copy : NULL,
                 .copy_stride = width,
                 .prefetches_c = chores->prefetch_a_and_c};

    prefetch_schedule schedule = schedule_prefetches(block, chores, max_rows, &next);
    for (int64_t row = 0, rows = 0, prefetched = 0; row < block->rows; row += rows) {
        rows = strip_height(block->rows - row, max_rows);
        next.a = row_of_a(block, row);
        next.lda = block->lda;
        next.b = b.data;
        next.b_stride = b.row_stride;
        next.c = (real *)block->c + row * block->ldc;
        next.next_strip = chores->prefetch_a_and_c && row + rows < block->rows ? rows * block->lda : 0;
        next.prefetching_steps = chores->prefetch_a_and_c ? block->depth : 0;
        if (row >= schedule.first_row) {
            next.next_b = (const real *)chores->next_b + prefetched * block->b.row_stride;
            next.next_b_rows = min_i64(schedule.share, block->depth - prefetched);
            prefetched += next.next_b_rows;
            next.prefetching_steps = block->depth;
        }
        if (chores->a_copy) {
            copy_strip(rows, chores->a_copy, &next);
        }
        multiply_strip(rows, b.panel_stride, padded_rows, &next);
        if (next.b_copy) {
            b = (matmul_panels){chores->b_copy, width, block->depth * width};
            padded_rows = block->depth;
            next.b_copy = NULL;
        }
    }
}

/* Here every instruction shows, so it goes down each panel, with as few calls as it can. */
static void multiply_panels(const matmul_block *block) {
    tile next;
    next.block = block;
    next.lda = block->lda;
    next.b = block->b.data;
    next.b_stride = block->b.row_stride;
    next.prefetching_steps = 0;
    next.next_b = NULL;
    next.next_b_rows = 0;
    for (int64_t column = 0; column < block->columns; column += PANEL_WIDTH) {
        const uint64_t last = (uint64_t)min_i64(block->columns - column, PANEL_WIDTH) - 1;
        const int64_t max_rows = max_tile_rows((int64_t)last + 1);
        next.last_lanes = (int)(last % SIMD_LANES) + 1;
        next.whole_steps = next.last_lanes < SIMD_LANES ? block->padded_rows : block->depth;
        next.a = block->a;
        next.c = (real *)block->c + column;
        for (int64_t left = block->rows; left > 0;) {
            const int64_t rows = strip_height(left, max_rows);
            next.repeats =
                rows < max_rows ? 1 + (left == 2 * rows) : max_i64(1, whole_strips(left, max_rows));
            left -= next.repeats * rows;
            tile_functions[reading_kind(block)][last / SIMD_LANES][rows - 1](&next);
        }
        next.b += block->b.panel_stride;
    }
}
