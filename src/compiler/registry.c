/* Every place that a kernel can run in, and every language that it can be written out in. */
#include "compiler/registry.h"

#include "compiler/glsl/glsl.h"
#include "compiler/gpu/gpu.h"
#include "compiler/native/native.h"
#include "compiler/targets/interpreter.h"
#include "compiler/wasm/wasm.h"
#include "compiler/wgsl/wgsl.h"
#include "core/text.h"

#include <string.h>

static const kernel_target targets[] = {
    {{"avx512", DEVICE_CPU, CPU_AVX512}, {.lanes = 16, .registers = 32}, native_compile, native_run, true},
    {{"avx2", DEVICE_CPU, CPU_AVX2}, {.lanes = 8, .registers = 16}, native_compile, native_run, true},
    {{"neon", DEVICE_CPU, CPU_NEON}, {.lanes = 4, .registers = 32}, native_compile, native_run, true},
    {{"portable", DEVICE_CPU, CPU_ANY}, {.lanes = 4, .registers = 16}, native_compile, native_run, true},
    {{"scalar", DEVICE_CPU, CPU_ANY}, {.lanes = 1}, native_compile, native_run, true},
    {{"gpu", DEVICE_GPU, CPU_ANY}, .compile = gpu_compile, .run = gpu_run},
    {{"simd-threads", DEVICE_WASM, CPU_ANY}, {.lanes = 4}, wasm_compile, wasm_run_on_threads, true},
    {{"simd", DEVICE_WASM, CPU_ANY}, {.lanes = 4}, wasm_compile, wasm_run, true},
    {{"scalar", DEVICE_WASM, CPU_ANY}, {.lanes = 1}, wasm_compile, wasm_run, true},
    {{"interpreter", DEVICE_REFERENCE, CPU_ANY}, .run = interpret},
    {{"glsl", DEVICE_GLES, CPU_ANY}, .compile = glsl_compile, .run = glsl_run},
};

const variant_table kernel_targets = VARIANT_TABLE("the kernel compiler", targets);

static void emit_ir(workspace *space, const compile_request *request, text_buffer *text) {
    ir_print(optimize(space, request->lowered, &(assumptions){request->numbers}), text);
}

static const kernel_emitter emitters[] = {
    {"ir", emit_ir},
    {"vector-ir", emit_plan, true},
    {"llvm", emit_llvm, true},
    {"asm", emit_assembly, true},
    {"cuda", emit_gpu},
    {"hip", emit_gpu},
    {"opencl", emit_gpu},
    {"glsl", emit_glsl},
    {"wgsl", emit_wgsl},
    {"wasm", emit_wasm_module},
    {"wasm-types", emit_wasm_types},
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
