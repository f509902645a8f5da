/* Carrying out one launch (launch.h). Each job's case is *open* from its set-up until its reply has rows. The
 * open cases that could be set up are timed round by round together, and then finished one by one. */
#include "bench/launch.h"

#include "bench/chunks.h"
#include "bench/disturbance.h"
#include "bench/rows.h"
#include "bench/sampling.h"
#include "bench/stages.h"
#include "core/clock.h"
#include "core/random.h"

#include <unistd.h>

/* The first launch may be the only one, so it has MIN_SAMPLES rounds. Later launches have at least this
 * many. */
enum { MIN_LATER_ROUNDS = 3 };

/* How long a chunk that seems slow is given to show otherwise. Neighbours come in bursts of up to a second or
 * so. */
static const double doubtful_chunk_seconds = 3;
enum { MAX_PAUSE_MICROSECONDS = 20000 };

typedef struct {
    runner *owner;
    json_t *replies; /* By job. The reply for a case that has ended already has its rows. */
    bool is_first;
    double seconds; /* For each variant. */
    int rounds, max_rounds;
    const case_variant *last_timed; /* Of any case. */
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

static bool needs_another_round(const launch *self, double spent) {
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
    return running > 0 && (self->rounds < (self->is_first ? MIN_SAMPLES : MIN_LATER_ROUNDS) ||
                           (!is_tight && self->rounds < self->max_rounds && spent < self->seconds * running));
}

static void run_round(launch *self) {
    for (int i = 0; i < self->owner->case_count; i++) {
        ridge_case *bench_case = self->owner->cases[i];
        if (is_timed(self, i)) {
            /* The threads that another case left spinning are in the way too. */
            bench_case->last_timed = self->last_timed ? self->last_timed : bench_case->last_timed;
            sampling_round(bench_case);
            self->last_timed = bench_case->last_timed;
        }
    }
    self->rounds++;
}

static ridge_case *case_with_doubtful_chunk(const launch *self) {
    for (int i = 0; i < self->owner->case_count; i++) {
        ridge_case *bench_case = self->owner->cases[i];
        if (is_timed(self, i) && !case_is_cancelled(bench_case) && has_doubtful_chunk(bench_case)) {
            return bench_case;
        }
    }
    return NULL;
}

/* Adds rounds while some chunk seems slow, which gives it time to show otherwise. All the cases take part, so
 * that their rounds still match. Pauses of random lengths keep the rounds from falling in step with another
 * program's. */
static void retime_doubtful_chunks(launch *self) {
    const double end = now_seconds() + doubtful_chunk_seconds;
    const int least_rounds = self->rounds + MIN_SAMPLES;
    while (self->rounds < MAX_ROUNDS && (self->rounds < least_rounds || now_seconds() < end)) {
        ridge_case *doubtful = case_with_doubtful_chunk(self);
        if (!doubtful) {
            return;
        }
        usleep((useconds_t)random_below(&doubtful->secrets, MAX_PAUSE_MICROSECONDS));
        run_round(self);
    }
}

static void run_rounds(launch *self) {
    const double started = now_seconds(), stolen = read_stolen_seconds();
    while (needs_another_round(self, now_seconds() - started)) {
        run_round(self);
    }
    const double share = stolen_share(stolen, now_seconds() - started);
    for (int i = 0; i < self->owner->case_count; i++) {
        self->owner->cases[i]->stolen = share;
    }
    if (self->is_first) {
        retime_doubtful_chunks(self);
    }
}

static ridge_status finish(const launch *self, ridge_case *bench_case) {
    if (self->is_first && bench_case->is_set_up) {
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
