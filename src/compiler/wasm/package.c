/* An emitted module is the engine, wasm_module.mjs, and the description of one kernel that the latter reads.
 * It has a binary with vectors and one without, for engines that lack them. */
#include "compiler/wasm/package.h"

#include "compiler/wasm/any_size.h"
#include "compiler/wasm/wasm.h"

#include <string.h>

extern const char wasm_engine_mjs[], wasm_module_mjs[];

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

const char *typed_array_name(ridge_dtype dtype) {
    static const char *const names[] = {
        [RIDGE_BOOL] = "Uint8Array",      [RIDGE_INT8] = "Int8Array",      [RIDGE_UINT8] = "Uint8Array",
        [RIDGE_INT16] = "Int16Array",     [RIDGE_UINT16] = "Uint16Array",  [RIDGE_INT32] = "Int32Array",
        [RIDGE_UINT32] = "Uint32Array",   [RIDGE_INT64] = "BigInt64Array", [RIDGE_UINT64] = "BigUint64Array",
        [RIDGE_FLOAT32] = "Float32Array", [RIDGE_FLOAT64] = "Float64Array"};
    return names[dtype];
}

/* A constant's number is in the code, and its array goes into the description. */
static void print_input(workspace *space, text_buffer *text, const compile_request *request, int index) {
    const ir_input *input = &request->lowered->signature->inputs[index];
    const char *kind = input->rank > 0                  ? "array"
                       : input->dtype == RIDGE_BOOL     ? "boolean"
                       : dtype_is_integer(input->dtype) ? "whole"
                                                        : "number";
    text_print(text, "{\"kind\":\"%s\",\"type\":\"%s\",\"rank\":%d,\"name\":", kind,
               typed_array_name(input->dtype), input->rank);
    text_quote(text, input->constant_name ? input->constant_name
                                          : argument_name(space, request->example->tree, index));
    if (input->constant_name) {
        const void *data = request->example->run->arrays[index];
        workspace_require(space, input_bytes(input) > 0 ? require(data, "a constant's data") : RIDGE_OK);
        text_print(text, ",\"data\":\"%s\"", base64(space, data, (size_t)input_bytes(input)));
    }
    text_print(text, "}");
}

/* By position in the source, where a fault can be. */
static void print_places(workspace *space, text_buffer *text, const ir_program *program) {
    const char *slash = strrchr(space->source.name, '/');
    bool *is_printed = NEW(space, bool, strlen(space->source.text) + 1);
    const char *comma = "";
    for (int id = 0; id < program->node_count; id++) {
        const ir_node *node = program->nodes[id];
        if ((node->op == IR_CHECK || node->limit) && node->position >= 0 && !is_printed[node->position]) {
            source_location at = locate(&space->source, node->position);
            text_print(text, "%s\"%d\":", comma, node->position);
            text_quote(text, workspace_format(space, "%s:%d:%d", slash ? slash + 1 : space->source.name,
                                              at.line, at.column));
            is_printed[node->position] = true;
            comma = ",";
        }
    }
}

static void print_build(workspace *space, text_buffer *text, const open_kernel *kernel, bool has_simd) {
    text_print(text, ",\"%s\":{", has_simd ? "simd" : "scalar");
    wasm_binary binary = build_for_any_size(space, kernel, has_simd, text);
    text_print(text, ",\"binary\":\"%s\"}", base64(space, binary.bytes.data, binary.bytes.size));
}

static void print_description(workspace *space, text_buffer *text, const compile_request *request) {
    open_kernel kernel = lower_for_any_size(space, request);
    const ir_signature *signature = kernel.open->signature;
    text_print(text,
               "{\"outputRank\":%d,\"argumentCount\":%d,\"type\":\"%s\",\"maxIterations\":%" PRId64
               ",\"inputs\":[",
               request->example->output_rank, signature->argument_count, typed_array_name(signature->dtype),
               signature->max_iterations);
    for (int i = 0; i < signature->input_count; i++) {
        text_print(text, "%s", i ? "," : "");
        print_input(space, text, request, i);
    }
    text_print(text, "],\"results\":");
    print_results_as_json(text, kernel.open);
    text_print(text, ",\"places\":{");
    print_places(space, text, kernel.open);
    text_print(text, "}");
    print_build(space, text, &kernel, true);
    print_build(space, text, &kernel, false);
    text_print(text, "}");
}

void emit_wasm_module(workspace *space, const compile_request *request, text_buffer *text) {
    text_print(text,
               "// A kernel compiled to WebAssembly by Ridge " RIDGE_VERSION
               ". Its default export, at the end, loads it.\n\n%s\n%s\nconst KERNEL = ",
               wasm_engine_mjs, wasm_module_mjs);
    print_description(space, text, request);
    text_print(text, ";\n\nexport default function load(options) {\n"
                     "  return loadKernel(Engine, KERNEL, options);\n}\n");
}
