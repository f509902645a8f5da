/* The command line that `ridge bench` and users' benchmark programs share. Flags fill in a *request*, which
 * bench_supervise then lists, profiles or runs. *Case flags* choose cases and time them, and `ridge compare
 * --run` takes those too. *Result flags* are for the run of a single program. */
#include "cli/bench_driver.h"

#include "bench/series.h"
#include "cli/profile.h"
#include "cli/progress.h"
#include "cli/ranks.h"
#include "core/text.h"

/* Seconds of timing for each variant of each case. */
static const double quick_seconds = 0.04, usual_seconds = 0.25, profile_seconds = 5;
static const double usual_timeout = 60;

enum {
    OPTION_FILTER = 0x100,
    OPTION_SET,
    OPTION_QUICK,
    OPTION_FULL,
    OPTION_PEERS,
    OPTION_LIST,
    OPTION_BASELINE,
    OPTION_PROFILE,
    OPTION_BEST,
    OPTION_LAUNCHES,
    OPTION_SECONDS,
    OPTION_TIMEOUT,
    OPTION_SEED,
    OPTION_SERVE
};

static const struct argp_option case_flags[] = {
    {.doc = "What to run:", .group = 1},
    {"device", 'd', "DEVICE", 0, "Run on this device (default: cpu); cuda:all is every GPU; may be repeated"},
    {"filter", OPTION_FILTER, "GLOB", 0, "Only cases whose name has a part that matches; may be repeated"},
    {"set", OPTION_SET, "AXIS=V1,V2", 0, "Replace an axis's values; may be repeated"},
    {"threads", 't', "N", 0, "Use N threads in every case"},
    {"quick", OPTION_QUICK, 0, 0, "Use a few small cases, and time them briefly"},
    {"full", OPTION_FULL, 0, 0, "Use the largest sizes"},
    {"peers", OPTION_PEERS, 0, 0, "Time other libraries too, in the same rounds"},
    {.doc = "How:", .group = 2},
    {"seconds", OPTION_SECONDS, "S", 0, "Time each variant of a case for up to S seconds (default: 0.25)"},
    {"timeout", OPTION_TIMEOUT, "SECONDS", 0, "A call that takes longer has hung (default: 60)"},
    {"seed", OPTION_SEED, "N", 0,
     "Replay the inputs of the run that recorded this seed (default: a new one)"},
    {0}};

static const struct argp_option result_flags[] = {
    {.doc = "Results:", .group = 3},
    {"list", OPTION_LIST, 0, 0, "Only list the cases and their variants, as a table"},
    {"baseline", OPTION_BASELINE, "VARIANT", 0, "Give speed-ups over this variant"},
    {"best", OPTION_BEST, "AXIS", 0, "Time this axis's values against each other, and name the fastest"},
    {"launches", OPTION_LAUNCHES, "N", 0,
     "Time every case in N processes (default: 6, and fewer for a slow case)"},
    {"profile", OPTION_PROFILE, "VARIANT", 0,
     "For perf or ncu: check this variant of one case once, and then only call it, for --seconds (default: "
     "5)"},
    {"serve", OPTION_SERVE, 0, OPTION_HIDDEN},
    {0}};

static void append(text_list *list, const char *item) {
    list->items[list->count++] = item;
}

static error_t parse_case_flag(int key, char *text, struct argp_state *state) {
    bench_request *request = state->input;
    bench_options *options = &request->options;
    switch (key) {
    case 'd':
        append(&options->devices, text);
        return 0;
    case OPTION_FILTER:
        append(&options->filters, text);
        return 0;
    case OPTION_SET:
        append(&options->settings, text);
        return 0;
    case 't':
        return usage_check(state, parse_threads(text, &options->threads));
    case OPTION_QUICK:
    case OPTION_FULL:
        options->sizes = key == OPTION_FULL ? SIZES_FULL : SIZES_QUICK;
        return 0;
    case OPTION_PEERS:
        options->peers = true;
        return 0;
    case OPTION_SECONDS:
        return usage_check(state, parse_number(text, "--seconds", 1e-6, 86400, &options->seconds));
    case OPTION_TIMEOUT:
        return usage_check(state, parse_number(text, "--timeout", 0.01, 86400, &options->timeout));
    case OPTION_SEED:
        return usage_check(state, parse_integer(text, "--seed", 0, MAX_SEED, &options->seed));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp bench_case_parser = {case_flags, parse_case_flag};

static error_t parse_result_flag(int key, char *text, struct argp_state *state) {
    bench_request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = request;
        state->child_inputs[1] = &request->output;
        return 0;
    case OPTION_LIST:
        request->list = true;
        return 0;
    case OPTION_BASELINE:
        request->options.baseline = text;
        return 0;
    case OPTION_BEST:
        request->options.best = text;
        return usage_check(state, json_require_utf8(text, "--best"));
    case OPTION_LAUNCHES:
        return usage_check(state,
                           parse_integer(text, "--launches", 1, MAX_LAUNCHES, &request->options.launches));
    case OPTION_PROFILE:
        request->profile = text;
        return 0;
    case OPTION_SERVE:
        request->serve = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child more_flags[] = {{&bench_case_parser}, {&run_output_parser}, {0}};
const struct argp bench_parser = {result_flags, parse_result_flag, .children = more_flags};

static int count_arguments(const invocation *call) {
    int count = 0;
    while (call->arguments[count]) {
        count++;
    }
    return count;
}

ridge_status bench_request_start(invocation *call, bench_request *request) {
    *request = (bench_request){.options = {.sizes = SIZES_NORMAL,
                                           .timeout = usual_timeout,
                                           .interrupted = &interrupted,
                                           .show_progress = progress_show}};
    bench_options *options = &request->options;
    int count = count_arguments(call);
    text_list *lists[] = {&options->suites, &options->devices, &options->filters, &options->settings};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        lists[i]->items = arena_allocate(&call->scope, count, sizeof(char *));
        TRY(allocated(lists[i]->items));
    }
    const char **serving = arena_allocate(&call->scope, count + 2, sizeof *serving);
    TRY(allocated(serving));
    for (int i = 0; i < count; i++) {
        serving[i + (i >= call->first)] = call->arguments[i];
    }
    serving[call->first] = "--serve";
    options->serve_arguments = serving;
    return draw_seed(&options->seed);
}

void bench_request_finish(bench_request *request) {
    bench_options *options = &request->options;
    if (options->seconds == 0) {
        options->seconds = request->profile                ? profile_seconds
                           : options->sizes == SIZES_QUICK ? quick_seconds
                                                           : usual_seconds;
    }
}

static ridge_status list_cases(supervisor *child, json_t *results) {
    json_t *jobs = NULL, *job = NULL, *name = NULL;
    size_t number = 0, position = 0;
    TRY(bench_list(child, results, &jobs));
    TRY(bench_check_choice(&child->options, (const json_t *[]){jobs}, 1));
    grid table = {0};
    json_array_foreach(jobs, number, job) {
        char variants[512] = "";
        json_array_foreach(json_object_get(job, "variants"), position, name) {
            append_to_list(variants, sizeof variants, json_string_value(name));
        }
        grid_add_row(&table);
        grid_set(&table, "case", ALIGN_LEFT, TINT_NONE, "%s/%s", json_text_at(job, "suite"),
                 json_text_at(job, "case"));
        grid_set(&table, "device", ALIGN_LEFT, TINT_NONE, "%s", json_text_at(job, "device"));
        grid_set(&table, "variants", ALIGN_LEFT, TINT_NONE, "%s", variants);
    }
    return grid_write(&table, STYLE_PLAIN, stdout);
}

ridge_status bench_supervise(invocation *call, bench_request *request) {
    bench_options *options = &request->options;
    if (request->profile && (request->output.pattern || request->output.format_given || options->baseline ||
                             options->best || options->launches)) {
        return fail(RIDGE_INVALID_ARGUMENT, "--profile gives no results, so it goes with none of -o, "
                                            "--format, --baseline, --best and --launches");
    }
    /* A baseline is listed and run even if it is a peer, or too slow to run unasked. */
    options->baseline = request->profile ? request->profile : options->baseline;
    bench_request_finish(request);
    TRY(ranks_find_place(&options->place));
    TRY(ranks_take_cores(options->place));
    supervisor *child = NULL;
    json_t *results = NULL;
    TRY(supervisor_create(options, "/proc/self/exe", options->serve_arguments, &call->scope, &child));
    TRY(results_create(options->place, &call->scope, &results));
    if (request->list) {
        return list_cases(child, results);
    }
    if (request->profile) {
        return profile_variant(call, child, results);
    }
    TRY(run_output_open(call, &request->output, options->place, results));
    return run_output_deliver(call, &request->output, results, bench_run(child, results));
}

static error_t parse_suite(int key, char *text, struct argp_state *state) {
    bench_request *request = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = request;
        return 0;
    case ARGP_KEY_ARG:
        append(&request->options.suites, text);
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

ridge_status bench_request_parse(invocation *call, const char *doc, bench_request *request) {
    const struct argp_child children[] = {{&bench_parser}, {0}};
    const struct argp parser = {NULL, parse_suite, "[SUITE...]", doc, children};
    TRY(bench_request_start(call, request));
    return parse_arguments(call, &parser, request);
}
