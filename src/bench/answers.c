/* A case gives its answers in one of three ways: a `reference` whose outputs are kept, a `reference_slice`
 * of whose output only a digest is kept, or a `check` that judges for itself.
 *
 * The precise reference can only widen a tolerance, and may be slow, so it runs when it is first needed. */
#include "bench/answers.h"

#include "bench/digest.h"
#include "bench/weakness.h"
#include "core/tensor.h"

#include <math.h>
#include <string.h>

/* Fits in L2, along with what it is compared with. */
enum { SLICE_BYTES = 128 << 10 };

/* ---- Slices ---- */

static int64_t slice_count(const ridge_case *self) {
    return divide_up(self->outputs[0].bytes, SLICE_BYTES);
}

static output_part slice_at(const ridge_case *self, int64_t slice) {
    int64_t per_slice = SLICE_BYTES / dtype_size(self->outputs[0].dtype);
    int64_t first = slice * per_slice;
    return (output_part){0, first, min_i64(per_slice, self->outputs[0].count - first)};
}

static ridge_status compute_slice(ridge_case *self, int64_t set, output_part part, void *elements) {
    ridge_call call = host_call(self, set);
    call.context = NULL;
    call.outputs = &elements;
    call.first = part.first;
    call.count = part.count;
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
    output_part part = slice_at(job->bench_case, slice);
    case_beat(job->bench_case, NULL);
    if (compute_slice(job->bench_case, job->set, part, elements) != RIDGE_OK) {
        atomic_store(&job->failed_slice, slice);
        return;
    }
    int64_t bytes = part.count * dtype_size(job->bench_case->outputs[0].dtype);
    atomic_fetch_add(&job->digest, digest_of(elements, slice * SLICE_BYTES, bytes));
}

static ridge_status digest_expected(ridge_case *self, int64_t set) {
    digest_job job = {self, set, 0, -1};
    TRY(parallel_for(&self->host->pool, slice_count(self), digest_expected_slice, &job));
    self->sets[set].digest = job.digest;
    return job.failed_slice < 0 ? RIDGE_OK
                                : fail(RIDGE_INVALID_ARGUMENT, "it failed on slice %lld", job.failed_slice);
}

/* ---- Kept answers ---- */

static ridge_status run_reference(ridge_case *self, int64_t set, ridge_callback reference, void **outputs) {
    for (int i = 0; i < self->output_count; i++) {
        const case_output *output = &self->outputs[i];
        if (outputs[i]) {
            memset(outputs[i], 0, (size_t)output->bytes);
        } else {
            outputs[i] = arena_allocate(&self->scope, output->bytes, 1);
            TRY(allocated(outputs[i]));
        }
        if (output->start) {
            memcpy(outputs[i], self->sets[set].host_inputs[output->start - self->inputs],
                   (size_t)output->bytes);
        }
    }
    ridge_call call = host_call(self, set);
    call.outputs = outputs;
    case_beat(self, NULL);
    set_message("it failed without a message");
    return reference(&call);
}

/* Short outputs share what is known of their sizes and errors among the sets. */
static void pool_short_answers(ridge_case *self, int output) {
    double size = 0, error = 0;
    for (const input_set *set = self->sets; set < self->sets + self->method.input_sets; set++) {
        size = fmax(size, set->answers ? set->answers[output].usual_size : 0);
        error = fmax(error, set->answers ? set->answers[output].usual_error : 0);
    }
    for (input_set *set = self->sets; set < self->sets + self->method.input_sets; set++) {
        if (set->answers) {
            set->answers[output].usual_size = size;
            set->answers[output].usual_error = error;
        }
    }
}

static void study_answers(ridge_case *self, input_set *set, bool with_precise) {
    const ridge_method *method = &self->method;
    for (int i = 0; i < self->output_count; i++) {
        const case_output *output = &self->outputs[i];
        ridge_dtype precision =
            method->precision || !method->precise_reference ? method->precision : output->dtype;
        set->answers[i] = answer_study((ridge_answer){.dtype = output->dtype,
                                                      .count = output->count,
                                                      .expected = set->expected[i],
                                                      .absolute_tolerance = method->absolute_tolerance,
                                                      .relative_tolerance = method->relative_tolerance,
                                                      .precise = with_precise ? set->precise[i] : NULL,
                                                      .precision = precision});
        if (answer_is_short(&set->answers[i].spec)) {
            pool_short_answers(self, i);
        }
    }
}

static ridge_status compute_expected(ridge_case *self, int64_t number) {
    input_set *set = &self->sets[number];
    if (!set->answers) {
        set->answers = arena_allocate(&self->scope, self->output_count, sizeof *set->answers);
        TRY(allocated(set->answers));
    }
    TRY(run_reference(self, number, self->method.reference, set->expected));
    set->awaits_precise = self->method.precise_reference && case_is_calibrated(self);
    study_answers(self, set, false);
    return RIDGE_OK;
}

ridge_status answers_compute(ridge_case *self, int64_t set) {
    if (!self->method.check) {
        TRY_IN(self->method.reference ? compute_expected(self, set) : digest_expected(self, set),
               "the reference");
    }
    return RIDGE_OK;
}

static ridge_status calibrate_set(ridge_case *self, int64_t number) {
    input_set *set = &self->sets[number];
    if (!set->awaits_precise) {
        return RIDGE_OK;
    }
    ridge_status status = run_reference(self, number, self->method.precise_reference, set->precise);
    if (status == RIDGE_UNAVAILABLE) {
        ridge_case_warn(self, "the tolerance could not be calibrated, so it is the least for the type: %s",
                        ridge_last_error());
    } else {
        TRY_IN(status, "the precise reference");
        study_answers(self, set, true);
    }
    set->awaits_precise = false;
    return RIDGE_OK;
}

static ridge_status calibrate(ridge_case *self, int64_t set, int output) {
    bool pools = answer_is_short(&self->sets[set].answers[output].spec);
    for (int64_t other = 0; other < self->method.input_sets; other++) {
        TRY(other == set || pools ? calibrate_set(self, other) : RIDGE_OK);
    }
    /* The wider tolerance may let a trivial answer in. */
    weakness_note(self);
    return RIDGE_OK;
}

/* ---- Judging ---- */

static ridge_status compare_part(ridge_case *self, int64_t set, output_part part, const void *actual,
                                 mismatch *found) {
    if (self->method.reference_slice) {
        _Alignas(CACHE_LINE) uint8_t expected[SLICE_BYTES];
        TRY(compute_slice(self, set, part, expected));
        /* The output as a whole is held to a digest of its bits. */
        answer right = {{.dtype = self->outputs[0].dtype, .count = part.count, .expected = expected}, true};
        answer_compare(&right, actual, 0, part.count, found);
        found->worst.index += part.first;
        return RIDGE_OK;
    }
    const input_set *from = &self->sets[set];
    answer_compare(&from->answers[part.output], actual, part.first, part.count, found);
    if (found->failed && from->awaits_precise) {
        TRY(calibrate(self, set, part.output));
        *found = (mismatch){0};
        answer_compare(&from->answers[part.output], actual, part.first, part.count, found);
    }
    return RIDGE_OK;
}

static ridge_status report(int output, const mismatch *found, int64_t count, bool never_written) {
    if (mismatch_report(found, count, never_written) != RIDGE_OK) {
        return ridge_fail(RIDGE_WRONG_ANSWER, "output %d, %s", output, ridge_last_error());
    }
    return RIDGE_OK;
}

ridge_status answers_judge_part(ridge_case *self, int64_t set, output_part part, const void *elements) {
    mismatch found = {0};
    TRY(self->method.check ? RIDGE_OK : compare_part(self, set, part, elements, &found));
    return report(part.output, &found, part.count, false);
}

static ridge_status report_output(ridge_case *self, case_variant *variant, int output, const mismatch *found,
                                  uint8_t poison) {
    const case_output *form = &self->outputs[output];
    variant->max_error = fmax(variant->max_error, found->max_error);
    if (!found->failed) {
        return RIDGE_OK;
    }
    uint8_t worst[sizeof(double)];
    int64_t size = dtype_size(form->dtype);
    TRY(ridge_download(self->context, worst,
                       (uint8_t *)self->device_outputs[output] + found->worst.index * size, size));
    variant->failed_tolerance = found->worst.allowed;
    return report(output, found, form->count, bytes_are_all(worst, size, poison));
}

static ridge_status judge_slices(ridge_case *self, case_variant *variant, int64_t set, uint8_t poison) {
    uint64_t digest = 0;
    TRY(digest_on_device(self->context, self->host, self->device_outputs[0], self->outputs[0].bytes,
                         &digest));
    if (digest == self->sets[set].digest) {
        return RIDGE_OK;
    }
    uint8_t *actual = arena_allocate(&self->scope, 1, SLICE_BYTES);
    TRY(allocated(actual));
    mismatch all = {0};
    for (int64_t slice = 0; slice < slice_count(self); slice++) {
        output_part part = slice_at(self, slice);
        mismatch found = {0};
        case_beat(self, NULL);
        TRY(ridge_download(self->context, actual, (uint8_t *)self->device_outputs[0] + slice * SLICE_BYTES,
                           part.count * dtype_size(self->outputs[0].dtype)));
        TRY(compare_part(self, set, part, actual, &found));
        all.worst = found.worst.excess > all.worst.excess ? found.worst : all.worst;
        all.failed += found.failed;
        all.max_error = fmax(all.max_error, found.max_error);
    }
    TRY(report_output(self, variant, 0, &all, poison));
    return fail(RIDGE_WRONG_ANSWER, "the output was still changing after the call had returned");
}

static ridge_status judge_by_check(ridge_case *self, case_variant *variant, int64_t set) {
    double error = NAN;
    ridge_call call = host_call(self, set);
    call.figures = &error;
    TRY_IN(self->method.check(&call), "the check");
    variant->max_error = fmax(variant->max_error, isnan(error) ? INFINITY : error);
    return error <= self->method.absolute_tolerance
               ? RIDGE_OK
               : fail(RIDGE_WRONG_ANSWER, "the error is %.3g, and %.3g is allowed", error,
                      self->method.absolute_tolerance);
}

ridge_status answers_judge(ridge_case *self, case_variant *variant, int64_t set, uint8_t poison) {
    if (self->method.reference_slice) {
        return judge_slices(self, variant, set, poison);
    }
    for (int i = 0; i < self->output_count && !device_is_host(self->context->device); i++) {
        TRY(ridge_download(self->context, self->host_outputs[i], self->device_outputs[i],
                           self->outputs[i].bytes));
    }
    if (self->method.check) {
        return judge_by_check(self, variant, set);
    }
    for (int i = 0; i < self->output_count; i++) {
        mismatch found = {0};
        TRY(compare_part(self, set, (output_part){i, 0, self->outputs[i].count}, self->host_outputs[i],
                         &found));
        TRY(report_output(self, variant, i, &found, poison));
    }
    return RIDGE_OK;
}
