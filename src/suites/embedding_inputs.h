/* The tables and bags of the embedding suite. */
#pragma once

#include <ridge/bench.h>
#include <ridge/embedding.h>

enum { ROWS, MAPPINGS, INDICES, OFFSETS, WEIGHTS }; /* A case's inputs. */

enum { LONGEST_BAG = 201, MAX_TABLES = 1024 };

/* Tables of one shape, one after another in each input. The offsets are as wide as the indices, and end with
 * their number. */
typedef struct {
    int32_t bits;
    int64_t dim, rows, tables, bags;
    int64_t pruned_percent, longest_bag;
    bool is_zipf; /* Otherwise indices are uniform, and distinct within a bag. */
    ridge_row_layout row_layout;
    ridge_dtype index_dtype;
    bool weighted;

    int64_t row_bytes, index_count;
    int64_t room;                  /* Stored rows that a table has room for. */
    int64_t kept_rows[MAX_TABLES]; /* Known once the first set is filled. */
    double survivors;              /* Indices that are not pruned, over the sets so far. */
} embedding_inputs;

/* Declares the inputs and the output for the shape in the first fields, and fills in the rest. */
void declare_embedding_inputs(ridge_case *bench_case, embedding_inputs *shape);

/* Every set has the same lengths of bags, so that each call does the same work. */
ridge_status fill_embedding_inputs(const ridge_call *call, embedding_inputs *shape);
