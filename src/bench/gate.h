/* The gate: no variant is timed unless its answers are right, and no time is kept unless they stay right.
 * A variant that fails here is retired, as wrong or as an error. */
#pragma once

#include "bench/case.h"

/* Works out the right answers. */
ridge_status gate_prepare(ridge_case *self);

typedef enum { BEFORE_TIMING, AFTER_TIMING } gate_pass;

/* For each set of inputs: poisons the outputs and their guards, runs the variant, and checks. */
void gate_variant(ridge_case *self, case_variant *variant, gate_pass pass);

/* Restores the guards, so that the next variant is not blamed for one that another broke. */
void gate_reset(ridge_case *self);

/* Around each timing. Where it is too cheap to disturb the timing, these poison the outputs and check what
 * the last call left in them. Elsewhere only the guards are checked. */
ridge_status gate_before_timing(ridge_case *self, const case_variant *variant);
void gate_after_timing(ridge_case *self, case_variant *variant);
