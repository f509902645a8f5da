#include "core.h"

static const struct {
    int numpy_type;
    ridge_dtype dtype;
} types[] = {
    {NPY_FLOAT32, RIDGE_FLOAT32}, {NPY_INT64, RIDGE_INT64},      {NPY_INT32, RIDGE_INT32},
    {NPY_FLOAT64, RIDGE_FLOAT64}, {NPY_FLOAT16, RIDGE_FLOAT16},  {NPY_BOOL, RIDGE_BOOL},
    {NPY_INT8, RIDGE_INT8},       {NPY_INT16, RIDGE_INT16},      {NPY_UINT8, RIDGE_UINT8},
    {NPY_UINT16, RIDGE_UINT16},   {NPY_UINT32, RIDGE_UINT32},    {NPY_UINT64, RIDGE_UINT64},
    {NPY_LONGLONG, RIDGE_INT64},  {NPY_ULONGLONG, RIDGE_UINT64},
};

ridge_dtype dtype_of(PyArrayObject *array) {
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (types[i].numpy_type == PyArray_TYPE(array)) {
            return types[i].dtype;
        }
    }
    return 0;
}

int numpy_type_for(ridge_dtype dtype) {
    for (size_t i = 0; i < sizeof types / sizeof *types; i++) {
        if (types[i].dtype == dtype) {
            return types[i].numpy_type;
        }
    }
    return NPY_NOTYPE;
}

PyObject *shape_of(holder *held, PyArrayObject *array) {
    return hold(held, PyArray_IntTupleFromIntp(PyArray_NDIM(array), PyArray_DIMS(array)));
}

/* Calls a function of ridge._arrays, which has the slow ways. */
static PyArrayObject *convert_in_python(holder *held, const char *function, PyObject *object,
                                        const char *name) {
    PyObject *module = PyImport_ImportModule("ridge._arrays");
    PyObject *array = module ? PyObject_CallMethod(module, function, "Os", object, name) : NULL;
    Py_XDECREF(module);
    return hold(held, array);
}

static PyArrayObject *shared_view(holder *held, PyObject *object) {
    return PyArray_Check(object) ? (PyArrayObject *)object : hold(held, view_through_dlpack(object));
}

PyArrayObject *any_array(holder *held, PyObject *object, const char *name) {
    PyArrayObject *array = shared_view(held, object);
    return array ? array : convert_in_python(held, "as_array", object, name);
}

static bool is_usable(PyArrayObject *array, int flags) {
    return PyArray_CHKFLAGS(array, flags | NPY_ARRAY_ALIGNED) && PyArray_ISNOTSWAPPED(array);
}

PyArrayObject *float_array(holder *held, PyObject *object, const char *name, int flags) {
    PyArrayObject *array = shared_view(held, object);
    return array && PyArray_TYPE(array) == NPY_FLOAT32 && is_usable(array, flags)
               ? array
               : convert_in_python(held, "as_floats", object, name);
}

PyArrayObject *integer_array(holder *held, PyObject *object, const char *name) {
    PyArrayObject *array = shared_view(held, object);
    return array && (dtype_of(array) == RIDGE_INT64 || dtype_of(array) == RIDGE_INT32) &&
                   is_usable(array, NPY_ARRAY_C_CONTIGUOUS)
               ? array
               : convert_in_python(held, "as_integers", object, name);
}

PyArrayObject *number_array(holder *held, PyObject *object, const char *name) {
    PyArrayObject *array = shared_view(held, object);
    return array && dtype_of(array) && dtype_of(array) != RIDGE_FLOAT16 &&
                   is_usable(array, NPY_ARRAY_C_CONTIGUOUS)
               ? array
               : convert_in_python(held, "as_numbers", object, name);
}

PyArrayObject *output_array(holder *held, PyObject *out, PyArray_Descr *type, int rank,
                            const npy_intp *shape) {
    if (out == Py_None) {
        Py_INCREF((PyObject *)type);
        return hold(held, PyArray_NewFromDescr(&PyArray_Type, type, rank, shape, NULL, NULL, 0, NULL));
    }
    PyArrayObject *array = shared_view(held, out);
    array = array ? array : convert_in_python(held, "as_output", out, "out");
    if (!array || PyArray_FailUnlessWriteable(array, "out") != 0) {
        return NULL;
    }
    if (!PyArray_EquivTypes(PyArray_DESCR(array), type)) {
        PyErr_Format(PyExc_TypeError, "out holds %S, and the result is %S", PyArray_DESCR(array), type);
        return NULL;
    }
    if (PyArray_NDIM(array) != rank || !PyArray_CompareLists(PyArray_DIMS(array), shape, rank)) {
        PyErr_Format(PyExc_ValueError, "out has the shape %R, and the result has %R", shape_of(held, array),
                     hold(held, PyArray_IntTupleFromIntp(rank, shape)));
        return NULL;
    }
    return array;
}

PyArrayObject *float_output(holder *held, PyObject *out, int rank, const npy_intp *shape) {
    PyArray_Descr *type = hold(held, PyArray_DescrFromType(NPY_FLOAT32));
    return type ? output_array(held, out, type, rank, shape) : NULL;
}

typedef struct {
    uintptr_t start, end;
} address_range;

static address_range span_of(PyArrayObject *array) {
    address_range span = {(uintptr_t)PyArray_DATA(array),
                          (uintptr_t)PyArray_DATA(array) + PyArray_ITEMSIZE(array)};
    for (int axis = 0; axis < PyArray_NDIM(array); axis++) {
        npy_intp reach = (PyArray_DIM(array, axis) - 1) * PyArray_STRIDE(array, axis);
        *(reach < 0 ? &span.start : &span.end) += reach;
    }
    return span;
}

PyArrayObject *apart_from(holder *held, PyArrayObject *array, PyArrayObject *output) {
    address_range a = span_of(array), b = span_of(output);
    return a.start < b.end && b.start < a.end ? hold(held, PyArray_NewCopy(array, NPY_CORDER)) : array;
}
