/* The supervised child. It answers three requests: describe a device, list a job's variants, and run a job.
 * It lives from case to case, keeping its contexts, until it fails or the supervisor distrusts it. */
#include "bench/harness.h"

#include "bench/buffers.h"
#include "bench/gate.h"
#include "bench/machine.h"
#include "bench/process.h"
#include "bench/rows.h"
#include "bench/sampling.h"
#include "core/json.h"

#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <unistd.h>

typedef struct open_context {
    struct open_context *next;
    const char *device;
    int32_t threads;
    ridge_context *context;
} open_context;

typedef struct {
    arena scope;
    const ridge_benchmark *const *benchmarks;
    heartbeat *pulse;
    open_context *contexts;
    rate_store rates;
} server;

static void destroy_context(void *context) {
    ridge_context_destroy(context);
}

/* A GPU has one context, whatever `threads` is, so that its variants share their buffers. */
static ridge_status context_for(server *self, const char *name, int32_t threads, ridge_context **context) {
    for (const open_context *known = self->contexts; known; known = known->next) {
        if (strcmp(known->device, name) == 0 &&
            (known->threads == threads || !device_is_host(known->context->device))) {
            *context = known->context;
            return RIDGE_OK;
        }
    }
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    options.device = name;
    options.threads = threads;
    options.pointers = RIDGE_DEVICE_POINTERS;
    TRY(ridge_context_create(&options, context));
    TRY(arena_defer(&self->scope, destroy_context, *context));
    open_context *opened = arena_allocate(&self->scope, 1, sizeof *opened);
    TRY(allocated(opened));
    *opened = (open_context){self->contexts, arena_format(&self->scope, "%s", name), threads, *context};
    TRY(allocated(opened->device));
    self->contexts = opened;
    return RIDGE_OK;
}

/* Drops the variants that were not asked for, and finds the baseline among the rest. */
static void select_variants(ridge_case *self, const json_t *job) {
    const char *wanted = json_text_at(job, "baseline");
    int kept = 0;
    for (int i = 0; i < self->variant_count; i++) {
        const ridge_variant *spec = &self->variants[i].spec;
        bool is_wanted = strcmp(spec->name, wanted) == 0;
        if ((spec->on_request && !is_wanted) ||
            (spec->peer && !json_is_true(json_object_get(job, "peers")))) {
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

static ridge_status declare_job(server *self, const json_t *job, ridge_case *bench_case) {
    bench_case->params = json_object_get(job, "params");
    bench_case->cold = strcmp(json_text_at(job, "cache"), "cold") == 0;
    bench_case->pulse = self->pulse;
    TRY(context_for(self, json_text_at(job, "device"), (int32_t)json_integer_at(job, "threads"),
                    &bench_case->context));
    TRY(context_for(self, "reference", 0, &bench_case->host));
    TRY(case_declare(bench_case, self->benchmarks[json_integer_at(job, "number")]));
    select_variants(bench_case, job);
    return RIDGE_OK;
}

static ridge_status prepare_variant(server *self, const json_t *job, ridge_case *bench_case,
                                    case_variant *variant) {
    const ridge_variant *spec = &variant->spec;
    variant->context = bench_case->context;
    if (spec->threads) {
        TRY(context_for(self, json_text_at(job, "device"), spec->threads, &variant->context));
    }
    variant->samples =
        arena_allocate(&bench_case->scope, (spec->parts + 1) * (MAX_ROUNDS + 1), sizeof(double));
    TRY(allocated(variant->samples));
    variant->figures = samples_of(variant, spec->parts + 1);
    if (!spec->prepare) {
        return RIDGE_OK;
    }
    ridge_call call = variant_call(bench_case, variant, 0);
    case_beat(bench_case, variant);
    variant->prepared = true;
    return spec->prepare(&call);
}

static void measure_variants(server *self, const json_t *job, ridge_case *bench_case) {
    case_variant *end = bench_case->variants + bench_case->variant_count;
    for (case_variant *variant = bench_case->variants; variant < end; variant++) {
        ridge_status status =
            variant->status == ROW_OK ? prepare_variant(self, job, bench_case, variant) : RIDGE_OK;
        if (status != RIDGE_OK) {
            retire_variant(variant, row_status_of(status));
        }
        gate_variant(bench_case, variant, BEFORE_TIMING);
    }
    gate_reset(bench_case);
    sample_variants(bench_case, json_number_at(job, "seconds"));
    for (case_variant *variant = bench_case->variants; variant < end; variant++) {
        gate_variant(bench_case, variant, AFTER_TIMING);
        if (variant->prepared && variant->spec.release) {
            ridge_call call = variant_call(bench_case, variant, 0);
            case_beat(bench_case, variant);
            variant->spec.release(&call);
        }
    }
    case_beat(bench_case, NULL);
}

static ridge_status set_up(ridge_case *bench_case) {
    TRY(buffers_check_fit(bench_case));
    TRY(buffers_create(bench_case));
    return gate_prepare(bench_case);
}

static ridge_status run_job(server *self, const json_t *job, ridge_case *bench_case, json_t *reply) {
    json_t *rows = json_array();
    json_object_set_new(reply, "rows", rows);
    TRY(declare_job(self, job, bench_case));
    ridge_status status = set_up(bench_case);
    const json_t *failed = json_object_get(job, "failed");
    for (int i = 0; i < bench_case->variant_count; i++) {
        case_variant *variant = &bench_case->variants[i];
        char number[16];
        snprintf(number, sizeof number, "%d", i);
        if (status != RIDGE_OK) {
            retire_variant(variant, status == RIDGE_OUT_OF_MEMORY ? ROW_SKIPPED : row_status_of(status));
        } else if (json_object_get(failed, number)) {
            set_message("%s", json_text_at(failed, number));
            retire_variant(variant, ROW_ERROR);
        }
    }
    if (status == RIDGE_OK) {
        measure_variants(self, job, bench_case);
    }
    return append_case_rows(bench_case, job, &self->rates, rows);
}

static ridge_status list_job(server *self, const json_t *job, ridge_case *bench_case, json_t *reply) {
    TRY(declare_job(self, job, bench_case));
    json_t *names = json_array();
    for (int i = 0; i < bench_case->variant_count; i++) {
        json_array_append_new(names, json_any_text(bench_case->variants[i].spec.name));
    }
    json_object_set_new(reply, "variants", names);
    return RIDGE_OK;
}

static ridge_status answer(server *self, const json_t *request, json_t *reply) {
    const char *action = json_text_at(request, "do");
    if (strcmp(action, "describe") == 0) {
        ridge_context *context = NULL;
        TRY(context_for(self, json_text_at(request, "device"), 0, &context));
        json_object_set_new(reply, "device", describe_device(context->device));
        return RIDGE_OK;
    }
    ridge_case *bench_case = memory_allocate(sizeof *bench_case);
    TRY(allocated(bench_case));
    const json_t *job = json_object_get(request, "job");
    ridge_status status = (strcmp(action, "run") == 0 ? run_job : list_job)(self, job, bench_case, reply);
    arena_release(&bench_case->scope);
    memory_release(bench_case);
    return status;
}

static void serve_requests(server *self, FILE *channel) {
    json_t *request = NULL;
    while (channel_receive(channel, &request) == RIDGE_OK) {
        json_t *reply = json_object();
        ridge_status status = answer(self, request, reply);
        json_object_set_new(reply, "status", json_integer(status));
        json_object_set_new(reply, "message", json_any_text(status == RIDGE_OK ? "" : ridge_last_error()));
        channel_send(channel, reply); /* If the supervisor has gone, the next receive says so. */
        json_decref(reply);
        json_decref(request);
    }
}

ridge_status bench_serve(const ridge_benchmark *const *benchmarks) {
    server self = {.benchmarks = benchmarks};
    self.pulse = mmap(NULL, sizeof *self.pulse, PROT_READ | PROT_WRITE, MAP_SHARED, SHARED_DESCRIPTOR, 0);
    FILE *channel = self.pulse == MAP_FAILED ? NULL : fdopen(CHANNEL_DESCRIPTOR, "r");
    if (!channel) {
        return fail(RIDGE_INVALID_ARGUMENT, "only the harness itself can start a child that serves it");
    }
    close(SHARED_DESCRIPTOR);
    fcntl(CHANNEL_DESCRIPTOR, F_SETFD, FD_CLOEXEC);
    prctl(PR_SET_PDEATHSIG, SIGKILL);
    /* A crash is an ordinary result here, and a case's memory would make an enormous core file. */
    setrlimit(RLIMIT_CORE, &(struct rlimit){0, 0});
    serve_requests(&self, channel);
    arena_release(&self.rates.scope);
    arena_release(&self.scope);
    fclose(channel);
    return RIDGE_OK;
}
