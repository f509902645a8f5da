/* Tiling, or unroll-and-jam. Each value is repeated only along the axes that it depends on, so in a tile of
 * 8 rows by 2 vectors of a matrix product, one step of the loop makes 16 products from 8 + 2 loads. The
 * copies are independent, too, which hides the latency of a loop that is one long chain.
 *
 * Vector code branches on x only to ask whether any lane is active, and is safe to run when none is. So
 * asking that of the whole tile lets one copy of the control flow serve it. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

typedef struct {
    dependences found;
    bool has_changed;
} analysis;

static void depend(analysis *self, const ir_node *node, const ir_node *source, int except) {
    uint8_t *of = self->found.of;
    uint8_t all = (uint8_t)(of[node->id] | (of[source->id] & ~except));
    self->has_changed |= all != of[node->id];
    of[node->id] = all;
}

static void visit(analysis *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        const ir_node *joined = node->op == IR_JUMP ? node->target : node->op == IR_LOOP ? node : NULL;
        for (int i = 0; i < node->operand_count; i++) {
            depend(self, joined ? joined->phis[i] : node, node->operands[i],
                   node->op == IR_ANY ? DEPENDS_ON_X : 0);
        }
        self->found.branches_on_y |= node->op == IR_IF && self->found.of[node->id] & DEPENDS_ON_Y;
        for (int i = 0; i < ir_region_count(node); i++) {
            visit(self, &node->regions[i]);
        }
    }
}

dependences find_dependences(workspace *space, const ir_program *program) {
    analysis self = {{NEW(space, uint8_t, program->node_count)}};
    for (int id = 0; id < program->node_count; id++) {
        const ir_node *node = program->nodes[id];
        if (node->op == IR_THREAD && node->axis < 2) {
            self.found.of[id] = node->axis == 0 ? DEPENDS_ON_X : DEPENDS_ON_Y;
        } else if (node->op == IR_PHI && node->target->op == IR_LOOP) {
            self.found.of[id] = DEPENDS_ON_LOOP;
        }
    }
    do {
        self.has_changed = false;
        visit(&self, &program->body);
    } while (self.has_changed);
    return self.found;
}

/* Copy number c is vector c % vectors of row c / vectors. */
typedef struct {
    ir_rewriter base;
    const uint8_t *depends;
    int vectors;
} tiler;

static int first_equal(ir_rewriter *base, const ir_node *old, int copy) {
    const tiler *self = (tiler *)base;
    int vector = copy % self->vectors;
    uint8_t depends = self->depends[old->id];
    return (depends & DEPENDS_ON_X ? vector : 0) + (depends & DEPENDS_ON_Y ? copy - vector : 0);
}

static ir_node *any_in_row(tiler *self, const ir_node *mask) {
    ir_rewriter *base = &self->base;
    int first = base->copy;
    ir_node *merged = ir_mapped(base, mask);
    while (++base->copy < first + self->vectors) {
        merged = ir_binary(&base->ir, IR_OR, merged, ir_mapped(base, mask));
    }
    base->copy = first;
    return ir_unary(&base->ir, IR_ANY, merged);
}

static ir_node *repeat(ir_rewriter *base, const ir_node *old) {
    tiler *self = (tiler *)base;
    if (old->op == IR_THREAD && old->axis < 2) {
        int offset = old->axis == 0 ? base->copy % self->vectors * base->ir.program->lanes
                                    : base->copy / self->vectors;
        ir_node *corner = ir_copy(base, old);
        return ir_binary(&base->ir, IR_ADD, corner, ir_integer(&base->ir, offset));
    }
    return old->op == IR_ANY ? any_in_row(self, old->operands[0]) : ir_copy(base, old);
}

ir_program *tile(workspace *space, const ir_program *program, int vectors, int rows,
                 bool keeps_copies_apart) {
    tiler self = {{repeat, .copy_count = vectors * rows, .first_equal = first_equal, keeps_copies_apart},
                  find_dependences(space, program).of,
                  vectors};
    ir_program *tiled = ir_rewrite(space, program, &self.base);
    tiled->vectors = vectors;
    tiled->rows = rows;
    return tiled;
}
