/* `ridge bench --kernel`: a user's kernel in every mode, checked against the interpreter and then timed. */
#include "cli/kernel_bench.h"

#include "cli/bench_driver.h"
#include "cli/kernel_request.h"
#include "cli/result_file.h"
#include "compiler/kernel.h"
#include "core/text.h"
#include "device/device.h"
#include "suites/user_kernel.h"

#include <string.h>

typedef struct {
    kernel_request kernel;
    bench_request bench;
    double tolerance; /* Negative for the default. */
} request;

/* For a kernel whose Math differs in the last bits from device to device. */
static const double default_tolerance = 1e-4;

enum { OPTION_KERNEL = 0x400, OPTION_TOLERANCE };

static const struct argp_option flags[] = {
    {"kernel", OPTION_KERNEL, "KERNEL.js", 0, "The kernel to time"},
    {"tolerance", OPTION_TOLERANCE, "ERROR", 0,
     "The largest error that passes, relative to a value plus the mean magnitude of all (default: 0, or 1e-4 "
     "if the kernel calls a Math function that rounds)"},
    {0}};

static const char doc[] =
    "Checks a kernel against the interpreter, and times it in every mode, on every device "
    "unless some are named.\v" KERNEL_ARGUMENTS_DOC "Examples:\n"
    "  ridge bench --kernel map.js random:4194304 --output 4194304\n"
    "  ridge bench --kernel blur.js photo.png --output 640,480 --device cpu";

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

static ridge_status describe_kernel(const request *given, arena *scope, user_kernel *timed) {
    const kernel_request *kernel = &given->kernel;
    *timed = (user_kernel){{kernel->source, kernel->options, kernel->call, .steps = 1},
                           kernel->kernel,
                           &kernel->call,
                           .scope = scope};
    memcpy(timed->spec.inputs, kernel->inputs, sizeof kernel->inputs);
    ridge_kernel_value results[RIDGE_KERNEL_MAX_RESULTS];
    TRY(ridge_kernel_results(kernel->kernel, &kernel->call, results, &timed->spec.result_count));
    for (int64_t i = 0; i < timed->spec.result_count; i++) {
        int64_t bytes = 0;
        TRY_IN(value_as_tensor(&results[i], &timed->results[i], &bytes), "the result");
        if (bytes == 0) {
            return fail(RIDGE_INVALID_ARGUMENT, "the result is empty, so there is nothing to time");
        }
    }
    bool is_exact = false;
    TRY(kernel_is_exact(kernel->kernel, &kernel->call, &is_exact));
    timed->tolerance = given->tolerance >= 0 ? given->tolerance : is_exact ? 0 : default_tolerance;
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
    request given = {.tolerance = -1};
    user_kernel timed;
    TRY(bench_request_start(call, &given.bench));
    TRY(parse_kernel_arguments(call, &parser, &given, &given.kernel));
    TRY(check_spares(given.bench.output.pattern, given.kernel.options.name));
    TRY(load_kernel(&given.kernel, &call->scope));
    TRY(describe_kernel(&given, &call->scope, &timed));
    text_list *devices = &given.bench.options.devices;
    TRY(devices->count == 0 && !given.bench.serve ? choose_every_device(&call->scope, devices) : RIDGE_OK);
    ridge_benchmark benchmark = user_kernel_benchmark(&timed, basename(given.kernel.options.name));
    return drive_benchmarks(call, &given.bench, (const ridge_benchmark *const[]){&benchmark, NULL});
}
