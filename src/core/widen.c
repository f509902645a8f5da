#include "core/widen.h"

#include "core/cpu.h"
#include "core/half.h"

void widen_halves(const uint8_t *halves, int64_t count, float *floats) {
#if defined(__x86_64__)
    int64_t done = cpu_has(CPU_AVX2) ? widen_halves_avx2(halves, count, floats) : 0;
#else
    int64_t done = widen_halves_neon(halves, count, floats);
#endif
    for (; done < count; done++) {
        floats[done] = load_half(halves + 2 * done);
    }
}
