/* Giving each invocation of a shader several neighbouring cells, so that they can share what they load. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

/* Cell number c of a group is in column c % columns of row c / columns. */
typedef struct {
    ir_rewriter base;
    const ir_signature *of_cells;
    int extents[2];
    const uint8_t *depends;
    int first_cell;
} grouper;

static int first_equal(ir_rewriter *base, const ir_node *old, int copy) {
    const grouper *self = (grouper *)base;
    int column = copy % self->extents[0];
    int depends = old->op == IR_STORE ? DEPENDS_ON_X | DEPENDS_ON_Y : self->depends[old->id];
    return (depends & DEPENDS_ON_X ? column : 0) + (depends & DEPENDS_ON_Y ? copy - column : 0);
}

static ir_node *place_in_group(grouper *self, int axis) {
    int cell = self->first_cell + self->base.copy;
    return ir_integer(&self->base.ir, axis == 0 ? cell % self->extents[0] : cell / self->extents[0]);
}

static ir_node *coordinate(grouper *self, const ir_node *old) {
    ir_builder *ir = &self->base.ir;
    int extent = self->extents[old->axis];
    int64_t size = self->of_cells->size[old->axis];
    ir_node *corner = ir_binary(ir, IR_MULTIPLY, ir_copy(&self->base, old), ir_integer(ir, extent));
    ir_node *cell = ir_binary(ir, IR_ADD, corner, place_in_group(self, old->axis));
    return size % extent ? ir_binary(ir, IR_MIN, cell, ir_integer(ir, size - 1)) : cell;
}

static ir_node *move_to_cell(ir_rewriter *base, const ir_node *old) {
    grouper *self = (grouper *)base;
    if (old->op == IR_THREAD && old->axis < 2) {
        return coordinate(self, old);
    }
    if (old->op != IR_STORE) {
        return ir_copy(base, old);
    }
    ir_node **operands = NEW(base->ir.space, ir_node *, old->operand_count);
    for (int i = 0; i < old->operand_count; i++) {
        operands[i] = i < 2
                          ? place_in_group(self, i)
                          : ir_convert(&base->ir, ir_mapped(base, old->operands[i]), old->operands[i]->type);
    }
    return ir_add(&base->ir, old, operands, old->operand_count);
}

ir_program *group_cells(workspace *space, const ir_program *program, int columns, int rows, bool is_jammed) {
    ir_signature *of_groups = NEW(space, ir_signature, 1);
    *of_groups = *program->signature;
    of_groups->size[0] = divide_up(of_groups->size[0], columns);
    of_groups->size[1] = divide_up(of_groups->size[1], rows);
    ir_program model = *program;
    model.signature = of_groups;
    grouper self = {{move_to_cell}, program->signature, {columns, rows}};
    if (is_jammed) {
        self.base.copy_count = columns * rows;
        self.base.first_equal = first_equal;
        self.depends = find_dependences(space, program).of;
        return ir_rewrite(space, &model, &self.base);
    }
    ir_rewriter whole = {0};
    ir_start_rewriting(space, program, &model, &whole);
    for (; self.first_cell < columns * rows; self.first_cell++) {
        ir_rewrite_into(&whole, program, &self.base);
    }
    return ir_finish(&whole.ir);
}
