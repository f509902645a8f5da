/* Quantizing arrays of weights into a table file, a slice at a time. Whatever their size, this holds one
 * slice and, for a table that is pruned, five bytes a row. */
#pragma once

#include "core/tensor.h"
#include "io/output.h"
#include "io/torchrec.h"
#include "ops/embedding/restore.h"

#include <ridge/context.h>

typedef struct {
    const char *name;
    const tensor *weights; /* Rows by columns, of any float type, in a mapped file; or `torchrec`'s. */
    int32_t bits;
    double prune_fraction;            /* Of the rows, by least norm; 0 for none. */
    const tensor *mask;               /* Or else one 0 or 1 a row; NULL for none. */
    const char *source, *mask_source; /* Their files, for messages. */
    int64_t padding_index;            /* -1 for none. */
    torchrec_table torchrec;          /* Its `weight` is NULL for floats. */

    /* What became of it. */
    row_parts packed; /* The rows of `torchrec`. */
    int64_t dim, kept_rows, bytes;
    error_total quantizing, pruning; /* Over the rows kept, and over the rest. */
} table_recipe;

/* Writes all of `file`, which is then ready to commit. */
ridge_status quantize_to_file(ridge_context *context, table_recipe *tables, int64_t count, output_file *file);
