/* Math. What C's library lacks or defines differently is built from simpler operations here, once for all
 * targets. That includes Math.random, which is why it gives the same numbers on every device. */
#include "compiler/lower/lowering.h"

#include <math.h>
#include <string.h>

/* Up to here a whole power of a whole number is written out as products, and so stays whole. */
enum { LARGEST_WHOLE_EXPONENT = 64 };

typedef struct {
    lowering *lowering;
    ir_builder *ir;
    ir_op op;
    const value *arguments;
    int count;
    const syntax *where;
} math_call;

static ir_node *number_argument(const math_call *call, int index) {
    return as_number(call->lowering, call->arguments[index], call->where);
}

static ir_node *real_argument(const math_call *call, int index) {
    return as_real(call->lowering, call->arguments[index], call->where);
}

static ir_node *constant_like(ir_builder *ir, const ir_node *like, double number) {
    return ir_constant(ir, like->type, 1, number);
}

static ir_node *library_function(ir_builder *ir, int function, ir_node *a, ir_node *b) {
    return ir_add(ir, &(ir_node){IR_MATH, a->type, 1, .index = function}, (ir_node *[]){a, b}, b ? 2 : 1);
}

static ir_node *math_abs(const math_call *call) {
    return ir_unary(call->ir, IR_ABS, number_argument(call, 0));
}

static ir_node *math_sqrt(const math_call *call) {
    return ir_unary(call->ir, IR_SQRT, real_argument(call, 0));
}

/* floor(x + 0.5) would be wrong just below a half, where the sum rounds up. */
static ir_node *round_half_up(ir_builder *ir, ir_node *number) {
    ir_node *up = ir_unary(ir, IR_CEIL, number);
    ir_node *half_below = ir_binary(ir, IR_SUBTRACT, up, constant_like(ir, up, 0.5));
    ir_node *is_too_far = ir_binary(ir, IR_LESS, number, half_below);
    return ir_select(ir, is_too_far, ir_binary(ir, IR_SUBTRACT, up, constant_like(ir, up, 1)), up);
}

static ir_node *math_round(const math_call *call) {
    ir_node *number = number_argument(call, 0);
    ir_node *quotient = call->arguments[0].quotient;
    if (number->type == IR_WHOLE) {
        return number;
    }
    number = quotient ? quotient : number;
    ir_node *rounded = call->op ? ir_unary(call->ir, call->op, number) : round_half_up(call->ir, number);
    return quotient ? ir_convert(call->ir, rounded, IR_WHOLE) : rounded;
}

static ir_node *math_sign(const math_call *call) {
    ir_builder *ir = call->ir;
    ir_node *number = number_argument(call, 0);
    ir_node *zero = constant_like(ir, number, 0);
    ir_node *is_negative = ir_binary(ir, IR_LESS, number, zero);
    ir_node *unless_positive = ir_select(ir, is_negative, constant_like(ir, number, -1), number);
    ir_node *is_positive = ir_binary(ir, IR_LESS, zero, number);
    return ir_select(ir, is_positive, constant_like(ir, number, 1), unless_positive);
}

static ir_node *math_extreme(const math_call *call) {
    if (call->count == 0) {
        return ir_constant(call->ir, IR_WHOLE, 1, call->op == IR_MIN ? INFINITY : -INFINITY);
    }
    ir_node *best = number_argument(call, 0);
    for (int i = 1; i < call->count; i++) {
        ir_node *next = number_argument(call, i);
        ir_type type = best->type == IR_WHOLE ? next->type : best->type;
        best = ir_convert(call->ir, best, type);
        best = ir_binary(call->ir, call->op, best, ir_convert(call->ir, next, type));
    }
    return best;
}

static ir_node *math_hypot(const math_call *call) {
    if (call->count == 0) {
        return ir_constant(call->ir, IR_WHOLE, 1, 0);
    }
    ir_node *length = ir_unary(call->ir, IR_ABS, real_argument(call, 0));
    for (int i = 1; i < call->count; i++) {
        length = library_function(call->ir, MATH_HYPOT, length, real_argument(call, i));
    }
    return length;
}

static ir_node *math_fround(const math_call *call) {
    ir_node *rounded = ir_convert(call->ir, number_argument(call, 0), IR_F32);
    return ir_convert(call->ir, rounded, call->lowering->signature->real);
}

static ir_node *math_clz32(const math_call *call) {
    ir_node *bits = as_int32(call->lowering, call->arguments[0], call->where);
    return ir_convert(call->ir, ir_unary(call->ir, IR_LEADING_ZEROS, bits), IR_WHOLE);
}

static ir_node *math_imul(const math_call *call) {
    ir_node *a = as_int32(call->lowering, call->arguments[0], call->where);
    ir_node *b = as_int32(call->lowering, call->arguments[1], call->where);
    return ir_convert(call->ir, ir_wrapping(call->ir, IR_MULTIPLY, a, b), IR_WHOLE);
}

static ir_node *multiply_out(ir_builder *ir, ir_node *base, int exponent) {
    if (exponent <= 1) {
        return exponent ? base : constant_like(ir, base, 1);
    }
    ir_node *half = multiply_out(ir, base, exponent / 2);
    ir_node *square = ir_binary(ir, IR_MULTIPLY, half, half);
    return exponent % 2 ? ir_binary(ir, IR_MULTIPLY, square, base) : square;
}

static ir_node *math_pow(const math_call *call) {
    ir_builder *ir = call->ir;
    ir_node *base = number_argument(call, 0);
    ir_node *exponent = number_argument(call, 1);
    /* One product of floats is rounded once, as pow is. Longer chains are not. */
    bool may_multiply = base->type == IR_WHOLE || call->lowering->signature->fast_math;
    if (exponent->op == IR_CONSTANT && exponent->type == IR_WHOLE && exponent->number >= 0 &&
        exponent->number <= (may_multiply ? LARGEST_WHOLE_EXPONENT : 2)) {
        return multiply_out(ir, base, (int)exponent->number);
    }
    base = real_argument(call, 0);
    exponent = real_argument(call, 1);
    /* C makes 1 to any power 1; JavaScript makes it NaN unless the power is finite. */
    ir_node *magnitude = ir_unary(ir, IR_ABS, exponent);
    ir_node *is_finite = ir_binary(ir, IR_LESS, magnitude, constant_like(ir, base, INFINITY));
    magnitude = ir_unary(ir, IR_ABS, base);
    ir_node *is_not_one = ir_binary(ir, IR_NOT_EQUAL, magnitude, constant_like(ir, base, 1));
    ir_node *power = library_function(ir, MATH_POW, base, exponent);
    ir_node *not_a_number = constant_like(ir, base, NAN);
    return ir_select(ir, ir_binary(ir, IR_OR, is_finite, is_not_one), power, not_a_number);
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

static ir_node *math_random(const math_call *call) {
    const uint32_t golden_ratio = 0x9e3779b9;
    const lowering *self = call->lowering;
    ir_builder *ir = call->ir;
    ir_node *counter =
        ir_wrapping(ir, IR_ADD, ir_get(ir, self->random_counter), ir_integer(ir, golden_ratio));
    ir_set(ir, self->random_counter, counter);
    ir_node *bits = stir(ir, ir_wrapping(ir, IR_ADD, counter, self->random_keys[0]), 16, 0x7feb352d);
    bits = mix(ir, ir_binary(ir, IR_XOR, bits, self->random_keys[1]));
    ir_node *top = ir_binary(ir, IR_SHIFT_RIGHT_UNSIGNED, bits, ir_integer(ir, 8));
    ir_node *real = ir_convert(ir, top, self->signature->real);
    return ir_binary(ir, IR_MULTIPLY, real, constant_like(ir, real, 0x1p-24));
}

/* A function that is not here is one of ir_math, and its row number is COUNT_OF(functions) plus that. */
static const struct {
    const char *name;
    int argument_count; /* -1 for any. */
    ir_node *(*lower)(const math_call *call);
    ir_op op;
} functions[] = {
    {"abs", 1, math_abs},
    {"ceil", 1, math_round, IR_CEIL},
    {"clz32", 1, math_clz32},
    {"floor", 1, math_round, IR_FLOOR},
    {"fround", 1, math_fround},
    {"hypot", -1, math_hypot},
    {"imul", 2, math_imul},
    {"max", -1, math_extreme, IR_MAX},
    {"min", -1, math_extreme, IR_MIN},
    {"pow", 2, math_pow},
    {"random", 0, math_random},
    {"round", 1, math_round},
    {"sign", 1, math_sign},
    {"sqrt", 1, math_sqrt},
    {"trunc", 1, math_round, IR_TRUNC},
};

enum { OWN_FUNCTIONS = COUNT_OF(functions) };

static const struct {
    const char *name;
    double number;
} constants[] = {{"E", M_E},         {"LN10", M_LN10}, {"LN2", M_LN2},         {"LOG10E", M_LOG10E},
                 {"LOG2E", M_LOG2E}, {"PI", M_PI},     {"SQRT1_2", M_SQRT1_2}, {"SQRT2", M_SQRT2}};

static const char *function_name(int function) {
    return function < OWN_FUNCTIONS ? functions[function].name : ir_math_name(function - OWN_FUNCTIONS);
}

value math_member(lowering *self, const syntax *member) {
    const char *name = member->word->text;
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        if (strcmp(name, constants[i].name) == 0) {
            return literal_value(self, constants[i].number);
        }
    }
    for (int i = 0; i < OWN_FUNCTIONS + MATH_COUNT; i++) {
        if (strcmp(name, function_name(i)) == 0) {
            return (value){VALUE_MATH_FUNCTION, i};
        }
    }
    suggestion nearest = {name};
    for (int i = 0; i < OWN_FUNCTIONS + MATH_COUNT; i++) {
        suggest(&nearest, function_name(i));
    }
    for (size_t i = 0; i < COUNT_OF(constants); i++) {
        suggest(&nearest, constants[i].name);
    }
    refuse(self->space, member->position, "Math has no '%.60s'%s", name,
           suggestion_text(self->space, &nearest));
}

value call_math(lowering *self, int function, const value *arguments, int count, const syntax *where) {
    bool is_own = function < OWN_FUNCTIONS;
    int wanted = is_own ? functions[function].argument_count : 1 + (function - OWN_FUNCTIONS >= MATH_ATAN2);
    if (wanted >= 0 && count != wanted) {
        refuse(self->space, where->position, "Math.%s takes %d argument%s, not %d", function_name(function),
               wanted, wanted == 1 ? "" : "s", count);
    }
    math_call call = {self, self->ir, is_own ? functions[function].op : IR_MATH, arguments, count, where};
    if (is_own) {
        return number_value(functions[function].lower(&call));
    }
    ir_node *first = real_argument(&call, 0);
    return number_value(library_function(self->ir, function - OWN_FUNCTIONS, first,
                                         count > 1 ? real_argument(&call, 1) : NULL));
}

value raise_to_power(lowering *self, value base, value exponent, const syntax *where) {
    return number_value(math_pow(&(math_call){self, self->ir, IR_MATH, (value[]){base, exponent}, 2, where}));
}
