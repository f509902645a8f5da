/* `ridge compare`: gets two sets of results, from files or by timing two programs in turns (bench/paired.h),
 * and prints their comparison (report/comparison.h). */
#include "bench/paired.h"
#include "cli/bench_driver.h"
#include "cli/progress.h"
#include "io/output.h"
#include "report/comparison.h"

#include <unistd.h>

static const char doc[] =
    "Says for each case whether the new build is faster, slower, the same or inconclusive. With --run it "
    "times two programs in turns, which is the only sound way on a noisy machine. A program is a build of "
    "ridge, a benchmark linked with libridge_main, or a Python script that calls ridge.bench.\v"
    "Examples:\n"
    "  ridge compare main.json branch.json --format markdown\n"
    "  ridge compare --run old/my_bench new/my_bench --threshold 3\n"
    "  ridge compare --run old/ridge new/ridge matmul --threads 1\n"
    "  ridge compare --run old/bench.py new/bench.py\n"
    "\nExits 1 for a case that is slower, wrong, failed or missing, for an incomplete file, and if there is "
    "nothing to compare.";

enum { OPTION_RUN = 0x200, OPTION_THRESHOLD, OPTION_DRIFT, OPTION_ALLOW_MISSING, OPTION_FORMAT };
enum { PRINT_TABLE, PRINT_MARKDOWN, PRINT_JSON };
enum { MAX_PERCENT = 1000 };

static const struct argp_option flags[] = {
    {"run", OPTION_RUN, 0, 0,
     "OLD and NEW are programs; the flags under 'What to run' and 'How' are for them"},
    {"threshold", OPTION_THRESHOLD, "PERCENT", 0, "Smaller changes do not matter (default: 5)"},
    {"drift", OPTION_DRIFT, "PERCENT", 0,
     "Two saved runs differ by this much for no reason (default: 8, or 50 if one has a single launch)"},
    {"allow-missing", OPTION_ALLOW_MISSING, 0, 0,
     "Pass even if a case that was right is now skipped or gone"},
    {"format", OPTION_FORMAT, "FORMAT", 0, "Print a table (the default), markdown or json"},
    {0}};

typedef struct {
    bench_request bench;
    comparison_options options;
    bool run;
    int format;
} compare_request;

static ridge_status check_request(const compare_request *request) {
    const bench_options *cases = &request->bench.options;
    if (!request->options.new_name) {
        return fail(RIDGE_INVALID_ARGUMENT, "give two %s, the old and the new",
                    request->run ? "programs" : "results files");
    }
    bool chooses_cases = cases->suites.count || cases->devices.count || cases->filters.count ||
                         cases->settings.count || cases->threads || cases->peers ||
                         cases->sizes != SIZES_NORMAL || cases->seconds > 0;
    return request->run || !chooses_cases
               ? RIDGE_OK
               : fail(
                     RIDGE_INVALID_ARGUMENT,
                     "two saved files are compared whole; suites and the flags that choose cases need --run");
}

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    compare_request *request = state->input;
    text_list *suites = &request->bench.options.suites;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &request->bench;
        return 0;
    case OPTION_RUN:
        request->run = true;
        return 0;
    case OPTION_THRESHOLD:
        return usage_check(state,
                           parse_percent(text, "--threshold", MAX_PERCENT, &request->options.threshold));
    case OPTION_DRIFT:
        return usage_check(state, parse_percent(text, "--drift", MAX_PERCENT, &request->options.drift));
    case OPTION_ALLOW_MISSING:
        request->options.allow_missing = true;
        return 0;
    case OPTION_FORMAT:
        return usage_check(state, parse_choice(text, "--format", "table,markdown,json", &request->format));
    case ARGP_KEY_ARG:
        if (state->arg_num < BUILDS) {
            *(state->arg_num == OLD_BUILD ? &request->options.old_name : &request->options.new_name) = text;
        } else {
            suites->items[suites->count++] = text;
        }
        return 0;
    case ARGP_KEY_END:
        return usage_check(state, check_request(request));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static ridge_status supervise_program(invocation *call, const bench_options *options, const char *name,
                                      supervisor **build) {
    /* A program is a file, like the other form's arguments, and not a name to look for on PATH. */
    const char **arguments = arena_allocate(&call->scope, 3, sizeof *arguments);
    const char *path = arena_format(&call->scope, "%s%s", strchr(name, '/') ? "" : "./", name);
    TRY(allocated(path ? arguments : NULL));
    /* A script that can be run by itself chooses its own Python. */
    const bool is_script = has_extension(name, ".py"), needs_python = is_script && access(path, X_OK) != 0;
    if (access(path, needs_python ? R_OK : X_OK) != 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "cannot run %s: %m", name);
    }
    arguments[0] = needs_python ? python_program() : path;
    arguments[1] = needs_python ? path : is_script ? NULL : "--serve";
    TRY(supervisor_create(options, arguments[0], arguments, &call->scope, build));
    (*build)->name = name;
    return RIDGE_OK;
}

static ridge_status run_programs(invocation *call, compare_request *request, json_t *results[BUILDS]) {
    const char *names[BUILDS] = {request->options.old_name, request->options.new_name};
    supervisor *builds[BUILDS] = {NULL};
    bench_request_finish(&request->bench);
    for (int build = 0; build < BUILDS; build++) {
        TRY(supervise_program(call, &request->bench.options, names[build], &builds[build]));
        TRY(results_create((launch_place){0}, &call->scope, &results[build]));
    }
    ridge_status status = paired_run(builds, request->options.threshold, results);
    progress_clear();
    /* After Ctrl-C, what there is so far is still shown. */
    return status == RIDGE_CANCELLED ? RIDGE_OK : status;
}

static ridge_status compare(invocation *call) {
    const struct argp_child children[] = {{&bench_case_parser}, {0}};
    const struct argp parser = {flags, parse_flag,
                                "OLD.json NEW.json\n--run OLD_PROGRAM NEW_PROGRAM [SUITE...]", doc, children};
    compare_request *request = &(compare_request){.options = USUAL_COMPARISON};
    TRY(bench_request_start(call, &request->bench));
    TRY(parse_arguments(call, &parser, request));
    json_t *results[BUILDS] = {NULL}, *comparison = NULL;
    if (request->run) {
        TRY(run_programs(call, request, results));
    } else {
        TRY(results_read(request->options.old_name, &call->scope, &results[OLD_BUILD]));
        TRY(results_read(request->options.new_name, &call->scope, &results[NEW_BUILD]));
    }
    TRY(comparison_make(results[OLD_BUILD], results[NEW_BUILD], &request->options, &call->scope,
                        &comparison));
    if (request->format == PRINT_JSON) {
        TRY(write_json_by_rows(comparison, stdout));
    } else {
        TRY(comparison_write(
            comparison, standard_page(request->format == PRINT_MARKDOWN ? FORMAT_MARKDOWN : FORMAT_TABLE)));
    }
    call->failed = !json_flag_at(comparison, "passed");
    return check_interrupted();
}

const command compare_command = {"compare", "Find regressions between two results files or two builds",
                                 compare};
