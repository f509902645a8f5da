/* Runs cases in a child, so that a crash or a hang costs one row. The child is started by exec, since CUDA
 * does not survive a fork. When it dies in a variant, the case is run again without that variant. */
#include "bench/harness.h"

#include "bench/machine.h"
#include "bench/process.h"
#include "bench/rows.h"
#include "core/clock.h"
#include "core/json.h"

#include <math.h>
#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { RESULTS_FORMAT_VERSION = 1, POLL_MILLISECONDS = 100 };

/* --timeout is meant for variants. Filling inputs and running a plain reference get at least this long. */
static const double set_up_timeout = 120;

typedef struct {
    const bench_options *options;
    arena *scope;
    process child;
    int pulse_descriptor;
    heartbeat *pulse;
    int64_t done, total;
    const char *current;
} supervisor;

static void stop_supervising(void *resource) {
    supervisor *self = resource;
    process_stop(&self->child, *self->options->interrupted ? 0 : 5);
    munmap(self->pulse, sizeof *self->pulse);
    close(self->pulse_descriptor);
}

static ridge_status start_supervising(const bench_options *options, arena *scope, supervisor **started) {
    supervisor *self = *started = arena_allocate(scope, 1, sizeof *self);
    TRY(allocated(self));
    *self = (supervisor){options, scope, .pulse_descriptor = memfd_create("heartbeat", MFD_CLOEXEC)};
    TRY(arena_defer(scope, stop_supervising, self));
    void *pulse =
        ftruncate(self->pulse_descriptor, sizeof *self->pulse) == 0
            ? mmap(NULL, sizeof *self->pulse, PROT_READ | PROT_WRITE, MAP_SHARED, self->pulse_descriptor, 0)
            : MAP_FAILED;
    if (pulse == MAP_FAILED) {
        return fail(RIDGE_OUT_OF_MEMORY, "cannot share memory with a child: %m");
    }
    self->pulse = pulse;
    return RIDGE_OK;
}

static ridge_status wait_for_reply(supervisor *self) {
    struct pollfd channel = {.fd = fileno(self->child.stream), .events = POLLIN};
    long long beats = -1;
    double last_beat = 0;
    while (!*self->options->interrupted) {
        if (self->current && self->options->show_progress) {
            self->options->show_progress(self->done, self->total, self->current);
        }
        if (poll(&channel, 1, POLL_MILLISECONDS) > 0) {
            return RIDGE_OK;
        }
        if (beats != self->pulse->beats) {
            beats = self->pulse->beats;
            last_beat = now_seconds();
        }
        double limit = fmax(self->options->timeout, self->pulse->variant == NO_VARIANT ? set_up_timeout : 0);
        if (now_seconds() - last_beat > limit) {
            process_stop(&self->child, 0);
            return fail(RIDGE_DEVICE_ERROR, "it hung: no answer for %g s (see --timeout)", limit);
        }
    }
    return fail(RIDGE_CANCELLED, "interrupted");
}

/* Returns the child's own status. If instead the child was lost, `*reply` is NULL. */
static ridge_status ask(supervisor *self, json_t *request, json_t **reply) {
    *reply = NULL;
    TRY(allocated(arena_json(self->scope, request)));
    atomic_store(&self->pulse->variant, NO_VARIANT);
    if (!self->child.id) {
        TRY(process_start("/proc/self/exe", self->options->serve_arguments, self->pulse_descriptor, true,
                          &self->child));
    }
    channel_send(self->child.stream, request); /* A dead child shows at the receive. */
    TRY(wait_for_reply(self));
    if (channel_receive(self->child.stream, reply) != RIDGE_OK) {
        return fail(RIDGE_DEVICE_ERROR, "it %s", process_stop(&self->child, 5).text);
    }
    *reply = arena_json(self->scope, *reply);
    TRY(allocated(*reply));
    return fail((ridge_status)json_integer_at(*reply, "status"), "%s", json_text_at(*reply, "message"));
}

/* Also replaces each name in `names` by the device's full one, and drops repeats. */
static ridge_status describe_devices(supervisor *self, json_t *described, text_list *names) {
    const text_list *given = &self->options->devices;
    *names = (text_list){arena_allocate(self->scope, given->count, sizeof *names->items), 0};
    TRY(allocated(names->items));
    for (int i = 0; i < given->count; i++) {
        json_t *reply = NULL;
        TRY(ask(self, json_pack("{s:s, s:o}", "do", "describe", "device", json_any_text(given->items[i])),
                &reply));
        json_t *description = json_object_get(reply, "device");
        bool repeated = false;
        for (size_t known = 0; known < json_array_size(described); known++) {
            repeated |= json_equal(json_array_get(described, known), description);
        }
        if (!repeated) {
            json_array_append(described, description);
            names->items[names->count++] = json_text_at(description, "name");
        }
    }
    return RIDGE_OK;
}

static ridge_status check_baseline(const char *baseline, const json_t *jobs) {
    char names[512] = "";
    size_t number = 0, position = 0;
    json_t *job = NULL, *name = NULL;
    json_array_foreach(jobs, number, job) {
        json_array_foreach(json_object_get(job, "variants"), position, name) {
            if (strcmp(json_string_value(name), baseline) == 0) {
                return RIDGE_OK;
            }
            if (number == 0) {
                append_to_list(names, sizeof names, json_string_value(name));
            }
        }
    }
    return fail(RIDGE_INVALID_ARGUMENT, "--baseline %s: no case has that variant; the first has %s", baseline,
                names);
}

/* Has every job declared once before any is run, so that a bad --set is refused at once. */
static ridge_status list_jobs(supervisor *self, json_t *devices, json_t **jobs) {
    bench_options options = *self->options;
    json_t *planned = NULL;
    TRY(describe_devices(self, devices, &options.devices));
    TRY(plan_jobs(&options, self->scope, &planned));
    *jobs = arena_json(self->scope, json_array());
    TRY(allocated(*jobs));
    size_t number = 0;
    json_t *job = NULL;
    json_array_foreach(planned, number, job) {
        json_t *reply = NULL;
        ridge_status status = ask(self, json_pack("{s:s, s:O}", "do", "list", "job", job), &reply);
        if (status == RIDGE_INVALID_ARGUMENT || status == RIDGE_CANCELLED) {
            TRY_IN(status, "%s/%s", json_text_at(job, "suite"), json_text_at(job, "case"));
        }
        /* A job that failed in another way fails again when run, and gets its row then. */
        if (status != RIDGE_OK || json_array_size(json_object_get(reply, "variants")) > 0) {
            json_object_set(job, "variants", json_object_get(reply, "variants"));
            json_array_append(*jobs, job);
        }
    }
    if (json_array_size(*jobs) == 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "no case matches%s%s; --list without --filter shows them all",
                    options.filters.count ? " --filter " : "",
                    options.filters.count ? options.filters.items[0] : "");
    }
    return options.baseline ? check_baseline(options.baseline, *jobs) : RIDGE_OK;
}

ridge_status bench_list(const bench_options *options, arena *scope, json_t **jobs) {
    supervisor *self = NULL;
    json_t *devices = arena_json(scope, json_array());
    TRY(allocated(devices));
    TRY(start_supervising(options, scope, &self));
    return list_jobs(self, devices, jobs);
}

static bool has_failed_row(const json_t *rows) {
    size_t number = 0;
    json_t *row = NULL;
    json_array_foreach(rows, number, row) {
        if (row_has_failed(row)) {
            return true;
        }
    }
    return false;
}

static ridge_status run_job(supervisor *self, json_t *job, json_t *rows) {
    json_t *reply = NULL;
    ridge_status status = RIDGE_OK;
    for (int attempt = 0; attempt <= MAX_VARIANTS; attempt++) {
        status = ask(self, json_pack("{s:s, s:O}", "do", "run", "job", job), &reply);
        if (reply || status == RIDGE_CANCELLED || self->pulse->variant == NO_VARIANT) {
            break;
        }
        char number[16];
        snprintf(number, sizeof number, "%d", self->pulse->variant);
        json_object_set_new(json_object_get(job, "failed"), number, json_any_text(ridge_last_error()));
    }
    if (status == RIDGE_CANCELLED) {
        return status;
    }
    json_t *new_rows =
        status == RIDGE_OK
            ? json_incref(json_object_get(reply, "rows"))
            : json_pack("[o]", row_without_figures(job, "", row_status_of(status), ridge_last_error()));
    TRY(allocated(arena_json(self->scope, new_rows)));
    json_array_extend(rows, new_rows);
    if (has_failed_row(new_rows)) {
        /* Whatever went wrong may have damaged the child's memory or its device. */
        process_stop(&self->child, 5);
    }
    return RIDGE_OK;
}

static ridge_status run_jobs(supervisor *self, json_t *results) {
    json_t *jobs = NULL;
    TRY(list_jobs(self, json_object_get(json_object_get(results, "machine"), "devices"), &jobs));
    self->total = (int64_t)json_array_size(jobs);
    for (; self->done < self->total; self->done++) {
        json_t *job = json_array_get(jobs, (size_t)self->done);
        self->current =
            arena_format(self->scope, "%s/%s", json_text_at(job, "suite"), json_text_at(job, "case"));
        TRY(run_job(self, job, json_object_get(results, "results")));
    }
    return RIDGE_OK;
}

ridge_status bench_run(const bench_options *options, arena *scope, json_t **results) {
    *results = arena_json(scope, json_pack("{s:i, s:b, s:o, s:[]}", "format_version", RESULTS_FORMAT_VERSION,
                                           "complete", false, "machine", describe_machine(), "results"));
    TRY(allocated(*results));
    supervisor *self = NULL;
    TRY(start_supervising(options, scope, &self));
    ridge_status status = run_jobs(self, *results);
    json_object_set_new(*results, "complete", json_boolean(status == RIDGE_OK));
    return status == RIDGE_CANCELLED ? RIDGE_OK : status;
}
