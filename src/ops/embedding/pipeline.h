/* A tuned lookup. Its cost is waiting for memory, so resolving indices (resolve.h) runs ahead of adding up
 * rows (accumulate.h), across bags, with a queue of row addresses between them. While one row is added, the
 * one ROW_PREFETCH_DISTANCE places behind it in the queue is being fetched.
 *
 * A file that includes this defines what accumulate.h needs, and
 *
 *     int resolve_block(const index_block *block, ridge_dtype type, bool prefetch, int64_t *padded)
 *
 * which does what resolve_scalar does. */
#pragma once

#include "ops/embedding/accumulate.h"
#include "ops/embedding/resolve.h"

#include <string.h>

enum {
    /* Small enough to leave most of L1 to the rows. */
    QUEUE_ROWS = 4 * BLOCK,
    QUEUE_SEGMENTS = 128
};
_Static_assert(QUEUE_ROWS >= 2 * BLOCK + ROW_PREFETCH_DISTANCE, "a block must fit behind the waiting rows");

typedef struct {
    const bag_run *run;
    /* How far resolving has got. */
    int64_t bag, bag_start, bag_end, position, padded;
    /* Rows before `prefetched` have been requested. */
    int head, prefetched, tail;
    unsigned first_segment, end_segment;
    const uint8_t *rows[QUEUE_ROWS + BLOCK_SLACK + ROW_PREFETCH_DISTANCE];
    float weights[QUEUE_ROWS + BLOCK_SLACK];
    segment segments[QUEUE_SEGMENTS];
} row_queue;

static void move_queue_to_front(row_queue *queue) {
    size_t waiting = (size_t)(queue->tail - queue->head);
    memmove(queue->rows, queue->rows + queue->head, waiting * sizeof *queue->rows);
    memmove(queue->weights, queue->weights + queue->head, waiting * sizeof *queue->weights);
    for (unsigned i = queue->first_segment; i != queue->end_segment; i++) {
        queue->segments[i % QUEUE_SEGMENTS].first -= queue->head;
    }
    queue->prefetched -= queue->head;
    queue->tail -= queue->head;
    queue->head = 0;
}

/* Queues the next segment. Returns false at bad input. */
static ALWAYS_INLINE bool resolve_segment(row_queue *queue, ridge_dtype type) {
    const bag_run *run = queue->run;
    const ridge_embedding_query *query = run->query;
    bool continues = queue->position < queue->bag_end;
    if (!continues) {
        queue->bag_start = queue->position;
        queue->bag_end = bag_end(query, run->bag_total, queue->bag, queue->position);
        queue->padded = 0;
        if (!bag_is_valid(run, queue->bag_start, queue->bag_end)) {
            return false;
        }
    }
    if (queue->tail + BLOCK > QUEUE_ROWS) {
        move_queue_to_front(queue);
    }
    int64_t first_weight = query->positional_weights ? queue->position - queue->bag_start : queue->position;
    const index_block block = {
        .table = run->table,
        .indices = (const void *)((uintptr_t)query->indices +
                                  (size_t)queue->position * (type == RIDGE_INT32 ? 4 : 8)),
        .count = (int)min_i64(queue->bag_end - queue->position, BLOCK),
        .readable = run->end_index - queue->position,
        .weights = query->weights ? query->weights + first_weight : NULL,
        .rows = queue->rows + queue->tail,
        .row_weights = queue->weights + queue->tail,
    };
    int survivors = resolve_block(&block, type, run->prefetch, &queue->padded);
    if (survivors == BAD_INDEX) {
        return false;
    }
    segment *part = &queue->segments[queue->end_segment++ % QUEUE_SEGMENTS];
    *part = (segment){queue->tail, survivors, continues, 1,
                      run->output + (queue->bag - run->first_bag) * query->output_stride};
    queue->tail += survivors;
    queue->position += block.count;
    if (queue->position == queue->bag_end) {
        int64_t length = queue->bag_end - queue->bag_start - queue->padded;
        if (query->pooling == RIDGE_POOL_MEAN && length > 0) {
            part->factor = 1 / (float)length;
        }
        queue->bag++;
    }
    return true;
}

/* Requests the rows that adding up will not: those at the very start, or after many empty bags. */
static ALWAYS_INLINE void catch_up_prefetching(row_queue *queue) {
    /* Past a few lines, the processor's own prefetcher has picked up the row. */
    int64_t bytes = min_i64(queue->run->table->row_bytes, 8 * CACHE_LINE);
    for (int end = (int)min_i64(queue->head + ROW_PREFETCH_DISTANCE, queue->tail); queue->prefetched < end;) {
        const uint8_t *row = queue->rows[queue->prefetched++];
        for (int64_t offset = 0; offset < bytes; offset += CACHE_LINE) {
            __builtin_prefetch(row + offset);
        }
        __builtin_prefetch(row + queue->run->table->row_bytes - 1);
    }
}

static ALWAYS_INLINE bool needs_more_rows(const row_queue *queue) {
    unsigned waiting = queue->end_segment - queue->first_segment;
    if (waiting == 0 || waiting == QUEUE_SEGMENTS) {
        return waiting == 0;
    }
    int next_count = queue->segments[queue->first_segment % QUEUE_SEGMENTS].count;
    return queue->tail - queue->head < next_count + ROW_PREFETCH_DISTANCE;
}

static ALWAYS_INLINE void accumulate_segment(row_queue *queue, const row_source *source) {
    const segment *part = &queue->segments[queue->first_segment++ % QUEUE_SEGMENTS];
    int reach = part->first + part->count + ROW_PREFETCH_DISTANCE;
    if (reach > queue->tail) {
        /* With nothing further to fetch, point the prefetches at something already in cache. */
        for (int i = 0; i < ROW_PREFETCH_DISTANCE; i++) {
            queue->rows[queue->tail + i] = (const uint8_t *)queue;
        }
        reach = queue->tail;
    }
    accumulate(queue->run->table->layout.bits, source, part);
    queue->head += part->count;
    queue->prefetched = reach;
}

static ALWAYS_INLINE bool pool_bags_with(const bag_run *run, ridge_dtype type) {
    const ridge_embedding_table *table = run->table;
    row_queue queue; /* Its arrays are too large to clear on every call. */
    memset(&queue, 0, offsetof(row_queue, rows));
    queue.run = run;
    queue.bag = run->first_bag;
    queue.position = run->first_index;
    const row_source source = {queue.rows, run->query->weights ? queue.weights : NULL, table->layout.dim,
                               table->row_bytes, run->prefetch};
    do {
        while (queue.bag < run->end_bag && needs_more_rows(&queue)) {
            if (!resolve_segment(&queue, type)) {
                return false;
            }
            if (run->prefetch) {
                catch_up_prefetching(&queue);
            }
        }
        accumulate_segment(&queue, &source);
    } while (queue.bag < run->end_bag || queue.first_segment != queue.end_segment);
    return true;
}

static bool pool_bags(const bag_run *run) {
    return run->query->index_type == RIDGE_INT32 ? pool_bags_with(run, RIDGE_INT32)
                                                 : pool_bags_with(run, RIDGE_INT64);
}
