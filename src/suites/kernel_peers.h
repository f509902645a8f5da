/* The kernels suite's peers: plain C, ISPC, Numba, and gpu.js in Node. */
#pragma once

#include "suites/kernel_modes.h"
#include "suites/kernel_workloads.h"

typedef struct {
    kernel_case kernel;
    workload_id workload;
    int size;
    float *between_steps; /* For the loops, on the host. */
} workload_case;

/* All the steps of a workload, by `loop`. */
void run_workload_loops(const workload_case *spec, void (*loop)(workload_id, const loop_call *),
                        const ridge_call *call, float *output);

ridge_status add_kernel_peers(ridge_case *bench_case, const workload_case *spec);
