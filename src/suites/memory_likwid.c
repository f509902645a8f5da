/* likwid-bench times itself, on memory of its own, and shows nothing of what it read or wrote. All that can
 * be checked is that it moved the bytes that it was asked to. */
#include "core/cpu.h"
#include "core/status.h"
#include "suites/memory_case.h"
#include "suites/memory_peer.h"

#include <math.h>
#include <sched.h>
#include <stdio.h>
#include <unistd.h>

/* Long enough to hide the barriers inside its timer, and its cold start. */
static const double timing_seconds = 0.05;
static const double first_guess_bytes_per_second = 50e9;
/* It rounds the size down to whole turns of its loop. */
static const double volume_tolerance = 0.02;

typedef struct {
    const memory_case *shared;
    const likwid_plugin *plugin;
    char kernel[32];
    double bytes_per_second;
    bool moved_its_bytes;
    int64_t measured_after; /* This many runs of Ridge's variants. */
} likwid_variant;

static int32_t threads_per_core(int32_t threads) {
    int32_t siblings = (int32_t)sysconf(_SC_NPROCESSORS_ONLN) / cpu_describe()->cores;
    cpu_set_t allowed;
    bool has_room =
        sched_getaffinity(0, sizeof allowed, &allowed) == 0 && threads * siblings <= CPU_COUNT(&allowed);
    return has_room && siblings > 1 ? siblings : 1;
}

static ridge_status measure(likwid_variant *self) {
    int64_t bytes = self->shared->options.chunks[0].bytes;
    int32_t threads = self->shared->device.processors;
    likwid_problem problem = {self->kernel, bytes, threads, threads_per_core(threads),
                              (int64_t)ceil(timing_seconds * self->bytes_per_second / (double)bytes)};
    likwid_result result;
    ridge_status status = self->plugin->run(&problem, &result);
    if (status != RIDGE_OK) {
        return fail(status, "likwid-bench -t %s: %s", self->kernel, result.message);
    }
    self->bytes_per_second = result.bytes_moved / result.seconds;
    self->moved_its_bytes =
        fabs(result.bytes_moved / (double)bytes / (double)problem.iterations - 1) <= volume_tolerance;
    self->measured_after = self->shared->runs;
    return RIDGE_OK;
}

static ridge_status prepare(const ridge_call *call) {
    likwid_variant *self = call->data;
    TRY(plugin_load("likwid", "build Ridge again", (const void **)&self->plugin));
    self->bytes_per_second = first_guess_bytes_per_second;
    return measure(self);
}

/* Each start of likwid-bench sleeps for a second to calibrate its clock. So it starts once for each turn
 * between Ridge's own variants, which is once a round, and that figure answers for the whole turn. */
static ridge_status run(const ridge_call *call) {
    likwid_variant *self = call->data;
    TRY(self->measured_after == self->shared->runs ? RIDGE_OK : measure(self));
    call->figures[0] =
        (double)self->shared->options.chunks[0].bytes * (double)call->repeats / self->bytes_per_second;
    return RIDGE_OK;
}

static ridge_status fetch(const ridge_call *call) {
    const likwid_variant *self = call->data;
    *(int64_t *)call->outputs[0] = !self->moved_its_bytes;
    return RIDGE_OK;
}

static void add_variant(ridge_case *bench_case, const memory_case *shared, const char *name,
                        const char *form) {
    static const char *const kernels[] = {
        [RIDGE_PROBE_READ] = "load", [RIDGE_PROBE_WRITE] = "store", [RIDGE_PROBE_COPY] = "copy"};
    likwid_variant *self = ridge_case_allocate(bench_case, sizeof *self);
    if (!self) {
        return;
    }
    self->shared = shared;
    snprintf(self->kernel, sizeof self->kernel, "%s%s%s", kernels[shared->options.test], form,
             cpu_has(CPU_AVX512) ? "_avx512"
             : cpu_has(CPU_AVX2) ? "_avx"
                                 : "");
    ridge_variant variant = RIDGE_VARIANT_INIT;
    variant.name = name;
    variant.data = self;
    variant.prepare = prepare;
    variant.run = run;
    variant.fetch = fetch;
    variant.self_timed = variant.peer = true;
    ridge_case_variant(bench_case, &variant);
}

void add_likwid_variants(ridge_case *bench_case, const memory_case *self, bool in_dram) {
    if (in_dram && self->options.test != RIDGE_PROBE_READ && cpu_has(CPU_AVX2)) {
        add_variant(bench_case, self, "likwid-stream", "_mem");
    }
    add_variant(bench_case, self, "likwid", "");
}
