/* The definition: three plain loops, summing in double precision. */
#include "ops/matmul/variants.h"

#include "core/status.h"

static void multiply_row(const ridge_matmul_problem *problem, int64_t batch, int64_t row) {
    const float *a = problem->a + batch * problem->stride_a;
    const float *b = problem->b + batch * problem->stride_b;
    float *c = problem->c + batch * problem->stride_c + row * problem->ldc;
    for (int64_t column = 0; column < problem->n; column++) {
        double sum = 0;
        for (int64_t i = 0; i < problem->k; i++) {
            double left = problem->transpose_a ? a[i * problem->lda + row] : a[row * problem->lda + i];
            double right = problem->transpose_b ? b[column * problem->ldb + i] : b[i * problem->ldb + column];
            sum += left * right;
        }
        double kept = problem->beta == 0 ? 0 : (double)problem->beta * c[column];
        c[column] = (float)(problem->alpha * sum + kept);
    }
}

ridge_status matmul_reference(ridge_context *context, const ridge_matmul_problem *problem) {
    for (int64_t batch = 0; batch < problem->batch_count; batch++) {
        for (int64_t row = 0; row < problem->m; row++) {
            TRY(check_cancelled(&context->pool));
            multiply_row(problem, batch, row);
        }
    }
    return RIDGE_OK;
}
