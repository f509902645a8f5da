#include "suites/embedding_pytorch.h"

#include "bench/case.h"
#include "core/dtype.h"
#include "core/json.h"
#include "core/plugin.h"

#include <limits.h>

/* Its quantized operators read four bytes of codes at a time. */
static bool has_operator(const embedding_inputs *shape) {
    return shape->bits > 8 || (shape->bits >= 4 && shape->row_layout == RIDGE_ROWS_PYTORCH &&
                               shape->dim * shape->bits % 32 == 0);
}

/* An element is at most its largest code, and a long sum of them rounds at every step. With float16 rows,
 * PyTorch also rounds the weights and the result to float16. */
static void allow_for_rounding(const embedding_inputs *shape, ridge_method *method) {
    const double largest = shape->bits > 8 ? 1 : 1 << shape->bits;
    method->absolute_tolerance = largest * (double)shape->longest_bag * (shape->bits == 16 ? 1e-4 : 1e-6);
    method->relative_tolerance = shape->bits == 16 ? 1e-3 : 1e-6;
}

ridge_status add_pytorch_variant(ridge_case *bench_case, const embedding_inputs *shape,
                                 ridge_method *method) {
    const bool is_on_gpu = context_kind(bench_case->context) & (DEVICE_CUDA | DEVICE_HIP);
    if (!is_on_gpu || !json_flag_at(bench_case->job, "peers") || !has_operator(shape)) {
        return RIDGE_OK;
    }
    char script[PATH_MAX], numbers[4][24];
    TRY(plugin_path("pytorch-lookups.py", script, sizeof script));
    const int64_t values[] = {shape->bits, shape->dim, shape->tables, shape->row_bytes};
    for (size_t i = 0; i < COUNT_OF(values); i++) {
        snprintf(numbers[i], sizeof numbers[i], "%" PRId64, values[i]);
    }
    const char *pruning = shape->pruned_percent ? "pruned" : "whole", *index = dtype_name(shape->index_dtype);
    const char *command[] = {"python3",  script,  numbers[0], numbers[1], numbers[2],
                             numbers[3], pruning, index,      NULL};
    ridge_case_variant(bench_case, RIDGE_VARIANT(.name = "pytorch", .worker = command, .peer = true));
    allow_for_rounding(shape, method);
    return RIDGE_OK;
}
