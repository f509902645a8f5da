/* Operands and results on a GPU. ridge._gpu has their library make them. */
#include "arrays.h"

gpu_reading read_from_gpu(holder *held, PyObject *object, const char *name, bool is_output, operand *read) {
    PyObject *found =
        hold(held, call_python("ridge._gpu", "describe", "OsOO", object, name,
                               held->site ? held->site : Py_None, is_output ? Py_True : Py_False));
    if (!found || found == Py_None) {
        return found ? READ_ON_HOST : READ_FAILED;
    }
    held->site = PyTuple_GetItem(found, 0);
    read->array = object;
    return view_capsule(PyTuple_GetItem(found, 1), name, &read->view) ? READ_ON_GPU : READ_FAILED;
}

bool adopt_gpu_array(holder *held, PyObject *array, const char *name, operand *read) {
    const gpu_reading reading =
        hold(held, array) ? read_from_gpu(held, array, name, false, read) : READ_FAILED;
    return reading == READ_ON_GPU ||
           (reading == READ_ON_HOST && refuse("the arrays' library made %s in host memory", name));
}

bool conform_on_gpu(holder *held, const char *converter, const char *name, operand *read) {
    return adopt_gpu_array(
        held, call_python("ridge._gpu", "conform", "OssO", read->array, name, converter, held->site), name,
        read);
}

bool make_gpu_array(holder *held, const operand *like, operand *made) {
    PyObject *shape = shape_of(held, &like->view);
    PyObject *sample = like->view.dtype == DTYPE_OPAQUE ? like->array : Py_None;
    return shape && adopt_gpu_array(held,
                                    call_python("ridge._gpu", "empty", "OOsO", held->site, shape,
                                                dtype_name(like->view.dtype), sample),
                                    "the result", made);
}
