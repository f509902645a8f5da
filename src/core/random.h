/* Seeded random numbers (SplitMix64) for inputs of benchmarks and tests. */
#pragma once

#include <stdint.h>

#define GOLDEN_RATIO_64 UINT64_C(0x9e3779b97f4a7c15)

/* A bijection in which every input bit reaches every output bit. */
static inline uint64_t mix64(uint64_t value) {
    value = (value ^ value >> 30) * UINT64_C(0xbf58476d1ce4e5b9);
    value = (value ^ value >> 27) * UINT64_C(0x94d049bb133111eb);
    return value ^ value >> 31;
}

static inline uint64_t random_next(uint64_t *state) {
    *state += GOLDEN_RATIO_64;
    return mix64(*state);
}

/* From 0 to bound - 1. */
static inline int64_t random_below(uint64_t *state, int64_t bound) {
    return (int64_t)((__uint128_t)random_next(state) * (uint64_t)bound >> 64);
}

/* In [low, high). */
static inline float random_between(uint64_t *state, float low, float high) {
    return low + (high - low) * ((float)(int32_t)(random_next(state) >> 40) * 0x1p-24F);
}
