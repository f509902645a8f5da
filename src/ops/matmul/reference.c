/* The definition: three plain loops, summing in a wider type. */
#include "ops/matmul/variants.h"

#include "core/status.h"

#define DEFINE_MULTIPLY_ROW(name, element, wide)                                                             \
    static void name(const matmul_product *product, int64_t batch, int64_t row) {                            \
        typedef element stored;                                                                              \
        const stored *a = (const stored *)product->a + batch * product->stride_a;                            \
        const stored *b = (const stored *)product->b + batch * product->stride_b;                            \
        stored *c = (stored *)product->c + batch * product->stride_c + row * product->ldc;                   \
        for (int64_t column = 0; column < product->n; column++) {                                            \
            wide sum = 0;                                                                                    \
            for (int64_t i = 0; i < product->k; i++) {                                                       \
                wide left = a[product->transpose_a ? i * product->lda + row : row * product->lda + i];       \
                sum +=                                                                                       \
                    left * b[product->transpose_b ? column * product->ldb + i : i * product->ldb + column];  \
            }                                                                                                \
            wide kept = product->beta == 0 ? 0 : (wide)product->beta * c[column];                            \
            c[column] = (stored)(product->alpha * sum + kept);                                               \
        }                                                                                                    \
    }

DEFINE_MULTIPLY_ROW(multiply_row_of_floats, float, double)
DEFINE_MULTIPLY_ROW(multiply_row_of_doubles, double, long double)

ridge_status matmul_reference(ridge_context *context, const matmul_product *product) {
    for (int64_t batch = 0; batch < product->batch_count; batch++) {
        for (int64_t row = 0; row < product->m; row++) {
            TRY(check_cancelled(&context->pool));
            (product->dtype == RIDGE_FLOAT64 ? multiply_row_of_doubles : multiply_row_of_floats)(product,
                                                                                                 batch, row);
        }
    }
    return RIDGE_OK;
}
