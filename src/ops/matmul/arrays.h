/* numpy.matmul for views of any type and layout, as Python and the command need it. */
#pragma once

#include "core/tensor.h"

#include <ridge/context.h>

/* alpha a b + beta addend. Vectors and stacks of matrices follow numpy's rules. */
typedef struct {
    const tensor *a, *b;
    const tensor *addend; /* Of the result's shape, or NULL. */
    double alpha, beta;
    ridge_dtype dtype; /* float32 or float64, to convert everything to it; or 0, to lose nothing. */
    const char *variant;
} matmul_request;

/* Gives the result's shape and type. The message says only which sizes disagree. */
ridge_status matmul_describe_result(const matmul_request *request, tensor *result);

/* `result` has that shape and type, and any strides with which it does not overlap itself. It may overlap
 * the operands. Those are read in place where they can be, and broadcasting copies nothing. Views on a device
 * are never copied, and are refused if they would have to be. */
ridge_status matmul_arrays(ridge_context *context, const matmul_request *request, const tensor *result);
