#include "cli/command.h"

#include "cli/result_file.h"
#include "core/text.h"
#include "io/arrays.h"
#include "ops/matmul/arrays.h"

#include <float.h>
#include <math.h>

typedef struct {
    const char *path;
    bool transposed;
    shape_text shape; /* As in the file. */
    tensor array;
} operand;

typedef struct {
    ridge_context_options context;
    operand a, b, addend;
    common_flags common;
    ridge_dtype dtype;
    double alpha, beta;
    bool has_beta;
} request;

enum { OPTION_TRANSPOSE_A = 0x100, OPTION_TRANSPOSE_B, OPTION_ALPHA, OPTION_BETA, OPTION_ADD, OPTION_DTYPE };

static const struct argp_option flags[] = {
    {"transpose-a", OPTION_TRANSPOSE_A, 0, 0, "Swap the last two axes of A"},
    {"transpose-b", OPTION_TRANSPOSE_B, 0, 0,
     "Swap the last two axes of B, as for a PyTorch layer's weights"},
    {"alpha", OPTION_ALPHA, "X", 0, "Scale the product (default: 1)"},
    {"add", OPTION_ADD, "D.npy", 0, "Add this array, which has the shape of the result"},
    {"beta", OPTION_BETA, "X", 0, "Scale what is added (default: 1)"},
    {"dtype", OPTION_DTYPE, "TYPE", 0, "Convert everything to float32 or float64 (default: lose nothing)"},
    {"variant", OPTION_VARIANT, "NAME", 0, "The kernel, such as avx2 (default: the best)"},
    {NULL, 'o', "C.npy", 0, "Where to write the result, as .npy or .safetensors"},
    {0}};

static const char doc[] = "Multiplies matrices, vectors or stacks of matrices as numpy.matmul does. Float64 "
                          "gives float64, narrower floats give float32, and integers give an exact int64.\v"
                          "Examples:\n"
                          "  ridge matmul a.npy b.npy -o c.npy\n"
                          "  ridge matmul inputs.npy weights.npy --transpose-b --device opencl -o out.npy";

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    request *given = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &given->context;
        return 0;
    case ARGP_KEY_ARG:
        (state->arg_num == 0 ? &given->a : &given->b)->path = text;
        return state->arg_num < 2 ? 0 : ARGP_ERR_UNKNOWN;
    case OPTION_TRANSPOSE_A:
        given->a.transposed = true;
        return 0;
    case OPTION_TRANSPOSE_B:
        given->b.transposed = true;
        return 0;
    case OPTION_ALPHA:
        return usage_check(state, parse_number(text, "--alpha", -DBL_MAX, DBL_MAX, &given->alpha));
    case OPTION_BETA:
        given->has_beta = true;
        return usage_check(state, parse_number(text, "--beta", -DBL_MAX, DBL_MAX, &given->beta));
    case OPTION_ADD:
        given->addend.path = text;
        return 0;
    case OPTION_DTYPE:
        given->dtype = dtype_named(text);
        return usage_check(state, parse_choice(text, "--dtype", "float32,float64", &(int){0}));
    case ARGP_KEY_END:
        usage_require(state, given->a.path, "A.npy");
        usage_require(state, given->b.path, "B.npy");
        usage_require(state, given->common.output, "-o C.npy");
        return usage_check(state, given->has_beta && !given->addend.path
                                      ? fail(RIDGE_INVALID_ARGUMENT, "--beta needs --add")
                                      : RIDGE_OK);
    default:
        return parse_common_flag(key, text, &given->common);
    }
}

static ridge_status read_operand(operand *self, arena *scope) {
    tensor *array = &self->array;
    TRY(read_array(self->path, scope, array));
    if (array->dtype == DTYPE_OPAQUE) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s holds %s, where real numbers are needed", self->path,
                    array->type_name);
    }
    self->shape = format_shape(array);
    self->transposed &= array->rank > 1;
    if (self->transposed) {
        const tensor stored = *array;
        for (int axis = array->rank - 2, other = array->rank - 1; axis < array->rank; axis++, other--) {
            array->shape[axis] = stored.shape[other];
            array->strides[axis] = stored.strides[other];
        }
    }
    return RIDGE_OK;
}

static ridge_status describe_result(const request *given, const matmul_request *product, tensor *result) {
    const operand *a = &given->a, *b = &given->b;
    if (a->array.rank == 0 || b->array.rank == 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s is a single number, and must be a vector or a matrix",
                    (a->array.rank ? b : a)->path);
    }
    TRY_IN(matmul_describe_result(product, result), "cannot multiply %s %s%s by %s %s%s", a->path,
           a->shape.text, a->transposed ? " transposed" : "", b->path, b->shape.text,
           b->transposed ? " transposed" : "");
    if (product->addend && !tensors_have_one_shape(product->addend, result)) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s has the shape %s, and the result has %s", given->addend.path,
                    given->addend.shape.text, format_shape(result).text);
    }
    if (result->dtype == RIDGE_FLOAT32 && fmax(fabs(product->alpha), fabs(product->beta)) > FLT_MAX) {
        return fail(RIDGE_INVALID_ARGUMENT, "--alpha and --beta must fit float32, unless --dtype is float64");
    }
    return RIDGE_OK;
}

static ridge_status matmul(invocation *call) {
    const struct argp_child children[] = {{&context_parser}, {0}};
    const struct argp parser = {flags, parse_flag, "A.npy B.npy -o C.npy", doc, children};
    request given = {RIDGE_CONTEXT_OPTIONS_INIT, .alpha = 1, .beta = 1};
    arena *scope = &call->scope;
    TRY(parse_arguments(call, &parser, &given));
    TRY(read_operand(&given.a, scope));
    TRY(read_operand(&given.b, scope));
    TRY(given.addend.path ? read_operand(&given.addend, scope) : RIDGE_OK);
    const matmul_request product = {
        &given.a.array,      &given.b.array, given.addend.path ? &given.addend.array : NULL,
        given.alpha,         given.beta,     given.dtype,
        given.common.variant};
    tensor result = {0};
    void *elements = NULL;
    TRY(describe_result(&given, &product, &result));
    TRY_IN(allocate_array(&result, scope, &elements), "the result");

    ridge_context *context = NULL;
    output_file *file = NULL;
    TRY(open_context(call, &given.context, &context));
    TRY(open_for_array(given.common.output, &result, scope, &file));
    TRY(matmul_arrays(context, &product, &result));
    TRY(write_array(file, &result));
    return commit_result(file);
}

const command matmul_command = {"matmul", "Multiply matrices", matmul};
