#include "ops/memory/variants.h"

static const probe_variant variants[] = {
#if defined(__x86_64__)
    {{"avx512", DEVICE_CPU, CPU_AVX512}, STYLE_PLAIN, probe_kernel_avx512},
    {{"avx512-interleaved", DEVICE_CPU, CPU_AVX512}, STYLE_INTERLEAVED, probe_kernel_avx512},
    {{"avx512-stream", DEVICE_CPU, CPU_AVX512}, STYLE_STREAM, probe_kernel_avx512},
    {{"avx2", DEVICE_CPU, CPU_AVX2}, STYLE_PLAIN, probe_kernel_avx2},
    {{"avx2-interleaved", DEVICE_CPU, CPU_AVX2}, STYLE_INTERLEAVED, probe_kernel_avx2},
    {{"avx2-stream", DEVICE_CPU, CPU_AVX2}, STYLE_STREAM, probe_kernel_avx2},
#ifndef RIDGE_EMULATE_AVX512
    {{"avx512bf16", DEVICE_CPU, CPU_AVX512_BF16}, STYLE_BFLOAT_DOTS, probe_dots_avx512},
    {{"avx512vnni", DEVICE_CPU, CPU_AVX512_VNNI}, STYLE_BYTE_DOTS, probe_dots_avx512},
    {{"avx512", DEVICE_CPU, CPU_AVX512}, STYLE_BYTE_PAIRS, probe_dots_avx512},
#endif
    {{"avx2vnni", DEVICE_CPU, CPU_AVX2_VNNI}, STYLE_BYTE_DOTS, probe_dots_avx2},
    {{"avx2", DEVICE_CPU, CPU_AVX2}, STYLE_BYTE_PAIRS, probe_dots_avx2},
#elif defined(__aarch64__)
    {{"neondot", DEVICE_CPU, CPU_NEON_DOT}, STYLE_BYTE_DOTS, probe_dots_neon},
    {{"neon", DEVICE_CPU, CPU_NEON}, STYLE_PLAIN, probe_kernel_neon},
    {{"neon-interleaved", DEVICE_CPU, CPU_NEON}, STYLE_INTERLEAVED, probe_kernel_neon},
#endif
    {{"portable", DEVICE_CPU, CPU_ANY}, STYLE_PLAIN, probe_kernel_portable},
    {{"libc", DEVICE_CPU, CPU_ANY}, STYLE_SYSTEM, probe_kernel_libc},
    {{"reference", DEVICE_HOST, CPU_ANY}, STYLE_PLAIN, probe_kernel_reference},
    {{"kernel", DEVICE_GPU, CPU_ANY}, STYLE_PLAIN, NULL},
    {{"driver", DEVICE_GPU, CPU_ANY}, STYLE_SYSTEM, NULL},
    {{"pinned", DEVICE_GPU, CPU_ANY}, STYLE_PINNED, NULL},
    {{"pageable", DEVICE_GPU, CPU_ANY}, STYLE_PAGEABLE, NULL},
};

static const variant_table table = VARIANT_TABLE("the memory probe", variants);

static ridge_dtype dtype_of(probe_style style) {
    return style == STYLE_BYTE_PAIRS || style == STYLE_BYTE_DOTS ? RIDGE_INT8
           : style == STYLE_BFLOAT_DOTS                          ? RIDGE_BFLOAT16
                                                                 : RIDGE_FLOAT32;
}

static bool can_run(const probe_variant *variant, const ridge_probe_options *options) {
    if (dtype_of(variant->style) != RIDGE_FLOAT32 || options->dtype != RIDGE_FLOAT32) {
        return dtype_of(variant->style) == options->dtype;
    }
    bool widest_in_order = moves_elements(options->test) && !options->random && options->element_bytes == 0;
    bool stores = widest_in_order && options->test != RIDGE_PROBE_READ;
    switch (variant->style) {
    case STYLE_PLAIN:
        /* A chase is the same in every instruction set. */
        return options->test == RIDGE_PROBE_CHASE ? variant->header.devices != DEVICE_CPU
                                                  : !is_transfer(options->test);
    case STYLE_INTERLEAVED:
        return widest_in_order;
    case STYLE_STREAM:
        return stores;
    case STYLE_SYSTEM:
        /* The device contract copies and fills on one stream. */
        return stores && (variant->kernel || options->mode == RIDGE_PROBE_SEQUENTIAL);
    default:
        return is_transfer(options->test);
    }
}

const probe_variant *probe_variant_at(device_kind device, const ridge_probe_options *options, int64_t index) {
    for (int64_t row = 0;; row++) {
        const probe_variant *variant = variant_at(&table, device, row);
        if (!variant || (can_run(variant, options) && index-- == 0)) {
            return variant;
        }
    }
}
