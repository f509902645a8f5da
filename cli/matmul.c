#include "cli/command.h"

#include "cli/result_file.h"
#include "core/text.h"
#include "io/arrays.h"

#include <float.h>
#include <ridge/matmul.h>
#include <string.h>

typedef struct {
    const char *path;
    bool transposed;
    tensor array;
    int64_t rows, columns; /* Once transposed. */
    int batch_rank;
} operand;

typedef struct {
    ridge_context_options context;
    operand a, b;
    common_flags common;
    const char *addend;
    double alpha, beta;
    bool has_beta;
} request;

enum { OPTION_TRANSPOSE_A = 0x100, OPTION_TRANSPOSE_B, OPTION_ALPHA, OPTION_BETA, OPTION_ADD };

static const struct argp_option flags[] = {
    {"transpose-a", OPTION_TRANSPOSE_A, 0, 0, "Swap the last two axes of A"},
    {"transpose-b", OPTION_TRANSPOSE_B, 0, 0,
     "Swap the last two axes of B, as for a PyTorch layer's weights"},
    {"alpha", OPTION_ALPHA, "X", 0, "Scale the product (default: 1)"},
    {"add", OPTION_ADD, "D.npy", 0, "Add this array, which has the shape of the result"},
    {"beta", OPTION_BETA, "X", 0, "Scale what is added (default: 1)"},
    {"variant", OPTION_VARIANT, "NAME", 0, "The kernel, such as avx2 (default: the best)"},
    {NULL, 'o', "C.npy", 0, "Where to write the float32 result"},
    {0}};

static const char doc[] =
    "Multiplies matrices, vectors or stacks of matrices as numpy.matmul does, in float32.\v"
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
        return usage_check(state, parse_number(text, "--alpha", -FLT_MAX, FLT_MAX, &given->alpha));
    case OPTION_BETA:
        given->has_beta = true;
        return usage_check(state, parse_number(text, "--beta", -FLT_MAX, FLT_MAX, &given->beta));
    case OPTION_ADD:
        given->addend = text;
        return 0;
    case ARGP_KEY_END:
        usage_require(state, given->a.path, "A.npy");
        usage_require(state, given->b.path, "B.npy");
        usage_require(state, given->common.output, "-o C.npy");
        return usage_check(state, given->has_beta && !given->addend
                                      ? fail(RIDGE_INVALID_ARGUMENT, "--beta needs --add")
                                      : RIDGE_OK);
    default:
        return parse_common_flag(key, text, &given->common);
    }
}

/* A vector is a row on the left and a column on the right. */
static ridge_status read_operand(operand *self, bool is_left, arena *scope) {
    const tensor *array = &self->array;
    TRY(read_array(self->path, scope, &self->array));
    if (array->rank == 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s is a single number, and must be a vector or a matrix",
                    self->path);
    }
    if (array->rank == 1) {
        self->transposed = false;
        self->rows = is_left ? 1 : array->shape[0];
        self->columns = is_left ? array->shape[0] : 1;
        return RIDGE_OK;
    }
    self->batch_rank = array->rank - 2;
    self->rows = array->shape[self->batch_rank + self->transposed];
    self->columns = array->shape[self->batch_rank + !self->transposed];
    return RIDGE_OK;
}

/* The extent on an axis of the result's `batch_rank`; an operand with fewer axes lacks the first ones. */
static int64_t batch_extent(const operand *self, int batch_rank, int axis) {
    int own_axis = axis - (batch_rank - self->batch_rank);
    return own_axis < 0 ? 1 : self->array.shape[own_axis];
}

static ridge_status refuse_shapes(const request *given, const char *what, int64_t of_a, int64_t of_b) {
    return fail(RIDGE_INVALID_ARGUMENT, "cannot multiply %s %s%s by %s %s%s: %s are %" PRId64 " and %" PRId64,
                given->a.path, format_shape(&given->a.array).text, given->a.transposed ? " transposed" : "",
                given->b.path, format_shape(&given->b.array).text, given->b.transposed ? " transposed" : "",
                what, of_a, of_b);
}

static int result_batch_rank(const request *given) {
    return (int)max_i64(given->a.batch_rank, given->b.batch_rank);
}

static ridge_status shape_result(const request *given, tensor *result) {
    const operand *a = &given->a, *b = &given->b;
    if (a->columns != b->rows) {
        return refuse_shapes(given, "the inner sizes", a->columns, b->rows);
    }
    int batch_rank = result_batch_rank(given);
    for (int axis = 0; axis < batch_rank; axis++) {
        int64_t of_a = batch_extent(a, batch_rank, axis), of_b = batch_extent(b, batch_rank, axis);
        if (of_a != of_b && of_a != 1 && of_b != 1) {
            return refuse_shapes(given, "the sizes of the stacks", of_a, of_b);
        }
        result->shape[result->rank++] = of_a == 1 ? of_b : of_a;
    }
    if (a->array.rank > 1) {
        result->shape[result->rank++] = a->rows;
    }
    if (b->array.rank > 1) {
        result->shape[result->rank++] = b->columns;
    }
    tensor_set_dtype(result, RIDGE_FLOAT32);
    return RIDGE_OK;
}

static ridge_status read_addend(const char *path, const tensor *result, arena *scope, float *elements) {
    tensor addend;
    TRY(read_array(path, scope, &addend));
    if (strcmp(format_shape(&addend).text, format_shape(result).text) != 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s has the shape %s, and the result has %s", path,
                    format_shape(&addend).text, format_shape(result).text);
    }
    TRY_IN(tensor_convert(&addend, 0, tensor_count(&addend), RIDGE_FLOAT32, elements), "%s", path);
    return RIDGE_OK;
}

/* A matrix in Fortran order is the transpose of one in C order, and needs no copy. */
static ridge_status load_operand(const operand *self, arena *scope, const float **elements,
                                 bool *transposed) {
    tensor array = self->array;
    *transposed = self->transposed;
    if (array.rank == 2 && array.strides[0] < array.strides[1]) {
        for (int axis = 0; axis < 2; axis++) {
            array.shape[axis] = self->array.shape[1 - axis];
            array.strides[axis] = self->array.strides[1 - axis];
        }
        *transposed = !self->transposed;
    }
    TRY_IN(tensor_as(&array, RIDGE_FLOAT32, scope, (const void **)elements), "%s", self->path);
    return RIDGE_OK;
}

/* One call covers the last batch axes, as far as each operand has all of them or none. The axes before those
 * are looped over. `problem` is for one matrix, or for those of the axes from `axis` on. */
static ridge_status multiply_stacks(ridge_context *context, const request *given, const tensor *result,
                                    int axis, ridge_matmul_problem problem) {
    int batch_rank = result_batch_rank(given);
    int64_t a_count = 1, b_count = 1, count = 1;
    for (int later = axis; later < batch_rank; later++) {
        a_count *= batch_extent(&given->a, batch_rank, later);
        b_count *= batch_extent(&given->b, batch_rank, later);
        count *= result->shape[later];
    }
    int64_t a_size = problem.m * problem.k, b_size = problem.k * problem.n, c_size = problem.m * problem.n;
    if ((a_count == count || a_count == 1) && (b_count == count || b_count == 1)) {
        problem.batch_count = count;
        problem.stride_a = a_count == 1 ? 0 : a_size;
        problem.stride_b = b_count == 1 ? 0 : b_size;
        problem.stride_c = c_size;
        return ridge_matmul(context, &problem);
    }
    int64_t extent = result->shape[axis];
    for (int64_t i = 0; i < extent; i++) {
        ridge_matmul_problem part = problem;
        part.a += batch_extent(&given->a, batch_rank, axis) == 1 ? 0 : i * a_count / extent * a_size;
        part.b += batch_extent(&given->b, batch_rank, axis) == 1 ? 0 : i * b_count / extent * b_size;
        part.c += i * count / extent * c_size;
        TRY(multiply_stacks(context, given, result, axis + 1, part));
    }
    return RIDGE_OK;
}

static ridge_status matmul(invocation *call) {
    const struct argp_child children[] = {{&context_parser}, {0}};
    const struct argp parser = {flags, parse_flag, "A.npy B.npy -o C.npy", doc, children};
    request given = {RIDGE_CONTEXT_OPTIONS_INIT, .alpha = 1, .beta = 1};
    arena *scope = &call->scope;
    TRY(parse_arguments(call, &parser, &given));
    TRY(read_operand(&given.a, true, scope));
    TRY(read_operand(&given.b, false, scope));
    tensor result = {0};
    TRY(shape_result(&given, &result));

    ridge_matmul_problem problem = RIDGE_MATMUL_PROBLEM_INIT;
    problem.m = given.a.rows;
    problem.n = given.b.columns;
    problem.k = given.a.columns;
    problem.alpha = (float)given.alpha;
    problem.beta = given.addend ? (float)given.beta : 0;
    problem.variant = given.common.variant;
    TRY_IN(allocate_array(&result, scope, (void **)&problem.c), "the result");
    TRY(given.addend ? read_addend(given.addend, &result, scope, problem.c) : RIDGE_OK);
    TRY(load_operand(&given.a, scope, &problem.a, &problem.transpose_a));
    TRY(load_operand(&given.b, scope, &problem.b, &problem.transpose_b));

    ridge_context *context = NULL;
    TRY(open_context(call, &given.context, &context));
    output_file *file = NULL;
    TRY(output_open(given.common.output, scope, &file));
    TRY(tensor_count(&result) ? multiply_stacks(context, &given, &result, 0, problem) : RIDGE_OK);
    TRY(write_array(file, &result));
    return commit_result(file);
}

const command matmul_command = {"matmul", "Multiply matrices", matmul};
