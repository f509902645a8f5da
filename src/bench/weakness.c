#include "bench/weakness.h"

#include "core/tensor.h"

#include <math.h>

static double element_of(const answer *right, int64_t index) {
    return dtype_load(right->spec.dtype,
                      (const uint8_t *)right->spec.expected + index * dtype_size(right->spec.dtype));
}

static bool has_no_numbers(const answer *right) {
    int64_t index = 0;
    while (index < right->spec.count && !isfinite(element_of(right, index))) {
        index++;
    }
    return index == right->spec.count;
}

/* Halfway between the extremes of a sample, where a constant has its best chance. */
static double middle_of(const answer *right) {
    enum { SAMPLES = 4096 };
    double low = INFINITY, high = -INFINITY;
    for (int64_t i = 0; i < right->spec.count; i += divide_up(right->spec.count, SAMPLES)) {
        low = fmin(low, element_of(right, i));
        high = fmax(high, element_of(right, i));
    }
    return low / 2 + high / 2;
}

static bool constant_passes(const ridge_case *self, int output, double value) {
    bool passes = true;
    for (int64_t set = 0; set < self->method.input_sets && passes; set++) {
        passes = answer_accepts_constant(&self->sets[set].answers[output], value);
    }
    return passes;
}

static bool input_passes(const ridge_case *self, int output, int input) {
    bool passes = self->inputs[input].bytes == self->outputs[output].bytes;
    for (int64_t set = 0; set < self->method.input_sets && passes; set++) {
        passes = answer_accepts(&self->sets[set].answers[output], self->sets[set].host_inputs[input]);
    }
    return passes;
}

static bool one_answer_passes(const ridge_case *self) {
    bool passes = true;
    for (int64_t set = 1; set < self->method.input_sets; set++) {
        for (int output = 0; output < self->output_count && passes; output++) {
            passes = answer_accepts(&self->sets[set].answers[output], self->sets[0].expected[output]);
        }
    }
    return passes;
}

/* Warns of the output's weakness, and returns whether it has one. */
static bool note_output(ridge_case *self, int output) {
    const answer *first = &self->sets[0].answers[output];
    for (int64_t set = 0; set < self->method.input_sets; set++) {
        if (has_no_numbers(&self->sets[set].answers[output])) {
            ridge_case_warn(self, "the reference's output %d is all NaN or infinite, so it checks nothing",
                            output);
            return true;
        }
    }
    for (int64_t set = 0; set < self->method.input_sets; set++) {
        if (answer_is_imprecise(&self->sets[set].answers[output])) {
            ridge_case_warn(self,
                            "the reference's output %d is far from its precise one, so only gross "
                            "errors are caught",
                            output);
        }
    }
    if (!case_has_inputs(self)) {
        return false;
    }
    if (constant_passes(self, output, 0)) {
        ridge_case_warn(self, "zeros would pass as output %d", output);
        return true;
    }
    if (constant_passes(self, output, middle_of(first))) {
        ridge_case_warn(self, "the constant %.6g would pass as output %d", middle_of(first), output);
        return true;
    }
    for (int input = 0; input < self->input_count; input++) {
        if (input_passes(self, output, input)) {
            ridge_case_warn(self, "a copy of input %d would pass as output %d", input, output);
            return true;
        }
    }
    return false;
}

void weakness_note(ridge_case *self) {
    if (!self->method.reference) {
        return;
    }
    bool noted = false;
    for (int output = 0; output < self->output_count; output++) {
        noted |= self->outputs[output].count > 0 && note_output(self, output);
    }
    if (!noted && case_has_inputs(self) && one_answer_passes(self)) {
        ridge_case_warn(self,
                        "the inputs give equal results, so a variant that caches its answer would pass");
    }
}
