/* What an instruction set supplies. Kernels see one block of a product, on one thread.
 *
 * A tile is the part of C that fits in registers; a strip is the rows of A that one tile needs, and a panel
 * is its columns of B. How a kernel sums an element depends on the block's depth alone, so cutting C among
 * threads in another way never changes a bit. */
#pragma once

#include "core/base.h"

enum { TILE_ROWS = 6, LINE_FLOATS = CACHE_LINE / sizeof(float) };

/* Element (i, j) is at data[j / width * panel_stride + i * row_stride + j % width], for the kernels'
 * panel width. A row-major matrix is the case where panel_stride is that width. */
typedef struct {
    const float *data;
    int64_t row_stride, panel_stride;
} panels;

/* C = alpha A B + beta C. A and C are row-major. */
typedef struct {
    int64_t rows, columns, depth;
    const float *a;
    int64_t lda;
    panels b;
    float *c;
    int64_t ldc;
    float alpha, beta;

    /* The rest is for `multiply_tiles`. */
    int64_t padded_rows;   /* How many of its rows, from the first, may be read up to a whole vector. */
    float *b_copy;         /* If not NULL, the first strip copies B to here as it goes, for the others. */
    bool prefetch_a_and_c; /* They come from beyond L2. */
    const float *next_b;   /* If not NULL, a later block with the strides of `b`, to prefetch. */
} matmul_block;

typedef struct {
    int32_t lanes, panel_width;
    void (*multiply_tiles)(const matmul_block *block);
    /* For one row of A, and a row-major B. */
    void (*multiply_row)(const matmul_block *block);
    /* For few columns. B is transposed: its columns are contiguous, and row_stride apart. */
    void (*multiply_dots)(const matmul_block *block);
    /* `from` has `rows` and `columns`. */
    void (*transpose)(const float *from, int64_t from_stride, int64_t rows, int64_t columns, float *to,
                      int64_t to_stride);
} matmul_kernels;

extern const matmul_kernels matmul_kernels_avx512, matmul_kernels_avx2, matmul_kernels_neon,
    matmul_kernels_portable;
