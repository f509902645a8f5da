#include "cli/kernel_request.h"

#include "cli/result_file.h"

#include <stdlib.h>
#include <string.h>

typedef struct {
    kernel_request kernel;
    common_flags common;
    const char *target;
} request;

enum { OPTION_TARGET = 0x100 };

static const struct argp_option flags[] = {
    {"target", OPTION_TARGET, "TARGET", 0,
     "ir, vector-ir, llvm, asm, cuda, hip, opencl, glsl, wgsl, wasm or wasm-types"},
    {"variant", OPTION_VARIANT, "NAME", 0, "For vector-ir, llvm and asm: such as avx2 (default: the best)"},
    {0, 'o', "FILE", 0, "Where to write (default: standard output)"},
    {0}};

static const char doc[] =
    "Writes the code that a kernel becomes, for arguments of these types and shapes. A wasm module takes any "
    "shapes, and its type declarations are written beside it.\v" KERNEL_ARGUMENTS_DOC "Examples:\n"
    "  ridge emit map.js random:4096 --output 4096 --target asm\n"
    "  ridge emit blur.js photo.png --output 640,480 --target cuda -o blur.cu\n"
    "  ridge emit blur.js photo.png --output 640,480 --target wasm -o blur.mjs";

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    request *given = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &given->kernel;
        return 0;
    case OPTION_TARGET:
        given->target = text;
        return 0;
    case ARGP_KEY_END:
        usage_require(state, given->target, "--target");
        return 0;
    default:
        return parse_common_flag(key, text, &given->common);
    }
}

static void release_code(void *code) {
    free(code);
}

/* Leaves `*file` to be committed, unless there is no `path`. */
static ridge_status write_target(const kernel_request *kernel, const char *target, const char *path,
                                 arena *scope, output_file **file) {
    char *code = NULL;
    int64_t size = 0;
    TRY(ridge_kernel_emit(kernel->kernel, &kernel->call, target, &code, &size));
    TRY(arena_defer(scope, release_code, code));
    if (!path) {
        fwrite(code, 1, (size_t)size, stdout);
        return RIDGE_OK;
    }
    TRY(output_check_name(path, "the target's own extension, .txt, .js or .mjs"));
    TRY(output_open(path, scope, file));
    return output_write(*file, code, size);
}

/* TypeScript looks for the types of NAME.mjs in NAME.d.mts, and for those of NAME.js in NAME.d.ts. */
static ridge_status write_declarations(const request *given, arena *scope, output_file **file) {
    const char *module = given->common.output;
    const char *dot = module ? strrchr(module, '.') : NULL;
    if (strcmp(given->target, "wasm") != 0 || !dot || (strcmp(dot, ".mjs") != 0 && strcmp(dot, ".js") != 0)) {
        return RIDGE_OK;
    }
    const char *path =
        arena_format(scope, "%.*s.d.%s", (int)(dot - module), module, dot[1] == 'm' ? "mts" : "ts");
    TRY(allocated(path));
    return write_target(&given->kernel, "wasm-types", path, scope, file);
}

static ridge_status emit(invocation *call) {
    const struct argp_child children[] = {{&kernel_parser}, {0}};
    const struct argp parser = {flags, parse_flag, "KERNEL.js [ARG...] --output X[,Y[,Z]] --target TARGET",
                                doc, children};
    request given = {0};
    TRY(parse_kernel_arguments(call, &parser, &given, &given.kernel));
    given.kernel.call.variant = given.common.variant;
    TRY(given.common.output ? check_spares(given.common.output, given.kernel.options.name) : RIDGE_OK);
    TRY(load_kernel(&given.kernel, &call->scope));
    TRY(open_context(call, &(ridge_context_options)RIDGE_CONTEXT_OPTIONS_INIT,
                     &given.kernel.call.cancel_context));
    output_file *code = NULL;
    output_file *declarations = NULL;
    TRY(write_target(&given.kernel, given.target, given.common.output, &call->scope, &code));
    TRY(write_declarations(&given, &call->scope, &declarations));
    TRY(declarations ? output_commit(declarations) : RIDGE_OK);
    return code ? output_commit(code) : RIDGE_OK;
}

const command emit_command = {"emit", "Show the code that a kernel becomes", emit};
