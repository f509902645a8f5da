/* Making matrix products and judging them (matmul_trial.h). A *trial* is a problem with its arrays and its
 * right answer. A *fenced* array ends at a page that cannot be read. */
#include "support/matmul_trial.h"
#include "support/bag_trial.h"
#include "support/testing.h"

#include "core/random.h"

#include <math.h>

double element_at(const fenced *array, int64_t index) {
    return array->dtype == RIDGE_FLOAT64 ? ((double *)array->data)[index] : ((float *)array->data)[index];
}

void set_element(const fenced *array, int64_t index, double value) {
    if (array->dtype == RIDGE_FLOAT64) {
        ((double *)array->data)[index] = value;
    } else {
        ((float *)array->data)[index] = (float)value;
    }
}

static fenced make_matrices(trial *self, stored_matrices stored, bool whole_numbers, uint64_t *seed) {
    const ridge_dtype dtype = self->problem.dtype;
    const int64_t bytes = span_of(stored) * dtype_size(dtype), largest = dtype == RIDGE_FLOAT64 ? 1 << 15 : 4;
    fenced array = {allocate_beside_guard(&self->scope, bytes, true), span_of(stored), bytes, dtype};
    memset(array.data, 0xff, (size_t)bytes);
    for (int64_t row = 0; row < stored.count * stored.rows && array.count; row++) {
        int64_t start = row / stored.rows * stored.stride + row % stored.rows * stored.leading;
        for (int64_t column = 0; column < stored.columns; column++) {
            set_element(&array, start + column,
                        whole_numbers ? (double)(random_below(seed, 2 * largest + 1) - largest)
                                      : random_between(seed, -1, 1) / 3.0);
        }
    }
    return array;
}

void multiply_plainly(trial *self) {
    const ridge_matmul_problem *p = &self->problem;
    const int64_t a_step = p->transpose_a ? p->lda : 1, b_step = p->transpose_b ? 1 : p->ldb;
    for (int64_t element = 0; element < p->batch_count * p->m * p->n; element++) {
        int64_t batch = element / p->n / p->m, i = element / p->n % p->m, j = element % p->n;
        int64_t a = batch * p->stride_a + (p->transpose_a ? i : i * p->lda);
        int64_t b = batch * p->stride_b + (p->transpose_b ? j * p->ldb : j);
        int64_t c = batch * p->stride_c + i * p->ldc + j;
        double sum = 0;
        for (int64_t step = 0; step < p->k && p->alpha != 0; step++) {
            sum += element_at(&self->a, a + step * a_step) * element_at(&self->b, b + step * b_step);
        }
        set_element(&self->expected, c,
                    p->alpha * sum + (p->beta == 0 ? 0 : p->beta * element_at(&self->before, c)));
    }
}

static fenced copy_of(trial *self, fenced array) {
    void *copy = arena_allocate(&self->scope, array.bytes + 1, 1);
    assert_non_null(copy);
    array.data = memcpy(copy, array.data, (size_t)array.bytes);
    return array;
}

static void point_at_arrays(trial *self) {
    ridge_matmul_problem *problem = &self->problem;
    if (problem->dtype == RIDGE_FLOAT64) {
        problem->f64.a = self->a.data;
        problem->f64.b = self->b.data;
        problem->f64.c = self->c.data;
        problem->f64.alpha = problem->alpha;
        problem->f64.beta = problem->beta;
    } else {
        problem->a = self->a.data;
        problem->b = self->b.data;
        problem->c = self->c.data;
    }
}

trial start_trial(ridge_matmul_problem problem, bool whole_numbers, uint64_t *seed) {
    const matmul_product product = product_of(&problem, problem.dtype);
    trial self = {problem};
    self.a = make_matrices(&self, stored_a(&product), whole_numbers, seed);
    self.b = make_matrices(&self, stored_b(&product), whole_numbers, seed);
    self.c = make_matrices(&self, stored_c(&product), whole_numbers, seed);
    /* What must not be read is NaN. */
    memset(self.a.data, 0xff, problem.alpha == 0 ? (size_t)self.a.bytes : 0);
    memset(self.c.data, 0xff, problem.beta == 0 ? (size_t)self.c.bytes : 0);
    point_at_arrays(&self);
    self.before = copy_of(&self, self.c);
    self.expected = copy_of(&self, self.c);
    if (whole_numbers) {
        multiply_plainly(&self);
    }
    return self;
}

void end_trial(trial *self) {
    arena_release(&self->scope);
}

void reset_result(trial *self) {
    memcpy(self->c.data, self->before.data, (size_t)self->c.bytes);
}

void expect_result(trial *self, const char *where, const char *how) {
    const ridge_matmul_problem *p = &self->problem;
    for (int64_t i = 0; i < self->c.count; i++) {
        double actual = element_at(&self->c, i), expected = element_at(&self->expected, i);
        if (actual != expected && !(isnan(actual) && isnan(expected))) {
            fail_msg("%s, %s, %s%s: %" PRId64 " of %" PRId64 "x%" PRId64 "x%" PRId64
                     ", transposes %d%d, alpha %g, beta %g: c[%" PRId64 "] is %g, not %g",
                     where, dtype_name(p->dtype), p->variant, how, p->batch_count, p->m, p->n, p->k,
                     p->transpose_a, p->transpose_b, p->alpha, p->beta, i, actual, expected);
        }
    }
    reset_result(self);
}

ridge_matmul_problem dense_problem(int64_t m, int64_t n, int64_t k, int transposes) {
    ridge_matmul_problem problem = RIDGE_MATMUL_PROBLEM_INIT;
    problem.m = m;
    problem.n = n;
    problem.k = k;
    problem.transpose_a = transposes & 2;
    problem.transpose_b = transposes & 1;
    problem.lda = problem.transpose_a ? m : k;
    problem.ldb = problem.transpose_b ? k : n;
    problem.ldc = n;
    return problem;
}

static int64_t random_side(uint64_t *seed, int64_t limit) {
    int64_t near_a_tile = (INT64_C(8) << random_below(seed, 5)) + random_below(seed, 3) - 1;
    const int64_t sides[] = {1, 1 + random_below(seed, 9), near_a_tile, 1 + random_below(seed, 70),
                             random_below(seed, limit)};
    return min_i64(limit, sides[random_below(seed, COUNT_OF(sides))]);
}

static int64_t random_gap(uint64_t *seed) {
    return random_below(seed, 2) ? 0 : random_below(seed, 20);
}

ridge_matmul_problem random_problem(uint64_t *seed, int64_t limit) {
    static const float alphas[] = {1, 1, 1, 1, -1, 0.5F, 3, 0}, betas[] = {0, 0, 1, -0.5F};
    int64_t m = random_side(seed, limit), n = random_side(seed, limit), k = random_side(seed, limit);
    ridge_matmul_problem problem = dense_problem(m, n, k, (int)random_below(seed, 4));
    problem.dtype = random_below(seed, 2) ? RIDGE_FLOAT64 : RIDGE_FLOAT32;
    problem.alpha = alphas[random_below(seed, COUNT_OF(alphas))];
    problem.beta = betas[random_below(seed, COUNT_OF(betas))];
    problem.lda += random_gap(seed);
    problem.ldb += random_gap(seed);
    problem.ldc += random_gap(seed);
    if (random_below(seed, 3) == 0) {
        problem.batch_count = random_below(seed, m * n * k < 1000 ? 40 : 5);
        problem.stride_a =
            random_below(seed, 4) ? (problem.transpose_a ? k : m) * problem.lda + random_gap(seed) : 0;
        problem.stride_b =
            random_below(seed, 2) ? (problem.transpose_b ? n : k) * problem.ldb + random_gap(seed) : 0;
        problem.stride_c = m * problem.ldc + random_gap(seed);
        if (random_below(seed, 4) == 0 && problem.batch_count > 0) {
            problem.stride_c = problem.ldc; /* Side by side. */
            problem.ldc *= problem.batch_count;
        }
    }
    return problem;
}

void try_every_variant(ridge_context *context, trial *self) {
    const char *where = ridge_context_device(context);
    for (int i = 0; (self->problem.variant = ridge_matmul_variant_name(context, i)); i++) {
        if (!ridge_matmul_supports(context, self->problem.variant, self->problem.dtype)) {
            assert_fails(ridge_matmul(context, &self->problem), RIDGE_UNAVAILABLE, "float64");
            continue;
        }
        assert_ok(ridge_matmul(context, &self->problem));
        expect_result(self, where, "");
        if (self->problem.stride_b == 0 && self->problem.batch_count > 0) {
            ridge_matmul_problem with_packed = self->problem;
            ridge_matmul_packed *packed = NULL;
            assert_ok(ridge_matmul_pack(context, &self->problem, &packed));
            with_packed.packed_b = packed;
            with_packed.b = NULL;
            with_packed.f64.b = NULL;
            with_packed.variant = NULL;
            assert_ok(ridge_matmul(context, &with_packed));
            ridge_matmul_packed_destroy(packed);
            expect_result(self, where, ", packed");
        }
    }
}
