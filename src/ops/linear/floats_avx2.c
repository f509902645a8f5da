#include "ops/linear/avx2.h"

#include "ops/linear/floats.h"

const linear_kernels linear_floats_avx2 = FLOAT_KERNELS(matmul_f32_avx2);
