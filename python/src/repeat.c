#include "arrays.h"

enum { X, INNER, OUTER, OUT, DEVICE, VARIANT };
enum { BRIEF_BYTES = 4096 };

/* None, a number, or a sequence of numbers. */
static bool read_repeats(PyObject *object, const char *name, int64_t counts[RIDGE_REPEAT_MAX_RANK],
                         int32_t *rank) {
    if (object == Py_None) {
        return true;
    }
    if (PyLong_CheckExact(object)) {
        *rank = 1;
        counts[0] = PyLong_AsLong(object);
        return counts[0] != -1 || !PyErr_Occurred();
    }
    *rank = read_counts(object, counts, RIDGE_REPEAT_MAX_RANK);
    if (*rank < 0 && PyErr_ExceptionMatches(PyExc_TypeError)) {
        PyErr_Clear();
        PyErr_Format(PyExc_TypeError, "%s is %R; it must be a whole number or a sequence of them", name,
                     object);
    }
    return *rank >= 0 && (*rank <= RIDGE_REPEAT_MAX_RANK ||
                          refuse("%s has %d counts; the limit is %d", name, *rank, RIDGE_REPEAT_MAX_RANK));
}

PyObject *core_repeat(holder *held, PyObject *const *arguments) {
    int64_t inner[RIDGE_REPEAT_MAX_RANK], outer[RIDGE_REPEAT_MAX_RANK], bytes = 0;
    ridge_repeat_problem problem = RIDGE_REPEAT_PROBLEM_INIT;
    operand source, like;
    result repeated;
    if (!read_operand(held, arguments[X], "x", ANY_ELEMENTS, &source) ||
        !read_out(held, arguments[OUT], &repeated) ||
        !read_repeats(arguments[INNER], "inner", inner, &problem.inner_rank) ||
        !read_repeats(arguments[OUTER], "outer", outer, &problem.outer_rank) ||
        !read_text(arguments[VARIANT], "variant", &problem.variant)) {
        return NULL;
    }
    problem.inner = inner;
    problem.outer = outer;
    problem.source = source.view.data;
    problem.element_size = source.view.element_size;
    problem.rank = source.view.rank;
    problem.shape = source.view.shape;
    problem.strides = source.view.strides;
    like = source;
    if (!succeeded(ridge_repeat_shape(&problem, &like.view.rank, like.view.shape, &bytes)) ||
        !shape_result(held, &repeated, &like)) {
        return NULL;
    }
    /* The library takes the source for one stretch of memory, gaps included. */
    const tensor *given = &repeated.target.view;
    const tensor *target = place_result(
        held, &repeated,
        repeated.out == Py_None || (tensor_is_row_major(given) && !spans_overlap(given, &source.view)));
    if (!target) {
        return NULL;
    }
    problem.output = (void *)target->data;
    call_length length = bytes > INT32_MAX ? CALL_LONG : bytes > BRIEF_BYTES ? CALL_USUAL : CALL_BRIEF;
    native_call call;
    return native_begin_operator(&call, held, arguments[DEVICE], NULL, Py_None, length) &&
                   native_end(&call, ridge_repeat(call.context, &problem))
               ? finish_result(&repeated)
               : NULL;
}
