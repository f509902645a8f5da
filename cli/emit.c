#include "cli/kernel_request.h"

#include "io/file.h"

typedef struct {
    kernel_request kernel;
    const char *target, *path;
} request;

enum { OPTION_TARGET = 0x100, OPTION_VARIANT };

static const struct argp_option flags[] = {
    {"target", OPTION_TARGET, "TARGET", 0, "ir, vector-ir, llvm, asm, glsl, cuda or opencl"},
    {"variant", OPTION_VARIANT, "NAME", 0, "For vector-ir, llvm and asm: such as avx2 (default: the best)"},
    {0, 'o', "FILE", 0, "Where to write (default: standard output)"},
    {0}};

static const char doc[] =
    "Writes the code that a kernel becomes, for arguments of these types and shapes.\v" KERNEL_ARGUMENTS_DOC
    "Examples:\n"
    "  ridge emit map.js random:4096 --output 4096 --target asm\n"
    "  ridge emit blur.js photo.png --output 640,480 --target cuda -o blur.cu";

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    request *given = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &given->kernel;
        return 0;
    case OPTION_TARGET:
        given->target = text;
        return 0;
    case OPTION_VARIANT:
        given->kernel.call.variant = text;
        return 0;
    case 'o':
        given->path = text;
        return 0;
    case ARGP_KEY_END:
        usage_require(state, given->target, "--target");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static void release_code(void *code) {
    ridge_release(NULL, code);
}

static ridge_status emit(invocation *call) {
    const struct argp_child children[] = {{&kernel_parser}, {0}};
    const struct argp parser = {flags, parse_flag, "KERNEL.js [ARG...] --output X[,Y[,Z]] --target TARGET",
                                doc, children};
    request given = {0};
    TRY(parse_kernel_arguments(call, &parser, &given, &given.kernel));
    TRY(load_kernel(&given.kernel, &call->scope));
    char *code = NULL;
    int64_t size = 0;
    TRY(ridge_kernel_emit(given.kernel.kernel, &given.kernel.call, given.target, &code, &size));
    TRY(arena_defer(&call->scope, release_code, code));
    if (!given.path) {
        fwrite(code, 1, (size_t)size, stdout);
        return RIDGE_OK;
    }
    output_file *file = NULL;
    TRY(output_open(given.path, &call->scope, &file));
    TRY(output_write(file, code, size));
    return output_commit(file);
}

const command emit_command = {"emit", "Show the code that a kernel becomes", emit};
