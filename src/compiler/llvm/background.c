#include "compiler/llvm/background.h"

#include <pthread.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

enum { POLL_NANOSECONDS = 20000000, NANOSECONDS = 1000000000 };

typedef struct {
    void (*work)(void *job);
    void (*discard)(void *job);
    void *job;
    atomic_bool is_settled; /* By whichever comes first: the end of the work, or the caller leaving. */
} errand;

static atomic_int abandoned_count;
static _Atomic pid_t abandoning_process;

/* LLVM's globals must not be destroyed under a thread that uses them. */
static void wait_for_abandoned(void) {
    while (abandoned_count > 0 && abandoning_process == getpid()) {
        nanosleep(&(struct timespec){.tv_nsec = POLL_NANOSECONDS}, NULL);
    }
}

static void *run_errand(void *argument) {
    errand *self = argument;
    self->work(self->job);
    if (atomic_exchange(&self->is_settled, true)) {
        self->discard(self->job);
        free(self);
        abandoned_count--;
    }
    return NULL;
}

static bool ends_soon(pthread_t thread) {
    struct timespec deadline;
    clock_gettime(CLOCK_REALTIME, &deadline);
    deadline.tv_sec += (deadline.tv_nsec + POLL_NANOSECONDS) / NANOSECONDS;
    deadline.tv_nsec = (deadline.tv_nsec + POLL_NANOSECONDS) % NANOSECONDS;
    return pthread_timedjoin_np(thread, NULL, &deadline) == 0;
}

static bool abandon(errand *self, pthread_t thread) {
    if (atomic_exchange(&abandoning_process, getpid()) != getpid()) {
        abandoned_count = 0; /* A parent's threads are not in this process. */
    }
    abandoned_count++;
    if (atomic_exchange(&self->is_settled, true)) {
        abandoned_count--;
        return false;
    }
    atexit(wait_for_abandoned);
    pthread_detach(thread);
    return true;
}

bool run_unless_cancelled(void (*work)(void *job), void (*discard)(void *job), void *job,
                          const atomic_bool *cancelled) {
    errand *self = malloc(sizeof *self);
    pthread_t thread;
    if (self) {
        *self = (errand){work, discard, job};
    }
    if (!self || pthread_create(&thread, NULL, run_errand, self) != 0) {
        work(job);
    } else {
        while (!ends_soon(thread)) {
            if (*cancelled && abandon(self, thread)) {
                return false;
            }
        }
    }
    free(self);
    return true;
}
