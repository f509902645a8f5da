/* What the matrix multiply's entry point asks of a variant. */
#pragma once

#include "device/context.h"
#include "ops/matmul/kernels.h"

#include <ridge/matmul.h>

/* A variant has one of `kernels` and `multiply`. Either gets a problem that is valid, with:
 *   - m, n and batch_count of at least 1, and the leading dimensions filled in;
 *   - the device's own addresses;
 *   - k and alpha both 0 if either was, and then `a` and `b` are valid addresses that must not be read;
 *   - a packed B described by b, ldb and transpose_b. `packed_b` stays set only if `b` is in panels. */
typedef struct {
    variant_header header;
    const matmul_kernels *kernels;
    ridge_status (*multiply)(ridge_context *context, const ridge_matmul_problem *problem);
} matmul_variant;

extern const variant_table matmul_variants;

ridge_status matmul_on_cpu(ridge_context *context, const matmul_kernels *kernels,
                           const ridge_matmul_problem *problem);
ridge_status matmul_reference(ridge_context *context, const ridge_matmul_problem *problem);
ridge_status matmul_pipelined(ridge_context *context, const ridge_matmul_problem *problem);
ridge_status matmul_tiled(ridge_context *context, const ridge_matmul_problem *problem);
ridge_status matmul_naive(ridge_context *context, const ridge_matmul_problem *problem);
ridge_status matmul_packed_textures(ridge_context *context, const ridge_matmul_problem *problem);
ridge_status matmul_unpacked_textures(ridge_context *context, const ridge_matmul_problem *problem);

/* Queues a copy of op(B), from a device address, into rows of `width` floats. */
ridge_status matmul_pack_on_gpu(ridge_context *context, const ridge_matmul_problem *problem, float *packed,
                                int64_t width);
