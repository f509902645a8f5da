/* Taking a case through the stages of stages.h. *Declaring* runs the benchmark's own description, and drops
 * the variants that were not asked for. *Admitting* makes the buffers and the right answers, and puts each
 * variant through the gate. A variant that fails is *retired*: it keeps its row, with the reason, and is not
 * called again. */
#include "bench/stages.h"

#include "bench/buffers.h"
#include "bench/device_timer.h"
#include "bench/fresh.h"
#include "bench/gate.h"
#include "bench/sampling.h"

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

void stage_discard(runner *self) {
    while (self->case_count > 0) {
        ridge_case *bench_case = self->cases[--self->case_count];
        arena_release(&bench_case->scope);
        json_decref(bench_case->job);
        memory_release(bench_case);
    }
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

ridge_status stage_declare(runner *self, json_t *job, ridge_case **declared) {
    ridge_case *bench_case = *declared = memory_allocate(sizeof *bench_case);
    TRY(allocated(bench_case));
    bench_case->job = json_incref(job);
    bench_case->job_number = self->case_count;
    bench_case->pulse = self->pulse;
    bench_case->supervised = self->supervised;
    self->cases[self->case_count++] = bench_case;
    case_beat(bench_case, NULL);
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
    TRY(enter_device(bench_case));
    TRY(case_declare(bench_case, self->benchmarks[json_integer_at(job, "number")]));
    select_variants(bench_case, job);
    return RIDGE_OK;
}

static ridge_status prepare_variant(runner *self, ridge_case *bench_case, case_variant *variant) {
    const ridge_variant *spec = &variant->spec;
    variant->context = bench_case->context;
    if (spec->threads) {
        const open_device *target = NULL;
        TRY(devices_get(&self->devices, json_text_at(bench_case->job, "device"), spec->threads, &target));
        variant->context = target->context;
    }
    variant->samples =
        arena_allocate(&bench_case->scope, spec->chunk_count + 1, (MAX_ROUNDS + 1) * sizeof(double));
    TRY(allocated(variant->samples));
    TRY(allocated(variant->cpu_samples = arena_allocate(&bench_case->scope, MAX_ROUNDS, sizeof(double))));
    TRY(allocated(variant->waited_samples = arena_allocate(&bench_case->scope, MAX_ROUNDS, sizeof(double))));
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

/* A variant that failed in an earlier runner is retired without being called. */
static void admit_variant(runner *self, ridge_case *bench_case, int number) {
    case_variant *variant = &bench_case->variants[number];
    char key[16];
    snprintf(key, sizeof key, "%d", number);
    const char *earlier = json_string_value(json_object_get(json_object_get(bench_case->job, "failed"), key));
    ridge_status status =
        earlier ? fail(RIDGE_DEVICE_ERROR, "%s", earlier) : prepare_variant(self, bench_case, variant);
    if (status == RIDGE_UNAVAILABLE) {
        retire_variant(variant, ROW_SKIPPED);
    } else if (variant_survives(variant, status)) {
        gate_variant(bench_case, variant, BEFORE_TIMING);
    }
}

/* After a kernel's fault, CUDA fails every call of the process, and so would the variants that follow. As
 * after a crash, the supervisor runs the case again without this one. */
static bool device_has_survived(const ridge_case *bench_case, const case_variant *variant) {
    device *target = bench_case->context->device;
    return !bench_case->supervised || variant->status != ROW_ERROR ||
           target->backend->synchronize(target) == RIDGE_OK;
}

ridge_status stage_admit(runner *self, ridge_case *bench_case, bool *device_is_lost) {
    ridge_status status = set_up(bench_case);
    if (status == RIDGE_CANCELLED && !self->supervised) {
        return status;
    }
    for (int i = 0; i < bench_case->variant_count && !case_is_cancelled(bench_case); i++) {
        case_variant *variant = &bench_case->variants[i];
        if (status != RIDGE_OK) {
            retire_variant(variant, status == RIDGE_OUT_OF_MEMORY ? ROW_SKIPPED : row_status_of(status));
            continue;
        }
        admit_variant(self, bench_case, i);
        if (!device_has_survived(bench_case, variant)) {
            case_beat(bench_case, variant);
            *device_is_lost = true;
            return fail(RIDGE_DEVICE_ERROR, "%s", variant->reason);
        }
    }
    bench_case->is_set_up = status == RIDGE_OK;
    return RIDGE_OK;
}

void stage_release_variants(ridge_case *bench_case) {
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

ridge_status stage_finish(ridge_case *bench_case, bool is_first_launch) {
    device_timer_finish(bench_case);
    for (int i = 0; i < bench_case->variant_count && !case_is_cancelled(bench_case); i++) {
        gate_variant(bench_case, &bench_case->variants[i], AFTER_TIMING);
    }
    if (is_first_launch) {
        fresh_try(bench_case);
    }
    stage_release_variants(bench_case);
    return case_is_cancelled(bench_case) ? fail(RIDGE_CANCELLED, "interrupted") : RIDGE_OK;
}
