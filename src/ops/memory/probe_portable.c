#include "core/simd/portable.h"

/* As many as sixteen registers hold. */
enum { FMA_CHAINS = 12 };

/* Not fused: where this is the best variant, the processor cannot fuse. */
static ALWAYS_INLINE simd_f32 fma_step(simd_f32 chain, simd_f32 one) {
    return simd_add(simd_multiply(chain, one), one);
}

/* C has no such store, so no variant asks for it. */
static ALWAYS_INLINE void store_past_cache(void *target, simd_f32 value) {
    simd_store(target, value);
}

static ALWAYS_INLINE void finish_stores_past_cache(void) {
}

#include "ops/memory/kernels.h"

uint32_t probe_kernel_portable(const probe_slice *slice, probe_style style, int64_t launches) {
    return run_slice(slice, style, launches);
}
