#include "bench/gate.h"

#include "bench/buffers.h"
#include "bench/digest.h"
#include "core/tensor.h"

#include <math.h>
#include <string.h>

/* 0xff makes every float a NaN. The second pass uses another byte, so that no right answer can equal both. */
static const uint8_t poison_bytes[] = {[BEFORE_TIMING] = 0xff, [AFTER_TIMING] = 0x7b};

enum {
    GUARD_BYTE = 0xa5,
    /* Fits in L2, along with what it is compared with. */
    SLICE_BYTES = 128 << 10,
    CHEAP_CHECK_BYTES = 4 << 20
};

/* A run of one output's elements. */
typedef struct {
    int output;
    int64_t first, count;
    const uint8_t *actual, *expected;
} comparison;

static int64_t slice_count(const ridge_case *self) {
    return divide_up(self->outputs[0].bytes, SLICE_BYTES);
}

static ridge_status compute_slice(ridge_case *self, int64_t set, int64_t slice, void *elements,
                                  comparison *range) {
    int64_t per_slice = SLICE_BYTES / dtype_size(self->outputs[0].dtype);
    ridge_call call = host_call(self, set);
    call.context = NULL;
    call.outputs = &elements;
    call.first = slice * per_slice;
    call.count = min_i64(per_slice, self->outputs[0].count - call.first);
    *range = (comparison){.first = call.first, .count = call.count, .expected = elements};
    return self->method.reference_slice(&call);
}

typedef struct {
    ridge_case *bench_case;
    int64_t set;
    _Atomic uint64_t digest;
    atomic_llong failed_slice;
} digest_job;

static void digest_expected_slice(void *argument, int64_t slice) {
    digest_job *job = argument;
    _Alignas(CACHE_LINE) uint8_t elements[SLICE_BYTES];
    comparison range;
    case_beat(job->bench_case, NULL);
    if (compute_slice(job->bench_case, job->set, slice, elements, &range) != RIDGE_OK) {
        atomic_store(&job->failed_slice, slice);
        return;
    }
    int64_t bytes = range.count * dtype_size(job->bench_case->outputs[0].dtype);
    atomic_fetch_add(&job->digest, digest_of(elements, slice * SLICE_BYTES, bytes));
}

static ridge_status digest_expected(ridge_case *self, int64_t set) {
    digest_job job = {self, set, 0, -1};
    TRY(parallel_for(&self->host->pool, slice_count(self), digest_expected_slice, &job));
    self->expected_digests[set] = job.digest;
    return job.failed_slice < 0 ? RIDGE_OK
                                : fail(RIDGE_INVALID_ARGUMENT, "it failed on slice %lld", job.failed_slice);
}

static ridge_status compute_expected(ridge_case *self, int64_t set) {
    for (int i = 0; i < self->output_count; i++) {
        self->expected[set][i] = arena_allocate(&self->scope, self->outputs[i].bytes, 1);
        TRY(allocated(self->expected[set][i]));
        const case_input *start = self->outputs[i].start;
        if (start) {
            memcpy(self->expected[set][i], self->host_inputs[set][start - self->inputs],
                   (size_t)start->bytes);
        }
    }
    ridge_call call = host_call(self, set);
    call.outputs = self->expected[set];
    return self->method.reference(&call);
}

ridge_status gate_prepare(ridge_case *self) {
    for (int64_t set = 0; set < self->method.input_sets && !self->method.check; set++) {
        case_beat(self, NULL);
        set_message("it failed without a message");
        TRY_IN(self->method.reference ? compute_expected(self, set) : digest_expected(self, set),
               "the reference");
    }
    return RIDGE_OK;
}

static bool is_all(const uint8_t *bytes, int64_t count, uint8_t value) {
    return bytes[0] == value && memcmp(bytes, bytes + 1, (size_t)count - 1) == 0;
}

static double element_error(ridge_dtype dtype, double actual, double expected) {
    if (isnan(actual) || isnan(expected)) {
        return isnan(actual) && isnan(expected) ? 0 : INFINITY;
    }
    /* The bytes differ, and a double may be too coarse to show that of two integers. */
    double error = actual == expected ? 0 : fabs(actual - expected);
    return dtype_is_float(dtype) ? error : fmax(error, 1);
}

/* Returns whether all the elements pass, and describes the first that does not. */
static bool compare(const ridge_case *self, case_variant *variant, comparison range, uint8_t poison) {
    ridge_dtype dtype = self->outputs[range.output].dtype;
    int64_t size = dtype_size(dtype);
    if (memcmp(range.actual, range.expected, (size_t)(range.count * size)) == 0) {
        return true;
    }
    bool passed = true;
    for (int64_t i = 0; i < range.count; i++) {
        const uint8_t *element = range.actual + i * size;
        if (memcmp(element, range.expected + i * size, (size_t)size) == 0) {
            continue;
        }
        double actual = dtype_load(dtype, element);
        double expected = dtype_load(dtype, range.expected + i * size);
        double error = element_error(dtype, actual, expected);
        double allowed = self->method.absolute_tolerance +
                         (isfinite(expected) ? self->method.relative_tolerance * fabs(expected) : 0);
        /* The bits of a sliced output are held to a digest, so even an equal value must not differ there. */
        bool fails = error > allowed || self->method.reference_slice;
        variant->max_error = fmax(variant->max_error, error);
        if (passed && fails && is_all(element, size, poison)) {
            set_message("output %d, element %" PRId64 " was never written", range.output, range.first + i);
        } else if (passed && fails) {
            set_message("output %d, element %" PRId64 " is %.9g, not %.9g", range.output, range.first + i,
                        actual, expected);
        }
        passed &= !fails;
    }
    return passed;
}

static ridge_status find_wrong_slice(ridge_case *self, case_variant *variant, int64_t set, uint8_t poison) {
    uint8_t *actual = arena_allocate(&self->scope, 2, SLICE_BYTES);
    TRY(allocated(actual));
    for (int64_t slice = 0; slice < slice_count(self); slice++) {
        comparison range;
        case_beat(self, NULL);
        TRY(compute_slice(self, set, slice, actual + SLICE_BYTES, &range));
        TRY(ridge_download(self->context, actual, (uint8_t *)self->device_outputs[0] + slice * SLICE_BYTES,
                           range.count * dtype_size(self->outputs[0].dtype)));
        range.actual = actual;
        if (!compare(self, variant, range, poison)) {
            return RIDGE_OK;
        }
    }
    set_message("the output's digest is wrong, and the output changed while the place was being found");
    return RIDGE_OK;
}

static ridge_status judge_by_check(ridge_case *self, case_variant *variant, int64_t set, bool *right) {
    double error = NAN;
    ridge_call call = host_call(self, set);
    call.figures = &error;
    case_beat(self, NULL);
    TRY_IN(self->method.check(&call), "the check");
    *right = error <= self->method.absolute_tolerance;
    variant->max_error = fmax(variant->max_error, isnan(error) ? INFINITY : error);
    set_message("the error is %.3g, and %.3g is allowed", error, self->method.absolute_tolerance);
    return RIDGE_OK;
}

/* Where the outputs are not right, the message says why. */
static ridge_status judge_outputs(ridge_case *self, case_variant *variant, int64_t set, uint8_t poison,
                                  bool *right) {
    if (self->method.reference_slice) {
        uint64_t digest = 0;
        TRY(digest_on_device(self->context, self->host, self->device_outputs[0], self->outputs[0].bytes,
                             &digest));
        *right = digest == self->expected_digests[set];
        return *right ? RIDGE_OK : find_wrong_slice(self, variant, set, poison);
    }
    for (int i = 0; i < self->output_count && !device_is_host(self->context->device); i++) {
        TRY(ridge_download(self->context, self->host_outputs[i], self->device_outputs[i],
                           self->outputs[i].bytes));
    }
    if (self->method.check) {
        return judge_by_check(self, variant, set, right);
    }
    for (int i = 0; i < self->output_count && *right; i++) {
        comparison range = {i, 0, self->outputs[i].count, self->host_outputs[i], self->expected[set][i]};
        *right = compare(self, variant, range, poison);
    }
    return RIDGE_OK;
}

static ridge_status judge_guards(ridge_case *self, bool *right) {
    for (int i = 0; i < self->output_count && *right; i++) {
        const uint8_t *output = self->device_outputs[i];
        uint8_t before[GUARD_BYTES], after[GUARD_BYTES];
        TRY(ridge_download(self->context, before, output - GUARD_BYTES, GUARD_BYTES));
        TRY(ridge_download(self->context, after, output + self->outputs[i].bytes, GUARD_BYTES));
        bool start_is_whole = is_all(before, GUARD_BYTES, GUARD_BYTE);
        *right = start_is_whole && is_all(after, GUARD_BYTES, GUARD_BYTE);
        if (!*right) {
            set_message("it wrote %s of output %d", start_is_whole ? "past the end" : "before the start", i);
        }
    }
    return RIDGE_OK;
}

static ridge_status judge(ridge_case *self, case_variant *variant, int64_t set, uint8_t poison,
                          const char *when) {
    bool right = true;
    TRY(judge_guards(self, &right));
    TRY(right ? judge_outputs(self, variant, set, poison, &right) : RIDGE_OK);
    if (!right) {
        prefix_message("%s, on input set %" PRId64, when, set);
        retire_variant(variant, ROW_WRONG);
    }
    return RIDGE_OK;
}

static ridge_status poison_outputs(ridge_case *self, uint8_t poison) {
    device *target = self->context->device;
    for (int i = 0; i < self->output_count; i++) {
        uint8_t *output = self->device_outputs[i];
        TRY(target->backend->fill(target, output - GUARD_BYTES, GUARD_BYTE, GUARD_BYTES));
        TRY(target->backend->fill(target, output + self->outputs[i].bytes, GUARD_BYTE, GUARD_BYTES));
        TRY(self->outputs[i].bytes ? target->backend->fill(target, output, poison, self->outputs[i].bytes)
                                   : RIDGE_OK);
    }
    return target->backend->synchronize(target);
}

static ridge_status run_checked(ridge_case *self, case_variant *variant, int64_t set, gate_pass pass) {
    device *target = self->context->device;
    const ridge_variant *spec = &variant->spec;
    ridge_call call = variant_call(self, variant, set);
    case_beat(self, NULL);
    TRY(poison_outputs(self, poison_bytes[pass]));
    TRY(buffers_restore(self, set));
    TRY(target->backend->synchronize(target));
    case_beat(self, variant);
    set_message("it failed without a message");
    TRY(spec->poison ? spec->poison(&call) : RIDGE_OK);
    TRY(spec->run(&call));
    TRY(spec->fetch ? spec->fetch(&call) : RIDGE_OK);
    /* The whole device, in case the variant used a stream of its own. */
    TRY(target->backend->synchronize(target));
    TRY(ridge_synchronize(variant->context));
    case_beat(self, NULL);
    return judge(self, variant, set, poison_bytes[pass],
                 pass == BEFORE_TIMING ? "before timing" : "after timing");
}

static void judge_inputs(ridge_case *self, case_variant *variant) {
    int changed = -1;
    ridge_status status = buffers_mend_inputs(self, &changed);
    if (variant->status != ROW_ERROR && changed >= 0) {
        set_message("it changed input %d, which is read-only", changed);
        retire_variant(variant, ROW_WRONG);
    } else if (variant->status == ROW_OK) {
        variant_survives(variant, status);
    }
}

void gate_variant(ridge_case *self, case_variant *variant, gate_pass pass) {
    if (variant->status != ROW_OK) {
        return;
    }
    for (int64_t set = 0; set < self->method.input_sets && variant->status == ROW_OK; set++) {
        variant_survives(variant, run_checked(self, variant, set, pass));
    }
    if (pass == BEFORE_TIMING) {
        judge_inputs(self, variant);
    }
}

void gate_reset(ridge_case *self) {
    /* A device that fails here fails the next variant too, which reports it. */
    poison_outputs(self, poison_bytes[BEFORE_TIMING]);
}

static bool is_cheap_to_check(const ridge_case *self, const case_variant *variant) {
    int64_t bytes = 0;
    for (int i = 0; i < self->output_count; i++) {
        bytes += self->outputs[i].bytes;
    }
    return self->method.reference && !variant->spec.fetch && bytes <= CHEAP_CHECK_BYTES &&
           device_is_host(self->context->device);
}

/* Without this, a variant that did nothing would pass on the answer that the one before it left. */
ridge_status gate_before_timing(ridge_case *self, const case_variant *variant) {
    return is_cheap_to_check(self, variant) ? poison_outputs(self, poison_bytes[BEFORE_TIMING]) : RIDGE_OK;
}

void gate_after_timing(ridge_case *self, case_variant *variant) {
    bool right = true;
    case_beat(self, NULL);
    if (is_cheap_to_check(self, variant)) {
        variant_survives(
            variant, judge(self, variant, self->last_set, poison_bytes[BEFORE_TIMING], "while being timed"));
    } else if (variant_survives(variant, judge_guards(self, &right)) && !right) {
        prefix_message("while being timed");
        retire_variant(variant, ROW_WRONG);
    }
}
