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
    /* matmul_arrays writes into any layout itself. */
    const tensor *target = place_result(held, &product, true);
    double size = (double)tensor_count(target) * (double)(a.view.shape[a.view.rank - 1] + 1);
    call_length length = size > long_product ? CALL_LONG : size > brief_product ? CALL_USUAL : CALL_BRIEF;
    native_call call;
    return native_begin(&call, arguments[DEVICE], length) &&
                   native_end(&call, matmul_arrays(call.context, &request, target))
               ? finish_result(&product)
               : NULL;
}
