#include "suites/kernel_workloads.h"

#include "core/random.h"

#include <math.h>

extern const char matmul_js[], matmul_reworded_js[], map_js[], map_reworded_js[], divergent_js[],
    divergent_reworded_js[], mandelbrot_js[], blur_js[], life_js[], nbody_js[], black_scholes_js[], pi_js[],
    matvec_js[], matmul_transposed_js[], row_max_js[], nearest_js[], transpose_js[], softmax_js[],
    convolution_js[], heat_js[], tone_curve_js[], search_js[], collatz_js[], silu_js[], cross_entropy_js[],
    haversine_js[];

static float classic_matrix(int64_t index, int64_t size, uint64_t seed) {
    return (float)((31 * (index % size) + 17 * (index / size) + (int64_t)seed) % 100) / 100;
}

static float classic_vector(int64_t index, int64_t size, uint64_t seed) {
    return (float)((13 * index + (int64_t)seed) % 1000) / 500 - 1;
}

static float uniform(int64_t index, int64_t size, uint64_t seed) {
    uint64_t state = mix64(seed) + (uint64_t)index * GOLDEN_RATIO_64;
    return random_between(&state, 0, 1);
}

static float near_one(int64_t index, int64_t size, uint64_t seed) {
    return 0.5F + uniform(index, size, seed);
}

static float around_zero(int64_t index, int64_t size, uint64_t seed) {
    return 8 * uniform(index, size, seed) - 4;
}

static float rising(int64_t index, int64_t size, uint64_t seed) {
    return (float)index + uniform(index, size, seed);
}

static float among_rising(int64_t index, int64_t size, uint64_t seed) {
    return SORTED_ENTRIES * uniform(index, size, seed);
}

static float up_to_a_million(int64_t index, int64_t size, uint64_t seed) {
    return 1 + floorf(1e6F * uniform(index, size, seed));
}

const workload workloads[WORKLOAD_COUNT] = {
    [WORKLOAD_MATMUL] = {"matmul", matmul_js, matmul_reworded_js, .rank = 2,
                         .arrays = {{{OF_SIZE, OF_SIZE}, classic_matrix},
                                    {{OF_SIZE, OF_SIZE}, classic_matrix}},
                         .relative_tolerance = 2e-5, .meets_gpujs = true},
    [WORKLOAD_MAP] = {"map", map_js, map_reworded_js, .rank = 1, .arrays = {{{OF_SIZE}, classic_vector}},
                      .relative_tolerance = 1e-6, .meets_gpujs = true},
    [WORKLOAD_DIVERGENT] = {"divergent", divergent_js, divergent_reworded_js, .rank = 1,
                            .arrays = {{{OF_SIZE}, classic_vector}}, .relative_tolerance = 1e-6,
                            .meets_gpujs = true},
    [WORKLOAD_MANDELBROT] = {"mandelbrot", mandelbrot_js, .rank = 2, .number_count = 3,
                             .numbers = {-0.625, 0, 3}, .absolute_tolerance = 0.005, .meets_gpujs = true,
                             .meets_compilers = true},
    [WORKLOAD_BLUR] = {"blur", blur_js, .rank = 2, .arrays = {{{OF_SIZE, OF_SIZE, 4}, uniform}},
                       .components = 4, .relative_tolerance = 2e-6, .meets_gpujs = true},
    [WORKLOAD_LIFE] = {"life", life_js, .rank = 2, .arrays = {{{OF_SIZE, OF_SIZE}, uniform}},
                       .has_steps = true, .meets_gpujs = true},
    [WORKLOAD_NBODY] = {"nbody", nbody_js, .rank = 1, .arrays = {{{OF_SIZE, 4}, uniform}}, .components = 3,
                        .absolute_tolerance = 0.01, .relative_tolerance = 2e-5, .meets_gpujs = true,
                        .meets_compilers = true},
    [WORKLOAD_BLACK_SCHOLES] =
        {"black_scholes", black_scholes_js, .rank = 1,
         .arrays = {{{OF_SIZE}, near_one}, {{OF_SIZE}, near_one}, {{OF_SIZE}, near_one}}, .number_count = 2,
         .numbers = {0.02, 0.3}, .absolute_tolerance = 2e-6, .meets_gpujs = true, .meets_compilers = true},
    [WORKLOAD_PI] = {"pi", pi_js, .rank = 1, .absolute_tolerance = 6, .meets_gpujs = true},
    [WORKLOAD_MATVEC] = {"matvec", matvec_js, .rank = 1,
                         .arrays = {{{OF_SIZE, OF_SIZE}, uniform}, {{OF_SIZE}, uniform}},
                         .relative_tolerance = 2e-5, .meets_compilers = true},
    [WORKLOAD_MATMUL_TRANSPOSED] = {"matmul_transposed", matmul_transposed_js, .rank = 2,
                                    .arrays = {{{OF_SIZE, OF_SIZE}, uniform}, {{OF_SIZE, OF_SIZE}, uniform}},
                                    .relative_tolerance = 2e-5, .meets_compilers = true},
    [WORKLOAD_ROW_MAX] = {"row_max", row_max_js, .rank = 1, .arrays = {{{OF_SIZE, OF_SIZE}, around_zero}},
                          .meets_compilers = true},
    [WORKLOAD_NEAREST] = {"nearest", nearest_js, .rank = 1,
                          .arrays = {{{OF_SIZE, DIMENSIONS}, uniform}, {{CENTRES, DIMENSIONS}, uniform}},
                          .relative_tolerance = 2e-6, .meets_compilers = true},
    [WORKLOAD_TRANSPOSE] = {"transpose", transpose_js, .rank = 2, .arrays = {{{OF_SIZE, OF_SIZE}, uniform}},
                            .meets_compilers = true},
    [WORKLOAD_SOFTMAX] = {"softmax", softmax_js, .rank = 2, .arrays = {{{OF_SIZE, OF_SIZE}, around_zero}},
                          .relative_tolerance = 2e-5, .meets_compilers = true},
    [WORKLOAD_CONVOLUTION] = {"convolution", convolution_js, .rank = 2,
                              .arrays = {{{OF_SIZE, OF_SIZE}, uniform},
                                         {{FILTER_SIDE, FILTER_SIDE}, uniform}},
                              .relative_tolerance = 2e-6, .meets_compilers = true},
    [WORKLOAD_HEAT] = {"heat", heat_js, .rank = 2, .arrays = {{{OF_SIZE, OF_SIZE}, near_one}},
                       .relative_tolerance = 4e-6, .has_steps = true, .meets_compilers = true},
    [WORKLOAD_TONE_CURVE] = {"tone_curve", tone_curve_js, .rank = 1,
                             .arrays = {{{OF_SIZE}, uniform}, {{CURVE_ENTRIES}, rising}},
                             .absolute_tolerance = 1e-4, .relative_tolerance = 1e-6, .meets_compilers = true},
    [WORKLOAD_SEARCH] = {"search", search_js, .rank = 1,
                         .arrays = {{{OF_SIZE}, among_rising}, {{SORTED_ENTRIES}, rising}},
                         .meets_compilers = true},
    [WORKLOAD_COLLATZ] = {"collatz", collatz_js, .rank = 1, .arrays = {{{OF_SIZE}, up_to_a_million}},
                          .meets_compilers = true},
    [WORKLOAD_SILU] = {"silu", silu_js, .rank = 1, .arrays = {{{OF_SIZE}, around_zero}},
                       .relative_tolerance = 2e-6, .meets_compilers = true},
    [WORKLOAD_CROSS_ENTROPY] = {"cross_entropy", cross_entropy_js, .rank = 1,
                                .arrays = {{{OF_SIZE}, uniform}, {{OF_SIZE}, uniform}},
                                .absolute_tolerance = 2e-5, .meets_compilers = true},
    [WORKLOAD_HAVERSINE] = {"haversine", haversine_js, .rank = 1,
                            .arrays = {{{OF_SIZE}, classic_vector}, {{OF_SIZE}, around_zero}},
                            .number_count = 2, .numbers = {0.875, -0.125}, .absolute_tolerance = 2e-6,
                            .meets_compilers = true},
};
