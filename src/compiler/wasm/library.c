/* Math inside the module. WebAssembly has no sine, and a call to JavaScript's for each lane would cost more
 * than the rest of most kernels. So kernels/wasm_math.js spells the functions out in the kernel language, and
 * the compiler vectorises those that a kernel needs like any other code. */
#include "compiler/lower/lower.h"
#include "compiler/wasm/emitter.h"

extern const char wasm_math_js[];

/* A kernel that applies the function to one vector's worth of cells, in doubles whatever its type. */
static const ir_program *compile_function(workspace *space, const char *name, const ir_node *like) {
    ridge_dtype dtype = like->type == IR_F32 ? RIDGE_FLOAT32 : RIDGE_FLOAT64;
    ir_input *inputs = NEW(space, ir_input, 2);
    inputs[0] = inputs[1] = (ir_input){NULL, dtype, 1, {like->lanes}};
    ir_signature *signature = NEW(space, ir_signature, 1);
    *signature = (ir_signature){{like->lanes, 1, 1}, inputs, 2, 2, dtype, IR_F64, INT64_MAX};

    source_file kernel_source = space->source;
    space->source = (source_file){
        "wasm_math.js",
        workspace_format(space,
                         "const single = %s;\n%s\nfunction kernel(a, b) { return %s(a[this.thread.x]%s); }",
                         dtype == RIDGE_FLOAT32 ? "true" : "false", wasm_math_js, name,
                         like->operand_count == 2 ? ", b[this.thread.x]" : "")};
    syntax_tree tree = parse_kernel(space);
    const ir_program *lowered = lower_kernel(space, &tree, signature);
    space->source = kernel_source;
    return vectorize(space, optimize(space, lowered, &(assumptions){0}), like->lanes);
}

const wasm_function *library_function(wasm_assembly *assembly, int function, const ir_node *node) {
    const wasm_function **known = &assembly->library[function][is_double(node->type)][node->lanes > 1];
    if (!*known) {
        const char *name = function == LIBRARY_REMAINDER ? "remainder" : ir_math_name(function);
        wasm_function *added =
            add_function(&assembly->module, local_type(node), node->operand_count * halves_of(node),
                         local_type(node), halves_of(node));
        wasm_emitter emitter =
            start_emitter(assembly, added, compile_function(assembly->module.space, name, node), true);
        emit_wasm_region(&emitter, &emitter.program->body);
        *known = added;
    }
    return *known;
}
