/* `ridge run`: compiles a kernel, runs it, and writes its results. With --steps the kernel runs several
 * times, and each *step* takes the result of the step before as its first argument. */
#include "cli/kernel_request.h"

#include "cli/result_file.h"
#include "core/text.h"
#include "device/context.h"
#include "io/arrays.h"
#include "io/png.h"

#include <string.h>
#include <strings.h>

typedef struct {
    kernel_request kernel;
    ridge_context_options options;
    common_flags common;
    int64_t steps;

    arena *scope;
    ridge_context *context;
    bool stays_on_device; /* Between steps. */
    ridge_kernel_value results[RIDGE_KERNEL_MAX_RESULTS];
    named_tensor arrays[RIDGE_KERNEL_MAX_RESULTS];
    int64_t bytes[RIDGE_KERNEL_MAX_RESULTS];
    int64_t result_count;
} request;

enum { OPTION_STEPS = 0x100 };

static const struct argp_option flags[] = {
    {"steps", OPTION_STEPS, "N", 0, "Run N times, feeding each result back as the first argument"},
    {"variant", OPTION_VARIANT, "NAME", 0, "The kind of code, such as avx2 or scalar (default: the best)"},
    {0, 'o', "FILE", 0, "Where to write: OUT.npy, OUT.png, or OUT.safetensors, which named results need"},
    {0}};

static const char doc[] = "Compiles a JavaScript function in gpu.js's style, and runs it once for each cell "
                          "of the output.\v" KERNEL_ARGUMENTS_DOC "Examples:\n"
                          "  ridge run matmul.js a.npy b.npy --const size=512 --output 512,512 -o c.npy\n"
                          "  ridge run blur.js photo.png --output 640,480 -o blurred.png\n"
                          "  ridge run life.js cells.npy --output 512,512 --steps 1000 -o life.png";

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    request *given = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &given->options;
        state->child_inputs[1] = &given->kernel;
        return 0;
    case OPTION_STEPS:
        return usage_check(state, parse_integer(text, "--steps", 1, INT32_MAX, &given->steps));
    case ARGP_KEY_END:
        usage_require(state, given->common.output, "-o OUT.npy");
        return 0;
    default:
        return parse_common_flag(key, text, &given->common);
    }
}

static bool writes(const request *given, const char *extension) {
    return has_extension(given->common.output, extension);
}

static ridge_status describe_results(request *given) {
    given->kernel.call.cancel_context = given->context;
    TRY(ridge_kernel_results(given->kernel.kernel, &given->kernel.call, given->results,
                             &given->result_count));
    for (int64_t i = 0; i < given->result_count; i++) {
        given->arrays[i].name = given->results[i].name ? given->results[i].name : LONE_RESULT_NAME;
        TRY_IN(value_as_tensor(&given->results[i], &given->arrays[i].array, &given->bytes[i]), "the result");
    }
    return RIDGE_OK;
}

static ridge_status check_results(const request *given) {
    /* A name with no extension, such as /dev/stdout, gets .npy. */
    if (strchr(basename(given->common.output), '.') && !writes(given, ".npy") && !writes(given, ".png") &&
        !writes(given, ".safetensors")) {
        return fail(RIDGE_INVALID_ARGUMENT, "-o %s must end in .npy, .png or .safetensors",
                    given->common.output);
    }
    if (given->results[0].name && !writes(given, ".safetensors")) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "the kernel has named results, so -o must name a .safetensors file");
    }
    if (given->steps > 1 && (given->result_count > 1 || given->kernel.call.argument_count == 0)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "--steps needs a kernel with one result, and an argument to feed it to");
    }
    TRY_IN(writes(given, ".png") ? png_check_shape(&given->arrays[0].array) : RIDGE_OK, "%s",
           given->common.output);
    return RIDGE_OK;
}

static ridge_status allocate(request *given, int64_t bytes, void **address) {
    if (given->stays_on_device) {
        return device_allocate_in(given->context->device, given->scope, bytes, address);
    }
    *address = arena_allocate(given->scope, bytes, 1);
    return allocated(*address);
}

static ridge_status upload_inputs(request *given) {
    const ridge_kernel_call *call = &given->kernel.call;
    for (int64_t i = 0; i < call->argument_count + call->constant_count; i++) {
        ridge_kernel_value *input = &given->kernel.inputs[i];
        tensor array;
        int64_t bytes = 0;
        void *address = NULL;
        if (input->rank > 0) {
            TRY(value_as_tensor(input, &array, &bytes));
            TRY(allocate(given, bytes, &address));
            TRY(ridge_upload(given->context, address, input->data, bytes));
            input->data = address;
        }
    }
    return RIDGE_OK;
}

/* Once is enough: if the shape stays the same, so does all else about the later steps. */
static ridge_status feed_back(request *given, const void *result) {
    ridge_kernel_value previous = given->results[0];
    previous.data = result;
    given->kernel.inputs[0] = previous;
    TRY_IN(describe_results(given), "with the result as the first argument");
    if (memcmp(previous.shape, given->results[0].shape, sizeof previous.shape) != 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "--steps needs a result whose shape stays the same");
    }
    return RIDGE_OK;
}

/* Steps write two sets of buffers in turn. */
static ridge_status run_steps(request *given) {
    void *buffers[2][RIDGE_KERNEL_MAX_RESULTS] = {{0}};
    for (int64_t set = 0; set < min_i64(given->steps, 2); set++) {
        for (int64_t i = 0; i < given->result_count; i++) {
            TRY(allocate(given, given->bytes[i], &buffers[set][i]));
        }
    }
    for (int64_t step = 0; step < given->steps; step++) {
        TRY(check_interrupted());
        TRY(step == 1 ? feed_back(given, buffers[0][0]) : RIDGE_OK);
        if (step > 0) {
            given->kernel.inputs[0].data = buffers[(step - 1) % 2][0];
            given->kernel.call.seed++;
        }
        TRY(ridge_kernel_run(given->context, given->kernel.kernel, &given->kernel.call, buffers[step % 2],
                             given->result_count));
    }
    TRY_IN(ridge_synchronize(given->context), "%s", given->kernel.options.name);
    for (int64_t i = 0; i < given->result_count; i++) {
        void *result = buffers[(given->steps - 1) % 2][i];
        void *host = given->stays_on_device ? arena_allocate(given->scope, given->bytes[i], 1) : result;
        TRY(allocated(host));
        TRY(given->stays_on_device ? ridge_download(given->context, host, result, given->bytes[i])
                                   : RIDGE_OK);
        given->arrays[i].array.data = host;
    }
    return RIDGE_OK;
}

static ridge_status write_results(const request *given, output_file *file) {
    if (writes(given, ".png")) {
        return png_write(file, &given->arrays[0].array, given->scope);
    }
    if (!writes(given, ".safetensors")) {
        return write_array(file, &given->arrays[0].array);
    }
    TRY(safetensors_write_header(file, given->arrays, given->result_count, NULL));
    for (int64_t i = 0; i < given->result_count; i++) {
        TRY(output_write(file, given->arrays[i].array.data, given->bytes[i]));
    }
    return RIDGE_OK;
}

static ridge_status run(invocation *call) {
    const struct argp_child children[] = {{&context_parser}, {&kernel_parser}, {0}};
    const struct argp parser = {flags, parse_flag, "KERNEL.js [ARG...] --output X[,Y[,Z]] -o FILE", doc,
                                children};
    request given = {.options = RIDGE_CONTEXT_OPTIONS_INIT, .steps = 1, .scope = &call->scope};
    TRY(parse_kernel_arguments(call, &parser, &given, &given.kernel));
    given.kernel.call.variant = given.common.variant;
    given.options.pointers = given.steps > 1 ? RIDGE_POINTERS_DEVICE : RIDGE_POINTERS_HOST;
    TRY(open_context(call, &given.options, &given.context));
    given.stays_on_device = given.steps > 1 && !device_is_host(given.context->device);
    TRY(load_kernel(&given.kernel, given.scope));
    TRY(describe_results(&given));
    TRY(check_results(&given));
    output_file *file = NULL;
    TRY(output_open(given.common.output, given.scope, &file));
    TRY(given.stays_on_device ? upload_inputs(&given) : RIDGE_OK);
    TRY(run_steps(&given));
    TRY(write_results(&given, file));
    return commit_result(file);
}

const command run_kernel_command = {"run", "Compile a JavaScript kernel and run it", run};
