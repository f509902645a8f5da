/* Builds the kernels for one type and instruction set (lanes.h), and gives their configuration. */
#pragma once

#include "ops/matmul/lanes.h"

#include "ops/matmul/strips.h"
#include "ops/matmul/transpose.h"
#include "ops/matmul/vectors.h"

#define MATMUL_KERNELS                                                                                       \
    {                                                                                                        \
        sizeof(real), LINE_ELEMENTS, SIMD_LANES, PANEL_WIDTH, multiply_strips, multiply_panels,              \
            multiply_row, multiply_packed_row, multiply_dots, transpose                                      \
    }
