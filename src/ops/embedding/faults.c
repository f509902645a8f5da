#include "ops/embedding/faults.h"

#include "core/status.h"

#include <stdio.h>

ridge_status bad_bag_start(int64_t start) {
    return fail(RIDGE_INVALID_ARGUMENT, "offsets[0] is %" PRId64 "; the first bag must start at 0", start);
}

ridge_status bad_bag(ridge_bag_form form, int64_t bag, int64_t start, int64_t end, int64_t index_count,
                     int64_t positional_weight_count) {
    int64_t length = (int64_t)((uint64_t)end - (uint64_t)start);
    if (end >= start && end <= index_count && positional_weight_count && length > positional_weight_count) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "bag %" PRId64 " has %" PRId64 " indices, but there are only %" PRId64
                    " positional weights",
                    bag, length, positional_weight_count);
    }
    if (form == RIDGE_BAG_LENGTHS && length < 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "lengths[%" PRId64 "] is %" PRId64 "; it cannot be negative", bag,
                    length);
    }
    if (form == RIDGE_BAG_LENGTHS) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "lengths[%" PRId64 "] is %" PRId64 ", which brings their sum to %" PRIu64
                    ", but there are %" PRId64 " indices",
                    bag, length, (uint64_t)end, index_count);
    }
    if (end < start) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "offsets[%" PRId64 "] is %" PRId64 ", so bag %" PRId64
                    " would end before its start at %" PRId64 "; offsets cannot decrease",
                    bag + 1, end, bag, start);
    }
    return fail(RIDGE_INVALID_ARGUMENT,
                "offsets[%" PRId64 "], the end of bag %" PRId64 ", is %" PRId64 ", but there are %" PRId64
                " indices",
                bag + 1, bag, end, index_count);
}

ridge_status bad_index(int64_t table, int64_t bag, int64_t position_in_bag, int64_t position, int64_t index,
                       int64_t limit) {
    char which[48] = "";
    if (table >= 0) {
        snprintf(which, sizeof which, "table %" PRId64 ", ", table);
    }
    return fail(RIDGE_INVALID_ARGUMENT,
                "indices[%" PRId64 "] (%sbag %" PRId64 ", position %" PRId64 ") is %" PRId64
                ", but the table has %" PRId64 " rows",
                position, which, bag, position_in_bag, index, limit);
}

ridge_status check_bags(const ridge_embedding_problem *problem, int64_t bag_total) {
    bool has_offsets = problem->bag_form == RIDGE_BAG_OFFSETS_WITH_END ||
                       (problem->bag_form == RIDGE_BAG_OFFSETS && bag_total > 0);
    if (has_offsets && integer_at(problem->bags, problem->bag_dtype, 0) != 0) {
        return bad_bag_start(integer_at(problem->bags, problem->bag_dtype, 0));
    }
    if (bag_total == 0 && problem->index_count > 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "there are %" PRId64 " indices, but no bags",
                    problem->index_count);
    }
    const bag_run all = {.problem = problem, .end_index = problem->index_count};
    int64_t start = 0;
    for (int64_t bag = 0; bag < bag_total; bag++) {
        int64_t end = bag_end(problem, bag_total, bag, start);
        if (!bag_is_valid(&all, start, end) || (bag + 1 == bag_total && end != problem->index_count)) {
            return bad_bag(problem->bag_form, bag, start, end, problem->index_count,
                           problem->positional_weight_count);
        }
        start = end;
    }
    return RIDGE_OK;
}

ridge_status check_indices(ridge_embedding_table *const *tables, int64_t table_count,
                           const ridge_embedding_problem *problem) {
    int64_t bag_total = table_count * problem->batch_size;
    int64_t start = 0;
    for (int64_t bag = 0; bag < bag_total; bag++) {
        int64_t which = bag / problem->batch_size;
        const ridge_embedding_table *table = tables[which];
        const int32_t *mapping = device_is_host(table->device) ? table->layout.mapping : NULL;
        int64_t end = bag_end(problem, bag_total, bag, start);
        for (int64_t position = start; position < end; position++) {
            int64_t index = integer_at(problem->indices, problem->index_dtype, position);
            if (index < 0 || index >= table->index_limit) {
                return bad_index(table_count > 1 ? which : -1, bag % problem->batch_size, position - start,
                                 position, index, table->index_limit);
            }
            if (mapping && (mapping[index] < -1 || mapping[index] >= table->layout.row_count)) {
                return bad_mapping_value(index, mapping[index], table->layout.row_count);
            }
        }
        start = end;
    }
    return RIDGE_OK;
}
