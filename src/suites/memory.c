/* The memory suite: what each level of the caches can do, and whether all of the memory is equally fast. */
#include "core/status.h"
#include "core/text.h"
#include "suites/memory_sizes.h"

#include <stdio.h>
#include <string.h>

enum { CLASSIC_LAUNCHES = 10, LEAST_BYTES_PER_THREAD = 4096, LARGEST_DEFAULT_SIZE = 1 << 30 };

static void choose_test(ridge_case *bench_case, memory_case *self) {
    int test = ridge_case_choice(bench_case, "test", "read,write,copy,random-read,random-write,random-copy");
    self->options.test = (ridge_probe_test)(test % 3);
    self->options.random = test >= 3;
}

static int64_t dram_chunk_size(const memory_case *self) {
    int64_t largest = self->device.largest_allocation / RIDGE_PROBE_GRAIN * RIDGE_PROBE_GRAIN;
    return min_i64(dram_size(&self->device), largest);
}

/* Declares a case on one chunk, whose size is the axis `size`. */
static ridge_status declare_sized(ridge_case *bench_case, memory_case *self, variant_choice choice) {
    const char *text = ridge_case_text(bench_case, "size");
    int64_t bytes = dram_chunk_size(self);
    TRY(strcmp(text, "auto") == 0 ? RIDGE_OK : parse_size(text, "size", &bytes));
    if (bytes < LEAST_BYTES_PER_THREAD) {
        return fail(RIDGE_INVALID_ARGUMENT, "size is %s; it must be at least 4KiB", text);
    }
    if (!self->on_gpu && bytes / self->device.processors < LEAST_BYTES_PER_THREAD) {
        return RIDGE_OK; /* Too small for this many threads. */
    }
    /* A default size never takes more than half. A larger one can only have been asked for. */
    if (bytes <= LARGEST_DEFAULT_SIZE &&
        bytes > min_i64(self->device.free_bytes / 2, self->device.largest_allocation)) {
        return fail(RIDGE_UNAVAILABLE,
                    "it needs %s in one allocation, and at most half of the %s that is free",
                    format_bytes((double)bytes).text, format_bytes((double)self->device.free_bytes).text);
    }
    TRY(memory_case_set_size(bench_case, self, bytes));
    TRY(check_chunks_fit(self));
    return memory_case_declare(bench_case, self, choice);
}

static ridge_status declare_level(ridge_case *bench_case) {
    memory_case *self = NULL;
    TRY(memory_case_create(bench_case, &self));
    choose_test(bench_case, self);
    int level = ridge_case_choice(bench_case, "level", "L1,L2,L3,DRAM");
    bool in_dram = level == COUNT_OF(self->device.cache_bytes);
    int64_t bytes = in_dram ? dram_chunk_size(self) : cache_level_size(&self->device, level);
    if (bytes == 0) {
        return RIDGE_OK;
    }
    TRY(memory_case_set_size(bench_case, self, bytes));
    TRY(memory_case_declare(bench_case, self, in_dram ? EVERY_VARIANT : CACHED_VARIANTS));
    if (strcmp(ridge_context_device(ridge_case_context(bench_case)), "cpu") == 0 && !self->options.random) {
        add_likwid_variants(bench_case, self, in_dram);
    }
    return RIDGE_OK;
}

static ridge_status declare_sweep(ridge_case *bench_case) {
    memory_case *self = NULL;
    TRY(memory_case_create(bench_case, &self));
    choose_test(bench_case, self);
    return declare_sized(bench_case, self, SUITED_VARIANT);
}

static ridge_status declare_latency(ridge_case *bench_case) {
    memory_case *self = NULL;
    TRY(memory_case_create(bench_case, &self));
    self->options.test = RIDGE_PROBE_CHASE;
    return declare_sized(bench_case, self, SUITED_VARIANT);
}

static ridge_status declare_gather(ridge_case *bench_case) {
    memory_case *self = NULL;
    TRY(memory_case_create(bench_case, &self));
    self->options.random = true;
    self->options.element_bytes = (int32_t)ridge_case_integer(bench_case, "row", 1, INT32_MAX);
    return declare_sized(bench_case, self, SUITED_VARIANT);
}

static ridge_status declare_transfer(ridge_case *bench_case) {
    memory_case *self = NULL;
    TRY(memory_case_create(bench_case, &self));
    self->options.test = ridge_case_choice(bench_case, "direction", "upload,download") ? RIDGE_PROBE_DOWNLOAD
                                                                                       : RIDGE_PROBE_UPLOAD;
    return self->on_gpu ? declare_sized(bench_case, self, EVERY_VARIANT) : RIDGE_OK;
}

static ridge_status declare_products(ridge_case *bench_case, ridge_dtype dtype) {
    memory_case *self = NULL;
    TRY(memory_case_create(bench_case, &self));
    self->options.test = RIDGE_PROBE_FMA;
    self->options.dtype = dtype;
    self->options.chunk_count = 1;
    return memory_case_declare(bench_case, self, EVERY_VARIANT);
}

static ridge_status declare_fma(ridge_case *bench_case) {
    return declare_products(bench_case, RIDGE_FLOAT32);
}

static ridge_status declare_dots(ridge_case *bench_case) {
    return declare_products(
        bench_case, ridge_case_choice(bench_case, "type", "int8,bfloat16") ? RIDGE_BFLOAT16 : RIDGE_INT8);
}

/* A name, or WORKERS, or BLOCKSxTHREADS. */
static ridge_status choose_split(ridge_case *bench_case, memory_case *self) {
    const char *text = ridge_case_text(bench_case, "split");
    int64_t processors = self->device.processors;
    const int64_t named[] = {0, 1, max_i64(processors / self->options.chunk_count, 1), processors};
    int name = 0;
    if (parse_choice(text, "split", "auto,one,divided,all", &name) == RIDGE_OK) {
        self->options.workers = (int32_t)named[name];
        return RIDGE_OK;
    }
    char first[32];
    size_t length = strcspn(text, "x");
    snprintf(first, sizeof first, "%.*s", (int)length, text);
    int64_t workers = 0, threads = 0;
    if (parse_integer(first, "split", 1, INT32_MAX, &workers) != RIDGE_OK ||
        (text[length] && parse_integer(text + length + 1, "split", 1, INT32_MAX, &threads) != RIDGE_OK)) {
        return fail(
            RIDGE_INVALID_ARGUMENT,
            "split is '%s'; it must be auto, one, divided, all, a count such as 4, or blocks and their "
            "threads such as 64x256",
            text);
    }
    self->options.workers = (int32_t)workers;
    self->options.block_threads = (int32_t)threads;
    return RIDGE_OK;
}

static ridge_status declare_chunks(ridge_case *bench_case) {
    memory_case *self = NULL;
    TRY(memory_case_create(bench_case, &self));
    choose_test(bench_case, self);
    self->options.mode =
        (ridge_probe_mode)ridge_case_choice(bench_case, "mode", "sequential,concurrent,distributed");
    self->chunk_rows = self->options.mode != RIDGE_PROBE_DISTRIBUTED;
    if (strcmp(ridge_case_text(bench_case, "element"), "auto") != 0) {
        self->options.element_bytes = (int32_t)ridge_case_integer(bench_case, "element", 1, INT32_MAX);
    }
    TRY(choose_chunks(bench_case, self));
    TRY(check_chunks_fit(self));
    TRY(choose_split(bench_case, self));
    /* One launch is already long on a host, or on a few of a GPU's blocks. */
    bool is_long = self->device.is_host_memory ||
                   (self->options.workers && self->options.mode == RIDGE_PROBE_SEQUENTIAL);
    self->launches = is_long ? 1 : CLASSIC_LAUNCHES;
    if (strcmp(ridge_case_text(bench_case, "launches"), "auto") != 0) {
        self->launches = ridge_case_integer(bench_case, "launches", 1, 1 << 20);
    }
    return memory_case_declare(bench_case, self, SUITED_VARIANT);
}

#define OCTAVES                                                                                              \
    "16KiB,32KiB,64KiB,128KiB,256KiB,512KiB,1MiB,2MiB,4MiB,8MiB,16MiB,32MiB,64MiB,128MiB,256MiB,512MiB,1GiB"
#define EVERY_MODE "sequential,concurrent,distributed"

static const ridge_axis level_axes[] = {
    {"level", "L1,L2,L3,DRAM", "L2"},
    {"test", "read,write,copy", "copy"},
    {"threads", "1,all", "1"},
    {0},
};

static const ridge_axis sweep_axes[] = {
    {"test", "read", NULL, "read,write,copy"},
    {"threads", "1,all", "1"},
    {"size", OCTAVES, "16KiB,64KiB,256KiB,1MiB,4MiB,16MiB,64MiB,256MiB"},
    {0},
};

static const ridge_axis latency_axes[] = {
    {"threads", "1,all", "1"},
    {"size", OCTAVES, "16KiB,256KiB,4MiB,256MiB"},
    {0},
};

static const ridge_axis gather_axes[] = {
    {"size", "auto", "16MiB"},
    {"threads", "1,all", "1"},
    {"row", "20,36,68,132,260", "36"},
    {0},
};

static const ridge_axis dot_axes[] = {{"type", "int8,bfloat16", "int8"}, {"threads", "1,all", "1"}, {0}};
static const ridge_axis fma_axes[] = {{"threads", "1,all"}, {0}};

static const ridge_axis transfer_axes[] = {
    {"direction", "upload,download"},
    {"size", "64KiB,4MiB,256MiB", "64MiB"},
    {0},
};

static const ridge_axis chunk_axes[] = {
    {"test", "read,write,copy,random-read,random-write,random-copy", "read,write,copy"},
    {"mode", EVERY_MODE, "sequential"},
    {"split", "auto"},
    {"element", "auto"},
    {"memory", "auto", NULL, "most"},
    {"chunk", "auto"},
    {"launches", "auto"},
    {0},
};

static const ridge_axis split_axes[] = {
    {"test", "read", NULL, "read,write,copy"},
    {"mode", EVERY_MODE, "concurrent"},
    {"split", "one,divided,all", "divided"},
    {"element", "auto"},
    {"memory", "auto"},
    {"chunk", "auto"},
    {"launches", "auto"},
    {0},
};

static const ridge_axis element_axes[] = {
    {"test", "read,write,copy", "read", "read,write,copy,random-read,random-write,random-copy"},
    {"mode", "sequential"},
    {"split", "auto"},
    {"element", "1,4,8,16", "8"},
    {"memory", "auto"},
    {"chunk", "auto"},
    {"launches", "auto"},
    {0},
};

const ridge_benchmark memory_suite[] = {
    RIDGE_BENCHMARK("memory", "levels", level_axes, declare_level),
    RIDGE_BENCHMARK("memory", "sweep", sweep_axes, declare_sweep),
    RIDGE_BENCHMARK("memory", "latency", latency_axes, declare_latency),
    RIDGE_BENCHMARK("memory", "gather", gather_axes, declare_gather),
    RIDGE_BENCHMARK("memory", "fma", fma_axes, declare_fma),
    RIDGE_BENCHMARK("memory", "dots", dot_axes, declare_dots),
    RIDGE_BENCHMARK("memory", "transfers", transfer_axes, declare_transfer),
    RIDGE_BENCHMARK("memory", "chunks", chunk_axes, declare_chunks),
    RIDGE_BENCHMARK("memory", "splits", split_axes, declare_chunks),
    RIDGE_BENCHMARK("memory", "elements", element_axes, declare_chunks),
    {0},
};
