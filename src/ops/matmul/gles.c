/* Draws the shaders of matmul_gles.glsl. A product is cut into pieces that fit any driver's textures, which
 * also keeps each loop far below the count at which llvmpipe stops it. */
#include "ops/matmul/variants.h"

#include "core/half.h"
#include "core/status.h"
#include "device/textures.h"

#include <stdio.h>
#include <string.h>

extern const char matmul_gles_glsl[];

enum { PIECE_SIDE = PORTABLE_TEXTURE_SIDE };

typedef enum { UNPACKED_PRODUCT, PACK, PACKED_PRODUCT, UNPACK } shader_stage;

/* Draws a new texture from `inputs`. */
static ridge_status run_stage(device *gpu, const matmul_product *piece, shader_stage stage,
                              const texture inputs[MAX_DRAW_INPUTS], int64_t rows, int64_t columns,
                              texture *output) {
    bool is_product = stage == UNPACKED_PRODUCT || stage == PACKED_PRODUCT;
    bool packs = stage == PACK || stage == PACKED_PRODUCT;
    const uint32_t numbers[][2] = {{(uint32_t)piece->k},
                                   {float_bits((float)piece->alpha), float_bits((float)piece->beta)}};
    shader_draw draw = {.numbers = numbers, .number_count = COUNT_OF(numbers)};
    memcpy(draw.inputs, inputs, sizeof draw.inputs);
    char defines[64];
    snprintf(defines, sizeof defines, "-DSTAGE=%d -DTRANSPOSE_A=%d -DTRANSPOSE_B=%d", stage,
             is_product && piece->transpose_a, is_product && piece->transpose_b);
    TRY(device_kernel(gpu, matmul_gles_glsl, defines, "matmul", &draw.program));
    TRY(gpu->backend->textures->create(gpu, packs ? TEXELS_RGBA32F : TEXELS_R32F,
                                       divide_up(columns, 1 + packs), divide_up(rows, 1 + packs), output));
    draw.outputs[0] = *output;
    return gpu->backend->textures->draw(gpu, &draw);
}

static ridge_status load_matrix(device *gpu, const void *data, stored_matrices stored, texture *loaded) {
    TRY(gpu->backend->textures->create(gpu, TEXELS_R32F, stored.columns, stored.rows, loaded));
    return gpu->backend->textures->load(gpu, *loaded, data, stored.leading);
}

static ridge_status multiply_piece(device *gpu, const matmul_product *piece, bool packed) {
    texture inputs[MAX_DRAW_INPUTS] = {0}; /* A, B and C. */
    texture result;
    TRY(piece->k > 0 ? load_matrix(gpu, piece->a, stored_a(piece), &inputs[0]) : RIDGE_OK);
    TRY(piece->k > 0 ? load_matrix(gpu, piece->b, stored_b(piece), &inputs[1]) : RIDGE_OK);
    TRY(piece->beta != 0 ? load_matrix(gpu, piece->c, stored_c(piece), &inputs[2]) : RIDGE_OK);
    for (int i = 0; i < 2 && packed && piece->k > 0; i++) {
        const texture plain[MAX_DRAW_INPUTS] = {inputs[i]};
        TRY(run_stage(gpu, piece, PACK, plain, plain->height, plain->width, &inputs[i]));
    }
    TRY(packed ? run_stage(gpu, piece, PACKED_PRODUCT, inputs, piece->m, piece->n, &inputs[0]) : RIDGE_OK);
    TRY(run_stage(gpu, piece, packed ? UNPACK : UNPACKED_PRODUCT, inputs, piece->m, piece->n, &result));
    return gpu->backend->textures->store(gpu, result, all_rows(result), piece->c, piece->ldc);
}

/* Pieces after the first along k add to what that left in C. */
static matmul_product piece_of(const matmul_product *whole, int64_t batch, int64_t row, int64_t column,
                               int64_t step) {
    matmul_product piece = *whole;
    piece.m = min_i64(whole->m - row, PIECE_SIDE);
    piece.n = min_i64(whole->n - column, PIECE_SIDE);
    piece.k = min_i64(whole->k - step, PIECE_SIDE);
    piece.a += bytes_in(whole, batch * whole->stride_a +
                                   (whole->transpose_a ? step * whole->lda + row : row * whole->lda + step));
    piece.b += bytes_in(whole, batch * whole->stride_b + (whole->transpose_b ? column * whole->ldb + step
                                                                             : step * whole->ldb + column));
    piece.c += bytes_in(whole, batch * whole->stride_c + row * whole->ldc + column);
    piece.beta = step == 0 ? whole->beta : 1;
    return piece;
}

static ridge_status multiply_along_k(ridge_context *context, const matmul_product *product, bool packed,
                                     int64_t batch, int64_t row, int64_t column) {
    device *gpu = context->device;
    for (int64_t step = 0; step < max_i64(product->k, 1); step += PIECE_SIDE) {
        matmul_product piece = piece_of(product, batch, row, column, step);
        TRY(check_cancelled(&context->pool));
        TRY(gpu->backend->textures->begin(gpu));
        ridge_status status = multiply_piece(gpu, &piece, packed);
        gpu->backend->textures->end(gpu);
        TRY(status);
    }
    return RIDGE_OK;
}

static ridge_status multiply(ridge_context *context, const matmul_product *product, bool packed) {
    for (int64_t batch = 0; batch < product->batch_count; batch++) {
        for (int64_t row = 0; row < product->m; row += PIECE_SIDE) {
            for (int64_t column = 0; column < product->n; column += PIECE_SIDE) {
                TRY(multiply_along_k(context, product, packed, batch, row, column));
            }
        }
    }
    return RIDGE_OK;
}

ridge_status matmul_packed_textures(ridge_context *context, const matmul_product *product) {
    return multiply(context, product, true);
}

ridge_status matmul_unpacked_textures(ridge_context *context, const matmul_product *product) {
    return multiply(context, product, false);
}
