/* Embedding bags: tables of quantized rows, optionally pruned, and pooled lookups in them.
 * Rows have PyTorch's prepacked layout or TorchRec's, and results have FBGEMM's bits. See docs/embedding.md.
 */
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

typedef enum ridge_row_layout {
    RIDGE_ROWS_PYTORCH = 0, /* What the functions above read and write. */
    RIDGE_ROWS_TBE = 1      /* FBGEMM's table-batched rows, as in TorchRec's quantized checkpoints. */
} ridge_row_layout;

/* What a lookup does with an index that is out of range. */
typedef enum ridge_unknown {
    RIDGE_UNKNOWN_ERROR = 0,
    RIDGE_UNKNOWN_SKIP = 1,   /* As if it were the padding index. */
    RIDGE_UNKNOWN_REPLACE = 2 /* As if it were `unknown_index`. */
} ridge_unknown;

typedef struct ridge_embedding_layout {
    size_t struct_size;
    int32_t bits;
    int64_t dim;
    const void *rows;
    int64_t row_count;      /* Stored rows. */
    const int32_t *mapping; /* For each index, its stored row or -1. NULL if the table is not pruned. */
    int64_t mapping_count;
    int64_t padding_index; /* Skipped, and not counted in a mean; -1 for none. */

    ridge_row_layout row_layout;
    int64_t row_stride; /* The bytes of a row with its padding; 0 if it has none. */
    ridge_unknown unknown;
    int64_t unknown_index;
    bool is_writable; /* ridge_embedding_table_update may write into `rows`. */
    bool is_trusted;  /* The rows are known to be in `row_layout`, as a table file's are. */
} ridge_embedding_layout;

#define RIDGE_EMBEDDING_LAYOUT_INIT                                                                          \
    {                                                                                                        \
        sizeof(ridge_embedding_layout), 0, 0, NULL, 0, NULL, 0, -1, RIDGE_ROWS_PYTORCH, 0,                   \
            RIDGE_UNKNOWN_ERROR, 0, false, false                                                             \
    }

/* Writes the layout's rows, from host memory, as PyTorch's with no padding. Every value stays the same. */
RIDGE_API ridge_status ridge_embedding_repack(const ridge_embedding_layout *layout, void *rows);

/* Any number of threads may use a table at once, each with its own context. */
typedef struct ridge_embedding_table ridge_embedding_table;

/* Checks the mapping and indexes it. The rows and the mapping are borrowed until the table is destroyed,
 * except that a GPU context with host pointers uploads them. Unless the rows are trusted, a sample of them is
 * read, and a scale or bias that is not finite is taken to mean that they are in the other layout. */
RIDGE_API ridge_status ridge_embedding_table_create(ridge_context *context,
                                                    const ridge_embedding_layout *layout,
                                                    ridge_embedding_table **table);
RIDGE_API void ridge_embedding_table_destroy(ridge_embedding_table *table);

/* Quantizes `count` rows of floats, and puts them in place of those of `indices`. Both arrays are in host
 * memory. Nothing changes unless all can: a pruned index has no row to replace. On the CPU, a lookup that
 * runs meanwhile sees all of an update or none of it. */
RIDGE_API ridge_status ridge_embedding_table_update(ridge_context *context, ridge_embedding_table *table,
                                                    const int64_t *indices, int64_t count,
                                                    const float *weights);

/* How many indices out of range its lookups have skipped or replaced so far. */
RIDGE_API ridge_status ridge_embedding_table_unknown_count(ridge_context *context,
                                                           const ridge_embedding_table *table,
                                                           int64_t *count);

/* ---- Lookups ---- */

typedef enum ridge_pooling {
    RIDGE_POOLING_SUM = 0,
    RIDGE_POOLING_MEAN = 1,
    RIDGE_POOLING_MAX = 2, /* It takes no weights. */
    RIDGE_POOLING_NONE = 3 /* A row of output for each index, as if each were a bag. */
} ridge_pooling;

typedef enum ridge_bag_form {
    RIDGE_BAG_OFFSETS = 0,          /* Where each bag starts. The last runs to the end of the indices. */
    RIDGE_BAG_OFFSETS_WITH_END = 1, /* The same and one more, which equals index_count. */
    RIDGE_BAG_LENGTHS = 2
} ridge_bag_form;

/* One table's part in a lookup whose tables differ in these. No two outputs may overlap. */
typedef struct ridge_embedding_feature {
    ridge_pooling pooling;
    int64_t batch_size;
    void *output;
    int64_t output_stride; /* In elements; 0 for the dimension. */
    int64_t
        index_count; /* With RIDGE_POOLING_NONE: how many indices its bags have, and so rows its output. */
} ridge_embedding_feature;

/* `batch_size` bags for the first table, then as many for the second, and so on (TorchRec's jagged layout).
 * Row b of the output holds every table's bag b, side by side. With RIDGE_POOLING_NONE, row i is that of
 * indices[i] instead, the tables have one dimension, and a single table needs no `bags`. */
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
    int64_t output_stride; /* Elements between rows of the output; 0 for a row's length. */
    const char *variant;   /* From ridge_embedding_variant_name, or NULL for the best. */

    /* What `output` really points to: RIDGE_FLOAT32 (or 0), RIDGE_FLOAT16 or RIDGE_BFLOAT16. Sums are
     * float32. */
    ridge_dtype output_dtype;
    /* `features` and `names` are each NULL, or have an element for each table, in host memory. `features`
     * takes the place of batch_size, pooling, output and output_stride. `names` are for messages. */
    const ridge_embedding_feature *features;
    const char *const *names;
} ridge_embedding_problem;

#define RIDGE_EMBEDDING_PROBLEM_INIT                                                                         \
    {                                                                                                        \
        sizeof(ridge_embedding_problem), 0, NULL, 0, RIDGE_INT64, NULL, RIDGE_INT64, RIDGE_BAG_OFFSETS,      \
            NULL, 0, RIDGE_POOLING_SUM, NULL, 0, NULL, RIDGE_FLOAT32, NULL, NULL                             \
    }

/* A table may appear more than once. A bad index or offset is an error that names its table, bag and
 * position; it is never read through, and the output is then unspecified. */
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
