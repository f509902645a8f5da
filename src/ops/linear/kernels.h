/* What an instruction set supplies for one kind of arithmetic: float32, bytes, or pairs of bfloat16. Tiles,
 * strips and panels are what they are in matmul (ops/matmul/kernels.h), and the panels' form is in panels.h.
 */
#pragma once

#include "ops/linear/panels.h"
#include "ops/matmul/kernels.h"

/* One tile, for one slice. It writes sums + earlier; after the last slice, that * scales + bias, and its
 * relu. */
typedef struct {
    const uint8_t *x; /* The strip, as `prepare` leaves it. */
    int64_t x_stride; /* In bytes. */
    const uint8_t *weights;
    int64_t panel_bytes;
    int64_t panel_rows, group_rows;

    /* What will be needed later. For each line of weights that the tile reads, its prefetching moves on by
     * `pace` bytes; with 0 there is none. */
    const uint8_t *ahead;
    int64_t pace;

    const float *earlier; /* The sums of the slices before this one, or NULL. */
    float *results;
    int64_t earlier_stride, result_stride;
    const float *bias; /* NULL before the last slice. */
    const float *row_scales, *column_scales;
    bool is_relu;
} linear_tile;

/* A word of x that is multiplied after its run (pairs.h), by the panel row that lies `row` from the run's
 * end. */
typedef struct {
    uint32_t word;
    int32_t row;
} leftover;

typedef struct {
    int32_t count;
    leftover entries[];
} leftover_list;

/* Each is twice the one before. A tile of few rows takes several panels, to have enough sums, and enough
 * streams from memory, under way. */
typedef enum { ONE_VECTOR, ONE_PANEL, TWO_PANELS, FOUR_PANELS, TILE_WIDTHS } tile_width;

/* Int4 needs registers for the totals of its groups too. A taller tile, with those in L1, is slower. */
static ALWAYS_INLINE int height_for(ridge_storage storage, int tile_height) {
    return storage == RIDGE_STORAGE_INT4 ? TILE_ROWS : tile_height;
}

typedef void (*linear_tile_function)(const linear_tile *tile);

/* Sums that still need their activation, or a narrower type. */
typedef struct {
    const float *sums; /* Each row may be read up to a whole vector. */
    int64_t stride, rows, columns;
    ridge_activation activation;
    uint8_t *y;
    ridge_dtype dtype;
    int64_t y_stride; /* In bytes. */
} unfinished_rows;

typedef struct {
    int32_t lanes, tile_height;
    bool has_unsigned_codes[STORAGE_COUNT];
    /* The type of an x that tiles can read where it lies, if k needs no padding; or else DTYPE_OPAQUE. */
    ridge_dtype x_dtype;

    /* Puts one row of x in the form that the tiles read, and returns its scale. It may write a vector too
     * many. */
    float (*prepare)(const ridge_linear_options *form, const panel_layout *layout, ridge_dtype dtype,
                     const void *x, uint8_t *prepared);
    /* What the first `depth` inputs take in that form. `depth` is a number of slices, or all. */
    int64_t (*prepared_bytes)(const panel_layout *layout, int64_t depth);
    linear_tile_function tiles[STORAGE_COUNT][TILE_WIDTHS][MAX_STRIP_ROWS];

    /* Only float32's kernels have these. The second turns a slice of one panel into rows of floats, for the
     * third's tiles. */
    void (*finish)(const unfinished_rows *rows);
    void (*widen)(ridge_storage storage, const linear_tile *slice, int64_t width, float *floats,
                  int64_t stride);
    const matmul_kernels *matmul;

    /* Only those for bfloat16 have this. */
    bool (*has_tiny_values)(const uint8_t *bfloats, int64_t count);
} linear_kernels;

/* The processor's products of bfloat16 take denormals for zero, so they serve only where no factor is so
 * small that a product could be one. */
#define TINY_FACTOR 0x1p-60F

/* How a row of x becomes bytes: each is round(x * boost * inverse), and stands for that times `scale`. */
typedef struct {
    float boost, inverse, scale;
} row_quantizer;

/* `largest` is the row's greatest magnitude. If that is not finite, the scale makes the whole row NaN. */
static inline row_quantizer quantizer_for(float largest) {
    if (largest == 0 || !isfinite(largest)) {
        return (row_quantizer){1, 0, largest * 0};
    }
    const float boost = largest < 0x1p-100F ? 0x1p64F : 1; /* Or else the inverse could overflow. */
    return (row_quantizer){boost, 127 / (largest * boost), largest / 127};
}

extern const linear_kernels linear_floats_avx512, linear_floats_avx2, linear_floats_neon,
    linear_floats_portable;
extern const linear_kernels linear_bytes_avx512vnni, linear_bytes_avx512, linear_bytes_avx2vnni,
    linear_bytes_avx2;
extern const linear_kernels linear_bytes_neondot, linear_bytes_neon, linear_bytes_portable;
extern const linear_kernels linear_bfloats_avx512bf16;
