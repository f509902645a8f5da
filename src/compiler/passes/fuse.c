/* Fast math's multiply-adds. Fusing them here, before ranges are found, keeps the ranges true. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

static ir_node *fuse(ir_rewriter *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    /* Doubles among float32 are there to be exact. */
    ir_type loosest = ir->program->signature->precision == PRECISION_DOUBLE ? IR_F64 : IR_F32;
    bool subtracts = old->op == IR_SUBTRACT;
    for (int i = 1; (old->op == IR_ADD || subtracts) && old->type == loosest && i >= 0; i--) {
        const ir_node *product = old->operands[i];
        if (product->op == IR_MULTIPLY) {
            ir_node *operands[] = {ir_mapped(self, product->operands[0]),
                                   ir_mapped(self, product->operands[1]),
                                   ir_mapped(self, old->operands[1 - i])};
            ir_node **negated = &operands[i == 1 ? 0 : 2];
            *negated = subtracts ? ir_unary(ir, IR_NEGATE, *negated) : *negated;
            return ir_apply(ir, IR_MULTIPLY_ADD, operands);
        }
    }
    return ir_copy(self, old);
}

const ir_program *fuse_products(workspace *space, const ir_program *program) {
    return program->signature->fast_math ? ir_rewrite(space, program, &(ir_rewriter){fuse}) : program;
}
