/* Asking a runner which cases it has, and checking the user's choice against them. */
#include "bench/harness.h"

#include "bench/plan.h"

bool job_has_variant(const json_t *job, const char *variant) {
    const json_t *names = json_object_get(job, "variants");
    bool found = false;
    for (size_t i = 0; i < json_array_size(names) && !found; i++) {
        found = strcmp(json_string_value(json_array_get(names, i)), variant) == 0;
    }
    return found;
}

/* If no case could be declared, the name may well be right, and running the cases will say what is wrong. */
static ridge_status check_baseline(const char *baseline, const json_t *jobs) {
    const json_t *first_variants = NULL;
    for (size_t i = json_array_size(jobs); i-- > 0;) {
        const json_t *job = json_array_get(jobs, i), *variants = json_object_get(job, "variants");
        if (job_has_variant(job, baseline)) {
            return RIDGE_OK;
        }
        first_variants = json_array_size(variants) > 0 ? variants : first_variants;
    }
    if (!first_variants) {
        return RIDGE_OK;
    }
    char names[512] = "";
    size_t position = 0;
    json_t *name = NULL;
    json_array_foreach(first_variants, position, name) {
        append_to_list(names, sizeof names, json_string_value(name));
    }
    return fail(RIDGE_INVALID_ARGUMENT, "no case has the variant %s; the first has %s", baseline, names);
}

/* Every job is declared once before any is run, so that a bad --set is refused at once. */
static ridge_status list_job(supervisor *self, json_t *job, json_t *jobs) {
    json_t *reply = NULL;
    ridge_status status = supervisor_ask(self, json_pack("{s:s, s:O}", "do", "list", "job", job), &reply);
    /* A job that fails in another way fails again when run, and gets its row then. */
    if (status != RIDGE_OK || json_array_size(json_object_get(reply, "variants")) > 0) {
        json_put(job, "variants",
                 status == RIDGE_OK ? json_incref(json_object_get(reply, "variants")) : json_array());
        json_push(jobs, json_incref(job));
    }
    json_decref(reply);
    if (status == RIDGE_INVALID_ARGUMENT || status == RIDGE_CANCELLED) {
        TRY_IN(status, "%s/%s", json_text_at(job, "suite"), json_text_at(job, "case"));
    }
    return RIDGE_OK;
}

ridge_status bench_list(supervisor *self, json_t *results, json_t **jobs) {
    const bench_options *options = &self->options;
    json_mark mark = json_begin();
    json_t *plan = NULL;
    ridge_status status =
        supervisor_ask(self, json_pack("{s:s, s:o}", "do", "plan", "options", options_pack(options)), &plan);
    if (!plan && status == RIDGE_DEVICE_ERROR) {
        return fail(RIDGE_INVALID_ARGUMENT, "the program gave no list of its benchmarks: %s",
                    ridge_last_error());
    }
    TRY(plan ? arena_defer(self->scope, release_json, plan) : RIDGE_OK);
    TRY(status);
    json_put(results, "seed", json_integer(options->seed));
    json_put(results_machine(results), "devices", json_incref(json_object_get(plan, "devices")));
    *jobs = arena_json(self->scope, json_array());
    TRY(allocated(*jobs));
    for (size_t i = 0; i < json_array_size(json_object_get(plan, "jobs")); i++) {
        TRY(list_job(self, json_array_get(json_object_get(plan, "jobs"), i), *jobs));
    }
    TRY(json_check(mark));
    return options->baseline ? check_baseline(options->baseline, *jobs) : RIDGE_OK;
}

static ridge_status check_filter(const char *filter, const json_t *const *lists, int count) {
    bool matches = false;
    for (const json_t *const *jobs = lists; jobs < lists + count; jobs++) {
        for (size_t i = 0; i < json_array_size(*jobs) && !matches; i++) {
            const json_t *job = json_array_get(*jobs, i);
            TRY(plan_match(filter, json_text_at(job, "suite"), json_text_at(job, "case"), &matches));
        }
    }
    return matches ? RIDGE_OK
                   : fail(RIDGE_INVALID_ARGUMENT,
                          "no case matches --filter %s; --list without --filter shows them all", filter);
}

static ridge_status check_setting(const char *setting, const json_t *const *lists, int count) {
    char axis[256];
    snprintf(axis, sizeof axis, "%.*s", (int)strcspn(setting, "="), setting);
    for (const json_t *const *jobs = lists; jobs < lists + count; jobs++) {
        for (size_t i = 0; i < json_array_size(*jobs); i++) {
            if (json_object_get(json_object_get(json_array_get(*jobs, i), "params"), axis)) {
                return RIDGE_OK;
            }
        }
    }
    return fail(RIDGE_INVALID_ARGUMENT,
                "--set %s: none of the chosen cases has that axis; --list shows theirs", setting);
}

ridge_status bench_check_choice(const bench_options *options, const json_t *const *lists, int count) {
    size_t jobs = 0;
    for (int i = 0; i < count; i++) {
        jobs += json_array_size(lists[i]);
    }
    for (int i = 0; i < options->filters.count; i++) {
        TRY(check_filter(options->filters.items[i], lists, count));
    }
    if (jobs == 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "no case has a variant to run%s%s",
                    options->devices.count ? " on " : "",
                    options->devices.count ? options->devices.items[0] : "");
    }
    for (int i = 0; i < options->settings.count; i++) {
        TRY(check_setting(options->settings.items[i], lists, count));
    }
    return RIDGE_OK;
}
