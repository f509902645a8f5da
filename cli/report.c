#include "cli/command.h"

#include "cli/printing.h"
#include "cli/progress.h"
#include "core/limits.h"
#include "core/text.h"
#include "core/threads.h"
#include "report/html.h"

static const char doc[] = "Makes one HTML page, which works offline, from saved results. Several files are "
                          "shown side by side. It also names the "
                          "hosts, devices and chunks that are slower than the median of their model, and the "
                          "ranks that are missing.\v"
                          "Examples:\n"
                          "  ridge report results.json -o report.html\n"
                          "  ridge report results.json --format csv\n"
                          "  mpirun ridge bench memory --device cuda -o run/%h-%r.json\n"
                          "  ridge report run/*.json -o fleet.html --fail-on-outlier";

enum { OPTION_FAIL = 0x100, OPTION_THRESHOLD, OPTION_FORMAT };

enum {
    NO_FORMAT = -1,
    /* Of the files with findings that did not fit in the page, this many are added all the same. */
    MAX_FLAGGED_FILES = 8,
    MAX_READERS = 16,
    FILES_PER_READER = 4
};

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
    double threshold_percent;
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
        return usage_check(state, parse_number(text, "--threshold", 0, 100, &request->threshold_percent));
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

/* `ridge report -o *.json` would otherwise write the page over the first of them. */
static ridge_status check_output(const char *path) {
    const char *extension = strrchr(path, '.');
    return extension && strcmp(extension, ".json") == 0
               ? fail(RIDGE_INVALID_ARGUMENT, "-o %s: the report is an HTML page, and would replace results",
                      path)
               : RIDGE_OK;
}

/* Nearly all the time goes to parsing and to freeing what was parsed, so threads do both, a batch at a time.
 */
typedef struct {
    const char *path;
    arena scope;
    json_t *results;
    ridge_status status;
    char message[MESSAGE_SIZE];
} read_file;

static void read_one(void *batch, int64_t number) {
    read_file *file = (read_file *)batch + number;
    arena_release(&file->scope);
    file->status = file->path ? results_read(file->path, &file->scope, &file->results) : RIDGE_OK;
    snprintf(file->message, sizeof file->message, "%s", ridge_last_error());
}

static ridge_status add_files(const report_request *request, thread_pool *pool, read_file *batch, int size,
                              survey *all) {
    for (int first = 0; first < request->file_count; first += size) {
        progress_show(first, request->file_count, request->files[first]);
        for (int i = 0; i < size; i++) {
            batch[i].path = first + i < request->file_count ? request->files[first + i] : NULL;
        }
        TRY(interrupted ? fail(RIDGE_CANCELLED, "interrupted") : parallel_for(pool, size, read_one, batch));
        for (const read_file *file = batch; file < batch + size && file->path; file++) {
            TRY(fail(file->status, "%s", file->message));
            TRY_IN(survey_add(all, file->results, file->path), "%s", file->path);
        }
    }
    return RIDGE_OK;
}

static ridge_status read_files(const report_request *request, arena *scope, survey *all) {
    thread_pool pool = {.threads =
                            (int32_t)min_i64(default_threads(), min_i64(request->file_count, MAX_READERS))};
    int size = (int)min_i64(FILES_PER_READER * (int64_t)pool.threads, request->file_count);
    read_file *batch = arena_allocate(scope, size, sizeof *batch);
    TRY(allocated(batch));
    ridge_status status = add_files(request, &pool, batch, size, all);
    thread_pool_stop(&pool);
    for (int i = 0; i < size; i++) {
        arena_release(&batch[i].scope);
    }
    TRY(status);
    TRY(survey_finish(all, request->threshold_percent / 100));
    for (size_t i = 0, added = 0; i < json_array_size(all->findings) && added < MAX_FLAGGED_FILES; i++) {
        const char *file = json_text_at(json_array_get(all->findings, i), "file");
        if (file[0] && !survey_has_rows_of(all, file)) {
            json_t *results = NULL;
            TRY(results_read(file, scope, &results));
            TRY(survey_keep_rows(all, results, file));
            added++;
        }
    }
    return RIDGE_OK;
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
    size_t devices = json_array_size(all->members);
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
    report_request request = {.threshold_percent = USUAL_OUTLIER_PERCENT, .format = NO_FORMAT};
    TRY(parse_arguments(call, &parser, &request));
    if (request.format != NO_FORMAT) {
        json_t *results = NULL;
        TRY(results_read(request.files[0], &call->scope, &results));
        return report_write(results, request.format, standard_page(request.format));
    }
    output_file *file = NULL;
    if (request.output) {
        TRY(check_output(request.output));
        TRY(output_open(request.output, &call->scope, &file));
    }
    survey *all = NULL;
    TRY(survey_create(&call->scope, &all));
    ridge_status status = read_files(&request, &call->scope, all);
    progress_clear();
    TRY(status);
    call->failed = print_findings(all) && request.fail_on_outlier;
    return file ? save_page(all, file) : RIDGE_OK;
}

const command report_command = {"report", "Make an HTML report, and find slow devices among many", report};
