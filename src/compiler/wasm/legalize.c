#include "compiler/wasm/legalize.h"

#include "compiler/passes/speculate.h"

typedef struct {
    ir_rewriter base;
    const uint8_t *depends;
} legalizer;

static ir_node *integer_extreme(ir_builder *ir, ir_op op, ir_node *a, ir_node *b) {
    if (a->lanes > 1) {
        return ir_binary(ir, op, a, b);
    }
    ir_node *is_less = ir_binary(ir, IR_LESS, a, b);
    return op == IR_MIN ? ir_select(ir, is_less, a, b) : ir_select(ir, is_less, b, a);
}

static ir_node *negated(ir_builder *ir, ir_node *a) {
    return ir_wrapping(ir, IR_SUBTRACT, ir_constant_like(ir, a, 0), a);
}

/* What is left for the emitter divides scalars, or a vector that is not negative by a constant. */
static ir_node *integer_quotient(ir_builder *ir, ir_node *a, ir_node *b, bool is_nonnegative) {
    bool is_by_constant = is_nonnegative && b->op == IR_CONSTANT && b->number >= 1;
    if (is_by_constant && __builtin_popcount((unsigned)b->number) == 1) {
        return ir_binary(ir, IR_SHIFT_RIGHT, a, ir_constant_like(ir, a, __builtin_ctz((unsigned)b->number)));
    }
    if (is_by_constant || a->lanes == 1) {
        ir_node *operands[] = {a, integer_extreme(ir, IR_MAX, b, ir_constant_like(ir, b, 1))};
        return ir_add(ir, &(ir_node){IR_DIVIDE, IR_I32, a->lanes, .nonnegative = is_nonnegative}, operands,
                      2);
    }
    ir_node *dividend = ir_convert(ir, a, IR_F64);
    return ir_convert(ir, ir_binary(ir, IR_DIVIDE, dividend, ir_convert(ir, b, IR_F64)), IR_I32);
}

static ir_node *legalize_integer(ir_rewriter *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    ir_node *a = ir_mapped(self, old->operands[0]);
    ir_node *b = ir_mapped(self, old->operands[old->operand_count - 1]);
    switch (old->op) {
    case IR_DIVIDE:
        return integer_quotient(ir, a, b, old->nonnegative);
    case IR_REMAINDER:
        return ir_wrapping(ir, IR_SUBTRACT, a,
                           ir_wrapping(ir, IR_MULTIPLY, integer_quotient(ir, a, b, old->nonnegative), b));
    case IR_MIN:
    case IR_MAX:
        return integer_extreme(ir, old->op, a, b);
    case IR_NEGATE:
        return negated(ir, a);
    case IR_ABS:
        return integer_extreme(ir, IR_MAX, a, negated(ir, a));
    case IR_NOT:
        return ir_binary(ir, IR_XOR, a, ir_constant_like(ir, a, -1));
    default:
        return ir_copy(self, old);
    }
}

static ir_node *truncated_double(ir_builder *ir, ir_node *number) {
    return ir_convert(ir, number->type == IR_WHOLE ? number : ir_unary(ir, IR_TRUNC, number), IR_F64);
}

/* The low 32 bits of a whole double below 2^51. WebAssembly's conversions saturate, which takes x86 several
 * instructions; a sum this large has those bits at the end of its significand. */
static ir_node *low_bits(ir_builder *ir, ir_node *whole) {
    ir_node *shifted = ir_binary(ir, IR_ADD, whole, ir_constant_like(ir, whole, 0x1.8p52));
    return ir_add(ir, &(ir_node){IR_LOW_WORD, IR_I32, whole->lanes}, &shifted, 1);
}

static ir_node *as_integer(ir_builder *ir, ir_node *number) {
    return number->lanes > 1 && ir_is_double(number->type) ? low_bits(ir, truncated_double(ir, number))
                                                           : ir_convert(ir, number, IR_I32);
}

/* Takes off a multiple of 2^32, which is exact. Infinities become NaN. */
static ir_node *wrapped(ir_builder *ir, ir_node *number) {
    number = truncated_double(ir, number);
    ir_node *turn = ir_constant_like(ir, number, 0x1p32);
    ir_node *turns =
        ir_unary(ir, IR_FLOOR, ir_binary(ir, IR_MULTIPLY, number, ir_constant_like(ir, number, 0x1p-32)));
    ir_node *rest = ir_binary(ir, IR_SUBTRACT, number, ir_binary(ir, IR_MULTIPLY, turns, turn));
    ir_node *bits = low_bits(ir, rest);
    return ir_select(ir, ir_binary(ir, IR_LESS, rest, turn), bits, ir_constant_like(ir, bits, 0));
}

static ir_node *as_index(ir_builder *ir, ir_node *number) {
    ir_node *fits =
        ir_binary(ir, IR_LESS, ir_unary(ir, IR_ABS, number), ir_constant_like(ir, number, 0x1p31));
    ir_node *index = as_integer(ir, number);
    return ir_select(ir, fits, index, ir_constant_like(ir, index, -1));
}

/* Lane `lane` of a vector that vectorize made from a scalar and a step; or NULL. */
static ir_node *lane_of(ir_builder *ir, ir_node *vector, int lane) {
    if (vector->op == IR_SPLAT || vector->op == IR_CONSTANT || vector->op == IR_LANE) {
        return vector->op == IR_SPLAT
                   ? vector->operands[0]
                   : ir_integer(ir, vector->op == IR_LANE ? lane : (int64_t)vector->number);
    }
    bool is_step = vector->op == IR_MULTIPLY && vector->operands[0]->op == IR_LANE &&
                   vector->operands[1]->op == IR_CONSTANT;
    bool is_sum = vector->op == IR_ADD && vector->operands[0]->op == IR_SPLAT &&
                  (vector->operands[1]->op == IR_LANE || vector->operands[1]->op == IR_MULTIPLY);
    ir_node *right = is_step || is_sum ? lane_of(ir, vector->operands[1], lane) : NULL;
    return right ? ir_wrapping(ir, vector->op, lane_of(ir, vector->operands[0], lane), right) : NULL;
}

/* A guard need not say which lane failed. If it compares lanes that step evenly, the two outer ones tell. */
static ir_node *scalar_guard(ir_builder *ir, ir_node *fails) {
    ir_node *test = fails->op == IR_NOT ? fails->operands[0] : fails;
    bool is_order = (test->op == IR_LESS && test == fails) || (test->op == IR_BELOW && test != fails);
    if (fails->lanes == 1 || !is_order || test->operands[0]->type != IR_I32 ||
        !lane_of(ir, test->operands[0], 0) || !lane_of(ir, test->operands[1], 0)) {
        return add_guard(ir, fails->lanes > 1 ? ir_unary(ir, IR_ANY, fails) : fails);
    }
    for (int lane = 0; lane < WASM_LANES; lane += WASM_LANES - 1) {
        ir_node *left = lane_of(ir, test->operands[0], lane);
        ir_node *outcome = ir_binary(ir, test->op, left, lane_of(ir, test->operands[1], lane));
        add_guard(ir, test == fails ? outcome : ir_unary(ir, IR_NOT, outcome));
    }
    return NULL;
}

static ir_node *legalize_node(ir_rewriter *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    ir->program->has_addresses = true;
    if (is_guard(old)) {
        return scalar_guard(ir, ir_mapped(self, old->operands[0]));
    }
    if (old->op == IR_LOAD || old->op == IR_LOAD_RUNS) {
        return address_load(self, old, ((legalizer *)self)->depends);
    }
    if (old->op == IR_TO_INT32 || old->op == IR_TO_INDEX) {
        return (old->op == IR_TO_INT32 ? wrapped : as_index)(ir, ir_mapped(self, old->operands[0]));
    }
    if (old->op == IR_CONVERT && old->operands[0]->type == IR_BOOL) {
        ir_node *one = ir_constant_like(ir, old, 1);
        return ir_select(ir, ir_mapped(self, old->operands[0]), one, ir_constant_like(ir, old, 0));
    }
    if (old->op == IR_CONVERT && old->type == IR_I32) {
        return as_integer(ir, ir_mapped(self, old->operands[0]));
    }
    return old->type == IR_I32 && ir_is_lanewise(old) ? legalize_integer(self, old) : ir_copy(self, old);
}

ir_program *legalize(workspace *space, const ir_program *program) {
    legalizer self = {{legalize_node}, find_dependences(space, program).of};
    return ir_rewrite(space, program, &self.base);
}
