#include "core.h"

enum { X, INNER, OUTER, OUT, DEVICE, VARIANT };
enum { BRIEF_BYTES = 4096 };

/* None, a number, or a sequence of numbers. */
static bool read_counts(PyObject *object, const char *name, int64_t counts[RIDGE_REPEAT_MAX_RANK],
                        int32_t *rank) {
    if (object == Py_None) {
        return true;
    }
    if (PyLong_CheckExact(object)) {
        *rank = 1;
        counts[0] = PyLong_AsLong(object);
        return counts[0] != -1 || !PyErr_Occurred();
    }
    *rank = PyArray_IntpFromSequence(object, counts, RIDGE_REPEAT_MAX_RANK);
    if (*rank < 0 && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        PyErr_Format(PyExc_TypeError, "%s is %R; it must be a whole number or a sequence of them", name,
                     object);
    }
    return *rank >= 0 && (*rank <= RIDGE_REPEAT_MAX_RANK ||
                          refuse("%s has %d counts; the limit is %d", name, *rank, RIDGE_REPEAT_MAX_RANK));
}

static void describe_source(PyArrayObject *source, ridge_repeat_problem *problem) {
    problem->source = PyArray_DATA(source);
    problem->element_size = PyArray_ITEMSIZE(source);
    problem->rank = PyArray_NDIM(source);
    problem->shape = PyArray_DIMS(source);
    problem->strides = PyArray_STRIDES(source);
}

PyObject *core_repeat(holder *held, PyObject *const *arguments) {
    int64_t inner[RIDGE_REPEAT_MAX_RANK], outer[RIDGE_REPEAT_MAX_RANK], shape[RIDGE_REPEAT_MAX_RANK],
        bytes = 0;
    ridge_repeat_problem problem = RIDGE_REPEAT_PROBLEM_INIT;
    problem.inner = inner;
    problem.outer = outer;
    PyArrayObject *source = any_array(held, arguments[X], "x");
    if (!source || !read_counts(arguments[INNER], "inner", inner, &problem.inner_rank) ||
        !read_counts(arguments[OUTER], "outer", outer, &problem.outer_rank) ||
        !read_text(arguments[VARIANT], "variant", &problem.variant)) {
        return NULL;
    }
    if (PyDataType_REFCHK(PyArray_DESCR(source))) {
        return PyErr_Format(PyExc_TypeError, "x holds %S, whose elements cannot be copied as bytes",
                            PyArray_DESCR(source));
    }
    describe_source(source, &problem);
    int32_t rank = 0;
    if (!succeeded(ridge_repeat_shape(&problem, &rank, shape, &bytes))) {
        return NULL;
    }
    PyArrayObject *output = output_array(held, arguments[OUT], PyArray_DESCR(source), rank, shape);
    if (!output || !(PyArray_IS_C_CONTIGUOUS(output) || refuse("out must be contiguous")) ||
        (arguments[OUT] != Py_None && !(source = apart_from(held, source, output)))) {
        return NULL;
    }
    describe_source(source, &problem);
    problem.output = PyArray_DATA(output);
    call_length length = bytes > INT32_MAX ? CALL_LONG : bytes > BRIEF_BYTES ? CALL_USUAL : CALL_BRIEF;
    native_call call;
    return native_begin(&call, arguments[DEVICE], length) &&
                   native_end(&call, ridge_repeat(call.context, &problem))
               ? result_of(output, arguments[OUT])
               : NULL;
}
