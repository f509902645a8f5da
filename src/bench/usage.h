/* What a variant's calls use besides time: the processor time of all the process's threads, and the
 * processor's own counts of events, where the system offers them. */
#pragma once

#include "bench/row.h"

#include <sys/types.h>

enum { MAX_WATCHED_THREADS = 128 };

typedef struct {
    int count;
    bool is_whole;
    pid_t ids[MAX_WATCHED_THREADS];
} thread_list;

/* Lists the threads that this process has now. */
void list_threads(thread_list *threads);

/* The processor time that the whole process has used so far. */
double read_cpu_seconds(const thread_list *threads);

typedef struct {
    int threads;
    int descriptors[COUNT_KINDS][MAX_WATCHED_THREADS]; /* -1 for a kind that cannot be counted. */
} counter_set;

/* Counts in user mode, on those threads and on any that they start. Returns false, with nothing to close, if
 * no kind can be counted. */
bool counters_open(const thread_list *threads, counter_set *counters);
/* The counts so far; NaN for a kind that cannot be counted. */
void counters_read(const counter_set *counters, double counts[COUNT_KINDS]);
void counters_close(const counter_set *counters);
