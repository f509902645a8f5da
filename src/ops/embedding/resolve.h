/* The first stage of a tuned lookup: indices become the addresses of the rows that survive pruning.
 * Nothing here branches on whether a row is kept, which no predictor can learn from fresh indices. */
#pragma once

#include "ops/embedding/variants.h"

enum {
    /* Indices resolved at once. */
    BLOCK = 256,
    /* Rows that are requested while a block is resolved, or memory would stand idle meanwhile. */
    EARLY_ROWS = 32,
    /* Vector code may write this many entries past the survivors. */
    BLOCK_SLACK = 16,
    /* Far enough to cover a DRAM miss at about a nanosecond an index. */
    INDEX_PREFETCH_DISTANCE = 96
};

/* Up to BLOCK indices, of any bags. */
typedef struct {
    const ridge_embedding_table *table;
    const void *indices;
    int count;
    int64_t readable;     /* How many indices there are from these on. */
    const float *weights; /* Theirs, or NULL. */
    const uint8_t **rows; /* Where the survivors go. */
    float *row_weights;
    const uint8_t *const *early_rows; /* EARLY_ROWS from earlier blocks, or NULL. */
} index_block;

/* A bit for each index of a block. They start as 0. */
typedef struct {
    _Alignas(uint64_t) uint8_t kept[BLOCK / 8];
    uint8_t padding[BLOCK / 8]; /* Or unknown, and skipped. */
    int unknown_count;
} block_marks;

enum { BAD_INDEX = -1 };

typedef enum { ROUTE_DIRECT, ROUTE_RANKS, ROUTE_MAPPING } index_route;

static inline index_route route_of(const ridge_embedding_table *table) {
    return table->ranks ? ROUTE_RANKS : table->layout.mapping ? ROUTE_MAPPING : ROUTE_DIRECT;
}

/* The index is not checked yet, but prefetching any address is harmless. */
static ALWAYS_INLINE void prefetch_route(const ridge_embedding_table *table, index_route route,
                                         int64_t index) {
    if (route == ROUTE_RANKS) {
        __builtin_prefetch(
            (const void *)((uintptr_t)table->ranks + dense_pair_of((uint64_t)index) * sizeof(uint32_t)));
    } else if (route == ROUTE_MAPPING) {
        __builtin_prefetch(
            (const void *)((uintptr_t)table->layout.mapping + (uint64_t)index * sizeof(int32_t)));
    }
}

/* Returns the number of survivors, or BAD_INDEX. */
static ALWAYS_INLINE int resolve_by_route(const index_block *block, ridge_dtype type, index_route route,
                                          bool prefetch, block_marks *marks) {
    const ridge_embedding_table *table = block->table;
    const ridge_embedding_layout layout = table->layout;
    const uint64_t limit = (uint64_t)table->index_limit, stride = (uint64_t)table->format.stride;
    const uint32_t *ranks = table->ranks;
    const index_block given = *block;
    int64_t prefetchable = prefetch ? given.readable - INDEX_PREFETCH_DISTANCE : 0;
    int survivors = 0;
    unsigned kept_bits = 0;
    for (int i = 0; i < given.count; i++) {
        if (i < prefetchable) {
            prefetch_route(table, route, integer_at(given.indices, type, i + INDEX_PREFETCH_DISTANCE));
        }
        uint64_t index = (uint64_t)integer_at(given.indices, type, i);
        if (__builtin_expect(index >= limit, 0)) {
            if (layout.unknown == RIDGE_UNKNOWN_ERROR) {
                return BAD_INDEX;
            }
            marks->unknown_count++;
            if (layout.unknown == RIDGE_UNKNOWN_SKIP) {
                marks->padding[i / 8] |= 1 << i % 8;
                kept_bits = i % 8 ? kept_bits : 0;
                continue;
            }
            index = (uint64_t)layout.unknown_index;
        }
        uint64_t row = index;
        bool kept = true;
        if (route == ROUTE_RANKS) {
            rank_word word = dense_word(ranks, index);
            kept = word.kept >> index % 32 & 1;
            row = ranked_row(word, index);
        } else if (route == ROUTE_MAPPING) {
            row = (uint64_t)layout.mapping[index];
            if (row + 1 > (uint64_t)layout.row_count) {
                return BAD_INDEX;
            }
            kept = row + 1 != 0;
        }
        bool is_padding = index == (uint64_t)layout.padding_index;
        /* A pruned index writes an entry too, which the next one overwrites. */
        given.rows[survivors] = (const uint8_t *)((uintptr_t)layout.rows + row * stride);
        if (given.weights) {
            given.row_weights[survivors] = given.weights[i];
        }
        if (is_padding) {
            marks->padding[i / 8] |= 1 << i % 8;
        }
        survivors += kept & !is_padding;
        kept_bits = (i % 8 ? kept_bits : 0) | (unsigned)(kept & !is_padding) << i % 8;
        marks->kept[i / 8] = (uint8_t)kept_bits;
    }
    return survivors;
}

static ALWAYS_INLINE int resolve_scalar(const index_block *block, ridge_dtype type, bool prefetch,
                                        block_marks *marks) {
    switch (route_of(block->table)) {
    case ROUTE_RANKS:
        return resolve_by_route(block, type, ROUTE_RANKS, prefetch, marks);
    case ROUTE_MAPPING:
        return resolve_by_route(block, type, ROUTE_MAPPING, prefetch, marks);
    default:
        return resolve_by_route(block, type, ROUTE_DIRECT, prefetch, marks);
    }
}
