/* What each operation means. The interpreter and constant folding both come here.
 *
 * Float32 arithmetic is done in doubles and rounded, which gives the same bits for + - * / and sqrt. */
#include "compiler/ir/ir.h"

#include <assert.h>
#include <math.h>

int32_t to_int32(double number) {
    if (fabs(number) < 0x1p63) {
        return (int32_t)(uint32_t)(int64_t)number;
    }
    return isfinite(number) ? (int32_t)(uint32_t)(int64_t)fmod(number, 0x1p32) : 0;
}

#define CALL_WITH_1(function) function(a)
#define CALL_WITH_2(function) function(a, b)
#define MATH_CASE(constant, name, count)                                                                     \
    case constant:                                                                                           \
        return CALL_WITH_##count(name);

static double evaluate_math(ir_math function, double a, double b) {
    /* C makes 1 to any power 1; JavaScript makes it NaN unless the power is finite. */
    if (function == MATH_POW && fabs(a) == 1 && !isfinite(b)) {
        return NAN;
    }
    if (function == MATH_CBRT) {
        return (double)cbrtl(a); /* The C library's cbrt misses the root of 3375. */
    }
    switch (function) {
        FOR_EACH_MATH_FUNCTION(MATH_CASE)
    default:
        assert(!"a function of Math");
        return NAN;
    }
}

static double evaluate_bits(ir_op op, double a, double b) {
    union {
        double wide;
        float single;
        int32_t words[2]; /* The low one first. */
    } bits = {a};
    if (op == IR_TO_BITS) {
        bits.single = (float)a;
    } else if (op == IR_FROM_BITS) {
        bits.words[0] = (int32_t)a;
        return bits.single;
    } else if (op == IR_FROM_WORDS) {
        bits.words[0] = (int32_t)b;
        bits.words[1] = (int32_t)a;
        return bits.wide;
    }
    return bits.words[op == IR_HIGH_WORD];
}

static double minimum(double a, double b) {
    return isnan(a) || a < b || (a == b && signbit(a)) ? a : b;
}

static double evaluate_float(const ir_node *node, double a, double b) {
    switch (node->op) {
    case IR_ADD:
        return a + b;
    case IR_SUBTRACT:
        return a - b;
    case IR_MULTIPLY:
        return a * b;
    case IR_DIVIDE:
        return a / b;
    case IR_REMAINDER:
        return fmod(a, b);
    case IR_MIN:
        return minimum(a, b);
    case IR_MAX:
        return -minimum(-a, -b);
    case IR_NEGATE:
        return -a;
    case IR_ABS:
        return fabs(a);
    case IR_FLOOR:
        return floor(a);
    case IR_CEIL:
        return ceil(a);
    case IR_TRUNC:
        return trunc(a);
    case IR_SQRT:
        return sqrt(a);
    case IR_MATH:
        return evaluate_math((ir_math)node->index, a, b);
    case IR_UNSIGNED:
        return (uint32_t)(int32_t)a;
    default:
        assert(!"an operation on floats");
        return NAN;
    }
}

/* The low 32 bits are the result. */
static int64_t evaluate_integer(const ir_node *node, int64_t a, int64_t b) {
    switch (node->op) {
    case IR_ADD:
        return a + b;
    case IR_SUBTRACT:
        return a - b;
    case IR_MULTIPLY:
        return a * b;
    case IR_DIVIDE:
        return b > 0 ? a / b : 0;
    case IR_REMAINDER:
        return b > 0 ? a % b : 0;
    case IR_MIN:
        return min_i64(a, b);
    case IR_MAX:
        return max_i64(a, b);
    case IR_NEGATE:
        return -a;
    case IR_ABS:
        return max_i64(a, -a);
    case IR_AND:
        return a & b;
    case IR_OR:
        return a | b;
    case IR_XOR:
        return a ^ b;
    case IR_NOT:
        return node->type == IR_BOOL ? !a : ~a;
    case IR_SHIFT_LEFT:
        return (uint32_t)a << (b & 31);
    case IR_SHIFT_RIGHT:
        return a >> (b & 31);
    case IR_SHIFT_RIGHT_UNSIGNED:
        return (uint32_t)a >> (b & 31);
    case IR_LEADING_ZEROS:
        return a ? __builtin_clz((uint32_t)a) : 32;
    default:
        assert(!"an operation on integers");
        return 0;
    }
}

double ir_evaluate(const ir_node *node, double a, double b, double c) {
    switch (node->op) {
    case IR_LESS:
        return a < b;
    case IR_LESS_EQUAL:
        return a <= b;
    case IR_EQUAL:
        return a == b;
    case IR_NOT_EQUAL:
        return a != b;
    case IR_BELOW:
        return (uint32_t)(int32_t)a < (uint32_t)(int32_t)b;
    case IR_SELECT:
        return a != 0 ? b : c;
    case IR_TO_INDEX:
        return fabs(a) < 0x1p31 ? (int32_t)a : -1;
    case IR_TO_INT32:
        return to_int32(a);
    case IR_CONVERT:
        return node->type == IR_I32 ? to_int32(a) : node->type == IR_F32 ? (float)a : a;
    case IR_MULTIPLY_ADD:
        return node->type == IR_F32 ? fmaf((float)a, (float)b, (float)c) : fma(a, b, c);
    case IR_TO_BITS:
    case IR_FROM_BITS:
    case IR_HIGH_WORD:
    case IR_LOW_WORD:
    case IR_FROM_WORDS:
        return evaluate_bits(node->op, a, b);
    default:
        break;
    }
    if (!ir_is_float(node->type)) {
        return (int32_t)(uint32_t)evaluate_integer(node, (int32_t)a, (int32_t)b);
    }
    double result = evaluate_float(node, a, b);
    return node->type == IR_F32 ? (float)result : result;
}
