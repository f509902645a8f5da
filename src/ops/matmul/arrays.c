/* Each view becomes a *stack*: matrices in the terms of a product, and a stride for each of the result's
 * batch axes, which is 0 where it is broadcast. The last batch axes make one product, as far as all three
 * stacks go through them evenly, and the others are looped over.
 *
 * Integers are multiplied as float64, which is exact while no sum can reach 2^53, and are refused past that.
 */
#include "ops/matmul/arrays.h"

#include "core/status.h"
#include "ops/matmul/product.h"

#include <math.h>

typedef enum { LEFT, RIGHT, RESULT, ROLES } role;

/* Where a view's rows and columns are among its axes. A vector lacks one, and a single number both: -1. */
typedef struct {
    int rows, columns;
    int batch_rank;
} matrix_axes;

typedef struct {
    const uint8_t *data;
    int64_t leading;
    bool is_transposed;
    int64_t strides[MAX_RANK]; /* In bytes. */
} stack;

typedef struct {
    ridge_context *context;
    matmul_product each; /* One matrix of each stack. */
    int batch_rank;
    const int64_t *batch_shape;
    stack stacks[ROLES];
} stacked_job;

/* ---- Shapes and types ---- */

static matrix_axes axes_of(const tensor *array, bool has_rows, bool has_columns) {
    const int batch_rank = array->rank - has_rows - has_columns;
    return (matrix_axes){has_rows ? batch_rank : -1, has_columns ? array->rank - 1 : -1, batch_rank};
}

/* A vector is a row on the left and a column on the right. */
static matrix_axes axes_in_role(const matmul_request *request, const tensor *array, role part) {
    return axes_of(array, part == RIGHT || request->a->rank > 1, part == LEFT || request->b->rank > 1);
}

static int64_t extent_at(const tensor *array, int axis) {
    return axis < 0 ? 1 : array->shape[axis];
}

static bool is_whole(const tensor *array) {
    return array->dtype != DTYPE_OPAQUE && !dtype_is_float(array->dtype);
}

static bool needs_float64(const tensor *array) {
    return array && traits_of(array->dtype)->digits > traits_of(RIDGE_FLOAT32)->digits;
}

static ridge_dtype result_dtype(const matmul_request *request) {
    const tensor *addend = request->addend;
    if (request->dtype) {
        return request->dtype;
    }
    if (is_whole(request->a) && is_whole(request->b)) {
        bool adds_whole = !addend || (is_whole(addend) && request->beta == trunc(request->beta));
        return adds_whole && request->alpha == trunc(request->alpha) ? RIDGE_INT64 : RIDGE_FLOAT64;
    }
    return needs_float64(request->a) || needs_float64(request->b) || needs_float64(addend) ? RIDGE_FLOAT64
                                                                                           : RIDGE_FLOAT32;
}

static ridge_status refuse_sizes(const char *what, int64_t of_a, int64_t of_b) {
    return fail(RIDGE_INVALID_ARGUMENT, "%s are %" PRId64 " and %" PRId64, what, of_a, of_b);
}

ridge_status matmul_describe_result(const matmul_request *request, tensor *result) {
    const tensor *a = request->a, *b = request->b;
    if (a->rank == 0 || b->rank == 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "one is a single number, and must be a vector or a matrix");
    }
    const matrix_axes left = axes_in_role(request, a, LEFT), right = axes_in_role(request, b, RIGHT);
    if (a->shape[left.columns] != b->shape[right.rows]) {
        return refuse_sizes("the inner sizes", a->shape[left.columns], b->shape[right.rows]);
    }
    const int batch_rank = (int)max_i64(left.batch_rank, right.batch_rank);
    for (result->rank = 0; result->rank < batch_rank; result->rank++) {
        int64_t of_a = extent_at(a, result->rank - (batch_rank - left.batch_rank));
        int64_t of_b = extent_at(b, result->rank - (batch_rank - right.batch_rank));
        if (of_a != of_b && of_a != 1 && of_b != 1) {
            return refuse_sizes("the sizes of the stacks", of_a, of_b);
        }
        result->shape[result->rank] = of_a == 1 ? of_b : of_a;
    }
    if (left.rows >= 0) {
        result->shape[result->rank++] = a->shape[left.rows];
    }
    if (right.columns >= 0) {
        result->shape[result->rank++] = b->shape[right.columns];
    }
    tensor_set_dtype(result, result_dtype(request));
    return RIDGE_OK;
}

/* ---- Integers ---- */

/* Along the axes that the view is broadcast over, only its first elements. */
static tensor without_repeats(const tensor *array, int axes) {
    tensor own = *array;
    for (int axis = 0; axis < axes; axis++) {
        own.shape[axis] = own.strides[axis] == 0 ? min_i64(own.shape[axis], 1) : own.shape[axis];
    }
    return own;
}

static ridge_status find_largest(const tensor *array, double *largest) {
    enum { AT_ONCE = 512 };
    const tensor own = without_repeats(array, array->rank);
    double values[AT_ONCE];
    *largest = 0;
    for (int64_t first = 0, total = tensor_count(&own); first < total; first += AT_ONCE) {
        int64_t count = min_i64(AT_ONCE, total - first);
        TRY(tensor_convert(&own, first, count, RIDGE_FLOAT64, values));
        for (int64_t i = 0; i < count; i++) {
            *largest = fabs(values[i]) > *largest ? fabs(values[i]) : *largest;
        }
    }
    return RIDGE_OK;
}

static ridge_status check_is_exact(const matmul_request *request, int64_t depth) {
    double of_a = 0, of_b = 0, of_addend = 0;
    TRY(find_largest(request->a, &of_a));
    TRY(find_largest(request->b, &of_b));
    TRY(request->addend && is_whole(request->addend) ? find_largest(request->addend, &of_addend) : RIDGE_OK);
    double bound =
        fmax(fabs(request->alpha), 1) * of_a * of_b * (double)depth + fabs(request->beta) * of_addend;
    return bound < 0x1p53
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT,
                      "sums of these integers could reach %.3g, and Ridge is exact only below 2^53; "
                      "ask for the dtype float64 to have them rounded",
                      bound);
}

static void store_as_integers(const void *data, const finished_part *part) {
    for (int64_t row = 0; row < part->rows; row++) {
        uint8_t *element = (uint8_t *)part->c + row * part->ldc * (int64_t)sizeof(double);
        for (int64_t column = 0; column < part->columns; column++, element += sizeof(double)) {
            double sum = 0;
            memcpy(&sum, element, sizeof sum);
            memcpy(element, &(int64_t){(int64_t)sum}, sizeof sum);
        }
    }
}

/* ---- Stacks ---- */

/* Whether the matrices can be used in place with `inner` as their contiguous axis. */
static bool lies_along(const tensor *array, int inner, int outer, int64_t *leading) {
    const int64_t length = extent_at(array, inner);
    *leading = extent_at(array, outer) > 1
                   ? array->strides[outer] >> __builtin_ctzll((uint64_t)array->element_size)
                   : length;
    return (length <= 1 || array->strides[inner] == array->element_size) && *leading >= length;
}

/* Returns whether the view can be used in place. */
static bool describe_stack(stacked_job *job, const tensor *array, matrix_axes axes, role part) {
    stack *self = &job->stacks[part];
    self->data = array->data;
    for (int axis = 0; axis < job->batch_rank; axis++) {
        int own = axis - (job->batch_rank - axes.batch_rank);
        self->strides[axis] = extent_at(array, own) > 1 ? array->strides[own] : 0;
    }
    if (!tensor_is_native(array, job->each.dtype)) {
        return false;
    }
    self->is_transposed = !lies_along(array, axes.columns, axes.rows, &self->leading);
    return !self->is_transposed ||
           (part != RESULT && lies_along(array, axes.rows, axes.columns, &self->leading));
}

/* Gives `copy`, which has its shape, room on the host for the product's type. */
static ridge_status make_room(const stacked_job *job, tensor *copy, arena *scope) {
    if (copy->place != PLACE_HOST) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "an array on a device must be %s, aligned, with contiguous rows or columns",
                    dtype_name(job->each.dtype));
    }
    tensor_set_dtype(copy, job->each.dtype);
    copy->big_endian = false;
    return tensor_allocate(copy, scope);
}

static ridge_status place_operand(stacked_job *job, const tensor *array, matrix_axes axes, role part,
                                  arena *scope) {
    if (describe_stack(job, array, axes, part)) {
        return RIDGE_OK;
    }
    const tensor own = without_repeats(array, axes.batch_rank);
    tensor copy = own;
    TRY(make_room(job, &copy, scope));
    TRY(tensor_convert(&own, 0, tensor_count(&own), copy.dtype, (void *)copy.data));
    describe_stack(job, &copy, axes, part);
    return RIDGE_OK;
}

/* Whether the batch axes from `first` on make one batch, which it then puts in the product. */
static bool join_axes(const stacked_job *job, int first, matmul_product *product) {
    const int64_t size = bytes_in(product, 1);
    int64_t count = 1, strides[ROLES] = {0};
    for (int axis = job->batch_rank - 1; axis >= first; axis--) {
        for (role part = LEFT; part < ROLES && job->batch_shape[axis] > 1; part++) {
            strides[part] = count == 1 ? job->stacks[part].strides[axis] : strides[part];
            if (strides[part] < 0 || job->stacks[part].strides[axis] != count * strides[part]) {
                return false;
            }
        }
        count *= job->batch_shape[axis];
    }
    product->batch_count = count;
    if (count > 1) {
        product->stride_a = strides[LEFT] / size;
        product->stride_b = strides[RIGHT] / size;
        product->stride_c = strides[RESULT] / size;
    }
    return results_follow_or_adjoin(stored_c(product));
}

static ridge_status multiply_from_axis(const stacked_job *job, int axis, matmul_product product) {
    matmul_product joined = product;
    if (join_axes(job, axis, &joined)) {
        return matmul_multiply(job->context, &joined);
    }
    for (int64_t i = 0; i < job->batch_shape[axis]; i++) {
        matmul_product part = product;
        part.a += i * job->stacks[LEFT].strides[axis];
        part.b += i * job->stacks[RIGHT].strides[axis];
        part.c += i * job->stacks[RESULT].strides[axis];
        TRY(multiply_from_axis(job, axis + 1, part));
    }
    return RIDGE_OK;
}

static ridge_status multiply_stacks(stacked_job *job) {
    matmul_product *each = &job->each;
    each->a = job->stacks[LEFT].data;
    each->b = job->stacks[RIGHT].data;
    each->c = (uint8_t *)job->stacks[RESULT].data;
    each->lda = job->stacks[LEFT].leading;
    each->ldb = job->stacks[RIGHT].leading;
    each->ldc = job->stacks[RESULT].leading;
    each->transpose_a = job->stacks[LEFT].is_transposed;
    each->transpose_b = job->stacks[RIGHT].is_transposed;
    return job->batch_rank ? multiply_from_axis(job, 0, *each) : matmul_multiply(job->context, each);
}

/* `result` has the type of the sums. */
static ridge_status multiply_into(stacked_job *job, const matmul_request *request, const tensor *result,
                                  arena *scope) {
    const tensor *a = request->a, *b = request->b, *addend = request->addend;
    const matrix_axes axes = axes_in_role(request, result, RESULT);
    TRY(place_operand(job, a, axes_in_role(request, a, LEFT), LEFT, scope));
    TRY(place_operand(job, b, axes_in_role(request, b, RIGHT), RIGHT, scope));
    bool is_in_place = describe_stack(job, result, axes, RESULT) && !tensors_overlap(result, a) &&
                       !tensors_overlap(result, b) &&
                       (!addend || (tensor_is_row_major(result) && !tensors_overlap(result, addend)));
    tensor aside;
    if (!is_in_place) {
        aside = *result;
        TRY(make_room(job, &aside, scope));
        describe_stack(job, &aside, axes, RESULT);
    }
    TRY(addend
            ? tensor_convert(addend, 0, tensor_count(addend), result->dtype, (void *)job->stacks[RESULT].data)
            : RIDGE_OK);
    TRY(multiply_stacks(job));
    if (!is_in_place) {
        tensor_copy(result, &aside);
    }
    return RIDGE_OK;
}

static ridge_status check_places(const ridge_context *context, const matmul_request *request,
                                 const tensor *result) {
    const memory_place place = context_place(context);
    if (request->a->place != place || request->b->place != place || result->place != place) {
        return fail(RIDGE_INVALID_ARGUMENT, "this context takes arrays in %s memory",
                    place == PLACE_HOST ? "host" : "device");
    }
    return place == PLACE_HOST || (!request->addend && dtype_is_float(request->a->dtype))
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT,
                      "on a device, only floats can be multiplied, with nothing added");
}

static ridge_status check_has_doubles(const ridge_context *context, const matmul_request *request,
                                      const tensor *result) {
    if (!request->dtype && result->dtype != RIDGE_FLOAT32 && !device_is_host(context->device) &&
        !ridge_matmul_supports(context, request->variant, RIDGE_FLOAT64) &&
        ridge_matmul_supports(context, request->variant, RIDGE_FLOAT32)) {
        return fail(RIDGE_UNAVAILABLE,
                    "%s and %s are multiplied in float64, which %s%s cannot do; ask for the dtype float32 to "
                    "have them rounded",
                    request->a->type_name, request->b->type_name, request->variant ? "the variant " : "",
                    request->variant ? request->variant : ridge_context_device(context));
    }
    return RIDGE_OK;
}

static ALWAYS_INLINE bool is_plain_matrix(const tensor *array, ridge_dtype dtype) {
    return array->dtype == dtype && array->rank == 2 && !array->big_endian && array->place == PLACE_HOST &&
           array->strides[1] == array->element_size &&
           array->strides[0] == array->shape[1] * array->element_size &&
           ((uintptr_t)array->data & (uint64_t)(array->element_size - 1)) == 0;
}

/* Describing the stacks takes several times as long as such a product. */
static bool try_tiny_matrices(const ridge_context *context, const matmul_request *request,
                              const tensor *result) {
    const tensor *a = request->a, *b = request->b;
    const ridge_dtype dtype = result->dtype;
    return dtype != RIDGE_INT64 && !request->addend && is_plain_matrix(a, dtype) &&
           is_plain_matrix(b, dtype) && is_plain_matrix(result, dtype) &&
           matmul_try_tiny(context, &(matmul_product){dtype,
                                                      a->shape[0],
                                                      b->shape[1],
                                                      a->shape[1],
                                                      a->data,
                                                      b->data,
                                                      (uint8_t *)result->data,
                                                      0,
                                                      0,
                                                      0,
                                                      false,
                                                      false,
                                                      request->alpha,
                                                      0,
                                                      1,
                                                      0,
                                                      0,
                                                      0,
                                                      NULL,
                                                      request->variant,
                                                      NULL});
}

static __attribute__((noinline)) ridge_status
multiply_any_views(ridge_context *context, const matmul_request *request, const tensor *result) {
    static const matmul_epilogue to_integers = {store_as_integers};
    const matrix_axes axes = axes_in_role(request, result, RESULT);
    const bool is_integer = result->dtype == RIDGE_INT64;
    TRY(check_places(context, request, result));
    TRY(check_has_doubles(context, request, result));
    stacked_job job; /* Clearing the stacks would show in a tiny product. */
    job.context = context;
    job.batch_rank = axes.batch_rank;
    job.batch_shape = result->shape;
    job.each = (matmul_product){is_integer ? RIDGE_FLOAT64 : result->dtype,
                                extent_at(result, axes.rows),
                                extent_at(result, axes.columns),
                                request->a->shape[request->a->rank - 1],
                                .alpha = request->alpha,
                                .beta = request->addend ? request->beta : 0,
                                .batch_count = 1,
                                .variant = request->variant,
                                .epilogue = is_integer ? &to_integers : NULL};
    if (tensor_count(result) == 0) {
        job.each.m = job.each.k = 0; /* Only a variant that is missing can go wrong. */
        return matmul_multiply(context, &job.each);
    }
    TRY(is_whole(request->a) && is_whole(request->b) && !request->dtype ? check_is_exact(request, job.each.k)
                                                                        : RIDGE_OK);
    tensor sums;
    if (is_integer) {
        sums = *result;
        tensor_set_dtype(&sums, RIDGE_FLOAT64);
    }
    arena scope = {0};
    ridge_status status = multiply_into(&job, request, is_integer ? &sums : result, &scope);
    arena_release(&scope);
    return status;
}

ridge_status matmul_arrays(ridge_context *context, const matmul_request *request, const tensor *result) {
    return try_tiny_matrices(context, request, result) ? RIDGE_OK
                                                       : multiply_any_views(context, request, result);
}
