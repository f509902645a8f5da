#include "ops/repeat/variants.h"

static const repeat_variant variants[] = {
    {{"auto", DEVICE_CPU, CPU_ANY}, repeat_on_cpu, REPEAT_AUTO, NULL},
    {{"source", DEVICE_CPU, CPU_ANY}, repeat_on_cpu, REPEAT_BY_SOURCE, NULL},
    {{"output", DEVICE_CPU, CPU_ANY}, repeat_on_cpu, REPEAT_BY_OUTPUT, NULL},
    {{"broadcast", DEVICE_CPU, CPU_ANY}, repeat_on_cpu, REPEAT_BY_BROADCAST, NULL},
#if defined(__x86_64__)
    {{"avx512", DEVICE_CPU, CPU_AVX512}, repeat_on_cpu, REPEAT_AUTO, repeat_spread_avx512},
    {{"avx2", DEVICE_CPU, CPU_AVX2}, repeat_on_cpu, REPEAT_AUTO, repeat_spread_avx2},
#elif defined(__aarch64__)
    {{"neon", DEVICE_CPU, CPU_NEON}, repeat_on_cpu, REPEAT_AUTO, repeat_spread_neon},
#endif
    {{"portable", DEVICE_CPU, CPU_ANY}, repeat_on_cpu, REPEAT_AUTO, repeat_spread_portable},
    {{"auto", DEVICE_GPU, CPU_ANY}, repeat_on_gpu, REPEAT_AUTO, NULL},
    {{"source", DEVICE_GPU, CPU_ANY}, repeat_on_gpu, REPEAT_BY_SOURCE, NULL},
    {{"output", DEVICE_GPU, CPU_ANY}, repeat_on_gpu, REPEAT_BY_OUTPUT, NULL},
    {{"broadcast", DEVICE_GPU, CPU_ANY}, repeat_on_gpu, REPEAT_BY_BROADCAST, NULL},
    {{"reference", DEVICE_HOST, CPU_ANY}, repeat_reference, REPEAT_BY_OUTPUT, NULL},
};

const variant_table repeat_variants = VARIANT_TABLE("repeat", variants);

spread_kernel best_spread_kernel(void) {
    const repeat_variant *variant = variants;
    while (!variant->spread || !cpu_has(variant->header.requires)) {
        variant++;
    }
    return variant->spread;
}

const char *ridge_repeat_variant_name(const ridge_context *context, int64_t index) {
    return variant_name_at(&repeat_variants, context_kind(context), index);
}
