/* The shapes and inputs of matrix products, and how their results are judged. */
#pragma once

#include <ridge/bench.h>
#include <ridge/matmul.h>

enum { INPUT_A, INPUT_B };
enum { MAX_SIDE = 1 << 26 };

/* MxNxK, or one number for all three. */
ridge_status parse_shape(const char *shape, int64_t sides[3]);

/* `shape` is one dense product. It must last as long as the case. */
ridge_method matmul_method_for(ridge_matmul_problem *shape, bool is_layer);

/* A `check` for a dense product, and its tolerance. B and C have the shape's type. */
ridge_status check_projection(const ridge_call *call, const ridge_matmul_problem *shape,
                              ridge_dtype dtype_of_a);
double projection_tolerance(const ridge_matmul_problem *shape);

/* The problem's dtype says which of each pair of pointers is read. */
static inline ridge_matmul_problem *point_at_buffers(ridge_matmul_problem *problem, const ridge_call *call) {
    problem->a = call->inputs[INPUT_A];
    problem->b = call->inputs[INPUT_B];
    problem->c = call->outputs[0];
    problem->f64.a = call->inputs[INPUT_A];
    problem->f64.b = call->inputs[INPUT_B];
    problem->f64.c = call->outputs[0];
    return problem;
}

static inline ridge_matmul_problem matmul_of_call(const ridge_matmul_problem *shape, const ridge_call *call) {
    ridge_matmul_problem problem = *shape;
    return *point_at_buffers(&problem, call);
}

static inline double matmul_products(const ridge_matmul_problem *shape) {
    return (double)shape->m * (double)shape->n * (double)shape->k;
}
