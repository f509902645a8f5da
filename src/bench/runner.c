/* Answering the supervisor's requests, which runner.h lists. An *action* is the function that answers one
 * kind of request. Cases are discarded when a request ends, except that `open` keeps one for the `round` and
 * `close` requests that follow. */
#include "bench/runner.h"

#include "bench/device_timer.h"
#include "bench/forget.h"
#include "bench/launch.h"
#include "bench/plan.h"
#include "bench/rows.h"
#include "bench/sampling.h"
#include "bench/stages.h"

#include <sched.h>

static json_t *add_list(json_t *reply, const char *key) {
    json_put(reply, key, json_array());
    return json_object_get(reply, key);
}

static ridge_status admit_job(runner *self, const json_t *request, json_t *reply, ridge_case **bench_case) {
    bool device_is_lost = false;
    TRY(stage_declare(self, json_object_get(request, "job"), bench_case));
    const ridge_status status = stage_admit(self, *bench_case, &device_is_lost);
    json_put(reply, "device_lost", json_boolean(device_is_lost));
    return status;
}

/* The job's only variant. Its calls are not checked, so it gets no time. */
static ridge_status profile_case(runner *self, const json_t *request, json_t *reply) {
    ridge_case *bench_case = NULL;
    TRY(admit_job(self, request, reply, &bench_case));
    case_variant *variant = bench_case->variants;
    TRY(require(bench_case->variant_count == 1 ? variant : NULL, "the variant"));
    int64_t calls = 0;
    if (variant->status == ROW_OK) {
        variant_survives(variant, sampling_run_alone(bench_case, variant,
                                                     json_number_at(bench_case->job, "seconds"), &calls));
    }
    device_timer_finish(bench_case);
    stage_release_variants(bench_case);
    json_put(reply, "row",
             row_without_figures(bench_case->job, variant->spec.name, variant->status, variant->reason));
    json_put(reply, "calls", json_integer(calls));
    return RIDGE_OK;
}

/* A variant may use more of the processor than its threads, so what is impossible is judged by all of it. */
static ridge_status place(runner *self, const json_t *request, json_t *reply) {
    const ceiling_demand demand = demand_unpack(json_object_get(request, "demand"));
    const double seconds = json_number_at(request, "seconds");
    json_put(reply, "rates", json_copy(json_object_get(request, "rates")));
    rate_store rates = {json_object_get(reply, "rates"), json_integer_at(request, "launch"),
                        json_flag_at(request, "final")};
    TRY(rates.known ? RIDGE_OK : out_of_memory());
    const open_device *target = NULL;
    ceiling found;
    TRY(devices_get(&self->devices, json_text_at(request, "device"),
                    (int32_t)json_integer_at(request, "threads"), &target));
    TRY(ceiling_find(&rates, target->context, &demand, seconds, &found));
    json_put(reply, "ceiling", ceiling_pack(&found));
    if (demand.work.is_estimate || !ceiling_is_impossible(&found, seconds)) {
        return RIDGE_OK;
    }
    if (device_is_host(target->context->device)) {
        TRY(devices_get(&self->devices, "reference", 0, &target));
        TRY(ceiling_find(&rates, target->context, &demand, seconds, &found));
    }
    json_put(reply, "limit", ceiling_pack(&found));
    return RIDGE_OK;
}

/* ---- In step with another build ---- */

/* The cores of a shared machine differ in speed from moment to moment, so two builds must take turns on one.
 * The mask is put back, for the sake of threads that a variant starts; an idle scheduler leaves us there. */
static void move_to_core(int64_t number) {
    cpu_set_t allowed, one;
    if (sched_getaffinity(0, sizeof allowed, &allowed) != 0) {
        return;
    }
    CPU_ZERO(&one);
    int64_t skip = number % CPU_COUNT(&allowed);
    for (int cpu = 0; CPU_COUNT(&one) == 0; cpu++) {
        if (CPU_ISSET(cpu, &allowed) && skip-- == 0) {
            CPU_SET(cpu, &one);
        }
    }
    sched_setaffinity(0, sizeof one, &one);
    sched_setaffinity(0, sizeof allowed, &allowed);
}

static void make_way(const ridge_case *bench_case) {
    if (sampling_left_threads(bench_case)) {
        let_other_threads_sleep();
    }
}

static ridge_status open_for_rounds(runner *self, const json_t *request, json_t *reply) {
    ridge_case *bench_case = NULL;
    TRY(admit_job(self, request, reply, &bench_case));
    if (bench_case->is_set_up) {
        sampling_start(bench_case, json_number_at(bench_case->job, "seconds") / 4);
    }
    make_way(bench_case);
    return RIDGE_OK;
}

static ridge_status run_round(runner *self, const json_t *request, json_t *reply) {
    ridge_case *bench_case = self->cases[0];
    move_to_core(json_integer_at(request, "core"));
    sampling_round(bench_case);
    make_way(bench_case);
    json_t *seconds = json_object();
    for (const case_variant *variant = bench_case->variants;
         variant < bench_case->variants + bench_case->variant_count; variant++) {
        if (variant->status == ROW_OK) {
            json_put(seconds, variant->spec.name, json_figure(variant->samples[bench_case->rounds - 1]));
        }
    }
    json_put(reply, "seconds", seconds);
    return RIDGE_OK;
}

static ridge_status close_case(runner *self, const json_t *request, json_t *reply) {
    ridge_case *bench_case = self->cases[0];
    TRY(stage_finish(bench_case, json_integer_at(request, "launch") == 0));
    make_way(bench_case);
    bench_case->rounds = 0; /* The supervisor has their times already. */
    json_put(reply, "rows", case_rows(bench_case, bench_case->job));
    return RIDGE_OK;
}

/* ---- Planning ---- */

static ridge_status list_variants(runner *self, const json_t *request, json_t *reply) {
    ridge_case *bench_case = NULL;
    TRY(stage_declare(self, json_object_get(request, "job"), &bench_case));
    json_t *names = add_list(reply, "variants");
    for (int i = 0; i < bench_case->variant_count; i++) {
        json_push(names, json_string(bench_case->variants[i].spec.name));
    }
    return RIDGE_OK;
}

static ridge_status plan_in(runner *self, const json_t *request, json_t *reply, arena *scope) {
    bench_options options;
    TRY(options_unpack(json_object_get(request, "options"), scope, &options));
    json_t *devices = add_list(reply, "devices");
    for (int i = 0; i < options.devices.count; i++) {
        TRY(devices_describe(&self->devices, options.devices.items[i], options.place, devices));
    }
    for (const ridge_benchmark *const *benchmark = self->benchmarks; *benchmark; benchmark++) {
        if (options.devices.count == 0 && plan_selects(&options, *benchmark)) {
            TRY(devices_describe(&self->devices, default_device_of(*benchmark), options.place, devices));
        }
    }
    return plan_jobs(self->benchmarks, &options, devices, self->usual_threads, scope,
                     add_list(reply, "jobs"));
}

static ridge_status plan(runner *self, const json_t *request, json_t *reply) {
    arena scope = {0};
    ridge_status status = plan_in(self, request, reply, &scope);
    arena_release(&scope);
    return status;
}

typedef struct {
    const char *name;
    ridge_status (*answer)(runner *self, const json_t *request, json_t *reply);
    bool needs_case, keeps_case;
} action;

static const action actions[] = {
    {"plan", plan},
    {"list", list_variants},
    {"launch", launch_cases},
    {"place", place},
    {"profile", profile_case},
    {"open", open_for_rounds, .keeps_case = true},
    {"round", run_round, .needs_case = true, .keeps_case = true},
    {"close", close_case, .needs_case = true},
};

static ridge_status act(runner *self, const json_t *request, json_t *reply, bool *keeps_case) {
    const char *name = json_text_at(request, "do");
    for (const action *known = actions; known < actions + COUNT_OF(actions); known++) {
        if (!same_text(known->name, name)) {
            continue;
        }
        if (!known->needs_case) {
            stage_discard(self);
        }
        *keeps_case = known->keeps_case;
        return known->needs_case && self->case_count == 0 ? fail(RIDGE_INVALID_ARGUMENT, "no case is open")
                                                          : known->answer(self, request, reply);
    }
    return fail(RIDGE_INVALID_ARGUMENT, "Ridge %s is too old to '%s'", RIDGE_VERSION, name);
}

json_t *runner_answer(runner *self, const json_t *request) {
    json_mark mark = json_begin();
    json_t *reply = json_object();
    bool keeps_case = false;
    const ridge_status status = act(self, request, reply, &keeps_case);
    json_put(reply, "status", json_integer(status));
    json_put(reply, "message", json_any_text(status == RIDGE_OK ? "" : ridge_last_error()));
    if (status != RIDGE_OK || !keeps_case) {
        stage_discard(self);
    }
    return json_if_whole(mark, reply);
}

void runner_release(runner *self) {
    stage_discard(self);
    arena_release(&self->devices.scope);
}
