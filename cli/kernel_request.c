/* From a command line to a kernel and a call of it. An *ARG* is the text of one argument or constant: a
 * number, `true` or `false`, `random:SHAPE`, or the path of an array or a PNG image. */
#include "cli/kernel_request.h"

#include "cli/result_file.h"
#include "core/random.h"
#include "core/text.h"
#include "io/arrays.h"
#include "io/png.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum {
    OPTION_OUTPUT = 0x300,
    OPTION_CONSTANT,
    OPTION_DTYPE,
    OPTION_SEED,
    OPTION_PRECISION,
    OPTION_FAST_MATH,
    OPTION_CHECKED,
    OPTION_MAX_ITERATIONS
};

static const struct argp_option flags[] = {
    {"output", OPTION_OUTPUT, "X[,Y[,Z]]", 0, "The cells to compute; the result has the shape (Z, Y, X)"},
    {"const", OPTION_CONSTANT, "NAME=ARG", 0, "Set this.constants.NAME"},
    {"dtype", OPTION_DTYPE, "TYPE", 0,
     "Of the result: float32 (the default), float64, int32, uint32, uint8..."},
    {"seed", OPTION_SEED, "N", 0, "For Math.random (default: 0); each step adds 1"},
    {"precision", OPTION_PRECISION, "auto|f32|f64", 0,
     "Of fractions. f64 is JavaScript's own; auto, the default, uses it where it matters"},
    {"fast-math", OPTION_FAST_MATH, 0, 0, "Allow fused multiply-adds, reordered sums and less accurate Math"},
    {"checked", OPTION_CHECKED, 0, 0, "Make an index outside its array an error, where it would read 0"},
    {"max-iterations", OPTION_MAX_ITERATIONS, "N", 0, "Stop at a loop that runs longer (default: 16777216)"},
    {0}};

static ridge_status parse_dtype(const char *text, ridge_dtype *dtype) {
    static const ridge_dtype dtypes[] = {RIDGE_FLOAT32, RIDGE_FLOAT64, RIDGE_INT32, RIDGE_UINT32,
                                         RIDGE_INT16,   RIDGE_UINT16,  RIDGE_INT8,  RIDGE_UINT8};
    int position = 0;
    TRY(parse_choice(text, "--dtype", "float32,float64,int32,uint32,int16,uint16,int8,uint8", &position));
    *dtype = dtypes[position];
    return RIDGE_OK;
}

static ridge_status add_text(kernel_request *request, const char **texts, int64_t *count, const char *text) {
    if (request->call.argument_count + request->call.constant_count == MAX_INPUTS) {
        return fail(RIDGE_INVALID_ARGUMENT, "a kernel takes at most %d arguments and constants together",
                    MAX_INPUTS);
    }
    texts[(*count)++] = text;
    return RIDGE_OK;
}

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    kernel_request *request = state->input;
    ridge_kernel_call *call = &request->call;
    int32_t position = 0;
    switch (key) {
    case ARGP_KEY_ARG:
        if (!request->options.name) {
            request->options.name = text;
            return 0;
        }
        return usage_check(state, add_text(request, request->argument_texts, &call->argument_count, text));
    case OPTION_OUTPUT:
        call->output[1] = call->output[2] = -1;
        return usage_check(state,
                           parse_extents(text, ",", "--output", 3, INT32_MAX, call->output, &position));
    case OPTION_CONSTANT:
        usage_require(state, strchr(text, '='), "the =ARG of --const");
        return usage_check(state, add_text(request, request->constant_texts, &call->constant_count, text));
    case OPTION_DTYPE:
        return usage_check(state, parse_dtype(text, &request->options.dtype));
    case OPTION_SEED:
        return usage_check(state, parse_integer(text, "--seed", 0, INT64_MAX / 2, &call->seed));
    case OPTION_PRECISION:
        usage_check(state, parse_choice(text, "--precision", "auto,f32,f64", &position));
        request->options.precision =
            (ridge_dtype[]){RIDGE_PRECISION_AUTO, RIDGE_FLOAT32, RIDGE_FLOAT64}[position];
        return 0;
    case OPTION_FAST_MATH:
        request->options.fast_math = true;
        return 0;
    case OPTION_CHECKED:
        request->options.checked = true;
        return 0;
    case OPTION_MAX_ITERATIONS:
        return usage_check(
            state, parse_integer(text, "--max-iterations", 1, INT64_MAX, &request->options.max_iterations));
    case ARGP_KEY_END:
        usage_require(state, request->options.name, "the kernel's file");
        usage_require(state, call->output[0] >= 0 ? call : NULL, "--output X[,Y[,Z]]");
        return 0;
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

const struct argp kernel_parser = {flags, parse_flag};

static bool read_number(const char *text, double *number) {
    char *end = NULL;
    *number = strtod(text, &end);
    return end != text && !*end;
}

ridge_status parse_kernel_arguments(invocation *call, const struct argp *parser, void *input,
                                    kernel_request *request) {
    *request = (kernel_request){RIDGE_KERNEL_OPTIONS_INIT, RIDGE_KERNEL_CALL_INIT};
    request->options.name = NULL;
    request->call.seed = 0;
    /* A space in front keeps argp from taking a negative number for options. */
    for (char **word = call->arguments + call->first; *word; word++) {
        double number = 0;
        if (**word == '-' && read_number(*word, &number)) {
            *word = arena_format(&call->scope, " %s", *word);
            TRY(allocated(*word));
        }
    }
    return parse_arguments(call, parser, input);
}

ridge_status value_as_tensor(const ridge_kernel_value *value, tensor *array, int64_t *bytes) {
    *array = (tensor){value->data, .rank = value->rank};
    memcpy(array->shape, value->shape, sizeof value->shape);
    tensor_set_dtype(array, value->dtype);
    return value->data ? tensor_lay_out(array, false, bytes) : lay_out_in_memory(array, bytes);
}

static ridge_status make_random(const char *shape, uint64_t seed, arena *scope, ridge_kernel_value *value) {
    tensor array;
    int64_t bytes = 0;
    value->dtype = RIDGE_FLOAT32;
    TRY(parse_extents(shape, "x", "the shape of a random array", MAX_ARRAY_RANK, INT32_MAX, value->shape,
                      &value->rank));
    TRY(value_as_tensor(value, &array, &bytes));
    float *elements = arena_allocate(scope, bytes, 1);
    TRY(allocated(elements));
    uint64_t state = mix64(seed + 1);
    for (int64_t i = 0; i < bytes / (int64_t)sizeof *elements; i++) {
        elements[i] = random_between(&state, 0, 1);
    }
    value->data = elements;
    return RIDGE_OK;
}

/* In row-major order and this machine's byte order, with the type unchanged. */
static ridge_status make_plain(const tensor *array, arena *scope, const void **elements) {
    int64_t size = array->element_size;
    uint8_t *copy = arena_allocate(scope, tensor_count(array), size);
    TRY(allocated(copy));
    tensor plain = *array;
    int64_t bytes = 0;
    TRY(tensor_lay_out(&plain, false, &bytes));
    plain.data = copy;
    tensor_copy(&plain, array);
    for (int64_t i = 0, count = array->big_endian ? tensor_count(array) : 0; i < count; i++) {
        uint64_t bits = 0;
        memcpy(&bits, copy + i * size, (size_t)size);
        bits = __builtin_bswap64(bits) >> (64 - 8 * size);
        memcpy(copy + i * size, &bits, (size_t)size);
    }
    *elements = copy;
    return RIDGE_OK;
}

static ridge_status adopt_array(const tensor *array, arena *scope, ridge_kernel_value *value) {
    if (array->dtype == DTYPE_OPAQUE || array->rank > MAX_ARRAY_RANK) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "it holds %s of shape %s; kernels read numbers in up to %d dimensions", array->type_name,
                    format_shape(array).text, MAX_ARRAY_RANK);
    }
    bool is_narrow = dtype_is_float(array->dtype) && array->element_size < 4;
    value->dtype = is_narrow ? RIDGE_FLOAT32 : array->dtype;
    value->rank = array->rank;
    memcpy(value->shape, array->shape, (size_t)array->rank * sizeof(int64_t));
    TRY(is_narrow || tensor_is_plain(array, array->dtype)
            ? tensor_as(array, value->dtype, scope, &value->data)
            : make_plain(array, scope, &value->data));
    value->number = array->rank == 0 ? dtype_load(value->dtype, value->data) : 0;
    return RIDGE_OK;
}

static ridge_status read_file_value(const char *path, arena *scope, ridge_kernel_value *value) {
    mapped_file file;
    tensor array;
    TRY(file_map(path, scope, &file));
    if (png_has_magic(file)) {
        TRY_IN(png_parse(file, scope, &array), "%s", path);
    } else {
        TRY(read_array(path, scope, &array));
    }
    TRY_IN(adopt_array(&array, scope, value), "%s", path);
    return RIDGE_OK;
}

static ridge_status read_value(const char *text, uint64_t seed, arena *scope, ridge_kernel_value *value) {
    static const char random_prefix[] = "random:";
    if (strcmp(text, "true") == 0 || strcmp(text, "false") == 0) {
        value->dtype = RIDGE_BOOL;
        value->number = text[0] == 't';
        return RIDGE_OK;
    }
    if (read_number(text, &value->number)) {
        bool is_whole = !strpbrk(text, strpbrk(text, "xX") ? ".pP" : ".eE") && fabs(value->number) <= 0x1p53;
        value->dtype = is_whole ? RIDGE_INT64 : RIDGE_FLOAT64;
        return RIDGE_OK;
    }
    return strncmp(text, random_prefix, strlen(random_prefix)) == 0
               ? make_random(text + strlen(random_prefix), seed, scope, value)
               : read_file_value(text, scope, value);
}

static ridge_status read_source(const char *path, arena *scope, const char **source) {
    mapped_file file;
    /* One byte past the limit is enough for the kernel to be refused. */
    TRY(file_read(path, MAX_SOURCE_BYTES + 1, scope, &file));
    int length = (int)file.size;
    if (length > 0 && memchr(file.data, 0, (size_t)length)) {
        return fail(RIDGE_BAD_FILE, "%s is not UTF-8 text; a kernel is JavaScript source", path);
    }
    *source = arena_format(scope, "%.*s", length, length > 0 ? (const char *)file.data : "");
    return allocated(*source);
}

static void destroy_kernel(void *kernel) {
    ridge_kernel_destroy(kernel);
}

ridge_status load_kernel(kernel_request *request, arena *scope) {
    ridge_kernel_call *call = &request->call;
    TRY(read_source(request->options.name, scope, &request->source));
    TRY(ridge_kernel_create(request->source, &request->options, &request->kernel));
    TRY(arena_defer(scope, destroy_kernel, request->kernel));
    ridge_kernel_value *next = request->inputs;
    call->arguments = next;
    for (int64_t i = 0; i < call->argument_count; i++, next++) {
        TRY(read_value(request->argument_texts[i], (uint64_t)(next - request->inputs), scope, next));
    }
    call->constants = next;
    for (int64_t i = 0; i < call->constant_count; i++, next++) {
        const char *text = request->constant_texts[i];
        size_t length = strcspn(text, "=");
        next->name = arena_format(scope, "%.*s", (int)length, text);
        TRY(allocated(next->name));
        TRY(read_value(text + length + 1, (uint64_t)(next - request->inputs), scope, next));
    }
    return RIDGE_OK;
}
