/* What the embedding operator's entry points ask of a variant. */
#pragma once

#include "ops/embedding/table.h"

/* Consecutive bags of one table: the unit of work of a host kernel. */
typedef struct {
    const ridge_embedding_table *table;
    const ridge_embedding_problem *problem; /* With its output_stride filled in. */
    int64_t bag_total;                      /* Over all tables. */
    int64_t first_bag, end_bag;             /* Among those. */
    int64_t first_index, end_index;         /* Known to lie within the indices. */
    float *output;                          /* Of the first bag. */
    bool prefetch;
} bag_run;

typedef struct {
    variant_header header;
    /* Pools the bags. Returns false at a bad offset, index or mapping value, without reading through it. */
    bool (*pool)(const bag_run *run);
    bool prefetch;
    /* Packs rows of 2, 4 or 8 bits, and returns how many it packed before one that it cannot. */
    int64_t (*quantize)(int32_t bits, int64_t dim, int64_t row_count, const float *weights, uint8_t *rows);
} embedding_variant;

extern const variant_table embedding_variants;

/* The one variant of GPUs. The problem is checked, and `width` is the sum of the dimensions. */
ridge_status embedding_lookup_gpu(ridge_context *context, ridge_embedding_table *const *tables,
                                  int64_t table_count, const ridge_embedding_problem *problem, int64_t width);

bool embedding_pool_avx512(const bag_run *run);
bool embedding_pool_avx2(const bag_run *run);
bool embedding_pool_neon(const bag_run *run);
bool embedding_pool_portable(const bag_run *run);
bool embedding_pool_reference(const bag_run *run);

int64_t embedding_quantize_avx512(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                  uint8_t *rows);
int64_t embedding_quantize_avx2(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                uint8_t *rows);
int64_t embedding_quantize_neon(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                uint8_t *rows);
int64_t embedding_quantize_portable(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                    uint8_t *rows);
int64_t embedding_quantize_reference(int32_t bits, int64_t dim, int64_t count, const float *weights,
                                     uint8_t *rows);

/* Into L2, which can wait for more lines at once than L1 can: up to 15% faster from memory. */
static ALWAYS_INLINE void prefetch_far(const void *address) {
    __builtin_prefetch(address, 0, 2);
}

static inline int64_t integer_at(const void *array, ridge_dtype type, int64_t position) {
    return type == RIDGE_INT32 ? ((const int32_t *)array)[position] : ((const int64_t *)array)[position];
}

/* Where `bag` ends in the indices, given where it starts. Unchecked: a bad length may wrap around. */
static inline int64_t bag_end(const ridge_embedding_problem *problem, int64_t bag_total, int64_t bag,
                              int64_t start) {
    if (problem->bag_form == RIDGE_BAG_LENGTHS) {
        return (int64_t)((uint64_t)start + (uint64_t)integer_at(problem->bags, problem->bag_dtype, bag));
    }
    bool implied = problem->bag_form == RIDGE_BAG_OFFSETS && bag + 1 == bag_total;
    return implied ? problem->index_count : integer_at(problem->bags, problem->bag_dtype, bag + 1);
}

/* Whether a bag from `start` to `end` lies within the run and has a weight for each position. */
static inline bool bag_is_valid(const bag_run *run, int64_t start, int64_t end) {
    int64_t weights = run->problem->positional_weight_count;
    return end >= start && end <= run->end_index && (weights == 0 || end - start <= weights);
}
