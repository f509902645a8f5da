/* The second stage of a tuned lookup: rows are added up, a tile of columns at a time, with the tile's sums
 * in registers. A file that includes this first includes a core/simd header and defines
 *
 *     enum { TILE_VECTORS = 8 };
 *     void load_scale_and_bias(int32_t bits, const uint8_t *trailer, simd_f32 *scale, simd_f32 *bias)
 *     simd_f32 load_codes(int32_t bits, const uint8_t *codes, int count, int quarter)
 *     simd_f32 to_column_order(int32_t bits, simd_f32 lanes), and from_column_order
 *
 * load_codes gives `count` codes, or float16 values, as floats. It may read on into the row's trailer, and
 * may put them in any order of lanes that to_column_order undoes. Unless `quarter` is -1, they are
 * that quarter of four whole vectors, whose loads it may share. */
#pragma once

#include "ops/embedding/variants.h"

/* Survivors between a row's prefetch and its use. On Ice Lake 48 was 2% slower, and 32 was 3%. */
enum { ROW_PREFETCH_DISTANCE = 64 };
/* And between its second prefetch, from L2 to L1, and its use. That gains up to 15%; 3 was 2% slower. */
enum { NEAR_PREFETCH_DISTANCE = 6 };

/* Rows that belong to one bag. A long bag is cut into several segments. */
typedef struct {
    int first, count; /* In the queue of rows. */
    bool continues;   /* The output holds the sums so far. */
    float factor;     /* 1, but for the last segment of a mean. */
    float *output;
} segment;

typedef struct {
    const uint8_t *const *rows; /* ROW_PREFETCH_DISTANCE more than the segment's can be read. */
    const float *weights;       /* NULL for none. */
    int64_t dim, row_bytes;
    bool prefetch;
} row_source;

static ALWAYS_INLINE simd_f32 load_elements(int32_t bits, const uint8_t *elements, int lanes, int quarter) {
    if (bits == 32) {
        return lanes == SIMD_LANES ? simd_load(elements) : simd_load_first(elements, lanes);
    }
    return bits == 16 && lanes == SIMD_LANES ? simd_load_halves(elements)
                                             : load_codes(bits, elements, lanes, quarter);
}

static ALWAYS_INLINE void prefetch_tile(const uint8_t *row, int64_t offset, int bytes, int64_t last_byte,
                                        bool near) {
    const uint8_t *tile = opaque(row + offset);
    UNROLL
    for (int at = 0; at < bytes + CACHE_LINE; at += CACHE_LINE) {
        const uint8_t *line = at < bytes ? tile + at : row + last_byte;
        if (near) {
            __builtin_prefetch(line);
        } else {
            prefetch_far(line);
        }
    }
}

/* `vectors` vectors from `column` on, of `lanes` columns each. */
static ALWAYS_INLINE void accumulate_tile(int32_t bits, bool weighted, int vectors, int lanes,
                                          const row_source *source, const segment *part, int64_t column) {
    const int vector_bytes = SIMD_LANES * bits / 8;
    const int64_t offset = column / SIMD_LANES * vector_bytes;
    const int64_t trailer = source->row_bytes - trailer_bytes(bits);
    const uint8_t *const *rows = source->rows + part->first;
    const float *weights = weighted ? source->weights + part->first : NULL;
    float *output = part->output + column;

    simd_f32 sums[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        sums[v] = simd_broadcast(0);
        if (v * sizeof *sums % CACHE_LINE == 0) {
            __builtin_prefetch(output + v * SIMD_LANES, 1);
        }
        if (part->continues) {
            sums[v] =
                from_column_order(bits, load_elements(32, (uint8_t *)(output + v * SIMD_LANES), lanes, -1));
        }
    }

    /* Each tile fetches its own share of a row ahead, and the last one the trailer too, so that the
     * requests to memory are spread evenly over the work. */
    bool is_last = column + (int64_t)vectors * lanes == source->dim;
    int64_t last_byte = is_last ? source->row_bytes - 1 : offset + (int64_t)vectors * vector_bytes - 1;
    const uint8_t *const *ahead = source->prefetch ? rows + ROW_PREFETCH_DISTANCE : rows;
    const uint8_t *const *next = source->prefetch ? rows + NEAR_PREFETCH_DISTANCE : rows;
    const int count = part->count;
    for (int i = 0; i < count; i++) {
        prefetch_tile(ahead[i], offset, vectors * vector_bytes, last_byte, false);
        prefetch_tile(next[i], offset, vectors * vector_bytes, last_byte, true);

        simd_f32 scale = simd_broadcast(1);
        simd_f32 bias = simd_broadcast(0);
        if (bits <= 8) {
            load_scale_and_bias(bits, rows[i] + trailer, &scale, &bias);
        }
        if (weighted) {
            scale = bits <= 8 ? simd_multiply(scale, simd_broadcast(weights[i])) : simd_broadcast(weights[i]);
            bias = simd_multiply(bias, simd_broadcast(weights[i]));
        }
        const uint8_t *elements = opaque(rows[i] + offset);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            simd_f32 values =
                load_elements(bits, elements + (ptrdiff_t)v * vector_bytes, lanes, vectors >= 4 ? v % 4 : -1);
            sums[v] = simd_fma(scale, values, bits <= 8 ? simd_add(sums[v], bias) : sums[v]);
        }
    }

    UNROLL
    for (int v = 0; v < vectors; v++) {
        simd_f32 result = to_column_order(bits, simd_multiply(sums[v], simd_broadcast(part->factor)));
        if (lanes == SIMD_LANES) {
            simd_store(output + v * SIMD_LANES, result);
        } else {
            simd_store_first(output + v * SIMD_LANES, result, lanes);
        }
    }
}

static ALWAYS_INLINE void accumulate_columns(int32_t bits, bool weighted, const row_source *source,
                                             const segment *part) {
    int64_t column = 0;
    for (; column + TILE_VECTORS * SIMD_LANES <= source->dim; column += TILE_VECTORS * SIMD_LANES) {
        accumulate_tile(bits, weighted, TILE_VECTORS, SIMD_LANES, source, part, column);
    }
    if (TILE_VECTORS > 8 && source->dim - column >= 8 * SIMD_LANES) {
        accumulate_tile(bits, weighted, 8, SIMD_LANES, source, part, column);
        column += 8 * SIMD_LANES;
    }
    if (source->dim - column >= 4 * SIMD_LANES) {
        accumulate_tile(bits, weighted, 4, SIMD_LANES, source, part, column);
        column += 4 * SIMD_LANES;
    }
    if (source->dim - column >= 2 * SIMD_LANES) {
        accumulate_tile(bits, weighted, 2, SIMD_LANES, source, part, column);
        column += 2 * SIMD_LANES;
    }
    if (source->dim - column >= SIMD_LANES) {
        accumulate_tile(bits, weighted, 1, SIMD_LANES, source, part, column);
        column += SIMD_LANES;
    }
    if (column < source->dim) {
        accumulate_tile(bits, weighted, 1, (int)((source->dim - column) % SIMD_LANES), source, part, column);
    }
}

static ALWAYS_INLINE void accumulate_as(int32_t bits, const row_source *source, const segment *part) {
    if (source->weights) {
        accumulate_columns(bits, true, source, part);
    } else {
        accumulate_columns(bits, false, source, part);
    }
}

static __attribute__((noinline)) void accumulate(int32_t bits, const row_source *source,
                                                 const segment *part) {
    switch (bits) {
    case 2:
        accumulate_as(2, source, part);
        break;
    case 4:
        accumulate_as(4, source, part);
        break;
    case 8:
        accumulate_as(8, source, part);
        break;
    case 16:
        accumulate_as(16, source, part);
        break;
    default:
        accumulate_as(32, source, part);
    }
}
