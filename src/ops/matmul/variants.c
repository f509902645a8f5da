#include "ops/matmul/variants.h"

static const matmul_variant variants[] = {
#if defined(__x86_64__)
    {{"avx512", DEVICE_CPU, CPU_AVX512}, .kernels = &matmul_kernels_avx512},
    {{"avx2", DEVICE_CPU, CPU_AVX2}, .kernels = &matmul_kernels_avx2},
#elif defined(__aarch64__)
    {{"neon", DEVICE_CPU, CPU_NEON}, .kernels = &matmul_kernels_neon},
#endif
    {{"portable", DEVICE_CPU, CPU_ANY}, .kernels = &matmul_kernels_portable},
    {{"reference", DEVICE_HOST, CPU_ANY}, .multiply = matmul_reference},
    {{"tiled", DEVICE_GPU, CPU_ANY}, .multiply = matmul_tiled},
    /* It goes first once a GPU has shown that it is faster. */
    {{"pipelined", DEVICE_CUDA, CPU_ANY}, .multiply = matmul_pipelined},
    {{"naive", DEVICE_GPU, CPU_ANY}, .multiply = matmul_naive},
    {{"packed", DEVICE_GLES, CPU_ANY}, .multiply = matmul_packed_textures},
    {{"unpacked", DEVICE_GLES, CPU_ANY}, .multiply = matmul_unpacked_textures},
};

const variant_table matmul_variants = VARIANT_TABLE("matmul", variants);

const char *ridge_matmul_variant_name(const ridge_context *context, int64_t index) {
    return variant_name_at(&matmul_variants, context_kind(context), index);
}
