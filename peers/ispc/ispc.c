#include "suites/kernel_loops.h"

typedef void ispc_kernel(int size, const float *a, const float *b, const float *c, const float *numbers,
                         float *out);

extern ispc_kernel mandelbrot, nbody, black_scholes, matvec, matmul_transposed, row_max, nearest, transpose,
    softmax, convolution, heat, tone_curve, search, collatz, silu, cross_entropy, haversine;

static void run(workload_id workload, const loop_call *call) {
    static ispc_kernel *const kernels[WORKLOAD_COUNT] = {[WORKLOAD_MANDELBROT] = mandelbrot,
                                                         [WORKLOAD_NBODY] = nbody,
                                                         [WORKLOAD_BLACK_SCHOLES] = black_scholes,
                                                         [WORKLOAD_MATVEC] = matvec,
                                                         [WORKLOAD_MATMUL_TRANSPOSED] = matmul_transposed,
                                                         [WORKLOAD_ROW_MAX] = row_max,
                                                         [WORKLOAD_NEAREST] = nearest,
                                                         [WORKLOAD_TRANSPOSE] = transpose,
                                                         [WORKLOAD_SOFTMAX] = softmax,
                                                         [WORKLOAD_CONVOLUTION] = convolution,
                                                         [WORKLOAD_HEAT] = heat,
                                                         [WORKLOAD_TONE_CURVE] = tone_curve,
                                                         [WORKLOAD_SEARCH] = search,
                                                         [WORKLOAD_COLLATZ] = collatz,
                                                         [WORKLOAD_SILU] = silu,
                                                         [WORKLOAD_CROSS_ENTROPY] = cross_entropy,
                                                         [WORKLOAD_HAVERSINE] = haversine};
    kernels[workload](call->size, call->arrays[0], call->arrays[1], call->arrays[2], call->numbers,
                      call->output);
}

PLUGIN_EXPORT const loops_plugin ridge_plugin = {PLUGIN_HEADER, run};
