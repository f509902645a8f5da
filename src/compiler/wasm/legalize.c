#include "compiler/ir/rewriter.h"
#include "compiler/passes/speculate.h"
#include "compiler/wasm/emitter.h"

static ir_node *constant_like(ir_builder *ir, const ir_node *like, double number) {
    return ir_constant(ir, like->type, like->lanes, number);
}

static ir_node *integer_extreme(ir_builder *ir, ir_op op, ir_node *a, ir_node *b) {
    if (a->lanes > 1) {
        return ir_binary(ir, op, a, b);
    }
    ir_node *is_less = ir_binary(ir, IR_LESS, a, b);
    return op == IR_MIN ? ir_select(ir, is_less, a, b) : ir_select(ir, is_less, b, a);
}

static ir_node *negated(ir_builder *ir, ir_node *a) {
    return ir_wrapping(ir, IR_SUBTRACT, constant_like(ir, a, 0), a);
}

/* What is left for the emitter divides scalars, or a vector that is not negative by a constant. */
static ir_node *integer_quotient(ir_builder *ir, ir_node *a, ir_node *b, bool is_nonnegative) {
    bool is_by_constant = is_nonnegative && b->op == IR_CONSTANT && b->number >= 1;
    if (is_by_constant && __builtin_popcount((unsigned)b->number) == 1) {
        return ir_binary(ir, IR_SHIFT_RIGHT, a, constant_like(ir, a, __builtin_ctz((unsigned)b->number)));
    }
    if (is_by_constant || a->lanes == 1) {
        ir_node *operands[] = {a, integer_extreme(ir, IR_MAX, b, constant_like(ir, b, 1))};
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
        return ir_binary(ir, IR_XOR, a, constant_like(ir, a, -1));
    default:
        return ir_copy(self, old);
    }
}

/* Takes off a multiple of 2^32, which is exact. Infinities become NaN, which WebAssembly converts to 0. */
static ir_node *wrapped(ir_builder *ir, ir_node *number) {
    number = ir_convert(ir, number->type == IR_WHOLE ? number : ir_unary(ir, IR_TRUNC, number), IR_F64);
    ir_node *turn = constant_like(ir, number, 0x1p32);
    ir_node *turns =
        ir_unary(ir, IR_FLOOR, ir_binary(ir, IR_MULTIPLY, number, constant_like(ir, number, 0x1p-32)));
    ir_node *rest = ir_binary(ir, IR_SUBTRACT, number, ir_binary(ir, IR_MULTIPLY, turns, turn));
    ir_node *fits = ir_binary(ir, IR_LESS, rest, constant_like(ir, number, 0x1p31));
    return ir_convert(ir, ir_select(ir, fits, rest, ir_binary(ir, IR_SUBTRACT, rest, turn)), IR_I32);
}

static ir_node *as_index(ir_builder *ir, ir_node *number) {
    ir_node *fits = ir_binary(ir, IR_LESS, ir_unary(ir, IR_ABS, number), constant_like(ir, number, 0x1p31));
    ir_node *index = ir_convert(ir, number, IR_I32);
    return ir_select(ir, fits, index, constant_like(ir, index, -1));
}

/* A guard does not say which lane failed, so it can test a scalar. */
static ir_node *scalar_guard(ir_rewriter *self, const ir_node *old) {
    ir_node *fails = ir_mapped(self, old->operands[0]);
    return add_guard(&self->ir, fails->lanes > 1 ? ir_unary(&self->ir, IR_ANY, fails) : fails);
}

static ir_node *legalize_node(ir_rewriter *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    if (is_guard(old)) {
        return scalar_guard(self, old);
    }
    if (old->op == IR_TO_INT32 || old->op == IR_TO_INDEX) {
        return (old->op == IR_TO_INT32 ? wrapped : as_index)(ir, ir_mapped(self, old->operands[0]));
    }
    if (old->op == IR_CONVERT && old->operands[0]->type == IR_BOOL) {
        ir_node *one = constant_like(ir, old, 1);
        return ir_select(ir, ir_mapped(self, old->operands[0]), one, constant_like(ir, old, 0));
    }
    return old->type == IR_I32 && ir_is_lanewise(old) ? legalize_integer(self, old) : ir_copy(self, old);
}

ir_program *legalize(workspace *space, const ir_program *program) {
    return ir_rewrite(space, program, &(ir_rewriter){legalize_node});
}
