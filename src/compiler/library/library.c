/* Compiling the library's functions, each at most once for a kernel. */
#include "compiler/library/library.h"

#include "compiler/lower/lower.h"
#include "compiler/passes/passes.h"

#include <string.h>

extern const char math_pairs_js[], math_exponentials_js[], math_angles_js[], math_remainder_js[];
extern const char software_doubles_js[];

typedef struct library_source {
    source_file file;
    syntax_tree tree;
} library_source;

/* Parsing takes much of a small kernel's compile time, so each part is parsed alone. */
static const library_source *parse_part(kernel_library *library, library_part part) {
    static const char *const math_texts[] = {[PART_EXPONENTIALS] = math_exponentials_js,
                                             [PART_ANGLES] = math_angles_js,
                                             [PART_REMAINDER] = math_remainder_js};
    workspace *space = library->space;
    if (!library->sources[part]) {
        source_file kernel_source = space->source;
        space->source = part == PART_DOUBLES
                            ? (source_file){"software_doubles.js", software_doubles_js}
                            : (source_file){"Ridge's math library",
                                            workspace_format(space, "%s%s", math_pairs_js, math_texts[part])};
        library_source *source = NEW(space, library_source, 1);
        *source = (library_source){space->source, parse_helpers(space)};
        library->sources[part] = source;
        space->source = kernel_source;
    }
    return library->sources[part];
}

static library_part part_of(const ir_node *node) {
    static const bool is_of_angles[MATH_COUNT] = {
        [MATH_SIN] = true,  [MATH_COS] = true,  [MATH_TAN] = true,  [MATH_ASIN] = true,
        [MATH_ACOS] = true, [MATH_ATAN] = true, [MATH_ATAN2] = true};
    return node->op != IR_MATH ? PART_REMAINDER : is_of_angles[node->index] ? PART_ANGLES : PART_EXPONENTIALS;
}

static const ir_program *lower_from(workspace *space, const library_source *source,
                                    const ir_signature *signature, const ir_function *function) {
    source_file kernel_source = space->source;
    space->source = source->file;
    const ir_program *lowered = lower_function(space, &source->tree, signature, function);
    space->source = kernel_source;
    return optimize(space, lowered, &(assumptions){0});
}

static const ir_function *keep(workspace *space, const ir_function *function) {
    return memcpy(NEW(space, ir_function, 1), function, sizeof *function);
}

/* Whether pairs keep their low parts. Fast math does without them where that stays within 3.5 ULP. Software
 * doubles do wherever whole results stay exact, since each operation is a hundred instructions. */
static bool compensates(const kernel_library *library, const ir_node *node, bool is_narrow) {
    if (node->type == IR_F32 && !is_narrow) {
        return false;
    }
    if (node->type != IR_F32 && !library->unit.has_doubles) {
        return node->index == MATH_LOG || node->index == MATH_LOG10;
    }
    static const bool needs_low_parts[MATH_COUNT] = {
        [MATH_POW] = true,   [MATH_TAN] = true,  [MATH_LOG10] = true,
        [MATH_ACOSH] = true, [MATH_ASIN] = true, [MATH_ACOS] = true};
    return !library->fast_math || needs_low_parts[node->index];
}

static const ir_signature *math_signature(const kernel_library *library, const ir_node *node) {
    static const char *const names[] = {"single", "narrow", "fuses", "compensates"};
    bool is_single = node->type == IR_F32;
    bool fuses = library->unit.has_fma && (is_single || library->unit.has_doubles);
    /* Without fma, pairs of float32 cost more than doubles do. Only exp and log need none. */
    bool needs_pairs = node->index != MATH_EXP && node->index != MATH_LOG;
    bool is_narrow =
        is_single && node->op == IR_MATH && (fuses || !library->unit.has_doubles || !needs_pairs);
    const bool flags[] = {is_single, is_narrow, fuses, compensates(library, node, is_narrow)};
    ir_input *constants = NEW(library->space, ir_input, COUNT_OF(names));
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        constants[i] = (ir_input){names[i], RIDGE_BOOL, .number = flags[i]};
    }
    ir_signature *signature = NEW(library->space, ir_signature, 1);
    *signature = (ir_signature){.inputs = constants,
                                .input_count = COUNT_OF(names),
                                .precision = is_narrow ? PRECISION_SINGLE : PRECISION_DOUBLE};
    return signature;
}

static ir_function describe_math(workspace *space, const ir_node *node) {
    const char *name = node->op == IR_MATH ? ir_math_of(node->index)->name : "remainder";
    ir_type type = node->type == IR_F32 ? IR_F32 : IR_F64;
    return (ir_function){node->is_rare ? workspace_format(space, "%sRarely", name) : name,
                         .parameters = {type, type}, .result = type, .parameter_count = node->operand_count,
                         .is_rare = node->is_rare};
}

const ir_program *lower_math(kernel_library *library, const ir_node *node) {
    workspace *space = library->space;
    ir_function function = describe_math(space, node);
    return lower_from(space, parse_part(library, part_of(node)), math_signature(library, node),
                      keep(space, &function));
}

static const ir_program *find_compiled(const kernel_library *library, const ir_function *wanted, int lanes) {
    for (int i = 0; i < library->function_count; i++) {
        const ir_program *known = library->functions[i];
        if (strcmp(known->function->name, wanted->name) == 0 && known->function->result == wanted->result &&
            known->lanes == lanes) {
            return known;
        }
    }
    return NULL;
}

static const ir_program *add_compiled(kernel_library *library, const ir_program *scalar, int lanes) {
    ir_program *compiled = call_library(library, vectorize(library->space, scalar, lanes));
    ir_function numbered = *compiled->function;
    numbered.index = library->function_count;
    compiled->function = keep(library->space, &numbered);
    APPEND(library->space, library->functions, library->function_count, compiled);
    return compiled;
}

const ir_program *math_function(kernel_library *library, const ir_node *node) {
    ir_function wanted = describe_math(library->space, node);
    const ir_program *known = find_compiled(library, &wanted, node->lanes);
    return known ? known : add_compiled(library, lower_math(library, node), node->lanes);
}

const ir_program *doubles_function(kernel_library *library, const ir_function *wanted) {
    static const ir_signature signature = {.precision = PRECISION_SINGLE};
    workspace *space = library->space;
    const ir_program *known = find_compiled(library, wanted, 1);
    return known ? known
                 : add_compiled(
                       library,
                       lower_from(space, parse_part(library, PART_DOUBLES), &signature, keep(space, wanted)),
                       1);
}
