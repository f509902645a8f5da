#include "ops/linear/layer.h"

static const linear_variant variants[] = {
#if defined(__x86_64__)
    {{"avx512bf16", DEVICE_CPU, CPU_AVX512_BF16},
     &linear_floats_avx512,
     &linear_bytes_avx512vnni,
     &linear_bfloats_avx512bf16},
    {{"avx512vnni", DEVICE_CPU, CPU_AVX512_VNNI}, &linear_floats_avx512, &linear_bytes_avx512vnni},
    {{"avx512", DEVICE_CPU, CPU_AVX512}, &linear_floats_avx512, &linear_bytes_avx512},
    {{"avx2vnni", DEVICE_CPU, CPU_AVX2_VNNI}, &linear_floats_avx2, &linear_bytes_avx2vnni},
    {{"avx2", DEVICE_CPU, CPU_AVX2}, &linear_floats_avx2, &linear_bytes_avx2},
#elif defined(__aarch64__)
    {{"neondot", DEVICE_CPU, CPU_NEON_DOT}, &linear_floats_neon, &linear_bytes_neondot},
    {{"neon", DEVICE_CPU, CPU_NEON}, &linear_floats_neon, &linear_bytes_neon},
#endif
    {{"portable", DEVICE_CPU, CPU_ANY}, &linear_floats_portable, &linear_bytes_portable},
    {{"reference", DEVICE_HOST, CPU_ANY}, .multiply = linear_reference},
    {{"dots", DEVICE_GPU, CPU_ANY}, .multiply = linear_dots},
    {{"naive", DEVICE_GPU, CPU_ANY}, .multiply = linear_naive},
};

const variant_table linear_variants = VARIANT_TABLE("a linear layer", variants);

const char *ridge_linear_variant_name(const ridge_context *context, int64_t index) {
    return variant_name_at(&linear_variants, context_kind(context), index);
}
