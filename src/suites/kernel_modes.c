#include "suites/kernel_modes.h"

#include "compiler/kernel.h"
#include "core/memory.h"
#include "core/status.h"

#include <string.h>

typedef struct {
    const kernel_case *spec;
    const char *variant;
    ridge_kernel *kernel;
    void *between_steps;
} mode;

/* The call points into `inputs`. */
static ridge_kernel_call call_with(const kernel_case *spec, void *const *arrays,
                                   ridge_kernel_value inputs[MAX_INPUTS]) {
    ridge_kernel_call call = spec->call;
    for (int64_t i = 0; i < call.argument_count + call.constant_count; i++) {
        inputs[i] = spec->inputs[i];
        inputs[i].data = inputs[i].rank > 0 ? *arrays++ : NULL;
    }
    call.arguments = inputs;
    call.constants = inputs + call.argument_count;
    return call;
}

static ridge_status run_kernel_case(const kernel_case *spec, ridge_kernel *kernel, const char *variant,
                                    ridge_context *context, void *const *arrays, void *const *results) {
    ridge_kernel_value inputs[MAX_INPUTS];
    ridge_kernel_call call = call_with(spec, arrays, inputs);
    call.variant = variant;
    return ridge_kernel_run(context, kernel, &call, results, spec->result_count);
}

static kernel_work count_one_step(const kernel_case *spec, void *const *arrays) {
    ridge_kernel_value inputs[MAX_INPUTS];
    const ridge_kernel_call call = call_with(spec, arrays, inputs);
    ridge_kernel *kernel = NULL;
    kernel_work work = {0};
    const bool is_counted = ridge_kernel_create(spec->source, &spec->options, &kernel) == RIDGE_OK &&
                            kernel_count_work(kernel, &call, &work) == RIDGE_OK;
    ridge_kernel_destroy(kernel);
    return is_counted ? work : (kernel_work){0};
}

void state_kernel_work(ridge_case *bench_case, const kernel_case *kernel, void *const *arrays) {
    const kernel_work step = arrays ? count_one_step(kernel, arrays) : (kernel_work){0};
    const int64_t *output = kernel->call.output, between_steps = kernel->steps > 1 ? kernel->step_bytes : 0;
    const double steps = (double)kernel->steps;
    ridge_case_work(
        bench_case,
        RIDGE_WORK(.bytes = steps * (step.bytes_read + step.bytes_written),
                   .bytes_written = steps * step.bytes_written, .flops = steps * step.operations,
                   .items = steps * (double)(output[0] * max_i64(output[1], 1) * max_i64(output[2], 1)),
                   .item_name = "cell", .own_memory = between_steps, .working_set = 2 * between_steps,
                   .is_estimate = true));
}

static ridge_status prepare(const ridge_call *call) {
    mode *self = call->data;
    TRY(ridge_kernel_create(self->spec->source, &self->spec->options, &self->kernel));
    return self->spec->steps > 1 ? ridge_allocate(call->context, self->spec->step_bytes, &self->between_steps)
                                 : RIDGE_OK;
}

/* The first call, which compiles, is the check, and is not timed. */
static ridge_status run(const ridge_call *call) {
    const mode *self = call->data;
    void *const *arrays = call->inputs;
    for (int64_t left = self->spec->steps; left > 0; left--) {
        void *const *results = left % 2 ? call->outputs : &self->between_steps;
        TRY(run_kernel_case(self->spec, self->kernel, self->variant, call->context, arrays, results));
        arrays = results;
    }
    return RIDGE_OK;
}

static ridge_status release(const ridge_call *call) {
    const mode *self = call->data;
    ridge_kernel_destroy(self->kernel);
    ridge_release(call->context, self->between_steps);
    return RIDGE_OK;
}

static ridge_status add_mode(ridge_case *bench_case, mode state, const char *name, int32_t threads) {
    mode *kept = ridge_case_allocate(bench_case, sizeof *kept);
    TRY(allocated(kept));
    *kept = state;
    ridge_case_variant(bench_case, RIDGE_VARIANT(.name = name, .prepare = prepare, .run = run,
                                                 .release = release, .data = kept, .threads = threads));
    return RIDGE_OK;
}

static bool has_variant(const ridge_context *context, const char *name) {
    int64_t index = 0;
    while (ridge_kernel_variant_name(context, index) &&
           strcmp(ridge_kernel_variant_name(context, index), name) != 0) {
        index++;
    }
    return ridge_kernel_variant_name(context, index);
}

ridge_status add_kernel_modes(ridge_case *bench_case, const kernel_case *kernel, const char **baseline) {
    const ridge_context *context = ridge_case_context(bench_case);
    const char *best = ridge_kernel_variant_name(context, 0);
    *baseline = NULL;
    if (!best) {
        return fail(RIDGE_UNAVAILABLE, "kernels do not run on %s", ridge_context_device(context));
    }
    if (!has_variant(context, "scalar")) {
        return add_mode(bench_case, (mode){kernel, best}, best, 0);
    }
    *baseline = "scalar";
    TRY(add_mode(bench_case, (mode){kernel, "scalar"}, "scalar", 1));
    TRY(add_mode(bench_case, (mode){kernel, has_variant(context, "simd") ? "simd" : best}, "simd", 1));
    TRY(add_mode(bench_case, (mode){kernel, best}, "simd-threads", 0));
    if (has_variant(context, "avx512")) {
        TRY(add_mode(bench_case, (mode){kernel, "avx2"}, "avx2", 1));
        TRY(add_mode(bench_case, (mode){kernel, "avx2"}, "avx2-threads", 0));
    }
    return RIDGE_OK;
}
