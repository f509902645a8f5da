/* Float16 and bfloat16, in integer arithmetic, so that every processor gives the same bits. */
#pragma once

#include <stdbool.h>
#include <stdint.h>
#include <string.h>

static inline uint32_t float_bits(float value) {
    uint32_t bits;
    memcpy(&bits, &value, sizeof bits);
    return bits;
}

static inline float float_from_bits(uint32_t bits) {
    float value;
    memcpy(&value, &bits, sizeof value);
    return value;
}

static inline float float_from_bfloat16(uint16_t value) {
    return float_from_bits((uint32_t)value << 16);
}

/* Rounds to nearest, ties to even. */
static inline uint16_t bfloat16_from_float(float value) {
    const uint32_t bits = float_bits(value);
    const bool is_nan = (bits & 0x7fffffff) > 0x7f800000;
    return (uint16_t)((is_nan ? bits | 0x00400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

static inline float float_from_half(uint16_t half) {
    uint32_t sign = (uint32_t)(half & 0x8000) << 16;
    uint32_t magnitude = half & 0x7fff;
    if (magnitude >= 0x7c00) {
        return float_from_bits(sign | 0x7f800000 | magnitude << 13);
    }
    if (magnitude < 0x0400) {
        return float_from_bits(sign | float_bits((float)magnitude * 0x1p-24F));
    }
    return float_from_bits(sign | ((magnitude << 13) + ((127 - 15) << 23)));
}

/* Rounds to nearest, ties to even. */
static inline uint16_t half_from_float(float value) {
    uint32_t sign = float_bits(value) >> 16 & 0x8000;
    uint32_t magnitude = float_bits(value) & 0x7fffffff;
    if (magnitude > 0x7f800000) {
        return (uint16_t)(sign | 0x7e00);
    }
    if (magnitude >= float_bits(65520.0F)) {
        return (uint16_t)(sign | 0x7c00);
    }
    if (magnitude < float_bits(0x1p-14F)) {
        /* Floats near 0.5 are 2^-24 apart, as subnormal halves are, so this addition does the rounding. */
        return (uint16_t)(sign | (float_bits(float_from_bits(magnitude) + 0.5F) - float_bits(0.5F)));
    }
    uint32_t rounded = magnitude + 0x0fff + (magnitude >> 13 & 1);
    return (uint16_t)(sign | (rounded - ((127 - 15) << 23)) >> 13);
}

static inline uint16_t load_u16(const uint8_t *bytes) {
    uint16_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint32_t load_u32(const uint8_t *bytes) {
    uint32_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

static inline uint64_t load_u64(const uint8_t *bytes) {
    uint64_t value;
    memcpy(&value, bytes, sizeof value);
    return value;
}

/* The half at `bytes`, which need not be aligned. */
static inline float load_half(const uint8_t *bytes) {
    return float_from_half(load_u16(bytes));
}
