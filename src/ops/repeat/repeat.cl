/* Repeat on a GPU. The kernels work on a nest of loops (nest.h) over words, the widest that the problem's
 * sizes and addresses allow. gpu.c builds the nest, and defines WORD_BYTES, MAX_LOOPS, THREADS,
 * ITEMS_PER_THREAD and COPIES_PER_THREAD. */

/* The words in a vector of 16 bytes. */
#define LANES (16 / WORD_BYTES)

#if WORD_BYTES == 16
typedef uint4 word;
#elif WORD_BYTES == 8
typedef uint2 word;
#elif WORD_BYTES == 4
typedef uint word;
#elif WORD_BYTES == 2
typedef ushort word;
#else
typedef uchar word;
#endif

/* Sets a lane that is still zero. */
FUNCTION uint4 with_lane(uint4 v, int lane, word value) {
#if WORD_BYTES == 16
    return value;
#elif WORD_BYTES == 8
    return lane == 0 ? make_uint4(value.x, value.y, v.z, v.w) : make_uint4(v.x, v.y, value.x, value.y);
#else
    int part = lane * WORD_BYTES / 4;
    uint bits = (uint)value << (lane * WORD_BYTES % 4 * 8);
    return make_uint4(v.x | (part == 0 ? bits : 0), v.y | (part == 1 ? bits : 0),
                      v.z | (part == 2 ? bits : 0), v.w | (part == 3 ? bits : 0));
#endif
}

/* GPUs divide in software, and slowly, so the kernels multiply by a reciprocal instead. */
typedef struct {
    long value;
    ulong multiplier;
    long shift;
} divisor;

typedef struct {
    divisor extent;
    long source_stride, output_stride;
} word_loop;

/* Innermost first. */
typedef struct {
    word_loop loops[MAX_LOOPS];
    long depth;
} word_nest;

typedef struct {
    long source, output;
} offsets;

/* Divides `*index`, and returns the remainder. */
FUNCTION long take_digit(long *index, divisor by) {
    long whole = *index;
    *index = (long)(mul_hi_64((ulong)whole << 1, by.multiplier) >> (int)by.shift);
    return whole - *index * by.value;
}

/* Where iteration `index` of the loops from `first` up to `end` is. */
FUNCTION offsets locate(const word_nest *nest, int first, int end, long index) {
    offsets found = {0, 0};
#pragma unroll 1
    for (int level = first; level < end; level++) {
        long position = level < end - 1 ? take_digit(&index, nest->loops[level].extent) : index;
        found.source += position * nest->loops[level].source_stride;
        found.output += position * nest->loops[level].output_stride;
    }
    return found;
}

/* A thread's items are a block's width apart, so that each store of a warp is to consecutive addresses. */
FUNCTION long item_index(int item) {
    return (long)BLOCK_ID * (THREADS * ITEMS_PER_THREAD) + (item * THREADS + THREAD_ID);
}

/* Every load is under way before the first is needed. Items past the end load the last one again. */
FUNCTION void load_items(const word_nest *nest, GLOBAL const word *source, long count, word *values) {
    UNROLL
    for (int item = 0; item < ITEMS_PER_THREAD; item++) {
        values[item] = source[locate(nest, 0, (int)nest->depth, min(item_index(item), count - 1)).source];
    }
}

/* ---- By broadcast: a general strided copy, a word at a time ---- */

KERNEL(THREADS)
repeat_by_broadcast(word_nest nest, BUFFER(const word, source), BUFFER(word, output), long words) {
    BIND(const word, source);
    BIND(word, output);
    word values[ITEMS_PER_THREAD];
    load_items(&nest, source, words, values);
    UNROLL
    for (int item = 0; item < ITEMS_PER_THREAD; item++) {
        if (item_index(item) < words) {
            output[item_index(item)] = values[item];
        }
    }
}

/* ---- By output: a thread finds what belongs in an aligned vector of the output ---- */

/* For outputs in which each vector is copies of one word. Here the nest counts vectors. */
KERNEL(THREADS)
repeat_by_output_uniform(word_nest nest, BUFFER(const word, source), BUFFER(uint4, output), long vectors) {
    BIND(const word, source);
    BIND(uint4, output);
    word values[ITEMS_PER_THREAD];
    load_items(&nest, source, vectors, values);
    UNROLL
    for (int item = 0; item < ITEMS_PER_THREAD; item++) {
        uint4 vector = make_uint4(0, 0, 0, 0);
        UNROLL
        for (int lane = 0; lane < LANES; lane++) {
            vector = with_lane(vector, lane, values[item]);
        }
        if (item_index(item) < vectors) {
            output[item_index(item)] = vector;
        }
    }
}

/* A place in the two innermost loops. What is left of them matters only as far as the end of a vector. */
typedef struct {
    long source;
    int columns_left, rows_left;
} cursor;

FUNCTION cursor seek(const word_nest *nest, long index) {
    word_loop columns = nest->loops[0], rows = nest->loops[1];
    long column = take_digit(&index, columns.extent);
    long row = take_digit(&index, rows.extent);
    cursor at = {column * columns.source_stride + row * rows.source_stride +
                     locate(nest, 2, (int)nest->depth, index).source,
                 (int)min(columns.extent.value - column, (long)LANES),
                 (int)min(rows.extent.value - row, (long)LANES)};
    return at;
}

/* Finds the first word by dividing, and the others by counting. */
FUNCTION uint4 gather_vector(const word_nest *nest, GLOBAL const word *source, long first) {
    word_loop columns = nest->loops[0], rows = nest->loops[1];
    cursor at = seek(nest, first);
    uint4 vector = with_lane(make_uint4(0, 0, 0, 0), 0, source[at.source]);
#if WORD_BYTES >= 4
    UNROLL
#endif
    for (int lane = 1; lane < LANES; lane++) {
        if (--at.columns_left > 0) {
            at.source += columns.source_stride;
        } else if (--at.rows_left > 0) {
            at.source += rows.source_stride - (columns.extent.value - 1) * columns.source_stride;
            at.columns_left = (int)min(columns.extent.value, (long)LANES);
        } else {
            at = seek(nest, first + lane);
        }
        vector = with_lane(vector, lane, source[at.source]);
    }
    return vector;
}

/* For any output. `head` words come before its first aligned vector. */
KERNEL(THREADS)
repeat_by_output(word_nest nest, BUFFER(const word, source), BUFFER(word, output), long words, long head) {
    BIND(const word, source);
    BIND(word, output);
    long vectors = (long)((ulong)(words - head) / LANES);
    uint4 values[ITEMS_PER_THREAD];
    UNROLL
    for (int item = 0; item < ITEMS_PER_THREAD; item++) {
        if (item_index(item) < vectors) {
            values[item] = gather_vector(&nest, source, head + item_index(item) * LANES);
        }
    }
    UNROLL
    for (int item = 0; item < ITEMS_PER_THREAD; item++) {
        if (item_index(item) < vectors) {
            ((GLOBAL uint4 *)(output + head))[item_index(item)] = values[item];
        }
    }
    long edge = THREAD_ID < head ? THREAD_ID : THREAD_ID + vectors * LANES;
    if (BLOCK_ID == 0 && edge < words) {
        output[edge] = source[seek(&nest, edge).source];
    }
}

/* ---- By source: a thread reads one word and writes its copies ---- */

/* The nest has the loops that move in the source first, and the repeating ones from `split` on. A word's
 * copies are shared out in `batches`, so that a small source still fills the device. Neighbouring threads
 * have a `group` of neighbouring words, and the groups after it have the same words, while they are in the
 * cache. */
KERNEL(THREADS)
repeat_by_source(word_nest nest, BUFFER(const word, source), BUFFER(word, output), int split, long words,
                 long copies, divisor group, divisor batches) {
    BIND(const word, source);
    BIND(word, output);
    long index = (long)BLOCK_ID * THREADS + THREAD_ID;
    long member = take_digit(&index, group);
    long first_copy = take_digit(&index, batches) * COPIES_PER_THREAD;
    index = index * group.value + member;
    if (index >= words) {
        return;
    }
    offsets at = locate(&nest, 0, split, index);
    word value = source[at.source];
    int count = (int)min(copies - first_copy, (long)COPIES_PER_THREAD);
    for (int copy = 0; copy < count; copy++) {
        output[at.output + locate(&nest, split, (int)nest.depth, first_copy + copy).output] = value;
    }
}
