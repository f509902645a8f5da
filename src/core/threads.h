/* A pool of threads with one owner. It starts on first use, and starts again in the child of a fork. */
#pragma once

#include "core/base.h"

#include <stdatomic.h>

enum { MAX_THREADS = 1024 };

typedef struct {
    int32_t threads;
    atomic_bool cancelled;
    struct workers *workers;
    unsigned fork_generation;
} thread_pool;

typedef void (*parallel_task)(void *job, int64_t task);

/* Runs tasks 0 to count - 1, on the calling thread too, and only there if there is just one.
 * A thread starts with a contiguous share of the tasks, then steals from the others. The calling thread may
 * end up with all of them, so no task may wait for one that has not started.
 * After a cancel the remaining tasks are dropped, and the flag is cleared. */
ridge_status parallel_for(thread_pool *pool, int64_t count, parallel_task task, void *job);

/* How many threads `work` can keep busy, if each needs `work_per_thread` to repay waking it. */
static inline int32_t threads_for(const thread_pool *pool, int64_t work, int64_t work_per_thread) {
    return (int32_t)max_i64(1, min_i64(pool->threads, work / work_per_thread));
}

/* RIDGE_CANCELLED, once, after each cancel. */
ridge_status check_cancelled(thread_pool *pool);

/* Starts the workers now, unless they are running. */
ridge_status thread_pool_start(thread_pool *pool);
void thread_pool_stop(thread_pool *pool);
