#include "core/simd/avx512.h"

enum { VECTOR_BYTES = 64 };
typedef uint8_t vector __attribute__((vector_size(VECTOR_BYTES)));

static ALWAYS_INLINE void stream_vector(uint8_t *address, vector value) {
    _mm512_stream_ps((float *)address, (__m512)value);
}

/* Always by words. The instruction looks only at the low bits of each, which hold its first byte's index. */
static ALWAYS_INLINE vector permute_bytes(const uint8_t *window, vector indices, bool words) {
    return (vector)_mm512_permutexvar_epi32(_mm512_srli_epi32((__m512i)indices, 2),
                                            _mm512_loadu_si512(window));
}

#include "ops/repeat/spread_kernel.h"

void repeat_spread_avx512(const spread *job, uint8_t *output, bool streaming) {
    /* Permuting bytes across the whole register takes VBMI, which not every such processor has. */
    if (job->unit_bytes < VECTOR_BYTES && !spreads_whole_words(job, output)) {
        repeat_spread_avx2(job, output, streaming);
    } else {
        run_spread(job, output, streaming);
    }
}
