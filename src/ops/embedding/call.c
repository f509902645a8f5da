/* Checking a caller's lookup and making it a lookup_call (call.h): its tables, its sizes, and that no output
 * overlaps an input. The contents of the indices and bags are left to the kernels, which read them anyway. */
#include "ops/embedding/call.h"

#include "core/status.h"

#include <stdio.h>

/* Far more than any memory holds, and small enough that offsets in bytes cannot overflow. */
static const int64_t max_elements = INT64_MAX / 16;

table_label label_by_number(int64_t number) {
    table_label label = {""};
    if (number >= 0) {
        snprintf(label.text, sizeof label.text, "table %" PRId64, number);
    }
    return label;
}

table_label label_of(const lookup_call *call, int64_t number) {
    table_label label = label_by_number(call->table_count > 1 ? number : -1);
    if (call->problem.names && call->problem.names[number]) {
        snprintf(label.text, sizeof label.text, "table '%.180s'", call->problem.names[number]);
    }
    return label;
}

/* Passes on a failure, with the table that it is about. */
static ridge_status blame_table(const lookup_call *call, int64_t number, ridge_status status) {
    if (status != RIDGE_OK && label_of(call, number).text[0]) {
        prefix_message("%s", label_of(call, number).text);
    }
    return status;
}

static ridge_status check_width(ridge_dtype type, const char *name) {
    if (type != RIDGE_INT32 && type != RIDGE_INT64) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s is %d; it must be RIDGE_INT32 or RIDGE_INT64", name, type);
    }
    return RIDGE_OK;
}

static ridge_status check_tables(const ridge_context *context, lookup_call *call) {
    if (call->table_count < 1 || call->table_count > INT32_MAX) {
        return fail(RIDGE_INVALID_ARGUMENT, "table_count is %" PRId64 "; it must be at least 1",
                    call->table_count);
    }
    TRY(require(call->tables, "tables"));
    const bool shares_columns = call->problem.pooling == RIDGE_POOLING_NONE && !call->problem.features;
    for (int64_t i = 0; i < call->table_count; i++) {
        const ridge_embedding_table *table = call->tables[i];
        if (!table) {
            return fail(RIDGE_INVALID_ARGUMENT, "tables[%" PRId64 "] is NULL", i);
        }
        if (table->device->memory_domain != context->device->memory_domain) {
            return blame_table(call, i, check_table_is_reachable(context, table));
        }
        if (shares_columns && i > 0 && table->layout.dim != call->width) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "%s has dimension %" PRId64 " and the first has %" PRId64
                        "; with no pooling they need an output each",
                        label_of(call, i).text, table->layout.dim, call->width);
        }
        call->width = table->layout.dim + (shares_columns ? 0 : call->width);
    }
    return RIDGE_OK;
}

static ridge_status check_feature(const ridge_embedding_problem *problem,
                                  const ridge_embedding_feature *given, int64_t width) {
    TRY(require_count(given->batch_size, "batch_size"));
    if ((unsigned)given->pooling > RIDGE_POOLING_NONE) {
        return fail(RIDGE_INVALID_ARGUMENT, "pooling is %d, which is no ridge_pooling", given->pooling);
    }
    if (given->pooling == RIDGE_POOLING_MAX && problem->weights) {
        return fail(RIDGE_INVALID_ARGUMENT, "a maximum takes no weights");
    }
    const int64_t stride = given->output_stride ? given->output_stride : width;
    if (stride < width) {
        return fail(RIDGE_INVALID_ARGUMENT, "output_stride is %" PRId64 ", less than the %" PRId64 " columns",
                    stride, width);
    }
    int64_t rows = given->pooling == RIDGE_POOLING_NONE ? given->index_count : given->batch_size,
            elements = 0;
    TRY(require_count(rows, "index_count"));
    if (!checked_multiply(max_i64(max_i64(rows, given->batch_size), 1), stride, &elements) ||
        elements > max_elements || problem->index_count > max_elements) {
        return fail(RIDGE_INVALID_ARGUMENT, "batch_size %" PRId64 " or index_count %" PRId64 " is too large",
                    given->batch_size, problem->index_count);
    }
    if (given->batch_size == 0 && rows > 0 && problem->features) {
        return fail(RIDGE_INVALID_ARGUMENT, "index_count is %" PRId64 ", but it has no bags", rows);
    }
    return rows ? require(given->output, "output") : RIDGE_OK;
}

static ridge_status check_features(lookup_call *call) {
    ridge_embedding_problem *problem = &call->problem;
    bool fits = true;
    if (!problem->features) {
        const ridge_embedding_feature implied = {problem->pooling, problem->batch_size, problem->output,
                                                 problem->output_stride, problem->index_count};
        TRY(check_feature(problem, &implied, call->width));
        problem->output_stride = problem->output_stride ? problem->output_stride : call->width;
        fits = checked_multiply(problem->batch_size, call->table_count, &call->bag_total);
    }
    for (int64_t i = 0; problem->features && i < call->table_count; i++) {
        TRY(blame_table(call, i, check_feature(problem, &problem->features[i], call->tables[i]->layout.dim)));
        fits = fits && checked_add(call->bag_total, problem->features[i].batch_size, &call->bag_total);
    }
    return fits && call->bag_total <= max_elements ? RIDGE_OK
                                                   : fail(RIDGE_INVALID_ARGUMENT, "there are too many bags");
}

static ridge_status check_problem(lookup_call *call) {
    ridge_embedding_problem *problem = &call->problem;
    TRY(require_count(problem->index_count, "index_count"));
    TRY(require_count(problem->positional_weight_count, "positional_weight_count"));
    TRY(check_width(problem->index_dtype, "index_dtype"));
    TRY(check_width(problem->bag_dtype, "bag_dtype"));
    problem->output_dtype = problem->output_dtype ? problem->output_dtype : RIDGE_FLOAT32;
    TRY(require_float_type(problem->output_dtype, "output_dtype"));
    if ((unsigned)problem->bag_form > RIDGE_BAG_LENGTHS) {
        return fail(RIDGE_INVALID_ARGUMENT, "bag_form is %d, which is no ridge_bag_form", problem->bag_form);
    }
    if (problem->pooling == RIDGE_POOLING_NONE && call->table_count == 1 && !problem->bags &&
        !problem->features && !problem->positional_weight_count) {
        problem->bag_form = BAGS_OF_ONE;
        problem->batch_size = problem->index_count;
    }
    TRY(check_features(call));
    TRY(bag_entries(call) ? require(problem->bags, "bags") : RIDGE_OK);
    TRY(problem->index_count ? require(problem->indices, "indices") : RIDGE_OK);
    return problem->positional_weight_count ? require(problem->weights, "weights") : RIDGE_OK;
}

/* The feature that starts an output, and so has its place and its rows. */
static ALWAYS_INLINE feature start_of_output(const lookup_call *call, int64_t number) {
    return feature_at(call, number, 0, (uint8_t *)call->problem.output);
}

tensor output_view(const lookup_call *call, int64_t number) {
    const feature first = start_of_output(call, number);
    const int64_t size = float_size(call->problem.output_dtype);
    return (tensor){
        first.output,
        call->problem.output_dtype,
        .element_size = size,
        .rank = 2,
        .shape = {first.output_rows, call->problem.features ? first.table->layout.dim : call->width},
        .strides = {first.output_stride * size, size}};
}

typedef struct {
    uintptr_t start, end;
} address_range;

/* `hull` holds all the outputs. Most inputs are outside it, which takes two comparisons to see. */
static ALWAYS_INLINE ridge_status check_apart(const lookup_call *call, address_range hull, const void *input,
                                              int64_t bytes, const char *name) {
    if (!input || (uintptr_t)input >= hull.end || (uintptr_t)input + (uintptr_t)bytes <= hull.start) {
        return RIDGE_OK;
    }
    for (int64_t i = 0; i < output_count(call); i++) {
        const tensor output = output_view(call, i), read = tensor_of_bytes(input, bytes);
        if (tensors_overlap(&output, &read)) {
            return fail(RIDGE_INVALID_ARGUMENT, "the output overlaps %s", name);
        }
    }
    return RIDGE_OK;
}

static ridge_status check_outputs_are_apart(const lookup_call *call) {
    const ridge_embedding_problem *problem = &call->problem;
    address_range hull = {UINTPTR_MAX, 0};
    for (int64_t i = 0; i < output_count(call); i++) {
        const feature first = start_of_output(call, i);
        const uintptr_t start = (uintptr_t)first.output;
        const uintptr_t end =
            start + (uintptr_t)(first.output_rows * first.output_stride * float_size(problem->output_dtype));
        hull = end == start ? hull
                            : (address_range){start < hull.start ? start : hull.start,
                                              end > hull.end ? end : hull.end};
    }
    TRY(check_apart(call, hull, problem->indices, problem->index_count * dtype_size(problem->index_dtype),
                    "the indices"));
    TRY(check_apart(call, hull, problem->bags, bag_entries(call) * dtype_size(problem->bag_dtype),
                    "the bags"));
    TRY(check_apart(call, hull, problem->weights, weight_count(problem) * (int64_t)sizeof(float),
                    "the weights"));
    for (int64_t i = 0; i < call->table_count; i++) {
        const ridge_embedding_layout *layout = &call->tables[i]->layout;
        TRY(check_apart(call, hull, layout->rows, stored_bytes(call->tables[i]), "a table's rows"));
        TRY(check_apart(call, hull, layout->mapping, layout->mapping_count * (int64_t)sizeof(int32_t),
                        "a table's mapping"));
    }
    return RIDGE_OK;
}

ridge_status adopt_call(lookup_call *call, const ridge_context *context, ridge_embedding_table *const *tables,
                        int64_t table_count, const ridge_embedding_problem *problem) {
    *call = (lookup_call){tables, table_count, RIDGE_EMBEDDING_PROBLEM_INIT};
    TRY(adopt_struct(&call->problem, sizeof call->problem, problem, "problem"));
    TRY(check_tables(context, call));
    TRY(check_problem(call));
    const bool reads_copies = !device_is_host(context->device) && context->pointers == RIDGE_POINTERS_HOST;
    return reads_copies ? RIDGE_OK : check_outputs_are_apart(call);
}
