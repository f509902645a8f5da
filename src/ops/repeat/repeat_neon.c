#include "core/simd/neon.h"

enum { VECTOR_BYTES = 16 };
typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

/* Arm's cores notice a run of whole lines being written, and stop fetching them by themselves. */
static ALWAYS_INLINE void stream_vector(uint8_t *address, vector value) {
    vst1q_u8(address, (uint8x16_t)value);
}

static ALWAYS_INLINE vector permute_bytes(const uint8_t *window, vector indices, bool words) {
    return (vector)vqtbl1q_u8(vld1q_u8(window), (uint8x16_t)indices);
}

#include "ops/repeat/spread_kernel.h"

void repeat_spread_neon(const spread *job, uint8_t *output, bool streaming) {
    run_spread(job, output, streaming);
}
