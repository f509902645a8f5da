/* Printing scalar IR as the source of a language like C (printer.h). Node N becomes the variable vN, and a
 * jump assigns its target's phis. A *pattern* is an operation's text, with $0, $1 and $2 for its operands:
 * the dialect's own if it has one, and otherwise C's. */
#include "compiler/targets/printer.h"

#include "compiler/passes/passes.h"

#include <string.h>

c_printer start_printer_optimized(workspace *space, const c_dialect *dialect, number_unit unit,
                                  const ir_program *program, text_buffer *text) {
    c_printer self = {space, dialect, {space, unit, program->signature->fast_math}, .text = text};
    self.program = remove_jumps(space, call_library(&self.library, program));
    return self;
}

c_printer start_printer(workspace *space, const c_dialect *dialect, number_unit unit,
                        const ir_program *lowered, const range *numbers, text_buffer *text) {
    const ir_program *program = unit.has_fma ? fuse_products(space, lowered) : lowered;
    return start_printer_optimized(space, dialect, unit, optimize(space, program, &(assumptions){numbers}),
                                   text);
}

/* `of_functions` is by their index. */
static double inlined_size(const ir_region *region, const double *of_functions) {
    double size = 0;
    FOR_EACH_NODE(node, region) {
        size += node->op == IR_CALL ? of_functions[node->callee->function->index] : 1;
        size += inlined_size(&node->regions[0], of_functions) + inlined_size(&node->regions[1], of_functions);
    }
    return size;
}

double inlined_library_size(const c_printer *self) {
    double *sizes = NEW(self->space, double, self->library.function_count);
    for (int i = 0; i < self->library.function_count; i++) {
        sizes[i] = inlined_size(&self->library.functions[i]->body, sizes);
    }
    return inlined_size(&self->program->body, sizes) - ir_region_size(&self->program->body);
}

/* ---- Values ---- */

const char *integer_literal(workspace *space, int32_t number) {
    return number == INT32_MIN ? "(-2147483647 - 1)"
                               : workspace_format(space, number < 0 ? "(%d)" : "%d", number);
}

const char *decimal_literal(workspace *space, double number, bool is_single, const char *suffix) {
    char *digits = workspace_format(space, "%.*g", is_single ? 9 : 17, number);
    return workspace_format(space, digits[0] == '-' ? "(%s%s%s)" : "%s%s%s", digits,
                            strpbrk(digits, ".e") ? "" : ".0", suffix);
}

static const char *literal(const c_printer *self, ir_type type, double number) {
    if (type == IR_BOOL) {
        return number != 0 ? "true" : "false";
    }
    return type == IR_I32 && !self->dialect->is_wgsl ? integer_literal(self->space, (int32_t)number)
                                                     : self->dialect->literal(self, type, number);
}

const char *operand_text(const c_printer *self, const ir_node *node, int index) {
    const ir_node *value = node->operands[index];
    switch (value->op) {
    case IR_CONSTANT:
    case IR_UNDEFINED:
        return literal(self, value->type, value->number);
    case IR_THREAD:
        return (const char *[]){"x", "y", "z"}[value->axis];
    case IR_NUMBER:
    case IR_SEED:
        return self->dialect->argument(self, value);
    case IR_PARAMETER:
        return TEXT(self, "p%d", value->index);
    default:
        if (ir_is_leaf(value)) {
            ir_fail(self->space, value, "cannot be printed");
        }
        return TEXT(self, "v%d", value->id);
    }
}

static const char *declared_type(const c_printer *self, ir_type type) {
    const char *qualifier = self->dialect->qualifiers[type];
    return TEXT(self, "%s%s", qualifier ? qualifier : "", self->dialect->types[type]);
}

/* Of a variable called `prefix` and the node's id. */
static const char *declaration(const c_printer *self, const char *prefix, const ir_node *node) {
    bool is_quad = node->op == IR_LOAD_RUNS;
    if (self->dialect->is_wgsl) {
        return node->op == IR_PHI
                   ? TEXT(self, "var %s%d: %s", prefix, node->id, self->dialect->types[node->type])
                   : TEXT(self, "let %s%d", prefix, node->id);
    }
    return TEXT(self, "%s %s%d",
                is_quad ? self->dialect->quad_types[node->type] : declared_type(self, node->type), prefix,
                node->id);
}

static const char *choice(const c_printer *self, const char *condition, const char *a, const char *b) {
    return self->dialect->is_wgsl ? TEXT(self, "select(%s, %s, %s)", b, a, condition)
                                  : TEXT(self, "%s ? %s : %s", condition, a, b);
}

static const char *cast(const c_printer *self, const char *type, const char *value) {
    return TEXT(self, self->dialect->casts_by_call ? "%s(%s)" : "(%s)(%s)", type, value);
}

static const char *as_unsigned(const c_printer *self, const char *value) {
    return cast(self, self->dialect->is_wgsl ? "u32" : "uint", value);
}

/* An I32 may not overflow in C, and dividing is quicker without signs. */
static const char *infix_pattern(const c_printer *self, const ir_node *node, const char *sign) {
    bool is_unsigned =
        node->operands[0]->type == IR_I32 && (node->wraps || node->nonnegative || node->op == IR_SHIFT_LEFT ||
                                              node->op == IR_SHIFT_RIGHT_UNSIGNED || node->op == IR_BELOW);
    if (!is_unsigned) {
        return TEXT(self, "$0 %s%s $1", sign, node->operands[0]->type == IR_BOOL ? sign : "");
    }
    const char *pattern = TEXT(self, "%s %s %s", as_unsigned(self, "$0"), sign, as_unsigned(self, "$1"));
    return node->type == IR_I32 ? cast(self, self->dialect->types[IR_I32], pattern) : pattern;
}

static const char *usual_pattern(const c_printer *self, const ir_node *node) {
    ir_type from = node->operands[0]->type;
    const char *sign = ir_operation_of(node->op)->infix;
    if (node->op == IR_SELECT || (node->op == IR_CONVERT && ir_is_double(from) && ir_is_double(node->type))) {
        return node->op == IR_SELECT ? choice(self, "$0", "$1", "$2") : "$0";
    }
    if (!self->library.unit.has_doubles && (ir_is_double(from) || ir_is_double(node->type))) {
        return NULL;
    }
    switch (node->op) {
    case IR_NEGATE:
        return "-$0";
    case IR_NOT:
        return from == IR_BOOL ? "!$0" : "~$0";
    case IR_CONVERT:
        return cast(self, self->dialect->types[node->type], "$0");
    case IR_UNSIGNED:
        return cast(self, self->dialect->types[node->type], as_unsigned(self, "$0"));
    default:
        return sign ? infix_pattern(self, node, sign) : NULL;
    }
}

static const char *lanewise_expression(const c_printer *self, const ir_node *node) {
    const char *pattern = self->dialect->pattern(node);
    pattern = pattern ? pattern : usual_pattern(self, node);
    if (!pattern) {
        ir_fail(self->space, node, "cannot be printed");
    }
    text_buffer filled = {self->space};
    for (const char *mark = NULL; (mark = strchr(pattern, '$')); pattern = mark + 2) {
        text_print(&filled, "%.*s%s", (int)(mark - pattern), pattern,
                   operand_text(self, node, mark[1] - '0'));
    }
    text_print(&filled, "%s", pattern);
    return filled.data;
}

static const char *function_name(const c_printer *self, const ir_function *function) {
    return TEXT(self, "%s_%s", function->name, ir_type_name(function->result));
}

static const char *where_allowed(const c_printer *self, const ir_node *load, const char *element) {
    return ir_is_constant(load->operands[0], 1)
               ? element
               : choice(self, operand_text(self, load, 0), element, literal(self, load->type, 0));
}

static const char *expression(const c_printer *self, const ir_node *node) {
    switch (node->op) {
    case IR_COLUMN:
        return TEXT(self, "%s.%c", operand_text(self, node, 0), "xyzw"[node->index]);
    case IR_LOAD:
    case IR_LOAD_RUNS:
        return where_allowed(self, node, self->dialect->element(self, node));
    case IR_LOCAL_LOAD:
        return where_allowed(self, node, TEXT(self, "local%d[%s]", node->index, operand_text(self, node, 1)));
    case IR_CALL:
        return TEXT(self, "%s(%s%s)", function_name(self, node->callee->function),
                    operand_text(self, node, 0),
                    node->operand_count > 1 ? TEXT(self, ", %s", operand_text(self, node, 1)) : "");
    default:
        if (!ir_is_lanewise(node)) {
            ir_fail(self->space, node, "cannot be printed");
        }
        return lanewise_expression(self, node);
    }
}

/* ---- Statements ---- */

typedef struct {
    const ir_node *owner; /* Of the region. */
    const ir_node *exit;  /* The block that a `break` goes to. */
    int loops;
} surroundings;

static void print_region(c_printer *self, const ir_region *region, surroundings around);

static void print_inner_region(c_printer *self, const ir_region *region, surroundings around) {
    self->indent++;
    print_region(self, region, around);
    self->indent--;
}

static void print_jump(const c_printer *self, const ir_node *jump, surroundings around) {
    const ir_node *target = jump->target;
    /* A loop's phis may take each other's values. */
    bool is_repeat = target->op == IR_LOOP;
    for (int i = 0; is_repeat && i < target->phi_count; i++) {
        LINE(self, "%s = %s;", declaration(self, "next", target->phis[i]), operand_text(self, jump, i));
    }
    for (int i = 0; i < target->phi_count; i++) {
        int id = target->phis[i]->id;
        LINE(self, "v%d = %s;", id, is_repeat ? TEXT(self, "next%d", id) : operand_text(self, jump, i));
    }
    if (target == around.exit) {
        LINE(self, "break;");
    } else if (target != around.owner) {
        ir_fail(self->space, jump, "needs a goto");
    }
}

static bool does_nothing(const ir_node *branch, int arm) {
    const ir_node *first = branch->regions[arm].first;
    return first->op == IR_JUMP && first->target == branch && branch->phi_count == 0;
}

static void print_if(c_printer *self, const ir_node *node, surroundings around) {
    bool is_negated = does_nothing(node, 0);
    LINE(self, "if (%s%s) {", is_negated ? "!" : "", operand_text(self, node, 0));
    print_inner_region(self, &node->regions[is_negated], around);
    if (!does_nothing(node, !is_negated)) {
        LINE(self, "} else {");
        print_inner_region(self, &node->regions[1], around);
    }
    LINE(self, "}");
}

static void print_construct(c_printer *self, const ir_node *node, surroundings around) {
    for (int i = 0; i < node->phi_count; i++) {
        LINE(self, "%s%s;", declaration(self, "v", node->phis[i]),
             node->op == IR_LOOP ? TEXT(self, " = %s", operand_text(self, node, i)) : "");
    }
    if (node->op == IR_IF) {
        print_if(self, node, (surroundings){node, around.exit, around.loops});
    } else if (node->op == IR_BLOCK) {
        if (node->regions[0].first->op != IR_LOOP) {
            ir_fail(self->space, node, "needs a goto");
        }
        print_region(self, &node->regions[0], (surroundings){node, NULL, around.loops});
    } else {
        if (++around.loops > self->dialect->deepest_loop && self->dialect->deepest_loop) {
            refuse(self->space, node->position,
                   "this is nested too deeply for a shader, where the limit is %d loops",
                   self->dialect->deepest_loop);
        }
        bool has_exit = around.owner && around.owner->op == IR_BLOCK;
        LINE(self, "for (;;) {");
        print_inner_region(self, &node->regions[0],
                           (surroundings){node, has_exit ? around.owner : NULL, around.loops});
        LINE(self, "}");
    }
}

static void print_region(c_printer *self, const ir_region *region, surroundings around) {
    FOR_EACH_NODE(node, region) {
        switch (node->op) {
        case IR_LOCAL_STORE:
            LINE(self, "if (%s) { local%d[%s] = %s; }", operand_text(self, node, 0), node->index,
                 operand_text(self, node, 1), operand_text(self, node, 2));
            break;
        case IR_STORE:
            self->dialect->store(self, node);
            break;
        case IR_CHECK:
            LINE(self, "if (%s) { %s }", operand_text(self, node, 0), self->dialect->fault(self, node));
            break;
        case IR_RETURN:
            LINE(self, "return %s;", operand_text(self, node, 0));
            break;
        case IR_JUMP:
            print_jump(self, node, around);
            break;
        case IR_IF:
        case IR_BLOCK:
        case IR_LOOP:
            print_construct(self, node, around);
            break;
        default:
            LINE(self, "%s = %s;", declaration(self, "v", node), expression(self, node));
        }
    }
}

void print_cell(c_printer *self) {
    for (int i = 0; i < self->program->local_count; i++) {
        const ir_array *array = &self->program->locals[i];
        const char *type = declared_type(self, array->type);
        int length = (int)max_i64(array->length, 1);
        if (self->dialect->is_wgsl) {
            LINE(self, "var local%d: array<%s, %d>;", i, type, length);
        } else {
            LINE(self, "%s local%d[%d];", type, i, length);
        }
    }
    print_region(self, &self->program->body, (surroundings){0});
}

static void print_heading(const c_printer *self, const ir_function *function) {
    const c_dialect *dialect = self->dialect;
    text_buffer parameters = {self->space};
    for (int i = 0; i < function->parameter_count; i++) {
        const char *type = dialect->types[function->parameters[i]];
        text_print(&parameters, "%s%s", i ? ", " : "",
                   dialect->is_wgsl ? TEXT(self, "p%d: %s", i, type) : TEXT(self, "%s p%d", type, i));
    }
    const char *result = dialect->types[function->result];
    if (dialect->is_wgsl) {
        text_print(self->text, "fn %s(%s) -> %s {\n", function_name(self, function), parameters.data, result);
    } else {
        text_print(self->text, "%s%s %s(%s) {\n",
                   function->is_rare ? dialect->rare_function_prefix : dialect->function_prefix, result,
                   function_name(self, function), parameters.data);
    }
}

void print_library(const c_printer *self) {
    for (int i = 0; i < self->library.function_count; i++) {
        c_printer inner = *self;
        inner.program = remove_jumps(self->space, self->library.functions[i]);
        print_heading(self, inner.program->function);
        inner.indent = 1;
        print_cell(&inner);
        text_print(self->text, "}\n\n");
    }
}
