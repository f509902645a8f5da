/* A product and its right answer, from a loop of the tests' own. Inputs are small whole numbers, whose sums
 * are exact in any order, so results must match to the bit. Each array ends at an unreadable page, and the
 * gaps between its rows hold NaN. */
#pragma once

#include "core/memory.h"

#include <ridge/matmul.h>

typedef struct {
    float *data;
    int64_t count;
} fenced;

typedef struct {
    ridge_matmul_problem problem;
    arena scope;
    fenced a, b, c;
    float *before, *expected;
} trial;

/* In `transposes`, 2 is for A and 1 for B. */
ridge_matmul_problem dense_problem(int64_t m, int64_t n, int64_t k, int transposes);
ridge_matmul_problem random_problem(uint64_t *seed, int64_t limit);

/* Only with whole numbers does it know what to expect. */
trial start_trial(ridge_matmul_problem problem, bool whole_numbers, uint64_t *seed);
void end_trial(trial *self);
void multiply_plainly(const ridge_matmul_problem *p, float *results);
void reset_result(trial *self);
/* Also puts C back as it was. */
void expect_result(trial *self, const char *where, const char *how);
/* With a packed B too. */
void try_every_variant(ridge_context *context, trial *self);
