/* Operands and results of float32, float16 or bfloat16, for operators that read and write all three. numpy
 * has no bfloat16, so ridge._floats hands over such elements as uint16. */
#include "arrays.h"

#include "core/floats.h"

static bool is_a_float_type(const tensor *view) {
    return (view->dtype == RIDGE_FLOAT32 || view->dtype == RIDGE_FLOAT16 || view->dtype == RIDGE_BFLOAT16) &&
           !view->big_endian;
}

static void restore_bfloat16(tensor *view) {
    if (view->dtype == RIDGE_UINT16) {
        tensor_set_dtype(view, RIDGE_BFLOAT16);
    }
}

bool read_floats(holder *held, PyObject *object, const char *name, operand *read) {
    if (view_in_place(object, name, SEE_NARROW_FLOATS, read) && is_a_float_type(&read->view) &&
        tensor_is_native(&read->view, read->view.dtype)) {
        held->on_host = name;
        return true;
    }
    const gpu_reading reading = read_from_gpu(held, object, name, false, read);
    if (reading != READ_ON_HOST) {
        return reading == READ_ON_GPU &&
               (is_a_float_type(&read->view) || conform_on_gpu(held, "as_float_bits", name, read));
    }
    PyObject *array = hold(held, call_python("ridge._floats", "as_float_bits", "Os", object, name));
    if (!array || !read_operand(held, array, name, ANY_ELEMENTS, read)) {
        return false;
    }
    restore_bfloat16(&read->view);
    return true;
}

static bool read_float_out(holder *held, PyObject *out, result *self) {
    const bool lies_on_host = view_in_place(out, "out", SEE_NARROW_FLOATS | WILL_WRITE, &self->target);
    const gpu_reading reading =
        lies_on_host ? READ_ON_HOST : read_from_gpu(held, out, "out", true, &self->target);
    if (reading == READ_ON_GPU && !is_a_float_type(&self->target.view)) {
        PyErr_Format(PyExc_TypeError, "out holds %s, and the result is float32, float16 or bfloat16",
                     self->target.view.type_name);
        return false;
    }
    if (reading != READ_ON_HOST) {
        return reading == READ_ON_GPU && accept_out(out, self);
    }
    held->on_host = "out";
    if (!lies_on_host || !is_a_float_type(&self->target.view)) {
        PyObject *bits = hold(held, call_python("ridge._floats", "as_output_bits", "O", out));
        if (!bits || !read_operand(held, bits, "out", ANY_ELEMENTS, &self->target)) {
            return false;
        }
        restore_bfloat16(&self->target.view);
    }
    return accept_out(out, self);
}

static bool read_dtype(holder *held, PyObject *dtype, ridge_dtype *read) {
    const char *name = NULL;
    PyObject *spelled = hold(held, call_python("ridge._floats", "float_name", "O", dtype));
    if (!spelled || !read_text(spelled, "dtype", &name)) {
        return false;
    }
    *read = dtype_named(name);
    return true;
}

bool shape_float_result(holder *held, PyObject *out, PyObject *dtype, PyObject *source, operand *like,
                        result *self) {
    ridge_dtype wanted = like->view.dtype;
    if ((dtype != Py_None && !read_dtype(held, dtype, &wanted)) ||
        !(out == Py_None ? read_out(held, out, self) : read_float_out(held, out, self))) {
        return false;
    }
    set_like(like, out != Py_None && dtype == Py_None ? self->target.view.dtype : wanted);
    if (out == Py_None && wanted == RIDGE_BFLOAT16 && !held->site) {
        PyObject *shape = shape_of(held, &like->view);
        PyObject *made =
            shape ? hold(held, call_python("ridge._floats", "new_bfloat16", "OOO", shape, dtype, source))
                  : NULL;
        return made && read_float_out(held, made, self);
    }
    if (out != Py_None && self->target.view.dtype != like->view.dtype) {
        PyErr_Format(PyExc_TypeError, "out holds %s, and the result is %s",
                     dtype_name(self->target.view.dtype), dtype_name(wanted));
        return false;
    }
    return shape_result(held, self, like);
}

bool find_row_stride(const tensor *view, int64_t *stride) {
    const int last = view->rank - 1;
    const int64_t size = view->element_size, columns = view->shape[last];
    int64_t step = 0, rows = 1;
    for (int axis = last - 1; axis >= 0; axis--) {
        if (view->shape[axis] > 1 && rows > 1 && view->strides[axis] != step * rows) {
            return false;
        }
        step = rows > 1 ? step : view->strides[axis];
        rows *= view->shape[axis];
    }
    *stride = rows > 1 && columns > 0 ? step / size : columns;
    return (uintptr_t)view->data % (uint64_t)size == 0 && (columns <= 1 || view->strides[last] == size) &&
           (rows <= 1 || columns == 0 || (step % size == 0 && *stride >= columns));
}
