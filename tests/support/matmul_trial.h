/* A product and its right answer, from a loop of the tests' own. Inputs are whole numbers, whose sums are
 * exact in any order, so results must match to the bit; those of float64 are too large for float32. Each
 * array ends at an unreadable page, and the gaps between its rows hold NaN. */
#pragma once

#include "core/memory.h"
#include "ops/matmul/product.h"

typedef struct {
    void *data;
    int64_t count, bytes;
    ridge_dtype dtype;
} fenced;

double element_at(const fenced *array, int64_t index);
void set_element(const fenced *array, int64_t index, double value);

typedef struct {
    ridge_matmul_problem problem;
    arena scope;
    fenced a, b, c;
    fenced before, expected; /* Like C. */
} trial;

/* Of float32. In `transposes`, 2 is for A and 1 for B. */
ridge_matmul_problem dense_problem(int64_t m, int64_t n, int64_t k, int transposes);
/* Of either type. */
ridge_matmul_problem random_problem(uint64_t *seed, int64_t limit);

/* Only with whole numbers does it know what to expect. Whatever the type, it takes `alpha` and `beta`. */
trial start_trial(ridge_matmul_problem problem, bool whole_numbers, uint64_t *seed);
void end_trial(trial *self);
/* Into `expected`. */
void multiply_plainly(trial *self);
void reset_result(trial *self);
/* Also puts C back as it was. */
void expect_result(trial *self, const char *where, const char *how);
/* Those that support the type, with a packed B too. */
void try_every_variant(ridge_context *context, trial *self);
