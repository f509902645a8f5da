/* Covers a block with tiles, a strip at a time, so that the strip stays in L1 while the panels stream past it
 * from L2. Include after lanes.h. */
#pragma once

#include "ops/matmul/tile.h"

/* Prefetching any earlier would only take room in L2 from the block in use. */
enum { MAX_PREFETCHING_STRIPS = 16 };

/* A very low strip cannot hide the latency of its sums, so the last two share their rows. */
static ALWAYS_INLINE int64_t strip_height(int64_t rows_left, int64_t max_rows) {
    if (rows_left <= max_rows) {
        return rows_left;
    }
    return rows_left < 2 * max_rows ? (rows_left + 1) / 2 : max_rows;
}

/* How many strips come before those two. Dividing by constants is quicker. */
static ALWAYS_INLINE int64_t whole_strips(int64_t rows, int64_t max_rows) {
    int64_t strips = max_rows > TILE_ROWS ? rows / MAX_TILE_ROWS : rows / TILE_ROWS;
    return strips - (strips * max_rows < rows);
}

/* The last strips of a block share the prefetching of the next block's rows. */
typedef struct {
    int64_t first_row; /* Of the first such strip. */
    int64_t share;     /* Rows of B for each. */
} prefetch_schedule;

static ALWAYS_INLINE prefetch_schedule schedule_prefetches(const matmul_block *block, int64_t max_rows,
                                                           tile *next) {
    if (!block->next_b) {
        return (prefetch_schedule){.first_row = block->rows};
    }
    int64_t strips = divide_up(block->rows, max_rows) - (block->b_copy != NULL);
    strips = min_i64(max_i64(1, strips), MAX_PREFETCHING_STRIPS);
    next->next_b_pace = divide_up(LINE_FLOATS, strips);
    return (prefetch_schedule){block->rows - strips * max_rows, divide_up(block->depth, strips)};
}

/* The tiles of one strip. `next` describes the first. */
static ALWAYS_INLINE void multiply_strip(int64_t rows, int64_t panel_stride, int64_t padded_rows,
                                         tile *next) {
    const matmul_block *block = next->block;
    const bool copies = next->b_copy;
    int64_t columns = block->columns;
    next->last_lanes = SIMD_LANES;
    next->whole_steps = block->depth;
    for (; columns > PANEL_WIDTH; columns -= PANEL_WIDTH) {
        tile_functions[copies][TILE_VECTORS - 1][rows - 1](next);
        next->b += panel_stride;
        next->c += PANEL_WIDTH;
        if (copies) {
            next->b_copy += block->depth * PANEL_WIDTH;
        } else if (next->next_b) {
            next->next_b += block->b.panel_stride;
        } else {
            next->prefetching_steps = block->prefetch_a_and_c * rows * LINE_FLOATS;
        }
        next->next_strip = 0;
    }
    const uint64_t last = (uint64_t)columns - 1;
    next->last_lanes = (int)(last % SIMD_LANES) + 1;
    next->whole_steps = next->last_lanes < SIMD_LANES ? padded_rows : block->depth;
    tile_functions[copies][last / SIMD_LANES][rows - 1](next);
}

static __attribute__((noinline)) void multiply_strips(const matmul_block *block) {
    const int64_t width = block->columns < PANEL_WIDTH ? (block->columns + LANES - 1) & -LANES : PANEL_WIDTH;
    const int64_t max_rows = max_tile_rows(width);
    panels b = block->b;
    int64_t padded_rows = block->padded_rows;
    tile next = {.block = block, .b_copy = block->b_copy, .copy_stride = width};

    prefetch_schedule schedule = schedule_prefetches(block, max_rows, &next);
    for (int64_t row = 0, rows = 0; row < block->rows; row += rows) {
        rows = strip_height(block->rows - row, max_rows);
        next.a = block->a + row * block->lda;
        next.b = b.data;
        next.b_stride = b.row_stride;
        next.c = block->c + row * block->ldc;
        next.next_strip = block->prefetch_a_and_c && row + rows < block->rows ? rows * block->lda : 0;
        next.prefetching_steps = block->prefetch_a_and_c ? block->depth : 0;
        if (row >= schedule.first_row && !next.b_copy) {
            next.next_b = block->next_b;
            next.next_b_first = next.next_b_end;
            next.next_b_end = min_i64(next.next_b_end + schedule.share, block->depth);
            next.prefetching_steps = block->depth;
        }
        multiply_strip(rows, b.panel_stride, padded_rows, &next);
        if (next.b_copy) {
            b = (panels){block->b_copy, width, block->depth * width};
            padded_rows = block->depth;
            next.b_copy = NULL;
        }
    }
}

/* One panel with nothing to copy or prefetch, as in a tiny product, where every instruction shows. */
static ALWAYS_INLINE void multiply_panel(const matmul_block *block) {
    const uint64_t last = (uint64_t)block->columns - 1;
    const int64_t max_rows = max_tile_rows(block->columns);
    tile next;
    next.block = block;
    next.b = block->b.data;
    next.b_stride = block->b.row_stride;
    next.last_lanes = (int)(last % SIMD_LANES) + 1;
    next.whole_steps = next.last_lanes < SIMD_LANES ? block->padded_rows : block->depth;
    next.prefetching_steps = 0;
    for (int64_t row = 0; row < block->rows;) {
        const int64_t left = block->rows - row, rows = strip_height(left, max_rows);
        next.more_below = TILES_REPEAT ? max_i64(0, whole_strips(left, max_rows) - 1) : 0;
        next.a = block->a + row * block->lda;
        next.c = block->c + row * block->ldc;
        row += (next.more_below + 1) * rows;
        tile_functions[0][last / SIMD_LANES][rows - 1](&next);
    }
}

static void multiply_tiles(const matmul_block *block) {
    if (block->columns > PANEL_WIDTH || block->b_copy || block->next_b || block->prefetch_a_and_c) {
        multiply_strips(block);
    } else {
        multiply_panel(block);
    }
}
