/* Repeat on the CPU. The nest is cut in two: its inner loops make a tile, which is consecutive in the output,
 * and its outer loops walk over the tiles.
 *
 * A tile is made by one spread for each of its repeating loops, innermost first. Only the last writes to the
 * output. The others stay in two small buffers on the stack, and since each at least doubles the data, they
 * add up to less than the last. So short rows cost no more than long ones, and the output is written once. */
#include "ops/repeat/prefault.h"
#include "ops/repeat/strided_copy.h"
#include "ops/repeat/variants.h"

#include "core/status.h"

#include <stdlib.h>

enum {
    /* The most that a tile's last spread reads, so that it stays in L1. */
    STAGE_BYTES = 16 << 10,
    /* The most output in a tile, so that threads have enough of them to share. */
    TILE_BYTES = 256 << 10,
    /* About 10 us of work, several times what handing out a task costs. */
    BYTES_PER_THREAD = 256 << 10,
    /* Under a millisecond of work, so that a cancel is quick and stealing evens out the threads. */
    TASK_BYTES = 4 << 20,
    /* The most separate runs that a tile gathers. Not a power of two, so that a band's rows spread over L1.
     */
    GATHERED_RUNS = 960,
    /* A band has room for two cache lines from each run. */
    BAND_BYTES = 2 * GATHERED_RUNS * CACHE_LINE,
    /* Up to this many units, a plain walk is quicker than planning tiles. */
    FEW_UNITS = 64,
    FEW_BYTES = 4096,
    /* The most pages that a walk writes by turns, since each needs an entry in the TLB. */
    PAGES_IN_TURN = 64
};

typedef struct {
    const repeat_layout *layout;
    uint8_t *output; /* Where the walk starts. */
    loop_nest nest;
    bool dense_source;
    repeat_strategy strategy;
    spread_kernel spread;
    bool streaming;

    /* A tile is the loops below `cut`, and `piece` iterations of that one. */
    int cut;
    int64_t piece;
    /* The loops over tiles, in the order of the walk. The one at `piece_level` counts the pieces. */
    repeat_loop walk[MAX_LOOPS];
    int walk_depth, piece_level;
    /* The fastest of them that moves in the source, if it stays within lines there; otherwise -1. */
    int band_level;
    int64_t tiles, tasks;
} tiling;

/* Room for a spread's input, with what kernels may read on both sides. */
typedef struct {
    _Alignas(CACHE_LINE) uint8_t bytes[SPREAD_OVERREAD + STAGE_BYTES + SPREAD_OVERREAD];
} stage;

/* Successive tiles of a transposed source share their lines, so they are gathered together, each as one row.
 */
typedef struct {
    _Alignas(CACHE_LINE) uint8_t bytes[SPREAD_OVERREAD + BAND_BYTES + SPREAD_OVERREAD];
    int64_t source_offset, position; /* Those of the first row. */
    int64_t rows, row_bytes;
} band;

typedef struct {
    band *gathered; /* NULL where the plan has no band_level. */
    stage stages[2];
} workspace;

static void choose_cut(tiling *plan) {
    bool stages = plan->strategy != REPEAT_BY_BROADCAST;
    int64_t run_bytes = min_i64(plan->nest.loops[0].extent, STAGE_BYTES);
    int64_t room = plan->dense_source ? STAGE_BYTES : min_i64(STAGE_BYTES, GATHERED_RUNS * run_bytes);
    int64_t staged_bytes = 1; /* What the last spread of the loops so far reads. */
    for (plan->cut = 0;; plan->cut++) {
        repeat_loop loop = plan->nest.loops[plan->cut];
        int64_t limit = TILE_BYTES / loop.output_stride;
        if (stages && loop_repeats(loop)) {
            limit = loop.output_stride <= STAGE_BYTES ? limit : 1;
        } else if (stages) {
            limit = min_i64(limit, room / staged_bytes);
        }
        if (loop.extent > limit) {
            /* A whole number of lines where there is a choice, so that tiles keep the output's alignment. */
            plan->piece = limit >= CACHE_LINE ? limit & -CACHE_LINE : max_i64(limit, 1);
            return;
        }
        if (plan->cut == plan->nest.depth - 1) {
            plan->piece = loop.extent;
            return;
        }
        staged_bytes = loop_repeats(loop) ? loop.output_stride : staged_bytes * loop.extent;
    }
}

/* All that sets going by source apart from going by output: the loops with the shortest steps in the source
 * turn fastest. Those are the repeating ones, and next, in a transposed source, the one along its lines. */
static bool turns_faster(const tiling *plan, repeat_loop loop, repeat_loop other) {
    return plan->strategy == REPEAT_BY_SOURCE && llabs(loop.source_stride) < llabs(other.source_stride);
}

static void order_walk(tiling *plan) {
    repeat_loop cut = plan->nest.loops[plan->cut];
    plan->walk[0] = (repeat_loop){divide_up(cut.extent, plan->piece), cut.source_stride * plan->piece,
                                  cut.output_stride * plan->piece};
    plan->walk_depth = 1;
    plan->piece_level = 0;
    for (int level = plan->cut + 1; level < plan->nest.depth; level++) {
        repeat_loop loop = plan->nest.loops[level];
        int place = plan->walk_depth++;
        for (; place > 0 && turns_faster(plan, loop, plan->walk[place - 1]); place--) {
            plan->walk[place] = plan->walk[place - 1];
        }
        plan->walk[place] = loop;
        plan->piece_level += place <= plan->piece_level;
    }
}

static int find_band_level(const tiling *plan) {
    for (int level = 0; level < plan->walk_depth; level++) {
        if (!loop_repeats(plan->walk[level]) && plan->walk[level].extent > 1) {
            return llabs(plan->walk[level].source_stride) < CACHE_LINE ? level : -1;
        }
    }
    return -1;
}

/* Of the cut loop, from the counter's place on, in this many pieces. */
static int64_t iterations_in(const tiling *plan, const loop_counter *at, int64_t pieces) {
    int64_t done = at->positions[plan->piece_level] * plan->piece;
    return min_i64(pieces * plan->piece, plan->nest.loops[plan->cut].extent - done);
}

static void describe_tile(const tiling *plan, int64_t iterations, loop_nest *tile) {
    nest_start(tile, plan->cut == 0 ? iterations : plan->nest.loops[0].extent);
    for (int level = 1; level <= plan->cut; level++) {
        repeat_loop loop = plan->nest.loops[level];
        nest_wrap(tile, level == plan->cut ? iterations : loop.extent, loop.source_stride);
    }
}

/* From the counter's tile on, up to a multiple of the most rows, so that bands keep the source's alignment.
 */
static void gather_band(const tiling *plan, const loop_counter *at, loop_nest reads, band *gathered) {
    const repeat_loop loop = plan->walk[plan->band_level];
    const int64_t position = at->positions[plan->band_level], row_bytes = nest_output_bytes(&reads);
    const int64_t most_rows = min_i64(BAND_BYTES / row_bytes, 4 * CACHE_LINE / llabs(loop.source_stride));
    gathered->source_offset = at->source_offset;
    gathered->position = position;
    gathered->rows = min_i64(most_rows - position % most_rows, loop.extent - position);
    gathered->row_bytes = row_bytes;
    if (plan->band_level == plan->piece_level) {
        loop_nest longer;
        describe_tile(plan, iterations_in(plan, at, gathered->rows), &longer);
        nest_without_repeats(&reads, &longer);
    } else {
        nest_wrap(&reads, gathered->rows, loop.source_stride);
    }
    strided_copy(&reads, plan->layout->source + at->source_offset, gathered->bytes + SPREAD_OVERREAD);
}

static const uint8_t *row_of_band(const tiling *plan, const loop_counter *at, const loop_nest *reads,
                                  band *gathered) {
    int64_t row = at->positions[plan->band_level] - gathered->position;
    if (row < 0 || row >= gathered->rows || nest_output_bytes(reads) != gathered->row_bytes ||
        at->source_offset != gathered->source_offset + row * plan->walk[plan->band_level].source_stride) {
        gather_band(plan, at, *reads, gathered);
        row = 0;
    }
    return gathered->bytes + SPREAD_OVERREAD + row * gathered->row_bytes;
}

/* Does all of a tile's work but the last spread, which it returns. */
static spread stage_tile(const tiling *plan, const loop_nest *tile, const loop_counter *at, workspace *room) {
    loop_nest reads;
    nest_without_repeats(&reads, tile);
    int64_t bytes = nest_output_bytes(&reads);
    spread next = {plan->layout->source + at->source_offset, 1, bytes, 1};
    bool may_overread = plan->dense_source && at->source_offset >= SPREAD_OVERREAD &&
                        at->source_offset + bytes + SPREAD_OVERREAD <= plan->layout->highest;
    int used = 0;
    if (reads.depth > 1 && room->gathered) {
        next.source = row_of_band(plan, at, &reads, room->gathered);
    } else if (tile->depth > 1 && !may_overread) {
        uint8_t *gathered = room->stages[used++].bytes + SPREAD_OVERREAD;
        strided_copy(&reads, next.source, gathered);
        next.source = gathered;
    }
    for (const repeat_loop *loop = tile->loops; loop < tile->loops + tile->depth; loop++) {
        if (!loop_repeats(*loop)) {
            continue;
        }
        if (next.count > 1) {
            uint8_t *result = room->stages[used++ % 2].bytes + SPREAD_OVERREAD;
            plan->spread(&next, result, false);
            next.source = result;
        }
        next = (spread){next.source, bytes / loop->output_stride, loop->output_stride, loop->extent};
        bytes *= loop->extent;
    }
    return next;
}

static void write_tiles(const tiling *plan, int64_t task, band *gathered) {
    int64_t first = split_point(plan->tiles, plan->tasks, task);
    int64_t end = split_point(plan->tiles, plan->tasks, task + 1);
    loop_counter at;
    counter_start(&at, plan->walk, plan->walk_depth, first);
    workspace room;
    room.gathered = gathered;
    loop_nest tile;
    spread last = {0};
    int64_t staged_offset = 0;
    int64_t staged_iterations = 0;
    for (int64_t index = first; index < end; index++, counter_advance(&at)) {
        uint8_t *output = plan->output + at.output_offset;
        int64_t iterations = iterations_in(plan, &at, 1);
        if (plan->strategy == REPEAT_BY_BROADCAST) {
            describe_tile(plan, iterations, &tile);
            strided_copy(&tile, plan->layout->source + at.source_offset, output);
            continue;
        }
        if (at.source_offset != staged_offset || iterations != staged_iterations) {
            describe_tile(plan, iterations, &tile);
            last = stage_tile(plan, &tile, &at, &room);
            staged_offset = at.source_offset;
            staged_iterations = iterations;
        }
        plan->spread(&last, output, plan->streaming);
    }
    if (plan->streaming) {
        finish_streaming();
    }
}

static void run_task(void *plan, int64_t task) {
    write_tiles(plan, task, NULL);
}

/* Apart, so that only tasks with a band pay for its stack. */
static void run_task_with_band(void *plan, int64_t task) {
    band gathered;
    gathered.position = gathered.rows = 0;
    write_tiles(plan, task, &gathered);
}

static ridge_status run_walk(thread_pool *pool, tiling *plan, int64_t bytes) {
    plan->tiles = 1;
    for (int level = 0; level < plan->walk_depth; level++) {
        plan->tiles *= plan->walk[level].extent;
    }
    int64_t threads = threads_for(pool, bytes, BYTES_PER_THREAD);
    plan->tasks = min_i64(plan->tiles, round_up(divide_up(bytes, TASK_BYTES), threads));
    return parallel_for(pool, plan->tasks, plan->band_level < 0 ? run_task : run_task_with_band, plan);
}

/* Copies that lie far apart each need an entry in the TLB, so many of them take several walks. */
static ridge_status run_walks(thread_pool *pool, tiling *plan) {
    repeat_loop fastest = plan->walk[0];
    bool scatters = loop_repeats(fastest) && fastest.output_stride >= HUGE_PAGE;
    int64_t walks = scatters ? divide_up(fastest.extent, PAGES_IN_TURN) : 1;
    for (int64_t walk = 0; walk < walks; walk++) {
        int64_t first = split_point(fastest.extent, walks, walk);
        plan->walk[0].extent = split_point(fastest.extent, walks, walk + 1) - first;
        plan->output = plan->layout->output + first * fastest.output_stride;
        TRY(run_walk(pool, plan, plan->layout->output_bytes / walks));
    }
    return RIDGE_OK;
}

ridge_status repeat_on_cpu(ridge_context *context, const repeat_variant *variant,
                           const repeat_layout *layout) {
    int64_t bytes = layout->output_bytes;
    tiling plan;
    loop_nest reads;
    plan.layout = layout;
    nest_from_layout(&plan.nest, layout);
    if (variant->strategy == REPEAT_AUTO && !variant->spread && bytes <= FEW_BYTES &&
        bytes <= FEW_UNITS * plan.nest.loops[0].extent) {
        strided_copy(&plan.nest, layout->source, layout->output);
        return check_cancelled(&context->pool);
    }
    nest_without_repeats(&reads, &plan.nest);
    plan.dense_source = reads.depth == 1;
    plan.spread = variant->spread ? variant->spread : best_spread_kernel();
    /* Other cores have their share of the last cache, so streaming pays well before the output fills it. */
    plan.streaming = variant->strategy != REPEAT_BY_BROADCAST &&
                     bytes + nest_output_bytes(&reads) > cpu_describe()->l3_bytes / 4;
    /* The system zeroes a new page through the cache, and streaming stores to lines that are still there are
     * slow. So Intel's cores do best with all pages zeroed first, and AMD's with ordinary stores. */
    const bool new_pages = plan.streaming && is_untouched(layout->output, bytes);
    if (new_pages) {
        plan.streaming = cpu_describe()->is_intel;
        TRY(plan.streaming ? prefault(&context->pool, layout->output, bytes) : RIDGE_OK);
    }
    /* By source is the fastest, or level with it, unless each page has to be filled before its zeros leave
     * the cache. */
    const bool page_by_page = new_pages && !plan.streaming && plan.dense_source;
    const repeat_strategy best = page_by_page ? REPEAT_BY_OUTPUT : REPEAT_BY_SOURCE;
    plan.strategy = variant->strategy == REPEAT_AUTO ? best : variant->strategy;
    choose_cut(&plan);
    order_walk(&plan);
    plan.band_level = plan.dense_source ? -1 : find_band_level(&plan);
    return run_walks(&context->pool, &plan);
}
