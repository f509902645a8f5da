/* A linear layer with random weights, and what a call of it must give. */
#pragma once

#include "core/memory.h"

#include <ridge/linear.h>

typedef struct {
    arena scope;
    ridge_linear_options options;
    ridge_linear_problem problem;
} linear_trial;

/* The storages and the types of arithmetic that go together. */
enum { LINEAR_KINDS = 7 };

/* Float32 on both sides, a bias, and no activation. Rows and groups of weights differ in magnitude. x ends at
 * a page that cannot be read. */
void linear_trial_make(linear_trial *trial, int kind, int64_t m, int64_t n, int64_t k, uint64_t seed);
/* Everything is drawn: the shape, up to `side`, the types, the strides, the group and the activation. */
void linear_trial_draw(linear_trial *trial, int kind, int64_t side, uint64_t seed);

ridge_linear_layer *linear_trial_layer(linear_trial *trial, ridge_context *context, const char *variant);
/* Calls the layer, and holds each element of y to a float64 product with the layer's own weights. */
void linear_trial_check(linear_trial *trial, ridge_context *context, const ridge_linear_layer *layer);

/* The second half of that, for a y that is there already. */
void linear_trial_check_y(linear_trial *trial, const ridge_linear_layer *layer);

int64_t linear_trial_y_bytes(const linear_trial *trial);
