#include "core/simd/avx2.h"

/* Two units with a latency of five need ten. */
enum { FMA_CHAINS = 12 };

/* Otherwise gcc XORs loads with one another first, in half as many instructions again. */
#define KEEP_XORS_APART(checksum) __asm__("" : "+x"(checksum))

static ALWAYS_INLINE simd_f32 fma_step(simd_f32 chain, simd_f32 one) {
    return simd_fma(chain, one, one);
}

static ALWAYS_INLINE void store_past_cache(void *target, simd_f32 value) {
    _mm256_stream_ps(target, value);
}

static ALWAYS_INLINE void finish_stores_past_cache(void) {
    _mm_sfence();
}

#include "ops/memory/kernels.h"

uint32_t probe_kernel_avx2(const probe_slice *slice, probe_style style, int64_t launches) {
    return run_slice(slice, style, launches);
}
