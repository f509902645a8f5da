#include "core.h"

#include <math.h>

#define KERNEL_CAPSULE "ridge.kernel"

/* What running and emitting both start with. */
enum { KERNEL, ARGUMENTS, CONSTANTS, OUTPUT, VARIANT, SHARED_COUNT };

static void destroy_kernel(PyObject *capsule) {
    ridge_kernel_destroy(PyCapsule_GetPointer(capsule, KERNEL_CAPSULE));
}

/* (source, (name, an array of the dtype, double precision, max_iterations, fast_math, checked)) */
PyObject *core_create_kernel(holder *held, PyObject *const *arguments) {
    ridge_kernel_options options = RIDGE_KERNEL_OPTIONS_INIT;
    const char *source = NULL;
    PyArrayObject *example = NULL;
    int doubles = 0, fast_math = 0, checked = 0;
    if (!read_text(arguments[0], "source", &source) ||
        !PyArg_ParseTuple(arguments[1], "sO!plpp", &options.name, &PyArray_Type, &example, &doubles,
                          &options.max_iterations, &fast_math, &checked)) {
        return NULL;
    }
    options.dtype = dtype_of(example);
    options.precision = doubles ? RIDGE_FLOAT64 : RIDGE_FLOAT32;
    options.fast_math = fast_math;
    options.checked = checked;
    ridge_kernel *kernel = NULL;
    if (!succeeded(ridge_kernel_create(source, &options, &kernel))) {
        return NULL;
    }
    PyObject *capsule = PyCapsule_New(kernel, KERNEL_CAPSULE, destroy_kernel);
    if (!capsule) {
        ridge_kernel_destroy(kernel);
    }
    return capsule;
}

static bool read_number(PyObject *object, ridge_dtype dtype, ridge_kernel_value *value) {
    value->dtype = dtype;
    value->number = PyFloat_AsDouble(object);
    return value->number != -1 || !PyErr_Occurred();
}

static bool read_value(holder *held, PyObject *object, const char *name, ridge_kernel_value *value) {
    *value = (ridge_kernel_value){0};
    if (PyLong_Check(object)) {
        return read_number(object, PyBool_Check(object) ? RIDGE_BOOL : RIDGE_INT64, value);
    }
    if (PyFloat_CheckExact(object)) {
        return read_number(object, RIDGE_FLOAT64, value);
    }
    PyArrayObject *array = number_array(held, object, name);
    if (!array || PyArray_NDIM(array) == 0) {
        return array && read_number((PyObject *)array, dtype_of(array), value);
    }
    value->dtype = dtype_of(array);
    value->rank = PyArray_NDIM(array);
    value->data = PyArray_DATA(array);
    /* The library refuses a rank that is too high. */
    for (int axis = 0; axis < value->rank && axis < RIDGE_KERNEL_MAX_RANK; axis++) {
        value->shape[axis] = PyArray_DIM(array, axis);
    }
    return true;
}

static bool read_output_size(PyObject *output, ridge_kernel_call *call) {
    if (output == Py_None) {
        return refuse("output is missing; give it to ridge.kernel or to the call");
    }
    int rank = PyArray_IntpFromSequence(output, call->output, 3);
    bool valid = rank >= 1 && rank <= 3;
    for (int axis = 0; valid && axis < rank; axis++) {
        valid = call->output[axis] >= 0;
    }
    return rank >= 0 && (valid || refuse("output is %R; it must be one to three sizes: x, y, z", output));
}

static ridge_kernel *read_call(holder *held, PyObject *const *arguments, ridge_kernel_call *call) {
    *call = (ridge_kernel_call)RIDGE_KERNEL_CALL_INIT;
    call->argument_count = PyTuple_Size(arguments[ARGUMENTS]);
    call->constant_count = PyDict_Size(arguments[CONSTANTS]);
    ridge_kernel_value *values =
        held_memory(held, call->argument_count + call->constant_count, sizeof *values);
    if (!values || !read_output_size(arguments[OUTPUT], call) ||
        !read_text(arguments[VARIANT], "variant", &call->variant)) {
        return NULL;
    }
    call->arguments = values;
    for (Py_ssize_t i = 0; i < call->argument_count; i++) {
        if (!read_value(held, PyTuple_GetItem(arguments[ARGUMENTS], i), "an argument", values++)) {
            return NULL;
        }
    }
    call->constants = values;
    PyObject *key = NULL, *constant = NULL;
    for (Py_ssize_t position = 0; PyDict_Next(arguments[CONSTANTS], &position, &key, &constant); values++) {
        if (!read_value(held, constant, "a constant", values) ||
            !read_text(key, "a constant's name", &values->name)) {
            return NULL;
        }
    }
    return PyCapsule_GetPointer(arguments[KERNEL], KERNEL_CAPSULE);
}

/* Points `*data` at the memory for one result, and returns the object that stands for it, held. */
static PyObject *prepare_result(holder *held, const ridge_kernel_value *result, PyObject *out, void **data) {
    PyArray_Descr *type = hold(held, PyArray_DescrFromType(numpy_type_for(result->dtype)));
    PyArrayObject *array = type && out ? output_array(held, out, type, result->rank, result->shape) : NULL;
    if (!array || !(PyArray_ISCARRAY(array) || refuse("out must be contiguous and aligned"))) {
        return NULL;
    }
    *data = PyArray_DATA(array);
    return hold(held, result_of(array, out));
}

static PyObject *prepare_named_results(holder *held, const ridge_kernel_value *results, int64_t count,
                                       PyObject *out, void **data) {
    if (out != Py_None && !PyDict_Check(out)) {
        return PyErr_Format(PyExc_TypeError, "the kernel's results have names, so out must be a dictionary");
    }
    PyObject *named = hold(held, PyDict_New());
    for (int64_t i = 0; named && i < count; i++) {
        PyObject *given = out == Py_None ? out : hold(held, PyMapping_GetItemString(out, results[i].name));
        PyObject *result = prepare_result(held, &results[i], given, &data[i]);
        named = result && PyDict_SetItemString(named, results[i].name, result) == 0 ? named : NULL;
    }
    return named;
}

PyObject *core_run_kernel(holder *held, PyObject *const *arguments) {
    enum { SEED = SHARED_COUNT, OUT, DEVICE };
    ridge_kernel_call call;
    ridge_kernel *kernel = read_call(held, arguments, &call);
    if (!kernel || (arguments[SEED] != Py_None &&
                    !(PyArg_Parse(arguments[SEED], "l", &call.seed) &&
                      (call.seed >= 0 || refuse("seed is %R; it cannot be negative", arguments[SEED]))))) {
        return NULL;
    }
    ridge_kernel_value results[RIDGE_KERNEL_MAX_RESULTS];
    void *data[RIDGE_KERNEL_MAX_RESULTS];
    int64_t count = 0;
    if (!succeeded(ridge_kernel_results(kernel, &call, results, &count))) {
        return NULL;
    }
    PyObject *result = count == 1 && !results[0].name
                           ? prepare_result(held, results, arguments[OUT], data)
                           : prepare_named_results(held, results, count, arguments[OUT], data);
    /* A few cells cannot take long, since loops are bounded. */
    enum { FEW_CELLS = 64 };
    bool may_be_long =
        fabs((double)call.output[0] * (double)call.output[1] * (double)call.output[2]) > FEW_CELLS;
    native_call native;
    return result && native_begin(&native, arguments[DEVICE], may_be_long ? CALL_LONG : CALL_USUAL) &&
                   native_end(&native, ridge_kernel_run(native.context, kernel, &call, data, count))
               ? Py_NewRef(result)
               : NULL;
}

PyObject *core_emit_kernel(holder *held, PyObject *const *arguments) {
    enum { TARGET = SHARED_COUNT };
    ridge_kernel_call call;
    ridge_kernel *kernel = read_call(held, arguments, &call);
    const char *target = NULL;
    char *code = NULL;
    int64_t size = 0;
    native_call native;
    bool emitted = kernel && read_text(arguments[TARGET], "target", &target) &&
                   native_begin(&native, Py_None, CALL_USUAL) &&
                   native_end(&native, ridge_kernel_emit(kernel, &call, target, &code, &size));
    PyObject *text = emitted ? PyUnicode_FromStringAndSize(code, size) : NULL;
    free(code);
    return text;
}
