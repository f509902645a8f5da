#include "core.h"

enum { A, B, OUT, DEVICE, VARIANT };

/* About 50 ms of one core, next to which catching Ctrl-C costs nothing. */
static const double long_product = 2e9;
/* About a microsecond. */
static const double brief_product = 4096;

/* A matrix, or a batch of them, in the terms of ridge_matmul_problem. */
typedef struct {
    float *data;
    int64_t leading, stride;
    bool transposed;
} operand;

static npy_intp from_end(const npy_intp *values, PyArrayObject *array, int place) {
    return values[PyArray_NDIM(array) - place];
}

static npy_intp extent(PyArrayObject *array, int place) {
    return place <= PyArray_NDIM(array) ? from_end(PyArray_DIMS(array), array, place) : 1;
}

/* In floats. An axis of one element has no meaningful stride, and gets `otherwise`. */
static npy_intp step(PyArrayObject *array, int place, npy_intp otherwise) {
    return extent(array, place) > 1 ? from_end(PyArray_STRIDES(array), array, place) / (npy_intp)sizeof(float)
                                    : otherwise;
}

/* Whether the array can be read in place with the axis at `inner` as the contiguous one. */
static bool describe_along(PyArrayObject *array, int inner, operand *matrix) {
    npy_intp length = extent(array, inner);
    *matrix = (operand){PyArray_DATA(array), step(array, 3 - inner, length), step(array, 3, 0), inner == 2};
    if (extent(array, 1) == 0 || extent(array, 2) == 0 || extent(array, 3) == 0) {
        matrix->leading = matrix->stride = 0;
        return true;
    }
    return step(array, inner, 1) == 1 && matrix->leading >= length && matrix->stride >= 0;
}

static bool describe_input(holder *held, PyArrayObject *array, operand *matrix) {
    if (!array || describe_along(array, 1, matrix) || describe_along(array, 2, matrix)) {
        return array != NULL;
    }
    PyArrayObject *copy = hold(held, PyArray_NewCopy(array, NPY_CORDER));
    return copy && describe_along(copy, 1, matrix);
}

static bool is_matrix_or_batch(PyArrayObject *array) {
    return PyArray_NDIM(array) == 2 || PyArray_NDIM(array) == 3;
}

/* Returns None for vectors and for several batch axes, which Python reshapes. */
PyObject *core_matmul(holder *held, PyObject *const *arguments) {
    ridge_matmul_problem problem = RIDGE_MATMUL_PROBLEM_INIT;
    PyArrayObject *a = float_array(held, arguments[A], "a", 0);
    PyArrayObject *b = a ? float_array(held, arguments[B], "b", 0) : NULL;
    if (!b || !read_text(arguments[VARIANT], "variant", &problem.variant)) {
        return NULL;
    }
    if (!is_matrix_or_batch(a) || !is_matrix_or_batch(b)) {
        Py_RETURN_NONE;
    }
    problem.m = extent(a, 2);
    problem.k = extent(a, 1);
    problem.n = extent(b, 1);
    problem.batch_count = extent(a, 3) == 1 ? extent(b, 3) : extent(a, 3);
    if (extent(b, 2) != problem.k || (extent(b, 3) != 1 && extent(b, 3) != problem.batch_count)) {
        return PyErr_Format(PyExc_ValueError, "a of shape %R cannot be multiplied by b of shape %R",
                            shape_of(held, a), shape_of(held, b));
    }
    int rank = PyArray_NDIM(a) == 3 || PyArray_NDIM(b) == 3 ? 3 : 2;
    const npy_intp shape[] = {problem.batch_count, problem.m, problem.n};
    PyArrayObject *output = float_output(held, arguments[OUT], rank, shape + 3 - rank);
    operand left, right, result;
    if (!output || !describe_input(held, apart_from(held, a, output), &left) ||
        !describe_input(held, apart_from(held, b, output), &right)) {
        return NULL;
    }
    if (!PyArray_ISALIGNED(output) || !describe_along(output, 1, &result)) {
        return PyErr_Format(PyExc_ValueError, "each row of out must be contiguous and aligned");
    }
    problem.a = left.data;
    problem.lda = left.leading;
    problem.stride_a = left.stride;
    problem.transpose_a = left.transposed;
    problem.b = right.data;
    problem.ldb = right.leading;
    problem.stride_b = right.stride;
    problem.transpose_b = right.transposed;
    problem.c = result.data;
    problem.ldc = result.leading;
    problem.stride_c = result.stride;
    double size =
        (double)problem.batch_count * (double)problem.m * (double)problem.n * (double)(problem.k + 1);
    call_length length = size > long_product ? CALL_LONG : size > brief_product ? CALL_USUAL : CALL_BRIEF;
    native_call call;
    return native_begin(&call, arguments[DEVICE], length) &&
                   native_end(&call, ridge_matmul(call.context, &problem))
               ? result_of(output, arguments[OUT])
               : NULL;
}
