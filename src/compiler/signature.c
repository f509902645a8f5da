/* Checking a caller's options, call and memory. A *signature* is everything about a call that the code
 * depends on: the output's size, the inputs' types and shapes, the values of the constants, and the options.
 * Calls with equal signatures share their code. */
#include "compiler/signature.h"

#include "core/half.h"
#include "core/tensor.h"

#include <math.h>
#include <string.h>

/* Indices have 32 bits, and the last lanes of a strided vector need room past the end. */
enum { MAX_EXTENT = 2000000000 };
/* Leaves room to multiply by the bytes of a cell. */
#define MAX_ELEMENTS 0x1p48

static bool is_half(ridge_dtype dtype) {
    return dtype == RIDGE_FLOAT16 || dtype == RIDGE_BFLOAT16;
}

static const char *name_of(ridge_dtype dtype) {
    return dtype_is_public(dtype) ? dtype_name(dtype) : "no ridge_dtype";
}

ridge_status check_kernel_options(const ridge_kernel_options *options) {
    ridge_dtype dtype = options->dtype;
    if (!(dtype_is_integer(dtype) && dtype_size(dtype) <= 4) && dtype != RIDGE_FLOAT32 &&
        dtype != RIDGE_FLOAT64) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "dtype is %s; a kernel's results are float32, float64 or integers of up to 32 bits",
                    name_of(dtype));
    }
    if (options->precision != RIDGE_PRECISION_AUTO && options->precision != RIDGE_FLOAT32 &&
        options->precision != RIDGE_FLOAT64) {
        return fail(RIDGE_INVALID_ARGUMENT, "precision is %s; it must be auto, float32 or float64",
                    name_of(options->precision));
    }
    if (options->max_iterations < 1) {
        return fail(RIDGE_INVALID_ARGUMENT, "max_iterations is %" PRId64 "; it must be at least 1",
                    options->max_iterations);
    }
    return require(options->name, "options.name");
}

static ridge_status check_shape(const int64_t *shape, int rank) {
    double elements = 1;
    for (int axis = 0; axis < rank; axis++) {
        if (shape[axis] < 0 || shape[axis] > MAX_EXTENT) {
            return fail(RIDGE_INVALID_ARGUMENT, "an axis has the length %" PRId64 "; it must be from 0 to %d",
                        shape[axis], MAX_EXTENT);
        }
        elements *= (double)max_i64(shape[axis], 1);
    }
    return elements <= MAX_ELEMENTS ? RIDGE_OK
                                    : fail(RIDGE_INVALID_ARGUMENT, "%.3g elements are too many", elements);
}

static ridge_status check_number(const ridge_kernel_value *given, double *number) {
    range allowed = range_of_dtype(given->dtype);
    *number = given->dtype == RIDGE_BOOL ? given->number != 0 : given->number;
    if (!dtype_is_integer(given->dtype)) {
        return RIDGE_OK;
    }
    *number += 0.0; /* Integers have no -0. */
    return *number == trunc(*number) && *number >= allowed.low && *number <= allowed.high
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT, "the number %.17g is no %s", *number, dtype_name(given->dtype));
}

static ridge_status add_input(checked_call *call, const ridge_kernel_value *given,
                              const char *constant_name) {
    int index = call->signature.input_count++;
    ir_input *input = &call->inputs[index];
    if (!dtype_is_public(given->dtype) || is_half(given->dtype)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "its dtype is %s; kernels read booleans, integers, float32 and float64",
                    name_of(given->dtype));
    }
    if (given->rank < 0 || given->rank > MAX_ARRAY_RANK) {
        return fail(RIDGE_INVALID_ARGUMENT, "it has %d dimensions; kernels read arrays of up to %d",
                    given->rank, MAX_ARRAY_RANK);
    }
    TRY(check_shape(given->shape, given->rank));
    *input = (ir_input){constant_name, given->dtype, given->rank};
    memcpy(input->shape, given->shape, (size_t)given->rank * sizeof(int64_t));
    call->run.arrays[index] = given->rank > 0 ? given->data : NULL;
    call->run.numbers[index] = 0;
    TRY(given->rank == 0 ? check_number(given, &call->run.numbers[index]) : RIDGE_OK);
    input->number = constant_name ? call->run.numbers[index] : 0;
    return RIDGE_OK;
}

static ridge_status add_constant(checked_call *call, int64_t index) {
    const ridge_kernel_value *constants = call->given.constants;
    TRY(require(constants[index].name, "a constant's name"));
    for (int64_t earlier = 0; earlier < index; earlier++) {
        if (strcmp(constants[earlier].name, constants[index].name) == 0) {
            return fail(RIDGE_INVALID_ARGUMENT, "the constant '%s' is given twice", constants[index].name);
        }
    }
    TRY_IN(add_input(call, &constants[index], constants[index].name), "the constant '%s'",
           constants[index].name);
    return RIDGE_OK;
}

static ridge_status check_output(checked_call *call) {
    const int64_t *output = call->given.output;
    call->output_rank = output[2] != -1 ? 3 : output[1] != -1 ? 2 : 1;
    TRY_IN(check_shape(output, call->output_rank), "the output");
    for (int axis = 0; axis < 3; axis++) {
        call->signature.size[axis] = axis < call->output_rank ? output[axis] : 1;
    }
    return RIDGE_OK;
}

static ir_precision precision_of(const ridge_kernel_options *options, const ir_signature *signature) {
    if (options->precision != RIDGE_PRECISION_AUTO) {
        return options->precision == RIDGE_FLOAT32 ? PRECISION_SINGLE : PRECISION_DOUBLE;
    }
    bool has_doubles = signature->dtype == RIDGE_FLOAT64;
    for (int i = 0; i < signature->input_count; i++) {
        has_doubles |= signature->inputs[i].rank > 0 && signature->inputs[i].dtype == RIDGE_FLOAT64;
    }
    return has_doubles ? PRECISION_DOUBLE : PRECISION_MIXED;
}

ridge_status check_kernel_call(const ridge_kernel_options *options, const ridge_kernel_call *given,
                               checked_call *call) {
    call->given = (ridge_kernel_call)RIDGE_KERNEL_CALL_INIT;
    TRY(adopt_struct(&call->given, sizeof call->given, given, "call"));
    given = &call->given;
    TRY(require_count(given->argument_count, "argument_count"));
    TRY(require_count(given->constant_count, "constant_count"));
    TRY(given->argument_count ? require(given->arguments, "arguments") : RIDGE_OK);
    TRY(given->constant_count ? require(given->constants, "constants") : RIDGE_OK);
    TRY(given->seed == -1 ? RIDGE_OK : require_count(given->seed, "seed"));
    if (given->argument_count > MAX_INPUTS - given->constant_count) {
        return fail(RIDGE_INVALID_ARGUMENT, "a kernel takes at most %d arguments and constants together",
                    MAX_INPUTS);
    }
    call->signature = (ir_signature){.inputs = call->inputs,
                                     .argument_count = (int)given->argument_count,
                                     .dtype = options->dtype,
                                     .max_iterations = options->max_iterations,
                                     .fast_math = options->fast_math,
                                     .checked = options->checked};
    for (int i = 0; i < given->argument_count; i++) {
        TRY_IN(add_input(call, &given->arguments[i], NULL), "argument %d", i + 1);
    }
    for (int64_t i = 0; i < given->constant_count; i++) {
        TRY(add_constant(call, i));
    }
    call->signature.precision = precision_of(options, &call->signature);
    return check_output(call);
}

static bool overlap(const void *a, int64_t a_bytes, const void *b, int64_t b_bytes) {
    return a_bytes > 0 && b_bytes > 0 && (uintptr_t)a < (uintptr_t)b + (uintptr_t)b_bytes &&
           (uintptr_t)b < (uintptr_t)a + (uintptr_t)a_bytes;
}

static ridge_status check_array(const void *data, int64_t bytes, ridge_dtype dtype) {
    if (bytes > 0 && (uintptr_t)data % (uintptr_t)dtype_size(dtype) != 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "its data is not aligned for %s", dtype_name(dtype));
    }
    return bytes > 0 ? require(data, "its data") : RIDGE_OK;
}

ridge_status check_kernel_memory(const kernel_run *run, int64_t result_count) {
    const ir_program *program = run->lowered;
    const ir_signature *signature = program->signature;
    if (result_count != program->result_count) {
        return fail(RIDGE_INVALID_ARGUMENT, "count is %" PRId64 ", and the kernel has %d result%s",
                    result_count, program->result_count, program->result_count == 1 ? "" : "s");
    }
    TRY(require((const void *)run->results, "results"));
    for (int i = 0; i < signature->input_count; i++) {
        TRY_IN(check_array(run->arrays[i], input_bytes(&signature->inputs[i]), signature->inputs[i].dtype),
               "input %d", i + 1);
    }
    for (int result = 0; result < result_count; result++) {
        int64_t bytes = result_bytes(program, result);
        TRY_IN(check_array(run->results[result], bytes, signature->dtype), "result %d", result + 1);
        for (int i = 0; i < signature->input_count; i++) {
            if (overlap(run->results[result], bytes, run->arrays[i], input_bytes(&signature->inputs[i]))) {
                return fail(RIDGE_INVALID_ARGUMENT,
                            "the output overlaps input %d; a kernel cannot work in place", i + 1);
            }
        }
        for (int other = 0; other < result; other++) {
            if (overlap(run->results[result], bytes, run->results[other], result_bytes(program, other))) {
                return fail(RIDGE_INVALID_ARGUMENT, "results %d and %d overlap", other + 1, result + 1);
            }
        }
    }
    return RIDGE_OK;
}

static bool same_input(const ir_input *a, const ir_input *b) {
    return a->dtype == b->dtype && a->rank == b->rank && memcmp(a->shape, b->shape, sizeof a->shape) == 0 &&
           load_u64((const uint8_t *)&a->number) == load_u64((const uint8_t *)&b->number) &&
           (!a->constant_name || strcmp(a->constant_name, b->constant_name) == 0);
}

bool same_signature(const ir_signature *a, const ir_signature *b) {
    bool same = memcmp(a->size, b->size, sizeof a->size) == 0 && a->input_count == b->input_count &&
                a->argument_count == b->argument_count;
    for (int i = 0; same && i < a->input_count; i++) {
        same = same_input(&a->inputs[i], &b->inputs[i]);
    }
    return same;
}

const ir_signature *copy_signature(workspace *space, const ir_signature *signature) {
    ir_signature *copy = NEW(space, ir_signature, 1);
    ir_input *inputs = NEW(space, ir_input, signature->input_count);
    for (int i = 0; i < signature->input_count; i++) {
        inputs[i] = signature->inputs[i];
        inputs[i].constant_name =
            inputs[i].constant_name ? workspace_format(space, "%s", inputs[i].constant_name) : NULL;
    }
    *copy = *signature;
    copy->inputs = inputs;
    return copy;
}
