#include "cli/profile.h"

#include "cli/printing.h"

/* A profile of several cases would mix them up. If no case could be declared, the first is chosen, and then
 * gives its reason. */
static ridge_status choose_job(const json_t *jobs, const bench_options *options, json_t **chosen) {
    size_t count = 0;
    bool devices_differ = false;
    *chosen = json_array_get(jobs, 0);
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        if (job_has_variant(job, options->baseline)) {
            *chosen = count++ == 0 ? job : *chosen;
            devices_differ |= !same_text(json_text_at(job, "device"), json_text_at(*chosen, "device"));
        }
    }
    if (count <= 1) {
        return RIDGE_OK;
    }
    if (devices_differ) {
        return fail(RIDGE_INVALID_ARGUMENT, "--profile takes one device; give only one, such as --device %s",
                    json_text_at(*chosen, "device"));
    }
    /* Filters add up, so one more would not narrow the choice. */
    return fail(RIDGE_INVALID_ARGUMENT,
                "--profile takes one case, and %zu are chosen; name one, as with --filter '%s/%s'%s", count,
                json_text_at(*chosen, "suite"), json_text_at(*chosen, "case"),
                options->filters.count ? " and no other filter" : "");
}

ridge_status profile_variant(invocation *call, supervisor *child, json_t *results) {
    const char *variant = child->options.baseline;
    json_t *jobs = NULL, *job = NULL, *reply = NULL;
    TRY(bench_list(child, results, &jobs));
    TRY(bench_check_choice(&child->options, (const json_t *[]){jobs}, 1));
    TRY(choose_job(jobs, &child->options, &job));
    json_mark mark = json_begin();
    json_put(job, "alone", json_true());
    TRY(json_check(mark));
    const ridge_status status =
        supervisor_ask(child, json_pack("{s:s, s:O}", "do", "profile", "job", job), &reply);
    TRY(reply ? arena_defer(&call->scope, release_json, reply) : RIDGE_OK);
    TRY(status == RIDGE_CANCELLED ? status : RIDGE_OK);
    const result_row row = row_read(json_object_get(reply, "row"));
    const bool is_lost = row.status == ROW_ABSENT;
    const page to = standard_page(FORMAT_TABLE);
    call->failed = row.status != ROW_OK;
    if (call->failed) {
        write_line(to, TINT_BAD, "%s: %s/%s %s: %s",
                   row_status_name(is_lost ? row_status_of(status) : row.status), json_text_at(job, "suite"),
                   json_text_at(job, "case"), variant, is_lost ? ridge_last_error() : row.reason);
    } else {
        write_line(to, TINT_NONE, "%s/%s %s was right, and then had %" PRId64 " calls that were not checked",
                   json_text_at(job, "suite"), json_text_at(job, "case"), variant,
                   json_integer_at(reply, "calls"));
    }
    return RIDGE_OK;
}
