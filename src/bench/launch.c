#include "bench/launch.h"

#include "bench/disturbance.h"
#include "bench/rows.h"
#include "bench/sampling.h"
#include "bench/stages.h"
#include "core/clock.h"

/* The first launch may be the only one, so it has MIN_SAMPLES rounds. Later launches have at least this
 * many. */
enum { MIN_LATER_ROUNDS = 3 };

typedef struct {
    runner *owner;
    json_t *replies; /* By job. The reply for a case that has ended already has its rows. */
    bool is_first;
    double seconds; /* For each variant. */
    int max_rounds;
} launch;

static bool is_open(const launch *self, int number) {
    return json_object_size(json_array_get(self->replies, (size_t)number)) == 0;
}

/* A case that cannot be declared gets a row that says why, and the others go on. */
static ridge_status open_cases(launch *self, const json_t *jobs, json_t *reply) {
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_t *job = json_array_get(jobs, i);
        ridge_case *bench_case = NULL;
        bool device_is_lost = false;
        ridge_status status = stage_declare(self->owner, job, &bench_case);
        status = status == RIDGE_OK ? stage_admit(self->owner, bench_case, &device_is_lost) : status;
        if (device_is_lost) {
            json_put(reply, "device_lost", json_true());
        }
        TRY(!bench_case || device_is_lost || (status == RIDGE_CANCELLED && !self->owner->supervised)
                ? status
                : RIDGE_OK);
        if (status != RIDGE_OK) {
            json_put(
                json_array_get(self->replies, i), "rows",
                json_pack("[o]", row_without_figures(job, "", row_status_of(status), ridge_last_error())));
        }
    }
    return RIDGE_OK;
}

static bool is_timed(const launch *self, int number) {
    return is_open(self, number) && self->owner->cases[number]->is_set_up;
}

static bool needs_another_round(const launch *self, int rounds, double spent) {
    int running = 0;
    bool is_tight = true;
    for (int i = 0; i < self->owner->case_count; i++) {
        const ridge_case *bench_case = self->owner->cases[i];
        if (is_timed(self, i) && case_is_cancelled(bench_case)) {
            return false;
        }
        running += is_timed(self, i) ? sampling_count_running(bench_case) : 0;
        is_tight = is_tight && (!is_timed(self, i) || sampling_is_tight(bench_case));
    }
    return running > 0 && (rounds < (self->is_first ? MIN_SAMPLES : MIN_LATER_ROUNDS) ||
                           (!is_tight && rounds < self->max_rounds && spent < self->seconds * running));
}

static void run_rounds(const launch *self) {
    const double started = now_seconds(), stolen = read_stolen_seconds();
    const case_variant *last_timed = NULL;
    for (int rounds = 0; needs_another_round(self, rounds, now_seconds() - started); rounds++) {
        for (int i = 0; i < self->owner->case_count; i++) {
            ridge_case *bench_case = self->owner->cases[i];
            if (is_timed(self, i)) {
                /* The threads that another case left spinning are in the way too. */
                bench_case->last_timed = last_timed ? last_timed : bench_case->last_timed;
                sampling_round(bench_case);
                last_timed = bench_case->last_timed;
            }
        }
    }
    const double share = stolen_share(stolen, now_seconds() - started);
    for (int i = 0; i < self->owner->case_count; i++) {
        self->owner->cases[i]->stolen = share;
    }
}

static ridge_status finish(const launch *self, ridge_case *bench_case) {
    if (self->is_first && bench_case->is_set_up) {
        /* Further rounds for one case would not match those of the others. */
        if (self->owner->case_count == 1) {
            sampling_doubtful_chunks(bench_case);
        }
        sampling_count_events(bench_case);
    }
    TRY(stage_finish(bench_case, self->is_first));
    json_t *reply = json_array_get(self->replies, (size_t)bench_case->job_number);
    const ceiling_demand demand = case_demand(bench_case);
    json_put(reply, "rows", case_rows(bench_case, bench_case->job));
    json_put(reply, "demand", demand_pack(&demand));
    return RIDGE_OK;
}

ridge_status launch_cases(runner *owner, const json_t *request, json_t *reply) {
    const json_t *jobs = json_object_get(request, "jobs");
    json_mark mark = json_begin();
    json_put(reply, "cases", json_array());
    launch self = {owner, json_object_get(reply, "cases"), json_integer_at(request, "launch") == 0};
    for (size_t i = 0; i < json_array_size(jobs); i++) {
        json_push(self.replies, json_object());
    }
    TRY(json_check(mark));
    const double started = now_seconds(), patience = json_number_at(request, "patience");
    ridge_status status = open_cases(&self, jobs, reply);
    if (json_flag_at(reply, "device_lost")) {
        return status;
    }
    const bool is_alone = self.is_first && patience > 0 && now_seconds() - started > patience;
    const int64_t launches = is_alone ? 1 : json_integer_at(request, "launches");
    self.seconds = json_number_at(json_array_get(jobs, 0), "seconds") / (double)launches;
    self.max_rounds = (int)(MAX_ROUNDS / launches);
    for (int i = 0; i < owner->case_count && status == RIDGE_OK; i++) {
        if (is_timed(&self, i)) {
            sampling_start(owner->cases[i], self.seconds / 4);
        }
    }
    if (status == RIDGE_OK) {
        run_rounds(&self);
    }
    for (int i = 0; i < owner->case_count; i++) {
        if (is_open(&self, i) && status == RIDGE_OK) {
            status = finish(&self, owner->cases[i]);
        } else {
            stage_release_variants(owner->cases[i]);
        }
    }
    return status;
}
