#include "cli/command.h"

#include "cli/printing.h"
#include "cli/progress.h"
#include "cli/result_file.h"
#include "core/text.h"
#include "report/html.h"
#include "report/judged.h"
#include "report/survey_files.h"

static const char doc[] =
    "Makes one HTML page, which works offline, from saved results. Several files are shown side by side. It "
    "also names the hosts, devices and chunks that are slower than the median of their model, and the ranks "
    "that are missing.\v"
    "Examples:\n"
    "  ridge report results.json -o report.html\n"
    "  ridge report results.json --format csv\n"
    "  mpirun ridge bench memory --device cuda -o run/%h-%r.json\n"
    "  ridge report run/*.json -o fleet.html --fail-on-outlier";

enum { OPTION_FAIL = 0x100, OPTION_THRESHOLD, OPTION_FORMAT };

enum { NO_FORMAT = -1 };

static const struct argp_option flags[] = {
    {NULL, 'o', "REPORT.html", 0, "Where to write the page"},
    {"fail-on-outlier", OPTION_FAIL, 0, 0,
     "Exit 1 if anything is slow, missing, wrong, failed or incomplete"},
    {"threshold", OPTION_THRESHOLD, "PERCENT", 0, "Slow means this far below the median (default: 10)"},
    {"format", OPTION_FORMAT, "FORMAT", 0,
     "Instead, print one file as a table, markdown, csv, json, gbench or html"},
    {0}};

typedef struct {
    char **files;
    int file_count;
    const char *output;
    bool fail_on_outlier;
    double threshold;
    int format;
} report_request;

static ridge_status check_request(const report_request *request) {
    bool surveys = request->output || request->fail_on_outlier;
    if (request->format == NO_FORMAT) {
        return surveys ? RIDGE_OK : fail(RIDGE_INVALID_ARGUMENT, "-o REPORT.html is missing");
    }
    return request->file_count == 1 && !surveys
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT,
                      "--format prints one file, and goes with neither -o nor --fail-on-outlier");
}

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    report_request *request = state->input;
    switch (key) {
    case 'o':
        request->output = text;
        return 0;
    case OPTION_FAIL:
        request->fail_on_outlier = true;
        return 0;
    case OPTION_THRESHOLD:
        return usage_check(state, parse_percent(text, "--threshold", 100, &request->threshold));
    case OPTION_FORMAT:
        return usage_check(state, parse_choice(text, "--format", REPORT_FORMATS, &request->format));
    case ARGP_KEY_ARGS:
        request->files = state->argv + state->next;
        request->file_count = state->argc - state->next;
        return 0;
    case ARGP_KEY_END:
        usage_require(state, request->files, "RESULTS.json");
        return usage_check(state, check_request(request));
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static ridge_status show_reading(int64_t done, int64_t total, const char *path) {
    progress_show(done, total, path);
    return check_interrupted();
}

/* Returns whether any of them fails the run. */
static bool print_findings(const survey *all) {
    page to = standard_page(FORMAT_TABLE);
    bool failed = false;
    size_t number = 0;
    json_t *finding = NULL;
    json_array_foreach(all->findings, number, finding) {
        bool is_warning = strcmp(json_text_at(finding, "kind"), "throttled") == 0;
        write_line(to, is_warning ? TINT_WARNING : TINT_BAD, "%s: %s", json_text_at(finding, "kind"),
                   json_text_at(finding, "text"));
        failed |= !is_warning;
    }
    if (all->comparison) {
        write_line(to, TINT_NONE, "as ridge compare: %s", json_text_at(all->comparison, "summary"));
    }
    judged_write_fast_p(to, all->judged);
    size_t devices = json_object_size(all->devices);
    write_line(to, TINT_BOLD, "%" PRId64 " file%s, %zu device%s: %zu finding%s", all->files,
               all->files == 1 ? "" : "s", devices, devices == 1 ? "" : "s", number, number == 1 ? "" : "s");
    return failed;
}

static ridge_status save_page(const survey *all, output_file *file) {
    char *text = NULL;
    TRY(html_to_text(all, &text));
    return save_text(file, text);
}

static ridge_status report(invocation *call) {
    const struct argp parser = {flags, parse_flag, "RESULTS.json... -o REPORT.html", doc};
    report_request request = {.threshold = USUAL_OUTLIER_PERCENT / 100.0, .format = NO_FORMAT};
    TRY(parse_arguments(call, &parser, &request));
    if (request.format != NO_FORMAT) {
        json_t *results = NULL;
        TRY(results_read(request.files[0], &call->scope, &results));
        return report_write(results, request.format, standard_page(request.format));
    }
    output_file *file = NULL;
    if (request.output) {
        /* `ridge report -o *.json` would otherwise write the page over the first of them. */
        TRY(has_extension(request.output, ".json")
                ? fail(RIDGE_INVALID_ARGUMENT, "-o %s: the report is an HTML page, and would replace results",
                       request.output)
                : RIDGE_OK);
        TRY(open_beside_printing(request.output, ".html or .htm", &call->scope, &file));
    }
    survey *all = NULL;
    TRY(survey_create(&call->scope, &all));
    ridge_status status = survey_files(all, (const char *const *)request.files, request.file_count,
                                       request.threshold, show_reading);
    progress_clear();
    TRY(status);
    call->failed = print_findings(all) && request.fail_on_outlier;
    return file ? save_page(all, file) : RIDGE_OK;
}

const command report_command = {"report", "Make an HTML report, and find slow devices among many", report};
