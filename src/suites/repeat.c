/* The repeat suite. docs/repeat.md describes its cases. */
#include "suites/device_memset.h"
#include "suites/suites.h"

#include "core/plugin.h"
#include "core/random.h"
#include "core/status.h"
#include "core/tensor.h"

#include <limits.h>
#include <ridge/repeat.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

enum { RANK = 3 };

typedef struct {
    ridge_dtype dtype; /* float32 or uint8. */
    int64_t shape[RANK], inner[RANK], outer[RANK];
    bool column_major;
} geometry;

typedef struct {
    geometry sizes;
    tensor source; /* Without data, which each input set has its own of. */
    int64_t source_bytes, output_bytes;
    bool allocates;
    bool uniform; /* All of the source's bytes are equal. */
} repeat_case;

/* One of Ridge's variants in one case. */
typedef struct {
    const repeat_case *spec;
    const char *name;
    bool checked; /* The next result is to be kept for the gate. */
    void *result;
} contender;

/* ---- Inputs and right answers ---- */

static uint8_t uniform_byte(int64_t set) {
    return (uint8_t)(0x3c + set);
}

static ridge_status fill_source(const ridge_call *call) {
    const repeat_case *spec = call->data;
    uint64_t state = call->seed;
    if (spec->uniform) {
        memset(call->inputs[0], uniform_byte(call->set), (size_t)spec->source_bytes);
        return RIDGE_OK;
    }
    for (int64_t i = 0; i < spec->source_bytes / spec->source.element_size; i++) {
        if (spec->sizes.dtype == RIDGE_FLOAT32) {
            ((float *)call->inputs[0])[i] = random_between(&state, -1, 1);
        } else {
            ((uint8_t *)call->inputs[0])[i] = (uint8_t)random_next(&state);
        }
    }
    return RIDGE_OK;
}

/* Writes from `element` to the end of its row, or `limit` elements, and returns how many. It divides once a
 * row and counts from there, since it has billions of elements to get through. */
static ALWAYS_INLINE int64_t write_row(const repeat_case *spec, const uint8_t *source, int64_t element,
                                       int64_t limit, uint8_t *output, size_t element_size) {
    const geometry *sizes = &spec->sizes;
    int64_t position[RANK];
    for (int axis = RANK - 1; axis >= 0; axis--) {
        int64_t extent = sizes->shape[axis] * sizes->inner[axis] * sizes->outer[axis];
        position[axis] = element % extent;
        element /= extent;
    }
    for (int axis = 0; axis < RANK - 1; axis++) {
        source += position[axis] / sizes->inner[axis] % sizes->shape[axis] * spec->source.strides[axis];
    }
    const int64_t size = sizes->shape[RANK - 1];
    const int64_t inner = sizes->inner[RANK - 1];
    const int64_t stride = spec->source.strides[RANK - 1];
    int64_t count = min_i64(size * inner * sizes->outer[RANK - 1] - position[RANK - 1], limit);
    int64_t column = position[RANK - 1] / inner % size;
    int64_t copy = position[RANK - 1] % inner;
    for (int64_t i = 0; i < count; i++) {
        memcpy(output + (size_t)i * element_size, source + column * stride, element_size);
        if (++copy == inner) {
            copy = 0;
            column = column + 1 < size ? column + 1 : 0;
        }
    }
    return count;
}

static ridge_status reference_slice(const ridge_call *call) {
    const repeat_case *spec = call->data;
    for (int64_t done = 0; done < call->count;) {
        uint8_t *output = (uint8_t *)call->outputs[0] + done * spec->source.element_size;
        done += spec->sizes.dtype == RIDGE_FLOAT32
                    ? write_row(spec, call->inputs[0], call->first + done, call->count - done, output, 4)
                    : write_row(spec, call->inputs[0], call->first + done, call->count - done, output, 1);
    }
    return RIDGE_OK;
}

/* ---- Ridge's variants ---- */

static ridge_repeat_problem problem_of(const repeat_case *spec) {
    ridge_repeat_problem problem = RIDGE_REPEAT_PROBLEM_INIT;
    problem.element_size = spec->source.element_size;
    problem.rank = problem.inner_rank = problem.outer_rank = RANK;
    problem.shape = spec->sizes.shape;
    problem.strides = spec->source.strides;
    problem.inner = spec->sizes.inner;
    problem.outer = spec->sizes.outer;
    return problem;
}

static ridge_status repeat_into(const ridge_call *call, void *output) {
    const contender *self = call->data;
    ridge_repeat_problem problem = problem_of(self->spec);
    problem.source = call->inputs[0];
    problem.output = output;
    problem.variant = self->name;
    return ridge_repeat(call->context, &problem);
}

static ridge_status run_given(const ridge_call *call) {
    return repeat_into(call, call->outputs[0]);
}

static ridge_status release_result(const ridge_call *call) {
    contender *self = call->data;
    ridge_release(call->context, self->result);
    self->result = NULL;
    return RIDGE_OK;
}

/* Releasing is timed too, as it is for the peers. */
static ridge_status run_allocating(const ridge_call *call) {
    contender *self = call->data;
    TRY(ridge_allocate(call->context, self->spec->output_bytes, &self->result));
    TRY(repeat_into(call, self->result));
    TRY(ridge_synchronize(call->context));
    return self->checked ? RIDGE_OK : release_result(call);
}

/* Memory that does not exist yet cannot be poisoned. Runs take the input sets in turn, so at worst it holds
 * the answer for the other one. */
static ridge_status keep_next_result(const ridge_call *call) {
    contender *self = call->data;
    self->checked = true;
    return RIDGE_OK;
}

static ridge_status fetch_result(const ridge_call *call) {
    contender *self = call->data;
    self->checked = false;
    /* With no axes, a repeat is a copy on the device. */
    ridge_repeat_problem copy = RIDGE_REPEAT_PROBLEM_INIT;
    copy.source = self->result;
    copy.element_size = self->spec->output_bytes;
    copy.output = call->outputs[0];
    TRY(ridge_repeat(call->context, &copy));
    TRY(ridge_synchronize(call->context));
    return release_result(call);
}

static ridge_status add_contender(ridge_case *bench_case, const repeat_case *spec, const char *name,
                                  bool on_request) {
    contender *self = ridge_case_allocate(bench_case, sizeof *self);
    TRY(allocated(self));
    *self = (contender){.spec = spec, .name = name};
    ridge_variant variant = RIDGE_VARIANT_INIT;
    variant.name = name;
    variant.data = self;
    variant.on_request = on_request;
    variant.run = run_given;
    if (spec->allocates) {
        variant.run = run_allocating;
        variant.poison = keep_next_result;
        variant.fetch = fetch_result;
        variant.release = release_result;
    }
    ridge_case_variant(bench_case, &variant);
    return RIDGE_OK;
}

static bool is_strategy(const char *name) {
    return strcmp(name, "source") == 0 || strcmp(name, "output") == 0 || strcmp(name, "broadcast") == 0;
}

/* The device's first variant always runs. Instruction sets and the reference run only as --baseline. */
static ridge_status add_contenders(ridge_case *bench_case, const repeat_case *spec) {
    const ridge_context *context = ridge_case_context(bench_case);
    for (int64_t index = 0; ridge_repeat_variant_name(context, index); index++) {
        const char *name = ridge_repeat_variant_name(context, index);
        TRY(add_contender(bench_case, spec, name, index > 0 && (spec->uniform || !is_strategy(name))));
    }
    return RIDGE_OK;
}

/* ---- Peers ---- */

static ridge_status run_memset(const ridge_call *call) {
    const repeat_case *spec = call->data;
    return device_memset(call->context, call->outputs[0], uniform_byte(call->set), spec->output_bytes);
}

static void add_memset(ridge_case *bench_case) {
    ridge_variant variant = RIDGE_VARIANT_INIT;
    variant.name = "memset";
    variant.run = run_memset;
    ridge_case_variant(bench_case, &variant);
}

static ridge_status lack_python(const ridge_call *call) {
    return fail(RIDGE_UNAVAILABLE, "this build has no Python with numpy and PyTorch; " PEERS_CURE);
}

static ridge_status add_library(ridge_case *bench_case, const repeat_case *spec, const char *library) {
    const geometry *sizes = &spec->sizes;
    char python[PATH_MAX], script[PATH_MAX], lists[3][RANK * 21];
    TRY(plugin_path("numpy-python", python, sizeof python));
    TRY(plugin_path("numpy-repeat.py", script, sizeof script));
    const int64_t *values[] = {sizes->shape, sizes->inner, sizes->outer};
    for (size_t i = 0; i < COUNT_OF(lists); i++) {
        snprintf(lists[i], sizeof lists[i], "%" PRId64 ",%" PRId64 ",%" PRId64, values[i][0], values[i][1],
                 values[i][2]);
    }
    const char *order = sizes->column_major ? "F" : "C";
    const char *destination = spec->allocates ? "allocated" : "given";
    const char *command[] = {python,      script,   library,  dtype_name(sizes->dtype),
                             order,       lists[0], lists[1], lists[2],
                             destination, NULL};
    ridge_variant variant = RIDGE_VARIANT_INIT;
    variant.name = library;
    variant.peer = true;
    if (access(python, X_OK) == 0) {
        variant.worker = command;
    } else {
        variant.prepare = variant.run = lack_python;
    }
    ridge_case_variant(bench_case, &variant);
    return RIDGE_OK;
}

/* ---- Cases ---- */

static bool runs_on(ridge_case *bench_case, const char *kind) {
    return strncmp(ridge_context_device(ridge_case_context(bench_case)), kind, strlen(kind)) == 0;
}

static ridge_status declare_case(ridge_case *bench_case, geometry sizes, bool allocates, bool uniform) {
    repeat_case *spec = ridge_case_allocate(bench_case, sizeof *spec);
    TRY(allocated(spec));
    *spec = (repeat_case){.sizes = sizes, .source.rank = RANK, .allocates = allocates, .uniform = uniform};
    memcpy(spec->source.shape, sizes.shape, sizeof sizes.shape);
    tensor_set_dtype(&spec->source, sizes.dtype);
    TRY(tensor_lay_out(&spec->source, sizes.column_major, &spec->source_bytes));
    ridge_repeat_problem problem = problem_of(spec);
    TRY(ridge_repeat_shape(&problem, NULL, NULL, &spec->output_bytes));
    ridge_case_input(bench_case, spec->source_bytes);
    ridge_case_output(bench_case, sizes.dtype, spec->output_bytes / spec->source.element_size);

    ridge_method method = RIDGE_METHOD_INIT;
    method.data = spec;
    method.baseline = uniform ? "memset" : "auto";
    method.fill = fill_source;
    method.reference_slice = reference_slice;
    ridge_case_method(bench_case, &method);

    ridge_work work = RIDGE_WORK_INIT;
    work.bytes = (double)spec->source_bytes + (double)spec->output_bytes;
    work.bytes_written = (double)spec->output_bytes;
    work.own_memory = allocates ? spec->output_bytes : 0;
    ridge_case_work(bench_case, &work);

    TRY(add_contenders(bench_case, spec));
    if (uniform) {
        add_memset(bench_case);
    } else if (runs_on(bench_case, "cpu")) {
        TRY(add_library(bench_case, spec, "numpy"));
        TRY(add_library(bench_case, spec, "pytorch"));
    }
    return RIDGE_OK;
}

static bool asks_to_allocate(ridge_case *bench_case) {
    return ridge_case_choice(bench_case, "output", "given,allocated") == 1;
}

/* A cube of floats with one count that is not 1. */
static geometry cube(ridge_case *bench_case, bool inner, int axis) {
    int64_t size = ridge_case_integer(bench_case, "size", 1, 1 << 16);
    geometry sizes = {RIDGE_FLOAT32, {size, size, size}, {1, 1, 1}, {1, 1, 1}};
    (inner ? sizes.inner : sizes.outer)[axis] = ridge_case_integer(bench_case, "count", 1, INT32_MAX);
    return sizes;
}

static geometry classic_cube(ridge_case *bench_case) {
    return cube(bench_case, ridge_case_choice(bench_case, "repeat", "inner,outer") == 0,
                ridge_case_choice(bench_case, "axis", "row,col") == 0 ? RANK - 1 : 0);
}

static ridge_status declare_classic(ridge_case *bench_case) {
    return declare_case(bench_case, classic_cube(bench_case), asks_to_allocate(bench_case), false);
}

static ridge_status declare_few(ridge_case *bench_case) {
    return declare_case(bench_case, cube(bench_case, true, RANK - 1), asks_to_allocate(bench_case), false);
}

/* A memset repeats correctly only if the source's bytes are all equal, so here they are, and it passes the
 * same gate as everything else. Ridge's kernels never look at values, and do the same work as ever.
 * Only GPUs have these cases: a CPU's memset uses one thread, and is no measure of its limit. */
static ridge_status declare_uniform(ridge_case *bench_case) {
    bool on_gpu = runs_on(bench_case, "cuda") || runs_on(bench_case, "hip") || runs_on(bench_case, "opencl");
    return on_gpu ? declare_case(bench_case, classic_cube(bench_case), false, true) : RIDGE_OK;
}

#define SHAPE_NAMES "pixels,heads,narrow,both,transposed,crowded"

static ridge_status declare_shape(ridge_case *bench_case) {
    static const geometry shapes[] = {
        {RIDGE_UINT8, {2160, 3840, 3}, {2, 2, 1}, {1, 1, 1}},         /* A 4K picture at twice the size. */
        {RIDGE_FLOAT32, {8, 8192, 128}, {4, 1, 1}, {1, 1, 1}},        /* Keys in grouped-query attention. */
        {RIDGE_FLOAT32, {1, 1000003, 3}, {1, 3, 1}, {1, 1, 3}},       /* Rows far shorter than a line. */
        {RIDGE_FLOAT32, {61, 127, 251}, {2, 1, 3}, {1, 3, 2}},        /* Nothing is aligned. */
        {RIDGE_FLOAT32, {1, 2000, 2000}, {1, 2, 2}, {2, 1, 1}, true}, /* In Fortran order. */
        {RIDGE_FLOAT32, {1, 4096, 4096}, {1, 1, 2}, {1, 1, 1}, true} /* With strides that crowd the caches. */
    };
    return declare_case(bench_case, shapes[ridge_case_choice(bench_case, "shape", SHAPE_NAMES)],
                        asks_to_allocate(bench_case), false);
}

static const ridge_axis classic_axes[] = {{"repeat", "inner,outer"},
                                          {"axis", "row,col", "row"},
                                          {"size", "128", NULL, "256"},
                                          {"count", "64", NULL, "64,128,256"},
                                          {"output", "given,allocated", "given"},
                                          {"threads", "1,all", "all", "all"},
                                          {0}};

static const ridge_axis few_axes[] = {{"size", "256"},
                                      {"count", "2,3,4", "3"},
                                      {"output", "given,allocated", "given"},
                                      {"threads", "1,all", "all"},
                                      {0}};

static const ridge_axis uniform_axes[] = {{"repeat", "inner,outer"},
                                          {"axis", "row,col", "row"},
                                          {"size", "128", NULL, "256"},
                                          {"count", "64", NULL, "64,128,256"},
                                          {0}};

static const ridge_axis shape_axes[] = {
    {"shape", SHAPE_NAMES, "pixels"}, {"output", "given", NULL, "given,allocated"}, {0}};

const ridge_benchmark repeat_suite[] = {RIDGE_BENCHMARK("repeat", "classic", classic_axes, declare_classic),
                                        RIDGE_BENCHMARK("repeat", "few", few_axes, declare_few),
                                        RIDGE_BENCHMARK("repeat", "shapes", shape_axes, declare_shape),
                                        RIDGE_BENCHMARK("repeat", "uniform", uniform_axes, declare_uniform),
                                        {0}};
