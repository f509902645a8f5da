#include "bench/usage.h"

#include "core/clock.h"
#include "core/placement.h"

#include <linux/perf_event.h>
#include <math.h>
#include <sys/syscall.h>
#include <unistd.h>

static const uint64_t events[COUNT_KINDS] = {[COUNT_CYCLES] = PERF_COUNT_HW_CPU_CYCLES,
                                             [COUNT_INSTRUCTIONS] = PERF_COUNT_HW_INSTRUCTIONS,
                                             [COUNT_CACHE_MISSES] = PERF_COUNT_HW_CACHE_MISSES,
                                             [COUNT_BRANCH_MISSES] = PERF_COUNT_HW_BRANCH_MISSES};

static ridge_status add_thread(void *list, pid_t thread) {
    thread_list *threads = list;
    threads->is_whole &= threads->count < MAX_WATCHED_THREADS;
    if (threads->is_whole) {
        threads->ids[threads->count++] = thread;
    }
    return RIDGE_OK;
}

void list_threads(thread_list *threads) {
    *threads = (thread_list){.is_whole = true};
    for_each_thread(add_thread, threads);
}

/* The process's clock knows a running thread's time only as of the last tick, until that thread's clock is
 * read. */
double read_cpu_seconds(const thread_list *threads) {
    for (int i = 0; threads->count > 1 && i < threads->count; i++) {
        /* Linux's name for the clock of a thread, which pthread_getcpuclockid gives only for a pthread_t. */
        const clockid_t clock = (clockid_t)(~(unsigned)threads->ids[i] << 3 | 6);
        clock_gettime(clock, &(struct timespec){0});
    }
    return read_clock(CLOCK_PROCESS_CPUTIME_ID);
}

static void close_kind(const int *descriptors, int count) {
    for (int i = 0; i < count; i++) {
        close(descriptors[i]);
    }
}

/* Opens a counter on every thread or on none, since a partial count would pass for the total. */
static bool open_kind(const thread_list *threads, count_kind kind, int *descriptors) {
    struct perf_event_attr event = {.type = PERF_TYPE_HARDWARE,
                                    .size = sizeof event,
                                    .config = events[kind],
                                    .read_format =
                                        PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING,
                                    .inherit = true,
                                    .exclude_kernel = true,
                                    .exclude_hv = true};
    for (int i = 0; i < threads->count; i++) {
        descriptors[i] =
            (int)syscall(SYS_perf_event_open, &event, threads->ids[i], -1, -1, PERF_FLAG_FD_CLOEXEC);
        if (descriptors[i] < 0) {
            close_kind(descriptors, i);
            descriptors[0] = -1;
            return false;
        }
    }
    return true;
}

bool counters_open(const thread_list *threads, counter_set *counters) {
    bool has_any = false;
    counters->threads = threads->count;
    for (count_kind kind = 0; threads->is_whole && threads->count > 0 && kind < COUNT_KINDS; kind++) {
        has_any |= open_kind(threads, kind, counters->descriptors[kind]);
    }
    return has_any;
}

/* Where there are more events than registers they take turns, and each is scaled up to the whole time. */
static double read_counter(int descriptor) {
    struct {
        uint64_t count, enabled, running;
    } reading;
    if (read(descriptor, &reading, sizeof reading) != sizeof reading) {
        return NAN;
    }
    return reading.enabled ? (double)reading.count * (double)reading.enabled / (double)reading.running : 0;
}

void counters_read(const counter_set *counters, double counts[COUNT_KINDS]) {
    for (count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        const int *descriptors = counters->descriptors[kind];
        counts[kind] = descriptors[0] < 0 ? NAN : 0;
        for (int i = 0; descriptors[0] >= 0 && i < counters->threads; i++) {
            counts[kind] += read_counter(descriptors[i]);
        }
    }
}

void counters_close(const counter_set *counters) {
    for (count_kind kind = 0; kind < COUNT_KINDS; kind++) {
        close_kind(counters->descriptors[kind], counters->descriptors[kind][0] < 0 ? 0 : counters->threads);
    }
}
