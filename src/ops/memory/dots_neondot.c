#include "core/simd/neon.h"
#include "ops/memory/variants.h"

enum { FMA_CHAINS = 24 };

/* In assembly, so that equal chains are not merged. */
static ALWAYS_INLINE simd_f32 dot_step(probe_style style, simd_f32 chain, simd_f32 factors) {
    __asm__ volatile("sdot %0.4s, %1.16b, %1.16b" : "+w"(chain) : "w"(factors));
    return chain;
}

#include "ops/memory/dots.h"

uint32_t probe_dots_neon(const probe_slice *slice, probe_style style, int64_t launches) {
    return count_by_dots(STYLE_BYTE_DOTS, launches);
}
