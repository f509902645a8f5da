/* A strip is the rows of the left matrix that one tile multiplies. They are read where they lie, an element
 * at a time, so they need no packing. */
#pragma once

#include "ops/matmul/kernels.h"

/* How many rows an address can reach from one pointer, so that there are fewer pointers to advance. */
#ifdef __x86_64__
enum { GROUPED_ROWS = 3 };
#else
enum { GROUPED_ROWS = 1 };
#endif

/* A place in each row of a strip. */
typedef struct {
    const void *groups[MAX_STRIP_ROWS / GROUPED_ROWS];
    int64_t stride; /* In bytes. */
} strip_cursor;

static ALWAYS_INLINE void start_strip(strip_cursor *at, int rows, const void *first, int64_t stride) {
    at->stride = stride;
    UNROLL
    for (int row = 0; row < rows; row += GROUPED_ROWS) {
        at->groups[row / GROUPED_ROWS] = (const char *)first + row * stride;
    }
}

static ALWAYS_INLINE const void *strip_row(const strip_cursor *at, int row) {
    return (const char *)at->groups[row / GROUPED_ROWS] + row % GROUPED_ROWS * at->stride;
}

static ALWAYS_INLINE void advance_strip(strip_cursor *at, int rows, size_t bytes) {
    UNROLL
    for (int row = 0; row < rows; row += GROUPED_ROWS) {
        at->groups[row / GROUPED_ROWS] = opaque((const char *)at->groups[row / GROUPED_ROWS] + bytes);
    }
}

/* Once in each step, or else the compiler goes back to a pointer for each row. */
static ALWAYS_INLINE void hide_stride(strip_cursor *at) {
    __asm__("" : "+r"(at->stride));
}

/* A very low strip cannot hide the latency of its sums, so the last two share their rows. */
static ALWAYS_INLINE int64_t strip_height(int64_t rows_left, int64_t max_rows) {
    if (rows_left <= max_rows) {
        return rows_left;
    }
    return rows_left < 2 * max_rows ? (rows_left + 1) / 2 : max_rows;
}
