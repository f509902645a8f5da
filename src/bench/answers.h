/* A case's right answers, and whether the outputs hold them. Wrong outputs give RIDGE_WRONG_ANSWER. */
#pragma once

#include "bench/case.h"

/* Works out the right answers for the present contents of one set of inputs. */
ridge_status answers_compute(ridge_case *self, int64_t set);

/* Judges every element. `poison` is the byte that an element which was never written still has. */
ridge_status answers_judge(ridge_case *self, case_variant *variant, int64_t set, uint8_t poison);

/* Judges a copy of some of one output's elements. A case with a `check` has no way to, and passes them. */
ridge_status answers_judge_part(ridge_case *self, int64_t set, output_part part, const void *elements);
