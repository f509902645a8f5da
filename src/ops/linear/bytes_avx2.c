#include "ops/linear/avx2.h"

typedef __m256i integers;
#define INTRINSIC(name) _mm256_##name

#include "ops/linear/pairs.h"

const linear_kernels linear_bytes_avx2 = BYTE_KERNELS;
