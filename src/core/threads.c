#include "core/threads.h"

#include "core/status.h"

#include <pthread.h>
#include <pthreadpool.h>

/* Workers do not survive a fork. Counting forks spares each call a getpid(). */
static unsigned fork_generation;

static void count_fork(void) {
    fork_generation++;
}

static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

static bool workers_are_alive(const thread_pool *pool) {
    return pool->workers && pool->fork_generation == fork_generation;
}

static ridge_status start_workers(thread_pool *pool) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, watch_forks);
    /* A pool inherited through a fork is abandoned: destroying it would wait for threads that are gone. */
    pool->workers = pthreadpool_create((size_t)pool->threads);
    pool->fork_generation = fork_generation;
    return pool->workers ? RIDGE_OK : fail(RIDGE_OUT_OF_MEMORY, "cannot start %d threads", pool->threads);
}

typedef struct {
    thread_pool *pool;
    parallel_task task;
    void *job;
} dispatch;

static void run_task(void *argument, size_t index) {
    const dispatch *work = argument;
    if (!atomic_load_explicit(&work->pool->cancelled, memory_order_relaxed)) {
        work->task(work->job, (int64_t)index);
    }
}

ridge_status parallel_for(thread_pool *pool, int64_t count, parallel_task task, void *job) {
    dispatch work = {pool, task, job};
    if (count <= 1 || pool->threads == 1) {
        for (int64_t index = 0; index < count; index++) {
            run_task(&work, (size_t)index);
        }
    } else {
        if (!workers_are_alive(pool)) {
            TRY(start_workers(pool));
        }
        pthreadpool_parallelize_1d(pool->workers, run_task, &work, (size_t)count, 0);
    }
    return check_cancelled(pool);
}

ridge_status check_cancelled(thread_pool *pool) {
    if (!atomic_load_explicit(&pool->cancelled, memory_order_relaxed)) {
        return RIDGE_OK;
    }
    atomic_store(&pool->cancelled, false);
    return fail(RIDGE_CANCELLED, "cancelled");
}

void thread_pool_stop(thread_pool *pool) {
    if (workers_are_alive(pool)) {
        pthreadpool_destroy(pool->workers);
    }
    pool->workers = NULL;
}
