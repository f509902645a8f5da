#include "core/widen.h"

#include "core/simd/neon.h"

int64_t widen_halves_neon(const uint8_t *halves, int64_t count, float *floats) {
    int64_t done = 0;
    for (; done + SIMD_LANES <= count; done += SIMD_LANES) {
        simd_store(floats + done, simd_load_halves(halves + 2 * done));
    }
    return done;
}
