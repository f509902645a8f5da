/* Launches linear.cl, on CUDA and OpenCL alike. */
#include "ops/linear/layer.h"

#include "device/staging.h"

#include <stdio.h>

extern const char linear_cl[];

enum { THREADS = 128, MAX_BLOCKS = 1 << 20 };

static ridge_status stage_and_launch(staging *stage, const ridge_linear_layer *layer,
                                     ridge_linear_problem problem) {
    const ridge_linear_options *form = &layer->form;
    device *gpu = stage->context->device;
    TRY(check_cancelled(&stage->context->pool));
    const tensor y = view_of_rows(problem.y, problem.y_dtype, problem.m, form->n, problem.y_stride);
    TRY(stage_input(stage, &problem.x,
                    ((problem.m - 1) * problem.x_stride + form->k) * float_size(problem.x_dtype)));
    TRY(stage_view(stage, &y, false, &problem.y));

    char defines[160];
    snprintf(defines, sizeof defines,
             "-DSTORAGE=%d -DQUANTIZES_X=%d -DACTIVATION=%d -DX_DTYPE=%d -DY_DTYPE=%d -DTHREADS=%d",
             form->storage, form->compute == RIDGE_INT8, form->activation, problem.x_dtype, problem.y_dtype,
             THREADS);
    const int64_t code_bytes = code_row_bytes(form), scale_count = scales_in_row(form);
    const kernel_argument arguments[] = {
        BUFFER_ARGUMENT(problem.x),       BUFFER_ARGUMENT(problem.y),       BUFFER_ARGUMENT(layer->codes),
        BUFFER_ARGUMENT(layer->scales),   BUFFER_ARGUMENT(layer->bias),     VALUE_ARGUMENT(problem.m),
        VALUE_ARGUMENT(form->n),          VALUE_ARGUMENT(form->k),          VALUE_ARGUMENT(form->group),
        VALUE_ARGUMENT(problem.x_stride), VALUE_ARGUMENT(problem.y_stride), VALUE_ARGUMENT(code_bytes),
        VALUE_ARGUMENT(scale_count),
    };
    kernel_launch launch = {.blocks = {min_i64(divide_up(problem.m * form->n, THREADS), MAX_BLOCKS)},
                            THREADS,
                            arguments,
                            COUNT_OF(arguments)};
    TRY(device_kernel(gpu, linear_cl, defines, "linear", &launch.kernel));
    return gpu->backend->launch(gpu, &launch);
}

ridge_status linear_on_gpu(ridge_context *context, const ridge_linear_layer *layer,
                           const ridge_linear_problem *problem) {
    staging stage = {context};
    return staging_finish(&stage, stage_and_launch(&stage, layer, *problem));
}
