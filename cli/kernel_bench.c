/* `ridge bench --kernel`: a user's kernel in every mode, checked against the interpreter and then timed. */
#include "cli/kernel_bench.h"

#include "cli/bench_driver.h"
#include "cli/kernel_request.h"
#include "compiler/kernel.h"
#include "core/text.h"
#include "device/device.h"
#include "suites/kernel_modes.h"

#include <math.h>
#include <string.h>

typedef struct {
    kernel_request kernel;
    bench_request bench;
    double tolerance; /* Negative until it is chosen. */
    arena *scope;

    kernel_case spec;
    tensor results[RIDGE_KERNEL_MAX_RESULTS];
    void *expected[RIDGE_KERNEL_MAX_RESULTS];
    bool has_expected;
} request;

/* For a kernel whose Math differs in the last bits from device to device. */
#define DEFAULT_TOLERANCE 1e-4

enum { OPTION_KERNEL = 0x400, OPTION_TOLERANCE };

static const struct argp_option flags[] = {{"kernel", OPTION_KERNEL, "KERNEL.js", 0, "The kernel to time"},
                                           {"tolerance", OPTION_TOLERANCE, "ERROR", 0,
                                            "The largest error that passes, relative to a value plus the "
                                            "mean magnitude of all (default: 0, or 1e-4 if "
                                            "the kernel calls a Math function that rounds)"},
                                           {0}};

static const char doc[] =
    "Checks a kernel against the interpreter, and times it in every mode, on every device "
    "unless some are named.\v" KERNEL_ARGUMENTS_DOC "Examples:\n"
    "  ridge bench --kernel map.js random:4194304 --output 4194304\n"
    "  ridge bench --kernel blur.js photo.png --output 640,480 --device cpu -o results.json";

bool asks_for_kernel(const invocation *call) {
    for (char **word = call->arguments + call->first; *word; word++) {
        if (strcmp(*word, "--kernel") == 0 || strncmp(*word, "--kernel=", strlen("--kernel=")) == 0) {
            return true;
        }
    }
    return false;
}

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    request *given = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &given->kernel;
        state->child_inputs[1] = &given->bench;
        return 0;
    case OPTION_KERNEL:
        given->kernel.options.name = text;
        return 0;
    case OPTION_TOLERANCE:
        return usage_check(state, parse_number(text, "--tolerance", 0, 1e9, &given->tolerance));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static int64_t bytes_of(const ridge_kernel_value *array) {
    int64_t bytes = dtype_size(array->dtype);
    for (int axis = 0; axis < array->rank; axis++) {
        bytes *= array->shape[axis];
    }
    return bytes;
}

static int64_t input_count(const request *given) {
    return given->spec.call.argument_count + given->spec.call.constant_count;
}

/* Every set is the user's own data, which may be the only kind that the kernel can take. */
static ridge_status fill(const ridge_call *call) {
    const request *given = call->data;
    void *const *next = call->inputs;
    for (const ridge_kernel_value *input = given->spec.inputs;
         input < given->spec.inputs + input_count(given); input++) {
        if (input->rank > 0) {
            memcpy(*next++, input->data, (size_t)bytes_of(input));
        }
    }
    return RIDGE_OK;
}

static double largest_error(const tensor *result, const uint8_t *actual, const uint8_t *expected) {
    int64_t count = tensor_count(result);
    double mean = 0;
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double magnitude = fabs(dtype_load(result->dtype, expected + i * result->element_size));
        mean += isfinite(magnitude) ? magnitude / (double)count : 0;
    }
    for (int64_t i = 0; i < count; i++) {
        double a = dtype_load(result->dtype, actual + i * result->element_size);
        double b = dtype_load(result->dtype, expected + i * result->element_size);
        double error = a == b || (isnan(a) && isnan(b)) ? 0 : fabs(a - b) / (fabs(b) + mean);
        largest = isnan(error) ? INFINITY : fmax(largest, error);
    }
    return largest;
}

static ridge_status interpret_once(request *given) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    ridge_context *context = NULL;
    options.device = "reference";
    for (int64_t i = 0; i < given->spec.result_count; i++) {
        given->expected[i] =
            arena_allocate(given->scope, tensor_count(&given->results[i]), given->results[i].element_size);
        TRY(allocated(given->expected[i]));
    }
    TRY(ridge_context_create(&options, &context));
    ridge_status status = ridge_kernel_run(context, given->kernel.kernel, &given->kernel.call,
                                           given->expected, given->spec.result_count);
    ridge_context_destroy(context);
    given->has_expected = status == RIDGE_OK;
    return status;
}

static ridge_status check(const ridge_call *call) {
    request *given = call->data;
    TRY(given->has_expected ? RIDGE_OK : interpret_once(given));
    call->figures[0] = 0;
    for (int64_t i = 0; i < given->spec.result_count; i++) {
        call->figures[0] =
            fmax(call->figures[0], largest_error(&given->results[i], call->outputs[i], given->expected[i]));
    }
    return RIDGE_OK;
}

static ridge_status declare(ridge_case *bench_case) {
    request *given = ridge_case_data(bench_case);
    const int64_t *output = given->spec.call.output;
    ridge_work work =
        *RIDGE_WORK(.items = (double)(output[0] * max_i64(output[1], 1) * max_i64(output[2], 1)),
                    .item_name = "cell");
    for (int64_t i = 0; i < input_count(given); i++) {
        if (given->spec.inputs[i].rank > 0) {
            ridge_case_input(bench_case, max_i64(bytes_of(&given->spec.inputs[i]), 1));
        }
    }
    /* How much of its inputs a kernel reads is not known, so only the results count towards a ceiling. */
    for (const tensor *result = given->results; result < given->results + given->spec.result_count;
         result++) {
        ridge_case_output(bench_case, result->dtype, tensor_count(result));
        work.bytes_written += (double)(tensor_count(result) * result->element_size);
    }
    work.bytes = work.bytes_written;
    ridge_case_work(bench_case, &work);
    const char *baseline = NULL;
    TRY(add_kernel_modes(bench_case, &given->spec, &baseline));
    ridge_case_method(bench_case, RIDGE_METHOD(.data = given, .absolute_tolerance = given->tolerance,
                                               .baseline = baseline, .fill = fill, .check = check));
    return RIDGE_OK;
}

static ridge_status describe_kernel(request *given) {
    const kernel_request *kernel = &given->kernel;
    ridge_kernel_value results[RIDGE_KERNEL_MAX_RESULTS];
    given->spec = (kernel_case){kernel->source, kernel->options, kernel->call, .steps = 1};
    memcpy(given->spec.inputs, kernel->inputs, sizeof kernel->inputs);
    TRY(ridge_kernel_results(kernel->kernel, &kernel->call, results, &given->spec.result_count));
    for (int64_t i = 0; i < given->spec.result_count; i++) {
        int64_t bytes = 0;
        TRY_IN(value_as_tensor(&results[i], &given->results[i], &bytes), "the result");
        if (bytes == 0) {
            return fail(RIDGE_INVALID_ARGUMENT, "the result is empty, so there is nothing to time");
        }
    }
    bool is_exact = false;
    TRY(kernel_is_exact(kernel->kernel, &kernel->call, &is_exact));
    given->tolerance = given->tolerance >= 0 ? given->tolerance : is_exact ? 0 : DEFAULT_TOLERANCE;
    return RIDGE_OK;
}

ridge_status choose_every_device(arena *scope, text_list *devices) {
    size_t kinds = 0;
    while (device_backend_at(kinds)) {
        kinds++;
    }
    devices->items = (const char **)arena_allocate(scope, (int64_t)kinds, sizeof *devices->items);
    TRY(allocated((const void *)devices->items));
    for (size_t i = 0; i < kinds; i++) {
        const device_backend *backend = device_backend_at(i);
        int count = 0;
        if (backend->kind != DEVICE_REFERENCE && backend->count(&count) == RIDGE_OK && count > 0) {
            devices->items[devices->count++] = backend->name;
        }
    }
    return RIDGE_OK;
}

ridge_status bench_kernel_command(invocation *call) {
    const struct argp_child children[] = {{&kernel_parser}, {&bench_parser}, {0}};
    const struct argp parser = {flags, parse_flag, "--kernel KERNEL.js [ARG...] --output X[,Y[,Z]]", doc,
                                children};
    request given = {.tolerance = -1, .scope = &call->scope};
    TRY(bench_request_start(call, &given.bench));
    TRY(parse_kernel_arguments(call, &parser, &given, &given.kernel));
    TRY(load_kernel(&given.kernel, given.scope));
    TRY(describe_kernel(&given));
    text_list *devices = &given.bench.options.devices;
    TRY(devices->count == 0 && !given.bench.serve ? choose_every_device(given.scope, devices) : RIDGE_OK);
    const char *slash = strrchr(given.kernel.options.name, '/');
    ridge_benchmark benchmark = RIDGE_BENCHMARK("kernels", slash ? slash + 1 : given.kernel.options.name,
                                                (const ridge_axis[]){{0}}, declare);
    benchmark.data = &given;
    return drive_benchmarks(call, &given.bench, (const ridge_benchmark *const[]){&benchmark, NULL});
}
