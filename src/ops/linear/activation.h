/* The activations that need more than a maximum, to within a few units in the last place. NaN stays NaN.
 * Include after `multiply_add`. */
#pragma once

#include "core/simd/elements.h"

#include <math.h>
#include <ridge/linear.h>

static ALWAYS_INLINE simd_f32 polynomial(simd_f32 x, const float *lowest_first, int count) {
    simd_f32 sum = simd_broadcast(lowest_first[count - 1]);
    UNROLL
    for (int i = count - 2; i >= 0; i--) {
        sum = multiply_add(sum, x, simd_broadcast(lowest_first[i]));
    }
    return sum;
}

/* e^x, for an x that is not positive. Below about 1e-38 it is exactly 0. */
static ALWAYS_INLINE simd_f32 decay(simd_f32 x) {
    /* A minimax fit of e^r, for |r| up to ln(2) / 2. */
    static const float series[] = {1, 1, 0.5F, 0.166665773F, 0.0416668534F, 0.00836315033F, 0.00139012949F};
    /* Adding this rounds to a whole number, and leaves that in the low bits with an exponent's bias. */
    const float rounder = 0x1.8p23F + 127;
    x = simd_max(simd_broadcast(-88), x);
    const simd_f32 biased = multiply_add(x, simd_broadcast((float)M_LOG2E), simd_broadcast(rounder));
    const simd_f32 halvings = biased - rounder;
    simd_f32 rest = multiply_add(halvings, simd_broadcast(-0x1.62e4p-1F), x); /* ln(2), in two parts. */
    rest = multiply_add(halvings, simd_broadcast(-0x1.7f7d1cp-20F), rest);
    return polynomial(rest, series, COUNT_OF(series)) * (simd_f32)((simd_u32)biased << 23);
}

static ALWAYS_INLINE simd_f32 sigmoid(simd_f32 x) {
    const simd_f32 small = decay(-simd_absolute(x));
    return simd_select(x < 0, small, simd_broadcast(1)) / (small + 1);
}

/* The normal distribution's share below x. */
static ALWAYS_INLINE simd_f32 normal_below(simd_f32 x) {
    /* A minimax fit of the tail beyond |x|, over t e^(-x^2 / 2), with a relative error of 1.2e-7. */
    static const float series[] = {0.119625167F,   0.120816872F, 0.0995231803F, 0.129843055F,
                                   -0.0560952454F, 0.208963958F, -0.158713281F, 0.036036233F};
    const simd_f32 t = 1 / multiply_add(simd_absolute(x), simd_broadcast(0.3F), simd_broadcast(1));
    const simd_f32 tail = polynomial(t, series, COUNT_OF(series)) * (t * decay(x * -0.5F * x));
    return simd_select(x < 0, tail, 1 - tail);
}

static ALWAYS_INLINE simd_f32 activate(ridge_activation activation, simd_f32 x) {
    switch (activation) {
    case RIDGE_ACTIVATION_GELU:
        return x * normal_below(x);
    case RIDGE_ACTIVATION_SILU:
        return x * sigmoid(x);
    case RIDGE_ACTIVATION_SIGMOID:
        return sigmoid(x);
    default: /* The tile has done relu. */
        return x;
    }
}
