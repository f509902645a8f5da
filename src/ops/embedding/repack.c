#include "ops/embedding/repack.h"

#include "core/status.h"
#include "ops/embedding/quantize.h"
#include "ops/embedding/row.h"

/* About one row in a few hundred gives the wrong layout away. Runs keep the pages that are touched few. */
enum { SAMPLE_RUNS = 16, SAMPLE_RUN_ROWS = 256, SAMPLE_RUN_BYTES = 1 << 18 };

row_parts parts_of_rows(const ridge_embedding_layout *layout) {
    const row_format format = format_of(layout);
    const uint8_t *rows = layout->rows, *scales = rows + format.affine_at;
    return (row_parts){layout->bits,
                       layout->dim,
                       rows + format.codes_at,
                       scales,
                       scales + (layout->bits > 8         ? 0
                                 : format.has_half_affine ? 2
                                                          : 4),
                       format.stride,
                       format.stride,
                       format.stride,
                       format.has_half_affine};
}

void repack_rows(const row_parts *from, int64_t first, int64_t count, uint8_t *rows) {
    const size_t codes = (size_t)code_bytes(from->bits, from->dim),
                 number = (size_t)trailer_bytes(from->bits) / 2;
    for (int64_t row = first; row < first + count; row++, rows += codes + 2 * number) {
        const uint8_t *scale = from->scales + row * from->scale_stride,
                      *bias = from->biases + row * from->bias_stride;
        memcpy(rows, from->codes + row * from->code_stride, codes);
        if (from->bits == 8 && from->has_half_affine) {
            memcpy(rows + codes, (const float[]){load_half(scale), load_half(bias)}, 2 * sizeof(float));
        } else {
            memcpy(rows + codes, scale, number);
            memcpy(rows + codes + number, bias, number);
        }
    }
}

ridge_status ridge_embedding_repack(const ridge_embedding_layout *layout, void *rows) {
    ridge_embedding_layout checked;
    TRY(adopt_layout(&checked, layout));
    if (checked.row_count == 0) {
        return RIDGE_OK;
    }
    TRY(require(rows, "rows"));
    const row_format format = format_of(&checked);
    TRY(check_arrays_apart(checked.rows, (checked.row_count - 1) * format.stride + format.bytes, rows,
                           checked.row_count * ridge_embedding_row_bytes(checked.bits, checked.dim),
                           "the two arrays of rows"));
    const row_parts parts = parts_of_rows(&checked);
    repack_rows(&parts, 0, checked.row_count, rows);
    return RIDGE_OK;
}

static ridge_status check_run(const ridge_embedding_layout *layout, const uint8_t *affines, int64_t first,
                              int64_t count) {
    const row_format format = format_of(layout);
    const bool is_tbe = layout->row_layout == RIDGE_ROWS_TBE;
    for (int64_t row = 0; row < count; row++) {
        const row_affine affine = load_affine(format.has_half_affine, affines + row * format.stride);
        if (!isfinite(affine.scale) || !isfinite(affine.bias)) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "row %" PRId64
                        " has the scale %g and the bias %g, so these cannot be rows of %d bits in the layout "
                        "'%s'; they may be in the layout '%s', which has those two %s the codes",
                        first + row, affine.scale, affine.bias, layout->bits, is_tbe ? "tbe" : "pytorch",
                        is_tbe ? "pytorch" : "tbe", is_tbe ? "after" : "before");
        }
    }
    return RIDGE_OK;
}

static ridge_status check_sample(ridge_context *context, const ridge_embedding_layout *layout, arena *scope) {
    const row_format format = format_of(layout);
    const int64_t run_rows = min_i64(SAMPLE_RUN_ROWS, divide_up(SAMPLE_RUN_BYTES, format.stride));
    const int64_t runs = min_i64(SAMPLE_RUNS, divide_up(layout->row_count, run_rows));
    uint8_t *copy = NULL;
    if (context_place(context) == PLACE_DEVICE) {
        TRY(allocated(copy = arena_allocate(scope, run_rows, format.stride)));
    }
    for (int64_t run = 0; run < runs; run++) {
        const int64_t first = split_point(layout->row_count, runs, run),
                      count = min_i64(run_rows, layout->row_count - first);
        const uint8_t *affines = (const uint8_t *)layout->rows + first * format.stride + format.affine_at;
        TRY(copy ? ridge_download(context, copy, affines,
                                  (count - 1) * format.stride + (format.has_half_affine ? 4 : 8))
                 : RIDGE_OK);
        TRY(check_run(layout, copy ? copy : affines, first, count));
    }
    return RIDGE_OK;
}

ridge_status check_sample_of_rows(ridge_context *context, const ridge_embedding_layout *layout) {
    arena scope = {0};
    const ridge_status status = layout->bits > 8 ? RIDGE_OK : check_sample(context, layout, &scope);
    arena_release(&scope);
    return status;
}
