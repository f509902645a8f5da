/* Setting something up for the whole process, where that can fail:
 *
 *     static once_state state = ONCE_STATE_INIT;
 *     return set_up_once(&state, start_driver); */
#pragma once

#include "core/base.h"

#include <pthread.h>
#include <stdatomic.h>

typedef struct {
    pthread_mutex_t lock;
    atomic_bool done;
} once_state;

#define ONCE_STATE_INIT                                                                                      \
    { PTHREAD_MUTEX_INITIALIZER, false }

/* Calls `set_up`, on one thread at a time, unless it has succeeded before. A failure is not remembered, since
 * its cause may pass, as a lack of memory does. */
static inline ridge_status set_up_once(once_state *state, ridge_status (*set_up)(void)) {
    if (atomic_load(&state->done)) {
        return RIDGE_OK;
    }
    pthread_mutex_lock(&state->lock);
    ridge_status status = atomic_load(&state->done) ? RIDGE_OK : set_up();
    atomic_store(&state->done, status == RIDGE_OK);
    pthread_mutex_unlock(&state->lock);
    return status;
}
