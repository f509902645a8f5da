/* What an instruction set supplies for one type. Kernels see one block of a product, on one thread. Their
 * pointers are to elements of that type, and their strides count them.
 *
 * A tile is the part of C that fits in registers; a strip is the rows of A that one tile needs, and a panel
 * is its columns of B. How a kernel sums an element depends on the block's depth, its panel's width and A's
 * layout, so cutting C among threads in another way never changes a bit. */
#pragma once

#include "core/base.h"

enum { TILE_ROWS = 6, MAX_TILE_ROWS = 8, MAX_STRIP_ROWS = 12 /* A linear layer's are that tall. */ };

/* A number of the product's own type. */
typedef union {
    float f32;
    double f64;
} matmul_scalar;

/* Element (i, j) is at data[j / width * panel_stride + i * row_stride + j % width], for the kernels'
 * panel width. A row-major matrix is the case where panel_stride is that width. */
typedef struct {
    const void *data;
    int64_t row_stride, panel_stride;
} matmul_panels;

/* C = alpha A B + beta C. A and C are row-major. */
typedef struct {
    int64_t rows, columns, depth;
    const void *a;
    int64_t lda;
    matmul_panels b;
    void *c;
    int64_t ldc;
    matmul_scalar alpha, beta;

    /* These two are for tiles only. */
    int64_t padded_rows; /* How many of B's rows, from the first, may be read up to a whole vector. */
    bool transposed_a;   /* It is A's columns that are contiguous, and lda apart. */
    /* For the others: the large matrix comes from beyond L2. */
    bool streams;
} matmul_block;

/* What tiles do on the side, to have operands near when they are needed. None of it with a transposed A. */
typedef struct {
    void *b_copy;          /* If not NULL, the first strip copies B to here as it goes, for the others. */
    void *a_copy;          /* If not NULL, each strip of A is copied to here first, with a scratch_stride. */
    bool prefetch_a_and_c; /* They come from beyond L2. */
    const void *next_b;    /* If not NULL, a later block with the strides of B, to prefetch. */
} matmul_chores;

typedef struct {
    int32_t size, line; /* The bytes of an element, and the elements of a cache line. */
    int32_t lanes, panel_width;
    void (*multiply_strips)(const matmul_block *block, const matmul_chores *chores);
    /* The same for a block that is small or one panel wide, with no chores. */
    void (*multiply_panels)(const matmul_block *block);
    /* For one row of A, and a row-major B. */
    void (*multiply_row)(const matmul_block *block);
    /* The same for a B in whole panels. */
    void (*multiply_packed_row)(const matmul_block *block);
    /* For few columns. B is transposed: its columns are contiguous, and row_stride apart. */
    void (*multiply_dots)(const matmul_block *block);
    /* `from` has `rows` and `columns`. */
    void (*transpose)(const void *from, int64_t from_stride, int64_t rows, int64_t columns, void *to,
                      int64_t to_stride);
} matmul_kernels;

/* An odd number of cache lines, so that successive rows fall in different sets. */
static inline int64_t scratch_stride(int64_t columns, int64_t line) {
    return (divide_up(columns, line) | 1) * line;
}

/* A block's `padded_rows`. Where a row-major B has no gaps, the next rows are the padding. A gap might be
 * unreadable, or hold denormals. */
static inline int64_t padded_rows_of(const matmul_kernels *kernels, int64_t rows, int64_t n, int64_t ldb) {
    return ldb != n ? 0 : max_i64(0, rows - (2 * n >= kernels->lanes ? 1 : (kernels->lanes - 1) / n));
}

extern const matmul_kernels matmul_f32_avx512, matmul_f32_avx2, matmul_f32_neon, matmul_f32_portable;
extern const matmul_kernels matmul_f64_avx512, matmul_f64_avx2, matmul_f64_neon, matmul_f64_portable;
