/* The thread pool runs each task once, uses its workers, and never waits for one that has no task. */
#include "support/testing.h"

#include "core/random.h"
#include "core/threads.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <unistd.h>

enum { MOST_TASKS = 300, THREADS = 4 };

typedef struct {
    int runs[MOST_TASKS];
    int64_t slow_task;
} tally;

static void count_run(void *job, int64_t task) {
    tally *self = job;
    if (task == self->slow_task) {
        usleep(500); /* Longer than the owner polls. */
    }
    self->runs[task]++;
}

static void expect_each_once(thread_pool *pool, int64_t count, int64_t slow_task) {
    tally counted = {.slow_task = slow_task};
    assert_ok(parallel_for(pool, count, count_run, &counted));
    for (int64_t task = 0; task < MOST_TASKS; task++) {
        assert_int_equal(counted.runs[task], task < count);
    }
}

static void every_task_runs_once(void **state) {
    uint64_t seed = 1;
    for (int32_t threads = 1; threads <= 2 * THREADS; threads *= 2) {
        thread_pool pool = {threads};
        for (int round = 0; round < 2000; round++) {
            int64_t count = (int64_t)(random_next(&seed) % (round % 2 ? MOST_TASKS : 10));
            expect_each_once(&pool, count, round % 50 == 0 ? count - 1 : -1);
            if (round % 400 == 0) {
                usleep(5000); /* Longer than the workers poll. */
            }
        }
        thread_pool_stop(&pool);
    }
}

typedef struct {
    pthread_barrier_t barrier;
    pthread_t threads[THREADS];
    int processors[THREADS];
} meeting;

static void meet(void *job, int64_t task) {
    meeting *self = job;
    self->threads[task] = pthread_self();
    self->processors[task] = sched_getcpu();
    pthread_barrier_wait(&self->barrier);
}

static meeting gather(thread_pool *pool) {
    meeting met;
    pthread_barrier_init(&met.barrier, NULL, THREADS);
    assert_ok(parallel_for(pool, THREADS, meet, &met));
    pthread_barrier_destroy(&met.barrier);
    return met;
}

static void sleeping_workers_all_wake(void **state) {
    thread_pool pool = {THREADS};
    for (int round = 0; round < 4; round++) {
        meeting met = gather(&pool);
        assert_true(pthread_equal(met.threads[0], pthread_self()));
        usleep(10000);
    }
    thread_pool_stop(&pool);
}

static void note_thread(void *job, int64_t task) {
    ((pthread_t *)job)[task] = pthread_self();
    usleep(100);
}

static void a_small_job_keeps_to_the_same_few_threads(void **state) {
    thread_pool pool = {2 * THREADS};
    pthread_t helper = pthread_self();
    for (int round = 0; round < 200; round++) {
        pthread_t threads[2];
        assert_ok(parallel_for(&pool, 2, note_thread, threads));
        for (int task = 0; task < 2; task++) {
            helper = pthread_equal(helper, pthread_self()) ? threads[task] : helper;
            assert_true(pthread_equal(threads[task], helper) || pthread_equal(threads[task], pthread_self()));
        }
    }
    thread_pool_stop(&pool);
}

static atomic_bool is_held;

static void hold(int signal_number) {
    for (is_held = true; is_held;) {
        poll(NULL, 0, 1);
    }
}

static void a_worker_without_a_processor_holds_nobody_up(void **state) {
    thread_pool pool = {THREADS};
    meeting met = gather(&pool);
    signal(SIGUSR1, hold);
    pthread_kill(met.threads[1], SIGUSR1);
    while (!is_held) {
        usleep(1000);
    }
    expect_each_once(&pool, MOST_TASKS, -1);
    is_held = false;
    thread_pool_stop(&pool);
}

/* On one processor there is no other place, and the job must still get done. */
static void workers_keep_off_the_owners_processor(void **state) {
    thread_pool pool = {THREADS};
    cpu_set_t allowed;
    assert_int_equal(sched_getaffinity(0, sizeof allowed, &allowed), 0);
    gather(&pool);
    for (int processor = 0; processor < CPU_SETSIZE; processor++) {
        cpu_set_t one = {0};
        CPU_SET(processor, &one);
        if (!CPU_ISSET(processor, &allowed) || sched_setaffinity(0, sizeof one, &one) != 0) {
            continue;
        }
        usleep(5000); /* Longer than the workers poll. */
        const meeting met = gather(&pool);
        for (int task = 1; task < THREADS; task++) {
            assert_true(met.processors[task] != processor || CPU_COUNT(&allowed) == 1);
        }
    }
    assert_int_equal(sched_setaffinity(0, sizeof allowed, &allowed), 0);
    thread_pool_stop(&pool);
}

int main(void) {
    alarm(120); /* These tests fail by hanging. */
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(every_task_runs_once),
        cmocka_unit_test(sleeping_workers_all_wake),
        cmocka_unit_test(a_small_job_keeps_to_the_same_few_threads),
        cmocka_unit_test(workers_keep_off_the_owners_processor),
        cmocka_unit_test(a_worker_without_a_processor_holds_nobody_up),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
