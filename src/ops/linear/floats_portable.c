#include "ops/linear/portable.h"

#include "ops/linear/floats.h"

const linear_kernels linear_floats_portable = FLOAT_KERNELS(matmul_f32_portable);
