/* Reading the memory suite's axes `memory` and `chunk`, and choosing its default sizes from the device's
 * caches and free memory. `memory` is how much to test. `chunk` is the size of the pieces that are timed
 * apart, or a list of ranges. */
#include "suites/memory_sizes.h"

#include "core/status.h"
#include "core/text.h"

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* The usual chunk, and the shares of free memory that `most` takes. A host has other work to do. */
static const int64_t classic_chunk = 1000000000;
static const double gpu_share = 0.95, host_share = 0.5;

enum { LEAST_CHUNKS = 8, MAX_CHUNKS = 4096, CACHES_IN_DRAM = 8, LEAST_DRAM_BYTES = 128 << 20 };

static int64_t round_down(int64_t value, int64_t multiple) {
    return value / multiple * multiple;
}

ridge_status parse_size(const char *text, const char *name, int64_t *bytes) {
    static const struct {
        const char *name;
        double bytes;
    } units[] = {{"", 1},      {"B", 1},        {"kB", 1e3},     {"MB", 1e6},     {"GB", 1e9},
                 {"TB", 1e12}, {"KiB", 0x1p10}, {"MiB", 0x1p20}, {"GiB", 0x1p30}, {"TiB", 0x1p40}};
    char *unit = NULL;
    double number = strtod(text, &unit);
    for (size_t i = 0; i < COUNT_OF(units) && unit != text; i++) {
        if (strcasecmp(unit, units[i].name) == 0 && number >= 0 && number * units[i].bytes < 0x1p62) {
            *bytes = round_down(llround(number * units[i].bytes), RIDGE_PROBE_GRAIN);
            return RIDGE_OK;
        }
    }
    return fail(RIDGE_INVALID_ARGUMENT,
                "%s is '%s'; it must be a size from 0 to 2^62 bytes, such as 4096, 24KiB or 1.5GB", name,
                text);
}

int64_t dram_size(const ridge_memory_info *device) {
    int64_t last_cache = max_i64(device->cache_bytes[1], device->cache_bytes[2]);
    int64_t wanted = device->is_host_memory ? max_i64(CACHES_IN_DRAM * last_cache, LEAST_DRAM_BYTES)
                                            : LEAST_CHUNKS * classic_chunk;
    return round_down(min_i64(wanted, device->free_bytes / 2), RIDGE_PROBE_GRAIN);
}

int64_t cache_level_size(const ridge_memory_info *device, int level) {
    /* A last level is shared, with other machines too if this one is virtual, so it is tested further from
     * full. Each thread gets whole pages, on both sides of a copy. */
    const int64_t *caches = device->cache_bytes;
    int64_t bytes = level == 2 ? (int64_t)sqrt((double)caches[1] * (double)caches[2]) : caches[level] / 2;
    /* A large GPU's L2 has two halves, and what both read is held in both. */
    bytes /= device->is_host_memory ? 1 : 2;
    return round_down(bytes, (int64_t)(device->is_host_memory ? device->processors : 1) * 8192);
}

static ridge_status parse_memory(const char *text, const ridge_memory_info *device, int64_t *bytes) {
    double share = device->is_host_memory ? host_share : gpu_share;
    size_t length = strlen(text);
    if (strcmp(text, "auto") == 0) {
        *bytes = dram_size(device);
        return RIDGE_OK;
    }
    if (length > 0 && text[length - 1] == '%') {
        char number[32];
        snprintf(number, sizeof number, "%.*s", (int)length - 1, text);
        TRY(parse_number(number, "the percentage of free memory", 0, 100, &share));
        share /= 100;
    } else if (strcmp(text, "most") != 0) {
        TRY_IN(parse_size(text, "memory", bytes), "besides auto, most and a share such as 80%%");
        return *bytes ? RIDGE_OK
                      : fail(RIDGE_INVALID_ARGUMENT, "memory is %s bytes; a share is written as 80%%", text);
    }
    *bytes = (int64_t)(share * (double)device->free_bytes);
    return RIDGE_OK;
}

static ridge_probe_chunk *allocate_chunks(ridge_case *bench_case, memory_case *self, int64_t count) {
    ridge_probe_chunk *chunks = ridge_case_allocate(bench_case, count * (int64_t)sizeof *chunks);
    self->options.chunks = chunks;
    self->options.chunk_count = count;
    return chunks;
}

/* START:SIZE+START:SIZE... */
static ridge_status parse_ranges(ridge_case *bench_case, memory_case *self, const char *text) {
    int64_t count = 1;
    for (const char *at = text; *at; at++) {
        count += *at == '+';
    }
    ridge_probe_chunk *chunks = allocate_chunks(bench_case, self, count);
    char *rest = ridge_case_allocate(bench_case, (int64_t)strlen(text) + 1);
    if (!chunks || !rest) {
        return RIDGE_OUT_OF_MEMORY;
    }
    memcpy(rest, text, strlen(text) + 1);
    for (int64_t i = 0; i < count; i++) {
        char *size = strsep(&rest, "+");
        const char *start = strsep(&size, ":");
        if (!size) {
            return fail(RIDGE_INVALID_ARGUMENT, "the range '%s' is not START:SIZE", start);
        }
        TRY(parse_size(start, "a range's start", &chunks[i].offset));
        TRY(parse_size(size, "a range's size", &chunks[i].bytes));
    }
    return RIDGE_OK;
}

static ridge_status cut_evenly(ridge_case *bench_case, memory_case *self, const char *chunk, int64_t memory) {
    /* On a host there is a chunk for each thread, so that none is idle in the concurrent mode. */
    int64_t least = self->on_gpu ? LEAST_CHUNKS : round_up(LEAST_CHUNKS, self->device.processors);
    int64_t bytes = min_i64(min_i64(classic_chunk, memory / least), self->device.largest_allocation);
    bytes = round_down(max_i64(bytes, divide_up(memory, MAX_CHUNKS)), RIDGE_PROBE_GRAIN);
    TRY(strcmp(chunk, "auto") == 0 ? RIDGE_OK : parse_size(chunk, "chunk", &bytes));
    if (bytes == 0 || memory / bytes < 1 || memory / bytes > MAX_CHUNKS) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "%s of memory cannot be cut into 1 to %d chunks of %s; set `memory` or `chunk`",
                    format_bytes((double)memory).text, MAX_CHUNKS, format_bytes((double)bytes).text);
    }
    ridge_probe_chunk *chunks = allocate_chunks(bench_case, self, memory / bytes);
    for (int64_t i = 0; chunks && i < memory / bytes; i++) {
        chunks[i] = (ridge_probe_chunk){i * bytes, bytes};
    }
    return chunks ? RIDGE_OK : RIDGE_OUT_OF_MEMORY;
}

ridge_status choose_chunks(ridge_case *bench_case, memory_case *self) {
    const char *chunk = ridge_case_text(bench_case, "chunk");
    const char *share = ridge_case_text(bench_case, "memory");
    int64_t memory = 0, bytes = 0;
    TRY(parse_memory(share, &self->device, &memory));
    if (strchr(chunk, ':')) {
        return parse_ranges(bench_case, self, chunk);
    }
    /* Whoever names only a large chunk wants several of them. */
    if (strcmp(share, "auto") == 0 && parse_size(chunk, "chunk", &bytes) == RIDGE_OK &&
        bytes > memory / LEAST_CHUNKS) {
        memory = max_i64(bytes, min_i64(LEAST_CHUNKS, self->device.free_bytes / 2 / bytes) * bytes);
    }
    return cut_evenly(bench_case, self, chunk, memory);
}

ridge_status check_chunks_fit(const memory_case *self) {
    for (int64_t i = 0; i < self->options.chunk_count; i++) {
        ridge_probe_chunk chunk = self->options.chunks[i];
        if (chunk.offset + chunk.bytes > self->device.free_bytes) {
            const ridge_probe_chunk *last = &self->options.chunks[self->options.chunk_count - 1];
            return fail(
                RIDGE_INVALID_ARGUMENT, "it needs %s, and %s is free",
                format_bytes((double)max_i64(chunk.offset + chunk.bytes, last->offset + last->bytes)).text,
                format_bytes((double)self->device.free_bytes).text);
        }
        if (chunk.bytes > self->device.largest_allocation) {
            return fail(RIDGE_INVALID_ARGUMENT, "a chunk is %s, and the device allocates at most %s at once",
                        format_bytes((double)chunk.bytes).text,
                        format_bytes((double)self->device.largest_allocation).text);
        }
    }
    return RIDGE_OK;
}
