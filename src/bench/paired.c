/* Timing two builds in turns (paired.h). A *contest* is one case on one device, and a *side* is one build's
 * part in it. Each launch gives every variant one speed-up: the median, over the rounds, of the old build's
 * time divided by the new one's. A contest is *settled*, and not launched again, once every variant's verdict
 * is clear. */
#include "bench/paired.h"

#include "bench/harness.h"
#include "bench/series.h"
#include "core/clock.h"

/* The chance that any row of two equal builds is called faster or slower. Half of those would fail the
 * comparison. */
static const double tolerated_chance = 0.02;

enum {
    MIN_PAIRS = 4,
    /* --seconds is the timing that a variant gets, both builds together, in this many launches. */
    LAUNCHES_IN_SECONDS = 10
};

/* One case on one device. A build that lacks it has no job. */
typedef struct {
    json_t *jobs[BUILDS];
    /* By variant: its row, its time in each launch, and the new build's speed-up in each. */
    json_t *rows[BUILDS], *times[BUILDS], *speedups;
    bool settled;
} contest;

/* What one build did in one launch of a contest. */
typedef struct {
    supervisor *build;
    json_t *job;
    bool running;
    json_t *rounds; /* For each round, the seconds by variant. */
    json_t *rows;
} side;

/* Stops a side whose request failed. Returns whether a variant was to blame, so that the launch can be
 * repeated without it. */
static bool lose_side(side *self, ridge_status status, const json_t *reply) {
    self->running = false;
    if (!reply && supervisor_blame(self->build, self->job)) {
        return true;
    }
    json_push(self->rows, row_without_figures(self->job, "", row_status_of(status), ridge_last_error()));
    return false;
}

typedef struct {
    side sides[BUILDS];
    int number;
    bool spoiled; /* A variant took its process down, and is now noted in its job. */
} launch;

static ridge_status ask_side(launch *self, int build, const char *action) {
    side *asked = &self->sides[build];
    if (!asked->running || self->spoiled) {
        return RIDGE_OK;
    }
    json_t *reply = NULL;
    json_t *request = json_pack("{s:s, s:O*, s:i, s:i}", "do", action, "job",
                                strcmp(action, "open") == 0 ? asked->job : NULL, "core", self->number / 2,
                                "launch", self->number);
    ridge_status status = supervisor_ask(asked->build, request, &reply);
    if (status == RIDGE_OK) {
        if (json_object_get(reply, "seconds")) {
            json_push(asked->rounds, json_incref(json_object_get(reply, "seconds")));
        }
        json_push_all(asked->rows, json_object_get(reply, "rows"));
    } else if (status != RIDGE_CANCELLED) {
        self->spoiled = lose_side(asked, status, reply);
    }
    json_decref(reply);
    return status == RIDGE_CANCELLED ? status : RIDGE_OK;
}

/* Within a launch the builds strictly alternate, and which goes first changes by the launch. In ABBA order,
 * every other round would follow its own build's, and find the shared cache warm. */
static ridge_status ask_both(launch *self, const char *action) {
    int first = self->number % BUILDS;
    TRY(ask_side(self, first, action));
    return ask_side(self, BUILDS - 1 - first, action);
}

static ridge_status run_launch(launch *self) {
    TRY(ask_both(self, "open"));
    const side *old = &self->sides[OLD_BUILD], *new = &self->sides[NEW_BUILD];
    double variants = (double)json_array_size(json_object_get(old->job, "variants"));
    double deadline = now_seconds() + variants * old->build->options.seconds / LAUNCHES_IN_SECONDS;
    for (int pair = 0; pair < MAX_ROUNDS && !self->spoiled && (old->running || new->running); pair++) {
        if (pair >= MIN_PAIRS && now_seconds() > deadline) {
            break;
        }
        TRY(ask_both(self, "round"));
    }
    return ask_both(self, "close");
}

/* The median of the variant's times in the rounds of `over`, each divided by its time in the same round of
 * `under` if that is given. NaN unless the variant was timed in every round. */
static double median_of_rounds(const char *variant, const json_t *over, const json_t *under) {
    double values[MAX_ROUNDS];
    size_t count = json_array_size(over);
    for (size_t round = 0; round < count; round++) {
        values[round] = json_number_at(json_array_get(over, round), variant) /
                        (under ? json_number_at(json_array_get(under, round), variant) : 1);
        if (!(values[round] > 0 && isfinite(values[round]))) {
            return NAN;
        }
    }
    return count ? estimate_median(values, (int)count).median : NAN;
}

static void append_figure(json_t *lists, const char *variant, double value) {
    if (!isfinite(value)) {
        return;
    }
    if (!json_object_get(lists, variant)) {
        json_put(lists, variant, json_array());
    }
    json_push(json_object_get(lists, variant), json_real(value));
}

static result_row kept_row(const contest *self, int build, const char *variant) {
    return row_read(json_object_get(self->rows[build], variant));
}

/* A variant that fails in any launch has failed, and one that is throttled in any was throttled. */
static bool replaces(const result_row *row, const result_row *kept) {
    return kept->status == ROW_ABSENT || (row_has_failed(row) && !row_has_failed(kept)) ||
           (row->throttled == FLAG_TRUE && kept->status == ROW_OK);
}

static void record_side(contest *self, const launch *done, int build) {
    const side *recorded = &done->sides[build];
    for (size_t i = 0; i < json_array_size(recorded->rows); i++) {
        const result_row row = row_at(recorded->rows, i), kept = kept_row(self, build, row.variant);
        if (replaces(&row, &kept)) {
            json_put(self->rows[build], row.variant, json_incref(json_array_get(recorded->rows, i)));
        }
        if (row.status == ROW_OK) {
            append_figure(self->times[build], row.variant,
                          median_of_rounds(row.variant, recorded->rounds, NULL));
        }
        if (row.status == ROW_OK && build == NEW_BUILD) {
            append_figure(self->speedups, row.variant,
                          median_of_rounds(row.variant, done->sides[OLD_BUILD].rounds, recorded->rounds));
        }
    }
    if (any_row_has_failed(recorded->rows)) {
        supervisor_restart(recorded->build);
    }
}

verdict paired_verdict(const json_t *speedups, double threshold, int64_t row_count) {
    double sorted[MAX_LISTED_SAMPLES];
    const int count = sorted_list(speedups, sorted);
    const verdict judged = count >= MIN_SAMPLES ? judge_speedup(estimate_median(sorted, count), threshold)
                                                : VERDICT_INCONCLUSIVE;
    return judged == VERDICT_SAME || chance_of_ratios(sorted, count) * (double)row_count <= tolerated_chance
               ? judged
               : VERDICT_INCONCLUSIVE;
}

static bool is_settled(const contest *self, double threshold, int64_t row_count) {
    const char *variant = NULL;
    json_t *speedups = NULL;
    json_object_foreach(self->speedups, variant, speedups) {
        if (kept_row(self, OLD_BUILD, variant).status != ROW_OK ||
            kept_row(self, NEW_BUILD, variant).status != ROW_OK) {
            continue;
        }
        /* Looking after every launch gives luck many chances, so stopping early takes more than a verdict
         * does: the whole interval must be on one side of the threshold. */
        const estimate speedup = estimate_list(speedups);
        const verdict judged = paired_verdict(speedups, threshold, row_count);
        const bool is_beyond = speedup.high < 1 / (1 + threshold) || speedup.low > 1 + threshold;
        if (judged == VERDICT_INCONCLUSIVE || (judged != VERDICT_SAME && !is_beyond)) {
            return false;
        }
    }
    return true;
}

static ridge_status launch_contest(contest *self, supervisor *const builds[BUILDS], int number) {
    ridge_status status = RIDGE_OK;
    for (bool again = true; again && status == RIDGE_OK;) {
        launch attempt = {.number = number};
        for (int build = 0; build < BUILDS; build++) {
            attempt.sides[build] = (side){builds[build], self->jobs[build], self->jobs[build] != NULL,
                                          json_array(), json_array()};
            supervisor_show(builds[build],
                            self->jobs[NEW_BUILD] ? self->jobs[NEW_BUILD] : self->jobs[OLD_BUILD]);
        }
        status = run_launch(&attempt);
        again = attempt.spoiled;
        for (int build = 0; build < BUILDS && status == RIDGE_OK; build++) {
            if (again) {
                supervisor_restart(builds[build]);
            } else {
                record_side(self, &attempt, build);
            }
        }
        for (int build = 0; build < BUILDS; build++) {
            json_decref(attempt.sides[build].rounds);
            json_decref(attempt.sides[build].rows);
        }
    }
    return status;
}

static ridge_status match_jobs(json_t *const jobs[BUILDS], arena *scope, contest **contests, int64_t *count) {
    json_t *numbers = arena_json(scope, json_object());
    *contests =
        arena_allocate(scope, (int64_t)(json_array_size(jobs[OLD_BUILD]) + json_array_size(jobs[NEW_BUILD])),
                       sizeof **contests);
    TRY(allocated(numbers ? *contests : NULL));
    for (int build = 0; build < BUILDS; build++) {
        size_t position = 0;
        json_t *job = NULL;
        json_array_foreach(jobs[build], position, job) {
            const char *key = arena_format(scope, "%s\n%s\n%s", json_text_at(job, "suite"),
                                           json_text_at(job, "case"), json_text_at(job, "device"));
            TRY(allocated(key));
            if (!json_object_get(numbers, key)) {
                json_put(numbers, key, json_integer((*count)++));
            }
            contest *matched = &(*contests)[json_integer_at(numbers, key)];
            matched->jobs[build] = job;
            matched->rows[build] = arena_json(scope, json_object());
            matched->times[build] = arena_json(scope, json_object());
            matched->speedups = arena_json(scope, json_object());
            TRY(allocated(matched->rows[build] && matched->times[build] ? matched->speedups : NULL));
        }
    }
    return RIDGE_OK;
}

static void append_rows(const contest *self, int build, json_t *results) {
    const char *variant = NULL;
    json_t *kept = NULL;
    json_object_foreach(self->rows[build], variant, kept) {
        result_row row = row_read(kept);
        if (row.status == ROW_OK) {
            row.samples = json_object_get(self->times[build], variant);
            row.time = estimate_list(row.samples);
            row.launch_speedups = build == NEW_BUILD ? json_object_get(self->speedups, variant) : NULL;
        }
        json_push(results_rows(results), row_write(&row));
    }
}

/* Launch by launch rather than case by case: that starts the fewest processes, and spreads each case's
 * launches over the whole run. */
static ridge_status run_contests(supervisor *const builds[BUILDS], contest *contests, int64_t count,
                                 double threshold) {
    int64_t done = 0, unsettled = count, row_count = 0;
    for (int64_t i = 0; i < count; i++) {
        row_count += (int64_t)json_array_size(json_object_get(contests[i].jobs[NEW_BUILD], "variants"));
    }
    for (int number = 0; number < MAX_LAUNCHES && unsettled > 0; number++) {
        supervisor_restart(builds[OLD_BUILD]);
        supervisor_restart(builds[NEW_BUILD]);
        int64_t expected = done + unsettled * max_i64(MIN_SAMPLES - number, 1);
        for (contest *next = contests; next < contests + count; next++) {
            if (next->settled) {
                continue;
            }
            for (int build = 0; build < BUILDS; build++) {
                builds[build]->done = done;
                builds[build]->total = expected;
            }
            TRY(launch_contest(next, builds, number));
            next->settled = is_settled(next, threshold, row_count);
            unsettled -= next->settled;
            done++;
        }
    }
    return RIDGE_OK;
}

ridge_status paired_run(supervisor *const builds[BUILDS], double threshold, json_t *const results[BUILDS]) {
    json_t *jobs[BUILDS] = {NULL};
    for (int build = 0; build < BUILDS; build++) {
        TRY_IN(bench_list(builds[build], results[build], &jobs[build]), "%s", builds[build]->name);
    }
    json_mark mark = json_begin();
    contest *contests = NULL;
    int64_t count = 0;
    TRY(match_jobs(jobs, builds[OLD_BUILD]->scope, &contests, &count));
    TRY(json_check(mark));
    TRY(bench_check_choice(&builds[OLD_BUILD]->options, (const json_t *const *)jobs, BUILDS));
    ridge_status status = run_contests(builds, contests, count, threshold);
    for (int build = 0; build < BUILDS; build++) {
        for (int64_t i = 0; i < count; i++) {
            /* After an interruption, a case that was never reached is in neither. */
            append_rows(&contests[i], build, results[build]);
        }
        json_put(results[build], "complete", json_boolean(status == RIDGE_OK));
    }
    TRY(json_check(mark));
    return status;
}
