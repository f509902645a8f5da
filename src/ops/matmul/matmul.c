/* The entry point: checks a problem, and hands it to a variant. */
#include "ops/matmul/problem.h"
#include "ops/matmul/tiny.h"

#include "core/status.h"
#include "device/staging.h"

#include <string.h>

/* Far more than any memory holds, and small enough that offsets in bytes, padded, cannot overflow. */
static const int64_t max_floats = INT64_C(1) << 54;

static bool span_fits(stored_matrices stored) {
    int64_t rows = 0, batch = 0;
    return checked_multiply(stored.rows, stored.leading, &rows) && rows <= max_floats &&
           checked_multiply(stored.count - 1, stored.stride, &batch) && batch <= max_floats;
}

/* `name` is 'a', 'b' or 'c'. Fills in `*leading`. */
static ridge_status check_stored(char name, const float *data, stored_matrices stored, int64_t *leading) {
    stored.leading = stored.leading ? stored.leading : stored.columns;
    *leading = stored.leading;
    if (stored.leading < stored.columns) {
        return fail(RIDGE_INVALID_ARGUMENT, "ld%c is %" PRId64 ", less than the %" PRId64 " floats of a row",
                    name, stored.leading, stored.columns);
    }
    if (stored.stride < 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "stride_%c is %" PRId64 "; it cannot be negative", name,
                    stored.stride);
    }
    if (is_empty(stored)) {
        return RIDGE_OK;
    }
    if (!span_fits(stored)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "%c is too large: %" PRId64 " rows %" PRId64 " floats apart, in a batch of %" PRId64
                    " that are %" PRId64 " apart",
                    name, stored.rows, stored.leading, stored.count, stored.stride);
    }
    return data ? RIDGE_OK : fail(RIDGE_INVALID_ARGUMENT, "%c is NULL", name);
}

ridge_status matmul_check_b(ridge_matmul_problem *problem) {
    TRY(require_count(problem->n, "n"));
    TRY(require_count(problem->k, "k"));
    return check_stored('b', problem->b, stored_b(problem), &problem->ldb);
}

static ridge_status check_packed(const ridge_context *context, ridge_matmul_problem *problem) {
    const ridge_matmul_packed *packed = problem->packed_b;
    if (packed->k != problem->k || packed->n != problem->n) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "packed_b is %" PRId64 " x %" PRId64 ", but k is %" PRId64 " and n is %" PRId64,
                    packed->k, packed->n, problem->k, problem->n);
    }
    if (context->device->memory_domain != packed->device->memory_domain) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "packed_b was made by a context on %s, and this context on %s cannot reach it",
                    packed->device->info.name, context->device->info.name);
    }
    const char *packed_for = packed->variant->header.name;
    if (problem->variant && strcmp(problem->variant, packed_for) != 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "packed_b was packed for the variant '%s', not '%s'", packed_for,
                    problem->variant);
    }
    problem->variant = packed_for;
    problem->b = packed->data;
    problem->ldb = packed->ldb;
    problem->transpose_b = packed->transposed;
    problem->stride_b = 0;
    return RIDGE_OK;
}

/* Results may follow one another, or lie side by side within the rows, as attention heads do. */
static ridge_status check_results_are_apart(const ridge_matmul_problem *problem) {
    stored_matrices c = stored_c(problem);
    if (c.count <= 1 || is_empty(c)) {
        return RIDGE_OK;
    }
    int64_t one = (c.rows - 1) * c.leading + c.columns;
    bool side_by_side = c.stride >= c.columns && (c.count - 1) * c.stride + c.columns <= c.leading;
    if (c.stride < one && !side_by_side) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "stride_c is %" PRId64 ", so the results would overlap: each spans %" PRId64 " floats",
                    c.stride, one);
    }
    return RIDGE_OK;
}

static ridge_status check_problem(const ridge_context *context, ridge_matmul_problem *problem) {
    TRY(require_count(problem->m, "m"));
    TRY(require_count(problem->batch_count, "batch_count"));
    TRY(problem->packed_b ? check_packed(context, problem) : matmul_check_b(problem));
    TRY(check_stored('a', problem->a, stored_a(problem), &problem->lda));
    TRY(check_stored('c', problem->c, stored_c(problem), &problem->ldc));
    TRY(check_results_are_apart(problem));
    if (problem->k == 0 || problem->alpha == 0) {
        problem->k = problem->stride_a = problem->stride_b = 0;
        problem->alpha = 0;
        problem->a = problem->b = problem->c;
    } else if ((problem->c == problem->a || problem->c == problem->b) && !is_empty(stored_c(problem))) {
        return fail(RIDGE_INVALID_ARGUMENT, "c is the same array as %c; a product cannot be made in place",
                    problem->c == problem->a ? 'a' : 'b');
    }
    return RIDGE_OK;
}

static ridge_status multiply_on_gpu(staging *stage, const matmul_variant *variant,
                                    ridge_matmul_problem *problem) {
    TRY(check_cancelled(&stage->context->pool));
    stored_matrices c = stored_c(problem);
    bool has_gaps = span_of(c) > c.count * c.rows * c.columns;
    TRY(stage_output(stage, (void **)&problem->c, bytes_of(c), has_gaps || problem->beta != 0));
    if (problem->k == 0) {
        problem->a = problem->b = problem->c;
    } else {
        TRY(stage_input(stage, (const void **)&problem->a, bytes_of(stored_a(problem))));
        TRY(problem->packed_b ? RIDGE_OK
                              : stage_input(stage, (const void **)&problem->b, bytes_of(stored_b(problem))));
    }
    problem->packed_b = NULL;
    return variant->multiply(stage->context, problem);
}

static ridge_status stage_and_multiply(ridge_context *context, const matmul_variant *variant,
                                       ridge_matmul_problem *problem) {
    staging stage = {context};
    return staging_finish(&stage, multiply_on_gpu(&stage, variant, problem));
}

static ridge_status multiply(ridge_context *context, ridge_matmul_problem *problem) {
    TRY(check_problem(context, problem));
    const matmul_variant *variant = variant_choose(&matmul_variants, context_kind(context), problem->variant);
    if (!variant) {
        return RIDGE_UNAVAILABLE;
    }
    if (is_empty(stored_c(problem))) {
        return RIDGE_OK;
    }
    if (!device_is_host(context->device)) {
        return stage_and_multiply(context, variant, problem);
    }
    if (problem->packed_b && !problem->packed_b->in_panels) {
        problem->packed_b = NULL;
    }
    return variant->kernels ? matmul_on_cpu(context, variant->kernels, problem)
                            : variant->multiply(context, problem);
}

static __attribute__((noinline)) ridge_status multiply_a_copy(ridge_context *context,
                                                              const ridge_matmul_problem *problem) {
    ridge_matmul_problem copy = RIDGE_MATMUL_PROBLEM_INIT;
    TRY(adopt_struct(&copy, sizeof copy, problem, "problem"));
    ridge_context local;
    context = context_or_local(context, &local);
    ridge_status status = multiply(context, &copy);
    context_finish_local(context, &local);
    return status;
}

/* NULL if the variant has none. The last choice is remembered, since making it takes a tenth as long as a
 * tiny product. */
static const matmul_kernels *kernels_named(const char *name) {
    static const matmul_variant *_Atomic best, *_Atomic last_named;
    const matmul_variant *_Atomic *remembered = name ? &last_named : &best;
    const matmul_variant *variant = *remembered;
    if (!variant || (name && name != variant->header.name)) {
        const matmul_variant *chosen = variant_choose(&matmul_variants, DEVICE_CPU, name);
        if (chosen != variant) {
            *remembered = variant = chosen;
        }
    }
    return variant ? variant->kernels : NULL;
}

ridge_status ridge_matmul(ridge_context *context, const ridge_matmul_problem *problem) {
    const bool may_start = !context || (context_kind(context) == DEVICE_CPU && !context->pool.cancelled);
    const bool tiny = may_start && problem && problem->struct_size == sizeof *problem && is_tiny(problem);
    const matmul_kernels *kernels = tiny ? kernels_named(problem->variant) : NULL;
    if (__builtin_expect(!kernels, 0)) {
        return multiply_a_copy(context, problem);
    }
    multiply_tiny(kernels, problem);
    return RIDGE_OK;
}

ridge_status ridge_matmul_flat(bool transpose_a, bool transpose_b, int64_t m, int64_t n, int64_t k,
                               float alpha, const float *a, int64_t lda, const float *b, int64_t ldb,
                               float beta, float *c, int64_t ldc) {
    ridge_matmul_problem problem = RIDGE_MATMUL_PROBLEM_INIT;
    problem.m = m;
    problem.n = n;
    problem.k = k;
    problem.a = a;
    problem.b = b;
    problem.c = c;
    problem.lda = lda;
    problem.ldb = ldb;
    problem.ldc = ldc;
    problem.transpose_a = transpose_a;
    problem.transpose_b = transpose_b;
    problem.alpha = alpha;
    problem.beta = beta;
    return ridge_matmul(NULL, &problem);
}
