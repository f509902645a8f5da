#include "ops/linear/avx512.h"

/* The permute reads only the four low bits of a lane, so it both masks and converts. */
#define unpack_int4(words, lowest_bit)                                                                       \
    _mm512_permutexvar_ps((__m512i)((words) >> (lowest_bit)),                                                \
                          _mm512_setr_ps(0, 1, 2, 3, 4, 5, 6, 7, -8, -7, -6, -5, -4, -3, -2, -1))

#include "ops/linear/floats.h"

const linear_kernels linear_floats_avx512 = FLOAT_KERNELS(matmul_f32_avx512);
