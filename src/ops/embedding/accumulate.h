/* The second stage of a tuned lookup: rows are added up, a tile of columns at a time, with the tile's sums
 * in registers. A file that includes this first includes a core/simd header and defines
 *
 *     enum { TILE_VECTORS = 8 };
 *     void load_scale_and_bias(bool is_half, const uint8_t *affine_bytes, simd_f32 *scale, simd_f32 *bias)
 *     simd_f32 load_codes(int32_t bits, const uint8_t *codes, int count, int quarter)
 *     simd_f32 to_column_order(int32_t bits, simd_f32 lanes), and from_column_order
 *
 * load_codes gives `count` codes, or float16 values, as floats. It reads no more than those, and
 * may put them in any order of lanes that to_column_order undoes. Unless `quarter` is -1, they are
 * that quarter of four whole vectors, whose loads it may share. */
#pragma once

#include "core/simd/elements.h"
#include "ops/embedding/variants.h"

/* Survivors between a row's prefetch and its use, which must cover the 400 ns that a row can take in a
 * virtual machine. A row of several tiles is gone over once for each, in half the time or less, so then the
 * distance is twice this. */
enum { ROW_PREFETCH_DISTANCE = 128, MAX_PREFETCH_DISTANCE = 2 * ROW_PREFETCH_DISTANCE };
/* Survivors between a row's second prefetch, from L2 to L1, and its use. */
enum { NEAR_PREFETCH_DISTANCE = 6 };

/* Rows that belong to one bag. A long bag is cut into several segments. */
typedef struct {
    int first, count; /* In the queue of rows. */
    bool continues;   /* `sums` holds those so far. */
    /* At the end of a bag, sums are multiplied by `factor`, and maxima are raised to `least`. */
    float factor, least;
    float *sums;
} segment;

/* The columns that are added up: all of a row's, or a window of them. */
typedef struct {
    const uint8_t *const *rows; /* `distance` more than the segments' can be read. */
    const float *weights;       /* NULL for none. */
    int64_t columns;
    int64_t codes_at, affine_at, first_byte, last_byte; /* Within a row. */
    int distance;                                       /* Of prefetching; 0 for none. */
} row_source;

typedef enum { ADD, ADD_WEIGHTED, TAKE_MAXIMUM, COMBINING_KINDS } combining;

/* What a kernel is specialised for. */
typedef struct {
    int32_t bits;
    bool has_half_affine;
    combining how;
} row_kind;

static ALWAYS_INLINE simd_f32 load_elements(int32_t bits, const uint8_t *elements, int lanes, int quarter) {
    if (bits == 32) {
        return lanes == SIMD_LANES ? simd_load(elements) : simd_load_first(elements, lanes);
    }
    return bits == 16 && lanes == SIMD_LANES ? simd_load_halves(elements)
                                             : load_codes(bits, elements, lanes, quarter);
}

static ALWAYS_INLINE void prefetch_tile(const uint8_t *row, int64_t first_byte, int bytes, int64_t last_byte,
                                        bool near) {
    const uint8_t *tile = opaque(row + first_byte);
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

/* A NaN stays, whichever side it is on. */
static ALWAYS_INLINE simd_f32 greater_of(simd_f32 so_far, simd_f32 next) {
    return simd_select((next > so_far) | ((simd_i32)simd_absolute(next) > 0x7f800000), next, so_far);
}

static ALWAYS_INLINE simd_f32 combine(row_kind kind, simd_f32 so_far, simd_f32 values, simd_f32 scale,
                                      simd_f32 bias) {
    if (kind.how == TAKE_MAXIMUM) {
        return greater_of(so_far, kind.bits <= 8 ? simd_fma(scale, values, bias) : values);
    }
    return simd_fma(scale, values, kind.bits <= 8 ? simd_add(so_far, bias) : so_far);
}

/* `vectors` vectors from `column` on, of `lanes` columns each. */
static ALWAYS_INLINE void accumulate_tile(row_kind kind, int vectors, int lanes, const row_source *source,
                                          const segment *part, int64_t column) {
    const int32_t bits = kind.bits;
    const int vector_bytes = SIMD_LANES * bits / 8;
    const int64_t offset = source->codes_at + column / SIMD_LANES * vector_bytes,
                  affine_at = source->affine_at;
    const uint8_t *const *rows = source->rows + part->first;
    const float *weights = kind.how == ADD_WEIGHTED ? source->weights + part->first : NULL;
    float *output = part->sums + column;

    simd_f32 sums[TILE_VECTORS];
    UNROLL
    for (int v = 0; v < vectors; v++) {
        sums[v] = simd_broadcast(kind.how == TAKE_MAXIMUM ? -INFINITY : 0);
        if (v * sizeof *sums % CACHE_LINE == 0) {
            __builtin_prefetch(output + v * SIMD_LANES, 1);
        }
    }
    if (__builtin_expect(part->continues, 0)) {
        UNROLL
        for (int v = 0; v < vectors; v++) {
            sums[v] =
                from_column_order(bits, load_elements(32, (uint8_t *)(output + v * SIMD_LANES), lanes, -1));
        }
    }

    /* Each tile fetches its own share of a row ahead, and the outer ones the scale and bias too, so that the
     * requests to memory are spread evenly over the work. */
    const bool is_last = column + (int64_t)vectors * lanes == source->columns;
    const int64_t first_byte = column == 0 ? source->first_byte : offset;
    const int64_t last_byte = is_last ? source->last_byte : offset + (int64_t)vectors * vector_bytes - 1;
    const uint8_t *const *ahead = rows + source->distance;
    const uint8_t *const *next = source->distance ? rows + NEAR_PREFETCH_DISTANCE : rows;
    const int count = part->count;
    for (int i = 0; i < count; i++) {
        prefetch_tile(ahead[i], first_byte, vectors * vector_bytes, last_byte, false);
        prefetch_tile(next[i], first_byte, vectors * vector_bytes, last_byte, true);

        simd_f32 scale = simd_broadcast(1);
        simd_f32 bias = simd_broadcast(0);
        if (bits <= 8) {
            load_scale_and_bias(kind.has_half_affine, rows[i] + affine_at, &scale, &bias);
        }
        if (kind.how == ADD_WEIGHTED) {
            scale = bits <= 8 ? simd_multiply(scale, simd_broadcast(weights[i])) : simd_broadcast(weights[i]);
            bias = simd_multiply(bias, simd_broadcast(weights[i]));
        }
        const uint8_t *elements = opaque(rows[i] + offset);
        UNROLL
        for (int v = 0; v < vectors; v++) {
            simd_f32 values =
                load_elements(bits, elements + (ptrdiff_t)v * vector_bytes, lanes, vectors >= 4 ? v % 4 : -1);
            sums[v] = combine(kind, sums[v], values, scale, bias);
        }
    }

    const simd_f32 finishing = simd_broadcast(kind.how == TAKE_MAXIMUM ? part->least : part->factor);
    UNROLL
    for (int v = 0; v < vectors; v++) {
        const simd_f32 result =
            kind.how == TAKE_MAXIMUM ? greater_of(sums[v], finishing) : simd_multiply(sums[v], finishing);
        simd_store_as(RIDGE_FLOAT32, output + v * SIMD_LANES, to_column_order(bits, result), lanes);
    }
}

static ALWAYS_INLINE void accumulate_tiles(row_kind kind, int vectors, int lanes, const row_source *source,
                                           const segment *parts, int count, int64_t column) {
    for (int i = 0; i < count; i++) {
        accumulate_tile(kind, vectors, lanes, source, &parts[i], column);
    }
}

static ALWAYS_INLINE void accumulate_columns(row_kind kind, const row_source *source, const segment *parts,
                                             int count) {
    const int64_t columns = source->columns;
    int64_t column = 0;
    for (; column + TILE_VECTORS * SIMD_LANES <= columns; column += TILE_VECTORS * SIMD_LANES) {
        accumulate_tiles(kind, TILE_VECTORS, SIMD_LANES, source, parts, count, column);
    }
    UNROLL
    for (int halvings = 1; halvings <= __builtin_ctz(TILE_VECTORS); halvings++) {
        const int vectors = TILE_VECTORS >> halvings;
        if (columns - column >= vectors * SIMD_LANES) {
            accumulate_tiles(kind, vectors, SIMD_LANES, source, parts, count, column);
            column += vectors * SIMD_LANES;
        }
    }
    if (column < columns) {
        accumulate_tiles(kind, 1, (int)((columns - column) % SIMD_LANES), source, parts, count, column);
    }
}

typedef void accumulator(const row_source *source, const segment *parts, int count);

/* clang-format off */
#define FOR_EACH_WAY(X, ...) X(ADD, __VA_ARGS__) X(ADD_WEIGHTED, __VA_ARGS__) X(TAKE_MAXIMUM, __VA_ARGS__)
#define FOR_EACH_KIND(X)                                                                                     \
    FOR_EACH_WAY(X, 2, 1) FOR_EACH_WAY(X, 4, 1) FOR_EACH_WAY(X, 8, 1)                                        \
    FOR_EACH_WAY(X, 8, 0) FOR_EACH_WAY(X, 16, 0) FOR_EACH_WAY(X, 32, 0)
#define DEFINE_ACCUMULATOR(how, bits, is_half)                                                               \
    static void how##_##bits##_##is_half(const row_source *given, const segment *parts, int count) {         \
        const row_source source = *given;                                                                    \
        accumulate_columns((row_kind){bits, is_half, how}, &source, parts, count);                           \
    }
#define LIST_ACCUMULATOR(how, bits, is_half) [is_half][(bits) / 4][how] = how##_##bits##_##is_half,

FOR_EACH_KIND(DEFINE_ACCUMULATOR)

static accumulator *accumulator_for(row_kind kind) {
    static accumulator *const all[2][32 / 4 + 1][COMBINING_KINDS] = {FOR_EACH_KIND(LIST_ACCUMULATOR)};
    return all[kind.has_half_affine][kind.bits / 4][kind.how];
}
/* clang-format on */
