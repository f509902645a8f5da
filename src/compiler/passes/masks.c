/* Adding under a mask without a blend, which costs two or three instructions where there are no mask
 * registers: select(m, a - c, a) is a - select(m, c, 0), and that select is an AND. Floats are subtracted
 * from, since a - 0 is a even for -0, and a + 0 is not. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

/* The trips of an unrolled loop each keep the last one's select, and add to what it selected. */
static bool are_equal_under(const ir_node *mask, const ir_node *kept, const ir_node *value) {
    return kept == value ||
           (kept->op == IR_SELECT && kept->operands[1] == value && ir_implies(mask, kept->operands[0]));
}

static ir_node *mask_addend(ir_rewriter *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    const ir_node *sum = old->op == IR_SELECT && old->lanes > 1 ? old->operands[1] : old;
    if (sum == old || (sum->op != IR_ADD && sum->op != IR_SUBTRACT) || sum->operands[1]->op != IR_CONSTANT ||
        !are_equal_under(old->operands[0], old->operands[2], sum->operands[0])) {
        return ir_copy(self, old);
    }
    bool negates = sum->op == IR_ADD && ir_is_float(old->type);
    double amount = negates ? -sum->operands[1]->number : sum->operands[1]->number;
    ir_node *masked =
        ir_select(ir, ir_mapped(self, old->operands[0]), ir_constant(ir, old->type, old->lanes, amount),
                  ir_constant(ir, old->type, old->lanes, 0));
    ir_node *kept = ir_mapped(self, old->operands[2]);
    return old->type == IR_I32 ? ir_wrapping(ir, sum->op, kept, masked)
                               : ir_binary(ir, IR_SUBTRACT, kept, masked);
}

ir_program *mask_addends(workspace *space, const ir_program *program) {
    return ir_rewrite(space, program, &(ir_rewriter){mask_addend});
}
