#include "ops/embedding/variants.h"

static const embedding_variant variants[] = {
#if defined(__x86_64__)
    {{"avx512", DEVICE_CPU, CPU_AVX512}, embedding_pool_avx512, true, embedding_quantize_avx512},
    {{"avx512-noprefetch", DEVICE_CPU, CPU_AVX512}, embedding_pool_avx512, false, embedding_quantize_avx512},
    {{"avx2", DEVICE_CPU, CPU_AVX2}, embedding_pool_avx2, true, embedding_quantize_avx2},
    {{"avx2-noprefetch", DEVICE_CPU, CPU_AVX2}, embedding_pool_avx2, false, embedding_quantize_avx2},
#elif defined(__aarch64__)
    {{"neon", DEVICE_CPU, CPU_NEON}, embedding_pool_neon, true, embedding_quantize_neon},
    {{"neon-noprefetch", DEVICE_CPU, CPU_NEON}, embedding_pool_neon, false, embedding_quantize_neon},
#endif
    {{"portable", DEVICE_CPU, CPU_ANY}, embedding_pool_portable, true, embedding_quantize_portable},
    {{"portable-noprefetch", DEVICE_CPU, CPU_ANY},
     embedding_pool_portable,
     false,
     embedding_quantize_portable},
    {{"reference", DEVICE_HOST, CPU_ANY}, embedding_pool_reference, false, embedding_quantize_reference},
    {{"gpu", DEVICE_GPU, CPU_ANY}},
};

const variant_table embedding_variants = VARIANT_TABLE("embedding lookup", variants);

const char *ridge_embedding_variant_name(const ridge_context *context, int64_t index) {
    return variant_name_at(&embedding_variants, context_kind(context), index);
}
