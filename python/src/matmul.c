#include "arrays.h"

#include "ops/matmul/arrays.h"

enum { A, B, OUT, DEVICE, VARIANT, DTYPE };

/* About 50 ms of one core, next to which catching Ctrl-C costs nothing. */
static const double long_product = 2e9;
/* About a microsecond. */
static const double brief_product = 4096;

static bool describe_result(holder *held, matmul_request *request, const result *product, operand *like) {
    const ridge_dtype of_out = product->out == Py_None ? DTYPE_OPAQUE : product->target.view.dtype;
    request->dtype = !request->dtype && of_out == RIDGE_FLOAT32 ? RIDGE_FLOAT32 : request->dtype;
    set_like(like, DTYPE_OPAQUE);
    if (matmul_describe_result(request, &like->view) != RIDGE_OK) {
        return refuse("a of shape %R cannot be multiplied by b of shape %R: %s", shape_of(held, request->a),
                      shape_of(held, request->b), ridge_last_error());
    }
    /* Float64 holds every product of integers that is not refused. */
    if (like->view.dtype == RIDGE_INT64 && of_out == RIDGE_FLOAT64) {
        set_like(like, RIDGE_FLOAT64);
    }
    return true;
}

/* Whether its rows or its columns are contiguous. */
static bool lies_as_matrices(const tensor *view) {
    tensor matrix = {view->data, .element_size = view->element_size, .rank = 2, .shape = {1, 1}};
    int64_t stride = 0;
    for (int turn = 0; turn < 2; turn++) {
        for (int axis = 0; axis < min_i64(view->rank, 2); axis++) {
            matrix.shape[1 - (axis ^ turn)] = view->shape[view->rank - 1 - axis];
            matrix.strides[1 - (axis ^ turn)] = view->strides[view->rank - 1 - axis];
        }
        if (find_row_stride(&matrix, &stride) || view->rank < 2) {
            return view->rank >= 2 || tensor_is_row_major(view);
        }
    }
    return false;
}

/* The library copies nothing on a GPU, so the arrays' own library does what is needed. */
static bool place_factor(holder *held, ridge_dtype dtype, const char *name, operand *factor) {
    if (factor->view.place == PLACE_HOST ||
        (factor->view.dtype == dtype && lies_as_matrices(&factor->view))) {
        return true;
    }
    return adopt_gpu_array(
        held, call_python("ridge._gpu", "as_factor", "OsO", factor->array, dtype_name(dtype), held->site),
        name, factor);
}

static const tensor *place_on_gpu(holder *held, operand *a, operand *b, result *product) {
    const tensor *given = &product->target.view;
    if (given->dtype == RIDGE_INT64) {
        PyErr_Format(PyExc_TypeError, "integers on a GPU are multiplied only as floats; give a dtype");
        return NULL;
    }
    if (!place_factor(held, given->dtype, "a", a) || !place_factor(held, given->dtype, "b", b)) {
        return NULL;
    }
    int64_t stride = 0;
    const bool has_rows =
        a->view.rank > 1 && b->view.rank > 1 ? find_row_stride(given, &stride) : tensor_is_row_major(given);
    return place_result(held, product,
                        has_rows && !spans_overlap(given, &a->view) && !spans_overlap(given, &b->view));
}

PyObject *core_matmul(holder *held, PyObject *const *arguments) {
    operand a, b, like;
    result product;
    matmul_request request = {&a.view, &b.view, .alpha = 1};
    const char *dtype = NULL;
    if (!read_operand(held, arguments[A], "a", ANY_REALS, &a) ||
        !read_operand(held, arguments[B], "b", ANY_REALS, &b) || !read_out(held, arguments[OUT], &product) ||
        !read_text(arguments[VARIANT], "variant", &request.variant) ||
        !read_text(arguments[DTYPE], "dtype", &dtype)) {
        return NULL;
    }
    request.dtype = dtype ? dtype_named(dtype) : DTYPE_OPAQUE;
    if (!describe_result(held, &request, &product, &like) || !shape_result(held, &product, &like)) {
        return NULL;
    }
    /* On the host, matmul_arrays writes into any layout itself. */
    const tensor *target =
        held->site ? place_on_gpu(held, &a, &b, &product) : place_result(held, &product, true);
    if (!target) {
        return NULL;
    }
    double size = (double)tensor_count(target) * (double)(a.view.shape[a.view.rank - 1] + 1);
    call_length length = size > long_product ? CALL_LONG : size > brief_product ? CALL_USUAL : CALL_BRIEF;
    native_call call;
    return native_begin_operator(&call, held, arguments[DEVICE], NULL, Py_None, length) &&
                   native_end(&call, matmul_arrays(call.context, &request, target))
               ? finish_result(&product)
               : NULL;
}
