/* The most products of narrow types that a core can add up, in registers. Include after a core/simd header,
 * and after defining FMA_CHAINS and
 *
 *     simd_f32 dot_step(probe_style style, simd_f32 chain, simd_f32 factors)
 *
 * which adds to each lane the products of that lane's bytes, or bfloat16s, with themselves. */
#pragma once

#include "core/simd/elements.h"
#include "ops/memory/variants.h"

/* One of a lane's factors is 1 and the rest are 0, so each step counts one. */
static ALWAYS_INLINE uint32_t count_by_dots(probe_style style, int64_t launches) {
    const bool sums_floats = style == STYLE_BFLOAT_DOTS;
    static const volatile uint32_t unknown_one = 1;
    const simd_f32 factors =
        (simd_f32)((simd_u32){0} + unknown_one * (sums_floats ? bfloat16_from_float(1) : 1));
    uint32_t total = 0;
    for (int64_t launch = 0; launch < launches; launch++) {
        simd_f32 chains[FMA_CHAINS];
        UNROLL
        for (int chain = 0; chain < FMA_CHAINS; chain++) {
            chains[chain] = simd_broadcast(0);
        }
        for (int step = 0; step < HOST_FMA_COUNT / SIMD_LANES / FMA_CHAINS; step++) {
            UNROLL
            for (int chain = 0; chain < FMA_CHAINS; chain++) {
                chains[chain] = dot_step(style, chains[chain], factors);
            }
        }
        simd_f32 sum = simd_broadcast(0);
        UNROLL
        for (int chain = 0; chain < FMA_CHAINS; chain++) {
            sum += sums_floats ? chains[chain] : __builtin_convertvector((simd_i32)chains[chain], simd_f32);
        }
        total += (uint32_t)simd_reduce_add(sum);
    }
    return total;
}
