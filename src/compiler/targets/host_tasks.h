/* Sharing a kernel's cells among the host's threads, and stopping them at the first fault. */
#pragma once

#include "compiler/targets/target.h"
#include "device/context.h"

/* The cells from `start` up to `end`, on each axis. */
typedef struct {
    int32_t start[3], end[3];
} cell_box;

typedef struct {
    const kernel_run *run;
    const void *code;
    int64_t parts[3];                  /* How many pieces each axis is cut into. */
    int64_t grain[3];                  /* Cuts fall on multiples of this, and no piece is smaller. */
    int64_t left_margin, right_margin; /* Go with the first and last piece of a row, and do not count. */
} host_job;

/* Sets `fault` if a cell has one. */
typedef ridge_status (*box_task)(const host_job *job, const cell_box *box, const atomic_bool *cancelled,
                                 kernel_fault *fault);

/* Chooses `parts` for about `cost` instructions in all, cutting the axes in the given order. */
void split_job(host_job *job, const thread_pool *pool, double cost, const int axes[3]);

ridge_status run_host_job(const host_job *job, thread_pool *pool, box_task task);
