/* What the embedding operator's entry points ask of a variant. */
#pragma once

#include "ops/embedding/call.h"

/* Consecutive bags of one table: the unit of work of a host kernel. */
typedef struct {
    const lookup_call *call;
    ridge_embedding_table *table;
    ridge_pooling pooling;
    int64_t first_bag, end_bag;     /* Among those of all tables. */
    int64_t first_index, end_index; /* Known to lie within the indices. */
    uint8_t *output;                /* Of the first bag or, with no pooling, of the first index. */
    int64_t output_stride;          /* In bytes. */
    bool prefetch;
} bag_run;

typedef struct {
    variant_header header;
    /* Pools the bags. Returns false at a bad offset, index or mapping value, without reading through it. It
     * adds the indices that it skips or replaces as unknown to `*unknown_count`. */
    bool (*pool)(const bag_run *run, int64_t *unknown_count);
    bool prefetch;
    /* Packs rows of 2, 4 or 8 bits, and returns how many it packed before one that it cannot. */
    int64_t (*quantize)(int32_t bits, int64_t dim, int64_t row_count, const float *weights, uint8_t *rows);
} embedding_variant;

extern const variant_table embedding_variants;

/* The one variant of GPUs. */
ridge_status embedding_lookup_gpu(ridge_context *context, const lookup_call *call);

bool embedding_pool_avx512(const bag_run *run, int64_t *unknown_count);
bool embedding_pool_avx2(const bag_run *run, int64_t *unknown_count);
bool embedding_pool_neon(const bag_run *run, int64_t *unknown_count);
bool embedding_pool_portable(const bag_run *run, int64_t *unknown_count);
bool embedding_pool_reference(const bag_run *run, int64_t *unknown_count);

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

/* One row, in any format. Returns false if it cannot be packed. */
bool quantize_row(int32_t bits, int64_t dim, row_format format, const float *values, uint8_t *row);

/* Into L2, which can wait for more lines at once than L1 can. */
static ALWAYS_INLINE void prefetch_far(const void *address) {
    __builtin_prefetch(address, 0, 2);
}

/* Whether a bag from `start` to `end` lies within the run and has a weight for each position. */
static inline bool bag_is_valid(const bag_run *run, int64_t start, int64_t end) {
    int64_t weights = run->call->problem.positional_weight_count;
    return end >= start && end <= run->end_index && (weights == 0 || end - start <= weights);
}
