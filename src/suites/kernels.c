/* Compiled kernels: the three workloads on which gpu.js is classically compared, the examples, and everyday
 * kernels that were written with no thought for the compiler. */
#include "suites/kernel_peers.h"
#include "suites/suites.h"

#include "core/memory.h"
#include "core/status.h"

#include <math.h>

enum { INPUT_SETS = 2, MAX_SIDE = 1 << 15, MAX_LENGTH = 1 << 30 };

typedef struct {
    workload_case shared;
    const workload *work;
    float *expected; /* For a check of its own. */
    bool has_expected;
    uint64_t pattern; /* The seed of the last fill. */
} suite_case;

static int count_arrays(const workload *work) {
    int count = 0;
    while (count < (int)COUNT_OF(work->arrays) && work->arrays[count].element) {
        count++;
    }
    return count;
}

static int64_t length_of(const ridge_kernel_value *array) {
    int64_t length = 1;
    for (int axis = 0; axis < array->rank; axis++) {
        length *= array->shape[axis];
    }
    return length;
}

static ridge_status fill(const ridge_call *call) {
    suite_case *self = call->data;
    /* The classic patterns repeat after a hundred seeds, so stepping keeps fills apart where chance might
     * not. */
    const bool is_first = self->pattern == 0;
    self->pattern = self->pattern ? self->pattern + 7 : 1 + call->seed % UINT32_MAX;
    for (int array = 0; array < count_arrays(self->work); array++) {
        float *elements = call->inputs[array];
        int64_t length = length_of(&self->shared.kernel.inputs[array]);
        for (int64_t i = 0; i < length; i++) {
            elements[i] = self->work->arrays[array].element(i, self->shared.size,
                                                            self->pattern + (uint64_t)(3 * array));
        }
    }
    if (is_first) {
        state_kernel_work(call->bench_case, &self->shared.kernel, call->inputs);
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

static ridge_kernel_value array_of(const workload_array *form, int64_t size, bool is_flat) {
    ridge_kernel_value array = {.dtype = RIDGE_FLOAT32};
    for (; array.rank < (int)COUNT_OF(form->shape) && form->shape[array.rank]; array.rank++) {
        array.shape[array.rank] = form->shape[array.rank] == OF_SIZE ? size : form->shape[array.rank];
    }
    return is_flat ? (ridge_kernel_value){.dtype = RIDGE_FLOAT32, .rank = 1, .shape = {length_of(&array)}}
                   : array;
}

static void describe_kernel(const workload *work, int64_t size, bool is_reworded, kernel_case *kernel) {
    *kernel = (kernel_case){is_reworded ? work->reworded : work->source, RIDGE_KERNEL_OPTIONS_INIT,
                            RIDGE_KERNEL_CALL_INIT, .result_count = 1, .steps = 1};
    bool is_matmul = work == &workloads[WORKLOAD_MATMUL];
    ridge_kernel_value *next = kernel->inputs;
    for (int axis = 0; axis < work->rank; axis++) {
        kernel->call.output[axis] = size;
    }
    for (int i = 0; i < count_arrays(work); i++) {
        *next++ = array_of(&work->arrays[i], size, is_matmul && is_reworded);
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
    workload_id id = (workload_id)(work - workloads);
    ridge_callback check = id == WORKLOAD_MANDELBROT ? check_mandelbrot : id == WORKLOAD_PI ? check_pi : NULL;
    bool is_square = work->rank == 2 || work->arrays[0].shape[1] == OF_SIZE;
    int64_t size = ridge_case_integer(bench_case, "size", 1, is_square ? MAX_SIDE : MAX_LENGTH);
    int64_t cells = work->rank == 2 ? size * size : size;
    int64_t count = cells * max_i64(work->components, 1);
    *self = (suite_case){{.workload = id, .size = (int)size}, work};
    kernel_case *kernel = &self->shared.kernel;
    describe_kernel(work, size, work->reworded && ridge_case_choice(bench_case, "wording", "plain,other"),
                    kernel);
    kernel->steps = work->has_steps ? ridge_case_integer(bench_case, "steps", 1, 1 << 20) : 1;
    kernel->options.fast_math = work->meets_compilers && ridge_case_choice(bench_case, "math", "exact,fast");
    kernel->step_bytes = count * (int64_t)sizeof(float);
    if (kernel->steps > 1 || check) {
        self->shared.between_steps = self->expected = ridge_case_allocate(bench_case, kernel->step_bytes);
        TRY(allocated(self->expected));
    }

    int64_t input_bytes = 0;
    for (int i = 0; i < count_arrays(work); i++) {
        int64_t bytes = length_of(&kernel->inputs[i]) * (int64_t)sizeof(float);
        ridge_case_input(bench_case, bytes);
        input_bytes += bytes;
    }
    ridge_case_output(bench_case, RIDGE_FLOAT32, count);
    /* With no arrays there is no `fill` to count the work in. */
    state_kernel_work(bench_case, kernel, input_bytes ? NULL : (void *[]){NULL});
    const char *baseline = NULL;
    TRY(add_kernel_modes(bench_case, kernel, &baseline));
    ridge_case_method(bench_case, RIDGE_METHOD(.data = self, .input_sets = INPUT_SETS, .baseline = baseline,
                                               .fill = input_bytes ? fill : NULL,
                                               .absolute_tolerance = work->absolute_tolerance,
                                               .relative_tolerance = work->relative_tolerance,
                                               .reference = check ? NULL : reference, .check = check));
    return add_kernel_peers(bench_case, &self->shared);
}

#define WORDING                                                                                              \
    { "wording", "plain", NULL, "plain,other" }
#define MATH                                                                                                 \
    { "math", "exact", NULL, "exact,fast" }
#define BENCHMARK(name, id, ...)                                                                             \
    {                                                                                                        \
        sizeof(ridge_benchmark), "kernels", name, (const ridge_axis[]){__VA_ARGS__, {0}}, declare, NULL,     \
            (void *)&workloads[id]                                                                           \
    }

const ridge_benchmark kernels_suite[] = {
    BENCHMARK("matmul", WORKLOAD_MATMUL, {"size", "512", "256", "300,512,1000"}, WORDING),
    BENCHMARK("map", WORKLOAD_MAP, {"size", "4194304", "1048576", "1000003,4194304,67108864"}, WORDING),
    BENCHMARK("divergent", WORKLOAD_DIVERGENT, {"size", "1048576", "262144", "1048576,3000017"}, WORDING),
    BENCHMARK("mandelbrot", WORKLOAD_MANDELBROT, {"size", "512", "256"}, MATH),
    BENCHMARK("blur", WORKLOAD_BLUR, {"size", "512", "256"}),
    BENCHMARK("life", WORKLOAD_LIFE, {"size", "256", "128"}, {"steps", "32"}),
    BENCHMARK("nbody", WORKLOAD_NBODY, {"size", "2048", "1024"}, MATH),
    BENCHMARK("black-scholes", WORKLOAD_BLACK_SCHOLES, {"size", "1048576", "65536"}, MATH),
    BENCHMARK("pi", WORKLOAD_PI, {"size", "16384", "4096"}),
    BENCHMARK("matvec", WORKLOAD_MATVEC, {"size", "1024", "256", "100,1000,1024,4096"}, MATH),
    BENCHMARK("matmul-transposed", WORKLOAD_MATMUL_TRANSPOSED, {"size", "512", "128", "300,512"}, MATH),
    BENCHMARK("row-max", WORKLOAD_ROW_MAX, {"size", "1000", "256"}, MATH),
    BENCHMARK("nearest", WORKLOAD_NEAREST, {"size", "16384", "4096"}, MATH),
    BENCHMARK("transpose", WORKLOAD_TRANSPOSE, {"size", "1024", "256", "1000,1024,4096"}, MATH),
    BENCHMARK("softmax", WORKLOAD_SOFTMAX, {"size", "512", "128"}, MATH),
    BENCHMARK("convolution", WORKLOAD_CONVOLUTION, {"size", "512", "256"}, MATH),
    BENCHMARK("heat", WORKLOAD_HEAT, {"size", "512", "128"}, {"steps", "16"}, MATH),
    BENCHMARK("tone-curve", WORKLOAD_TONE_CURVE, {"size", "262144", "65536"}, MATH),
    BENCHMARK("search", WORKLOAD_SEARCH, {"size", "65536", "16384"}, MATH),
    BENCHMARK("collatz", WORKLOAD_COLLATZ, {"size", "16384", "4096"}, MATH),
    BENCHMARK("silu", WORKLOAD_SILU, {"size", "262144", "65536"}, MATH),
    BENCHMARK("cross-entropy", WORKLOAD_CROSS_ENTROPY, {"size", "262144", "65536"}, MATH),
    BENCHMARK("haversine", WORKLOAD_HAVERSINE, {"size", "262144", "65536"}, MATH),
    {0},
};
