#include "ops/linear/avx512.h"

typedef __m512i integers;
#define INTRINSIC(name) _mm512_##name

#include "ops/linear/pairs.h"

const linear_kernels linear_bytes_avx512 = BYTE_KERNELS;
