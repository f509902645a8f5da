/* A power of two has an exact reciprocal. This comes after narrowing, which looks for quotients and
 * remainders. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

#include <math.h>

/* From 1 up, so that the quotient cannot overflow. */
static bool is_by_power_of_two(const ir_node *node, ir_op op) {
    const ir_node *divisor = node->op == op && ir_is_float(node->type) ? node->operands[1] : NULL;
    return divisor && divisor->op == IR_CONSTANT && divisor->number >= 1 && divisor->number <= 0x1p64 &&
           frexp(divisor->number, &(int){0}) == 0.5;
}

static ir_node *dividend_of(ir_rewriter *self, const ir_node *old) {
    return ir_convert(&self->ir, ir_mapped(self, old->operands[0]), old->type == IR_F32 ? IR_F32 : IR_F64);
}

static ir_node *quotient_of(ir_rewriter *self, const ir_node *old) {
    ir_node *dividend = dividend_of(self, old);
    return ir_binary(&self->ir, IR_MULTIPLY, dividend,
                     ir_constant_like(&self->ir, dividend, 1 / old->operands[1]->number));
}

/* Right but for the sign of a zero. */
static ir_node *rest_of(ir_rewriter *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    ir_node *whole = ir_unary(ir, IR_TRUNC, quotient_of(self, old));
    ir_node *multiple =
        ir_binary(ir, IR_MULTIPLY, whole, ir_constant_like(ir, whole, old->operands[1]->number));
    return ir_convert(ir, ir_binary(ir, IR_SUBTRACT, dividend_of(self, old), multiple), old->type);
}

static ir_node *without_division(ir_rewriter *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    if (ir_is_comparison(old) && is_by_power_of_two(old->operands[0], IR_REMAINDER)) {
        return ir_binary(ir, old->op, rest_of(self, old->operands[0]), ir_mapped(self, old->operands[1]));
    }
    if (is_by_power_of_two(old, IR_REMAINDER)) {
        ir_node *rest = rest_of(self, old);
        ir_node *zero = ir_constant_like(ir, rest, 0);
        return ir_select(ir, ir_binary(ir, IR_EQUAL, rest, zero),
                         ir_binary(ir, IR_MULTIPLY, ir_mapped(self, old->operands[0]), zero), rest);
    }
    return is_by_power_of_two(old, IR_DIVIDE) && ir_is_fraction(old->type) ? quotient_of(self, old)
                                                                           : ir_copy(self, old);
}

ir_program *multiply_by_reciprocals(workspace *space, const ir_program *program) {
    return ir_rewrite(space, program, &(ir_rewriter){without_division});
}
