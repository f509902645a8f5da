#include "cli/bench_driver.h"

#include "cli/kernel_bench.h"
#include "suites/suites.h"

static const char doc[] =
    "Checks each variant of each case against its reference, then times the ones that are right. The suites "
    "are embedding, matmul, linear, repeat, memory and kernels. With no suite named, all run at quick "
    "sizes.\v"
    "Examples:\n"
    "  ridge bench\n"
    "  ridge bench embedding --list\n"
    "  ridge bench embedding --filter serving --set bits=4 --set dim=48,96\n"
    "  ridge bench matmul --peers --threads 1 --format markdown -o results.json\n"
    "  ridge bench kernels --format markdown        # on every device\n"
    "  ridge bench --kernel map.js random:4096 --output 4096\n"
    "\nExits 1 if a variant was wrong or failed.";

/* In Markdown the kernels suite is one table, with a column for each mode of each device. */
static bool wants_every_mode(const bench_request *request) {
    const bench_options *options = &request->options;
    return request->output.format == FORMAT_MARKDOWN && !request->serve && options->devices.count == 0 &&
           options->suites.count == 1 && strcmp(options->suites.items[0], "kernels") == 0;
}

static ridge_status bench(invocation *call) {
    if (asks_for_kernel(call)) {
        return bench_kernel_command(call);
    }
    bench_request request;
    TRY(bench_request_parse(call, doc, &request));
    if (request.options.suites.count == 0 && request.options.sizes == SIZES_NORMAL) {
        request.options.sizes = SIZES_QUICK;
    }
    if (wants_every_mode(&request)) {
        TRY(choose_every_device(&call->scope, &request.options.devices));
        if (request.options.peers && !request.options.baseline) {
            request.options.baseline = "gpujs-cpu"; /* Plain JavaScript, as in gpu.js's own tables. */
        }
    }
    return drive_benchmarks(call, &request, builtin_benchmarks());
}

const command bench_command = {"bench", "Check and time the built-in suites", bench};
