/* The kernels suite's workloads in plain C. Built as usual they are its reference, which shares nothing with
 * the compiler. Built with OpenMP and every optimisation (peers/plain_c) they are its peer. */
#pragma once

#include "core/plugin.h"

typedef enum {
    WORKLOAD_MATMUL,
    WORKLOAD_MAP,
    WORKLOAD_DIVERGENT,
    WORKLOAD_MANDELBROT,
    WORKLOAD_BLUR,
    WORKLOAD_LIFE,
    WORKLOAD_NBODY,
    WORKLOAD_BLACK_SCHOLES,
    WORKLOAD_PI,
    WORKLOAD_COUNT
} workload_id;

enum { PI_POINTS = 256 };

typedef struct {
    int size; /* Of the output, along each of its axes. */
    int threads;
    const float *arrays[3];
    float numbers[3];
    float *output;
} loop_call;

void run_kernel_loop(workload_id workload, const loop_call *call);

typedef struct {
    plugin_header header;
    void (*run)(workload_id workload, const loop_call *call);
} plain_c_plugin;
