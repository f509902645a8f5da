/* The one kernel that each instruction set has: it writes consecutive units, each several times over.
 *
 *     A B C  ->  A A A B B B C C C
 *
 * Every repeat of a dense source is a sequence of these, one for each repeating loop. */
#pragma once

#include "core/base.h"

/* Unless `count` is 1, a kernel may read this many bytes before its units and after them. */
enum { SPREAD_OVERREAD = 4 * CACHE_LINE };

typedef struct {
    const uint8_t *source;
    int64_t units, unit_bytes, count;
} spread;

/* With `streaming` the stores go past the caches, and the caller ends them with finish_streaming. */
typedef void (*spread_kernel)(const spread *job, uint8_t *output, bool streaming);

void repeat_spread_avx512(const spread *job, uint8_t *output, bool streaming);
void repeat_spread_avx2(const spread *job, uint8_t *output, bool streaming);
void repeat_spread_neon(const spread *job, uint8_t *output, bool streaming);
void repeat_spread_portable(const spread *job, uint8_t *output, bool streaming);

/* On x86, streaming stores are the only ones that other threads may see out of order. */
static inline void finish_streaming(void) {
#ifdef __x86_64__
    __builtin_ia32_sfence();
#endif
}

/* Whether the aligned vectors of the output can be put together from 4-byte words of the source. */
static inline bool spreads_whole_words(const spread *job, const uint8_t *output) {
    return job->unit_bytes % 4 == 0 && (uintptr_t)output % 4 == 0;
}
