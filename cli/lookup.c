/* `ridge lookup`: reads indices from files, pools those rows of the tables in a table file, and writes the
 * result. A *bag* is the indices that are pooled into one row of the result. Bags are given by offsets, by
 * lengths, or as the rows of a 2-D array of indices. */
#include "cli/command.h"

#include "cli/result_file.h"
#include "core/text.h"
#include "device/context.h"
#include "io/arrays.h"
#include "report/report.h"

#include <math.h>
#include <ridge/table_file.h>
#include <string.h>

typedef struct {
    arena *scope;
    ridge_context_options context;
    const char *file, *indices, *offsets, *lengths, *weights;
    common_flags common;
    const char **tables;
    int table_count;
    bool include_last_offset, positional;
    int64_t padding_index;
    int pooling, dtype;
    ridge_unknown unknown;
    int64_t unknown_index;
    bool has_unknown;
} request;

enum {
    OPTION_OFFSETS = 0x100,
    OPTION_LAST_OFFSET,
    OPTION_LENGTHS,
    OPTION_POSITIONAL,
    OPTION_PADDING,
    OPTION_UNKNOWN,
    OPTION_RESULT_TYPE
};

static const struct argp_option flags[] = {
    {"table", 'T', "NAME", 0,
     "The table, if the file has several. If repeated, the bags are shared out among the tables in order, "
     "and their results stand side by side"},
    {"indices", 'i', "I.npy", 0, "The rows to add up. If 2-D, each of its rows is a bag"},
    {"offsets", OPTION_OFFSETS, "O.npy", 0, "Where each bag starts"},
    {"include-last-offset", OPTION_LAST_OFFSET, 0, 0, "The offsets end with the number of indices"},
    {"lengths", OPTION_LENGTHS, "L.npy", 0, "Or how long each bag is"},
    {"weights", 'w', "W.npy", 0, "A weight for each index"},
    {"positional", OPTION_POSITIONAL, 0, 0, "The weights are for the positions in a bag instead"},
    {"padding-index", OPTION_PADDING, "N", 0, "Skip this index, and do not count it in a mean"},
    {"unknown", OPTION_UNKNOWN, "error|skip|N", 0,
     "What an index out of range means: an error, nothing, or index N (default: the table's own policy)"},
    {"mode", 'm', "sum|mean|max|none", 0,
     "How to pool a bag (default: sum); none gives a row for each index"},
    {"dtype", OPTION_RESULT_TYPE, "float32|float16|bfloat16", 0, "The result's type (default: float32)"},
    {"variant", OPTION_VARIANT, "NAME", 0, "The kernel, such as avx2 (default: the best)"},
    {NULL, 'o', "OUT.npy", 0, "Where to write the result, a row for each bag"},
    {0}};

static const char doc[] = "Pools bags of rows from tables that 'ridge quantize' made.\v"
                          "Examples:\n"
                          "  ridge lookup table.safetensors --indices i.npy --offsets o.npy -o out.npy\n"
                          "  ridge lookup tables.safetensors --table user --table item \\\n"
                          "      --indices i.npy --lengths l.npy --mode mean -o out.npy";

static ridge_status check_flags(const request *given) {
    if (given->offsets && given->lengths) {
        return fail(RIDGE_INVALID_ARGUMENT, "give --offsets or --lengths, not both");
    }
    if (given->include_last_offset && !given->offsets) {
        return fail(RIDGE_INVALID_ARGUMENT, "--include-last-offset needs --offsets");
    }
    return given->positional && !given->weights ? fail(RIDGE_INVALID_ARGUMENT, "--positional needs --weights")
                                                : RIDGE_OK;
}

static ridge_status parse_unknown(const char *text, request *given) {
    given->has_unknown = true;
    given->unknown = strcmp(text, "error") == 0  ? RIDGE_UNKNOWN_ERROR
                     : strcmp(text, "skip") == 0 ? RIDGE_UNKNOWN_SKIP
                                                 : RIDGE_UNKNOWN_REPLACE;
    return given->unknown != RIDGE_UNKNOWN_REPLACE ||
                   parse_integer(text, "", 0, INT64_MAX, &given->unknown_index) == RIDGE_OK
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT, "--unknown is '%s'; it must be error, skip or an index", text);
}

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    request *given = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &given->context;
        given->tables = arena_allocate(given->scope, state->argc, sizeof *given->tables);
        return given->tables ? 0 : ENOMEM;
    case ARGP_KEY_ARG:
        given->file = text;
        return state->arg_num == 0 ? 0 : ARGP_ERR_UNKNOWN;
    case 'T':
        given->tables[given->table_count++] = text;
        return 0;
    case 'i':
        given->indices = text;
        return 0;
    case OPTION_OFFSETS:
        given->offsets = text;
        return 0;
    case OPTION_LAST_OFFSET:
        given->include_last_offset = true;
        return 0;
    case OPTION_LENGTHS:
        given->lengths = text;
        return 0;
    case 'w':
        given->weights = text;
        return 0;
    case OPTION_POSITIONAL:
        given->positional = true;
        return 0;
    case OPTION_PADDING:
        return usage_check(state,
                           parse_integer(text, "--padding-index", 0, INT64_MAX, &given->padding_index));
    case 'm':
        return usage_check(state, parse_choice(text, "--mode", "sum,mean,max,none", &given->pooling));
    case OPTION_UNKNOWN:
        return usage_check(state, parse_unknown(text, given));
    case OPTION_RESULT_TYPE:
        return usage_check(state, parse_choice(text, "--dtype", "float32,float16,bfloat16", &given->dtype));
    case ARGP_KEY_END:
        usage_require(state, given->file, "the table file");
        usage_require(state, given->indices, "--indices");
        usage_require(state, given->common.output, "-o OUT.npy");
        return usage_check(state, check_flags(given));
    default:
        return parse_common_flag(key, text, &given->common);
    }
}

static void close_file(void *file) {
    ridge_table_file_close(file);
}

static void destroy_table(void *table) {
    ridge_embedding_table_destroy(table);
}

static ridge_status choose_only_table(request *given, const ridge_table_file *file) {
    char names[1024] = "";
    int64_t count = 0;
    for (; ridge_table_file_name(file, count); count++) {
        append_to_list(names, sizeof names, ridge_table_file_name(file, count));
    }
    if (count != 1) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s has %" PRId64 " tables; choose with --table: %s", given->file,
                    count, names);
    }
    given->tables[given->table_count++] = ridge_table_file_name(file, 0);
    return RIDGE_OK;
}

static ridge_status open_tables(request *given, ridge_context *context, const ridge_table_file *file,
                                int64_t index_count, ridge_embedding_table **tables, int64_t *width) {
    /* Reading ahead pays once about one page in this many is needed. */
    enum { BYTES_PER_INDEX = 16 * 4096 };
    for (int i = 0; i < given->table_count; i++) {
        ridge_embedding_layout layout = RIDGE_EMBEDDING_LAYOUT_INIT;
        TRY(ridge_table_file_layout(file, given->tables[i], &layout));
        layout.padding_index = given->padding_index >= 0 ? given->padding_index : layout.padding_index;
        if (given->has_unknown) {
            layout.unknown = given->unknown;
            layout.unknown_index = given->unknown_index;
        }
        int64_t bytes = layout.row_count * ridge_embedding_row_bytes(layout.bits, layout.dim);
        if (device_is_host(context->device) && index_count / given->table_count < bytes / BYTES_PER_INDEX) {
            file_expect_few_reads(layout.rows, bytes);
        }
        TRY_IN(ridge_embedding_table_create(context, &layout, &tables[i]), "%s: table '%s'", given->file,
               given->tables[i]);
        TRY(arena_defer(given->scope, destroy_table, tables[i]));
        *width = layout.dim + (given->pooling == RIDGE_POOLING_NONE ? 0 : *width);
    }
    return RIDGE_OK;
}

static ridge_status read_integers(const char *path, int max_rank, arena *scope, tensor *array,
                                  const void **values, ridge_dtype *type) {
    TRY(read_array(path, scope, array));
    /* numpy makes an empty list float64. */
    if ((!dtype_is_integer(array->dtype) && tensor_count(array) > 0) || array->rank > max_rank) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s holds %s of shape %s, and must be a list of integers", path,
                    array->type_name, format_shape(array).text);
    }
    *type = array->dtype == RIDGE_INT32 ? RIDGE_INT32 : RIDGE_INT64;
    TRY_IN(tensor_count(array) ? tensor_as(array, *type, scope, values) : RIDGE_OK, "%s", path);
    return RIDGE_OK;
}

static ridge_status bags_from_rows(const request *given, const tensor *indices,
                                   ridge_embedding_problem *problem) {
    if (indices->rank != 2) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "%s has the shape %s, so --offsets or --lengths must cut it into bags", given->indices,
                    format_shape(indices).text);
    }
    int64_t *lengths = arena_allocate(given->scope, indices->shape[0], sizeof *lengths);
    TRY(allocated(lengths));
    for (int64_t bag = 0; bag < indices->shape[0]; bag++) {
        lengths[bag] = indices->shape[1];
    }
    problem->bags = lengths;
    problem->bag_form = RIDGE_BAG_LENGTHS;
    problem->batch_size = indices->shape[0];
    return RIDGE_OK;
}

/* Leaves the number of bags over all tables in batch_size. */
static ridge_status read_bags(const request *given, ridge_embedding_problem *problem) {
    const char *path = given->offsets ? given->offsets : given->lengths;
    tensor indices, bags;
    TRY(read_integers(given->indices, path ? 1 : 2, given->scope, &indices, &problem->indices,
                      &problem->index_dtype));
    problem->index_count = tensor_count(&indices);
    if (!path && given->pooling == RIDGE_POOLING_NONE && given->table_count == 1 && !given->positional) {
        return RIDGE_OK;
    }
    if (!path) {
        return bags_from_rows(given, &indices, problem);
    }
    TRY(read_integers(path, 1, given->scope, &bags, &problem->bags, &problem->bag_dtype));
    problem->bag_form = given->lengths               ? RIDGE_BAG_LENGTHS
                        : given->include_last_offset ? RIDGE_BAG_OFFSETS_WITH_END
                                                     : RIDGE_BAG_OFFSETS;
    problem->batch_size = tensor_count(&bags) - given->include_last_offset;
    return problem->batch_size >= 0 ? RIDGE_OK
                                    : fail(RIDGE_INVALID_ARGUMENT,
                                           "%s is empty, and --include-last-offset needs one offset", path);
}

static ridge_status read_weights(const request *given, ridge_embedding_problem *problem) {
    tensor weights;
    TRY(read_array(given->weights, given->scope, &weights));
    int64_t count = tensor_count(&weights);
    if (count != problem->index_count && (!given->positional || count == 0)) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s has %" PRId64 " weights for %" PRId64 " indices",
                    given->weights, count, problem->index_count);
    }
    problem->positional_weight_count = given->positional ? count : 0;
    TRY_IN(tensor_as(&weights, RIDGE_FLOAT32, given->scope, (const void **)&problem->weights), "%s",
           given->weights);
    for (int64_t i = 0; i < count && weights.dtype == RIDGE_FLOAT64; i++) {
        double weight = 0;
        if (isinf(problem->weights[i]) &&
            tensor_convert(&weights, i, 1, RIDGE_FLOAT64, &weight) == RIDGE_OK && isfinite(weight)) {
            return fail(RIDGE_INVALID_ARGUMENT, "%s: weight %" PRId64 " is %g, which does not fit float32",
                        given->weights, i, weight);
        }
    }
    return RIDGE_OK;
}

static ridge_status read_problem(const request *given, ridge_embedding_problem *problem) {
    TRY(read_bags(given, problem));
    if (problem->batch_size % given->table_count != 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "%" PRId64 " bags cannot be shared equally among %d tables",
                    problem->batch_size, given->table_count);
    }
    problem->batch_size /= given->table_count;
    problem->variant = given->common.variant;
    problem->names = given->table_count > 1 ? given->tables : NULL;
    problem->output_dtype = (const ridge_dtype[]){RIDGE_FLOAT32, RIDGE_FLOAT16, RIDGE_BFLOAT16}[given->dtype];
    problem->pooling = (ridge_pooling)given->pooling;
    return given->weights ? read_weights(given, problem) : RIDGE_OK;
}

static ridge_status report_unknown(const request *given, ridge_context *context,
                                   ridge_embedding_table *const *tables) {
    for (int i = 0; i < given->table_count; i++) {
        int64_t count = 0;
        TRY(ridge_embedding_table_unknown_count(context, tables[i], &count));
        if (count > 0) {
            write_line((page){stderr, STYLE_PLAIN}, TINT_NONE, "table '%s': indices out of range: %" PRId64,
                       given->tables[i], count);
        }
    }
    return RIDGE_OK;
}

static ridge_status lookup(invocation *call) {
    const struct argp_child children[] = {{&context_parser}, {0}};
    const struct argp parser = {
        flags, parse_flag, "TABLES.safetensors --indices I.npy --offsets O.npy -o OUT.npy", doc, children};
    request given = {&call->scope, RIDGE_CONTEXT_OPTIONS_INIT, .padding_index = -1};
    TRY(parse_arguments(call, &parser, &given));
    const char *inputs[] = {given.file, given.indices, given.offsets, given.lengths, given.weights};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        TRY(check_spares(given.common.output, inputs[i]));
    }
    ridge_context *context = NULL;
    TRY(open_context(call, &given.context, &context));
    ridge_embedding_table **tables = arena_allocate(&call->scope, given.table_count + 1, sizeof(void *));
    TRY(allocated(tables));
    tensor result = {.rank = 2};
    ridge_table_file *table_file = NULL;
    TRY(ridge_table_file_map(given.file, &table_file));
    TRY(arena_defer(given.scope, close_file, table_file));
    TRY(given.table_count == 0 ? choose_only_table(&given, table_file) : RIDGE_OK);
    ridge_embedding_problem problem = RIDGE_EMBEDDING_PROBLEM_INIT;
    TRY(read_problem(&given, &problem));
    TRY(open_tables(&given, context, table_file, problem.index_count, tables, &result.shape[1]));

    result.shape[0] = problem.pooling == RIDGE_POOLING_NONE ? problem.index_count : problem.batch_size;
    tensor_set_dtype(&result, problem.output_dtype);
    TRY_IN(allocate_array(&result, &call->scope, (void **)&problem.output), "the result");
    output_file *file = NULL;
    TRY(open_for_array(given.common.output, &result, &call->scope, &file));
    const char *bags = given.offsets ? given.offsets : given.lengths;
    TRY_IN(ridge_embedding_lookup(context, tables, given.table_count, &problem), "%s%s%s", given.indices,
           bags ? " with " : "", bags ? bags : "");
    TRY(report_unknown(&given, context, tables));
    TRY(write_array(file, &result));
    return commit_result(file);
}

const command lookup_command = {"lookup", "Pool bags of rows from quantized tables", lookup};
