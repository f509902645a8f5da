#include "bench/runner.h"

#include "bench/buffers.h"
#include "bench/forget.h"
#include "bench/fresh.h"
#include "bench/gate.h"
#include "bench/plan.h"
#include "bench/rows.h"
#include "bench/sampling.h"

#include <sched.h>
#include <stdio.h>

/* Drops the variants that were not asked for, and finds the baseline among the rest. */
static void select_variants(ridge_case *self, const json_t *job) {
    const char *wanted = json_text_at(job, "baseline");
    int kept = 0;
    for (int i = 0; i < self->variant_count; i++) {
        const ridge_variant *spec = &self->variants[i].spec;
        bool is_wanted = strcmp(spec->name, wanted) == 0;
        if (!is_wanted &&
            (json_flag_at(job, "alone") || spec->on_request || (spec->peer && !json_flag_at(job, "peers")))) {
            continue;
        }
        self->variants[kept++] = self->variants[i];
    }
    self->variant_count = kept;
    /* In rising priority: the case's own choice, its first peer, and the user's. */
    int best_claim = 0;
    for (case_variant *variant = self->variants; variant < self->variants + kept; variant++) {
        const char *name = variant->spec.name;
        bool is_default = self->method.baseline && strcmp(name, self->method.baseline) == 0;
        int claim = strcmp(name, wanted) == 0 ? 3 : variant->spec.peer ? 2 : is_default;
        if (claim > best_claim) {
            best_claim = claim;
            self->baseline = variant;
        }
    }
}

static void discard_case(runner *self) {
    if (self->current) {
        arena_release(&self->current->scope);
    }
    memory_release(self->current);
    json_decref(self->job);
    self->current = NULL;
    self->job = NULL;
}

static void leave_device(void *resource) {
    device *gpu = resource;
    gpu->backend->make_current(gpu, false);
}

/* For users' own launches, as long as the case lasts. */
static ridge_status enter_device(ridge_case *bench_case) {
    device *gpu = bench_case->context->device;
    if (!gpu->backend->make_current) {
        return RIDGE_OK;
    }
    TRY(gpu->backend->make_current(gpu, true));
    return arena_defer(&bench_case->scope, leave_device, gpu);
}

static ridge_status declare_case(runner *self, const json_t *request) {
    discard_case(self);
    const json_t *job = self->job = json_incref(json_object_get(request, "job"));
    ridge_case *bench_case = self->current = memory_allocate(sizeof *bench_case);
    TRY(allocated(bench_case));
    const open_device *target = NULL, *host = NULL;
    TRY(devices_get(&self->devices, json_text_at(job, "device"), (int32_t)json_integer_at(job, "threads"),
                    &target));
    TRY(devices_get(&self->devices, "reference", 0, &host));
    bench_case->context = target->context;
    bench_case->throttle = target->throttle;
    bench_case->host = host->context;
    bench_case->params = json_object_get(job, "params");
    bench_case->cold = strcmp(json_text_at(job, "cache"), "cold") == 0;
    bench_case->seed = (uint64_t)json_integer_at(job, "seed");
    bench_case->secrets = ~bench_case->seed;
    bench_case->pulse = self->pulse;
    bench_case->supervised = self->supervised;
    TRY(enter_device(bench_case));
    TRY(case_declare(bench_case, self->benchmarks[json_integer_at(job, "number")]));
    select_variants(bench_case, job);
    return RIDGE_OK;
}

static ridge_status prepare_variant(runner *self, case_variant *variant) {
    ridge_case *bench_case = self->current;
    const ridge_variant *spec = &variant->spec;
    variant->context = bench_case->context;
    if (spec->threads) {
        const open_device *target = NULL;
        TRY(devices_get(&self->devices, json_text_at(self->job, "device"), spec->threads, &target));
        variant->context = target->context;
    }
    variant->samples =
        arena_allocate(&bench_case->scope, spec->chunk_count + 1, (MAX_ROUNDS + 1) * sizeof(double));
    TRY(allocated(variant->samples));
    TRY(allocated(variant->cpu_samples = arena_allocate(&bench_case->scope, MAX_ROUNDS, sizeof(double))));
    variant->figures = samples_of(variant, spec->chunk_count + 1);
    if (!spec->prepare) {
        return RIDGE_OK;
    }
    ridge_call call = variant_call(bench_case, variant, 0);
    case_beat(bench_case, variant);
    variant->prepared = true;
    set_message("it failed without a message");
    return spec->prepare(&call);
}

static ridge_status set_up(ridge_case *bench_case) {
    TRY(buffers_check_fit(bench_case));
    TRY(buffers_create(bench_case));
    return gate_prepare(bench_case);
}

/* `failed` has the reasons of those that took an earlier runner down with them, by their numbers. */
static void admit_variant(runner *self, int number) {
    case_variant *variant = &self->current->variants[number];
    char key[16];
    snprintf(key, sizeof key, "%d", number);
    const char *earlier = json_string_value(json_object_get(json_object_get(self->job, "failed"), key));
    ridge_status status = earlier ? fail(RIDGE_DEVICE_ERROR, "%s", earlier) : prepare_variant(self, variant);
    if (status == RIDGE_UNAVAILABLE) {
        retire_variant(variant, ROW_SKIPPED);
    } else if (variant_survives(variant, status)) {
        gate_variant(self->current, variant, BEFORE_TIMING);
    }
}

/* After a kernel's fault, CUDA fails every call of the process, and so would the variants that follow. As
 * after a crash, the supervisor runs the case again without this one. */
static ridge_status check_device_survived(ridge_case *bench_case, const case_variant *variant,
                                          json_t *reply) {
    device *target = bench_case->context->device;
    if (!bench_case->supervised || variant->status != ROW_ERROR ||
        target->backend->synchronize(target) == RIDGE_OK) {
        return RIDGE_OK;
    }
    case_beat(bench_case, variant);
    json_put(reply, "device_lost", json_true());
    return fail(RIDGE_DEVICE_ERROR, "%s", variant->reason);
}

/* Those that are right go on, and the rest are retired. */
static ridge_status admit_variants(runner *self, const json_t *request, json_t *reply) {
    TRY(declare_case(self, request));
    ridge_case *bench_case = self->current;
    ridge_status status = set_up(bench_case);
    if (status == RIDGE_CANCELLED && !self->supervised) {
        return status;
    }
    for (int i = 0; i < bench_case->variant_count && !case_is_cancelled(bench_case); i++) {
        if (status == RIDGE_OK) {
            admit_variant(self, i);
            TRY(check_device_survived(bench_case, &bench_case->variants[i], reply));
        } else {
            retire_variant(&bench_case->variants[i],
                           status == RIDGE_OUT_OF_MEMORY ? ROW_SKIPPED : row_status_of(status));
        }
    }
    self->current->is_set_up = status == RIDGE_OK;
    return RIDGE_OK;
}

static ridge_status open_case(runner *self, const json_t *request, json_t *reply) {
    TRY(admit_variants(self, request, reply));
    if (self->current->is_set_up) {
        sampling_start(self->current, json_number_at(self->job, "seconds") / 4);
    }
    return RIDGE_OK;
}

static void release_variants(ridge_case *bench_case) {
    for (int i = 0; i < bench_case->variant_count; i++) {
        case_variant *variant = &bench_case->variants[i];
        if (variant->prepared && variant->spec.release) {
            ridge_call call = variant_call(bench_case, variant, 0);
            case_beat(bench_case, variant);
            variant->spec.release(&call);
        }
    }
    case_beat(bench_case, NULL);
}

static ridge_status finish_case(ridge_case *bench_case) {
    sampling_finish(bench_case);
    for (int i = 0; i < bench_case->variant_count && !case_is_cancelled(bench_case); i++) {
        gate_variant(bench_case, &bench_case->variants[i], AFTER_TIMING);
    }
    fresh_try(bench_case);
    release_variants(bench_case);
    return case_is_cancelled(bench_case) ? fail(RIDGE_CANCELLED, "interrupted") : RIDGE_OK;
}

static json_t *add_list(json_t *reply, const char *key) {
    json_put(reply, key, json_array());
    return json_object_get(reply, key);
}

static ridge_status run_case(runner *self, const json_t *request, json_t *reply) {
    TRY(open_case(self, request, reply));
    sampling_until_tight(self->current, json_number_at(self->job, "seconds"));
    sampling_count_events(self->current);
    TRY(finish_case(self->current));
    return append_case_rows(self->current, self->job, &self->rates, add_list(reply, "rows"));
}

/* The job's only variant. Its calls are not checked, so it gets no time. */
static ridge_status profile_case(runner *self, const json_t *request, json_t *reply) {
    TRY(admit_variants(self, request, reply));
    ridge_case *bench_case = self->current;
    case_variant *variant = bench_case->variants;
    TRY(require(bench_case->variant_count == 1 ? variant : NULL, "the variant"));
    int64_t calls = 0;
    if (variant->status == ROW_OK) {
        variant_survives(
            variant, sampling_run_alone(bench_case, variant, json_number_at(self->job, "seconds"), &calls));
    }
    sampling_finish(bench_case);
    release_variants(bench_case);
    json_put(reply, "row",
             row_without_figures(self->job, variant->spec.name, variant->status, variant->reason));
    json_put(reply, "calls", json_integer(calls));
    return RIDGE_OK;
}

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

static ridge_status run_round(runner *self, const json_t *request, json_t *reply) {
    ridge_case *bench_case = self->current;
    TRY(require(bench_case, "the open case"));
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

static ridge_status open_for_rounds(runner *self, const json_t *request, json_t *reply) {
    TRY(open_case(self, request, reply));
    make_way(self->current);
    return RIDGE_OK;
}

static ridge_status close_case(runner *self, const json_t *request, json_t *reply) {
    TRY(require(self->current, "the open case"));
    TRY(finish_case(self->current));
    make_way(self->current);
    json_t *rows = add_list(reply, "rows");
    for (int i = 0; i < self->current->variant_count; i++) {
        json_push(rows, variant_row(self->current, self->job, &self->current->variants[i]));
    }
    return RIDGE_OK;
}

static ridge_status list_variants(runner *self, const json_t *request, json_t *reply) {
    TRY(declare_case(self, request));
    json_t *names = add_list(reply, "variants");
    for (int i = 0; i < self->current->variant_count; i++) {
        json_push(names, json_string(self->current->variants[i].spec.name));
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

static const struct {
    const char *name;
    ridge_status (*answer)(runner *self, const json_t *request, json_t *reply);
    bool keeps_case;
} actions[] = {
    {"plan", plan},
    {"list", list_variants},
    {"run", run_case},
    {"profile", profile_case},
    {"open", open_for_rounds, true},
    {"round", run_round, true},
    {"close", close_case},
};

json_t *runner_answer(runner *self, const json_t *request) {
    const char *name = json_text_at(request, "do");
    json_mark mark = json_begin();
    json_t *reply = json_object();
    size_t found = 0;
    while (found < COUNT_OF(actions) && strcmp(actions[found].name, name) != 0) {
        found++;
    }
    ridge_status status =
        found < COUNT_OF(actions)
            ? actions[found].answer(self, request, reply)
            : fail(RIDGE_INVALID_ARGUMENT, "Ridge %s is too old to '%s'", RIDGE_VERSION, name);
    json_put(reply, "status", json_integer(status));
    json_put(reply, "message", json_any_text(status == RIDGE_OK ? "" : ridge_last_error()));
    if (status != RIDGE_OK || !actions[found].keeps_case) {
        discard_case(self);
    }
    return json_if_whole(mark, reply);
}

void runner_release(runner *self) {
    discard_case(self);
    arena_release(&self->rates.scope);
    arena_release(&self->devices.scope);
}
