/* The ridge_case_ functions, with which a benchmark declares a case, and the arguments of its callbacks.
 * Those functions return no status. The first that fails is kept as the case's *mistake*, and is reported
 * once `declare` has returned. */
#include "bench/case.h"

#include "bench/worker.h"
#include "core/json.h"
#include "core/tensor.h"
#include "core/text.h"

#include <stdarg.h>
#include <stdio.h>
#include <string.h>

ridge_status ridge_fail(ridge_status status, const char *format, ...) {
    char text[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    return fail(status, "%s", text);
}

/* Keeps the first mistake, and returns whether `status` is fine. */
static bool note(ridge_case *self, ridge_status status) {
    if (status != RIDGE_OK && self->mistake == RIDGE_OK) {
        self->mistake = status;
        snprintf(self->mistake_message, sizeof self->mistake_message, "%s", ridge_last_error());
    }
    return status == RIDGE_OK;
}

void ridge_case_warn(ridge_case *bench_case, const char *format, ...) {
    char text[MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(text, sizeof text, format, arguments);
    va_end(arguments);
    for (size_t i = 0; i < json_array_size(bench_case->warnings); i++) {
        if (strcmp(json_string_value(json_array_get(bench_case->warnings, i)), text) == 0) {
            return;
        }
    }
    json_push(bench_case->warnings, json_any_text(text));
}

const char *ridge_case_text(ridge_case *bench_case, const char *axis) {
    if (!json_object_get(bench_case->params, axis)) {
        note(bench_case, fail(RIDGE_INVALID_ARGUMENT, "there is no axis '%s'", axis));
    }
    return json_text_at(bench_case->params, axis);
}

int64_t ridge_case_integer(ridge_case *bench_case, const char *axis, int64_t low, int64_t high) {
    int64_t value = 0;
    return note(bench_case, parse_integer(ridge_case_text(bench_case, axis), axis, low, high, &value)) ? value
                                                                                                       : low;
}

int32_t ridge_case_choice(ridge_case *bench_case, const char *axis, const char *choices) {
    int position = 0;
    return note(bench_case, parse_choice(ridge_case_text(bench_case, axis), axis, choices, &position))
               ? position
               : 0;
}

void *ridge_case_data(ridge_case *bench_case) {
    return bench_case->data;
}

ridge_context *ridge_case_context(ridge_case *bench_case) {
    return bench_case->context;
}

void *ridge_case_allocate(ridge_case *bench_case, int64_t bytes) {
    void *block = arena_allocate(&bench_case->scope, bytes, 1);
    note(bench_case, allocated(block));
    return block;
}

static ridge_status check_room(int count, int limit, const char *what) {
    return count < limit ? RIDGE_OK
                         : fail(RIDGE_INVALID_ARGUMENT, "a case can have at most %d %s", limit, what);
}

static void add_input(ridge_case *self, case_input input) {
    if (note(self, check_room(self->input_count, MAX_BUFFERS, "inputs")) &&
        note(self, require_count(input.bytes, "an input's size"))) {
        self->inputs[self->input_count++] = input;
    }
}

void ridge_case_input(ridge_case *bench_case, int64_t bytes) {
    add_input(bench_case, (case_input){bytes});
}

void ridge_case_constant(ridge_case *bench_case, int64_t bytes) {
    add_input(bench_case, (case_input){bytes, .constant = true});
}

void ridge_case_random_input(ridge_case *bench_case, ridge_dtype dtype, int64_t count) {
    int64_t bytes = 0;
    if ((dtype != RIDGE_FLOAT32 && dtype != RIDGE_FLOAT64) ||
        !checked_multiply(count, dtype_size(dtype), &bytes)) {
        note(bench_case, fail(RIDGE_INVALID_ARGUMENT, "a random input cannot be %" PRId64 " elements of %s",
                              count, dtype_name(dtype)));
    } else {
        add_input(bench_case, (case_input){bytes, .random_dtype = dtype});
    }
}

void ridge_case_output(ridge_case *bench_case, ridge_dtype dtype, int64_t count) {
    int64_t bytes = 0;
    if (!dtype_is_public(dtype) || count < 0 || !checked_multiply(count, dtype_size(dtype), &bytes)) {
        note(bench_case, fail(RIDGE_INVALID_ARGUMENT, "an output cannot be %" PRId64 " elements of %s", count,
                              dtype_name(dtype)));
    } else if (note(bench_case, check_room(bench_case->output_count, MAX_BUFFERS, "outputs"))) {
        bench_case->outputs[bench_case->output_count++] = (case_output){dtype, count, bytes};
    }
}

void ridge_case_in_place(ridge_case *bench_case, ridge_dtype dtype, int64_t count) {
    ridge_case_output(bench_case, dtype, count);
    if (bench_case->mistake == RIDGE_OK) {
        case_output *output = &bench_case->outputs[bench_case->output_count - 1];
        output->start = &bench_case->inputs[bench_case->input_count];
        add_input(bench_case, (case_input){output->bytes});
        bench_case->in_place = true;
    }
}

void ridge_case_method(ridge_case *bench_case, const ridge_method *method) {
    note(bench_case, adopt_struct(&bench_case->method, sizeof bench_case->method, method, "method"));
    if (bench_case->method.input_sets == 0) {
        bench_case->method.input_sets = 2;
    }
}

static ridge_status check_share(double share, const char *name, double bytes) {
    TRY(require_amount(share, name));
    return share <= bytes ? RIDGE_OK
                          : fail(RIDGE_INVALID_ARGUMENT, "%s is %g, and is a part of bytes, which is %g",
                                 name, share, bytes);
}

static ridge_status check_work(const ridge_work *work) {
    TRY(require_amount(work->bytes, "bytes"));
    TRY(check_share(work->bytes_written, "bytes_written", work->bytes));
    TRY(check_share(work->random_bytes, "random_bytes", work->bytes));
    TRY(require_amount(work->random_piece, "random_piece"));
    TRY(require_amount(work->line_bytes, "line_bytes"));
    TRY(require_amount(work->flops, "flops"));
    TRY(require_amount(work->items, "items"));
    TRY(require_count(work->own_memory, "own_memory"));
    return require_count(work->working_set, "working_set");
}

void ridge_case_work(ridge_case *bench_case, const ridge_work *work) {
    if (note(bench_case, adopt_struct(&bench_case->work, sizeof bench_case->work, work, "work"))) {
        note(bench_case, check_work(&bench_case->work));
    }
}

static ridge_status add_variant(ridge_case *self, const ridge_variant *given) {
    ridge_variant spec = RIDGE_VARIANT_INIT;
    TRY(check_room(self->variant_count, MAX_VARIANTS, "variants"));
    TRY(adopt_struct(&spec, sizeof spec, given, "variant"));
    TRY(require(spec.name, "a variant's name"));
    TRY(json_require_utf8(spec.name, "a variant's name"));
    if (!spec.name[0]) {
        return fail(RIDGE_INVALID_ARGUMENT, "a variant's name must not be empty");
    }
    if (!spec.run == !spec.worker) {
        return fail(RIDGE_INVALID_ARGUMENT, "variant '%s' needs either `run` or `worker`", spec.name);
    }
    if (spec.chunk_count < 0 || (spec.chunk_count > 0 && !(spec.self_timed && spec.chunk_bytes))) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "variant '%s' has chunks, so it must be self-timed and have chunk_bytes", spec.name);
    }
    for (int i = 0; i < self->variant_count; i++) {
        if (strcmp(self->variants[i].spec.name, spec.name) == 0) {
            return fail(RIDGE_INVALID_ARGUMENT, "two variants are called '%s'", spec.name);
        }
    }
    spec.name = arena_format(&self->scope, "%s", spec.name);
    TRY(allocated(spec.name));
    TRY(spec.worker ? worker_adapt(&self->scope, &spec) : RIDGE_OK);
    self->variants[self->variant_count++] = (case_variant){.spec = spec};
    return RIDGE_OK;
}

void ridge_case_variant(ridge_case *bench_case, const ridge_variant *variant) {
    note(bench_case, add_variant(bench_case, variant));
}

static ridge_status check_method(const ridge_case *self) {
    const ridge_method *method = &self->method;
    if (!!method->reference + !!method->reference_slice + !!method->check != 1) {
        return fail(RIDGE_INVALID_ARGUMENT, "a case needs one of reference, reference_slice and check: "
                                            "nothing is timed unchecked");
    }
    TRY(check_tolerances(method->absolute_tolerance, method->relative_tolerance, method->precision));
    if ((method->precise_reference || method->precision) && !method->reference) {
        return fail(RIDGE_INVALID_ARGUMENT, "a calibrated tolerance needs `reference`");
    }
    if (method->input_sets < 2 || method->input_sets > MAX_INPUT_SETS) {
        return fail(RIDGE_INVALID_ARGUMENT, "input_sets is %" PRId64 "; it must be from 2 to %d",
                    method->input_sets, MAX_INPUT_SETS);
    }
    if (self->output_count == 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "a case needs an output to check");
    }
    if (method->reference_slice &&
        (self->output_count != 1 || method->absolute_tolerance != 0 || method->relative_tolerance != 0)) {
        return fail(RIDGE_INVALID_ARGUMENT, "reference_slice is for one output, with no tolerance");
    }
    for (int i = 0; i < self->variant_count && self->in_place; i++) {
        if (method->reference_slice || self->variants[i].spec.self_timed) {
            return fail(RIDGE_INVALID_ARGUMENT, "a case that works in place cannot have reference_slice, "
                                                "workers or self-timed variants");
        }
    }
    return RIDGE_OK;
}

ridge_status case_mistake(const ridge_case *self) {
    return self->mistake == RIDGE_OK ? RIDGE_OK : fail(self->mistake, "%s", self->mistake_message);
}

ridge_status case_declare(ridge_case *self, const ridge_benchmark *benchmark) {
    self->method = (ridge_method)RIDGE_METHOD_INIT;
    self->work = (ridge_work)RIDGE_WORK_INIT;
    self->data = benchmark->data;
    self->warnings = arena_json(&self->scope, json_array());
    TRY(allocated(self->warnings));
    set_message("it failed without a message");
    ridge_status status = benchmark->declare(self);
    TRY(case_mistake(self));
    TRY(status);
    return self->variant_count ? check_method(self) : RIDGE_OK;
}

ridge_call host_call(ridge_case *self, int64_t set) {
    return (ridge_call){.bench_case = self,
                        .context = self->host,
                        .data = self->method.data,
                        .set = set,
                        .inputs = self->sets[set].host_inputs,
                        .outputs = self->host_outputs,
                        .count = self->outputs[0].count};
}

ridge_call variant_call(ridge_case *self, const case_variant *variant, int64_t set) {
    return (ridge_call){.bench_case = self,
                        .context = variant->context,
                        .data = variant->spec.data ? variant->spec.data : self->method.data,
                        .set = set,
                        .inputs = self->sets[set].device_inputs,
                        .outputs = self->device_outputs,
                        .count = self->outputs[0].count,
                        .repeats = 1,
                        .figures = variant->figures};
}

void retire_variant(case_variant *variant, row_status status) {
    variant->status = status;
    snprintf(variant->reason, sizeof variant->reason, "%s", ridge_last_error());
}

bool variant_survives(case_variant *variant, ridge_status status) {
    if (status != RIDGE_OK) {
        retire_variant(variant, status == RIDGE_WRONG_ANSWER ? ROW_WRONG : ROW_ERROR);
        variant->cancelled = status == RIDGE_CANCELLED;
    }
    return variant->status == ROW_OK;
}

bool case_is_cancelled(const ridge_case *self) {
    bool cancelled = self->cancelled;
    for (int i = 0; i < self->variant_count; i++) {
        cancelled |= self->variants[i].cancelled;
    }
    return cancelled && !self->supervised;
}
