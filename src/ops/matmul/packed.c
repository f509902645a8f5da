/* A B that is laid out once for many calls. */
#include "ops/matmul/plan.h"
#include "ops/matmul/problem.h"

#include "core/status.h"
#include "device/staging.h"

#include <string.h>

static ridge_status allocate_rows(ridge_context *context, ridge_matmul_packed *packed, int64_t rows) {
    void *data = NULL;
    TRY(ridge_allocate(context, rows * packed->ldb * (int64_t)sizeof(float), &data));
    packed->data = data;
    return RIDGE_OK;
}

static void copy_rows(const float *from, int64_t from_stride, int64_t rows, int64_t columns, float *to,
                      int64_t to_stride) {
    for (int64_t row = 0; row < rows; row++) {
        memcpy(to + row * to_stride, from + row * from_stride, (size_t)columns * sizeof(float));
    }
}

static ridge_status pack_panels(ridge_context *context, const ridge_matmul_problem *problem,
                                ridge_matmul_packed *packed) {
    const matmul_kernels *kernels = packed->variant->kernels;
    int64_t width = panel_width_for(kernels, problem->n);
    packed->ldb = width;
    packed->in_panels = true;
    TRY(allocate_rows(context, packed, divide_up(problem->n, width) * problem->k));
    for (int64_t column = 0; column < problem->n; column += width) {
        int64_t columns = min_i64(width, problem->n - column);
        float *panel = packed->data + column * problem->k;
        if (problem->transpose_b) {
            kernels->transpose(problem->b + column * problem->ldb, problem->ldb, columns, problem->k, panel,
                               width);
        } else {
            copy_rows(problem->b + column, problem->ldb, problem->k, columns, panel, width);
        }
        TRY(check_cancelled(&context->pool));
    }
    return RIDGE_OK;
}

/* As it is, without the gaps between its rows. */
static ridge_status pack_plain(ridge_context *context, const ridge_matmul_problem *problem,
                               ridge_matmul_packed *packed) {
    stored_matrices b = stored_b(problem);
    packed->ldb = b.columns;
    packed->transposed = problem->transpose_b;
    TRY(allocate_rows(context, packed, b.rows));
    copy_rows(problem->b, b.leading, b.rows, b.columns, packed->data, packed->ldb);
    return RIDGE_OK;
}

static ridge_status pack_columns(ridge_context *context, const ridge_matmul_problem *problem,
                                 ridge_matmul_packed *packed) {
    if (problem->transpose_b) {
        return pack_plain(context, problem, packed);
    }
    packed->ldb = problem->k;
    packed->transposed = true;
    TRY(allocate_rows(context, packed, problem->n));
    packed->variant->kernels->transpose(problem->b, problem->ldb, problem->k, problem->n, packed->data,
                                        packed->ldb);
    return RIDGE_OK;
}

/* Row-major, with rows that GPUs can read 16 bytes at a time. Waits, so that any stream may use the result.
 */
static ridge_status pack_for_gpu(staging *stage, ridge_matmul_problem problem, ridge_matmul_packed *packed) {
    packed->ldb = round_up(problem.n, 4);
    TRY(allocate_rows(stage->context, packed, problem.k));
    TRY(stage_input(stage, (const void **)&problem.b, bytes_of(stored_b(&problem))));
    TRY(matmul_pack_on_gpu(stage->context, &problem, packed->data, packed->ldb));
    return packed->device->backend->wait(packed->device, NULL);
}

/* Shaders read any layout alike, so this is only a copy on the device. */
static ridge_status pack_for_shaders(ridge_context *context, const ridge_matmul_problem *problem,
                                     ridge_matmul_packed *packed) {
    const device_backend *backend = packed->device->backend;
    packed->ldb = problem->ldb;
    packed->transposed = problem->transpose_b;
    TRY(allocate_rows(context, packed, stored_b(problem).rows));
    return (context->pointers == RIDGE_POINTERS_HOST ? backend->upload : backend->copy)(
        packed->device, packed->data, problem->b, bytes_of(stored_b(problem)));
}

static ridge_status fill_packed(ridge_context *context, const ridge_matmul_problem *problem,
                                ridge_matmul_packed *packed) {
    const matmul_kernels *kernels = packed->variant->kernels;
    if (is_empty(stored_b(problem))) {
        return RIDGE_OK;
    }
    if (context_kind(context) == DEVICE_GLES) {
        return pack_for_shaders(context, problem, packed);
    }
    if (!device_is_host(context->device)) {
        staging stage = {context};
        return staging_finish(&stage, pack_for_gpu(&stage, *problem, packed));
    }
    if (!kernels) {
        return pack_plain(context, problem, packed);
    }
    return suits_dots(kernels, problem->n, problem->k) ? pack_columns(context, problem, packed)
                                                       : pack_panels(context, problem, packed);
}

ridge_status ridge_matmul_pack(ridge_context *context, const ridge_matmul_problem *problem,
                               ridge_matmul_packed **packed) {
    TRY(require(packed, "packed"));
    *packed = NULL;
    ridge_context local;
    context = context_or_local(context, &local);
    ridge_matmul_problem checked = RIDGE_MATMUL_PROBLEM_INIT;
    TRY(adopt_struct(&checked, sizeof checked, problem, "problem"));
    checked.batch_count = 1;
    checked.stride_b = 0;
    TRY(matmul_check_b(&checked));
    const matmul_variant *variant = variant_choose(&matmul_variants, context_kind(context), checked.variant);
    if (!variant) {
        return RIDGE_UNAVAILABLE;
    }
    ridge_matmul_packed *made = memory_allocate(sizeof *made);
    TRY(allocated(made));
    *made = (ridge_matmul_packed){
        .device = device_retain(context->device), .variant = variant, .k = checked.k, .n = checked.n};
    ridge_status status = fill_packed(context, &checked, made);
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
