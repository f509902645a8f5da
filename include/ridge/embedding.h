/* Embedding bags: tables of quantized rows, optionally pruned, and pooled lookups in them.
 * Rows have PyTorch's prepacked layout, and results have FBGEMM's bits. See docs/embedding.md. */
#ifndef RIDGE_EMBEDDING_H
#define RIDGE_EMBEDDING_H

#include <ridge/context.h>

/* ---- Rows. `bits` is 2, 4 or 8 for quantized rows, 16 for float16 and 32 for float32. ---- */

/* The size of one stored row; 0 if `bits` or `dim` (1 to 2^24) is not valid. */
RIDGE_API int64_t ridge_embedding_row_bytes(int32_t bits, int64_t dim);

/* Packs `row_count` rows of `dim` floats into `rows`. Refuses a row, by number, that holds NaN or infinity
 * or whose scale or bias would overflow. Like the next three, it works on host memory with any context. */
RIDGE_API ridge_status ridge_embedding_quantize(ridge_context *context, int32_t bits, int64_t dim,
                                                int64_t row_count, const float *weights, void *rows);
RIDGE_API ridge_status ridge_embedding_dequantize(ridge_context *context, int32_t bits, int64_t dim,
                                                  int64_t row_count, const void *rows, float *weights);

/* Sets `keep` to 0 for the round(fraction * row_count) rows of least Euclidean norm and to 1 for the rest.
 * Among equal norms, earlier rows are pruned first. */
RIDGE_API ridge_status ridge_embedding_keep_by_norm(ridge_context *context, int64_t dim, int64_t row_count,
                                                    const float *weights, double fraction, uint8_t *keep);

/* Moves the rows whose `keep` is not 0 to the front of `rows`, in order, and writes `row_count` mapping
 * values: each row's new number, or -1. */
RIDGE_API ridge_status ridge_embedding_prune(ridge_context *context, int32_t bits, int64_t dim,
                                             int64_t row_count, const uint8_t *keep, void *rows,
                                             int32_t *mapping, int64_t *kept_count);

/* ---- Tables ---- */

typedef struct ridge_embedding_layout {
    size_t struct_size;
    int32_t bits;
    int64_t dim;
    const void *rows;
    int64_t row_count;      /* Stored rows. */
    const int32_t *mapping; /* For each index, its stored row or -1. NULL if the table is not pruned. */
    int64_t mapping_count;
    int64_t padding_index; /* Skipped, and not counted in a mean; -1 for none. */
} ridge_embedding_layout;

#define RIDGE_EMBEDDING_LAYOUT_INIT                                                                          \
    { sizeof(ridge_embedding_layout), 0, 0, NULL, 0, NULL, 0, -1 }

/* A table never changes, so any number of threads may look up in it at once, each with its own context. */
typedef struct ridge_embedding_table ridge_embedding_table;

/* Checks the mapping and indexes it. The rows and the mapping are borrowed until the table is destroyed,
 * except that a GPU context with host pointers uploads them. */
RIDGE_API ridge_status ridge_embedding_table_create(ridge_context *context,
                                                    const ridge_embedding_layout *layout,
                                                    ridge_embedding_table **table);
RIDGE_API void ridge_embedding_table_destroy(ridge_embedding_table *table);

/* ---- Lookups ---- */

typedef enum ridge_pooling { RIDGE_POOLING_SUM = 0, RIDGE_POOLING_MEAN = 1 } ridge_pooling;

typedef enum ridge_bag_form {
    RIDGE_BAG_OFFSETS = 0,          /* Where each bag starts. The last runs to the end of the indices. */
    RIDGE_BAG_OFFSETS_WITH_END = 1, /* The same and one more, which equals index_count. */
    RIDGE_BAG_LENGTHS = 2
} ridge_bag_form;

/* `batch_size` bags for the first table, then as many for the second, and so on (TorchRec's jagged layout).
 * Row b of the output holds every table's bag b, side by side. */
typedef struct ridge_embedding_problem {
    size_t struct_size;
    int64_t batch_size;
    const void *indices;
    int64_t index_count;
    ridge_dtype index_dtype; /* RIDGE_INT32 or RIDGE_INT64, as is bag_dtype. */
    const void *bags;
    ridge_dtype bag_dtype;
    ridge_bag_form bag_form;
    const float *weights; /* One an index, or NULL. */
    /* If not 0, `weights` has this many, chosen by the position in the bag. */
    int64_t positional_weight_count;
    ridge_pooling pooling;
    float *output;
    int64_t output_stride; /* Floats between rows of the output; 0 for the sum of the dimensions. */
    const char *variant;   /* From ridge_embedding_variant_name, or NULL for the best. */
} ridge_embedding_problem;

#define RIDGE_EMBEDDING_PROBLEM_INIT                                                                         \
    {                                                                                                        \
        sizeof(ridge_embedding_problem), 0, NULL, 0, RIDGE_INT64, NULL, RIDGE_INT64, RIDGE_BAG_OFFSETS,      \
            NULL, 0, RIDGE_POOLING_SUM, NULL, 0, NULL                                                        \
    }

/* A table may appear more than once. A bad index or offset is an error that names its bag and position; it
 * is never read through, and the output is then unspecified. */
RIDGE_API ridge_status ridge_embedding_lookup(ridge_context *context, ridge_embedding_table *const *tables,
                                              int64_t table_count, const ridge_embedding_problem *problem);

/* The same in one call on the calling thread, for one table, with RIDGE_BAG_OFFSETS. `mapping` and `weights`
 * may be NULL. With no table to hold an index of the mapping, pruned lookups are slower this way. */
RIDGE_API ridge_status ridge_embedding_lookup_flat(int32_t bits, int64_t dim, const void *rows,
                                                   int64_t row_count, const int32_t *mapping,
                                                   int64_t mapping_count, const int64_t *indices,
                                                   int64_t index_count, const int64_t *offsets,
                                                   int64_t bag_count, const float *weights,
                                                   ridge_pooling pooling, float *output);

/* The names of the variants that run on the context's device, best first; NULL past the last. */
RIDGE_API const char *ridge_embedding_variant_name(const ridge_context *context, int64_t index);

#endif
