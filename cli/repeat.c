#include "cli/command.h"

#include "cli/result_file.h"
#include "io/arrays.h"

#include <ridge/repeat.h>

typedef struct {
    int64_t values[RIDGE_REPEAT_MAX_RANK];
    int32_t length;
} count_list;

typedef struct {
    ridge_context_options context;
    common_flags common;
    const char *source_path;
    count_list inner, outer;
} repeat_arguments;

enum { OPTION_INNER = 0x100, OPTION_OUTER };

static const struct argp_option options[] = {
    {"inner", OPTION_INNER, "N,N...", 0, "Repeat each element this often along each axis (numpy.repeat)"},
    {"outer", OPTION_OUTER, "N,N...", 0, "Repeat each whole axis this often (numpy.tile)"},
    {NULL, 'o', "Y.npy", 0, "Where to write the result, as .npy or .safetensors"},
    {"variant", OPTION_VARIANT, "NAME", 0, "auto (the default), source, output, broadcast, avx2..."},
    {0}};

static ridge_status parse_counts(const char *text, const char *name, count_list *counts) {
    return parse_extents(text, ",", name, RIDGE_REPEAT_MAX_RANK, INT64_MAX, counts->values, &counts->length);
}

static error_t parse_option(int key, char *text, struct argp_state *state) {
    repeat_arguments *arguments = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &arguments->context;
        return 0;
    case OPTION_INNER:
        return usage_check(state, parse_counts(text, "--inner", &arguments->inner));
    case OPTION_OUTER:
        return usage_check(state, parse_counts(text, "--outer", &arguments->outer));
    case ARGP_KEY_ARG:
        if (arguments->source_path) {
            return ARGP_ERR_UNKNOWN;
        }
        arguments->source_path = text;
        return 0;
    case ARGP_KEY_END:
        usage_require(state, arguments->source_path, "X.npy");
        usage_require(state, arguments->common.output, "-o Y.npy");
        return 0;
    default:
        return parse_common_flag(key, text, &arguments->common);
    }
}

static const struct argp parser = {
    options, parse_option, "X.npy -o Y.npy",
    "Repeats an array along its axes. The result has the same element type.\v"
    "Counts are in the order of the shape. A short list, or a short shape, is padded with ones on the "
    "left.\n\n"
    "Examples:\n"
    "  ridge repeat image.npy --inner 2,2,1 -o twice_the_size.npy\n"
    "  ridge repeat x.npy --inner 2,1 --outer 1,3 -o y.npy",
    (const struct argp_child[]){{&context_parser}, {0}}};

static ridge_status run(invocation *call) {
    repeat_arguments arguments = {.context = RIDGE_CONTEXT_OPTIONS_INIT};
    tensor source;
    TRY(parse_arguments(call, &parser, &arguments));
    TRY(read_array(arguments.source_path, &call->scope, &source));

    ridge_repeat_problem problem = RIDGE_REPEAT_PROBLEM_INIT;
    problem.source = source.data;
    problem.element_size = source.element_size;
    problem.rank = source.rank;
    problem.shape = source.shape;
    problem.strides = source.strides;
    problem.inner = arguments.inner.values;
    problem.inner_rank = arguments.inner.length;
    problem.outer = arguments.outer.values;
    problem.outer_rank = arguments.outer.length;
    problem.variant = arguments.common.variant;

    tensor result = source;
    ridge_context *context = NULL;
    output_file *file = NULL;
    TRY(ridge_repeat_shape(&problem, &result.rank, result.shape, NULL));
    TRY_IN(allocate_array(&result, &call->scope, &problem.output), "the result");
    TRY(open_context(call, &arguments.context, &context));
    TRY(open_for_array(arguments.common.output, &result, &call->scope, &file));
    TRY(ridge_repeat(context, &problem));
    TRY(write_array(file, &result));
    return commit_result(file);
}

const command repeat_command = {"repeat", "Repeat an array's elements and axes", run};
