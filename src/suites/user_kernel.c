#include "suites/user_kernel.h"

#include "core/status.h"

#include <math.h>
#include <string.h>

static int64_t bytes_of(const ridge_kernel_value *array) {
    int64_t bytes = dtype_size(array->dtype);
    for (int axis = 0; axis < array->rank; axis++) {
        bytes *= array->shape[axis];
    }
    return bytes;
}

static int64_t input_count(const user_kernel *self) {
    return self->spec.call.argument_count + self->spec.call.constant_count;
}

/* Every set is the user's own data, which may be the only kind that the kernel can take. */
static ridge_status fill(const ridge_call *call) {
    const user_kernel *self = call->data;
    void *const *next = call->inputs;
    for (const ridge_kernel_value *input = self->spec.inputs; input < self->spec.inputs + input_count(self);
         input++) {
        if (input->rank > 0) {
            memcpy(*next++, input->data, (size_t)bytes_of(input));
        }
    }
    if (call->set == 0) {
        state_kernel_work(call->bench_case, &self->spec, call->inputs);
    }
    return RIDGE_OK;
}

static double largest_error(const tensor *result, const uint8_t *actual, const uint8_t *expected) {
    int64_t count = tensor_count(result);
    double mean = 0;
    double largest = 0;
    for (int64_t i = 0; i < count; i++) {
        double magnitude = fabs(dtype_load(result->dtype, expected + i * result->element_size));
        mean += isfinite(magnitude) ? magnitude / (double)count : 0;
    }
    for (int64_t i = 0; i < count; i++) {
        double a = dtype_load(result->dtype, actual + i * result->element_size);
        double b = dtype_load(result->dtype, expected + i * result->element_size);
        double error = a == b || (isnan(a) && isnan(b)) ? 0 : fabs(a - b) / (fabs(b) + mean);
        largest = isnan(error) ? INFINITY : fmax(largest, error);
    }
    return largest;
}

static ridge_status interpret_once(user_kernel *self) {
    ridge_context_options options = RIDGE_CONTEXT_OPTIONS_INIT;
    ridge_context *context = NULL;
    options.device = "reference";
    for (int64_t i = 0; i < self->spec.result_count; i++) {
        self->expected[i] =
            arena_allocate(self->scope, tensor_count(&self->results[i]), self->results[i].element_size);
        TRY(allocated(self->expected[i]));
    }
    TRY(ridge_context_create(&options, &context));
    ridge_status status =
        ridge_kernel_run(context, self->kernel, self->call, self->expected, self->spec.result_count);
    ridge_context_destroy(context);
    self->has_expected = status == RIDGE_OK;
    return status;
}

static ridge_status check(const ridge_call *call) {
    user_kernel *self = call->data;
    TRY(self->has_expected ? RIDGE_OK : interpret_once(self));
    call->figures[0] = 0;
    for (int64_t i = 0; i < self->spec.result_count; i++) {
        call->figures[0] =
            fmax(call->figures[0], largest_error(&self->results[i], call->outputs[i], self->expected[i]));
    }
    return RIDGE_OK;
}

static ridge_status declare(ridge_case *bench_case) {
    user_kernel *self = ridge_case_data(bench_case);
    for (int64_t i = 0; i < input_count(self); i++) {
        if (self->spec.inputs[i].rank > 0) {
            ridge_case_input(bench_case, max_i64(bytes_of(&self->spec.inputs[i]), 1));
        }
    }
    for (const tensor *result = self->results; result < self->results + self->spec.result_count; result++) {
        ridge_case_output(bench_case, result->dtype, tensor_count(result));
    }
    const char *baseline = NULL;
    TRY(add_kernel_modes(bench_case, &self->spec, &baseline));
    ridge_case_method(bench_case, RIDGE_METHOD(.data = self, .absolute_tolerance = self->tolerance,
                                               .baseline = baseline, .fill = fill, .check = check));
    return RIDGE_OK;
}

ridge_benchmark user_kernel_benchmark(user_kernel *self, const char *name) {
    ridge_benchmark benchmark = RIDGE_BENCHMARK("kernels", name, NULL, declare);
    benchmark.data = self;
    return benchmark;
}
