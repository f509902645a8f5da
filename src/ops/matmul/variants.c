#include "ops/matmul/variants.h"

#define FLOATS DTYPE_BIT(RIDGE_FLOAT32)
#define FLOATS_AND_DOUBLES (FLOATS | DTYPE_BIT(RIDGE_FLOAT64))
#define ON_CPU(set, feature)                                                                                 \
    {                                                                                                        \
        {#set, DEVICE_CPU, feature, FLOATS_AND_DOUBLES}, pack_for_kernels, .kernels = {                      \
            &matmul_f32_##set,                                                                               \
            &matmul_f64_##set                                                                                \
        }                                                                                                    \
    }

static const matmul_variant variants[] = {
#if defined(__x86_64__)
    ON_CPU(avx512, CPU_AVX512),
    ON_CPU(avx2, CPU_AVX2),
#elif defined(__aarch64__)
    ON_CPU(neon, CPU_NEON),
#endif
    ON_CPU(portable, CPU_ANY),
    {{"reference", DEVICE_HOST, CPU_ANY, FLOATS_AND_DOUBLES}, pack_without_gaps, matmul_reference},
    {{"tiled", DEVICE_GPU, CPU_ANY, FLOATS}, pack_for_gpu, matmul_tiled},
    /* Not the default, since it has never been timed on a GPU. */
    {{"pipelined", DEVICE_CUDA, CPU_ANY, FLOATS}, pack_for_gpu, matmul_pipelined},
    {{"naive", DEVICE_GPU, CPU_ANY, FLOATS_AND_DOUBLES}, pack_for_gpu, matmul_naive},
    {{"packed", DEVICE_GLES, CPU_ANY, FLOATS}, pack_for_shaders, matmul_packed_textures},
    {{"unpacked", DEVICE_GLES, CPU_ANY, FLOATS}, pack_for_shaders, matmul_unpacked_textures},
};

const variant_table matmul_variants = VARIANT_TABLE("matmul", variants);

const char *ridge_matmul_variant_name(const ridge_context *context, int64_t index) {
    return variant_name_at(&matmul_variants, context_kind(context), index);
}

bool ridge_matmul_supports(const ridge_context *context, const char *variant, ridge_dtype dtype) {
    return dtype_is_public(dtype) && variant_for(&matmul_variants, context_need(context, dtype, variant));
}
