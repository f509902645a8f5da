#include "core/tensor.h"

#include "core/status.h"

#include <stdio.h>

ridge_status tensor_lay_out(tensor *array, bool column_major, int64_t *bytes) {
    int64_t stride = array->element_size;
    for (int step = 0; step < array->rank; step++) {
        int axis = column_major ? step : array->rank - 1 - step;
        array->strides[axis] = stride;
        /* Empty axes count as one here, so that no product of the other extents can overflow later. */
        if (array->shape[axis] < 0 || !checked_multiply(stride, max_i64(array->shape[axis], 1), &stride)) {
            return fail(RIDGE_INVALID_ARGUMENT, "no array of %s can have the shape %s", array->type_name,
                        format_shape(array).text);
        }
    }
    *bytes = tensor_count(array) * array->element_size;
    return RIDGE_OK;
}

shape_text format_shape(const tensor *array) {
    shape_text result = {"("};
    size_t used = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        used += (size_t)snprintf(result.text + used, sizeof result.text - used, "%s%" PRId64,
                                 axis ? ", " : "", array->shape[axis]);
    }
    snprintf(result.text + used, sizeof result.text - used, array->rank == 1 ? ",)" : ")");
    return result;
}

bool tensor_is_row_major(const tensor *array) {
    int64_t stride = array->element_size;
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        if (array->shape[axis] > 1 && array->strides[axis] != stride) {
            return false;
        }
        stride *= array->shape[axis];
    }
    return true;
}

bool tensors_have_one_shape(const tensor *a, const tensor *b) {
    bool same = a->rank == b->rank;
    for (int axis = 0; axis < a->rank && same; axis++) {
        same = a->shape[axis] == b->shape[axis];
    }
    return same;
}

bool tensor_is_native(const tensor *array, ridge_dtype dtype) {
    uint64_t offsets = (uintptr_t)array->data;
    for (int axis = 0; axis < array->rank; axis++) {
        offsets |= array->shape[axis] > 1 ? (uint64_t)array->strides[axis] : 0;
    }
    /* Every type's size is a power of two. */
    return array->dtype == dtype && !array->big_endian &&
           (offsets & (uint64_t)(array->element_size - 1)) == 0;
}

bool tensor_is_plain(const tensor *array, ridge_dtype dtype) {
    return tensor_is_native(array, dtype) && tensor_is_row_major(array);
}

tensor tensor_of_bytes(const void *data, int64_t bytes) {
    return (tensor){data, .element_size = 1, .rank = 1, .shape = {data ? bytes : 0}, .strides = {1}};
}

ridge_status tensor_allocate(tensor *array, arena *scope) {
    int64_t bytes = 0;
    TRY(tensor_lay_out(array, false, &bytes));
    array->place = PLACE_HOST;
    array->data = arena_allocate(scope, bytes, 1);
    return allocated(array->data);
}

static void copy_from_axis(const tensor *to, const tensor *from, int axis, uint8_t *target,
                           const uint8_t *source) {
    const int64_t size = to->element_size;
    if (axis == to->rank) {
        memcpy(target, source, (size_t)size);
    } else if (axis == to->rank - 1 && to->strides[axis] == size && from->strides[axis] == size) {
        memcpy(target, source, (size_t)(to->shape[axis] * size));
    } else {
        for (int64_t i = 0; i < to->shape[axis]; i++) {
            copy_from_axis(to, from, axis + 1, target + i * to->strides[axis],
                           source + i * from->strides[axis]);
        }
    }
}

void tensor_copy(const tensor *to, const tensor *from) {
    if (tensor_count(to) > 0) {
        copy_from_axis(to, from, 0, (uint8_t *)to->data, from->data);
    }
}
