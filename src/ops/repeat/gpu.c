/* Repeat on CUDA and OpenCL: turns the nest of bytes into one of words, and launches a kernel of repeat.cl.
 */
#include "ops/repeat/variants.h"

#include "core/status.h"
#include "device/staging.h"

#include <stdio.h>

extern const char repeat_cl[];

enum {
    VECTOR_BYTES = 16,
    /* These three are reasoned, not measured: enough bytes under way to cover a microsecond at 3 TB/s. */
    THREADS = 256,
    ITEMS_PER_THREAD = 4,
    COPIES_PER_THREAD = 16,
    /* A GPU's cache line. */
    COALESCED_BYTES = 128
};

/* These three are laid out as in repeat.cl. */
typedef struct {
    int64_t value;
    uint64_t multiplier;
    int64_t shift;
} divisor;

typedef struct {
    divisor extent;
    int64_t source_stride, output_stride;
} word_loop;

typedef struct {
    word_loop loops[MAX_LOOPS];
    int64_t depth;
} word_nest;

typedef struct {
    device *gpu;
    const void *source;
    void *output;
    int64_t word_bytes, words;
    word_nest nest;
} gpu_job;

/* With 2^shift the power of two from `value` up, and multiplier = 2^(63 + shift) / value rounded up,
 * n / value = (2n * multiplier) >> (64 + shift) for every n below 2^63 (Granlund and Montgomery). */
static divisor make_divisor(int64_t value) {
    int shift = value == 1 ? 0 : 64 - __builtin_clzll((uint64_t)value - 1);
    __uint128_t scaled_one = (__uint128_t)1 << (63 + shift);
    return (divisor){value, (uint64_t)((scaled_one - 1) / (uint64_t)value + 1), shift};
}

static void add_loop(word_nest *nest, int64_t extent, int64_t source_stride, int64_t output_stride) {
    nest->loops[nest->depth++] = (word_loop){make_divisor(extent), source_stride, output_stride};
}

static void convert_to_words(gpu_job *job, const loop_nest *nest) {
    uint64_t multiples = VECTOR_BYTES | (uintptr_t)job->source | (uintptr_t)job->output;
    for (int level = 0; level < nest->depth; level++) {
        multiples |= (uint64_t)(level == 0 ? nest->loops[0].extent : nest->loops[level].source_stride);
    }
    int64_t word = (int64_t)(multiples & -multiples);
    job->word_bytes = word;
    job->words = nest_output_bytes(nest) / word;
    if (nest->loops[0].extent > word) {
        add_loop(&job->nest, nest->loops[0].extent / word, 1, 1);
    }
    for (const repeat_loop *loop = nest->loops + 1; loop < nest->loops + nest->depth; loop++) {
        add_loop(&job->nest, loop->extent, loop->source_stride / word, loop->output_stride / word);
    }
    /* So that kernels can look at the first two loops, however few there are. */
    for (int64_t level = job->nest.depth; level < 2; level++) {
        job->nest.loops[level].extent = make_divisor(1);
    }
}

static ridge_status launch(const gpu_job *job, const char *name, int64_t threads,
                           const kernel_argument *arguments, int argument_count) {
    char defines[128];
    snprintf(defines, sizeof defines,
             "-DWORD_BYTES=%d -DMAX_LOOPS=%d -DTHREADS=%d -DITEMS_PER_THREAD=%d -DCOPIES_PER_THREAD=%d",
             (int)job->word_bytes, MAX_LOOPS, THREADS, ITEMS_PER_THREAD, COPIES_PER_THREAD);
    kernel_launch call = {.blocks = {divide_up(threads, THREADS)},
                          .block_threads = THREADS,
                          .arguments = arguments,
                          .argument_count = argument_count};
    TRY(device_kernel(job->gpu, repeat_cl, defines, name, &call.kernel));
    return job->gpu->backend->launch(job->gpu, &call);
}

/* For the two kernels that load one word for each of their `items`. */
static ridge_status launch_items(const gpu_job *job, const char *name, int64_t items) {
    const kernel_argument arguments[] = {VALUE_ARGUMENT(job->nest), BUFFER_ARGUMENT(job->source),
                                         BUFFER_ARGUMENT(job->output), VALUE_ARGUMENT(items)};
    return launch(job, name, divide_up(items, ITEMS_PER_THREAD), arguments, COUNT_OF(arguments));
}

static ridge_status launch_by_output(gpu_job *job) {
    int64_t lanes = VECTOR_BYTES / job->word_bytes;
    int64_t head = min_i64((int64_t)(-(uintptr_t)job->output % VECTOR_BYTES) / job->word_bytes, job->words);
    word_loop *innermost = &job->nest.loops[0];
    if (lanes == 1 || (head == 0 && innermost->source_stride == 0 && innermost->extent.value % lanes == 0)) {
        innermost->extent = make_divisor(innermost->extent.value / lanes);
        return launch_items(job, "repeat_by_output_uniform", job->words / lanes);
    }
    const kernel_argument arguments[] = {VALUE_ARGUMENT(job->nest), BUFFER_ARGUMENT(job->source),
                                         BUFFER_ARGUMENT(job->output), VALUE_ARGUMENT(job->words),
                                         VALUE_ARGUMENT(head)};
    return launch(job, "repeat_by_output", divide_up(job->words, lanes * ITEMS_PER_THREAD), arguments,
                  COUNT_OF(arguments));
}

/* Appends either the repeating loops or the others, and returns how many iterations they have together. */
static int64_t take_loops(word_nest *sorted, const word_nest *nest, bool repeating) {
    int64_t iterations = 1;
    for (const word_loop *loop = nest->loops; loop < nest->loops + nest->depth; loop++) {
        if ((loop->source_stride == 0) == repeating) {
            sorted->loops[sorted->depth++] = *loop;
            iterations *= loop->extent.value;
        }
    }
    return iterations;
}

static ridge_status launch_by_source(const gpu_job *job) {
    word_nest sorted = {0};
    int64_t words = take_loops(&sorted, &job->nest, false);
    int32_t split = (int32_t)sorted.depth;
    int64_t copies = take_loops(&sorted, &job->nest, true);
    divisor group = make_divisor(min_i64(words, THREADS));
    divisor batches = make_divisor(divide_up(copies, COPIES_PER_THREAD));
    const kernel_argument arguments[] = {VALUE_ARGUMENT(sorted),       BUFFER_ARGUMENT(job->source),
                                         BUFFER_ARGUMENT(job->output), VALUE_ARGUMENT(split),
                                         VALUE_ARGUMENT(words),        VALUE_ARGUMENT(copies),
                                         VALUE_ARGUMENT(group),        VALUE_ARGUMENT(batches)};
    return launch(job, "repeat_by_source", round_up(words, group.value) * batches.value, arguments,
                  COUNT_OF(arguments));
}

/* Going by source spares reading anything twice, but its stores are only as wide as a word, and only as
 * consecutive as the output is before its first repeating loop. */
static repeat_strategy choose_strategy(const gpu_job *job) {
    for (const word_loop *loop = job->nest.loops; loop < job->nest.loops + job->nest.depth; loop++) {
        if (loop->source_stride == 0) {
            bool coalesces = job->word_bytes >= 4 && loop->output_stride * job->word_bytes >= COALESCED_BYTES;
            return coalesces ? REPEAT_BY_SOURCE : REPEAT_BY_OUTPUT;
        }
    }
    return REPEAT_BY_OUTPUT;
}

static ridge_status stage_and_launch(staging *stage, repeat_strategy strategy, const repeat_layout *layout) {
    gpu_job job = {.gpu = stage->context->device, .output = layout->output};
    const void *span = layout->source + layout->lowest;
    TRY(stage_input(stage, &span, layout->highest - layout->lowest));
    TRY(stage_output(stage, &job.output, layout->output_bytes, false));
    job.source = (const uint8_t *)span - layout->lowest;
    loop_nest nest;
    nest_from_layout(&nest, layout);
    convert_to_words(&job, &nest);
    switch (strategy == REPEAT_AUTO ? choose_strategy(&job) : strategy) {
    case REPEAT_BY_SOURCE:
        return launch_by_source(&job);
    case REPEAT_BY_BROADCAST:
        return launch_items(&job, "repeat_by_broadcast", job.words);
    default:
        return launch_by_output(&job);
    }
}

ridge_status repeat_on_gpu(ridge_context *context, const repeat_variant *variant,
                           const repeat_layout *layout) {
    TRY(check_cancelled(&context->pool));
    staging stage = {context};
    return staging_finish(&stage, stage_and_launch(&stage, variant->strategy, layout));
}
