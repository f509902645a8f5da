#include "core/base.h"

#include <string.h>

enum { VECTOR_BYTES = 16 };
typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));
typedef uint32_t word_vector __attribute__((vector_size(VECTOR_BYTES)));

/* C has no way to ask for a store past the caches. */
static ALWAYS_INLINE void stream_vector(uint8_t *address, vector value) {
    memcpy(address, &value, sizeof value);
}

static ALWAYS_INLINE uint32_t gather_word(const uint8_t *window, uint32_t indices, bool words) {
    uint32_t word = 0;
    if (words) {
        memcpy(&word, window + (uint8_t)indices, sizeof word);
        return word;
    }
    UNROLL
    for (int shift = 0; shift < 32; shift += 8) {
        word |= (uint32_t)window[(uint8_t)(indices >> shift)] << shift;
    }
    return word;
}

static ALWAYS_INLINE vector permute_bytes(const uint8_t *window, vector indices, bool words) {
    word_vector fours = (word_vector)indices;
    return (vector)(word_vector){gather_word(window, fours[0], words), gather_word(window, fours[1], words),
                                 gather_word(window, fours[2], words), gather_word(window, fours[3], words)};
}

#include "ops/repeat/spread_kernel.h"

void repeat_spread_portable(const spread *job, uint8_t *output, bool streaming) {
    run_spread(job, output, streaming);
}
