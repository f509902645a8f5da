#include "ops/linear/neon.h"

#include "ops/linear/floats.h"

const linear_kernels linear_floats_neon = FLOAT_KERNELS(matmul_f32_neon);
