/* A tuned lookup. Its cost is waiting for memory, so resolving indices (resolve.h) runs ahead of adding up
 * rows (accumulate.h), with a queue of row addresses between them. While one row is added, the one
 * ROW_PREFETCH_DISTANCE places behind it in the queue is being fetched.
 *
 * Resolving knows nothing of bags: it takes whole blocks, so its loops are full and predictable however short
 * the bags are. It leaves a bit for each survivor, and counting those tells where a bag's rows end in the
 * queue.
 *
 * A file that includes this defines what accumulate.h needs, and
 *
 *     int resolve_block(const index_block *block, ridge_dtype type, bool prefetch, block_marks *marks)
 *
 * which does what resolve_scalar does. */
#pragma once

#include "ops/embedding/accumulate.h"
#include "ops/embedding/resolve.h"

#include <string.h>

enum {
    /* A longer bag is added up in several segments. */
    SEGMENT = 256,
    /* Indices resolved beyond the segment that is being added up. */
    LOOKAHEAD = 384,
    /* Resolving in turns of up to 130,000 indices was no faster. */
    WINDOW = 2048,
    WINDOW_WORDS = WINDOW / 32
};
_Static_assert(WINDOW >= SEGMENT + LOOKAHEAD + 2 * BLOCK,
               "the window must hold all that is resolved and not added");

/* Positions count from the run's first index. Counts of survivors wrap around; only their differences matter.
 */
typedef struct {
    const bag_run *run;
    int64_t resolved;
    uint32_t survivors, padded; /* Before `resolved`. */
    int head, prefetched, tail; /* In `rows`. Those before `prefetched` have been requested. */
    rank_word kept[WINDOW_WORDS], padding[WINDOW_WORDS];
    const uint8_t *rows[WINDOW + BLOCK_SLACK + ROW_PREFETCH_DISTANCE];
    float weights[WINDOW + BLOCK_SLACK];
} row_queue;

static ALWAYS_INLINE rank_word *word_at(rank_word *window, int64_t position) {
    return &window[(uint64_t)position / 32 % WINDOW_WORDS];
}

static ALWAYS_INLINE int marks_between(rank_word *window, int64_t start, int64_t end) {
    return (int)(uint32_t)(ranked_row(*word_at(window, end), (uint64_t)end) -
                           ranked_row(*word_at(window, start), (uint64_t)start));
}

/* Also starts the word after the block, for a bag that ends exactly there. */
static ALWAYS_INLINE void record_marks(rank_word *window, int64_t position, const uint8_t *marks,
                                       uint32_t *total) {
    UNROLL
    for (int i = 0; i < BLOCK; i += 32) {
        uint32_t bits = load_u32(marks + i / 8);
        *word_at(window, position + i) = (rank_word){bits, *total};
        *total += (uint32_t)__builtin_popcount(bits);
    }
    *word_at(window, position + BLOCK) = (rank_word){0, *total};
}

static void move_queue_to_front(row_queue *queue) {
    size_t waiting = (size_t)(queue->tail - queue->head);
    memmove(queue->rows, queue->rows + queue->head, waiting * sizeof *queue->rows);
    memmove(queue->weights, queue->weights + queue->head, waiting * sizeof *queue->weights);
    queue->prefetched -= queue->head;
    queue->tail -= queue->head;
    queue->head = 0;
}

/* Requests the rows that adding up will not: those at the very start, or after many pruned ones. */
static ALWAYS_INLINE void catch_up_prefetching(row_queue *queue) {
    int64_t row_bytes = queue->run->table->row_bytes;
    /* Past a few lines, the processor's own prefetcher has picked up the row. */
    int64_t bytes = min_i64(row_bytes, 8 * CACHE_LINE);
    for (int end = (int)min_i64(queue->head + ROW_PREFETCH_DISTANCE, queue->tail); queue->prefetched < end;) {
        const uint8_t *row = queue->rows[queue->prefetched++];
        for (int64_t offset = 0; offset < bytes; offset += CACHE_LINE) {
            prefetch_far(row + offset);
        }
        prefetch_far(row + row_bytes - 1);
    }
}

/* Returns false at bad input. */
static ALWAYS_INLINE bool resolve_next_block(row_queue *queue, ridge_dtype type) {
    const bag_run *run = queue->run;
    const ridge_embedding_problem *problem = run->problem;
    if (queue->tail + BLOCK > WINDOW) {
        move_queue_to_front(queue);
    }
    int64_t first = run->first_index + queue->resolved;
    size_t index_size = type == RIDGE_INT32 ? 4 : 8;
    const index_block block = {
        .table = run->table,
        .indices = (const uint8_t *)problem->indices + (size_t)first * index_size,
        .count = (int)min_i64(run->end_index - first, BLOCK),
        .readable = run->end_index - first,
        .weights = problem->weights && !problem->positional_weight_count ? problem->weights + first : NULL,
        .rows = queue->rows + queue->tail,
        .row_weights = queue->weights + queue->tail,
        .early_rows = run->prefetch && queue->tail - queue->head >= EARLY_ROWS
                          ? queue->rows + queue->tail - EARLY_ROWS
                          : NULL,
    };
    if (run->prefetch) {
        /* The processor's own prefetcher loses this stream among the rows: fetching it gained 2%. */
        UNROLL
        for (size_t offset = BLOCK * index_size; offset < 2 * BLOCK * index_size; offset += CACHE_LINE) {
            __builtin_prefetch((const void *)((uintptr_t)block.indices + offset));
        }
    }
    block_marks marks = {0};
    int survivors = resolve_block(&block, type, run->prefetch, &marks);
    if (survivors == BAD_INDEX) {
        return false;
    }
    record_marks(queue->kept, queue->resolved, marks.kept, &queue->survivors);
    if (run->table->layout.padding_index >= 0) {
        record_marks(queue->padding, queue->resolved, marks.padding, &queue->padded);
    }
    queue->resolved += block.count;
    queue->tail += survivors;
    /* Where there is nothing further to fetch, prefetches are pointed at something already in cache. */
    for (int i = 0; i < ROW_PREFETCH_DISTANCE; i++) {
        queue->rows[queue->tail + i] = (const uint8_t *)queue;
    }
    if (run->prefetch) {
        catch_up_prefetching(queue);
    }
    return true;
}

/* Gives the rows at the head of the queue the weights of their places in the bag. */
static void place_weights(row_queue *queue, const float *weights, int64_t start, int64_t end) {
    float *next = queue->weights + queue->head;
    for (int64_t position = start; position < end; position++) {
        *next = weights[position - start];
        next += word_at(queue->kept, position)->kept >> position % 32 & 1;
    }
}

static ALWAYS_INLINE bool pool_bag(row_queue *queue, ridge_dtype type, const row_source *source,
                                   int64_t start, int64_t end, float *output) {
    const bag_run *run = queue->run;
    int64_t length = end - start, position = start;
    do {
        int64_t stop = min_i64(end, position + SEGMENT);
        while (queue->resolved < min_i64(stop + LOOKAHEAD, run->end_index - run->first_index)) {
            if (!resolve_next_block(queue, type)) {
                return false;
            }
        }
        segment part = {queue->head, marks_between(queue->kept, position, stop), position > start, 1, output};
        if (run->problem->pooling == RIDGE_POOLING_MEAN) {
            length -=
                run->table->layout.padding_index >= 0 ? marks_between(queue->padding, position, stop) : 0;
            part.factor = stop == end && length > 0 ? 1 / (float)length : 1;
        }
        if (run->problem->weights && run->problem->positional_weight_count) {
            place_weights(queue, run->problem->weights + (position - start), position, stop);
        }
        accumulate(run->table->layout.bits, source, &part);
        queue->head += part.count;
        queue->prefetched = (int)min_i64(queue->head + ROW_PREFETCH_DISTANCE, queue->tail);
        position = stop;
    } while (position < end);
    return true;
}

static ALWAYS_INLINE bool pool_bags_with(const bag_run *run, ridge_dtype type) {
    const ridge_embedding_problem *problem = run->problem;
    row_queue queue; /* Its arrays are too large to clear on every call. */
    memset(&queue, 0, offsetof(row_queue, kept));
    queue.run = run;
    queue.kept[0] = queue.padding[0] = (rank_word){0};
    const row_source source = {queue.rows, problem->weights ? queue.weights : NULL, run->table->layout.dim,
                               run->table->row_bytes, run->prefetch};
    int64_t start = run->first_index;
    for (int64_t bag = run->first_bag; bag < run->end_bag; bag++) {
        int64_t end = bag_end(problem, run->bag_total, bag, start);
        float *output = run->output + (bag - run->first_bag) * problem->output_stride;
        if (!bag_is_valid(run, start, end) ||
            !pool_bag(&queue, type, &source, start - run->first_index, end - run->first_index, output)) {
            return false;
        }
        start = end;
    }
    return true;
}

static bool pool_bags(const bag_run *run) {
    return run->problem->index_dtype == RIDGE_INT32 ? pool_bags_with(run, RIDGE_INT32)
                                                    : pool_bags_with(run, RIDGE_INT64);
}
