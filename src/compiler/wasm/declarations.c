/* TypeScript's declarations for the module that package.c writes. */
#include "compiler/wasm/package.h"
#include "compiler/wasm/wasm.h"

extern const char wasm_types_d_mts[];

static void print_argument_type(text_buffer *text, const ir_input *input) {
    if (input->rank == 0) {
        text_print(text, input->dtype == RIDGE_BOOL ? "boolean" : "number");
        return;
    }
    for (int axis = 0; axis < input->rank; axis++) {
        text_print(text, axis == input->rank - 1 ? "Row" : "readonly (");
    }
    for (int axis = 1; axis < input->rank; axis++) {
        text_print(text, ")[]");
    }
    text_print(text, input->rank == 3 ? " | WithShape | Pixels" : " | WithShape");
}

static void print_results(text_buffer *text, const ir_program *program) {
    text_print(text, "/** What the kernel returns, with a T for each array. */\nexport type Results<T> = ");
    if (!program->results[0].name) {
        text_print(text, "T;\n");
        return;
    }
    for (int i = 0; i < program->result_count; i++) {
        text_print(text, "%s ", i ? ";" : "{");
        text_quote(text, program->results[i].name);
        text_print(text, ": T");
    }
    text_print(text, " };\n");
}

void emit_wasm_types(workspace *space, const compile_request *request, text_buffer *text) {
    static const char *const outputs[] = {"number | readonly [x: number]", "readonly [x: number, y: number]",
                                          "readonly [x: number, y: number, z: number]"};
    const ir_program *program = request->lowered;
    const ir_signature *signature = program->signature;
    int rank = request->example->output_rank;
    text_print(text, "// Made by Ridge " RIDGE_VERSION ".\n\n%s\n", wasm_types_d_mts);
    text_print(text, "export type Elements = %s;\nexport type Output = %s;\n",
               typed_array_name(signature->dtype), outputs[rank - 1]);
    print_results(text, program);
    text_print(text, "export type Arguments = [");
    for (int i = 0; i < signature->argument_count; i++) {
        text_print(text, "%s%s: ", i ? ", " : "", argument_name(space, request->example->tree, i));
        print_argument_type(text, &signature->inputs[i]);
    }
    text_print(text, "];\n");
}
