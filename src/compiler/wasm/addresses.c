/* Spelling out the addresses of loads, so that their parts are shared and taken out of loops like any other
 * arithmetic. */
#include "compiler/wasm/legalize.h"

#include "core/tensor.h"

enum {
    /* The zeros, and the padding around arrays, cover four lanes that are this far apart. */
    NEIGHBOUR_BYTES = WASM_ZERO_BYTES / WASM_LANES,
    /* An instruction's own offset does not wrap around, so it must be less than any array's address. */
    LARGEST_OFFSET = 4096
};

static ir_node *times(ir_builder *ir, ir_node *a, ir_node *b) {
    int lanes = a->lanes > b->lanes ? a->lanes : b->lanes;
    if (lanes > 1 && b->op == IR_CONSTANT && __builtin_popcount((unsigned)(int)b->number) == 1) {
        return ir_binary(ir, IR_SHIFT_LEFT, a,
                         ir_constant(ir, IR_I32, lanes, __builtin_ctz((unsigned)(int)b->number)));
    }
    return ir_wrapping(ir, IR_MULTIPLY, ir_splat(ir, a, lanes), ir_splat(ir, b, lanes));
}

static ir_node *plus(ir_builder *ir, ir_node *a, ir_node *b) {
    int lanes = a->lanes > b->lanes ? a->lanes : b->lanes;
    return ir_wrapping(ir, IR_ADD, ir_splat(ir, a, lanes), ir_splat(ir, b, lanes));
}

static ir_node *scalar_if_uniform(ir_builder *ir, ir_node *index) {
    return index->op == IR_SPLAT      ? index->operands[0]
           : index->op == IR_CONSTANT ? ir_integer(ir, (int64_t)index->number)
                                      : index;
}

/* Moves a constant that is added to an index into `*offset`. */
static ir_node *without_offset(ir_builder *ir, ir_node *index, const ir_node *pitch, double *offset) {
    ir_node *added = index->op == IR_ADD ? index->operands[1] : index;
    double bytes = added->number * pitch->number;
    if (added->op != IR_CONSTANT || pitch->op != IR_CONSTANT || index->lanes > 1 || bytes < 0 ||
        *offset + bytes > LARGEST_OFFSET) {
        return index;
    }
    *offset += bytes;
    return added == index ? ir_integer(ir, 0) : without_offset(ir, index->operands[0], pitch, offset);
}

ir_node *address_load(ir_rewriter *self, const ir_node *old, const uint8_t *depends) {
    ir_builder *ir = &self->ir;
    const ir_input *array = &ir->program->signature->inputs[old->index];
    ir_node model = {old->op, old->type, old->lanes, .index = old->index};
    ir_node *predicate = ir_mapped(self, old->operands[0]);
    ir_node *terms[MAX_ARRAY_RANK];
    ir_node *pitch = ir_integer(ir, dtype_size(array->dtype));
    ir_node *stride = ir_integer(ir, 0);
    for (int axis = array->rank - 1; axis >= 0; axis--) {
        ir_node *index = scalar_if_uniform(ir, ir_mapped(self, old->operands[1 + axis]));
        index = ir_is_constant(predicate, 1) ? without_offset(ir, index, pitch, &model.number) : index;
        terms[axis] = ir_is_constant(index, 0) ? index : times(ir, index, pitch);
        stride =
            old->steps[axis] ? plus(ir, stride, times(ir, pitch, ir_integer(ir, old->steps[axis]))) : stride;
        pitch = times(ir, pitch,
                      array->shape[axis] == SYMBOLIC ? ir_leaf(ir, IR_EXTENT, IR_I32, old->index, axis)
                                                     : ir_integer(ir, array->shape[axis]));
    }
    /* What changes least often is added first: y, then x, then what a loop changes; and vectors last. */
    ir_node *address = ir_leaf(ir, IR_NUMBER, IR_I32, old->index, 0);
    for (int order = 0; order < 4; order++) {
        for (int axis = 0; axis < array->rank; axis++) {
            int on = depends[old->operands[1 + axis]->id];
            int turn = terms[axis]->lanes > 1 ? 3 : on & DEPENDS_ON_LOOP ? 2 : on & DEPENDS_ON_X ? 1 : 0;
            address = turn == order ? plus(ir, address, terms[axis]) : address;
        }
    }
    if (stride->op == IR_CONSTANT && stride->number >= 0 && stride->number <= NEIGHBOUR_BYTES) {
        model.steps[0] = (int)stride->number;
    } else {
        address = plus(ir, address,
                       times(ir, ir_add(ir, &(ir_node){IR_LANE, IR_I32, WASM_LANES}, NULL, 0), stride));
    }
    return ir_add(ir, &model, (ir_node *[]){predicate, address}, 2);
}
