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

ridge_status bad_index(table_label table, int64_t bag, int64_t position_in_bag, int64_t position,
                       int64_t index, int64_t limit) {
    char place[64] = "";
    if (bag >= 0) {
        snprintf(place, sizeof place, "bag %" PRId64 ", position %" PRId64, bag, position_in_bag);
    }
    const bool has_details = table.text[0] || place[0];
    return fail(RIDGE_INVALID_ARGUMENT,
                "indices[%" PRId64 "]%s%s%s%s%s is %" PRId64 ", but the table has %" PRId64 " rows", position,
                has_details ? " (" : "", table.text, table.text[0] && place[0] ? ", " : "", place,
                has_details ? ")" : "", index, limit);
}

ridge_status bad_index_count(table_label table, int64_t stated, int64_t found) {
    return fail(RIDGE_INVALID_ARGUMENT,
                "%s%sindex_count is %" PRId64 ", but its bags have %" PRId64 " indices", table.text,
                table.text[0] ? ": " : "", stated, found);
}

/* `*start` moves on to the next feature's. */
static ridge_status check_bags_of(const lookup_call *call, const feature *own, int64_t *start) {
    const ridge_embedding_problem *problem = &call->problem;
    const bag_run all = {call, .end_index = problem->index_count};
    const table_label label = label_of(call, own->number);
    const int64_t first = *start;
    for (int64_t bag = own->first_bag; bag < own->end_bag; bag++) {
        const int64_t end = bag_end(call, bag, *start);
        if (!bag_is_valid(&all, *start, end) || (bag + 1 == call->bag_total && end != problem->index_count)) {
            bad_bag(problem->bag_form, bag, *start, end, problem->index_count,
                    problem->positional_weight_count);
            if (label.text[0]) {
                prefix_message("%s", label.text);
            }
            return RIDGE_INVALID_ARGUMENT;
        }
        *start = end;
    }
    return has_own_rows(call, own) && *start - first != own->output_rows
               ? bad_index_count(label, own->output_rows, *start - first)
               : RIDGE_OK;
}

ridge_status check_bags(const lookup_call *call) {
    const ridge_embedding_problem *problem = &call->problem;
    if (has_offsets(problem) && bag_entries(call) > 0 &&
        integer_at(problem->bags, problem->bag_dtype, 0) != 0) {
        return bad_bag_start(integer_at(problem->bags, problem->bag_dtype, 0));
    }
    if (call->bag_total == 0 && problem->index_count > 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "there are %" PRId64 " indices, but no bags",
                    problem->index_count);
    }
    int64_t start = 0;
    for (feature own = first_feature(call); own.table; own = next_feature(call, &own)) {
        TRY(check_bags_of(call, &own, &start));
    }
    return RIDGE_OK;
}

static ridge_status check_bag_of_indices(const lookup_call *call, const feature *own, int64_t bag,
                                         int64_t start, int64_t end) {
    const ridge_embedding_table *table = own->table;
    const int32_t *mapping = device_is_host(table->device) ? table->layout.mapping : NULL;
    for (int64_t position = start; position < end; position++) {
        const int64_t index = integer_at(call->problem.indices, call->problem.index_dtype, position);
        const bool is_known = index >= 0 && index < table->index_limit;
        if (!is_known && table->layout.unknown == RIDGE_UNKNOWN_ERROR) {
            return bad_index(label_of(call, own->number),
                             call->problem.bag_form == BAGS_OF_ONE ? -1 : bag - own->first_bag,
                             position - start, position, index, table->index_limit);
        }
        if (is_known && mapping && (mapping[index] < -1 || mapping[index] >= table->layout.row_count)) {
            return bad_mapping_value(index, mapping[index], table->layout.row_count);
        }
    }
    return RIDGE_OK;
}

ridge_status check_indices(const lookup_call *call) {
    int64_t start = 0;
    for (feature own = first_feature(call); own.table; own = next_feature(call, &own)) {
        for (int64_t bag = own.first_bag; bag < own.end_bag; bag++) {
            const int64_t end = bag_end(call, bag, start);
            TRY(check_bag_of_indices(call, &own, bag, start, end));
            start = end;
        }
    }
    return RIDGE_OK;
}
