#include "compiler/targets/host_tasks.h"

#include <math.h>
#include <pthread.h>

enum {
    /* Instructions that take several times as long as handing out a task. */
    SMALLEST_TASK = 20000,
    /* Keeps a cancel prompt in code that has no loop to notice it in. */
    LARGEST_TASK = 1 << 27,
    /* Cells can differ widely in cost, which stealing evens out. */
    TASKS_PER_THREAD = 16
};

static int64_t grains_on(const host_job *job, int axis) {
    int64_t margins = axis == 0 ? job->left_margin + job->right_margin : 0;
    return (job->run->lowered->signature->size[axis] - margins) / job->grain[axis];
}

void split_job(host_job *job, const thread_pool *pool, double cost, const int axes[3]) {
    double for_threads = pool->threads > 1 ? fmin(cost / SMALLEST_TASK, pool->threads * TASKS_PER_THREAD) : 1;
    int64_t wanted = (int64_t)fmin(fmax(fmax(for_threads, cost / LARGEST_TASK), 1), 1 << 20);
    for (int i = 0; i < 3; i++) {
        job->parts[axes[i]] = min_i64(wanted, grains_on(job, axes[i]));
        wanted = divide_up(wanted, job->parts[axes[i]]);
    }
}

typedef struct {
    const host_job *job;
    thread_pool *pool;
    box_task task;
    pthread_mutex_t lock;
    _Atomic int64_t first_failed; /* Tasks after it are dropped; those before it may find an earlier fault. */
    kernel_fault fault;
    ridge_status status;
} dispatch;

static cell_box box_of(const host_job *job, int64_t task) {
    cell_box box;
    for (int axis = 0; axis < 3; axis++) {
        int64_t parts = job->parts[axis];
        int64_t part = task % parts;
        int64_t offset = axis == 0 ? job->left_margin : 0;
        int64_t start = offset + split_point(grains_on(job, axis), parts, part) * job->grain[axis];
        int64_t end = offset + split_point(grains_on(job, axis), parts, part + 1) * job->grain[axis];
        box.start[axis] = (int32_t)(part == 0 ? 0 : start);
        box.end[axis] = (int32_t)(part == parts - 1 ? job->run->lowered->signature->size[axis] : end);
        task /= parts;
    }
    return box;
}

static void run_box(void *argument, int64_t task) {
    dispatch *work = argument;
    if (task > atomic_load_explicit(&work->first_failed, memory_order_relaxed)) {
        return;
    }
    cell_box box = box_of(work->job, task);
    kernel_fault fault = {FAULT_NONE};
    ridge_status status = work->task(work->job, &box, &work->pool->cancelled, &fault);
    if (status == RIDGE_OK && fault.kind == FAULT_NONE) {
        return;
    }
    pthread_mutex_lock(&work->lock);
    if (task < work->first_failed) {
        /* Each further endless loop would take as long again to find, and its message names no cell. */
        work->first_failed = fault.kind == FAULT_OUTSIDE ? task : -1;
        work->fault = fault;
        work->status = status;
    }
    pthread_mutex_unlock(&work->lock);
}

ridge_status run_host_job(const host_job *job, thread_pool *pool, box_task task) {
    dispatch work = {job, pool, task, PTHREAD_MUTEX_INITIALIZER, INT64_MAX};
    TRY(parallel_for(pool, job->parts[0] * job->parts[1] * job->parts[2], run_box, &work));
    return work.status == RIDGE_OK ? explain_fault(job->run, &work.fault)
                                   : fail(work.status, "out of memory");
}
