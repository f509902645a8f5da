#include "core/cpu.h"

#include <cpuinfo.h>
#include <pthread.h>
#include <stdio.h>
#include <unistd.h>

#if defined(__x86_64__)
#include <cpuid.h>
enum { AVX_VNNI_BIT = 1 << 4 };
#else
#include <sys/auxv.h>
#endif

static cpu_description description = {
    .model = "unknown processor",
    /* Typical sizes, for processors that report none. They set a matmul's blocks, and so the order of its
     * sums. */
    .l1_bytes = 32 << 10,
    .l2_bytes = 512 << 10,
    .l3_bytes = 512 << 10,
    .l3_total_bytes = 512 << 10,
};

/* Asked of the compiler's runtime, which needs no /proc or /sys. */
static void detect_features(void) {
    description.has[CPU_ANY] = true;
#if defined(__x86_64__)
    description.is_intel = __builtin_cpu_is("intel");
    description.is_amd = __builtin_cpu_is("amd");
    /* Every processor with AVX2 and FMA also has F16C. */
    description.has[CPU_AVX2] = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma") &&
                                __builtin_cpu_supports("bmi2") && __builtin_cpu_supports("popcnt");
#ifdef RIDGE_EMULATE_AVX512
    description.has[CPU_AVX512] = description.has[CPU_AVX512_VNNI] = description.has[CPU_AVX512_BF16] =
        description.has[CPU_AVX2];
#else
    description.has[CPU_AVX512] = description.has[CPU_AVX2] && __builtin_cpu_supports("avx512f") &&
                                  __builtin_cpu_supports("avx512bw") && __builtin_cpu_supports("avx512dq") &&
                                  __builtin_cpu_supports("avx512vl");
    description.has[CPU_AVX512_VNNI] = description.has[CPU_AVX512] && __builtin_cpu_supports("avx512vnni");
    description.has[CPU_AVX512_BF16] =
        description.has[CPU_AVX512_VNNI] && __builtin_cpu_supports("avx512bf16");
#endif
    /* Clang 14's runtime does not know AVX-VNNI. */
    unsigned features = 0, unused = 0;
    __get_cpuid_count(7, 1, &features, &unused, &unused, &unused);
    description.has[CPU_AVX2_VNNI] = description.has[CPU_AVX2] && (features & AVX_VNNI_BIT);
#elif defined(__aarch64__)
    description.has[CPU_NEON] = true;
    description.has[CPU_NEON_DOT] = getauxval(AT_HWCAP) & HWCAP_ASIMDDP;
#endif
}

static int64_t cache_size(const struct cpuinfo_cache *cache, int64_t otherwise) {
    return cache && cache->size ? cache->size : otherwise;
}

static void describe(void) {
    detect_features();
    description.cores = (int32_t)sysconf(_SC_NPROCESSORS_ONLN);
    if (!cpuinfo_initialize()) {
        return;
    }
    if (cpuinfo_get_package(0)->name[0]) {
        snprintf(description.model, sizeof description.model, "%s", cpuinfo_get_package(0)->name);
    }
    description.cores = (int32_t)cpuinfo_get_cores_count();
    description.l1_bytes = cache_size(cpuinfo_get_l1d_cache(0), description.l1_bytes);
    description.l2_bytes = cache_size(cpuinfo_get_l2_cache(0), description.l2_bytes);
    description.l3_bytes = cache_size(cpuinfo_get_l3_cache(0), description.l2_bytes);
    uint32_t last_level_count =
        cpuinfo_get_l3_caches_count() ? cpuinfo_get_l3_caches_count() : cpuinfo_get_l2_caches_count();
    description.l3_total_bytes = description.l3_bytes * max_i64(last_level_count, 1);
}

const cpu_description *cpu_describe(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe);
    return &description;
}
