#include "bench/supervisor.h"

#include "core/clock.h"

#include <poll.h>
#include <sys/mman.h>
#include <unistd.h>

enum { POLL_MILLISECONDS = 100 };

/* --timeout is meant for variants. Filling inputs and running a plain reference get at least this long. */
static const double set_up_timeout = 120;
/* For a child to release its devices and leave. */
static const double exit_patience = 5;

void supervisor_restart(supervisor *self) {
    process_stop(&self->child, self->child.id && !*self->options.interrupted ? exit_patience : 0);
}

static void release_supervisor(void *resource) {
    supervisor *self = resource;
    supervisor_restart(self);
    if (self->pulse) {
        munmap(self->pulse, sizeof *self->pulse);
    }
    close(self->pulse_descriptor);
}

ridge_status supervisor_create(const bench_options *options, const char *program,
                               const char *const *arguments, arena *scope, supervisor **created) {
    supervisor *self = *created = arena_allocate(scope, 1, sizeof *self);
    TRY(allocated(self));
    /* A Python script knows that it is supervised by this file's name. */
    *self = (supervisor){*options, scope, .program = program, .arguments = arguments,
                         .pulse_descriptor = memfd_create("heartbeat", MFD_CLOEXEC)};
    TRY(arena_defer(scope, release_supervisor, self));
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

static void show_progress(const supervisor *self) {
    if (self->current[0] && self->options.show_progress) {
        self->options.show_progress(self->done, self->total, self->current);
    }
}

void supervisor_show(supervisor *self, const json_t *job) {
    snprintf(self->current, sizeof self->current, "%s/%s", json_text_at(job, "suite"),
             json_text_at(job, "case"));
    show_progress(self);
}

static ridge_status wait_for_reply(supervisor *self) {
    struct pollfd channel = {.fd = fileno(self->child.stream), .events = POLLIN};
    long long beats = -1;
    double last_beat = 0;
    while (!*self->options.interrupted) {
        if (poll(&channel, 1, POLL_MILLISECONDS) > 0) {
            return RIDGE_OK;
        }
        show_progress(self);
        if (beats != self->pulse->beats) {
            beats = self->pulse->beats;
            last_beat = now_seconds();
        }
        double limit = fmax(self->options.timeout, self->pulse->variant == NO_VARIANT ? set_up_timeout : 0);
        if (now_seconds() - last_beat > limit) {
            process_stop(&self->child, 0);
            return fail(RIDGE_DEVICE_ERROR, "it hung: no answer for %g s (see --timeout)", limit);
        }
    }
    return fail(RIDGE_CANCELLED, "interrupted");
}

static ridge_status ask_child(supervisor *self, const json_t *request, json_t **reply) {
    atomic_store(&self->pulse->variant, NO_VARIANT);
    atomic_store(&self->pulse->job, 0);
    atomic_store(&self->pulse->wrote_protected_memory, false);
    if (!self->child.id) {
        TRY(process_start(self->program, self->arguments, self->pulse_descriptor, true, &self->child));
    }
    ridge_status status = channel_send(self->child.stream, request);
    TRY(status == RIDGE_IO_ERROR ? RIDGE_OK : status); /* A dead child shows at the receive. */
    TRY(wait_for_reply(self));
    status = channel_receive(self->child.stream, reply);
    if (status == RIDGE_OK) {
        return RIDGE_OK;
    }
    short_text ending = process_stop(&self->child, exit_patience);
    TRY(status == RIDGE_OUT_OF_MEMORY ? status : RIDGE_OK);
    if (*self->options.interrupted) {
        return fail(RIDGE_CANCELLED, "interrupted");
    }
    return fail(RIDGE_DEVICE_ERROR, "it %s%s", ending.text,
                self->pulse->wrote_protected_memory ? " on protected memory: inputs are read-only" : "");
}

ridge_status supervisor_ask(supervisor *self, json_t *request, json_t **reply) {
    *reply = request && self->answer ? self->answer(self->runner, request) : NULL;
    ridge_status status = request && !self->answer ? ask_child(self, request, reply) : RIDGE_OK;
    json_decref(request);
    TRY(status);
    if (!*reply) {
        return out_of_memory();
    }
    status = fail((ridge_status)json_integer_at(*reply, "status"), "%s", json_text_at(*reply, "message"));
    if (json_flag_at(*reply, "device_lost")) {
        supervisor_restart(self);
        json_decref(*reply);
        *reply = NULL;
    }
    return status;
}

int supervisor_current_job(const supervisor *self) {
    return self->pulse ? (int)max_i64(self->pulse->job, 0) : 0;
}

bool supervisor_blame(const supervisor *self, json_t *job) {
    if (!self->pulse || self->pulse->variant == NO_VARIANT) {
        return false;
    }
    char number[16];
    snprintf(number, sizeof number, "%d", self->pulse->variant);
    json_t *failed = json_object_get(job, "failed");
    return !json_object_get(failed, number) &&
           json_object_set_new(failed, number, json_any_text(ridge_last_error())) == 0;
}
