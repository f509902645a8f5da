/* AVX-512 on SIMDe, for tests on processors that lack it. What is added here SIMDe has not, or has in a form
 * that touches masked-off memory. */
#pragma once

#define SIMDE_ENABLE_NATIVE_ALIASES
#include <immintrin.h>
#include <simde/x86/avx512.h>
#include <stdint.h>
#include <string.h>

static inline void copy_lanes(void *to, const void *from, uint64_t mask, int lanes, size_t size) {
    for (int lane = 0; lane < lanes; lane++) {
        if (mask >> lane & 1) {
            memcpy((char *)to + lane * size, (const char *)from + lane * size, size);
        }
    }
}

#define EMULATE_MASKED_LOAD(type, size, mask, from)                                                          \
    __extension__({                                                                                          \
        type loaded_ = {0};                                                                                  \
        copy_lanes(&loaded_, from, mask, sizeof loaded_ / (size), size);                                     \
        loaded_;                                                                                             \
    })
#define EMULATE_MASKED_STORE(size, to, mask, value)                                                          \
    __extension__({                                                                                          \
        __typeof__(value) stored_ = (value);                                                                 \
        copy_lanes(to, &stored_, mask, sizeof stored_ / (size), size);                                       \
    })
