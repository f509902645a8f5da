/* The spread kernel, for any width of vector. It makes each aligned vector of the output in registers and
 * stores it once, whatever the sizes and the alignment, which is what streaming stores need.
 *
 * A unit's copies make a period, and output byte o is source byte (o / period) * unit + o % unit. There are
 * three loops, by how a vector compares with a unit and with a period.
 *
 * The file that includes this one first defines VECTOR_BYTES and `vector`, of that many uint8_t, and:
 *   stream_vector(address, value)           an aligned store past the caches
 *   permute_bytes(window, indices, words)   byte i is window[indices[i]], with indices below VECTOR_BYTES;
 *                                           `words` promises that they come in aligned runs of four */
#pragma once

#include "ops/repeat/spread.h"

#include <string.h>

enum {
    TABLE_BYTES = 2 * VECTOR_BYTES,
    /* Besides powers of two, a group of this many takes in the threes of colours and coordinates. */
    GROUP_VECTORS = 3,
    /* How far ahead short units are fetched. */
    PREFETCH_BYTES = 2048
};

/* Whole vectors of the output, from its byte `first` on, and where they go. */
typedef struct {
    int64_t first;
    uint8_t *to, *end;
} stretch;

/* What the loops are specialised for. */
typedef struct {
    bool streaming;
    bool words;
    bool steady; /* Every vector starts at the same place of its pattern, so the indices never change. */
} loop_kind;

static ALWAYS_INLINE vector load_vector(const uint8_t *address) {
    vector value;
    memcpy(&value, address, sizeof value);
    return value;
}

static ALWAYS_INLINE void store_vector(uint8_t *address, vector value, bool streaming) {
    if (streaming) {
        stream_vector(address, value);
    } else {
        memcpy(address, &value, sizeof value);
    }
}

/* The first `count` bytes of one vector and the rest of the other. */
static ALWAYS_INLINE vector join_vectors(vector before, vector after, int64_t count) {
    static const int64_t ones_then_zeros[16] = {-1, -1, -1, -1, -1, -1, -1, -1};
    vector mask = load_vector((const uint8_t *)&ones_then_zeros[8] - count);
    return (before & mask) | (after & ~mask);
}

/* A unit fills a vector, so vectors are loaded as they are, or joined from two where a copy ends. */
static ALWAYS_INLINE void write_long_units(const spread *job, stretch part, bool streaming) {
    const int64_t unit_bytes = job->unit_bytes;
    const int64_t count = job->count;
    int64_t copy = part.first / unit_bytes;
    int64_t offset = part.first % unit_bytes;
    int64_t copies_left = count - copy % count;
    const uint8_t *unit = job->source + copy / count * unit_bytes;
    for (uint8_t *to = part.to;; to += VECTOR_BYTES) {
        int64_t whole = min_i64(unit_bytes - offset, part.end - to) & -VECTOR_BYTES;
        for (int64_t done = 0; done < whole; done += VECTOR_BYTES) {
            store_vector(to + done, load_vector(unit + offset + done), streaming);
        }
        to += whole;
        if (to == part.end) {
            return;
        }
        int64_t left = unit_bytes - offset - whole;
        vector ending = load_vector(unit + unit_bytes - left);
        if (--copies_left == 0) {
            copies_left = count;
            unit += unit_bytes;
        }
        store_vector(to, join_vectors(ending, load_vector(unit - left), left), streaming);
        offset = VECTOR_BYTES - left;
    }
}

/* A period fills a vector and a unit does not, so a vector cycles through one unit, or is joined from two.
 * Indices from `table + phase` start the cycle at that byte of the unit. */
static ALWAYS_INLINE void write_long_periods(const spread *job, const uint8_t *table, stretch part,
                                             loop_kind kind) {
    const int64_t unit_bytes = job->unit_bytes;
    const int64_t period = unit_bytes * job->count;
    const int64_t step = VECTOR_BYTES % unit_bytes;
    int64_t phase = part.first % unit_bytes;
    int64_t left = period - part.first % period;
    const uint8_t *unit = job->source + part.first / period * unit_bytes;
    vector indices = load_vector(table + phase);
    vector cycle = permute_bytes(unit, indices, kind.words);
    for (uint8_t *to = part.to; to < part.end; to += VECTOR_BYTES) {
        vector value = cycle;
        if (left < VECTOR_BYTES) {
            unit += unit_bytes;
            __builtin_prefetch(unit + PREFETCH_BYTES);
            cycle = permute_bytes(unit, indices, kind.words);
            value = join_vectors(value, cycle, left);
            left += period;
        }
        store_vector(to, value, kind.streaming);
        left -= VECTOR_BYTES;
        if (!kind.steady) {
            phase += phase + step < unit_bytes ? step : step - unit_bytes;
            indices = load_vector(table + phase);
            cycle = permute_bytes(unit, indices, kind.words);
        }
    }
}

/* A vector holds more than a period, and is a permutation of the source from the start of its first unit.
 * Since every unit appears at least twice, that never reaches beyond one vector of the source. */
static ALWAYS_INLINE void write_short_periods(const spread *job, const uint8_t *table, stretch part,
                                              loop_kind kind) {
    const int64_t unit_bytes = job->unit_bytes;
    const int64_t period = unit_bytes * job->count;
    const int64_t step = VECTOR_BYTES % period;
    const int64_t source_step = VECTOR_BYTES / period * unit_bytes;
    int64_t phase = part.first % period;
    const uint8_t *window = job->source + part.first / period * unit_bytes;
    for (uint8_t *to = part.to; to < part.end; to += VECTOR_BYTES) {
        store_vector(to, permute_bytes(window, load_vector(table + phase), kind.words), kind.streaming);
        __builtin_prefetch(window + PREFETCH_BYTES);
        bool wraps = phase >= period - step;
        phase += wraps ? step - period : step;
        window += source_step + (wraps ? unit_bytes : 0);
    }
}

/* The same where a group of vectors holds whole periods, so that their indices stay in registers. Returns
 * what is left after the last whole group. */
static ALWAYS_INLINE stretch write_groups(const spread *job, const uint8_t *table, stretch part,
                                          loop_kind kind, int64_t vectors) {
    const int64_t period = job->unit_bytes * job->count, group_bytes = vectors * VECTOR_BYTES;
    const int64_t source_step = group_bytes / job->count;
    const uint8_t *window = job->source + part.first / period * job->unit_bytes;
    const int64_t source_lines = (group_bytes / 2 + CACHE_LINE - 1) / CACHE_LINE; /* At most. */
    vector indices[GROUP_VECTORS];
    int64_t offsets[GROUP_VECTORS];
    UNROLL
    for (int64_t i = 0; i < vectors; i++) {
        int64_t start = part.first % period + i * VECTOR_BYTES;
        indices[i] = load_vector(table + start % period);
        offsets[i] = start / period * job->unit_bytes;
    }
    uint8_t *to = part.to;
    for (; part.end - to >= group_bytes; to += group_bytes, window += source_step) {
        UNROLL
        for (int64_t i = 0; i < vectors; i++) {
            store_vector(to + i * VECTOR_BYTES, permute_bytes(window + offsets[i], indices[i], kind.words),
                         kind.streaming);
        }
        UNROLL
        for (int64_t line = 0; line < source_lines; line++) {
            __builtin_prefetch(window + PREFETCH_BYTES + line * CACHE_LINE);
        }
    }
    return (stretch){part.first + (to - part.to), to, part.end};
}

static inline bool has_short_periods(const spread *job) {
    return job->unit_bytes * job->count < VECTOR_BYTES;
}

/* Which byte of the source each of the first bytes of the output is; with long periods, as if the first
 * period never ended. Multiplying by a rounded-up reciprocal is exact for numbers this small. */
static inline void fill_table(const spread *job, uint8_t table[TABLE_BYTES]) {
    uint32_t unit_bytes = (uint32_t)job->unit_bytes;
    uint32_t per_unit = UINT16_MAX / unit_bytes + 1;
    uint32_t per_period = has_short_periods(job) ? UINT16_MAX / (unit_bytes * (uint32_t)job->count) + 1 : 0;
    for (uint32_t byte = 0; byte < TABLE_BYTES; byte++) {
        table[byte] = (uint8_t)(byte - ((byte * per_unit >> 16) - (byte * per_period >> 16)) * unit_bytes);
    }
}

static ALWAYS_INLINE void write_short_units(const spread *job, const uint8_t *table, stretch part,
                                            bool streaming, bool words) {
    const loop_kind kind = {streaming, words};
    if (has_short_periods(job)) {
        const int64_t period = job->unit_bytes * job->count;
        if (VECTOR_BYTES % period == 0) {
            part = write_groups(job, table, part, kind, 1);
        } else if (GROUP_VECTORS * (int64_t)VECTOR_BYTES % period == 0 && part.end - part.to > CACHE_LINE) {
            part = write_groups(job, table, part, kind, GROUP_VECTORS);
        }
        write_short_periods(job, table, part, kind);
    } else if (VECTOR_BYTES % job->unit_bytes == 0) {
        write_long_periods(job, table, part, (loop_kind){streaming, words, .steady = true});
    } else {
        write_long_periods(job, table, part, kind);
    }
}

static ALWAYS_INLINE void write_stretch(const spread *job, const uint8_t *table, stretch part, bool streaming,
                                        bool words) {
    if (job->unit_bytes >= VECTOR_BYTES) {
        write_long_units(job, part, streaming);
    } else if (words) {
        write_short_units(job, table, part, streaming, true);
    } else {
        write_short_units(job, table, part, streaming, false);
    }
}

static void write_cached(const spread *job, const uint8_t *table, stretch part, bool words) {
    write_stretch(job, table, part, false, words);
}

/* Writes less than a line, from the output's byte `first` on. */
static void write_edge(const spread *job, const uint8_t *table, uint8_t *output, int64_t first,
                       int64_t bytes) {
    _Alignas(CACHE_LINE) uint8_t line[CACHE_LINE];
    if (job->count == 1) {
        memcpy(output + first, job->source + first, (size_t)bytes);
    } else if (bytes > 0) {
        write_cached(job, table, (stretch){first, line, line + CACHE_LINE}, spreads_whole_words(job, output));
        memcpy(output + first, line, (size_t)bytes);
    }
}

static ALWAYS_INLINE void run_spread(const spread *given, uint8_t *output, bool streaming) {
    int64_t bytes = given->units * given->unit_bytes * given->count;
    const spread job = given->count == 1 ? (spread){given->source, 1, bytes, 1} : *given;
    int64_t head = min_i64(bytes, (int64_t)(-(uintptr_t)output % CACHE_LINE));
    int64_t tail = (bytes - head) % CACHE_LINE;
    /* The lines at the edges are shared with neighbours, so they go through the cache. Asking for them now
     * and writing them last keeps their misses from holding up the stores behind them. */
    if (head > 0) {
        __builtin_prefetch(output, 1);
    }
    if (tail > 0) {
        __builtin_prefetch(output + bytes - 1, 1);
    }
    _Alignas(CACHE_LINE) uint8_t table[TABLE_BYTES];
    if (job.unit_bytes < VECTOR_BYTES) {
        fill_table(&job, table);
    }
    stretch lines = {head, output + head, output + bytes - tail};
    if (lines.to < lines.end && streaming) {
        write_stretch(&job, table, lines, true, spreads_whole_words(&job, output));
    } else if (lines.to < lines.end) {
        write_cached(&job, table, lines, spreads_whole_words(&job, output));
    }
    write_edge(&job, table, output, 0, head);
    write_edge(&job, table, output, bytes - tail, tail);
}
