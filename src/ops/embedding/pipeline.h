/* A tuned lookup. Its cost is waiting for memory, so resolving indices (resolve.h) runs ahead of adding up
 * rows (accumulate.h), with a queue of row addresses between them. While one row is added, the one
 * a fixed distance behind it in the queue is being fetched.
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
    LOOKAHEAD = 768,
    /* Positions that the queue has room for. A larger window is no faster. */
    WINDOW = 2048,
    WINDOW_WORDS = WINDOW / 32,
    /* Short bags are added up together, a tile at a time. With many more rows, a pass would outrun its
       prefetches. */
    MAX_SEGMENTS = 64,
    ROWS_IN_ONE_GO = 96,
    /* And with more output than this, it would leave L1 between passes. */
    FLOATS_IN_ONE_GO = 2048,
    MAX_PREFETCHED_BYTES = 48 << 10,
    /* For output of a narrower type, sums wait among this many floats. A longer row goes a window at a time.
     */
    STAGED_FLOATS = 2048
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
    int distance;
    int64_t unknown_count;
    rank_word kept[WINDOW_WORDS], padding[WINDOW_WORDS];
    const uint8_t *rows[WINDOW + BLOCK_SLACK + MAX_PREFETCH_DISTANCE];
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
    int64_t row_bytes = queue->run->table->format.bytes;
    /* Past a few lines, the processor's own prefetcher has picked up the row. */
    int64_t bytes = min_i64(row_bytes, 8 * CACHE_LINE);
    for (int end = (int)min_i64(queue->head + queue->distance, queue->tail); queue->prefetched < end;) {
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
    const ridge_embedding_problem *problem = &run->call->problem;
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
        /* The processor's own prefetcher loses this stream among the rows. */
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
    queue->unknown_count += marks.unknown_count;
    if (has_skipped_indices(&run->table->layout)) {
        record_marks(queue->padding, queue->resolved, marks.padding, &queue->padded);
    }
    queue->resolved += block.count;
    queue->tail += survivors;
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

/* The segments that have been cut from the queue, and not yet added up. */
typedef struct {
    accumulator *accumulate;
    row_source source;
    int count, finished, room; /* `finished` counts bags, and `room` is how many `staged` holds. */
    uint8_t *output;           /* Of the first of those bags. */
    int bags_in_one_go;
    bool stages;
    segment parts[MAX_SEGMENTS];
    _Alignas(CACHE_LINE) float staged[STAGED_FLOATS + SIMD_LANES];
} segment_list;

static ALWAYS_INLINE void narrow_rows(ridge_dtype dtype, const segment_list *list, int64_t stride) {
    const int64_t columns = list->source.columns;
    for (int64_t row = 0; row < list->finished; row++) {
        for (int64_t column = 0; column < columns; column += SIMD_LANES) {
            simd_store_as(dtype, list->output + row * stride + 2 * column,
                          simd_load(list->staged + row * columns + column),
                          (int)min_i64(columns - column, SIMD_LANES));
        }
    }
}

static void add_up_segments(row_queue *queue, segment_list *list) {
    for (int first = 0, end = 0; first < list->count; first = end) {
        const int last_row = list->parts[first].first + ROWS_IN_ONE_GO;
        const int limit = (int)min_i64(list->count, first + list->bags_in_one_go);
        for (end = first + 1; end < limit && list->parts[end].first + list->parts[end].count <= last_row;) {
            end++;
        }
        list->accumulate(&list->source, list->parts + first, end - first);
    }
    queue->prefetched =
        list->count ? (int)min_i64(queue->head + queue->distance, queue->tail) : queue->prefetched;
    list->count = 0;
}

/* Between two bags. */
static void finish_bags(row_queue *queue, segment_list *list) {
    const bag_run *run = queue->run;
    add_up_segments(queue, list);
    if (list->stages) {
        run->call->problem.output_dtype == RIDGE_FLOAT16
            ? narrow_rows(RIDGE_FLOAT16, list, run->output_stride)
            : narrow_rows(RIDGE_BFLOAT16, list, run->output_stride);
    }
    list->output += list->finished * run->output_stride;
    list->finished = 0;
}

/* Resolving may move the queue, so what has been cut from it is added up first. */
static __attribute__((noinline)) bool resolve_past(row_queue *queue, segment_list *list, int64_t position) {
    add_up_segments(queue, list);
    const bool is_narrow = queue->run->call->problem.index_dtype == RIDGE_INT32;
    while (queue->resolved < position) {
        if (!(is_narrow ? resolve_next_block(queue, RIDGE_INT32) : resolve_next_block(queue, RIDGE_INT64))) {
            return false;
        }
    }
    /* Where there is nothing further to fetch, prefetches are pointed at something already in cache. */
    typedef uintptr_t addresses __attribute__((vector_size(sizeof(simd_f32))));
    const addresses near = (addresses){0} + (uintptr_t)queue;
    for (int i = 0; i < queue->distance; i += sizeof near / sizeof(uintptr_t)) {
        memcpy(queue->rows + queue->tail + i, &near, sizeof near);
    }
    return true;
}

/* `weights` is NULL unless they go by position. A plain sum is the commonest, and needs to know the least. */
static ALWAYS_INLINE bool cut_bag(bool is_plain_sum, row_queue *queue, segment_list *list, int64_t start,
                                  int64_t end, const float *weights) {
    const bag_run *run = queue->run;
    float *sums = !is_plain_sum && list->stages
                      ? list->staged + list->finished * list->source.columns
                      : (float *)(list->output + list->finished * run->output_stride);
    int64_t length = end - start, survivors = 0, position = start;
    do {
        const int64_t stop = min_i64(end, position + SEGMENT);
        const int64_t needed = min_i64(stop + LOOKAHEAD, run->end_index - run->first_index);
        if (__builtin_expect(queue->resolved < needed || list->count == MAX_SEGMENTS, 0) &&
            !resolve_past(queue, list, needed)) {
            return false;
        }
        segment *part = &list->parts[list->count++];
        *part = (segment){
            queue->head, marks_between(queue->kept, position, stop), position > start, 1, -INFINITY, sums};
        if (!is_plain_sum) {
            survivors += part->count;
            length -=
                has_skipped_indices(&run->table->layout) ? marks_between(queue->padding, position, stop) : 0;
            part->factor =
                stop == end && length > 0 && run->pooling == RIDGE_POOLING_MEAN ? 1 / (float)length : 1;
            /* A pruned row reads as zeros, and so does an empty bag. */
            part->least = stop == end && (survivors < length || length == 0) ? 0 : -INFINITY;
            if (weights) {
                place_weights(queue, weights + (position - start), position, stop);
            }
        }
        queue->head += part->count;
        position = stop;
    } while (position < end);
    if (++list->finished == list->room) {
        finish_bags(queue, list);
    }
    return true;
}

static ALWAYS_INLINE bool cut_bags(bool is_plain_sum, row_queue *queue, segment_list *list) {
    const bag_run run = *queue->run;
    const ridge_embedding_problem *problem = &run.call->problem;
    const float *weights = problem->positional_weight_count ? problem->weights : NULL;
    for (int64_t bag = run.first_bag, start = run.first_index, end = 0; bag < run.end_bag;
         bag++, start = end) {
        end = bag_end(run.call, bag, start);
        if (!bag_is_valid(&run, start, end)) {
            return false;
        }
        const int64_t from = start - run.first_index, to = end - run.first_index;
        if (is_plain_sum || run.pooling != RIDGE_POOLING_NONE) {
            if (!cut_bag(is_plain_sum, queue, list, from, to, weights)) {
                return false;
            }
            continue;
        }
        for (int64_t position = from; position < to; position++) {
            if (!cut_bag(false, queue, list, position, position + 1,
                         weights ? weights + (position - from) : NULL)) {
                return false;
            }
        }
    }
    finish_bags(queue, list);
    return true;
}

static int prefetch_distance(const bag_run *run, int64_t columns) {
    const int64_t row_bytes = run->table->format.stride;
    if (!run->prefetch) {
        return 0;
    }
    const bool is_one_tile =
        columns <= TILE_VECTORS * SIMD_LANES && __builtin_popcountll(divide_up(columns, SIMD_LANES)) == 1;
    const int64_t most = is_one_tile ? ROW_PREFETCH_DISTANCE : MAX_PREFETCH_DISTANCE;
    return (int)min_i64(most, max_i64(MAX_PREFETCHED_BYTES / row_bytes, 2 * NEAR_PREFETCH_DISTANCE));
}

static bool pool_window(const bag_run *run, int64_t column, int64_t columns, int64_t *unknown_count) {
    const ridge_embedding_problem *problem = &run->call->problem;
    const ridge_embedding_layout *layout = &run->table->layout;
    const row_format *format = &run->table->format;
    /* The arrays in these two structs are too large to clear on every call. */
    row_queue queue;
    segment_list list;
    memset(&queue, 0, offsetof(row_queue, kept));
    queue.run = run;
    queue.distance = prefetch_distance(run, columns);
    queue.kept[0] = queue.padding[0] = (rank_word){0};
    const combining how = run->pooling == RIDGE_POOLING_MAX ? TAKE_MAXIMUM
                          : problem->weights                ? ADD_WEIGHTED
                                                            : ADD;
    const int64_t codes_at = format->codes_at + column * layout->bits / 8;
    list.accumulate = accumulator_for((row_kind){layout->bits, format->has_half_affine, how});
    list.source = (row_source){queue.rows,
                               queue.weights,
                               columns,
                               codes_at,
                               format->affine_at,
                               column ? codes_at : 0,
                               column + columns == layout->dim ? format->bytes - 1
                                                               : codes_at + columns * layout->bits / 8 - 1,
                               queue.distance};
    list.count = list.finished = 0;
    list.bags_in_one_go = (int)(FLOATS_IN_ONE_GO / columns);
    list.stages = problem->output_dtype != RIDGE_FLOAT32;
    list.room = list.stages ? (int)(STAGED_FLOATS / columns) : INT32_MAX;
    list.output = run->output + column * float_size(problem->output_dtype);
    const bool is_plain_sum =
        run->pooling == RIDGE_POOLING_SUM && !list.stages && !problem->positional_weight_count;
    const bool is_sound = is_plain_sum ? cut_bags(true, &queue, &list) : cut_bags(false, &queue, &list);
    *unknown_count += column == 0 ? queue.unknown_count : 0;
    return is_sound;
}

static bool pool_bags(const bag_run *run, int64_t *unknown_count) {
    const int64_t dim = run->table->layout.dim;
    const int64_t window = run->call->problem.output_dtype == RIDGE_FLOAT32 ? dim : STAGED_FLOATS;
    for (int64_t column = 0; column < dim; column += window) {
        if (!pool_window(run, column, min_i64(window, dim - column), unknown_count)) {
            return false;
        }
    }
    return true;
}
