/* Windows: a few short runs of each output's elements. They are copied the moment that a call returns, which
 * catches work that finishes later, and they cost too little to disturb a timing, however large the output.
 */
#pragma once

#include "bench/case.h"

/* One window is at the end of each output, and the seed places the others. */
ridge_status windows_choose(ridge_case *self, uint64_t seed);

ridge_status windows_poison(ridge_case *self, uint8_t poison);
ridge_status windows_copy(ridge_case *self);

/* These two functions look at the copies, not at the outputs. */
ridge_status windows_judge(ridge_case *self, int64_t set);
uint64_t windows_digest(const ridge_case *self);
