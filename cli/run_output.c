#include "cli/run_output.h"

#include "cli/progress.h"
#include "cli/ranks.h"
#include "cli/result_file.h"
#include "core/text.h"

enum { OPTION_FORMAT = 0x600 };

static const struct argp_option flags[] = {
    {"format", OPTION_FORMAT, "FORMAT", 0, "Print a table (the default), markdown, csv, json, gbench or html",
     .group = 3},
    {NULL, 'o', "RESULTS.json", 0,
     "Save the results too, as JSON, or as a report if the name ends in .html; after Ctrl-C, as "
     "RESULTS.partial.json. %h is the host, and %r the rank "
     "under mpirun or srun"},
    {0}};

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    run_output *self = state->input;
    switch (key) {
    case OPTION_FORMAT:
        self->format_given = true;
        return usage_check(state, parse_choice(text, "--format", REPORT_FORMATS, &self->format));
    case 'o':
        self->pattern = text;
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp run_output_parser = {flags, parse_flag};

static bool names_a_page(const char *path) {
    return has_extension(path, ".html") || has_extension(path, ".htm");
}

static ridge_status save_results(const json_t *results, const char *path, output_file *file) {
    char *text = NULL;
    TRY(names_a_page(path) ? report_to_text(results, FORMAT_HTML, &text) : results_to_text(results, &text));
    return save_text(file, text);
}

/* An interrupted run must not replace a whole one. */
static ridge_status save_partial_results(invocation *call, const json_t *results, const char *output) {
    const char *extension = strrchr(output, '.');
    size_t stem = extension && (strcmp(extension, ".json") == 0 || names_a_page(output))
                      ? (size_t)(extension - output)
                      : strlen(output);
    const char *path = arena_format(&call->scope, "%.*s.partial.json", (int)stem, output);
    TRY(allocated(path));
    output_file *file = NULL;
    TRY(output_open(path, &call->scope, &file));
    TRY(save_results(results, path, file));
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

ridge_status run_output_open(invocation *call, run_output *self, launch_place place, const json_t *results) {
    self->place = place;
    TRY(ranks_output_path(self->pattern, place, json_text_at(results_machine(results), "host"), &call->scope,
                          &self->path));
    return self->path ? open_beside_printing(self->path, ".json, .html or .htm", &call->scope, &self->file)
                      : RIDGE_OK;
}

ridge_status run_output_deliver(invocation *call, const run_output *self, const json_t *results,
                                ridge_status outcome) {
    progress_clear();
    bool complete = outcome == RIDGE_OK;
    TRY(outcome == RIDGE_CANCELLED ? RIDGE_OK : outcome);
    ridge_status status = !self->path ? RIDGE_OK
                          : complete || output_is_stdout(self->file)
                              ? save_results(results, self->path, self->file)
                              : save_partial_results(call, results, self->path);
    if (self->place.ranks < 2 || self->format_given || status != RIDGE_OK) {
        /* Even if they could not be saved, so that they are not lost. */
        TRY(report_write(results, self->format, standard_page(self->format)));
    } else if (complete) {
        print_rank_summary(results, self->path);
    }
    TRY(status);
    call->failed = any_row_has_failed(results_rows(results));
    return complete ? RIDGE_OK : fail(RIDGE_CANCELLED, "interrupted");
}
