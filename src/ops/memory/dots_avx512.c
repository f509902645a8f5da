#include "core/simd/avx512.h"
#include "ops/memory/variants.h"

#ifndef RIDGE_EMULATE_AVX512

/* Zen 5's two units for bfloat16 have a latency of six. */
enum { FMA_CHAINS = 24 };

/* In assembly, so that no product is taken out of the loop. */
static ALWAYS_INLINE simd_f32 dot_step(probe_style style, simd_f32 chain, simd_f32 factors) {
    simd_f32 products;
    if (style == STYLE_BYTE_PAIRS) {
        __asm__ volatile("vpmaddubsw %2, %2, %1; vpaddw %1, %0, %0"
                         : "+v"(chain), "=&v"(products)
                         : "v"(factors));
    } else if (style == STYLE_BYTE_DOTS) {
        __asm__ volatile("vpdpbusd %1, %1, %0" : "+v"(chain) : "v"(factors));
    } else {
        __asm__ volatile("vdpbf16ps %1, %1, %0" : "+v"(chain) : "v"(factors));
    }
    return chain;
}

#include "ops/memory/dots.h"

uint32_t probe_dots_avx512(const probe_slice *slice, probe_style style, int64_t launches) {
    return style == STYLE_BYTE_PAIRS  ? count_by_dots(STYLE_BYTE_PAIRS, launches)
           : style == STYLE_BYTE_DOTS ? count_by_dots(STYLE_BYTE_DOTS, launches)
                                      : count_by_dots(STYLE_BFLOAT_DOTS, launches);
}

#endif
