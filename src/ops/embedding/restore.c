#include "ops/embedding/restore_kernel.h"

static const restore_variant variants[] = {
#if defined(__x86_64__)
    {{"avx2", DEVICE_CPU, CPU_AVX2}, dequantize_rows_avx2, add_errors_avx2},
#endif
    {{"portable", DEVICE_CPU, CPU_ANY}, dequantize_rows, add_errors},
};

const variant_table restore_variants = VARIANT_TABLE("dequantizing", variants);
