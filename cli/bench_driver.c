#include "cli/bench_driver.h"

#include "bench/rows.h"
#include "cli/progress.h"
#include "core/json.h"
#include "core/text.h"
#include "io/file.h"
#include "report/report.h"

#include <unistd.h>

enum { FORMAT_TABLE, FORMAT_MARKDOWN, FORMAT_CSV, FORMAT_JSON };
static const char formats[] = "table,markdown,csv,json";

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

static const struct argp_option flags[] = {
    {.doc = "What to run:"},
    {"device", 'd', "DEVICE", 0, "Run on this device (default: cpu); may be repeated"},
    {"filter", OPTION_FILTER, "GLOB", 0, "Only cases whose name has a part that matches; may be repeated"},
    {"set", OPTION_SET, "AXIS=V1,V2", 0, "Replace an axis's values; may be repeated"},
    {"threads", 't', "N", 0, "Use N threads (default: the cores that this process may use)"},
    {"quick", OPTION_QUICK, 0, 0, "Use a few small cases (the default if no suite is named)"},
    {"full", OPTION_FULL, 0, 0, "Use the largest sizes"},
    {"peers", OPTION_PEERS, 0, 0, "Time other libraries too, in the same rounds"},
    {"list", OPTION_LIST, 0, 0, "List the cases and their variants, and run nothing"},
    {.doc = "How:"},
    {"baseline", OPTION_BASELINE, "VARIANT", 0, "Give speed-ups over this variant"},
    {"seconds", OPTION_SECONDS, "S", 0, "Time each variant of a case for up to S seconds (default: 0.25)"},
    {"timeout", OPTION_TIMEOUT, "SECONDS", 0, "A call that takes longer has hung (default: 60)"},
    {.doc = "Output:"},
    {"format", OPTION_FORMAT, "FORMAT", 0, "Print a table (the default), markdown, csv or json"},
    {"output", 'o', "RESULTS.json", 0, "Save the results too; after Ctrl-C, as RESULTS.partial.json"},
    {"serve", OPTION_SERVE, 0, OPTION_HIDDEN},
    {0}};

static void append(text_list *list, const char *item) {
    list->items[list->count++] = item;
}

static ridge_status parse_threads(const char *text, int32_t *threads) {
    int64_t count = 0;
    TRY(parse_integer(text, "--threads", 1, MAX_THREADS, &count));
    *threads = (int32_t)count;
    return RIDGE_OK;
}

static error_t parse_flag(int key, char *text, struct argp_state *state) {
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
    case OPTION_LIST:
        request->list = true;
        return 0;
    case OPTION_BASELINE:
        options->baseline = text;
        return 0;
    case OPTION_SECONDS:
        return usage_check(state, parse_number(text, "--seconds", 1e-6, 86400, &options->seconds));
    case OPTION_TIMEOUT:
        return usage_check(state, parse_number(text, "--timeout", 0.01, 86400, &options->timeout));
    case OPTION_FORMAT:
        return usage_check(state, parse_choice(text, "--format", formats, &request->format));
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

const struct argp bench_parser = {flags, parse_flag};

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

static ridge_status list_cases(invocation *call, const bench_options *options) {
    json_t *jobs = NULL, *job = NULL, *name = NULL;
    size_t number = 0, position = 0;
    TRY(bench_list(options, &call->scope, &jobs));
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

static ridge_status print_results(const json_t *results, int format) {
    switch (format) {
    case FORMAT_CSV:
        report_csv(results, stdout);
        return RIDGE_OK;
    case FORMAT_JSON:
        report_json(results, stdout);
        return RIDGE_OK;
    case FORMAT_MARKDOWN:
        return report_tables(results, STYLE_MARKDOWN, stdout);
    default:
        return report_tables(results, wants_colour(STDOUT_FILENO) ? STYLE_COLOUR : STYLE_PLAIN, stdout);
    }
}

static ridge_status save_results(const json_t *results, output_file *file, arena *scope) {
    char *text = NULL;
    size_t size = 0;
    FILE *memory = open_memstream(&text, &size);
    if (!memory) {
        return fail(RIDGE_OUT_OF_MEMORY, "out of memory");
    }
    report_json(results, memory);
    bool whole = !ferror(memory);
    whole &= fclose(memory) == 0;
    TRY(arena_defer(scope, free, text));
    TRY(whole ? output_write(file, text, (int64_t)size) : fail(RIDGE_OUT_OF_MEMORY, "out of memory"));
    return output_commit(file);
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
    TRY(save_results(results, file, &call->scope));
    fprintf(stderr, "%s: interrupted; the results so far are in %s\n", call->program, path);
    return RIDGE_OK;
}

static ridge_status run_cases(invocation *call, const bench_request *request) {
    /* Opened first, so that a bad path does not cost a run. */
    output_file *file = NULL;
    TRY(request->output ? output_open(request->output, &call->scope, &file) : RIDGE_OK);
    json_t *results = NULL, *row = NULL;
    ridge_status status = bench_run(&request->options, &call->scope, &results);
    progress_clear();
    TRY(status);
    bool complete = json_is_true(json_object_get(results, "complete"));
    if (file) {
        status = complete ? save_results(results, file, &call->scope)
                          : save_partial_results(call, results, request->output);
    }
    /* Even if they could not be saved, so that they are not lost. */
    TRY(print_results(results, request->format));
    TRY(status);
    size_t number = 0;
    json_array_foreach(json_object_get(results, "results"), number, row) {
        call->failed |= row_has_failed(row);
    }
    return complete ? RIDGE_OK : fail(RIDGE_CANCELLED, "interrupted");
}

ridge_status drive_benchmarks(invocation *call, bench_request *request,
                              const ridge_benchmark *const *benchmarks) {
    if (request->serve) {
        return bench_serve(benchmarks);
    }
    bench_options *options = &request->options;
    options->benchmarks = benchmarks;
    if (options->devices.count == 0) {
        append(&options->devices, "cpu");
    }
    if (options->seconds == 0) {
        options->seconds = options->sizes == SIZES_QUICK ? quick_seconds : usual_seconds;
    }
    return request->list ? list_cases(call, options) : run_cases(call, request);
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

ridge_status bench_main(invocation *call, const ridge_benchmark *const *benchmarks, const char *doc) {
    const struct argp_child children[] = {{&bench_parser}, {0}};
    const struct argp parser = {NULL, parse_suite, "[SUITE...]", doc, children};
    bench_request request;
    TRY(bench_request_start(call, &request));
    TRY(parse_arguments(call, &parser, &request));
    if (request.options.suites.count == 0 && request.options.sizes == SIZES_NORMAL) {
        request.options.sizes = SIZES_QUICK;
    }
    return drive_benchmarks(call, &request, benchmarks);
}
