#include "compiler/targets/target.h"

#include "core/tensor.h"

int64_t input_bytes(const ir_input *input) {
    int64_t bytes = input->rank > 0 ? dtype_size(input->dtype) : 0;
    for (int axis = 0; axis < input->rank; axis++) {
        bytes *= input->shape[axis];
    }
    return bytes;
}

int64_t result_bytes(const ir_program *program, int result) {
    const int64_t *size = program->signature->size;
    return size[0] * size[1] * size[2] * program->results[result].components *
           dtype_size(program->signature->dtype);
}

void print_results_as_json(text_buffer *text, const ir_program *program) {
    for (int i = 0; i < program->result_count; i++) {
        const ir_result *result = &program->results[i];
        text_print(text, "%s{\"name\":", i ? "," : "[");
        text_quote(text, result->name);
        text_print(text, ",\"shape\":[");
        for (int axis = 0; axis < result->rank; axis++) {
            text_print(text, "%s%" PRId64, axis ? "," : "", result->shape[axis]);
        }
        text_print(text, "]}");
    }
    text_print(text, "]");
}

ridge_status describe_fault(const kernel_fault *fault, int64_t max_iterations) {
    if (fault->kind == FAULT_UNKNOWN_OPERATION) {
        return fail(RIDGE_DEVICE_ERROR, "a fault in Ridge's compiler: the interpreter lacks an operation");
    }
    if (fault->kind == FAULT_RAGGED) {
        return fail(RIDGE_INVALID_ARGUMENT, "this array is copied or returned, so it must always have grown "
                                            "to the same length; use new Array(N)");
    }
    if (fault->kind == FAULT_ENDLESS) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "this loop ran more than %" PRId64
                    " times, counting the loops inside it; if it does end, raise the maximum of iterations",
                    max_iterations);
    }
    return fail(RIDGE_INVALID_ARGUMENT, "this index is outside its array, in the cell x = %d, y = %d, z = %d",
                fault->cell[0], fault->cell[1], fault->cell[2]);
}

ridge_status explain_fault(const kernel_run *run, const kernel_fault *fault) {
    if (fault->kind == FAULT_NONE) {
        return RIDGE_OK;
    }
    ridge_status status = describe_fault(fault, run->lowered->signature->max_iterations);
    point_message_at(run->source, fault->position);
    return status;
}
