/* Float16 to float32 in bulk, by the processor's own instructions where it has them. */
#pragma once

#include "core/base.h"

/* `halves` need not be aligned. */
void widen_halves(const uint8_t *halves, int64_t count, float *floats);

/* These two convert whole vectors only, and return how many values that was. */
int64_t widen_halves_avx2(const uint8_t *halves, int64_t count, float *floats);
int64_t widen_halves_neon(const uint8_t *halves, int64_t count, float *floats);
