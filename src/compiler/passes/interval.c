/* Rounding never changes the order of two numbers, so doing an operation on the ends of its ranges, with the
 * operation's own rounding, gives exact bounds. */
#include "compiler/passes/interval.h"

#include "core/tensor.h"

#include <math.h>

range range_of_type(ir_type type) {
    if (ir_is_float(type)) {
        return (range){-INFINITY, INFINITY, true, true};
    }
    return type == IR_BOOL ? (range){0, 1} : (range){INT32_MIN, INT32_MAX};
}

range range_of_dtype(ridge_dtype dtype) {
    if (dtype_is_float(dtype)) {
        return range_of_type(IR_F64);
    }
    double count = ldexp(1, 8 * (int)dtype_size(dtype));
    bool is_signed = traits_of(dtype)->kind == KIND_SIGNED;
    return is_signed ? (range){-count / 2, count / 2 - 1} : (range){0, count - 1};
}

range range_of_number(double number) {
    return isnan(number) ? (range){0, 0, true}
                         : (range){number, number, false, number == 0 && signbit(number)};
}

range range_union(range a, range b) {
    return (range){fmin(a.low, b.low), fmax(a.high, b.high), a.nan || b.nan,
                   a.negative_zero || b.negative_zero};
}

static bool has_zero(range a) {
    return a.low <= 0 && a.high >= 0;
}

range range_intersection(range a, range b) {
    range both = {fmax(a.low, b.low), fmin(a.high, b.high), a.nan && b.nan};
    both.negative_zero = a.negative_zero && b.negative_zero && has_zero(both);
    return both.low <= both.high ? both : a;
}

static bool has_infinity(range a) {
    return isinf(a.low) || isinf(a.high);
}

static bool has_minus_sign(range a) {
    return a.low < 0 || a.negative_zero;
}

static double magnitude(range a) {
    return fmax(-a.low, a.high);
}

/* For an operation that is monotonic in each operand. Corners such as 0 * infinity could be anything. */
static range corners(const ir_node *node, range a, range b) {
    ir_node unrounded = {node->op, node->type == IR_F32 ? IR_F32 : IR_F64};
    range result = {INFINITY, -INFINITY, a.nan || b.nan};
    for (int corner = 0; corner < 4; corner++) {
        double end = ir_evaluate(&unrounded, corner & 1 ? a.high : a.low, corner & 2 ? b.high : b.low, 0);
        if (isnan(end)) {
            return range_of_type(IR_F64);
        }
        result.low = fmin(result.low, end + 0.0);
        result.high = fmax(result.high, end + 0.0);
    }
    result.negative_zero = has_minus_sign(a) || has_minus_sign(b);
    return result;
}

static range remainder_range(const ir_node *node, range a, range b) {
    bool is_whole = node->type == IR_WHOLE || node->type == IR_I32;
    double largest = fmax(magnitude(b) - is_whole, 0);
    return (range){fmax(fmin(a.low, 0), -largest), fmin(fmax(a.high, 0), largest),
                   a.nan || b.nan || has_infinity(a) || has_zero(b), has_minus_sign(a)};
}

static range arithmetic_range(const ir_node *node, range a, range b) {
    range result = corners(node, a, b);
    switch (node->op) {
    case IR_ADD:
        result.negative_zero = a.negative_zero && b.negative_zero;
        return result;
    case IR_SUBTRACT:
        result.negative_zero = a.negative_zero;
        return result;
    case IR_MULTIPLY:
        result.nan |= (has_zero(a) && has_infinity(b)) || (has_zero(b) && has_infinity(a));
        result.low = node->operands[0] == node->operands[1] ? fmax(result.low, 0) : result.low;
        result.negative_zero &= node->operands[0] != node->operands[1];
        return result;
    case IR_DIVIDE:
        return has_zero(b) ? range_of_type(IR_F64) : result;
    case IR_REMAINDER:
        return remainder_range(node, a, b);
    case IR_MIN:
    case IR_MAX:
        result.negative_zero = a.negative_zero || b.negative_zero;
        return result;
    case IR_NEGATE:
        result.negative_zero = true;
        return result;
    case IR_ABS:
        return (range){has_zero(a) ? 0 : result.low, result.high, a.nan};
    case IR_CONVERT:
        result.negative_zero =
            node->type == IR_F32 && node->operands[0]->type == IR_F64 ? has_minus_sign(a) : a.negative_zero;
        return result;
    default:
        return result;
    }
}

/* The least 2^n - 1 that is not below `number`. */
static double all_ones(double number) {
    int exponent = 0;
    frexp(number, &exponent);
    return ldexp(1, exponent) - 1;
}

static range shift_range(const ir_node *node, range a, range b) {
    range factor = {ldexp(1, (int)fmax(b.low, 0)), ldexp(1, (int)fmin(b.high, 31))};
    if (node->op == IR_SHIFT_RIGHT_UNSIGNED && a.low < 0) {
        a = range_of_dtype(RIDGE_UINT32);
    }
    range result = corners(&(ir_node){node->op == IR_SHIFT_LEFT ? IR_MULTIPLY : IR_DIVIDE}, a, factor);
    return (range){floor(result.low), floor(result.high)};
}

static range bitwise_range(const ir_node *node, range a, range b) {
    bool is_boolean = node->type == IR_BOOL;
    if (node->op == IR_NOT) {
        return is_boolean ? (range){1 - a.high, 1 - a.low} : (range){-1 - a.high, -1 - a.low};
    }
    if (node->op == IR_AND && (a.low >= 0 || b.low >= 0)) {
        return (range){is_boolean ? a.low * b.low : 0,
                       fmin(a.low >= 0 ? a.high : INFINITY, b.low >= 0 ? b.high : INFINITY)};
    }
    if (a.low >= 0 && b.low >= 0) {
        return (range){node->op == IR_OR ? fmax(a.low, b.low) : 0, all_ones(fmax(a.high, b.high))};
    }
    return range_of_type(IR_I32);
}

static range truth_range(bool always, bool never) {
    return (range){always, !never};
}

static range comparison_range(const ir_node *node, range a, range b) {
    bool is_ordered = !a.nan && !b.nan;
    bool is_apart = a.high < b.low || b.high < a.low;
    bool is_same =
        is_ordered && (node->operands[0] == node->operands[1] || (a.low == b.high && a.high == b.low));
    switch (node->op) {
    case IR_LESS:
        return truth_range(is_ordered && a.high < b.low, a.low >= b.high);
    case IR_LESS_EQUAL:
        return truth_range(is_ordered && a.high <= b.low, a.low > b.high);
    case IR_EQUAL:
        return truth_range(is_same, is_apart);
    case IR_NOT_EQUAL:
        return truth_range(is_apart, is_same);
    case IR_BELOW:
        return truth_range(a.low >= 0 && a.high < b.low, b.low >= 0 && (a.high < 0 || a.low >= b.high));
    default:
        return range_of_type(IR_BOOL);
    }
}

static range unclamped_range(const ir_node *node, range a, range b, range c) {
    switch (node->op) {
    case IR_AND:
    case IR_OR:
    case IR_XOR:
    case IR_NOT:
        return bitwise_range(node, a, b);
    case IR_SHIFT_LEFT:
    case IR_SHIFT_RIGHT:
    case IR_SHIFT_RIGHT_UNSIGNED:
        return shift_range(node, a, b);
    case IR_LEADING_ZEROS:
        return (range){0, 32};
    case IR_SELECT:
        return a.low == 1 ? b : a.high == 0 ? c : range_union(b, c);
    case IR_UNSIGNED:
        return a.low >= 0 ? a : range_of_dtype(RIDGE_UINT32);
    case IR_TO_INT32:
        return a.nan ? range_union(a, (range){0}) : a;
    case IR_TO_INDEX:
        return a;
    case IR_ADD:
    case IR_SUBTRACT:
    case IR_MULTIPLY:
    case IR_DIVIDE:
    case IR_REMAINDER:
    case IR_MIN:
    case IR_MAX:
        return arithmetic_range(node, a, b);
    case IR_NEGATE:
    case IR_ABS:
    case IR_FLOOR:
    case IR_CEIL:
    case IR_TRUNC:
    case IR_SQRT:
    case IR_CONVERT:
        return arithmetic_range(node, a, a);
    default:
        return ir_is_comparison(node) ? comparison_range(node, a, b) : range_of_type(node->type);
    }
}

range range_of_operation(const ir_node *node, const range operands[3]) {
    range result = unclamped_range(node, operands[0], operands[1], operands[2]);
    if (ir_is_float(node->type)) {
        result.negative_zero &= has_zero(result);
        return result;
    }
    result =
        (range){trunc(result.low) + 0.0, trunc(result.high) + 0.0, result.nan && node->op != IR_TO_INT32};
    return range_within(result, INT32_MIN, INT32_MAX) ? result : range_of_type(node->type);
}
