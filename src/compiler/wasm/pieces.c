/* Cutting the long vectors that the weave pass makes into pieces of four lanes. Copy n of a node is its
 * piece n. */
#include "compiler/wasm/legalize.h"

static int pieces_of(const ir_node *node) {
    return (int)divide_up(node->lanes, WASM_LANES);
}

static int first_equal(ir_rewriter *self, const ir_node *old, int copy) {
    return copy < pieces_of(old) ? copy : 0;
}

static ir_node *cut_store(ir_rewriter *self, const ir_node *old, const ir_node *woven) {
    ir_node **operands = NEW(self->ir.space, ir_node *, old->operand_count + pieces_of(woven));
    int count = 0;
    for (; count < old->operand_count; count++) {
        operands[count] = old->operands[count] == woven ? ir_undefined(&self->ir, woven->type, WASM_LANES)
                                                        : ir_mapped(self, old->operands[count]);
    }
    for (; self->copy < pieces_of(woven); self->copy++) {
        operands[count++] = ir_mapped(self, woven);
    }
    self->copy = 0;
    return ir_add(&self->ir, old, operands, count);
}

static ir_node *cut(ir_rewriter *self, const ir_node *old) {
    for (int i = 0; old->op == IR_STORE && i < old->operand_count; i++) {
        if (pieces_of(old->operands[i]) > 1) {
            return cut_store(self, old, old->operands[i]);
        }
    }
    if (pieces_of(old) == 1) {
        return ir_copy(self, old);
    }
    ir_node piece = *old;
    ir_node *operands[1 + MAX_ARRAY_RANK];
    piece.lanes = WASM_LANES;
    piece.index = old->op == IR_WEAVE ? self->copy : old->index;
    for (int i = 0; i < old->operand_count; i++) {
        operands[i] = ir_mapped(self, old->operands[i]);
    }
    if (old->op == IR_LOAD) {
        /* Past one pixel's channels are the next pixel's. */
        operands[old->operand_count - 1] = ir_integer(&self->ir, (int64_t)self->copy * WASM_LANES);
    }
    return ir_add(&self->ir, &piece, operands, old->operand_count);
}

ir_program *cut_into_pieces(workspace *space, const ir_program *program) {
    return ir_rewrite(space, program,
                      &(ir_rewriter){cut, .copy_count = MAX_WOVEN_CHANNELS, .first_equal = first_equal});
}
