/* Expressions. What is not an operator or a function of GLSL's is in the shader_*.glsl files. */
#include "compiler/glsl/writer.h"

#include "core/tensor.h"

#include <math.h>
#include <string.h>

const char *glsl_type(ir_type type) {
    return (const char *[]){"void", "precise bool", "int", "uvec2", "precise float", "uvec2"}[type];
}

static const char *float_literal(const shader_writer *self, float number) {
    if (number == 0) {
        return signbit(number) ? "negate(ZERO)" : "ZERO";
    }
    if (!isnormal(number)) {
        uint32_t bits = 0;
        memcpy(&bits, &number, sizeof bits);
        return TEXT(self, "uintBitsToFloat(%#xu)", bits);
    }
    return decimal_literal(self->space, number, true, "");
}

static const char *literal(const shader_writer *self, ir_type type, double number) {
    uint64_t bits = 0;
    memcpy(&bits, &number, sizeof bits);
    switch (type) {
    case IR_BOOL:
        return number != 0 ? "true" : "false";
    case IR_I32:
        return integer_literal(self->space, (int32_t)number);
    case IR_F32:
        return float_literal(self, (float)number);
    default:
        return TEXT(self, "uvec2(%#xu, %#xu)", (uint32_t)bits, (uint32_t)(bits >> 32));
    }
}

static const char *number_argument(const shader_writer *self, const ir_node *node) {
    const char *words = TEXT(self, "numbers[%d]", NUMBER_INPUTS + node->index);
    return node->type == IR_BOOL  ? TEXT(self, "(%s.y << 1 != 0u)", words)
           : node->type == IR_F32 ? TEXT(self, "uintBitsToFloat(%s.x)", words)
                                  : words;
}

const char *glsl_operand(shader_writer *self, const ir_node *node, int index) {
    if (index >= node->operand_count) {
        return "";
    }
    const ir_node *value = node->operands[index];
    self->uses_doubles |= is_emulated(value->type);
    switch (value->op) {
    case IR_CONSTANT:
    case IR_UNDEFINED:
        return literal(self, value->type, value->number);
    case IR_THREAD:
        return (const char *[]){"x", "y", "z"}[value->axis];
    case IR_NUMBER:
        return number_argument(self, value);
    case IR_SEED:
        return TEXT(self, "int(numbers[%d].%c)", NUMBER_SEED, "xy"[value->index]);
    default:
        return TEXT(self, "v%d", value->id);
    }
}

static const char *conversion(const shader_writer *self, ir_type from, ir_type to, const char *a) {
    if (is_emulated(from)) {
        return is_emulated(to) ? a : TEXT(self, "%s(%s)", to == IR_F32 ? "to_float" : "to_int32", a);
    }
    if (is_emulated(to)) {
        return TEXT(self, from == IR_BOOL ? "to_double(uint(%s))" : "to_double(%s)", a);
    }
    return TEXT(self, "%s(%s)", to == IR_F32 ? "float" : "int", a);
}

/* By the type of the operands. NULL where there is an operator instead. */
static const char *function_name(const ir_node *node) {
    static const char *const of_integers[IR_PHI] = {[IR_DIVIDE] = "divide", [IR_REMAINDER] = "remainder",
                                                    [IR_MIN] = "min",       [IR_MAX] = "max",
                                                    [IR_ABS] = "abs",       [IR_NEGATE] = "-",
                                                    [IR_NOT] = "~",         [IR_TO_INT32] = "",
                                                    [IR_TO_INDEX] = ""};
    static const char *const of_floats[IR_PHI] = {
        [IR_REMAINDER] = "remainder", [IR_MIN] = "minimum",      [IR_MAX] = "maximum",
        [IR_NEGATE] = "negate",       [IR_ABS] = "abs",          [IR_FLOOR] = "floor",
        [IR_CEIL] = "ceil",           [IR_TRUNC] = "trunc",      [IR_SQRT] = "sqrt",
        [IR_TO_INT32] = "to_int32",   [IR_TO_INDEX] = "to_index"};
    static const char *const of_doubles[IR_PHI] = {[IR_ADD] = "add",
                                                   [IR_SUBTRACT] = "subtract",
                                                   [IR_MULTIPLY] = "multiply",
                                                   [IR_DIVIDE] = "divide",
                                                   [IR_REMAINDER] = "remainder",
                                                   [IR_MIN] = "minimum",
                                                   [IR_MAX] = "maximum",
                                                   [IR_NEGATE] = "negate",
                                                   [IR_ABS] = "absolute",
                                                   [IR_FLOOR] = "round_down",
                                                   [IR_CEIL] = "round_up",
                                                   [IR_TRUNC] = "round_to_zero",
                                                   [IR_LESS] = "is_less",
                                                   [IR_LESS_EQUAL] = "is_less_or_equal",
                                                   [IR_EQUAL] = "is_equal",
                                                   [IR_NOT_EQUAL] = "!is_equal",
                                                   [IR_TO_INT32] = "to_int32",
                                                   [IR_TO_INDEX] = "to_index"};
    static const char *const of_booleans[IR_PHI] = {
        [IR_NOT] = "!", [IR_TO_INT32] = "int", [IR_TO_INDEX] = "int"};
    static const char *const *const tables[] = {[IR_BOOL] = of_booleans,
                                                [IR_I32] = of_integers,
                                                [IR_WHOLE] = of_doubles,
                                                [IR_F32] = of_floats,
                                                [IR_F64] = of_doubles};
    return node->nonnegative ? NULL : tables[node->operands[0]->type][node->op];
}

static const char *infix(const shader_writer *self, const ir_node *node, const char *a, const char *b) {
    const char *sign = ir_infix_operator(node->op);
    if (node->nonnegative || node->op == IR_SHIFT_RIGHT_UNSIGNED || node->op == IR_BELOW) {
        return TEXT(self, "%s(uint(%s) %s uint(%s))", node->type == IR_I32 ? "int" : "", a, sign, b);
    }
    if (node->operands[0] == node->operands[1] && node->operands[0]->type == IR_F32 &&
        node->op != IR_MULTIPLY) {
        b = TEXT(self, "rounded(%s)", b); /* Or the compiler may forget NaN, and take a - a for 0. */
    }
    if (node->type == IR_F32) {
        return TEXT(self, "rounded(%s %s %s)", a, sign, b);
    }
    bool is_logical = node->type == IR_BOOL && !ir_is_comparison(node);
    return TEXT(self, "%s %s%s %s", a, sign, is_logical ? sign : "", b);
}

static const char *element_of(shader_writer *self, const ir_node *load) {
    const ir_input *input = &self->program->signature->inputs[load->index];
    int64_t start = self->layout.input_starts[load->index];
    const char *index = glsl_operand(self, load, 1);
    for (int axis = 1; axis < input->rank; axis++) {
        index = TEXT(self, "(%s * %" PRId64 " + %s)", index, input->shape[axis],
                     glsl_operand(self, load, 1 + axis));
    }
    int bytes = (int)dtype_size(input->dtype);
    if (bytes == 8) {
        const char *function = input->dtype == RIDGE_INT64    ? "from_int64"
                               : input->dtype == RIDGE_UINT64 ? "from_uint64"
                                                              : "";
        return TEXT(self, "%s(load_pair(%" PRId64 " + 2 * %s))", function, start, index);
    }
    if (bytes == 4) {
        return TEXT(self, "%s(load_word(%" PRId64 " + %s))", load->type == IR_F32 ? "uintBitsToFloat" : "int",
                    start, index);
    }
    bool is_signed = input->dtype == RIDGE_INT8 || input->dtype == RIDGE_INT16;
    return TEXT(self, "int(%s(load_to_top(%" PRId64 " + %d * %s, %d)) >> %d)", is_signed ? "int" : "",
                4 * start, bytes, index, bytes, 32 - 8 * bytes);
}

static const char *read_expression(shader_writer *self, const ir_node *node) {
    const char *element = node->op == IR_LOAD
                              ? element_of(self, node)
                              : TEXT(self, "local%d[%s]", node->index, glsl_operand(self, node, 1));
    return ir_is_constant(node->operands[0], 1) ? element
                                                : TEXT(self, "%s ? %s : %s", glsl_operand(self, node, 0),
                                                       element, literal(self, node->type, 0));
}

const char *glsl_expression(shader_writer *self, const ir_node *node) {
    bool is_long_division = node->op == IR_REMAINDER && ir_is_float(node->type);
    self->has_loops |= is_long_division;
    self->uses_doubles |= is_emulated(node->type) || is_long_division;
    self->uses_math |= node->op == IR_MATH;
    if (!ir_is_lanewise(node)) {
        return read_expression(self, node);
    }
    const char *a = glsl_operand(self, node, 0);
    const char *b = glsl_operand(self, node, 1);
    const char *function =
        node->op == IR_MATH ? TEXT(self, "math_%s", ir_math_name(node->index)) : function_name(node);
    if (function) {
        return TEXT(self, "%s(%s%s%s)", function, a, *b ? ", " : "", b);
    }
    switch (node->op) {
    case IR_SELECT:
        return TEXT(self, "%s ? %s : %s", a, b, glsl_operand(self, node, 2));
    case IR_CONVERT:
        return conversion(self, node->operands[0]->type, node->type, a);
    case IR_UNSIGNED:
        return TEXT(self, "to_double(uint(%s))", a);
    case IR_LEADING_ZEROS:
        return TEXT(self, "leading_zeros(uint(%s))", a);
    default:
        return infix(self, node, a, b);
    }
}
