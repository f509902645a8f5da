/* JavaScript's conversions and operators. Whole numbers stay whole where the language says so; as soon as a
 * fraction takes part, they become floats. */
#include "compiler/lower/lowering.h"

#include <assert.h>
#include <math.h>

value number_value(ir_node *number) {
    return (value){VALUE_NUMBER, .number = number, .may_be_boolean = number->type == IR_BOOL};
}

value whole_value(lowering *self, double number) {
    return number_value(ir_constant(self->ir, IR_WHOLE, 1, number));
}

/* By its value, not its spelling: a minifier turns 2.0 into 2. */
value literal_value(lowering *self, double number) {
    bool is_whole = !isfinite(number) || number == trunc(number);
    return number_value(
        ir_constant(self->ir, is_whole ? IR_WHOLE : ir_real_type(self->signature), 1, number));
}

value integer_value(lowering *self, ir_node *integer) {
    return number_value(ir_convert(self->ir, integer, IR_WHOLE));
}

const char *describe_value(value any) {
    switch (any.kind) {
    case VALUE_NUMBER:
        return "a number";
    case VALUE_ARRAY:
        return "an array";
    case VALUE_OBJECT:
        return "an object";
    case VALUE_BUILT_IN:
        return any.index == BUILT_IN_THIS || any.index == BUILT_IN_MATH ? "an object" : "a function";
    case VALUE_FUNCTION:
    case VALUE_INTRINSIC:
        return "a function";
    default:
        return "undefined";
    }
}

ir_type wider_type(ir_type a, ir_type b) {
    return a == IR_BOOL || (a == IR_WHOLE && b != IR_BOOL) ? b : a;
}

ir_node *as_number(lowering *self, value any, const syntax *where) {
    any = sole_element(self, any);
    if (any.kind != VALUE_NUMBER) {
        refuse(self->space, where->position, "this needs a number, not %s", describe_value(any));
    }
    return any.number->type == IR_BOOL ? ir_convert(self->ir, any.number, IR_WHOLE) : any.number;
}

ir_node *as_real(lowering *self, value any, const syntax *where) {
    return ir_convert(self->ir, as_number(self, any, where), ir_real_type(self->signature));
}

ir_node *as_truth(lowering *self, value any, const syntax *where) {
    if (any.kind != VALUE_NUMBER) {
        return ir_boolean(self->ir, any.kind != VALUE_UNDEFINED);
    }
    ir_node *number = any.number;
    if (number->type == IR_BOOL) {
        return number;
    }
    ir_node *is_not_zero =
        ir_binary(self->ir, IR_NOT_EQUAL, number, ir_constant(self->ir, number->type, 1, 0));
    return ir_binary(self->ir, IR_AND, is_not_zero, ir_binary(self->ir, IR_EQUAL, number, number));
}

/* For conversions that drop the fraction. A quotient is not rounded to float32 first. */
static ir_node *before_truncating(lowering *self, value any, const syntax *where) {
    ir_node *number = as_number(self, any, where);
    return any.quotient ? ir_convert(self->ir, ir_unary(self->ir, IR_TRUNC, any.quotient), IR_WHOLE) : number;
}

ir_node *as_int32(lowering *self, value any, const syntax *where) {
    return ir_unary(self->ir, IR_TO_INT32, before_truncating(self, any, where));
}

ir_node *as_index(lowering *self, value any, const syntax *where) {
    return ir_unary(self->ir, IR_TO_INDEX, before_truncating(self, any, where));
}

value apply_unary(lowering *self, syntax_operator operation, value operand, const syntax *where) {
    if (operation == OPERATOR_BIT_NOT) {
        return integer_value(self, ir_unary(self->ir, IR_NOT, as_int32(self, operand, where)));
    }
    ir_node *number = as_number(self, operand, where);
    return number_value(operation == OPERATOR_SUBTRACT ? ir_unary(self->ir, IR_NEGATE, number) : number);
}

static value apply_bitwise(lowering *self, ir_op op, value left, value right, const syntax *where) {
    ir_node *a = as_int32(self, left, where);
    ir_node *b = as_int32(self, right, where);
    if (ir_is_shift(op)) {
        b = ir_binary(self->ir, IR_AND, b, ir_integer(self->ir, 31));
    }
    ir_node *bits = ir_binary(self->ir, op, a, b);
    return op == IR_SHIFT_RIGHT_UNSIGNED ? number_value(ir_unary(self->ir, IR_UNSIGNED, bits))
                                         : integer_value(self, bits);
}

static bool is_float_constant(const ir_node *number) {
    return number->op == IR_CONSTANT && (float)number->number == number->number;
}

/* A whole number and a fraction are compared exactly. */
static value compare(lowering *self, ir_op op, value left, value right, const syntax *where) {
    ir_node *a = as_number(self, left, where);
    ir_node *b = as_number(self, right, where);
    bool fits = a->type == b->type || is_float_constant(a->type == IR_WHOLE ? a : b);
    ir_type type = fits ? wider_type(a->type, b->type) : IR_F64;
    a = ir_convert(self->ir, a, type);
    return number_value(ir_binary(self->ir, op, a, ir_convert(self->ir, b, type)));
}

static value compare_strictly(lowering *self, ir_op op, value left, value right, const syntax *where) {
    value loosely = compare(self, op, left, right, where);
    bool types_differ = (left.number->type == IR_BOOL && !right.may_be_boolean) ||
                        (right.number->type == IR_BOOL && !left.may_be_boolean);
    return types_differ ? number_value(ir_boolean(self->ir, op == IR_NOT_EQUAL)) : loosely;
}

static value apply_arithmetic(lowering *self, ir_op op, value left, value right, const syntax *where) {
    ir_node *a = as_number(self, left, where);
    ir_node *b = as_number(self, right, where);
    bool is_whole = a->type == IR_WHOLE && b->type == IR_WHOLE;
    ir_type type = !is_whole ? ir_real_type(self->signature) : op == IR_DIVIDE ? IR_F64 : IR_WHOLE;
    a = ir_convert(self->ir, a, type);
    value result = number_value(ir_binary(self->ir, op, a, ir_convert(self->ir, b, type)));
    if (is_whole && op == IR_DIVIDE) {
        result.quotient = result.number;
        result.number = ir_convert(self->ir, result.quotient, ir_real_type(self->signature));
    }
    return result;
}

static bool is_whole_array(value any) {
    return any.kind == VALUE_ARRAY && any.view->depth == 0;
}

value apply_binary(lowering *self, syntax_operator operation, value left, value right, const syntax *where) {
    static const struct {
        value (*apply)(lowering *self, ir_op op, value left, value right, const syntax *where);
        ir_op op;
        bool swaps;
    } rules[] = {
        [OPERATOR_BIT_OR] = {apply_bitwise, IR_OR},
        [OPERATOR_BIT_XOR] = {apply_bitwise, IR_XOR},
        [OPERATOR_BIT_AND] = {apply_bitwise, IR_AND},
        [OPERATOR_SHIFT_LEFT] = {apply_bitwise, IR_SHIFT_LEFT},
        [OPERATOR_SHIFT_RIGHT] = {apply_bitwise, IR_SHIFT_RIGHT},
        [OPERATOR_SHIFT_RIGHT_UNSIGNED] = {apply_bitwise, IR_SHIFT_RIGHT_UNSIGNED},
        [OPERATOR_EQUAL] = {compare, IR_EQUAL},
        [OPERATOR_NOT_EQUAL] = {compare, IR_NOT_EQUAL},
        [OPERATOR_IDENTICAL] = {compare_strictly, IR_EQUAL},
        [OPERATOR_NOT_IDENTICAL] = {compare_strictly, IR_NOT_EQUAL},
        [OPERATOR_LESS] = {compare, IR_LESS},
        [OPERATOR_LESS_EQUAL] = {compare, IR_LESS_EQUAL},
        [OPERATOR_GREATER] = {compare, IR_LESS, true},
        [OPERATOR_GREATER_EQUAL] = {compare, IR_LESS_EQUAL, true},
        [OPERATOR_ADD] = {apply_arithmetic, IR_ADD},
        [OPERATOR_SUBTRACT] = {apply_arithmetic, IR_SUBTRACT},
        [OPERATOR_MULTIPLY] = {apply_arithmetic, IR_MULTIPLY},
        [OPERATOR_DIVIDE] = {apply_arithmetic, IR_DIVIDE},
        [OPERATOR_REMAINDER] = {apply_arithmetic, IR_REMAINDER},
    };
    /* An array of one element passes for a number, but JavaScript's `+` would join a whole one as text. */
    if (operation == OPERATOR_ADD && (is_whole_array(left) || is_whole_array(right))) {
        refuse(self->space, where->position, "this needs a number, not an array");
    }
    if (operation == OPERATOR_POWER) {
        return call_intrinsic(self, global_function("**").intrinsic, (value[]){left, right}, 2, where);
    }
    bool is_equality = rules[operation].op == IR_EQUAL || rules[operation].op == IR_NOT_EQUAL;
    if (is_equality && (left.kind == VALUE_UNDEFINED || right.kind == VALUE_UNDEFINED)) {
        ir_node *differs = is_defined(self, left.kind == VALUE_UNDEFINED ? right : left, where);
        return number_value(rules[operation].op == IR_EQUAL ? ir_unary(self->ir, IR_NOT, differs) : differs);
    }
    assert(rules[operation].apply);
    bool swaps = rules[operation].swaps;
    return rules[operation].apply(self, rules[operation].op, swaps ? right : left, swaps ? left : right,
                                  where);
}
