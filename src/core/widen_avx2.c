#include "core/widen.h"

#include "core/simd/avx2.h"

int64_t widen_halves_avx2(const uint8_t *halves, int64_t count, float *floats) {
    int64_t done = 0;
    for (; done + SIMD_LANES <= count; done += SIMD_LANES) {
        simd_store(floats + done, simd_load_halves(halves + 2 * done));
    }
    return done;
}
