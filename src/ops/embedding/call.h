/* A lookup that has been checked, as far as that can be done without reading its indices and bags.
 *
 * A feature is one table's part in a call: its bags, how they are pooled, and where the results go. Callers
 * may list features, or leave them implied by one batch size, pooling and output. From here on, the two look
 * alike. */
#pragma once

#include "core/floats.h"
#include "ops/embedding/table.h"

/* What a single table with no pooling and no bags has. */
#define BAGS_OF_ONE ((ridge_bag_form)(RIDGE_BAG_LENGTHS + 1))

typedef struct {
    ridge_embedding_table *const *tables;
    int64_t table_count;
    ridge_embedding_problem problem; /* With its output's type and stride filled in. */
    int64_t bag_total;
    int64_t width; /* Of a row of the output, if features are implied. */
} lookup_call;

ridge_status adopt_call(lookup_call *call, const ridge_context *context, ridge_embedding_table *const *tables,
                        int64_t table_count, const ridge_embedding_problem *problem);

typedef struct {
    ridge_embedding_table *table; /* NULL past the last. */
    int64_t number;
    ridge_pooling pooling;
    int64_t first_bag, end_bag;
    uint8_t *output;
    int64_t output_rows, output_stride; /* The stride counts elements. */
} feature;

/* `column` is where it starts in a row of the output, if features are implied. */
static ALWAYS_INLINE feature feature_at(const lookup_call *call, int64_t number, int64_t first_bag,
                                        uint8_t *column) {
    const ridge_embedding_problem *problem = &call->problem;
    if (number == call->table_count) {
        return (feature){NULL};
    }
    ridge_embedding_table *table = call->tables[number];
    const ridge_embedding_feature given =
        problem->features ? problem->features[number]
                          : (ridge_embedding_feature){problem->pooling, problem->batch_size, column,
                                                      problem->output_stride, problem->index_count};
    return (feature){table,
                     number,
                     given.pooling,
                     first_bag,
                     first_bag + given.batch_size,
                     given.output,
                     given.pooling == RIDGE_POOLING_NONE ? given.index_count : given.batch_size,
                     given.output_stride ? given.output_stride : table->layout.dim};
}

static ALWAYS_INLINE feature first_feature(const lookup_call *call) {
    return feature_at(call, 0, 0, (uint8_t *)call->problem.output);
}

static ALWAYS_INLINE feature next_feature(const lookup_call *call, const feature *last) {
    const int64_t bytes = last->pooling == RIDGE_POOLING_NONE
                              ? 0
                              : last->table->layout.dim * float_size(call->problem.output_dtype);
    return feature_at(call, last->number + 1, last->end_bag,
                      (uint8_t *)((uintptr_t)last->output + (uintptr_t)bytes));
}

/* Whether its output has a row for each of its own indices. Otherwise a row is for a bag, or for any table's
 * index. */
static inline bool has_own_rows(const lookup_call *call, const feature *own) {
    return own->pooling == RIDGE_POOLING_NONE && call->problem.features;
}

/* Listed features have an output each, and implied ones share one. */
static inline int64_t output_count(const lookup_call *call) {
    return call->problem.features ? call->table_count : 1;
}

tensor output_view(const lookup_call *call, int64_t number);

/* "table 'user'" or "table 3", for messages. It is empty for a single table with no name, whose number is -1.
 */
typedef struct {
    char text[200];
} table_label;

table_label label_of(const lookup_call *call, int64_t number);
table_label label_by_number(int64_t number);

static inline bool has_offsets(const ridge_embedding_problem *problem) {
    return problem->bag_form == RIDGE_BAG_OFFSETS || problem->bag_form == RIDGE_BAG_OFFSETS_WITH_END;
}

static inline int64_t bag_entries(const lookup_call *call) {
    return call->problem.bag_form == BAGS_OF_ONE
               ? 0
               : call->bag_total + (call->problem.bag_form == RIDGE_BAG_OFFSETS_WITH_END);
}

static inline int64_t weight_count(const ridge_embedding_problem *problem) {
    return problem->positional_weight_count ? problem->positional_weight_count : problem->index_count;
}

static inline int64_t integer_at(const void *array, ridge_dtype type, int64_t position) {
    return type == RIDGE_INT32 ? ((const int32_t *)array)[position] : ((const int64_t *)array)[position];
}

/* Where `bag` ends in the indices, given where it starts. Unchecked: a bad length may wrap around. */
static inline int64_t bag_end(const lookup_call *call, int64_t bag, int64_t start) {
    const ridge_embedding_problem *problem = &call->problem;
    if (!has_offsets(problem)) {
        return problem->bag_form == BAGS_OF_ONE
                   ? bag + 1
                   : (int64_t)((uint64_t)start +
                               (uint64_t)integer_at(problem->bags, problem->bag_dtype, bag));
    }
    bool implied = problem->bag_form == RIDGE_BAG_OFFSETS && bag + 1 == call->bag_total;
    return implied ? problem->index_count : integer_at(problem->bags, problem->bag_dtype, bag + 1);
}
