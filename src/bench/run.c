/* One program's cases, launch by launch. Each launch is a new process that goes through all of them, which
 * spreads a case's samples over the whole run. When the runner dies in a variant, the case is run again
 * without that variant. */
#include "bench/harness.h"

#include "bench/best.h"
#include "bench/placing.h"
#include "bench/plan.h"
#include "core/clock.h"

enum {
    /* Enough launches for the range of their medians to be a 95% interval. */
    USUAL_LAUNCHES = MIN_SAMPLES,
    /* A case is launched again until this many launches were quiet, or it has had MOST_USUAL_LAUNCHES. */
    QUIET_LAUNCHES = 5,
    MOST_USUAL_LAUNCHES = 18,
    /* A case that would take longer than this in all gets fewer launches. */
    CASE_SECONDS = 10,
    QUICK_CASE_SECONDS = 2
};

/* A heat is the cases that are timed in the same rounds: one, or the rivals of --best. */
typedef struct {
    case_record *records;
    int64_t count;
    double spent, last_spent; /* Seconds, in all its launches and in the latest. */
} heat;

typedef struct {
    supervisor *runner;
    heat *heats;
    int64_t heat_count, launches; /* --seconds is shared among `launches`. */
    double best_control_seconds;
    placing placing;
} run;

/* The seconds past which a heat is not launched again; 0 if the user chose the number of launches. */
static double budget_of(const run *self, const heat *cases) {
    const bench_options *options = &self->runner->options;
    const double variants = (double)json_array_size(json_object_get(cases->records->job, "variants"));
    const double least = options->sizes == SIZES_QUICK ? QUICK_CASE_SECONDS : CASE_SECONDS;
    return options->launches ? 0 : (double)cases->count * fmax(least, 4 * variants * options->seconds);
}

static bool needs_launch(const run *self, const heat *cases) {
    bool wants_more = false;
    for (const case_record *record = cases->records; record < cases->records + cases->count; record++) {
        const bool lacks_evidence =
            self->placing.launch < self->launches ||
            record_quiet_launches(record, self->best_control_seconds) < QUIET_LAUNCHES;
        wants_more |= !record->rows || (record_has_times(record) && lacks_evidence);
    }
    const double budget = budget_of(self, cases);
    return wants_more && (budget == 0 || cases->spent + cases->last_spent < budget);
}

/* Records a failure for a case that the runner gave no rows for. The current message is the reason. */
static ridge_status record_loss(const run *self, case_record *record, ridge_status status,
                                bool *has_failure) {
    json_mark mark = json_begin();
    json_t *reply = json_if_whole(
        mark, json_pack("{s:[o]}", "rows",
                        row_without_figures(record->job, "", row_status_of(status), ridge_last_error())));
    status = reply ? record_launch(record, reply, self->runner->scope, has_failure) : out_of_memory();
    json_decref(reply);
    return status;
}

static ridge_status ask_for_launch(const run *self, const heat *cases, case_record *const *records, int count,
                                   json_t **reply) {
    json_mark mark = json_begin();
    json_t *jobs = json_array();
    for (int i = 0; i < count; i++) {
        json_push(jobs, json_incref(records[i]->job));
    }
    json_t *request = json_pack("{s:s, s:o, s:I, s:I, s:f}", "do", "launch", "jobs", jobs, "launch",
                                (json_int_t)self->placing.launch, "launches", (json_int_t)self->launches,
                                "patience", budget_of(self, cases) / 2);
    return supervisor_ask(self->runner, json_if_whole(mark, request), reply);
}

static ridge_status launch_heat(const run *self, const heat *cases, bool *has_failure) {
    case_record *records[MAX_AXIS_VALUES];
    int count = 0;
    for (case_record *record = cases->records; record < cases->records + cases->count; record++) {
        if (!record->rows || record_has_times(record)) {
            records[count++] = record;
        }
    }
    while (count > 0) {
        json_t *reply = NULL;
        ridge_status status = ask_for_launch(self, cases, records, count, &reply);
        const bool is_answered = status == RIDGE_OK, is_lost = !reply;
        for (int i = 0; is_answered && i < count && status == RIDGE_OK; i++) {
            status = record_launch(records[i], json_array_get(json_object_get(reply, "cases"), (size_t)i),
                                   self->runner->scope, has_failure);
        }
        json_decref(reply);
        if (is_answered || status == RIDGE_CANCELLED) {
            return status;
        }
        const int culprit = (int)min_i64(supervisor_current_job(self->runner), count - 1);
        if (!is_lost || !supervisor_blame(self->runner, records[culprit]->job)) {
            TRY(record_loss(self, records[culprit], status, has_failure));
            records[culprit] = records[--count];
        }
    }
    return RIDGE_OK;
}

static ridge_status place_heat(const run *self, const heat *cases) {
    for (int64_t i = 0; i < cases->count; i++) {
        TRY(place_rows(&self->placing, &cases->records[i]));
    }
    return RIDGE_OK;
}

static ridge_status run_heat(run *self, heat *cases) {
    const double started = now_seconds();
    bool has_failure = false;
    supervisor_show(self->runner, cases->records->job);
    TRY(launch_heat(self, cases, &has_failure));
    cases->last_spent = now_seconds() - started;
    cases->spent += cases->last_spent;
    for (int64_t i = 0; i < cases->count; i++) {
        self->best_control_seconds =
            fmin(self->best_control_seconds, record_best_control(&cases->records[i]));
    }
    if (has_failure) {
        /* Whatever went wrong may have damaged the child's memory or its device. */
        supervisor_restart(self->runner);
    }
    return place_heat(self, cases);
}

static ridge_status run_launches(run *self) {
    supervisor *runner = self->runner;
    const int64_t most = runner->options.launches ? self->launches : MOST_USUAL_LAUNCHES;
    for (bool is_needed = true; is_needed && self->placing.launch < most; self->placing.launch++) {
        runner->total = self->heat_count * max_i64(self->launches, self->placing.launch + 1);
        is_needed = false;
        for (heat *cases = self->heats; cases < self->heats + self->heat_count; cases++, runner->done++) {
            if (!needs_launch(self, cases)) {
                continue;
            }
            if (!is_needed && self->placing.launch > 0) {
                supervisor_restart(runner);
            }
            is_needed = true;
            TRY(run_heat(self, cases));
        }
    }
    /* A rate may have risen since an early row was placed. */
    self->placing.is_final = true;
    for (const heat *cases = self->heats; cases < self->heats + self->heat_count; cases++) {
        TRY(place_heat(self, cases));
    }
    return RIDGE_OK;
}

static ridge_status make_heats(run *self, json_t *jobs) {
    arena *scope = self->runner->scope;
    const char *axis = self->runner->options.best;
    const int64_t count = (int64_t)json_array_size(jobs);
    case_record *records = arena_allocate(scope, count, sizeof *records);
    self->heats = arena_allocate(scope, count, sizeof *self->heats);
    TRY(allocated(records ? self->heats : NULL));
    TRY(axis ? best_gather_rivals(jobs, axis, scope) : RIDGE_OK);
    for (int64_t i = 0; i < count; i++) {
        records[i].job = json_array_get(jobs, (size_t)i);
        if (i == 0 || !best_are_rivals(records[i].job, records[i - 1].job, axis)) {
            self->heats[self->heat_count++].records = &records[i];
        }
        self->heats[self->heat_count - 1].count++;
    }
    return RIDGE_OK;
}

static ridge_status write_results(const run *self, json_t *results) {
    const char *axis = self->runner->options.best;
    json_mark mark = json_begin();
    if (axis) {
        json_put(results, "best", json_array());
    }
    for (const heat *cases = self->heats; cases < self->heats + self->heat_count; cases++) {
        for (int64_t i = 0; i < cases->count; i++) {
            record_append_rows(&cases->records[i], results_rows(results));
        }
        if (axis) {
            best_append_winners(cases->records, cases->count, axis, json_object_get(results, "best"));
        }
    }
    return json_check(mark);
}

ridge_status bench_run(supervisor *runner, json_t *results) {
    json_t *jobs = NULL;
    TRY(bench_list(runner, results, &jobs));
    TRY(bench_check_choice(&runner->options, (const json_t *[]){jobs}, 1));
    run self = {runner, .launches = runner->options.launches ? runner->options.launches : USUAL_LAUNCHES,
                .best_control_seconds = INFINITY,
                .placing = {runner, arena_json(runner->scope, json_object())}};
    TRY(allocated(self.placing.rates));
    TRY(make_heats(&self, jobs));
    const ridge_status status = run_launches(&self);
    TRY(status == RIDGE_CANCELLED ? RIDGE_OK : status);
    TRY(write_results(&self, results));
    json_put(results, "complete", json_boolean(status == RIDGE_OK)); /* Replacing a value needs no memory. */
    return status == RIDGE_OK ? status : fail(status, "interrupted");
}
