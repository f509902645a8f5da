/* FBGEMM's generated embedding kernels, as PyTorch ships them. */
#pragma once

#include "core/plugin.h"

/* One pruned table or several whole ones, and a batch of bags for each. The offsets are as wide as the
 * indices, and end with their number. */
typedef struct {
    int32_t bits;
    int64_t dim, stored_rows, mapping_count; /* The last is 0 for whole tables. */
    int64_t table_count, table_bytes;
    bool is_tbe;
    int64_t bag_count, index_count;
    bool wide_indices, weighted;
    int32_t prefetch; /* FBGEMM's default is 16. */
    bool remap;       /* Drop the pruned indices first, then use the kernel for whole tables. */
} fbgemm_problem;

typedef struct {
    const void *rows;
    const int32_t *mapping;
    const void *indices, *offsets;
    const float *weights;
    float *output;
} fbgemm_arrays;

typedef struct fbgemm_lookup fbgemm_lookup;

typedef struct {
    plugin_header header;
    /* Generates the code and allocates all that a run needs; NULL if it cannot. */
    fbgemm_lookup *(*create)(const fbgemm_problem *problem, int32_t threads);
    bool (*run)(fbgemm_lookup *lookup, const fbgemm_arrays *arrays);
    void (*destroy)(fbgemm_lookup *lookup);
} fbgemm_plugin;
