/* The entry point of repeat: checks the problem, and hands it to a variant. */
#include "ops/repeat/variants.h"

#include "core/status.h"
#include "core/tensor.h"

#include <stdlib.h>

/* No machine has this much memory, and below it kernels can add a few sizes without overflow. */
static const int64_t byte_limit = INT64_MAX / 4;

static ridge_status check_list(const int64_t *values, int32_t length, const char *name) {
    if (length < 0 || length > RIDGE_REPEAT_MAX_RANK) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s has %d axes; it can have from 0 to %d", name, length,
                    RIDGE_REPEAT_MAX_RANK);
    }
    TRY(length ? require(values, name) : RIDGE_OK);
    for (int axis = 0; axis < length; axis++) {
        if (values[axis] < 0) {
            return fail(RIDGE_INVALID_ARGUMENT, "%s[%d] is %" PRId64 "; it cannot be negative", name, axis,
                        values[axis]);
        }
    }
    return RIDGE_OK;
}

static int64_t padded(const int64_t *values, int length, int rank, int axis) {
    return axis < rank - length ? 1 : values[axis - (rank - length)];
}

static shape_text format_list(const int64_t *values, int length) {
    tensor list = {.rank = length};
    for (int axis = 0; axis < length; axis++) {
        list.shape[axis] = values[axis];
    }
    return format_shape(&list);
}

static ridge_status explain_overflow(const ridge_repeat_problem *problem) {
    return fail(RIDGE_INVALID_ARGUMENT,
                "the output's size overflows: shape %s, inner %s and outer %s, with %" PRId64
                "-byte elements, make 2^61 bytes or more",
                format_list(problem->shape, problem->rank).text,
                format_list(problem->inner, problem->inner_rank).text,
                format_list(problem->outer, problem->outer_rank).text, problem->element_size);
}

/* Fills in all of the layout but what depends on where the source is. */
static ridge_status lay_out_output(const ridge_repeat_problem *problem, repeat_layout *layout) {
    if (problem->element_size < 1) {
        return fail(RIDGE_INVALID_ARGUMENT, "element_size is %" PRId64 "; it must be at least 1",
                    problem->element_size);
    }
    TRY(check_list(problem->shape, problem->rank, "shape"));
    TRY(check_list(problem->inner, problem->inner_rank, "inner"));
    TRY(check_list(problem->outer, problem->outer_rank, "outer"));
    int rank = (int)max_i64(problem->rank, max_i64(problem->inner_rank, problem->outer_rank));
    layout->element_size = problem->element_size;
    layout->rank = rank;
    /* As in numpy, an empty axis does not excuse the other axes from fitting. */
    int64_t bytes = problem->element_size;
    bool empty = false;
    for (int index = 0; index < rank; index++) {
        repeat_axis axis = {.size = padded(problem->shape, problem->rank, rank, index),
                            .inner = padded(problem->inner, problem->inner_rank, rank, index),
                            .outer = padded(problem->outer, problem->outer_rank, rank, index)};
        if (axis.size == 0 || axis.inner == 0 || axis.outer == 0) {
            axis.size = 0;
            empty = true;
        } else if (!checked_multiply(bytes, axis.size, &bytes) ||
                   !checked_multiply(bytes, axis.inner, &bytes) ||
                   !checked_multiply(bytes, axis.outer, &bytes)) {
            return explain_overflow(problem);
        }
        layout->axes[index] = axis;
    }
    layout->output_bytes = empty ? 0 : bytes;
    return bytes <= byte_limit ? RIDGE_OK : explain_overflow(problem);
}

static ridge_status lay_out_source(const ridge_repeat_problem *problem, repeat_layout *layout) {
    int64_t dense_stride = problem->element_size;
    layout->lowest = 0;
    layout->highest = problem->element_size;
    for (int index = problem->rank - 1; index >= 0; index--) {
        repeat_axis *axis = &layout->axes[index + layout->rank - problem->rank];
        if (axis->size == 1) {
            continue; /* Its stride is never used, and array libraries put anything there. */
        }
        axis->stride = problem->strides ? problem->strides[index] : dense_stride;
        dense_stride *= axis->size;
        int64_t reach = 0;
        if (!checked_multiply(axis->stride, axis->size - 1, &reach) || reach < -byte_limit ||
            llabs(reach) > byte_limit - (layout->highest - layout->lowest)) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "strides[%d] is %" PRId64 ", with which the source spans 2^61 bytes or more", index,
                        axis->stride);
        }
        layout->lowest += min_i64(reach, 0);
        layout->highest += max_i64(reach, 0);
    }
    return RIDGE_OK;
}

static ridge_status place_arrays(const ridge_repeat_problem *problem, repeat_layout *layout) {
    TRY(require(problem->source, "source"));
    TRY(require(problem->output, "output"));
    layout->source = problem->source;
    layout->output = problem->output;
    int64_t distance = (int64_t)((uintptr_t)problem->output - (uintptr_t)problem->source);
    if (distance < layout->highest && distance > layout->lowest - layout->output_bytes) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "the output (%" PRId64 " bytes at %p) overlaps the source (%" PRId64 " bytes at %p)",
                    layout->output_bytes, problem->output, layout->highest - layout->lowest,
                    (const void *)(layout->source + layout->lowest));
    }
    return RIDGE_OK;
}

ridge_status ridge_repeat_shape(const ridge_repeat_problem *problem, int32_t *rank,
                                int64_t shape[RIDGE_REPEAT_MAX_RANK], int64_t *bytes) {
    ridge_repeat_problem adopted = RIDGE_REPEAT_PROBLEM_INIT;
    repeat_layout layout;
    TRY(adopt_struct(&adopted, sizeof adopted, problem, "problem"));
    TRY(lay_out_output(&adopted, &layout));
    for (int axis = 0; shape && axis < layout.rank; axis++) {
        shape[axis] = layout.axes[axis].size * layout.axes[axis].inner * layout.axes[axis].outer;
    }
    if (rank) {
        *rank = layout.rank;
    }
    if (bytes) {
        *bytes = layout.output_bytes;
    }
    return RIDGE_OK;
}

ridge_status ridge_repeat(ridge_context *context, const ridge_repeat_problem *problem) {
    ridge_context local;
    context = context_or_local(context, &local);
    ridge_repeat_problem adopted = RIDGE_REPEAT_PROBLEM_INIT;
    repeat_layout layout;
    TRY(adopt_struct(&adopted, sizeof adopted, problem, "problem"));
    TRY(lay_out_output(&adopted, &layout));
    const repeat_variant *variant = variant_choose(&repeat_variants, context_kind(context), adopted.variant);
    if (!variant) {
        return RIDGE_UNAVAILABLE;
    }
    if (layout.output_bytes == 0) {
        return RIDGE_OK;
    }
    TRY(lay_out_source(&adopted, &layout));
    TRY(place_arrays(&adopted, &layout));
    return variant->run(context, variant, &layout);
}

ridge_status ridge_repeat_flat(int64_t element_size, int32_t rank, const int64_t *shape, const int64_t *inner,
                               const int64_t *outer, const void *source, void *output) {
    ridge_repeat_problem problem = RIDGE_REPEAT_PROBLEM_INIT;
    problem.source = source;
    problem.element_size = element_size;
    problem.rank = rank;
    problem.inner_rank = inner ? rank : 0;
    problem.outer_rank = outer ? rank : 0;
    problem.shape = shape;
    problem.inner = inner;
    problem.outer = outer;
    problem.output = output;
    return ridge_repeat(NULL, &problem);
}
