/* The innermost kernel of a linear layer. It is matmul's outer product, on words: each step broadcasts a word
 * from every row of the strip, and multiplies it by a row of weights that is unpacked on its way into the
 * registers. A row of a panel may unpack into several parts, each of which takes its own word of x.
 *
 * Vectors are simd_f32 whatever their lanes hold. Before it includes this, a file defines
 *
 *     TILE_HEIGHT                            of a tile that is one panel wide
 *     SUMS_INTEGERS                          whether sums start from a word that precedes their run of x
 *     int parts_of(storage)
 *     bool has_short_sums(storage)           whether sums are so narrow that a run is only GROUP_UNIT inputs
 *     bool has_leftovers(storage)            whether a leftover_list follows each run of x
 *     unpack(storage, words, part)
 *     accumulate(storage, x, weights, sums)
 *     sums_as_floats(storage, sums) */
#pragma once

#include "ops/linear/kernels.h"
#include "ops/matmul/strip.h"

enum { MAX_PANELS = 4, MAX_SUMS = TILE_HEIGHT * PANEL_VECTORS, UNIT_ROWS = GROUP_UNIT / 8 };

typedef struct {
    ridge_storage storage;
    int rows, panels, vectors; /* The vectors of one panel. */
} tile_shape;

typedef struct {
    strip_cursor x;
    const uint8_t *weights[MAX_PANELS];
    const uint8_t *ahead;
    int64_t pace;
} tile_cursor;

/* A tile's sums are in the order of its results. */
static ALWAYS_INLINE int row_vectors(tile_shape shape) {
    return shape.panels * shape.vectors;
}

static ALWAYS_INLINE int vector_bytes(tile_shape shape) {
    return SIMD_LANES * word_bytes(shape.storage);
}

static ALWAYS_INLINE simd_f32 broadcast_word(const tile_cursor *at, int row, int word) {
    return simd_broadcast(load_float(RIDGE_FLOAT32, strip_row(&at->x, row), word));
}

static ALWAYS_INLINE void advance_weights(tile_shape shape, tile_cursor *at, int bytes) {
    UNROLL
    for (int panel = 0; panel < shape.panels; panel++) {
        at->weights[panel] = opaque(at->weights[panel] + bytes);
    }
}

static ALWAYS_INLINE void add_part(tile_shape shape, tile_cursor *at, int panel_row, int part,
                                   simd_f32 *sums) {
    hide_stride(&at->x);
    UNROLL
    for (int panel = 0; panel < shape.panels; panel++) {
        /* A large tile has no registers in which to keep the weights' words from one part to the next, or x's
         * from one panel to the next. */
        if (2 * shape.rows * row_vectors(shape) > MAX_SUMS && shape.rows > 1) {
            at->weights[panel] = opaque(at->weights[panel]);
        }
        if (panel > 0 && shape.rows * row_vectors(shape) == MAX_SUMS) {
            advance_strip(&at->x, shape.rows, 0);
        }
        simd_f32 weights[PANEL_VECTORS];
        UNROLL
        for (int v = 0; v < shape.vectors; v++) {
            weights[v] =
                unpack(shape.storage,
                       at->weights[panel] + (panel_row * shape.vectors + v) * vector_bytes(shape), part);
        }
        UNROLL
        for (int row = 0; row < shape.rows; row++) {
            const simd_f32 x = broadcast_word(at, row, panel_row * parts_of(shape.storage) + part);
            UNROLL
            for (int v = 0; v < shape.vectors; v++) {
                simd_f32 *sum = &sums[row * row_vectors(shape) + panel * shape.vectors + v];
                *sum = accumulate(shape.storage, x, weights[v], *sum);
            }
        }
    }
}

static ALWAYS_INLINE void prefetch_later(tile_shape shape, tile_cursor *at, int bytes) {
    if (at->pace == 0) {
        return;
    }
    UNROLL
    for (int offset = 0; offset < bytes * shape.panels; offset += CACHE_LINE) {
        __builtin_prefetch(at->ahead, 0, 2);
        at->ahead = opaque(at->ahead + at->pace);
    }
}

static ALWAYS_INLINE void add_panel_rows(tile_shape shape, tile_cursor *at, int count, simd_f32 *sums) {
    const int bytes = count * shape.vectors * vector_bytes(shape);
    prefetch_later(shape, at, bytes);
    UNROLL
    for (int i = 0; i < count * parts_of(shape.storage); i++) {
        add_part(shape, at, i / parts_of(shape.storage), i % parts_of(shape.storage), sums);
    }
    advance_weights(shape, at, bytes);
    advance_strip(&at->x, shape.rows, (size_t)count * parts_of(shape.storage) * sizeof(uint32_t));
}

/* The cursor is at the end of a run. */
static ALWAYS_INLINE void add_leftovers(tile_shape shape, const tile_cursor *at, simd_f32 *sums) {
    UNROLL
    for (int row = 0; row < shape.rows; row++) {
        const leftover_list *list = strip_row(&at->x, row);
        for (const leftover *own = list->entries; own < list->entries + list->count; own++) {
            const simd_f32 x = simd_broadcast(load_float(RIDGE_FLOAT32, &own->word, 0));
            const int64_t offset = (int64_t)own->row * shape.vectors * vector_bytes(shape);
            UNROLL
            for (int v = 0; v < row_vectors(shape); v++) {
                const uint8_t *words =
                    at->weights[v / shape.vectors] + offset + v % shape.vectors * vector_bytes(shape);
                simd_f32 *sum = &sums[row * row_vectors(shape) + v];
                *sum = accumulate(shape.storage, x, unpack(shape.storage, words, 0), *sum);
            }
        }
    }
}

/* A run is the panel rows that go into the sums before those become floats. */
static ALWAYS_INLINE void sum_run(tile_shape shape, tile_cursor *at, int64_t count, simd_f32 *sums) {
    UNROLL
    for (int i = 0; i < shape.rows * row_vectors(shape); i++) {
        sums[i] = SUMS_INTEGERS ? broadcast_word(at, i / row_vectors(shape), 0) : simd_broadcast(0);
    }
    advance_strip(&at->x, shape.rows, SUMS_INTEGERS * sizeof(uint32_t));
    const int parts = parts_of(shape.storage);
    /* With four steps of the three instructions of pairs.h, gcc moves the sums from register to register. */
    const int unrolled = shape.storage == RIDGE_STORAGE_INT4 && SUMS_INTEGERS ? UNIT_ROWS
                         : has_leftovers(shape.storage) && shape.rows > 3     ? 2
                                                                              : (3 + parts) / parts;
    for (; count >= unrolled; count -= unrolled) {
        add_panel_rows(shape, at, unrolled, sums);
    }
    for (; unrolled > 1 && __builtin_expect(count > 0, 0); count--) {
        add_panel_rows(shape, at, 1, sums);
    }
    if (has_leftovers(shape.storage)) {
        add_leftovers(shape, at, sums);
    }
    UNROLL
    for (int i = 0; i < shape.rows * row_vectors(shape); i++) {
        sums[i] = sums_as_floats(shape.storage, sums[i]);
    }
}

/* `scales` is in the first panel. */
static ALWAYS_INLINE void add_scaled(tile_shape shape, const uint8_t *scales, int64_t panel_bytes,
                                     const simd_f32 *sums, simd_f32 *totals) {
    UNROLL
    for (int v = 0; v < row_vectors(shape); v++) {
        const simd_f32 scale =
            simd_load_upper(scales + v / shape.vectors * panel_bytes + v % shape.vectors * SIMD_LANES * 2);
        UNROLL
        for (int i = v; i < shape.rows * row_vectors(shape); i += row_vectors(shape)) {
            totals[i] = multiply_add(sums[i], scale, totals[i]);
        }
    }
}

static ALWAYS_INLINE void sum_groups(tile_shape shape, const linear_tile *tile, tile_cursor *at,
                                     simd_f32 *results) {
    /* Sixteen registers hold only the sums of a run, and the totals stay in L1. */
    const bool spills = 2 * shape.rows * row_vectors(shape) > MAX_SUMS;
    simd_f32 near[MAX_SUMS], far[MAX_SUMS], sums[MAX_SUMS];
    simd_f32 *totals = spills ? (simd_f32 *)opaque(far) : near;
    UNROLL
    for (int i = 0; i < shape.rows * row_vectors(shape); i++) {
        totals[i] = simd_broadcast(0);
    }
    for (int64_t left = tile->panel_rows; left > 0; left -= tile->group_rows) {
        const uint8_t *scales = at->weights[0];
        advance_weights(shape, at, shape.vectors * SIMD_LANES * 2);
        int64_t count = min_i64(left, tile->group_rows);
        do {
            sum_run(shape, at, has_short_sums(shape.storage) ? min_i64(count, UNIT_ROWS) : count, sums);
            totals = spills ? (simd_f32 *)opaque(far) : near;
            if (spills) {
                __asm__ volatile("" : : : "memory");
            }
            add_scaled(shape, scales, tile->panel_bytes, sums, totals);
            count -= UNIT_ROWS;
        } while (has_short_sums(shape.storage) && count > 0);
    }
    UNROLL
    for (int i = 0; i < shape.rows * row_vectors(shape); i++) {
        results[i] = totals[i];
    }
}

static ALWAYS_INLINE void scale_and_shift(tile_shape shape, const linear_tile *tile, simd_f32 *sums) {
    UNROLL
    for (int i = 0; i < shape.rows * row_vectors(shape); i++) {
        const int column = i % row_vectors(shape) * SIMD_LANES;
        if (shape.storage == RIDGE_STORAGE_INT8) {
            sums[i] = simd_multiply(sums[i], simd_load(tile->column_scales + column));
        }
        const simd_f32 bias = simd_load(tile->bias + column);
        sums[i] = SUMS_INTEGERS
                      ? multiply_add(sums[i], simd_broadcast(tile->row_scales[i / row_vectors(shape)]), bias)
                      : simd_add(sums[i], bias);
    }
    if (tile->is_relu) {
        UNROLL
        for (int i = 0; i < shape.rows * row_vectors(shape); i++) {
            sums[i] = simd_max(simd_broadcast(0), sums[i]);
        }
    }
}

static ALWAYS_INLINE void store_tile(tile_shape shape, const linear_tile *tile, simd_f32 *sums) {
    const int across = row_vectors(shape);
    if (tile->earlier) {
        const float *earlier = tile->earlier;
        UNROLL
        for (int i = 0; i < shape.rows * across; i++) {
            sums[i] = simd_add(sums[i], simd_load(earlier + i % across * SIMD_LANES));
            earlier = (i + 1) % across ? earlier : opaque(earlier + tile->earlier_stride);
        }
    }
    if (tile->bias) {
        scale_and_shift(shape, tile, sums);
    }
    float *results = tile->results;
    const int64_t stride = tile->result_stride;
    UNROLL
    for (int i = 0; i < shape.rows * across; i++) {
        simd_store(results + i % across * SIMD_LANES, sums[i]);
        results = (i + 1) % across ? results : (float *)opaque(results + stride);
    }
}

static ALWAYS_INLINE void multiply_tile(tile_shape shape, const linear_tile *tile) {
    tile_cursor at = {.ahead = tile->ahead, .pace = tile->pace};
    start_strip(&at.x, shape.rows, tile->x, tile->x_stride);
    UNROLL
    for (int panel = 0; panel < shape.panels; panel++) {
        at.weights[panel] = tile->weights + panel * tile->panel_bytes;
    }
    simd_f32 sums[MAX_SUMS];
    if (shape.storage == RIDGE_STORAGE_INT4) {
        sum_groups(shape, tile, &at, sums);
    } else {
        sum_run(shape, &at, tile->panel_rows, sums);
    }
    store_tile(shape, opaque(tile), sums);
}

/* One function for each shape, so that each has all the registers to itself. */
/* clang-format off */
#define UP_TO_3(X, ...) X(1, __VA_ARGS__) X(2, __VA_ARGS__) X(3, __VA_ARGS__)
#define UP_TO_6(X, ...) UP_TO_3(X, __VA_ARGS__) X(4, __VA_ARGS__) X(5, __VA_ARGS__) X(6, __VA_ARGS__)
#define UP_TO_12(X, ...)                                                                                     \
    UP_TO_6(X, __VA_ARGS__) X(7, __VA_ARGS__) X(8, __VA_ARGS__) X(9, __VA_ARGS__)                            \
    X(10, __VA_ARGS__) X(11, __VA_ARGS__) X(12, __VA_ARGS__)
#define FOR_EACH_TILE(X, storage)                                                                            \
    UP_TO_12(X, storage, ONE_VECTOR, 1, 1) UP_TO_12(X, storage, ONE_PANEL, 1, PANEL_VECTORS)                 \
    UP_TO_6(X, storage, TWO_PANELS, 2, PANEL_VECTORS) UP_TO_3(X, storage, FOUR_PANELS, 4, PANEL_VECTORS)
/* The table has entries that an instruction set never uses. */
#define DEFINE_TILE(rows, storage, width, panels, vectors)                                                   \
    static void tile_##storage##_##rows##_##width(const linear_tile *tile) {                                 \
        if ((rows) * (panels) <= height_for(RIDGE_STORAGE_##storage, TILE_HEIGHT)) {                                                              \
            multiply_tile((tile_shape){RIDGE_STORAGE_##storage, rows, panels, vectors}, tile);               \
        }                                                                                                    \
    }
#define LIST_TILE(rows, storage, width, panels, vectors)                                                     \
    [RIDGE_STORAGE_##storage][width][(rows) - 1] = tile_##storage##_##rows##_##width,
/* clang-format on */
