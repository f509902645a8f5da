/* Keeping a thread off the processor of the one that hands it work. Linux often wakes a thread on its waker's
 * processor, and may leave both there for many milliseconds while another stands idle. This is only ever
 * advice: a thread that has nowhere else to go stays as it is. */
#pragma once

#include "core/base.h"

#include <sched.h>
#include <stdbool.h>
#include <sys/types.h>

/* Start from {0}. */
typedef struct {
    bool is_set;
    int avoided;
    cpu_set_t before, after;
} placement;

/* Quick if it avoids that processor already. */
void placement_avoid(placement *self, pid_t thread, int processor);

/* Gives the thread its own mask back, unless something else has changed it since. */
void placement_undo(placement *self, pid_t thread);

/* Visits each thread of this process, and stops at a failure. Without /proc it visits none. */
ridge_status for_each_thread(ridge_status (*visit)(void *data, pid_t thread), void *data);
