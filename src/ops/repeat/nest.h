/* A repeat is a copy from a view with zero strides. Each axis is three loops (outer, size, inner), of which
 * only the middle one moves in the source, and an element is one more loop, over its bytes. Dropping the
 * loops that run once and joining those that continue one another leaves the nest that all kernels work on:
 * repeating a cube along its slowest axis is two loops, whatever the rank and the element size. */
#pragma once

#include "core/base.h"

#include <ridge/repeat.h>

typedef struct {
    int64_t size, stride, inner, outer;
} repeat_axis;

/* A problem that has been checked, with its lists padded to one rank. */
typedef struct {
    const uint8_t *source;
    uint8_t *output;
    int64_t element_size;
    int rank;
    repeat_axis axes[RIDGE_REPEAT_MAX_RANK];
    int64_t output_bytes;
    int64_t lowest, highest; /* The source's bytes lie in [source + lowest, source + highest). */
} repeat_layout;

/* Strides are in bytes. */
typedef struct {
    int64_t extent, source_stride, output_stride;
} repeat_loop;

/* The bytes, the sizes, and the counts between and around them: an `outer` joins the next axis's `inner`. */
enum { MAX_LOOPS = 2 * RIDGE_REPEAT_MAX_RANK + 2 };

/* Innermost first. Loop 0 is always there, and runs over bytes that are consecutive on both sides. */
typedef struct {
    int depth;
    repeat_loop loops[MAX_LOOPS];
} loop_nest;

static inline bool loop_repeats(repeat_loop loop) {
    return loop.source_stride == 0;
}

/* A nest that copies `bytes` consecutive bytes. */
static inline void nest_start(loop_nest *nest, int64_t bytes) {
    nest->depth = 1;
    nest->loops[0] = (repeat_loop){bytes, 1, 1};
}

static inline int64_t nest_output_bytes(const loop_nest *nest) {
    return nest->loops[nest->depth - 1].extent * nest->loops[nest->depth - 1].output_stride;
}

/* Puts one more loop around the nest, whose output stays dense. */
void nest_wrap(loop_nest *nest, int64_t extent, int64_t source_stride);

void nest_from_layout(loop_nest *nest, const repeat_layout *layout);

/* The nest without its repeating loops: what gathers the source, once. */
void nest_without_repeats(loop_nest *reads, const loop_nest *nest);

/* An odometer over some loops, of which the first turns fastest. */
typedef struct {
    const repeat_loop *loops;
    int depth;
    int64_t positions[MAX_LOOPS];
    int64_t source_offset, output_offset;
} loop_counter;

/* Starts at iteration `first`. With no loops, there is one iteration. */
static inline void counter_start(loop_counter *counter, const repeat_loop *loops, int depth, int64_t first) {
    counter->loops = loops;
    counter->depth = depth;
    counter->source_offset = 0;
    counter->output_offset = 0;
    for (int level = 0; level < depth; level++) {
        counter->positions[level] = first % loops[level].extent;
        first /= loops[level].extent;
        counter->source_offset += counter->positions[level] * loops[level].source_stride;
        counter->output_offset += counter->positions[level] * loops[level].output_stride;
    }
}

/* False after the last iteration. */
static inline bool counter_advance(loop_counter *counter) {
    for (int level = 0; level < counter->depth; level++) {
        repeat_loop loop = counter->loops[level];
        if (++counter->positions[level] < loop.extent) {
            counter->source_offset += loop.source_stride;
            counter->output_offset += loop.output_stride;
            return true;
        }
        counter->positions[level] = 0;
        counter->source_offset -= (loop.extent - 1) * loop.source_stride;
        counter->output_offset -= (loop.extent - 1) * loop.output_stride;
    }
    return false;
}
