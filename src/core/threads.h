/* A pool of threads with one owner. It starts on first use, and starts again in the child of a fork. */
#pragma once

#include "core/base.h"

#include <stdatomic.h>

enum {
    MAX_THREADS = 1024,
    /* An OpenMP team takes about this many times as long to start and join as the pool's own workers. */
    OPENMP_START_COST = 3
};

/* Two functions of an OpenMP runtime that the program has loaded: GOMP_parallel, which LLVM's and Intel's
 * have too, and omp_get_thread_num. */
typedef struct {
    void (*parallel)(void (*member)(void *), void *data, unsigned threads, unsigned flags);
    int (*member_number)(void);
} openmp_runtime;

typedef struct {
    int32_t threads;
    atomic_bool cancelled;
    struct workers *workers;
    unsigned fork_generation;
    /* If not NULL, its threads do the work, and the pool starts none. Two sets that each spin while they wait
     * for work would take turns at keeping the other from the cores. */
    const openmp_runtime *borrowed;
} thread_pool;

typedef void (*parallel_task)(void *job, int64_t task);

/* Runs tasks 0 to count - 1, on the calling thread too, and only there if there is just one.
 * A thread starts with a contiguous share of the tasks, then steals from the others. The calling thread may
 * end up with all of them, so no task may wait for one that has not started.
 * After a cancel the remaining tasks are dropped, and the flag is cleared. */
ridge_status parallel_for(thread_pool *pool, int64_t count, parallel_task task, void *job);

/* How many threads `work` can keep busy, if each needs `work_per_thread` to repay waking it. */
static inline int32_t threads_for(const thread_pool *pool, int64_t work, int64_t work_per_thread) {
    return (int32_t)max_i64(
        1, min_i64(pool->threads, work / work_per_thread / (pool->borrowed ? OPENMP_START_COST : 1)));
}

/* RIDGE_CANCELLED, once, after each cancel. */
ridge_status check_cancelled(thread_pool *pool);

/* Starts the workers now, unless they are running. */
ridge_status thread_pool_start(thread_pool *pool);
void thread_pool_stop(thread_pool *pool);
