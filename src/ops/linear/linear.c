/* The entry point of a call: checks the problem, and hands it to the layer's variant. */
#include "ops/linear/layer.h"

/* `name` is "x" or "y". Fills in the stride. */
static ridge_status check_rows(const char *name, const void *data, ridge_dtype dtype, int64_t m,
                               int64_t columns, int64_t *stride) {
    *stride = *stride ? *stride : columns;
    int64_t elements = 0;
    if (*stride < columns) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "%s_stride is %" PRId64 ", less than the %" PRId64 " elements of a row", name, *stride,
                    columns);
    }
    if (!checked_multiply(max_i64(m, 1), *stride, &elements) || elements > INT64_MAX / 16) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s is too large: %" PRId64 " rows, %" PRId64 " elements apart",
                    name, m, *stride);
    }
    if ((uintptr_t)data & (uintptr_t)(float_size(dtype) - 1)) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s is not aligned for %s", name, dtype_name(dtype));
    }
    return m && columns ? require(data, name) : RIDGE_OK;
}

static ridge_status check_apart(const ridge_linear_options *form, const ridge_linear_problem *problem) {
    const uintptr_t x = (uintptr_t)problem->x, y = (uintptr_t)problem->y;
    if (x + (uintptr_t)(problem->m * problem->x_stride * float_size(problem->x_dtype)) <= y ||
        y + (uintptr_t)(problem->m * problem->y_stride * float_size(problem->y_dtype)) <= x) {
        return RIDGE_OK; /* Most arrays are plainly apart, and need no views. */
    }
    const tensor input = view_of_rows(problem->x, problem->x_dtype, problem->m, form->k, problem->x_stride);
    const tensor output = view_of_rows(problem->y, problem->y_dtype, problem->m, form->n, problem->y_stride);
    return tensors_overlap(&input, &output)
               ? fail(RIDGE_INVALID_ARGUMENT, "y overlaps x; a layer cannot work in place")
               : RIDGE_OK;
}

static ridge_status check_problem(const ridge_linear_options *form, ridge_linear_problem *problem) {
    TRY(require_count(problem->m, "m"));
    TRY(require_float_type(problem->x_dtype, "x_dtype"));
    TRY(require_float_type(problem->y_dtype, "y_dtype"));
    TRY(check_rows("x", problem->x, problem->x_dtype, problem->m, form->k, &problem->x_stride));
    TRY(check_rows("y", problem->y, problem->y_dtype, problem->m, form->n, &problem->y_stride));
    if (form->k == 0) { /* Variants still work out addresses in x. */
        problem->x = problem->y;
        problem->x_stride = 0;
        return RIDGE_OK;
    }
    return check_apart(form, problem);
}

ridge_status ridge_linear(ridge_context *context, const ridge_linear_layer *layer,
                          const ridge_linear_problem *problem) {
    TRY(require(layer, "layer"));
    ridge_context local;
    context = context_or_local(context, &local);
    ridge_linear_problem checked = RIDGE_LINEAR_PROBLEM_INIT;
    TRY(adopt_struct(&checked, sizeof checked, problem, "problem"));
    TRY(check_problem(&layer->form, &checked));
    if (context->device->memory_domain != layer->device->memory_domain) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "the layer was made by a context on %s, and this context on %s cannot reach it",
                    layer->device->info.name, context->device->info.name);
    }
    if (checked.m == 0 || layer->form.n == 0) {
        return RIDGE_OK;
    }
    return (layer->kernels ? linear_on_cpu : layer->variant->multiply)(context, layer, &checked);
}
