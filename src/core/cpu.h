/* What this processor can do. */
#pragma once

#include "core/base.h"

typedef enum {
    CPU_ANY,
    CPU_AVX2,   /* With FMA, F16C, BMI2 and POPCNT. */
    CPU_AVX512, /* F, BW, DQ and VL, on top of CPU_AVX2. */
    CPU_AVX2_VNNI,
    CPU_AVX512_VNNI,
    CPU_AVX512_BF16, /* On top of CPU_AVX512_VNNI. */
    CPU_NEON,
    CPU_NEON_DOT,
    CPU_FEATURE_COUNT
} cpu_feature;

typedef struct {
    char model[64];
    int32_t cores; /* Physical ones, whatever the affinity mask. */
    /* Data caches, as one core sees them. Where a level is absent it repeats the one below. */
    int64_t l1_bytes, l2_bytes, l3_bytes;
    int64_t l3_total_bytes; /* Over all the last-level caches. */
    bool has[CPU_FEATURE_COUNT];
    bool is_intel, is_amd; /* For tuning. */
} cpu_description;

const cpu_description *cpu_describe(void);

static inline bool cpu_has(cpu_feature feature) {
    return cpu_describe()->has[feature];
}
