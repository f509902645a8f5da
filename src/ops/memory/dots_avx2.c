#include "core/simd/avx2.h"
#include "ops/memory/variants.h"

enum { FMA_CHAINS = 12 };

/* In assembly, so that no product is taken out of the loop. */
static ALWAYS_INLINE simd_f32 dot_step(probe_style style, simd_f32 chain, simd_f32 factors) {
    simd_f32 products;
    if (style == STYLE_BYTE_PAIRS) {
        __asm__ volatile("vpmaddubsw %2, %2, %1; vpaddw %1, %0, %0"
                         : "+x"(chain), "=&x"(products)
                         : "x"(factors));
    } else {
        __asm__ volatile("%{vex%} vpdpbusd %1, %1, %0" : "+x"(chain) : "x"(factors));
    }
    return chain;
}

#include "ops/memory/dots.h"

uint32_t probe_dots_avx2(const probe_slice *slice, probe_style style, int64_t launches) {
    return style == STYLE_BYTE_PAIRS ? count_by_dots(STYLE_BYTE_PAIRS, launches)
                                     : count_by_dots(STYLE_BYTE_DOTS, launches);
}
