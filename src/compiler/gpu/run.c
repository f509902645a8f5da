/* Building and launching compiled kernels on CUDA, HIP and OpenCL devices. */
#include "compiler/gpu/gpu.h"

#include "device/staging.h"

#include <ridge/kernel.h>

extern const char prelude_cl[];

typedef struct {
    device *owner;
    void *program, *kernel;
    gpu_layout layout;
} gpu_code;

static void release_code(void *resource) {
    const gpu_code *code = resource;
    const device_backend *backend = code->owner->backend;
    if (code->kernel) {
        backend->release_kernel(code->owner, code->kernel);
    }
    if (code->program) {
        backend->release_program(code->owner, code->program);
    }
}

const void *gpu_compile(workspace *space, const compile_request *request) {
    enum { OTHER_ARGUMENTS = 3 };
    const ir_program *program = request->lowered;
    if (program->signature->input_count + program->result_count > MAX_KERNEL_ARGUMENTS - OTHER_ARGUMENTS) {
        refuse(space, NO_POSITION,
               "on a GPU, a kernel has at most %d arguments, constants and results together",
               MAX_KERNEL_ARGUMENTS - OTHER_ARGUMENTS);
    }
    text_buffer source = {space};
    device *owner = request->device;
    gpu_code *code = arena_allocate(request->keep, 1, sizeof *code);
    workspace_require(space, allocated(code));
    *code = (gpu_code){owner, .layout = write_gpu_source(space, request, &source)};
    workspace_require(space, arena_defer(request->keep, release_code, code));
    workspace_require(space, owner->backend->build(owner, source.data, "", &code->program));
    workspace_require(space,
                      owner->backend->find_kernel(owner, code->program, GPU_KERNEL_NAME, &code->kernel));
    return code;
}

void emit_gpu(workspace *space, const compile_request *request, text_buffer *text) {
    compile_request for_any_numbers = *request;
    for_any_numbers.numbers = NULL;
    text_print(text,
               "/* Made by Ridge " RIDGE_VERSION
               ". Build it with --fmad=false as CUDA C++, with -ffp-contract=off as HIP,\n"
               " * or with -cl-fp32-correctly-rounded-divide-sqrt as OpenCL C. */\n\n%s\n",
               prelude_cl);
    write_gpu_source(space, &for_any_numbers, text);
}

static kernel_fault fault_in(const int64_t record[FAULT_WORDS]) {
    return (kernel_fault){(int32_t)record[RECORD_KIND],
                          (int32_t)record[RECORD_POSITION],
                          {(int32_t)record[RECORD_X], (int32_t)record[RECORD_Y], (int32_t)record[RECORD_Z]}};
}

/* By the time that a queued call is waited for, its source may be gone. */
static ridge_status explain_later(const int64_t record[FAULT_WORDS]) {
    kernel_fault fault = fault_in(record);
    TRY_IN(describe_fault(&fault, record[RECORD_LIMIT]), "line %" PRId64 ", column %" PRId64,
           record[RECORD_LINE], record[RECORD_COLUMN]);
    return RIDGE_OK;
}

static ridge_status launch(const gpu_code *code, staging *stage, const kernel_run *run, int64_t *record) {
    const ir_signature *signature = run->lowered->signature;
    kernel_argument arguments[MAX_KERNEL_ARGUMENTS];
    float singles[MAX_INPUTS];
    int count = 0;
    for (int i = 0; i < signature->input_count; i++) {
        const void *array = run->arrays[i];
        singles[i] = (float)run->numbers[i];
        if (signature->inputs[i].rank > 0) {
            int64_t bytes = input_bytes(&signature->inputs[i]);
            array = bytes > 0 ? array : NULL;
            TRY(stage_input(stage, &array, bytes));
            arguments[count++] = BUFFER_ARGUMENT(array);
        } else if (i < signature->argument_count) {
            arguments[count++] =
                code->layout.takes_float[i] ? VALUE_ARGUMENT(singles[i]) : VALUE_ARGUMENT(run->numbers[i]);
        }
    }
    for (int i = 0; i < run->lowered->result_count; i++) {
        int64_t bytes = result_bytes(run->lowered, i);
        void *result = bytes > 0 ? run->results[i] : NULL;
        TRY(stage_output(stage, &result, bytes, false));
        arguments[count++] = BUFFER_ARGUMENT(result);
    }
    if (code->layout.can_fault) {
        void *fault = record;
        TRY(stage->context->pointers == RIDGE_POINTERS_HOST
                ? stage_output(stage, &fault, FAULT_WORDS * sizeof *record, true)
                : faults_record(&stage->context->faults, stage->context->device, explain_later, &fault));
        arguments[count++] = BUFFER_ARGUMENT(fault);
    }
    arguments[count++] = VALUE_ARGUMENT(run->seed[0]);
    arguments[count++] = VALUE_ARGUMENT(run->seed[1]);
    return code->owner->backend->launch(
        code->owner,
        &(kernel_launch){code->kernel, {code->layout.blocks}, GPU_BLOCK_THREADS, arguments, count});
}

ridge_status gpu_run(const void *code, ridge_context *context, const kernel_run *run) {
    int64_t record[FAULT_WORDS] = {FAULT_NONE};
    staging stage = {context};
    TRY(check_cancelled(&context->pool));
    TRY(staging_finish(&stage, launch(code, &stage, run, record)));
    kernel_fault fault = fault_in(record);
    return explain_fault(run, &fault);
}
