/* Compiled kernels on the `wasm` device. */
#include "compiler/wasm/wasm.h"

#include "compiler/wasm/assemble.h"
#include "core/half.h"
#include "core/json.h"
#include "device/staging.h"
#include "device/wasm/node.h"

typedef struct {
    device *owner;
    int64_t program;
} wasm_code;

static void release_code(void *resource) {
    const wasm_code *code = resource;
    node_unload(code->owner, code->program);
}

const void *wasm_compile(workspace *space, const compile_request *request) {
    wasm_assembly assembly = start_assembly(space, request->lowered->signature);
    assembly.can_be_cancelled = true;
    kernel_plan plan =
        plan_for_wasm(&assembly, request->lowered, request->numbers, request->target->machine.lanes > 1);
    wasm_version version = add_version(&assembly, &plan, NULL);
    wasm_binary binary = encode_module(&assembly.module);
    binary.bytes.data[binary.memory_flags_at] |= WASM_SHARED_MEMORY;

    wasm_code *code = arena_allocate(request->keep, 1, sizeof *code);
    workspace_require(space, allocated(code));
    *code = (wasm_code){request->device};
    workspace_require(space, node_load(code->owner, binary.bytes.data, (int64_t)binary.bytes.size,
                                       assembly.scratch_bytes,
                                       workspace_format(space, "{%s}", version.description), &code->program));
    workspace_require(space, arena_defer(request->keep, release_code, code));
    return code;
}

/* Its bits, since JSON has no NaN, no infinity and no -0. */
static json_t *exact_number(double number) {
    int64_t bits = (int64_t)load_u64((const uint8_t *)&number);
    return json_sprintf("%" PRId64, bits);
}

static ridge_status json_append(json_t *list, json_t *item) {
    return json_array_append_new(list, item) == 0 ? RIDGE_OK : out_of_memory();
}

static ridge_status describe_input(staging *stage, const kernel_run *run, int index, json_t *inputs) {
    const ir_input *input = &run->lowered->signature->inputs[index];
    const int64_t *shape = input->shape;
    const void *array = input_bytes(input) > 0 ? run->arrays[index] : NULL;
    TRY(stage_input(stage, &array, input_bytes(input)));
    return json_append(inputs,
                       json_pack("{sI s[IIII] so}", "address", node_offset(array), "shape", shape[0],
                                 shape[1], shape[2], shape[3], "bits", exact_number(run->numbers[index])));
}

static ridge_status launch(const wasm_code *code, staging *stage, const kernel_run *run, int threads,
                           kernel_fault *fault) {
    const ir_signature *signature = run->lowered->signature;
    json_t *call = arena_json(
        &stage->scope, json_pack("{s[III] s[II] si s[] s[]}", "size", signature->size[0], signature->size[1],
                                 signature->size[2], "seed", (json_int_t)run->seed[0],
                                 (json_int_t)run->seed[1], "threads", threads, "inputs", "results"));
    TRY(allocated(call));
    for (int i = 0; i < signature->input_count; i++) {
        TRY(describe_input(stage, run, i, json_object_get(call, "inputs")));
    }
    for (int i = 0; i < run->lowered->result_count; i++) {
        int64_t bytes = result_bytes(run->lowered, i);
        void *result = bytes > 0 ? run->results[i] : NULL;
        TRY(stage_output(stage, &result, bytes, false));
        TRY(json_append(json_object_get(call, "results"), json_integer(node_offset(result))));
    }
    _Static_assert(sizeof *fault == WASM_FAULT_WORDS * sizeof(int32_t), "the engine gives a kernel_fault");
    return node_run(code->owner, code->program, call, &stage->context->pool, (int32_t *)fault);
}

static ridge_status run_on(int threads, const void *code, ridge_context *context, const kernel_run *run) {
    staging stage = {context};
    kernel_fault fault = {FAULT_NONE};
    TRY(check_cancelled(&context->pool));
    ridge_status status = launch(code, &stage, run, threads, &fault);
    return staging_finish(&stage, status == RIDGE_OK ? explain_fault(run, &fault) : status);
}

ridge_status wasm_run(const void *code, ridge_context *context, const kernel_run *run) {
    return run_on(1, code, context, run);
}

ridge_status wasm_run_on_threads(const void *code, ridge_context *context, const kernel_run *run) {
    return run_on(context->pool.threads, code, context, run);
}
