/* The entry point: checks a product, and hands it to a variant. */
#include "ops/matmul/tiny.h"

#include "core/status.h"
#include "device/staging.h"

#include <assert.h>
#include <stddef.h>

/* Far more than any memory holds, and small enough that offsets in bytes, padded, cannot overflow. */
static const int64_t max_elements = INT64_C(1) << 54;

static bool span_fits(stored_matrices stored) {
    int64_t rows = 0, batch = 0;
    return checked_multiply(stored.rows, stored.leading, &rows) && rows <= max_elements &&
           checked_multiply(stored.count - 1, stored.stride, &batch) && batch <= max_elements;
}

/* `name` is 'a', 'b' or 'c'. Fills in `*leading`. */
static ridge_status check_stored(char name, const void *data, stored_matrices stored, int64_t *leading) {
    stored.leading = stored.leading ? stored.leading : stored.columns;
    *leading = stored.leading;
    if (stored.leading < stored.columns) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "ld%c is %" PRId64 ", less than the %" PRId64 " elements of a row", name, stored.leading,
                    stored.columns);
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
                    "%c is too large: %" PRId64 " rows %" PRId64 " elements apart, in a batch of %" PRId64
                    " that are %" PRId64 " apart",
                    name, stored.rows, stored.leading, stored.count, stored.stride);
    }
    return data ? RIDGE_OK : fail(RIDGE_INVALID_ARGUMENT, "%c is NULL", name);
}

ridge_status matmul_check_b(matmul_product *product) {
    if (product->dtype != RIDGE_FLOAT32 && product->dtype != RIDGE_FLOAT64) {
        return fail(RIDGE_INVALID_ARGUMENT, "dtype is %s; it must be float32 or float64",
                    dtype_name(product->dtype));
    }
    TRY(require_count(product->n, "n"));
    TRY(require_count(product->k, "k"));
    return check_stored('b', product->b, stored_b(product), &product->ldb);
}

static ridge_status check_packed(const ridge_context *context, matmul_product *product) {
    const ridge_matmul_packed *packed = product->packed_b;
    if (packed->k != product->k || packed->n != product->n) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "packed_b is %" PRId64 " x %" PRId64 ", but k is %" PRId64 " and n is %" PRId64,
                    packed->k, packed->n, product->k, product->n);
    }
    if (packed->dtype != product->dtype) {
        return fail(RIDGE_INVALID_ARGUMENT, "packed_b holds %s, but dtype is %s", dtype_name(packed->dtype),
                    dtype_name(product->dtype));
    }
    if (context->device->memory_domain != packed->device->memory_domain) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "packed_b was made by a context on %s, and this context on %s cannot reach it",
                    packed->device->info.name, context->device->info.name);
    }
    const char *packed_for = packed->variant->header.name;
    if (product->variant && strcmp(product->variant, packed_for) != 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "packed_b was packed for the variant '%s', not '%s'", packed_for,
                    product->variant);
    }
    product->variant = packed_for;
    product->b = packed->data;
    product->ldb = packed->ldb;
    product->transpose_b = packed->transposed;
    product->stride_b = 0;
    return RIDGE_OK;
}

static ridge_status check_results_are_apart(stored_matrices c) {
    return results_follow_or_adjoin(c)
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT,
                      "stride_c is %" PRId64 ", so the results would overlap: each spans %" PRId64
                      " elements",
                      c.stride, (c.rows - 1) * c.leading + c.columns);
}

static ridge_status check_apart(const matmul_product *product, char name, const uint8_t *data,
                                stored_matrices stored) {
    const uintptr_t start = (uintptr_t)data, c_start = (uintptr_t)product->c;
    if (start + (uintptr_t)bytes_in(product, span_of(stored)) <= c_start ||
        c_start + (uintptr_t)bytes_in(product, span_of(stored_c(product))) <= start) {
        return RIDGE_OK; /* Most arrays are plainly apart, and need no views. */
    }
    const tensor input = view_of(product, data, stored), c = view_of(product, product->c, stored_c(product));
    if (!tensors_overlap(&input, &c)) {
        return RIDGE_OK;
    }
    return fail(RIDGE_INVALID_ARGUMENT, "c %s %c; a product cannot be made in place",
                data == product->c ? "is the same array as" : "overlaps", name);
}

static ridge_status check_product(const ridge_context *context, matmul_product *product) {
    TRY(require_count(product->m, "m"));
    TRY(require_count(product->batch_count, "batch_count"));
    TRY(product->packed_b ? check_packed(context, product) : matmul_check_b(product));
    TRY(check_stored('a', product->a, stored_a(product), &product->lda));
    TRY(check_stored('c', product->c, stored_c(product), &product->ldc));
    TRY(check_results_are_apart(stored_c(product)));
    if (product->k == 0 || product->alpha == 0) {
        product->k = product->stride_a = product->stride_b = 0;
        product->alpha = 0;
        product->a = product->b = product->c;
        return RIDGE_OK;
    }
    TRY(check_apart(product, 'a', product->a, stored_a(product)));
    return product->packed_b ? RIDGE_OK : check_apart(product, 'b', product->b, stored_b(product));
}

static ridge_status stage_matrices(staging *stage, const matmul_product *product, const uint8_t **data,
                                   stored_matrices stored) {
    return stage_input(stage, (const void **)data, bytes_in(product, span_of(stored)));
}

static ridge_status multiply_on_gpu(staging *stage, const matmul_variant *variant, matmul_product product) {
    TRY(check_cancelled(&stage->context->pool));
    const tensor c = view_of(&product, product.c, stored_c(&product));
    TRY(stage_view(stage, &c, product.beta != 0, (void **)&product.c));
    if (product.k == 0) {
        product.a = product.b = product.c;
    } else {
        TRY(stage_matrices(stage, &product, &product.a, stored_a(&product)));
        TRY(product.packed_b ? RIDGE_OK : stage_matrices(stage, &product, &product.b, stored_b(&product)));
    }
    product.packed_b = NULL;
    return variant->multiply(stage->context, &product);
}

static __attribute__((noinline)) ridge_status
stage_and_multiply(ridge_context *context, const matmul_variant *variant, const matmul_product *product) {
    staging stage = {context};
    return staging_finish(&stage, multiply_on_gpu(&stage, variant, *product));
}

static void finish_all(const matmul_product *product) {
    for (int64_t batch = 0; product->epilogue && batch < product->batch_count; batch++) {
        uint8_t *c = product->c + bytes_in(product, batch * product->stride_c);
        product->epilogue->run(product->epilogue->data,
                               &(finished_part){c, product->m, product->n, product->ldc});
    }
}

ridge_status matmul_multiply(ridge_context *context, matmul_product *product) {
    assert(!product->epilogue || context_place(context) == PLACE_HOST);
    TRY(check_product(context, product));
    const matmul_variant *variant =
        variant_for(&matmul_variants, context_need(context, product->dtype, product->variant));
    if (!variant) {
        return RIDGE_UNAVAILABLE;
    }
    if (is_empty(stored_c(product))) {
        return RIDGE_OK;
    }
    const matmul_kernels *kernels = kernels_of(variant, product->dtype);
    if (!device_is_host(context->device)) {
        TRY(stage_and_multiply(context, variant, product));
    } else if (!kernels || product->k == 0) {
        /* With no sums, C is only scaled, and the plain loop does that as well as any. */
        TRY((kernels ? matmul_reference : variant->multiply)(context, product));
    } else if (is_tiny(product)) {
        TRY(check_cancelled(&context->pool));
        multiply_tiny(kernels, product);
    } else {
        product->packed_b = product->packed_b && product->packed_b->in_panels ? product->packed_b : NULL;
        return matmul_on_cpu(context, kernels, product);
    }
    finish_all(product);
    return RIDGE_OK;
}

/* Whether a float64 problem has its alpha or beta only in the fields for float32, which would go unread. */
static bool misplaces_scalars(const ridge_matmul_problem *problem) {
    return problem->dtype == RIDGE_FLOAT64 && problem->f64.alpha == 1 && problem->f64.beta == 0 &&
           (problem->alpha != 1 || problem->beta != 0);
}

ridge_status adopt_problem(const ridge_matmul_problem *problem, matmul_product *product) {
    ridge_matmul_problem copy = RIDGE_MATMUL_PROBLEM_INIT;
    TRY(adopt_struct(&copy, sizeof copy, problem, "problem"));
    if (misplaces_scalars(&copy)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "a float64 problem takes f64.alpha and f64.beta, not alpha and beta");
    }
    *product = product_of(&copy, copy.dtype ? copy.dtype : RIDGE_FLOAT32);
    return RIDGE_OK;
}

static __attribute__((noinline)) ridge_status multiply_a_copy(ridge_context *context,
                                                              const ridge_matmul_problem *problem) {
    matmul_product product;
    TRY(adopt_problem(problem, &product));
    ridge_context local;
    context = context_or_local(context, &local);
    ridge_status status = matmul_multiply(context, &product);
    context_finish_local(context, &local);
    return status;
}

/* NULL if the variant has none. The last choice is remembered, since making it takes a tenth as long as a
 * tiny product. */
static ALWAYS_INLINE const matmul_kernels *kernels_named(const char *name, ridge_dtype dtype) {
    static const matmul_variant *_Atomic best, *_Atomic last_named;
    const matmul_variant *_Atomic *remembered = name ? &last_named : &best;
    const matmul_variant *variant = *remembered;
    if (!variant || (name && name != variant->header.name)) {
        const matmul_variant *chosen = variant_choose(&matmul_variants, DEVICE_CPU, name);
        if (chosen != variant) {
            *remembered = variant = chosen;
        }
    }
    return variant ? kernels_of(variant, dtype) : NULL;
}

static ALWAYS_INLINE bool can_start_at_once(const ridge_context *context) {
    return !context || (context_kind(context) == DEVICE_CPU && !context->pool.cancelled);
}

static ALWAYS_INLINE bool try_tiny(const matmul_product *product) {
    const bool is_plain = is_tiny(product) && is_clear_of(product, product->a, stored_a(product)) &&
                          is_clear_of(product, product->b, stored_b(product));
    const matmul_kernels *kernels = is_plain ? kernels_named(product->variant, product->dtype) : NULL;
    if (__builtin_expect(kernels != NULL, 1)) {
        multiply_tiny(kernels, product);
    }
    return kernels;
}

bool matmul_try_tiny(const ridge_context *context, const matmul_product *product) {
    return can_start_at_once(context) && try_tiny(product);
}

static __attribute__((noinline)) ridge_status multiply_float64(ridge_context *context,
                                                               const ridge_matmul_problem *problem) {
    const matmul_product product = product_of(problem, RIDGE_FLOAT64);
    return !misplaces_scalars(problem) && try_tiny(&product) ? RIDGE_OK : multiply_a_copy(context, problem);
}

ridge_status ridge_matmul(ridge_context *context, const ridge_matmul_problem *problem) {
    if (!problem || !can_start_at_once(context)) {
        return multiply_a_copy(context, problem);
    }
    const bool is_whole = problem->struct_size == sizeof *problem;
    if (is_whole ? problem->dtype != RIDGE_FLOAT32
                 : problem->struct_size != offsetof(ridge_matmul_problem, dtype)) {
        return (is_whole && problem->dtype == RIDGE_FLOAT64 ? multiply_float64 : multiply_a_copy)(context,
                                                                                                  problem);
    }
    const matmul_product product = product_of(problem, RIDGE_FLOAT32);
    return try_tiny(&product) ? RIDGE_OK : multiply_a_copy(context, problem);
}

ridge_status ridge_matmul_flat(bool transpose_a, bool transpose_b, int64_t m, int64_t n, int64_t k,
                               float alpha, const float *a, int64_t lda, const float *b, int64_t ldb,
                               float beta, float *c, int64_t ldc) {
    const ridge_matmul_problem problem = {sizeof problem,
                                          m,
                                          n,
                                          k,
                                          a,
                                          b,
                                          c,
                                          lda,
                                          ldb,
                                          ldc,
                                          transpose_a,
                                          transpose_b,
                                          alpha,
                                          beta,
                                          .batch_count = 1,
                                          .dtype = RIDGE_FLOAT32};
    return ridge_matmul(NULL, &problem);
}

ridge_status ridge_matmul_flat_f64(bool transpose_a, bool transpose_b, int64_t m, int64_t n, int64_t k,
                                   double alpha, const double *a, int64_t lda, const double *b, int64_t ldb,
                                   double beta, double *c, int64_t ldc) {
    const ridge_matmul_problem problem = {sizeof problem,
                                          m,
                                          n,
                                          k,
                                          .lda = lda,
                                          ldb,
                                          ldc,
                                          transpose_a,
                                          transpose_b,
                                          .alpha = 1,
                                          .batch_count = 1,
                                          .dtype = RIDGE_FLOAT64,
                                          .f64 = {a, b, c, alpha, beta}};
    return ridge_matmul(NULL, &problem);
}
