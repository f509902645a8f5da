#include "io/torchrec.h"

#include "core/status.h"
#include "io/output.h"

enum {
    AFFINE_BYTES = 4,
    /* TorchRec pads rows to this. Its dimensions are multiples of 4. */
    ROW_ALIGNMENT = 16,
    SAMPLE_ROWS = 1024,
    /* With fewer rows, or with more bytes in each, chance could do what `looks_like_8_bits` looks for. */
    LEAST_TELLING_ROWS = 16,
    MOST_TELLING_BYTES = 256
};

static bool has_part(const char *name, const char *part) {
    const char *found = strstr(name, part);
    return found && (found == name || found[-1] == '.');
}

bool is_torchrec_table(const char *name, const tensor *array) {
    return array->dtype == RIDGE_UINT8 && array->rank == 2 && has_extension(name, ".weight") &&
           (has_part(name, "embedding_bags.") || has_part(name, "embeddings."));
}

static int64_t sample_count(const tensor *weight) {
    return min_i64(weight->shape[0], SAMPLE_ROWS);
}

static const uint8_t *sampled_row(const tensor *weight, int64_t i) {
    return weight->data + split_point(weight->shape[0], sample_count(weight), i) * weight->strides[0];
}

/* Up to the last byte that is not zero in every row. */
static int64_t used_bytes(const tensor *weight) {
    int64_t used = 0;
    for (int64_t i = 0; i < sample_count(weight); i++) {
        for (int64_t end = weight->shape[1]; end > used; end--) {
            used = sampled_row(weight, i)[end - 1] ? end : used;
        }
    }
    return used;
}

static ridge_status find_dim_of_whole_rows(const torchrec_table *table, int64_t *dim) {
    const int64_t width = table->weight->shape[1], longest = (width - AFFINE_BYTES) * 8 / table->bits;
    if (width % ROW_ALIGNMENT != 0) {
        *dim = longest;
        return RIDGE_OK;
    }
    const int64_t used = used_bytes(table->weight);
    *dim = round_up((used - AFFINE_BYTES) * 8 / table->bits, 4);
    if (used <= width - ROW_ALIGNMENT || used == width || table->weight->shape[0] < 2) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "its rows of %" PRId64 " bytes may be padded, so their dimension could be up to %" PRId64
                    "; state it, as in --table 'NAME:dim=%" PRId64 "'",
                    width, longest, longest >= 16 ? longest / 16 * 16 : longest);
    }
    return RIDGE_OK;
}

/* Quantizing gives a row's least value the lowest code, and its greatest the highest. */
static bool looks_like_8_bits(const row_parts *rows, const tensor *weight) {
    const size_t bytes = (size_t)code_bytes(rows->bits, rows->dim);
    int64_t spanning = 0;
    for (int64_t i = 0; i < sample_count(weight); i++) {
        const uint8_t *codes = sampled_row(weight, i) + (rows->codes - weight->data);
        spanning += memchr(codes, 0, bytes) && memchr(codes, 255, bytes);
    }
    return bytes <= MOST_TELLING_BYTES && spanning >= LEAST_TELLING_ROWS &&
           spanning * 10 >= sample_count(weight) * 9;
}

static ridge_status check_numbers(const tensor *numbers, const char *suffix, int64_t rows) {
    if (!numbers) {
        return fail(RIDGE_INVALID_ARGUMENT, "it needs both a weight%s and a weight%s, or neither",
                    TORCHREC_SCALES, TORCHREC_BIASES);
    }
    const bool holds_halves = numbers->dtype == RIDGE_UINT8 || numbers->dtype == RIDGE_FLOAT16;
    return holds_halves && numbers->rank > 0 && numbers->shape[0] == rows &&
                   tensor_count(numbers) * numbers->element_size == 2 * rows
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT,
                      "its weight%s is %s of shape %s, and must be one float16 for each of %" PRId64 " rows",
                      suffix, numbers->type_name, format_shape(numbers).text, rows);
}

static ridge_status find_separate_parts(const torchrec_table *table, row_parts *rows) {
    const tensor *weight = table->weight;
    TRY(check_numbers(table->scales, TORCHREC_SCALES, weight->shape[0]));
    TRY(check_numbers(table->biases, TORCHREC_BIASES, weight->shape[0]));
    *rows = (row_parts){table->bits,
                        table->dim ? table->dim : weight->shape[1] * 8 / table->bits,
                        weight->data,
                        table->scales->data,
                        table->biases->data,
                        weight->strides[0],
                        2,
                        2,
                        true};
    return RIDGE_OK;
}

static ridge_status find_whole_rows(const torchrec_table *table, row_parts *rows) {
    const uint8_t *data = table->weight->data;
    const int64_t stride = table->weight->strides[0];
    *rows = (row_parts){
        table->bits, table->dim, data + AFFINE_BYTES, data, data + AFFINE_BYTES / 2, stride, stride,
        stride,      true};
    return table->dim ? RIDGE_OK : find_dim_of_whole_rows(table, &rows->dim);
}

ridge_status find_torchrec_rows(const torchrec_table *table, row_parts *rows) {
    const bool is_whole = !table->scales && !table->biases;
    TRY((is_whole ? find_whole_rows : find_separate_parts)(table, rows));
    TRY(check_row_format(rows->bits, rows->dim));
    const int64_t needed = code_bytes(rows->bits, rows->dim) + (is_whole ? AFFINE_BYTES : 0),
                  width = table->weight->shape[1];
    if (needed > width || width - needed >= ROW_ALIGNMENT) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "its rows have %" PRId64 " bytes, but dimension %" PRId64 " at %d bits takes %" PRId64,
                    width, rows->dim, rows->bits, needed);
    }
    if (!table->is_sure_of_bits && rows->bits < 8 && looks_like_8_bits(rows, table->weight)) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "its codes seem to have 8 bits, not %d; say which they have, as in --table 'NAME:from=8'",
                    rows->bits);
    }
    return RIDGE_OK;
}
