#include "core/simd/neon.h"

/* Four units with a latency of four need sixteen. */
enum { FMA_CHAINS = 24 };

/* FMLA overwrites its addend. */
static ALWAYS_INLINE simd_f32 fma_step(simd_f32 chain, simd_f32 one) {
    return simd_fma(one, one, chain);
}

/* ARM cores notice a run of whole-line stores and bypass the cache by themselves. */
static ALWAYS_INLINE void store_past_cache(void *target, simd_f32 value) {
    simd_store(target, value);
}

static ALWAYS_INLINE void finish_stores_past_cache(void) {
}

#include "ops/memory/kernels.h"

uint32_t probe_kernel_neon(const probe_slice *slice, probe_style style, int64_t launches) {
    return run_slice(slice, style, launches);
}
