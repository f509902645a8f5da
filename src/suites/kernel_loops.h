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
    WORKLOAD_MATVEC,
    WORKLOAD_MATMUL_TRANSPOSED,
    WORKLOAD_ROW_MAX,
    WORKLOAD_NEAREST,
    WORKLOAD_TRANSPOSE,
    WORKLOAD_SOFTMAX,
    WORKLOAD_CONVOLUTION,
    WORKLOAD_HEAT,
    WORKLOAD_TONE_CURVE,
    WORKLOAD_SEARCH,
    WORKLOAD_COLLATZ,
    WORKLOAD_SILU,
    WORKLOAD_CROSS_ENTROPY,
    WORKLOAD_HAVERSINE,
    WORKLOAD_COUNT
} workload_id;

enum {
    PI_POINTS = 256,
    FILTER_SIDE = 5,
    DIMENSIONS = 16,
    CENTRES = 32,
    CURVE_ENTRIES = 257,
    SORTED_ENTRIES = 4096
};

typedef struct {
    int size; /* Of the output, along each of its axes. */
    int threads;
    const float *arrays[3];
    float numbers[3];
    float *output;
} loop_call;

typedef void workload_loop(const loop_call *call, long size, const float *restrict first,
                           float *restrict out);

/* By workload; NULL for those of the examples. */
extern workload_loop *const everyday_loops[WORKLOAD_COUNT];

void run_kernel_loop(workload_id workload, const loop_call *call);

/* What plain C and ISPC are as peers. */
typedef struct {
    plugin_header header;
    void (*run)(workload_id workload, const loop_call *call);
} loops_plugin;
