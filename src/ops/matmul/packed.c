/* A B that is laid out once for many calls. */
#include "ops/matmul/plan.h"

#include "core/status.h"
#include "device/staging.h"

#include <string.h>

static ridge_status allocate_rows(ridge_context *context, ridge_matmul_packed *packed, int64_t rows) {
    return ridge_allocate(context, rows * packed->ldb * dtype_size(packed->dtype), (void **)&packed->data);
}

static void copy_rows(const matmul_product *product, const uint8_t *from, int64_t rows, int64_t columns,
                      uint8_t *to, int64_t to_stride) {
    for (int64_t row = 0; row < rows; row++) {
        memcpy(to + bytes_in(product, row * to_stride), from + bytes_in(product, row * product->ldb),
               (size_t)bytes_in(product, columns));
    }
}

static ridge_status pack_panels(ridge_context *context, const matmul_product *product,
                                ridge_matmul_packed *packed) {
    const matmul_kernels *kernels = kernels_of(packed->variant, product->dtype);
    int64_t width = panel_width_for(kernels, product->n);
    packed->ldb = width;
    packed->in_panels = true;
    TRY(allocate_rows(context, packed, divide_up(product->n, width) * product->k));
    for (int64_t column = 0; column < product->n; column += width) {
        int64_t columns = min_i64(width, product->n - column);
        uint8_t *panel = packed->data + bytes_in(product, column * product->k);
        if (product->transpose_b) {
            kernels->transpose(product->b + bytes_in(product, column * product->ldb), product->ldb, columns,
                               product->k, panel, width);
        } else {
            copy_rows(product, product->b + bytes_in(product, column), product->k, columns, panel, width);
        }
        TRY(check_cancelled(&context->pool));
    }
    return RIDGE_OK;
}

ridge_status pack_without_gaps(ridge_context *context, const matmul_product *product,
                               ridge_matmul_packed *packed) {
    stored_matrices b = stored_b(product);
    packed->ldb = b.columns;
    packed->transposed = product->transpose_b;
    TRY(allocate_rows(context, packed, b.rows));
    copy_rows(product, product->b, b.rows, b.columns, packed->data, packed->ldb);
    return RIDGE_OK;
}

ridge_status pack_for_kernels(ridge_context *context, const matmul_product *product,
                              ridge_matmul_packed *packed) {
    const matmul_kernels *kernels = kernels_of(packed->variant, product->dtype);
    if (!suits_dots(kernels, product->n, product->k)) {
        return pack_panels(context, product, packed);
    }
    if (product->transpose_b) {
        return pack_without_gaps(context, product, packed);
    }
    packed->ldb = product->k;
    packed->transposed = true;
    TRY(allocate_rows(context, packed, product->n));
    kernels->transpose(product->b, product->ldb, product->k, product->n, packed->data, packed->ldb);
    return RIDGE_OK;
}

/* Row-major, with rows that GPUs can read 16 bytes at a time. Waits, so that any stream may use the result.
 */
static ridge_status stage_and_pack(staging *stage, matmul_product product, ridge_matmul_packed *packed) {
    packed->ldb = round_up(product.n, 4);
    TRY(allocate_rows(stage->context, packed, product.k));
    TRY(stage_input(stage, (const void **)&product.b, bytes_in(&product, span_of(stored_b(&product)))));
    TRY(matmul_pack_on_gpu(stage->context, &product, packed->data, packed->ldb));
    return packed->device->backend->wait(packed->device, NULL);
}

ridge_status pack_for_gpu(ridge_context *context, const matmul_product *product,
                          ridge_matmul_packed *packed) {
    staging stage = {context};
    return staging_finish(&stage, stage_and_pack(&stage, *product, packed));
}

/* Shaders read any layout alike, so this is only a copy on the device. */
ridge_status pack_for_shaders(ridge_context *context, const matmul_product *product,
                              ridge_matmul_packed *packed) {
    const device_backend *backend = packed->device->backend;
    packed->ldb = product->ldb;
    packed->transposed = product->transpose_b;
    TRY(allocate_rows(context, packed, stored_b(product).rows));
    return (context->pointers == RIDGE_POINTERS_HOST ? backend->upload : backend->copy)(
        packed->device, packed->data, product->b, bytes_in(product, span_of(stored_b(product))));
}

ridge_status ridge_matmul_pack(ridge_context *context, const ridge_matmul_problem *problem,
                               ridge_matmul_packed **packed) {
    TRY(require(packed, "packed"));
    *packed = NULL;
    ridge_context local;
    context = context_or_local(context, &local);
    matmul_product checked;
    TRY(adopt_problem(problem, &checked));
    checked.batch_count = 1;
    checked.stride_b = 0;
    TRY(matmul_check_b(&checked));
    const matmul_variant *variant =
        variant_for(&matmul_variants, context_need(context, checked.dtype, checked.variant));
    if (!variant) {
        return RIDGE_UNAVAILABLE;
    }
    ridge_matmul_packed *made = memory_allocate(sizeof *made);
    TRY(allocated(made));
    *made = (ridge_matmul_packed){.device = device_retain(context->device),
                                  .variant = variant,
                                  .dtype = checked.dtype,
                                  .k = checked.k,
                                  .n = checked.n};
    ridge_status status = is_empty(stored_b(&checked)) ? RIDGE_OK : variant->pack(context, &checked, made);
    if (status != RIDGE_OK) {
        ridge_matmul_packed_destroy(made);
        return status;
    }
    *packed = made;
    return RIDGE_OK;
}

void ridge_matmul_packed_destroy(ridge_matmul_packed *packed) {
    if (!packed) {
        return;
    }
    if (packed->data) {
        packed->device->backend->release(packed->device, packed->data);
    }
    device_drop(packed->device);
    memory_release(packed);
}
