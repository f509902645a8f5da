/* Puts requests to a runner (runner.h). The runner is usually in a child, so that a crash or a hang costs one
 * row. The child is started by exec, since CUDA does not survive a fork, and again whenever it is needed. */
#pragma once

#include "bench/case.h"
#include "core/process.h"

typedef struct {
    bench_options options;
    arena *scope;
    int64_t done, total; /* For the progress bar, which shows while there is a `current`. */
    char current[256];

    /* For a runner in this process. */
    json_t *(*answer)(void *runner, const json_t *request);
    void *runner;

    const char *name; /* For messages about one of two builds. */
    const char *program;
    const char *const *arguments;
    process child;
    int pulse_descriptor;
    heartbeat *pulse;
} supervisor;

/* Of the `program` that, given `arguments`, calls bench_serve. It lasts as long as `scope`. */
ridge_status supervisor_create(const bench_options *options, const char *program,
                               const char *const *arguments, arena *scope, supervisor **created);

/* Consumes `request`, and returns the runner's own status. The caller owns `*reply`, which is NULL if the
 * runner was lost. */
ridge_status supervisor_ask(supervisor *self, json_t *request, json_t **reply);

/* Which of a request's jobs the runner was last busy with. */
int supervisor_current_job(const supervisor *self);

/* After the runner was lost: if a variant did it, notes that in `job`, which can then be tried again. */
bool supervisor_blame(const supervisor *self, json_t *job);

/* Has the next request go to a new process. */
void supervisor_restart(supervisor *self);

void supervisor_show(supervisor *self, const json_t *job);
