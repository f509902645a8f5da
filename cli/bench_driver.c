#include "cli/bench_driver.h"

#include "cli/progress.h"
#include "cli/ranks.h"
#include "cli/result_file.h"
#include "core/text.h"

/* Seconds of timing for each variant of each case. */
static const double quick_seconds = 0.04, usual_seconds = 0.25;
static const double usual_timeout = 60;

enum {
    OPTION_FILTER = 0x100,
    OPTION_SET,
    OPTION_QUICK,
    OPTION_FULL,
    OPTION_PEERS,
    OPTION_LIST,
    OPTION_BASELINE,
    OPTION_SECONDS,
    OPTION_TIMEOUT,
    OPTION_FORMAT,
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
    {0}};

static const struct argp_option result_flags[] = {
    {.doc = "Results:", .group = 3},
    {"list", OPTION_LIST, 0, 0, "Only list the cases and their variants, as a table"},
    {"baseline", OPTION_BASELINE, "VARIANT", 0, "Give speed-ups over this variant"},
    {"format", OPTION_FORMAT, "FORMAT", 0,
     "Print a table (the default), markdown, csv, json, gbench or html"},
    {NULL, 'o', "RESULTS.json", 0,
     "Save the results too, as JSON; after Ctrl-C, as RESULTS.partial.json. %h is the host, and %r the rank "
     "under mpirun or srun"},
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
        return 0;
    case OPTION_LIST:
        request->list = true;
        return 0;
    case OPTION_BASELINE:
        request->options.baseline = text;
        return 0;
    case OPTION_FORMAT:
        request->format_given = true;
        return usage_check(state, parse_choice(text, "--format", REPORT_FORMATS, &request->format));
    case 'o':
        request->output = text;
        return 0;
    case OPTION_SERVE:
        request->serve = true;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static const struct argp_child case_flags_too[] = {{&bench_case_parser}, {0}};
const struct argp bench_parser = {result_flags, parse_result_flag, .children = case_flags_too};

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
    return RIDGE_OK;
}

void bench_request_finish(bench_request *request) {
    bench_options *options = &request->options;
    if (options->seconds == 0) {
        options->seconds = options->sizes == SIZES_QUICK ? quick_seconds : usual_seconds;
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

static ridge_status save_results(const json_t *results, output_file *file) {
    char *text = NULL;
    TRY(results_to_text(results, &text));
    return save_text(file, text);
}

/* An interrupted run must not replace a whole one. */
static ridge_status save_partial_results(invocation *call, const json_t *results, const char *output) {
    const char *extension = strrchr(output, '.');
    size_t stem =
        extension && strcmp(extension, ".json") == 0 ? (size_t)(extension - output) : strlen(output);
    const char *path = arena_format(&call->scope, "%.*s.partial.json", (int)stem, output);
    TRY(allocated(path));
    output_file *file = NULL;
    TRY(output_open(path, &call->scope, &file));
    TRY(save_results(results, file));
    fprintf(stderr, "%s: interrupted; the results so far are in %s\n", call->program, path);
    return RIDGE_OK;
}

/* A thousand ranks' tables in one terminal would help nobody. */
static void print_rank_summary(const json_t *results, const char *path) {
    const json_t *machine = results_machine(results);
    bool failed = any_row_has_failed(results_rows(results));
    write_line(standard_page(FORMAT_TABLE), failed ? TINT_BAD : TINT_NONE,
               "rank %" PRId64 " of %" PRId64 " on %s: %zu rows%s, in %s", json_integer_at(machine, "rank"),
               json_integer_at(machine, "ranks"), json_text_at(machine, "host"),
               json_array_size(results_rows(results)), failed ? ", some of them wrong or failed" : "", path);
}

static ridge_status run_cases(invocation *call, const bench_request *request, supervisor *child,
                              json_t *results) {
    /* Opened first, so that a bad path does not cost a run. */
    launch_place place = request->options.place;
    const char *path = NULL;
    output_file *file = NULL;
    TRY(ranks_output_path(request->output, place, json_text_at(results_machine(results), "host"),
                          &call->scope, &path));
    TRY(path ? open_beside_printing(path, &call->scope, &file) : RIDGE_OK);
    ridge_status status = bench_run(child, results);
    progress_clear();
    bool complete = status == RIDGE_OK;
    TRY(status == RIDGE_CANCELLED ? RIDGE_OK : status);
    status = !path                                ? RIDGE_OK
             : complete || output_is_stdout(file) ? save_results(results, file)
                                                  : save_partial_results(call, results, path);
    if (place.ranks < 2 || request->format_given || status != RIDGE_OK) {
        /* Even if they could not be saved, so that they are not lost. */
        TRY(report_write(results, request->format, standard_page(request->format)));
    } else if (complete) {
        print_rank_summary(results, path);
    }
    TRY(status);
    call->failed = any_row_has_failed(results_rows(results));
    return complete ? RIDGE_OK : fail(RIDGE_CANCELLED, "interrupted");
}

ridge_status bench_supervise(invocation *call, bench_request *request) {
    bench_options *options = &request->options;
    bench_request_finish(request);
    TRY(ranks_find_place(&options->place));
    TRY(ranks_take_cores(options->place));
    supervisor *child = NULL;
    json_t *results = NULL;
    TRY(supervisor_create(options, "/proc/self/exe", options->serve_arguments, &call->scope, &child));
    TRY(results_create(options->place, &call->scope, &results));
    return request->list ? list_cases(child, results) : run_cases(call, request, child, results);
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
