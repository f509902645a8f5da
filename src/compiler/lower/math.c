/* Math, and the tests of numbers. What C's library lacks or defines differently is built from simpler
 * operations here, once for all targets. That includes Math.random, which is why it gives the same numbers on
 * every device. */
#include "compiler/lower/lowering.h"

#include <math.h>

/* Up to here a whole power of a whole number is written out as products, and so stays whole. */
enum { LARGEST_WHOLE_EXPONENT = 64 };

static ir_node *number_argument(const intrinsic_call *call, int index) {
    return as_number(call->lowering, call->arguments[index], call->where);
}

static ir_node *real_argument(const intrinsic_call *call, int index) {
    return as_real(call->lowering, call->arguments[index], call->where);
}

static ir_node *library_function(const intrinsic_call *call, ir_node *a, ir_node *b) {
    bool is_fixed = a->op == IR_CONSTANT && (!b || b->op == IR_CONSTANT);
    ir_node model = {IR_MATH, a->type, 1, .index = (int)call->callee->function,
                     .is_rare = call->lowering->is_library && !is_fixed};
    return ir_add(call->ir, &model, (ir_node *[]){a, b}, b ? 2 : 1);
}

static ir_node *math_in_library(const intrinsic_call *call) {
    ir_node *first = real_argument(call, 0);
    return library_function(call, first, call->count > 1 ? real_argument(call, 1) : NULL);
}

static ir_node *math_abs(const intrinsic_call *call) {
    return ir_unary(call->ir, IR_ABS, number_argument(call, 0));
}

static ir_node *math_sqrt(const intrinsic_call *call) {
    return ir_unary(call->ir, IR_SQRT, real_argument(call, 0));
}

/* floor(x + 0.5) would be wrong just below a half, where the sum rounds up. */
static ir_node *round_half_up(ir_builder *ir, ir_node *number) {
    ir_node *up = ir_unary(ir, IR_CEIL, number);
    ir_node *half_below = ir_binary(ir, IR_SUBTRACT, up, ir_constant_like(ir, up, 0.5));
    ir_node *is_too_far = ir_binary(ir, IR_LESS, number, half_below);
    return ir_select(ir, is_too_far, ir_binary(ir, IR_SUBTRACT, up, ir_constant_like(ir, up, 1)), up);
}

static ir_node *math_round(const intrinsic_call *call) {
    ir_node *number = number_argument(call, 0);
    ir_node *quotient = call->arguments[0].quotient;
    if (number->type == IR_WHOLE) {
        return number;
    }
    number = quotient ? quotient : number;
    ir_node *rounded =
        call->callee->op ? ir_unary(call->ir, call->callee->op, number) : round_half_up(call->ir, number);
    bool is_exact = quotient || call->lowering->signature->precision == PRECISION_MIXED;
    return is_exact ? ir_convert(call->ir, rounded, IR_WHOLE) : rounded;
}

static ir_node *math_sign(const intrinsic_call *call) {
    ir_builder *ir = call->ir;
    ir_node *number = number_argument(call, 0);
    ir_node *zero = ir_constant_like(ir, number, 0);
    ir_node *is_negative = ir_binary(ir, IR_LESS, number, zero);
    ir_node *unless_positive = ir_select(ir, is_negative, ir_constant_like(ir, number, -1), number);
    ir_node *is_positive = ir_binary(ir, IR_LESS, zero, number);
    return ir_select(ir, is_positive, ir_constant_like(ir, number, 1), unless_positive);
}

static ir_node *math_extreme(const intrinsic_call *call) {
    if (call->count == 0) {
        return ir_constant(call->ir, IR_WHOLE, 1, call->callee->op == IR_MIN ? INFINITY : -INFINITY);
    }
    ir_node *best = number_argument(call, 0);
    for (int i = 1; i < call->count; i++) {
        ir_node *next = number_argument(call, i);
        ir_type type = wider_type(best->type, next->type);
        best = ir_convert(call->ir, best, type);
        best = ir_binary(call->ir, call->callee->op, best, ir_convert(call->ir, next, type));
    }
    return best;
}

static ir_node *math_hypot(const intrinsic_call *call) {
    if (call->count == 0) {
        return ir_constant(call->ir, IR_WHOLE, 1, 0);
    }
    ir_node *length = ir_unary(call->ir, IR_ABS, real_argument(call, 0));
    for (int i = 1; i < call->count; i++) {
        length = library_function(call, length, real_argument(call, i));
    }
    return length;
}

static ir_node *math_fround(const intrinsic_call *call) {
    ir_node *number = number_argument(call, 0);
    ir_node *rounded =
        number->type == IR_F32
            ? number
            : ir_add(call->ir, &(ir_node){IR_CONVERT, IR_F32, 1, .is_rounding = true}, &number, 1);
    return ir_convert(call->ir, rounded, ir_real_type(call->lowering->signature));
}

static ir_node *math_clz32(const intrinsic_call *call) {
    ir_node *bits = as_int32(call->lowering, call->arguments[0], call->where);
    return ir_convert(call->ir, ir_unary(call->ir, IR_LEADING_ZEROS, bits), IR_WHOLE);
}

static ir_node *math_imul(const intrinsic_call *call) {
    ir_node *a = as_int32(call->lowering, call->arguments[0], call->where);
    ir_node *b = as_int32(call->lowering, call->arguments[1], call->where);
    return ir_convert(call->ir, ir_wrapping(call->ir, IR_MULTIPLY, a, b), IR_WHOLE);
}

static ir_node *multiply_out(ir_builder *ir, ir_node *base, int exponent) {
    if (exponent <= 1) {
        return exponent ? base : ir_constant_like(ir, base, 1);
    }
    ir_node *half = multiply_out(ir, base, exponent / 2);
    ir_node *square = ir_binary(ir, IR_MULTIPLY, half, half);
    return exponent % 2 ? ir_binary(ir, IR_MULTIPLY, square, base) : square;
}

static ir_node *math_pow(const intrinsic_call *call) {
    ir_builder *ir = call->ir;
    ir_node *base = number_argument(call, 0);
    ir_node *exponent = number_argument(call, 1);
    /* One product of floats is rounded once, as pow is. Longer chains are not. */
    bool may_multiply = base->type == IR_WHOLE || call->lowering->signature->fast_math;
    if (exponent->op == IR_CONSTANT && exponent->type == IR_WHOLE && exponent->number >= 0 &&
        exponent->number <= (may_multiply ? LARGEST_WHOLE_EXPONENT : 2)) {
        return multiply_out(ir, base, (int)exponent->number);
    }
    return math_in_library(call);
}

static ir_node *fold_down(ir_builder *ir, ir_node *bits, int shift) {
    return ir_binary(ir, IR_XOR, bits, ir_binary(ir, IR_SHIFT_RIGHT_UNSIGNED, bits, ir_integer(ir, shift)));
}

static ir_node *stir(ir_builder *ir, ir_node *bits, int shift, uint32_t multiplier) {
    ir_node *folded = fold_down(ir, bits, shift);
    return ir_wrapping(ir, IR_MULTIPLY, folded, ir_integer(ir, multiplier));
}

/* A bijection of 32 bits, with the constants of MurmurHash3's finaliser. */
static ir_node *mix(ir_builder *ir, ir_node *bits) {
    return fold_down(ir, stir(ir, stir(ir, bits, 16, 0x85ebca6b), 13, 0xc2b2ae35), 16);
}

/* A cell has two keys, so that two cells whose counters happen to overlap still get different numbers. */
void start_random(lowering *self) {
    ir_builder *ir = self->ir;
    for (int half = 0; half < 2; half++) {
        ir_node *key = ir_leaf(ir, IR_SEED, IR_I32, half, 0);
        for (int axis = 2; axis >= 0; axis--) {
            key = ir_wrapping(ir, IR_ADD, key, ir_leaf(ir, IR_THREAD, IR_I32, 0, axis));
            key = axis == 0 && half == 1 ? key : mix(ir, key);
        }
        self->random_keys[half] = key;
    }
    self->random_counter = ir_new_variable(ir, ir_integer(ir, 0));
}

static ir_node *math_random(const intrinsic_call *call) {
    const uint32_t golden_ratio = 0x9e3779b9;
    const lowering *self = call->lowering;
    ir_builder *ir = call->ir;
    ir_node *counter =
        ir_wrapping(ir, IR_ADD, ir_get(ir, self->random_counter), ir_integer(ir, golden_ratio));
    ir_set(ir, self->random_counter, counter);
    ir_node *bits = stir(ir, ir_wrapping(ir, IR_ADD, counter, self->random_keys[0]), 16, 0x7feb352d);
    bits = mix(ir, ir_binary(ir, IR_XOR, bits, self->random_keys[1]));
    ir_node *top = ir_binary(ir, IR_SHIFT_RIGHT_UNSIGNED, bits, ir_integer(ir, 8));
    ir_node *real = ir_convert(ir, top, ir_real_type(self->signature));
    return ir_binary(ir, IR_MULTIPLY, real, ir_constant_like(ir, real, 0x1p-24));
}

#define LIBRARY_ROW(constant, name, count) {#name, count, math_in_library, IR_MATH, constant},

/* The first row with a name is the one that counts. */
const intrinsic math_functions[] = {{"abs", 1, math_abs},
                                    {"ceil", 1, math_round, IR_CEIL},
                                    {"clz32", 1, math_clz32},
                                    {"floor", 1, math_round, IR_FLOOR},
                                    {"fround", 1, math_fround},
                                    {"hypot", ANY_COUNT, math_hypot, IR_MATH, MATH_HYPOT},
                                    {"imul", 2, math_imul},
                                    {"max", ANY_COUNT, math_extreme, IR_MAX},
                                    {"min", ANY_COUNT, math_extreme, IR_MIN},
                                    {"pow", 2, math_pow, IR_MATH, MATH_POW},
                                    {"random", 0, math_random},
                                    {"round", 1, math_round},
                                    {"sign", 1, math_sign},
                                    {"sqrt", 1, math_sqrt},
                                    {"trunc", 1, math_round, IR_TRUNC},
                                    FOR_EACH_MATH_FUNCTION(LIBRARY_ROW){0}};

/* ---- Tests of numbers ---- */

static ir_node *is_nan(const intrinsic_call *call) {
    ir_node *number = number_argument(call, 0);
    return ir_binary(call->ir, IR_NOT_EQUAL, number, number);
}

static ir_node *is_less_in_size(const intrinsic_call *call, double limit) {
    ir_node *size = ir_unary(call->ir, IR_ABS, number_argument(call, 0));
    return ir_binary(call->ir, IR_LESS, size, ir_constant_like(call->ir, size, limit));
}

static ir_node *is_finite(const intrinsic_call *call) {
    return is_less_in_size(call, INFINITY);
}

/* Number's own tests are false for a boolean, which they do not convert. */
static ir_node *is_number_below(const intrinsic_call *call, double limit) {
    ir_node *is_less = is_less_in_size(call, limit);
    return call->arguments[0].number->type == IR_BOOL ? ir_boolean(call->ir, false) : is_less;
}

static ir_node *is_finite_number(const intrinsic_call *call) {
    return is_number_below(call, INFINITY);
}

static ir_node *is_integer_below(const intrinsic_call *call, double limit) {
    ir_node *number = number_argument(call, 0);
    ir_node *is_whole = ir_binary(call->ir, IR_EQUAL, number, ir_unary(call->ir, IR_TRUNC, number));
    return ir_binary(call->ir, IR_AND, is_whole, is_number_below(call, limit));
}

static ir_node *is_integer(const intrinsic_call *call) {
    return is_integer_below(call, INFINITY);
}

static ir_node *is_safe_integer(const intrinsic_call *call) {
    return is_integer_below(call, 0x1p53);
}

const intrinsic number_functions[] = {{"isFinite", 1, is_finite_number},
                                      {"isInteger", 1, is_integer},
                                      {"isNaN", 1, is_nan},
                                      {"isSafeInteger", 1, is_safe_integer},
                                      {0}};

const intrinsic global_functions[] = {
    {"isFinite", 1, is_finite}, {"isNaN", 1, is_nan}, {"**", 2, math_pow, IR_MATH, MATH_POW}, {0}};
