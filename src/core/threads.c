/* The owner posts a job and starts on it at once. Workers join in if they arrive while there is something
 * left, and the owner waits only for those that did. So a worker that is asleep, or has no processor, costs
 * the call its help and nothing more. */
#include "core/threads.h"

#include "core/clock.h"
#include "core/memory.h"
#include "core/placement.h"
#include "core/status.h"

#include <linux/futex.h>
#include <pthread.h>
#include <sched.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

/* How long an idle worker watches for a job, and the owner for the last worker, before sleeping. Waking takes
 * tens of microseconds. The owner has less patience, since that worker may be waiting for its processor. */
static const double worker_patience = 2e-3, owner_patience = 200e-6;

/* Between two readings of the clock: a few microseconds. */
enum { POLLS = 128 };

/* The bits of `door` above the count of workers inside. */
enum { DOOR_OPEN = 1 << 20, OWNER_ASLEEP = 1 << 21 };

/* A thread takes its own share from the front, and others' from the back. */
typedef struct {
    _Alignas(CACHE_LINE) _Atomic int64_t unclaimed;
    _Atomic int64_t end;
    int64_t first;
    /* Each worker has a bell of its own, so that a small job leaves the others asleep. */
    atomic_uint jobs_posted;
    atomic_bool is_asleep, is_inside;
    struct workers *crew;
    pthread_t thread;
    atomic_uint id;                       /* The kernel's, once the thread has started. */
    _Alignas(CACHE_LINE) placement place; /* The owner's to change. */
} member;

typedef struct workers {
    atomic_bool stopping;
    int32_t started;
    const atomic_bool *cancelled;
    const openmp_runtime *borrowed;

    _Alignas(CACHE_LINE) atomic_uint door;
    /* These and the shares are written only while the door is shut and nobody is inside. */
    parallel_task task;
    void *job;
    int32_t shares;

    member members[]; /* The owner is the first. */
} workers;

static void sleep_while(atomic_uint *word, unsigned value) {
    syscall(SYS_futex, word, FUTEX_WAIT_PRIVATE, value, NULL);
}

static void wake(atomic_uint *word) {
    syscall(SYS_futex, word, FUTEX_WAKE_PRIVATE, 1);
}

static bool changes_soon(const atomic_uint *word, unsigned value) {
    for (int poll = 0; poll < POLLS; poll++) {
        if (atomic_load(word) != value) {
            return true;
        }
#ifdef __x86_64__
        __builtin_ia32_pause();
#else
        __asm__ volatile("isb");
#endif
    }
    return false;
}

static bool claim_task(const workers *crew, member *from) {
    return !atomic_load_explicit(crew->cancelled, memory_order_relaxed) &&
           atomic_load_explicit(&from->unclaimed, memory_order_relaxed) > 0 &&
           atomic_fetch_sub_explicit(&from->unclaimed, 1, memory_order_relaxed) > 0;
}

static void run_tasks(workers *crew, int32_t number) {
    member *own = &crew->members[number];
    for (int64_t task = own->first; number < crew->shares && claim_task(crew, own); task++) {
        crew->task(crew->job, task);
    }
    for (int32_t step = 1; step <= crew->shares; step++) {
        member *other = &crew->members[(number + step) % crew->shares];
        while (claim_task(crew, other)) {
            crew->task(crew->job, atomic_fetch_sub_explicit(&other->end, 1, memory_order_relaxed) - 1);
        }
    }
}

static void wait_for_job(member *me, unsigned seen) {
    double deadline = now_seconds() + worker_patience;
    while (!changes_soon(&me->jobs_posted, seen)) {
        if (now_seconds() < deadline) {
            sched_yield(); /* The owner may be on this very processor. */
        } else {
            atomic_store(&me->is_asleep, true);
            sleep_while(&me->jobs_posted, seen);
            atomic_store(&me->is_asleep, false);
        }
    }
}

static void help(workers *crew, int32_t number) {
    if (atomic_fetch_add(&crew->door, 1) & DOOR_OPEN) {
        atomic_store_explicit(&crew->members[number].is_inside, true, memory_order_relaxed);
        run_tasks(crew, number);
        atomic_store_explicit(&crew->members[number].is_inside, false, memory_order_relaxed);
    }
    if (atomic_fetch_sub(&crew->door, 1) == OWNER_ASLEEP + 1) {
        wake(&crew->door);
    }
}

static void *run_worker(void *argument) {
    member *me = argument;
    workers *crew = me->crew;
    atomic_store(&me->id, (unsigned)gettid());
    for (unsigned seen = 0;;) {
        wait_for_job(me, seen);
        seen = atomic_load(&me->jobs_posted);
        if (atomic_load(&crew->stopping)) {
            return NULL;
        }
        help(crew, (int32_t)(me - crew->members));
    }
}

static void post(workers *crew, int32_t helpers) {
    const int processor = sched_getcpu();
    for (member *next = crew->members + 1; next <= crew->members + helpers; next++) {
        const pid_t id = (pid_t)atomic_load_explicit(&next->id, memory_order_relaxed);
        if (id) {
            placement_avoid(&next->place, id, processor);
        }
        atomic_fetch_add(&next->jobs_posted, 1);
        if (atomic_load(&next->is_asleep)) {
            wake(&next->jobs_posted);
        }
    }
}

/* The owner's processor is about to be idle, and a worker that is late may have lost its own. */
static void offer_processor(workers *crew) {
    for (member *next = crew->members + 1; next <= crew->members + crew->started; next++) {
        if (atomic_load_explicit(&next->is_inside, memory_order_relaxed)) {
            placement_undo(&next->place, (pid_t)next->id);
        }
    }
}

/* The owner does not yield, which would give a whole time slice to any other program on this processor. */
static void shut_door_and_wait(workers *crew) {
    double deadline = 0;
    for (unsigned door = atomic_fetch_sub(&crew->door, DOOR_OPEN) - DOOR_OPEN; door % DOOR_OPEN != 0;
         door = atomic_load(&crew->door)) {
        if (changes_soon(&crew->door, door)) {
            continue;
        }
        if (deadline == 0) {
            deadline = now_seconds() + owner_patience;
        } else if (now_seconds() > deadline &&
                   atomic_compare_exchange_strong(&crew->door, &door, door | OWNER_ASLEEP)) {
            offer_processor(crew);
            sleep_while(&crew->door, door | OWNER_ASLEEP);
            atomic_fetch_sub(&crew->door, OWNER_ASLEEP);
        }
    }
}

static void run_borrowed_member(void *argument) {
    workers *crew = argument;
    const int number = crew->borrowed->member_number();
    if (number < crew->shares) {
        run_tasks(crew, number);
    }
}

static void share_out(workers *crew, int32_t shares, int64_t count, parallel_task task, void *job) {
    crew->task = task;
    crew->job = job;
    crew->shares = shares;
    for (int32_t number = 0; number < shares; number++) {
        member *next = &crew->members[number];
        int64_t end = split_point(count, shares, number + 1);
        next->first = split_point(count, shares, number);
        atomic_store_explicit(&next->end, end, memory_order_relaxed);
        atomic_store_explicit(&next->unclaimed, end - next->first, memory_order_relaxed);
    }
}

static void run_with_workers(workers *crew) {
    atomic_fetch_add(&crew->door, DOOR_OPEN);
    post(crew, crew->shares - 1);
    run_tasks(crew, 0);
    shut_door_and_wait(crew);
}

/* Workers do not survive a fork. Counting forks spares each call a getpid(). */
static unsigned fork_generation;

static void count_fork(void) {
    fork_generation++;
}

__attribute__((constructor)) static void watch_forks(void) {
    pthread_atfork(NULL, NULL, count_fork);
}

static bool workers_are_alive(const thread_pool *pool) {
    return pool->workers && pool->fork_generation == fork_generation;
}

void thread_pool_stop(thread_pool *pool) {
    workers *crew = pool->workers;
    if (workers_are_alive(pool)) {
        atomic_store(&crew->stopping, true);
        post(crew, crew->started);
        for (int32_t number = 1; number <= crew->started; number++) {
            pthread_join(crew->members[number].thread, NULL);
        }
    }
    memory_release(crew);
    pool->workers = NULL;
}

static ridge_status start_workers(thread_pool *pool) {
    thread_pool_stop(pool);
    workers *crew = memory_allocate((int64_t)(sizeof *crew + (size_t)pool->threads * sizeof(member)));
    TRY(allocated(crew));
    crew->cancelled = &pool->cancelled;
    crew->borrowed = pool->borrowed;
    pool->workers = crew;
    pool->fork_generation = fork_generation;
    for (member *next = crew->members + 1; !pool->borrowed && next < crew->members + pool->threads;
         next++, crew->started++) {
        next->crew = crew;
        int error = pthread_create(&next->thread, NULL, run_worker, next);
        if (error) {
            thread_pool_stop(pool);
            return fail(RIDGE_OUT_OF_MEMORY, "cannot start %d threads: %s", pool->threads, strerror(error));
        }
    }
    return RIDGE_OK;
}

ridge_status thread_pool_start(thread_pool *pool) {
    return pool->threads == 1 || workers_are_alive(pool) ? RIDGE_OK : start_workers(pool);
}

ridge_status parallel_for(thread_pool *pool, int64_t count, parallel_task task, void *job) {
    if (count > 1 && pool->threads > 1) {
        TRY(thread_pool_start(pool));
        share_out(pool->workers, (int32_t)min_i64(count, pool->threads), count, task, job);
        if (pool->borrowed) { /* Always the whole team, since libgomp ends the threads that a smaller one
                                 leaves out. */
            pool->borrowed->parallel(run_borrowed_member, pool->workers, (unsigned)pool->threads, 0);
        } else {
            run_with_workers(pool->workers);
        }
        return check_cancelled(pool);
    }
    for (int64_t i = 0; i < count && !atomic_load_explicit(&pool->cancelled, memory_order_relaxed); i++) {
        task(job, i);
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
