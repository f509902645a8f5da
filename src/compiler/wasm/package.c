/* The module has a binary with vectors and one without, for engines that lack them. Each has several versions
 * of the kernel, and a call takes the first whose bounds it is within:
 *
 *   1. one that speculates (passes/speculate.h), is tiled, and expects sizes and whole numbers small enough
 *      for their products to fit integer lanes;
 *   2. one for any sizes, which is also where the first retreats to;
 *   3. with vectors: a scalar one, for outputs narrower than a vector. */
#include "compiler/wasm/package.h"

#include "compiler/lower/lower.h"
#include "compiler/passes/speculate.h"
#include "compiler/wasm/assemble.h"
#include "compiler/wasm/wasm.h"
#include "core/json.h"
#include "core/tensor.h"
#include "device/wasm/node.h"

#include <math.h>

extern const char wasm_module_mjs[];

enum {
    /* (y * width + x) * 4 fits an integer lane. */
    MODEST_SIDE = 1 << 14,
    /* And so do the four channels of x, with a little added. */
    MODEST_LENGTH = 1 << 28,
    /* The most that a call may have on an axis, as in the C API. */
    ANY_LENGTH = 2000000000,
    CHANNELS = 4
};

/* ---- Signatures ---- */

typedef struct {
    const syntax_tree *tree;
    const ir_signature *signature;
} lowering_trial;

static void try_lowering(workspace *space, void *argument) {
    const lowering_trial *trial = argument;
    lower_kernel(space, trial->tree, trial->signature);
}

static bool can_lower(workspace *space, const syntax_tree *tree, const ir_signature *signature) {
    workspace attempt = {space->source};
    ridge_status status = workspace_try(&attempt, try_lowering, &(lowering_trial){tree, signature});
    workspace_release(&attempt);
    workspace_require(space, status == RIDGE_OUT_OF_MEMORY ? status : RIDGE_OK);
    return status == RIDGE_OK;
}

static ir_signature *editable(workspace *space, const ir_signature *signature, ir_input **inputs) {
    ir_signature *copy = NEW(space, ir_signature, 1);
    *copy = *signature;
    copy->inputs = *inputs = NEW(space, ir_input, MAX_INPUTS);
    memcpy(*inputs, signature->inputs, (size_t)signature->input_count * sizeof **inputs);
    return copy;
}

/* The call's, with symbolic extents. An axis stays fixed if the kernel copies along it, as `return
 * image[y][x]` does. */
static const ir_signature *open_signature(workspace *space, const compile_request *request) {
    ir_input *inputs = NULL;
    ir_signature *signature = editable(space, request->lowered->signature, &inputs);
    signature->size_limit = ANY_LENGTH;
    for (int axis = 0; axis < request->example->output_rank; axis++) {
        signature->size[axis] = SYMBOLIC;
    }
    for (ir_input *input = inputs; input < inputs + signature->argument_count; input++) {
        input->extent_limit = ANY_LENGTH;
        for (int axis = 0; axis < input->rank; axis++) {
            int64_t given = input->shape[axis];
            input->shape[axis] = SYMBOLIC;
            input->shape[axis] = can_lower(space, request->example->tree, signature) ? SYMBOLIC : given;
        }
    }
    return signature;
}

/* A list of anything may be long, whatever the example. A side is modest if the example's was. */
static int32_t expected_limit(const int64_t *example, int rank) {
    bool is_modest = rank > 1;
    for (int axis = 0; axis < rank; axis++) {
        is_modest &= example[axis] <= MODEST_SIDE;
    }
    return is_modest ? MODEST_SIDE : MODEST_LENGTH;
}

static bool is_whole_number(const ir_input *input) {
    return input->rank == 0 && dtype_is_integer(input->dtype);
}

/* What the first version expects. A short last axis is taken for the channels of a pixel or a point. */
static const ir_signature *expected_signature(workspace *space, const compile_request *request,
                                              const ir_signature *open, range *numbers) {
    const ir_signature *example = request->lowered->signature;
    ir_input *inputs = NULL;
    ir_signature *signature = editable(space, open, &inputs);
    signature->size_limit = expected_limit(example->size, request->example->output_rank);
    for (int i = 0; i < signature->argument_count; i++) {
        const ir_input *given = &example->inputs[i];
        bool has_channels =
            given->rank > 1 && given->shape[given->rank - 1] <= CHANNELS && given->shape[0] > CHANNELS;
        if (has_channels) {
            inputs[i].shape[given->rank - 1] = given->shape[given->rank - 1];
        }
        inputs[i].extent_limit = expected_limit(given->shape, given->rank - has_channels);
        double number = request->example->run->numbers[i];
        double limit = fabs(number) <= MODEST_SIDE ? MODEST_SIDE : MODEST_LENGTH;
        numbers[i] = (range){number < 0 ? -limit : 0, limit};
    }
    return signature;
}

/* ---- The description that wasm_module.mjs reads ---- */

static void put_member(workspace *space, json_t *object, const char *key, json_t *value) {
    workspace_require(space, json_object_set_new(object, key, value) == 0 ? RIDGE_OK : out_of_memory());
}

static void put_item(workspace *space, json_t *list, json_t *value) {
    workspace_require(space, json_array_append_new(list, value) == 0 ? RIDGE_OK : out_of_memory());
}

static json_t *new_list(workspace *space) {
    return workspace_json(space, json_array());
}

static json_t *list_extents(workspace *space, const int64_t *extents, int count) {
    json_t *list = new_list(space);
    for (int i = 0; i < count; i++) {
        put_item(space, list, json_integer(extents[i]));
    }
    return list;
}

static const char *base64(workspace *space, const void *data, size_t size) {
    static const char digits[] = "ABCDEFGHIJKLMNOPQRSTUVWXYZabcdefghijklmnopqrstuvwxyz0123456789+/";
    char *text = NEW(space, char, size / 3 * 4 + 5);
    for (size_t at = 0; at < size; at += 3) {
        uint8_t bytes[3] = {0};
        size_t count = size - at < 3 ? size - at : 3;
        memcpy(bytes, (const uint8_t *)data + at, count);
        int bits = bytes[0] << 16 | bytes[1] << 8 | bytes[2];
        for (size_t i = 0; i < 4; i++) {
            text[at / 3 * 4 + i] = (char)(i <= count ? digits[bits >> (18 - 6 * i) & 63] : '=');
        }
    }
    return text;
}

/* For each argument, the least and the most of each extent, or of a whole number. */
static json_t *list_bounds(workspace *space, const ir_signature *signature, const range *numbers) {
    json_t *all = new_list(space);
    for (int i = 0; i < signature->argument_count; i++) {
        const ir_input *input = &signature->inputs[i];
        json_t *bounds = new_list(space);
        for (int axis = 0; axis < input->rank; axis++) {
            int64_t extent = input->shape[axis];
            put_item(
                space, bounds,
                json_pack("[II]", max_i64(extent, 0), extent == SYMBOLIC ? input->extent_limit : extent));
        }
        if (is_whole_number(input)) {
            range allowed = numbers ? numbers[i] : range_of_dtype(input->dtype);
            put_item(space, bounds, json_pack("[ff]", allowed.low, allowed.high));
        }
        put_item(space, all, json_incref(bounds));
    }
    return all;
}

static wasm_version add_bounded(wasm_assembly *assembly, const kernel_plan *plan, const range *numbers,
                                const wasm_function *retreat) {
    workspace *space = assembly->module.space;
    const ir_signature *signature = plan->interior->signature;
    wasm_version version = add_version(assembly, plan, retreat);
    put_member(space, version.description, "largestSize", json_integer(signature->size_limit));
    put_member(space, version.description, "bounds", json_incref(list_bounds(space, signature, numbers)));
    return version;
}

typedef struct {
    const ir_program *open, *speculative;
    const range *numbers; /* That the second expects. */
} programs;

static json_t *describe_build(workspace *space, const programs *kernel, bool has_simd) {
    wasm_assembly assembly = start_assembly(space, kernel->open->signature);
    kernel_plan fast = plan_for_wasm(&assembly, kernel->speculative, kernel->numbers, has_simd);
    /* Untiled, so that it can take over any tile. */
    ir_program *scalar = optimize(space, kernel->open, &(assumptions){0});
    kernel_plan general = {.interior = vectorize(space, scalar, fast.interior->lanes)};
    wasm_version any = add_bounded(&assembly, &general, NULL, NULL);
    json_t *versions = new_list(space);
    put_item(space, versions,
             json_incref(add_bounded(&assembly, &fast, kernel->numbers, any.interior).description));
    put_item(space, versions, json_incref(any.description));
    if (general.interior->lanes > 1) {
        put_item(
            space, versions,
            json_incref(add_bounded(&assembly, &(kernel_plan){.interior = scalar}, NULL, NULL).description));
    }
    wasm_binary binary = encode_module(&assembly.module);
    const char *text = base64(space, binary.bytes.data, binary.bytes.size);
    return workspace_json(space, json_pack("{sO sI sI ss}", "versions", versions, "scratchBytes",
                                           assembly.scratch_bytes, "memoryFlagsAt",
                                           (json_int_t)binary.memory_flags_at, "binary", text));
}

const char *argument_name(workspace *space, const syntax_tree *tree, int index) {
    const syntax *parameter = tree->kernel->items[index];
    parameter = parameter->kind == SYNTAX_ASSIGN ? parameter->first : parameter;
    return parameter->kind == SYNTAX_NAME ? parameter->word->text
                                          : workspace_format(space, "argument%d", index + 1);
}

const char *typed_array_name(ridge_dtype dtype) {
    static const char *const names[] = {
        [RIDGE_BOOL] = "Uint8Array",      [RIDGE_INT8] = "Int8Array",      [RIDGE_UINT8] = "Uint8Array",
        [RIDGE_INT16] = "Int16Array",     [RIDGE_UINT16] = "Uint16Array",  [RIDGE_INT32] = "Int32Array",
        [RIDGE_UINT32] = "Uint32Array",   [RIDGE_INT64] = "BigInt64Array", [RIDGE_UINT64] = "BigUint64Array",
        [RIDGE_FLOAT32] = "Float32Array", [RIDGE_FLOAT64] = "Float64Array"};
    return names[dtype];
}

/* A constant's number is in the code, and its array goes into the description. */
static json_t *describe_input(workspace *space, const compile_request *request, int index) {
    const ir_input *input = &request->lowered->signature->inputs[index];
    const char *name =
        input->constant_name ? input->constant_name : argument_name(space, request->example->tree, index);
    const char *kind = input->rank > 0              ? "array"
                       : input->dtype == RIDGE_BOOL ? "boolean"
                       : is_whole_number(input)     ? "whole"
                                                    : "number";
    json_t *description =
        workspace_json(space, json_pack("{so ss ss si}", "name", json_any_text(name), "kind", kind, "type",
                                        typed_array_name(input->dtype), "rank", input->rank));
    if (input->constant_name) {
        const void *data = request->example->run->arrays[index];
        workspace_require(space, input_bytes(input) > 0 ? require(data, "a constant's data") : RIDGE_OK);
        put_member(space, description, "data", json_string(base64(space, data, (size_t)input_bytes(input))));
    }
    return description;
}

/* By position in the source, where a fault can be. */
static json_t *describe_places(workspace *space, const ir_program *program) {
    json_t *places = workspace_json(space, json_object());
    const char *slash = strrchr(space->source.name, '/');
    for (int id = 0; id < program->node_count; id++) {
        const ir_node *node = program->nodes[id];
        const char *key =
            node->op == IR_CHECK || node->limit ? workspace_format(space, "%d", node->position) : NULL;
        if (key && !json_object_get(places, key)) {
            source_location at = locate(&space->source, node->position);
            put_member(space, places, key,
                       json_any_text(workspace_format(
                           space, "%s:%d:%d", slash ? slash + 1 : space->source.name, at.line, at.column)));
        }
    }
    return places;
}

static json_t *describe_kernel(workspace *space, const compile_request *request) {
    const syntax_tree *tree = request->example->tree;
    const ir_signature *open = open_signature(space, request);
    range *numbers = NEW(space, range, MAX_INPUTS);
    programs kernel = {lower_kernel(space, tree, open), .numbers = numbers};
    const ir_program *expected = lower_kernel(space, tree, expected_signature(space, request, open, numbers));
    kernel.speculative = speculate(space, optimize(space, expected, &(assumptions){numbers}));

    json_t *inputs = new_list(space);
    json_t *results = new_list(space);
    for (int i = 0; i < open->input_count; i++) {
        put_item(space, inputs, json_incref(describe_input(space, request, i)));
    }
    for (const ir_result *result = expected->results; result < expected->results + expected->result_count;
         result++) {
        put_item(space, results,
                 json_pack("{ss? sO}", "name", result->name, "shape",
                           list_extents(space, result->shape, result->rank)));
    }
    json_t *places = describe_places(space, kernel.open);
    json_t *simd = describe_build(space, &kernel, true);
    json_t *scalar = describe_build(space, &kernel, false);
    return workspace_json(
        space, json_pack("{si si sO sO ss sI sO sO sO}", "outputRank", request->example->output_rank,
                         "argumentCount", open->argument_count, "inputs", inputs, "results", results, "type",
                         typed_array_name(open->dtype), "maxIterations", open->max_iterations, "places",
                         places, "simd", simd, "scalar", scalar));
}

void emit_wasm_module(workspace *space, const compile_request *request, text_buffer *text) {
    char *description = json_to_text(describe_kernel(space, request), JSON_COMPACT | JSON_ENSURE_ASCII);
    workspace_require(space, description ? arena_defer(&space->blocks, free, description) : out_of_memory());
    const char *runtime = join_with_engine(&space->blocks, wasm_module_mjs);
    workspace_require(space, allocated(runtime));
    text_print(text,
               "// A kernel compiled to WebAssembly by Ridge " RIDGE_VERSION
               ". Its default export, at the end, loads it.\n\n"
               "%s\nconst KERNEL = %s;\n\n"
               "export default function load(options) {\n  return loadKernel(KERNEL, options);\n}\n",
               runtime, description);
}
