/* Timing a device's memory and arithmetic. A probe is one test over chunks of memory of its own:
 *
 *     ridge_probe_create(context, &options, &probe);
 *     ridge_probe_reset(probe, seed);
 *     ridge_probe_run(probe, NULL, launches, seconds);
 *     ridge_probe_check(probe, faults);
 *
 * A probe uses its context, which must outlive it, and so belongs to one thread at a time.
 * See docs/memory.md. */
#ifndef RIDGE_MEMORY_H
#define RIDGE_MEMORY_H

#include <ridge/context.h>

typedef struct ridge_memory_info {
    size_t struct_size;
    int64_t free_bytes; /* Within the cgroup's limit, on the host. */
    int64_t largest_allocation;
    /* What the context's threads can hold in L1, L2 and L3 between them. A GPU has only an L2 here. */
    int64_t cache_bytes[3];
    bool is_host_memory;
    int32_t processors; /* The context's threads, or a GPU's multiprocessors. */
} ridge_memory_info;

#define RIDGE_MEMORY_INFO_INIT                                                                               \
    { sizeof(ridge_memory_info), 0, 0, {0, 0, 0}, false, 0 }

RIDGE_API ridge_status ridge_memory_describe(const ridge_context *context, ridge_memory_info *info);

typedef enum ridge_probe_test {
    RIDGE_PROBE_READ = 0,
    RIDGE_PROBE_WRITE = 1,
    RIDGE_PROBE_COPY = 2,    /* Half of a chunk to its other half. */
    RIDGE_PROBE_CHASE = 3,   /* Loads that each give the address of the next. */
    RIDGE_PROBE_FMA = 4,     /* Multiply-adds in registers. It ignores `chunks`, and counts as one. */
    RIDGE_PROBE_UPLOAD = 5,  /* From the host to a GPU, */
    RIDGE_PROBE_DOWNLOAD = 6 /* and back. */
} ridge_probe_test;

typedef enum ridge_probe_mode {
    RIDGE_PROBE_SEQUENTIAL = 0, /* One chunk at a time. */
    RIDGE_PROBE_CONCURRENT = 1, /* All at once, each on its own threads or stream. */
    RIDGE_PROBE_DISTRIBUTED = 2 /* Each launch goes over all the chunks. */
} ridge_probe_mode;

/* Both are multiples of RIDGE_PROBE_GRAIN. Offsets count from the start of the probe's memory. */
typedef struct ridge_probe_chunk {
    int64_t offset, bytes;
} ridge_probe_chunk;

enum { RIDGE_PROBE_GRAIN = 128 };

typedef struct ridge_probe_options {
    size_t struct_size;
    ridge_probe_test test;
    ridge_probe_mode mode;
    const ridge_probe_chunk *chunks; /* In rising order, without overlaps. They are copied. */
    int64_t chunk_count;
    /* Reads, writes or copies elements at random positions: one for each 64 bytes of the chunk, or for each
     * element's worth if they are larger. */
    bool random;
    /* In order: 1, 4, 8, 16, or 0 for the widest. At random: 1, a multiple of 4 up to 4096, or 0 for 64. */
    int32_t element_bytes;
    int32_t workers;       /* Threads or blocks for each chunk; 0 for as many as serve best. */
    int32_t block_threads; /* On a GPU; 0 for the default. */
    /* Of RIDGE_PROBE_FMA's factors: RIDGE_FLOAT32 (or 0), RIDGE_BFLOAT16 or RIDGE_INT8. A device with no
     * instructions for the type is RIDGE_UNAVAILABLE. */
    ridge_dtype dtype;
} ridge_probe_options;

#define RIDGE_PROBE_OPTIONS_INIT                                                                             \
    {                                                                                                        \
        sizeof(ridge_probe_options), RIDGE_PROBE_READ, RIDGE_PROBE_SEQUENTIAL, NULL, 0, false, 0, 0, 0,      \
            RIDGE_FLOAT32                                                                                    \
    }

typedef struct ridge_probe ridge_probe;

/* Checks the options, and allocates nothing on the device until the first reset. */
RIDGE_API ridge_status ridge_probe_create(ridge_context *context, const ridge_probe_options *options,
                                          ridge_probe **probe);
RIDGE_API void ridge_probe_destroy(ridge_probe *probe);

/* The names of the variants that can run this test on this device; NULL past the last. */
RIDGE_API const char *ridge_probe_variant_name(const ridge_probe *probe, int64_t index);

/* What one launch does on a chunk: bytes read plus bytes written, or the loads of each thread in a chase, or
 * floating-point operations. 0 if there is no such chunk. */
RIDGE_API int64_t ridge_probe_amount(const ridge_probe *probe, int64_t chunk);

/* Writes a pattern that depends on `seed` to what the test reads, and spoils what it writes. */
RIDGE_API ridge_status ridge_probe_reset(ridge_probe *probe, uint64_t seed);

/* Runs the test `launches` times on each chunk. A NULL variant is the one that suits the size. seconds[0] is
 * the time for everything, and the chunks' own times follow, except in the distributed mode. */
RIDGE_API ridge_status ridge_probe_run(ridge_probe *probe, const char *variant, int64_t launches,
                                       double *seconds);

/* Verifies the runs since the last reset, of which there must be one. For each chunk, `faults` gets the
 * number of wrong checksums or of wrong places in memory. */
RIDGE_API ridge_status ridge_probe_check(ridge_probe *probe, int64_t *faults);

#endif
