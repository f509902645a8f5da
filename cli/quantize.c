/* `ridge quantize`: chooses tables among the tensors of the input files, and has io/quantize_file.h write
 * them. Every tensor is a *candidate*. A *rule* is one --table flag, which takes the candidates whose names
 * match and gives them its settings. A candidate with its settings is a *recipe*. */
#include "cli/command.h"

#include "cli/quantize_inputs.h"
#include "cli/result_file.h"
#include "core/text.h"
#include "device/context.h"
#include "io/arrays.h"
#include "io/quantize_file.h"
#include "io/table_file.h"
#include "report/grid.h"

#include <fnmatch.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

/* One --table. */
typedef struct {
    const char *pattern;
    int32_t bits;          /* 0 to follow --bits. */
    double prune;          /* Negative to follow --prune. */
    int64_t padding_index; /* Negative to follow --padding-index. */
    int32_t source_bits;   /* This and `dim` are for TorchRec's rows; 0 if not stated. */
    int64_t dim;
    bool used;
} table_rule;

typedef struct {
    arena *scope;
    ridge_context_options context;
    const char **inputs;
    table_rule *rules;
    int input_count, rule_count;
    int32_t bits;
    double prune;
    int64_t padding_index;
    const char *masks, *output;
} request;

enum { OPTION_PADDING = 0x100 };

static const struct argp_option flags[] = {
    {"bits", 'b', "2|4|8", 0, "Bits for each weight"},
    {"table", 'T', "GLOB[:SETTING=V,...]", 0,
     "Take the 2-D tensors whose names match, with their own bits, prune or padding; may be repeated, and "
     "the last "
     "match wins. For TorchRec's rows, from is the bits that they have and dim their dimension"},
    {"keep", 'k', "MASKS", 0,
     "Keep the rows whose mask is 1: a .npy file, or safetensors named as the tables are"},
    {"prune", 'p', "FRACTION", 0, "Drop this share of the rows, those of least norm"},
    {"padding-index", OPTION_PADDING, "N", 0, "Record an index for lookups to skip"},
    {NULL, 'o', "TABLES.safetensors", 0, "Where to write"},
    {0}};

static const char doc[] =
    "Quantizes embedding tables to the bytes that PyTorch would make. It reads .npy files, safetensors "
    "files, "
    "a sharded checkpoint's model.safetensors.index.json, and TorchRec's quantized tables.\v"
    "Examples:\n"
    "  ridge quantize weights.npy --bits 4 --prune 0.7 -o table.safetensors\n"
    "  ridge quantize model.safetensors --bits 4 --table 'sparse.*' \\\n"
    "      --table 'sparse.user.weight:bits=2,prune=0.5' -o tables.safetensors";

static ridge_status parse_bits(const char *text, int32_t *bits) {
    int position = 0;
    TRY(parse_choice(text, "bits", "2,4,8", &position));
    *bits = 2 << position;
    return RIDGE_OK;
}

static ridge_status parse_setting(const char *key, const char *value, table_rule *rule) {
    enum { BITS, PRUNE, PADDING, FROM, DIM };
    int which = 0;
    TRY(parse_choice(key, "a setting", "bits,prune,padding,from,dim", &which));
    switch (which) {
    case BITS:
    case FROM:
        return parse_bits(value, which == BITS ? &rule->bits : &rule->source_bits);
    case PRUNE:
        return parse_number(value, key, 0, 1, &rule->prune);
    case PADDING:
        return parse_integer(value, key, 0, INT64_MAX, &rule->padding_index);
    default:
        return parse_integer(value, key, 1, MAX_DIM, &rule->dim);
    }
}

static ridge_status parse_rule(const char *text, arena *scope, table_rule *rule) {
    char *pattern = arena_format(scope, "%s", text);
    TRY(allocated(pattern));
    *rule = (table_rule){.pattern = pattern, .prune = -1, .padding_index = -1};
    /* A name may have a colon of its own, as TensorFlow's do. */
    char *settings = strrchr(pattern, ':');
    if (!settings || !strchr(settings, '=')) {
        return RIDGE_OK;
    }
    for (*settings++ = '\0'; settings;) {
        char *value = strsep(&settings, ",");
        const char *key = strsep(&value, "=");
        TRY_IN(parse_setting(key, value ? value : "", rule), "--table %s", text);
    }
    return RIDGE_OK;
}

static error_t parse_flag(int key, char *text, struct argp_state *state) {
    request *given = state->input;
    switch (key) {
    case ARGP_KEY_INIT:
        state->child_inputs[0] = &given->context;
        given->inputs = arena_allocate(given->scope, state->argc, sizeof *given->inputs);
        given->rules = arena_allocate(given->scope, state->argc, sizeof *given->rules);
        return given->inputs && given->rules ? 0 : ENOMEM;
    case ARGP_KEY_ARG:
        given->inputs[given->input_count++] = text;
        return 0;
    case 'b':
        return usage_check(state, parse_bits(text, &given->bits));
    case 'T':
        return usage_check(state, parse_rule(text, given->scope, &given->rules[given->rule_count++]));
    case 'k':
        given->masks = text;
        return 0;
    case 'p':
        return usage_check(state, parse_number(text, "--prune", 0, 1, &given->prune));
    case OPTION_PADDING:
        return usage_check(state,
                           parse_integer(text, "--padding-index", 0, INT64_MAX, &given->padding_index));
    case 'o':
        given->output = text;
        return 0;
    case ARGP_KEY_END:
        usage_require(state, given->inputs[0], "a file of weights");
        usage_require(state, given->output, "-o TABLES.safetensors");
        return usage_check(state, given->masks && given->prune > 0
                                      ? fail(RIDGE_INVALID_ARGUMENT, "give --keep or --prune, not both")
                                      : RIDGE_OK);
    default:
        return ARGP_ERR_UNKNOWN;
    }
}

static bool apply_rules(const request *given, table_recipe *table) {
    bool taken = given->rule_count == 0;
    torchrec_table *packed = &table->torchrec;
    table->bits = given->bits;
    table->prune_fraction = given->masks ? -1 : given->prune;
    table->padding_index = given->padding_index;
    for (table_rule *rule = given->rules; rule < given->rules + given->rule_count; rule++) {
        if (strcmp(rule->pattern, table->name) == 0 || fnmatch(rule->pattern, table->name, 0) == 0) {
            taken = true;
            rule->used |= can_be_table(table);
            table->bits = rule->bits ? rule->bits : table->bits;
            table->prune_fraction = rule->prune >= 0 ? rule->prune : table->prune_fraction;
            table->padding_index = rule->padding_index >= 0 ? rule->padding_index : table->padding_index;
            packed->bits = rule->source_bits ? rule->source_bits : packed->bits;
            packed->dim = rule->dim ? rule->dim : packed->dim;
        }
    }
    /* Either width stands in for the other, so that TorchRec's rows stay as they are unless both are given.
     */
    packed->is_sure_of_bits = packed->bits != 0;
    table->bits = table->bits || !packed->weight ? table->bits : packed->bits;
    packed->bits = packed->bits ? packed->bits : table->bits;
    return taken;
}

static ridge_status check_selection(const request *given, int64_t count) {
    for (const table_rule *rule = given->rules; rule < given->rules + given->rule_count; rule++) {
        if (!rule->used) {
            return fail(RIDGE_INVALID_ARGUMENT, "--table %s matches no 2-D tensor of floats", rule->pattern);
        }
    }
    if (count == 0) {
        return fail(RIDGE_INVALID_ARGUMENT, "%s has no 2-D tensor of floats", given->inputs[0]);
    }
    if (count > 1 && given->rule_count == 0) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "there are %" PRId64
                    " 2-D tensors; choose with --table NAME, or take all with --table '*'",
                    count);
    }
    return RIDGE_OK;
}

/* The types in which quantized weights come. Masks and position ids are bool and int64. */
static bool holds_codes(const tensor *array) {
    return array->dtype == DTYPE_OPAQUE || (dtype_is_float(array->dtype) && array->element_size == 1) ||
           (dtype_is_integer(array->dtype) && array->element_size < 8);
}

/* The floats that were chosen may be only the scales of a table that cannot be read. */
static ridge_status check_none_is_passed_over(const request *given, const candidate_list *all) {
    for (int64_t i = 0; i < all->count; i++) {
        table_recipe other = all->tables[i];
        if (other.weights->rank >= 2 && holds_codes(other.weights) && !can_be_table(&other) &&
            apply_rules(given, &other)) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "%s: '%s' holds %s of shape %s, which cannot be quantized; to go on without it, name "
                        "the others with --table",
                        other.source, other.name, other.weights->type_name, format_shape(other.weights).text);
        }
    }
    return RIDGE_OK;
}

/* Float8 codes are seldom the weights themselves. A scale that carries the table's name is surely its own;
 * any other may be, unless the user has looked and named the table. */
static ridge_status check_no_scale_is_dropped(const request *given, const candidate_list *all,
                                              const table_recipe *table) {
    const size_t length = strlen(table->name);
    for (int64_t i = 0; i < all->count && holds_codes(table->weights) && !table->torchrec.weight; i++) {
        const char *name = all->tables[i].name;
        const bool is_its_own = strncmp(name, table->name, length) == 0 && name[length] &&
                                strchr("._", name[length]) && strstr(name + length, "scale");
        if (is_its_own ||
            (given->rule_count == 0 && all->tables[i].weights != table->weights && strstr(name, "scale"))) {
            return fail(RIDGE_INVALID_ARGUMENT, "%s: '%s' holds %s, and '%s' %s", table->source, table->name,
                        table->weights->type_name, name,
                        is_its_own
                            ? "is its scale; multiply them out first"
                            : "may be its scale; multiply them out first, or name the table with --table");
        }
    }
    return RIDGE_OK;
}

static int compare_names(const void *a, const void *b) {
    return strcmp(*(const char *const *)a, *(const char *const *)b);
}

static ridge_status check_names_differ(const table_recipe *tables, int64_t count, arena *scope) {
    const char **names = arena_allocate(scope, count, sizeof *names);
    TRY(allocated(names));
    for (int64_t i = 0; i < count; i++) {
        names[i] = tables[i].name;
    }
    qsort(names, (size_t)count, sizeof *names, compare_names);
    for (int64_t i = 1; i < count; i++) {
        if (strcmp(names[i - 1], names[i]) == 0) {
            return fail(RIDGE_INVALID_ARGUMENT, "two files have a table called '%s'", names[i]);
        }
    }
    return RIDGE_OK;
}

static ridge_status select_tables(const request *given, const candidate_list *all, table_recipe *tables,
                                  int64_t *count) {
    for (int64_t i = 0; i < all->count; i++) {
        tables[*count] = all->tables[i];
        *count += apply_rules(given, &tables[*count]) && can_be_table(&all->tables[i]);
    }
    ridge_status status = check_selection(given, *count);
    status = status == RIDGE_OK ? check_none_is_passed_over(given, all) : status;
    if (status != RIDGE_OK) {
        list_candidates(all);
        return status;
    }
    for (const table_recipe *table = tables; table < tables + *count; table++) {
        if (table->bits == 0) {
            return fail(RIDGE_INVALID_ARGUMENT, "--bits is missing for table '%s'", table->name);
        }
        TRY(check_no_scale_is_dropped(given, all, table));
    }
    return check_names_differ(tables, *count, given->scope);
}

/* A table with a prune= of its own takes no mask. */
static ridge_status attach_masks(const request *given, table_recipe *tables, int64_t count) {
    tensor_set masks;
    bool is_npy = false;
    TRY(check_spares(given->output, given->masks));
    TRY(read_tensor_set(given->masks, given->scope, &masks, &is_npy));
    if (is_npy && count > 1) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "%s has one mask for %" PRId64 " tables; use safetensors, with their names", given->masks,
                    count);
    }
    for (table_recipe *table = tables; table < tables + count; table++) {
        if (table->prune_fraction >= 0) {
            continue;
        }
        table->mask_source = given->masks;
        table->mask = is_npy ? &masks.tensors[0].array : tensor_set_find(&masks, table->name);
        if (!table->mask) {
            return fail(RIDGE_INVALID_ARGUMENT,
                        "%s has no mask called '%s'; to keep that table whole, add --table '%s:prune=0'",
                        given->masks, table->name, table->name);
        }
    }
    return RIDGE_OK;
}

static void set_errors(grid *summary, const char *rms, const char *largest, error_total total,
                       int64_t elements) {
    if (elements > 0) {
        grid_set(summary, rms, ALIGN_RIGHT, TINT_NONE, "%.4g", sqrt(total.sum_of_squares / (double)elements));
        grid_set(summary, largest, ALIGN_RIGHT, TINT_NONE, "%.4g", total.largest);
    }
}

static ridge_status print_summary(const table_recipe *tables, int64_t count) {
    grid summary = {0};
    for (const table_recipe *table = tables; table < tables + count; table++) {
        int64_t rows = table->weights->shape[0], dim = table->dim;
        grid_add_row(&summary);
        grid_set(&summary, "table", ALIGN_LEFT, TINT_NONE, "%s", table->name);
        grid_set(&summary, "bits", ALIGN_RIGHT, TINT_NONE, "%d", table->bits);
        grid_set(&summary, "dim", ALIGN_RIGHT, TINT_NONE, "%" PRId64, dim);
        grid_set(&summary, "rows", ALIGN_RIGHT, TINT_NONE, "%" PRId64, rows);
        grid_set(&summary, "kept", ALIGN_RIGHT, TINT_NONE, "%" PRId64, table->kept_rows);
        grid_set(&summary, "bytes before", ALIGN_RIGHT, TINT_NONE, "%" PRId64,
                 tensor_count(table->weights) * table->weights->element_size +
                     (table->torchrec.scales ? 4 * rows : 0));
        grid_set(&summary, "bytes after", ALIGN_RIGHT, TINT_NONE, "%" PRId64, table->bytes);
        set_errors(&summary, "quantizing RMS", "quantizing max", table->quantizing, table->kept_rows * dim);
        set_errors(&summary, "pruning RMS", "pruning max", table->pruning, (rows - table->kept_rows) * dim);
    }
    return grid_write(&summary, wants_colour(STDOUT_FILENO) ? STYLE_COLOUR : STYLE_PLAIN, stdout);
}

/* A user who forgets the name after -o would otherwise lose the first file of weights. */
static ridge_status check_replaces_only_tables(const char *output) {
    struct stat existing;
    bool may_be_replaced =
        stat(output, &existing) != 0 || !S_ISREG(existing.st_mode) || existing.st_size == 0;
    TRY(may_be_replaced ? RIDGE_OK : table_file_recognise(output, &may_be_replaced));
    return may_be_replaced ? RIDGE_OK
                           : fail(RIDGE_INVALID_ARGUMENT,
                                  "-o %s is not a table file, so it is not replaced; name another output, or "
                                  "remove it first",
                                  output);
}

static ridge_status quantize(invocation *call) {
    const struct argp_child children[] = {{&context_parser}, {0}};
    const struct argp parser = {flags, parse_flag, "WEIGHTS... --bits B -o TABLES.safetensors", doc,
                                children};
    request given = {&call->scope, RIDGE_CONTEXT_OPTIONS_INIT, .padding_index = -1};
    TRY(parse_arguments(call, &parser, &given));
    ridge_context *context = NULL;
    TRY(open_context(call, &given.context, &context));
    if (!device_is_host(context->device)) {
        return fail(RIDGE_UNAVAILABLE, "quantizing runs on cpu and reference, not on %s",
                    given.context.device);
    }
    candidate_list all;
    TRY(read_candidates(given.inputs, given.input_count, given.output, given.scope, &all));
    table_recipe *tables = arena_allocate(&call->scope, all.count, sizeof *tables);
    TRY(allocated(tables));
    int64_t count = 0;
    TRY(select_tables(&given, &all, tables, &count));
    TRY(given.masks ? attach_masks(&given, tables, count) : RIDGE_OK);
    output_file *file = NULL;
    TRY(check_replaces_only_tables(given.output));
    TRY(open_beside_printing(given.output, ".safetensors", &call->scope, &file));
    TRY(quantize_to_file(context, tables, count, file));
    TRY(commit_result(file));
    return print_summary(tables, count);
}

const command quantize_command = {"quantize", "Quantize and prune embedding tables", quantize};
