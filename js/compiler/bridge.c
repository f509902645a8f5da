/* The compiler as js/src/compiler.ts calls it.
 *
 * A request is made in steps: `begin`, `text` for each string, `add_input` for each argument and constant,
 * and then `parse`, `compile` or `explain`. Those return a ridge_status, and leave their `answer`: JSON, or
 * else a message. All its memory lasts until the next `begin`. */
#include "compiler/glsl/glsl.h"
#include "compiler/lower/lower.h"
#include "compiler/passes/expected.h"
#include "compiler/passes/stages.h"
#include "compiler/signature.h"
#include "compiler/wasm/any_size.h"
#include "compiler/wasm/assemble.h"
#include "compiler/wgsl/wgsl.h"

#include <stdlib.h>
#include <string.h>

#define EXPORTED(name) __attribute__((export_name(#name)))

/* ---- Targets ---- */

/* Writes a stage's `code`, and as `layout` one JSON value that its back end reads. `options` are the back
 * end's `targetOptions`, followed by zeros. */
typedef void stage_writer(workspace *space, const compile_request *request, const int32_t *options,
                          text_buffer *code, text_buffer *layout);

enum { MAX_OPTIONS = 8, WASM_OPTION_SIMD = 0, SHADER_OPTION_PACKING = 0 };

static void write_wasm(workspace *space, const compile_request *request, const int32_t *options,
                       text_buffer *code, text_buffer *layout) {
    wasm_assembly assembly = start_assembly(space, request->lowered->signature);
    kernel_plan plan =
        plan_for_wasm(&assembly, request->lowered, request->numbers, options[WASM_OPTION_SIMD]);
    wasm_version version = add_version(&assembly, &plan, NULL);
    wasm_binary binary = encode_module(&assembly.module);
    *code = binary.bytes;
    text_print(layout, "{\"version\":{%s},\"scratchBytes\":%" PRId64 ",\"memoryFlagsAt\":%zu}",
               version.description, assembly.scratch_bytes, binary.memory_flags_at);
}

static void write_wasm_for_any_size(workspace *space, const compile_request *request, const int32_t *options,
                                    text_buffer *code, text_buffer *layout) {
    open_kernel kernel = lower_for_any_size(space, request);
    text_print(layout, "{");
    *code = build_for_any_size(space, &kernel, options[WASM_OPTION_SIMD], layout).bytes;
    text_print(layout, "}");
}

static void write_ir(workspace *space, const compile_request *request, const int32_t *options,
                     text_buffer *code, text_buffer *layout) {
    ir_print(optimize(space, request->lowered, &(assumptions){request->numbers}), code);
    text_print(layout, "null");
}

static void write_glsl(workspace *space, const compile_request *request, const int32_t *options,
                       text_buffer *code, text_buffer *layout) {
    describe_glsl(space, request, (shader_packing)options[SHADER_OPTION_PACKING], code, layout);
}

static void write_wgsl(workspace *space, const compile_request *request, const int32_t *options,
                       text_buffer *code, text_buffer *layout) {
    describe_wgsl(space, request, (shader_packing)options[SHADER_OPTION_PACKING], code, layout);
}

static const struct target {
    const char *name;
    stage_writer *write;
    bool takes_stages; /* See passes/stages.h. */
} targets[] = {
    {"wasm", write_wasm, true}, {"wasm-any-size", write_wasm_for_any_size},
    {"ir", write_ir},           {"glsl", write_glsl, true},
    {"wgsl", write_wgsl, true},
};

/* ---- A request ---- */

static struct {
    workspace space;
    ridge_kernel_options options;
    ridge_kernel_call call;
    ridge_kernel_value inputs[MAX_INPUTS];
    bool is_flat[MAX_INPUTS];
    const char *target;
    int32_t target_options[MAX_OPTIONS];
    bool expects_numbers;
    const char *answer;
} current;

EXPORTED(begin) void begin(void) {
    workspace_release(&current.space);
    memset(&current, 0, sizeof current);
    current.options = (ridge_kernel_options)RIDGE_KERNEL_OPTIONS_INIT;
    current.call = (ridge_kernel_call)RIDGE_KERNEL_CALL_INIT;
}

/* Room for a string of this many bytes; NULL if there is none. */
EXPORTED(text) char *text(size_t bytes) {
    char *block = calloc(bytes + 1, 1);
    return block && arena_defer(&current.space.blocks, free, block) == RIDGE_OK ? block : NULL;
}

EXPORTED(set_options)
void set_options(const char *dtype, const char *precision, bool fast_math, bool checked,
                 double max_iterations) {
    current.options.dtype = dtype_named(dtype);
    current.options.precision = dtype_named(precision);
    current.options.fast_math = fast_math;
    current.options.checked = checked;
    current.options.max_iterations = (int64_t)max_iterations;
}

EXPORTED(set_output) void set_output(int axis, double cells) {
    current.call.output[axis] = (int64_t)cells;
}

EXPORTED(set_target_option) void set_target_option(size_t index, int32_t value) {
    if (index < MAX_OPTIONS) {
        current.target_options[index] = value;
    }
}

/* The arguments come first, and have no name. Any past the limit are only counted, for the message. */
EXPORTED(add_input)
void add_input(const char *name, const char *dtype, double number, bool is_flat, int rank, double a, double b,
               double c, double d) {
    int64_t index = current.call.argument_count + current.call.constant_count;
    if (index < MAX_INPUTS) {
        current.is_flat[index] = is_flat;
        current.inputs[index] = (ridge_kernel_value){name,
                                                     dtype_named(dtype),
                                                     rank,
                                                     {(int64_t)a, (int64_t)b, (int64_t)c, (int64_t)d},
                                                     .number = number};
    }
    ++*(name ? &current.call.constant_count : &current.call.argument_count);
}

EXPORTED(answer) const char *answer(void) {
    return current.answer;
}

static ridge_status serve(const char *source, void (*stage)(workspace *space, void *job)) {
    current.space.source = (source_file){"kernel", source};
    ridge_status status = workspace_try(&current.space, stage, NULL);
    current.answer = status == RIDGE_OK ? current.answer : ridge_last_error();
    return status;
}

static void check_length(workspace *space) {
    if (strlen(space->source.text) > MAX_SOURCE_BYTES) {
        refuse(space, NO_POSITION, "the source is longer than %d bytes, which is the limit",
               MAX_SOURCE_BYTES);
    }
}

static void parse_stage(workspace *space, void *job) {
    check_length(space);
    syntax_tree tree = parse_unresolved(space);
    text_buffer json = {space};
    text_print(&json, "[");
    for (int i = 0; i < tree.kernel->item_count; i++) {
        text_print(&json, "%s", i ? "," : "");
        text_quote(&json, argument_name(space, &tree, i));
    }
    text_print(&json, "]");
    current.answer = json.data;
}

/* Answers with the names of the kernel's parameters. */
EXPORTED(parse) ridge_status parse(const char *source) {
    return serve(source, parse_stage);
}

static const struct target *find_target(workspace *space) {
    for (size_t i = 0; i < COUNT_OF(targets); i++) {
        if (strcmp(targets[i].name, current.target) == 0) {
            return &targets[i];
        }
    }
    workspace_leave(space, fail(RIDGE_INVALID_ARGUMENT, "there is no target called '%s'", current.target));
}

static void print_input(text_buffer *json, const compile_request *request, int index) {
    const ir_signature *signature = request->lowered->signature;
    const ir_input *input = &signature->inputs[index];
    text_print(json, "{\"dtype\":\"%s\",\"isConstant\":%s,\"shape\":[", dtype_name(input->dtype),
               input->constant_name ? "true" : "false");
    for (int axis = 0; axis < input->rank; axis++) {
        text_print(json, "%s%" PRId64, axis ? "," : "", input->shape[axis]);
    }
    text_print(json, "]");
    if (request->numbers && is_whole_argument(signature, index)) {
        text_print(json, ",\"range\":[%.17g,%.17g]", request->numbers[index].low,
                   request->numbers[index].high);
    }
    text_print(json, "}");
}

static void print_stage(workspace *space, text_buffer *json, const struct target *target,
                        const compile_request *request) {
    const ir_signature *signature = request->lowered->signature;
    text_buffer code = {space};
    text_buffer layout = {space};
    target->write(space, request, current.target_options, &code, &layout);
    text_print(json,
               "{\"codeAt\":%" PRIuPTR ",\"codeBytes\":%zu,\"layout\":%s,\"dtype\":\"%s\",\"size\":[%" PRId64
               ",%" PRId64 ",%" PRId64 "],\"inputs\":[",
               (uintptr_t)code.data, code.size, layout.data, dtype_name(signature->dtype), signature->size[0],
               signature->size[1], signature->size[2]);
    for (int i = 0; i < signature->input_count; i++) {
        text_print(json, "%s", i ? "," : "");
        print_input(json, request, i);
    }
    text_print(json, "],\"results\":");
    print_results_as_json(json, request->lowered);
    text_print(json, "}");
}

typedef struct {
    const syntax_tree *tree;
    const ir_signature *signature;
    const ir_program *lowered;
} lowering_job;

static void lower_stage(workspace *space, void *argument) {
    lowering_job *job = argument;
    job->lowered = lower_kernel(space, job->tree, job->signature);
}

static bool set_flat_indexing(checked_call *call, ir_indexing indexing) {
    bool has_any = false;
    for (int i = 0; i < call->signature.input_count; i++) {
        call->inputs[i].indexing = current.is_flat[i] ? indexing : INDEXED_BY_AXIS;
        has_any |= current.is_flat[i];
    }
    return has_any;
}

/* With too few indices an input() gives an element, as in gpu.js, unless the kernel needs that to be a row.
 */
static const ir_program *lower_request(workspace *space, const syntax_tree *tree, checked_call *call) {
    lowering_job job = {tree, &call->signature};
    if (!set_flat_indexing(call, INDEXED_FLAT_WITHOUT_ROWS) ||
        workspace_try(space, lower_stage, &job) != RIDGE_OK) {
        space->status = RIDGE_OK;
        set_flat_indexing(call, INDEXED_FLAT);
        lower_stage(space, &job);
    }
    return job.lowered;
}

static void compile_stage(workspace *space, void *job) {
    const struct target *target = find_target(space);
    check_length(space);
    syntax_tree tree = parse_kernel(space);
    checked_call *call = NEW(space, checked_call, 1);
    current.call.arguments = current.inputs;
    current.call.constants = current.inputs + min_i64(current.call.argument_count, MAX_INPUTS);
    workspace_require(space, check_kernel_options(&current.options));
    workspace_require(space, check_kernel_call(&current.options, &current.call, call));

    const ir_program *lowered = lower_request(space, &tree, call);
    staged_kernel stages =
        target->takes_stages ? split_into_stages(space, lowered) : (staged_kernel){{lowered}, 1};
    example_call example = {&tree, &call->run, call->output_rank};
    text_buffer json = {space};
    for (int i = 0; i < stages.count; i++) {
        const ir_program *program = stages.programs[i];
        const range *numbers =
            current.expects_numbers ? expect_numbers(space, program, call->run.numbers) : NULL;
        text_print(&json, i ? "," : "[");
        print_stage(space, &json, target,
                    &(compile_request){NULL, program, numbers, .is_aligned = true, .keep = &space->blocks,
                                       .example = &example});
    }
    text_print(&json, "]");
    current.answer = json.data;
}

/* Answers with a list of stages. With `expects_numbers`, the code may be only for whole numbers near the
 * call's. */
EXPORTED(compile) ridge_status compile(const char *source, const char *target, bool expects_numbers) {
    current.target = target;
    current.expects_numbers = expects_numbers;
    return serve(source, compile_stage);
}

/* Fails, with the message for a fault. */
EXPORTED(explain) ridge_status explain(const char *source, int kind, int position, int x, int y, int z) {
    ridge_status status =
        describe_fault(&(kernel_fault){kind, position, {x, y, z}}, current.options.max_iterations);
    bool is_in_source = position >= 0 && (size_t)position <= strlen(source);
    point_message_at(&(source_file){"kernel", source}, is_in_source ? position : NO_POSITION);
    current.answer = ridge_last_error();
    return status;
}
