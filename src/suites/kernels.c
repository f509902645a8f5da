/* Compiled kernels: the three workloads on which gpu.js is classically compared, and the examples. */
#include "suites/kernel_peers.h"
#include "suites/suites.h"

#include "core/memory.h"
#include "core/random.h"
#include "core/status.h"

#include <math.h>

extern const char matmul_js[], map_js[], divergent_js[], mandelbrot_js[], blur_js[], life_js[], nbody_js[];
extern const char black_scholes_js[], pi_js[], matmul_reworded_js[], map_reworded_js[],
    divergent_reworded_js[];

enum { INPUT_SETS = 2, MAX_SIDE = 1 << 15, MAX_LENGTH = 1 << 30 };

typedef struct {
    workload_id id;
    const char *source, *reworded;
    int rank;       /* Of the output. */
    int components; /* Of a cell, if more than one. */
    int array_count;
    int channels; /* An array has the output's shape, and this as one more axis if it is not 0. */
    int number_count;
    double numbers[3];
    float (*element)(int64_t index, int64_t size, uint64_t seed);
    double flops_per_cell, flops_per_cell_and_size;
    /* They allow for gpu.js, which computes in doubles and has other random numbers. */
    double absolute_tolerance, relative_tolerance;
    ridge_callback check;
} workload;

typedef struct {
    workload_case shared;
    const workload *work;
    int64_t array_length;
    float *expected; /* For a check of its own. */
    bool has_expected;
    uint64_t pattern; /* The seed of the last fill. */
} suite_case;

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

static ridge_status fill(const ridge_call *call) {
    suite_case *self = call->data;
    /* The classic patterns repeat after a hundred seeds, so stepping keeps fills apart where chance might
     * not. */
    self->pattern = self->pattern ? self->pattern + 7 : 1 + call->seed % UINT32_MAX;
    for (int array = 0; array < self->work->array_count; array++) {
        float *elements = call->inputs[array];
        for (int64_t i = 0; i < self->array_length; i++) {
            elements[i] = self->work->element(i, self->shared.size, self->pattern + (uint64_t)(3 * array));
        }
    }
    return RIDGE_OK;
}

static ridge_status reference(const ridge_call *call) {
    const suite_case *self = call->data;
    run_workload_loops(&self->shared, run_kernel_loop, call, call->outputs[0]);
    return RIDGE_OK;
}

/* The share of cells that differ: at the edge of the set, another precision escapes at another time. */
static ridge_status check_mandelbrot(const ridge_call *call) {
    suite_case *self = call->data;
    const float *actual = call->outputs[0];
    if (!self->has_expected) {
        run_workload_loops(&self->shared, run_kernel_loop, call, self->expected);
        self->has_expected = true;
    }
    int64_t wrong = 0;
    for (int64_t i = 0; i < call->count; i++) {
        wrong += actual[i] == self->expected[i] ? 0 : actual[i] >= 0 && actual[i] <= 1 ? 1 : call->count;
    }
    call->figures[0] = (double)wrong / (double)call->count;
    return RIDGE_OK;
}

/* How many standard errors the estimates' mean, or their variance, is from what it should be. */
static ridge_status check_pi(const ridge_call *call) {
    const float *estimates = call->outputs[0];
    double deviation = sqrt(M_PI * (4 - M_PI) / PI_POINTS);
    double sum = 0;
    double excess = 0;
    for (int64_t i = 0; i < call->count; i++) {
        double error = (estimates[i] - M_PI) / deviation;
        sum += error;
        excess += error * error - 1;
    }
    call->figures[0] =
        isnan(sum) ? INFINITY : fmax(fabs(sum), fabs(excess) / M_SQRT2) / sqrt((double)call->count);
    return RIDGE_OK;
}

static const workload workloads[] = {
    {WORKLOAD_MATMUL, matmul_js, matmul_reworded_js, .rank = 2, .array_count = 2, .element = classic_matrix,
     .flops_per_cell_and_size = 2, .relative_tolerance = 2e-5},
    {WORKLOAD_MAP, map_js, map_reworded_js, .rank = 1, .array_count = 1, .element = classic_vector,
     .relative_tolerance = 1e-6},
    {WORKLOAD_DIVERGENT, divergent_js, divergent_reworded_js, .rank = 1, .array_count = 1,
     .element = classic_vector, .relative_tolerance = 1e-6},
    {WORKLOAD_MANDELBROT, mandelbrot_js, .rank = 2, .number_count = 3, .numbers = {-0.625, 0, 3},
     .absolute_tolerance = 0.005, .check = check_mandelbrot},
    {WORKLOAD_BLUR, blur_js, .rank = 2, .components = 4, .array_count = 1, .channels = 4, .element = uniform,
     .flops_per_cell = 104, .relative_tolerance = 2e-6},
    {WORKLOAD_LIFE, life_js, .rank = 2, .array_count = 1, .element = uniform},
    {WORKLOAD_NBODY, nbody_js, .rank = 1, .components = 3, .array_count = 1, .channels = 4,
     .element = uniform, .flops_per_cell_and_size = 18, .absolute_tolerance = 0.01,
     .relative_tolerance = 2e-5},
    {WORKLOAD_BLACK_SCHOLES, black_scholes_js, .rank = 1, .array_count = 3, .element = near_one,
     .number_count = 2, .numbers = {0.02, 0.3}, .absolute_tolerance = 2e-6},
    {WORKLOAD_PI, pi_js, .rank = 1, .absolute_tolerance = 6, .check = check_pi},
};

static ridge_kernel_value array_of(const workload *work, int64_t size, bool is_flat) {
    ridge_kernel_value array = {.dtype = RIDGE_FLOAT32, .rank = work->rank, .shape = {size, size}};
    if (is_flat) {
        return (ridge_kernel_value){.dtype = RIDGE_FLOAT32, .rank = 1, .shape = {size * size}};
    }
    array.shape[array.rank] = work->channels;
    array.rank += work->channels > 0;
    return array;
}

static void describe_kernel(const workload *work, int64_t size, bool is_reworded, kernel_case *kernel) {
    *kernel = (kernel_case){is_reworded ? work->reworded : work->source, RIDGE_KERNEL_OPTIONS_INIT,
                            RIDGE_KERNEL_CALL_INIT, .result_count = 1, .steps = 1};
    bool is_matmul = work->id == WORKLOAD_MATMUL;
    ridge_kernel_value *next = kernel->inputs;
    for (int axis = 0; axis < work->rank; axis++) {
        kernel->call.output[axis] = size;
    }
    for (int i = 0; i < work->array_count; i++) {
        *next++ = array_of(work, size, is_matmul && is_reworded);
    }
    for (int i = 0; i < work->number_count; i++) {
        *next++ = (ridge_kernel_value){.dtype = RIDGE_FLOAT64, .number = work->numbers[i]};
    }
    if (is_matmul) {
        *next++ = (ridge_kernel_value){is_reworded ? NULL : "size", RIDGE_INT64, .number = (double)size};
    }
    kernel->call.constant_count = is_matmul && !is_reworded;
    kernel->call.argument_count = next - kernel->inputs - kernel->call.constant_count;
}

static ridge_status declare(ridge_case *bench_case) {
    const workload *work = ridge_case_data(bench_case);
    suite_case *self = ridge_case_allocate(bench_case, sizeof *self);
    TRY(allocated(self));
    int64_t size = ridge_case_integer(bench_case, "size", 1, work->rank == 2 ? MAX_SIDE : MAX_LENGTH);
    int64_t cells = work->rank == 2 ? size * size : size;
    int64_t count = cells * max_i64(work->components, 1);
    *self = (suite_case){{.workload = work->id, .size = (int)size}, work, cells * max_i64(work->channels, 1)};
    kernel_case *kernel = &self->shared.kernel;
    describe_kernel(work, size, work->reworded && ridge_case_choice(bench_case, "wording", "plain,other"),
                    kernel);
    kernel->steps = work->id == WORKLOAD_LIFE ? ridge_case_integer(bench_case, "steps", 1, 1 << 20) : 1;
    kernel->step_bytes = count * (int64_t)sizeof(float);
    if (kernel->steps > 1 || work->check) {
        self->shared.between_steps = self->expected = ridge_case_allocate(bench_case, kernel->step_bytes);
        TRY(allocated(self->expected));
    }

    int64_t array_bytes = self->array_length * (int64_t)sizeof(float);
    for (int i = 0; i < work->array_count; i++) {
        ridge_case_input(bench_case, array_bytes);
    }
    ridge_case_output(bench_case, RIDGE_FLOAT32, count);
    double steps = (double)kernel->steps;
    ridge_case_work(
        bench_case,
        RIDGE_WORK(.bytes = steps * (double)(work->array_count * array_bytes + kernel->step_bytes),
                   .bytes_written = steps * (double)kernel->step_bytes,
                   .flops =
                       (double)cells * (work->flops_per_cell + work->flops_per_cell_and_size * (double)size),
                   .items = steps * (double)cells, .item_name = "cell",
                   .own_memory = kernel->steps > 1 ? kernel->step_bytes : 0,
                   .working_set = kernel->steps > 1 ? 2 * kernel->step_bytes : 0));
    const char *baseline = NULL;
    TRY(add_kernel_modes(bench_case, kernel, &baseline));
    ridge_case_method(bench_case,
                      RIDGE_METHOD(.data = self, .input_sets = INPUT_SETS, .baseline = baseline,
                                   .fill = work->array_count ? fill : NULL,
                                   .absolute_tolerance = work->absolute_tolerance,
                                   .relative_tolerance = work->relative_tolerance,
                                   .reference = work->check ? NULL : reference, .check = work->check));
    return add_kernel_peers(bench_case, &self->shared);
}

#define WORDING                                                                                              \
    { "wording", "plain", NULL, "plain,other" }
#define BENCHMARK(name, id, ...)                                                                             \
    {                                                                                                        \
        sizeof(ridge_benchmark), "kernels", name, (const ridge_axis[]){__VA_ARGS__, {0}}, declare, NULL,     \
            (void *)&workloads[id]                                                                           \
    }

const ridge_benchmark kernels_suite[] = {
    BENCHMARK("matmul", WORKLOAD_MATMUL, {"size", "512", "256", "300,512,1000"}, WORDING),
    BENCHMARK("map", WORKLOAD_MAP, {"size", "4194304", "1048576", "1000003,4194304,67108864"}, WORDING),
    BENCHMARK("divergent", WORKLOAD_DIVERGENT, {"size", "1048576", "262144", "1048576,3000017"}, WORDING),
    BENCHMARK("mandelbrot", WORKLOAD_MANDELBROT, {"size", "512", "256"}),
    BENCHMARK("blur", WORKLOAD_BLUR, {"size", "512", "256"}),
    BENCHMARK("life", WORKLOAD_LIFE, {"size", "256", "128"}, {"steps", "32"}),
    BENCHMARK("nbody", WORKLOAD_NBODY, {"size", "2048", "1024"}),
    BENCHMARK("black-scholes", WORKLOAD_BLACK_SCHOLES, {"size", "1048576", "65536"}),
    BENCHMARK("pi", WORKLOAD_PI, {"size", "16384", "4096"}),
    {0},
};
