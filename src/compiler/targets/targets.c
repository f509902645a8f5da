#include "compiler/targets/target.h"

#include "compiler/glsl/glsl.h"
#include "core/tensor.h"
#include "core/text.h"

#include <string.h>

static const kernel_target targets[] = {
    {{"avx512", DEVICE_CPU, CPU_AVX512}, {.lanes = 16, .registers = 32}, native_compile, native_run},
    {{"avx2", DEVICE_CPU, CPU_AVX2}, {.lanes = 8, .registers = 16}, native_compile, native_run},
    {{"neon", DEVICE_CPU, CPU_NEON}, {.lanes = 4, .registers = 32}, native_compile, native_run},
    {{"portable", DEVICE_CPU, CPU_ANY}, {.lanes = 4, .registers = 16}, native_compile, native_run},
    {{"scalar", DEVICE_CPU, CPU_ANY}, {.lanes = 1}, native_compile, native_run},
    {{"gpu", DEVICE_GPU, CPU_ANY}, .compile = gpu_compile, .run = gpu_run},
    {{"simd-threads", DEVICE_WASM, CPU_ANY}, {.lanes = 4}, wasm_compile, wasm_run_on_threads},
    {{"simd", DEVICE_WASM, CPU_ANY}, {.lanes = 4}, wasm_compile, wasm_run},
    {{"scalar", DEVICE_WASM, CPU_ANY}, {.lanes = 1}, wasm_compile, wasm_run},
    {{"interpreter", DEVICE_REFERENCE, CPU_ANY}, .run = interpret},
    {{"glsl", DEVICE_GLES, CPU_ANY}, .compile = glsl_compile, .run = glsl_run},
};

const variant_table kernel_targets = VARIANT_TABLE("the kernel compiler", targets);

static void emit_ir(workspace *space, const compile_request *request, text_buffer *text) {
    ir_print(optimize(space, request->lowered, &(assumptions){request->numbers}), text);
}

static const kernel_emitter emitters[] = {
    {"ir", emit_ir},        {"vector-ir", emit_plan},   {"llvm", emit_llvm},
    {"asm", emit_assembly}, {"cuda", emit_gpu},         {"opencl", emit_gpu},
    {"glsl", emit_glsl},    {"wasm", emit_wasm_module}, {"wasm-types", emit_wasm_types},
};

const kernel_emitter *find_emitter(const char *name) {
    char known[128] = "";
    for (size_t i = 0; i < COUNT_OF(emitters); i++) {
        if (strcmp(name, emitters[i].name) == 0) {
            return &emitters[i];
        }
        append_to_list(known, sizeof known, emitters[i].name);
    }
    set_message("there is no target called '%s'; Ridge knows %s", name, known);
    return NULL;
}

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

ridge_status describe_fault(const kernel_fault *fault, int64_t max_iterations) {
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
