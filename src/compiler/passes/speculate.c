#include "compiler/passes/speculate.h"

#include "compiler/ir/rewriter.h"
#include "compiler/passes/uniformity.h"

/* How many operations there can be between x and an index. */
enum { INDEX_DEPTH = 6 };

typedef struct {
    ir_rewriter base;
    const uniformity *shapes;
    const ir_node **unclamped; /* By id: the operand that a clamp is expected to give. */
} speculator;

ir_node *add_guard(ir_builder *ir, ir_node *fails) {
    if (ir_is_constant(fails, 0)) {
        return NULL;
    }
    ir_node *operands[] = {fails, ir_integer(ir, 0), ir_integer(ir, 0)};
    return ir_add(ir, &(ir_node){IR_CHECK, IR_VOID, 1, .index = FAULT_OUTSIDE, .position = NO_POSITION},
                  operands, 3);
}

/* Whether `node` would step with x if it had no clamps, which are noted if so. */
static bool steps_when_unclamped(speculator *self, const ir_node *node, int depth) {
    int step = self->shapes[node->id].step;
    bool is_clamp = node->op == IR_MIN || node->op == IR_MAX;
    bool is_linear = node->op == IR_ADD || node->op == IR_SUBTRACT || node->op == IR_MULTIPLY;
    if (step != VARYING || depth == 0 || node->type != IR_I32 || !(is_clamp || is_linear)) {
        return step != VARYING && step != UNIFORM;
    }
    for (int i = 0; i < 2; i++) {
        if (self->shapes[node->operands[!i]->id].step == UNIFORM &&
            steps_when_unclamped(self, node->operands[i], depth - 1)) {
            self->unclamped[node->id] = is_clamp ? node->operands[i] : NULL;
            return true;
        }
    }
    return false;
}

static void find_clamps(speculator *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        for (int i = 1; node->op == IR_LOAD && i < node->operand_count; i++) {
            steps_when_unclamped(self, node->operands[i], INDEX_DEPTH);
        }
        for (int i = 0; i < ir_region_count(node); i++) {
            find_clamps(self, &node->regions[i]);
        }
    }
}

/* Each axis gets a guard of its own, since some will not change in the loop around them. */
static void guard_each(ir_builder *ir, ir_node *holds) {
    if (holds->op == IR_AND) {
        guard_each(ir, holds->operands[0]);
        guard_each(ir, holds->operands[1]);
    } else {
        add_guard(ir, ir_unary(ir, IR_NOT, holds));
    }
}

static ir_node *assume_inside(ir_rewriter *base, const ir_node *old) {
    ir_builder *ir = &base->ir;
    const ir_node *kept = ((speculator *)base)->unclamped[old->id];
    if (kept) {
        ir_node *value = ir_mapped(base, kept);
        ir_node *bound = ir_mapped(base, old->operands[old->operands[0] == kept]);
        add_guard(ir, old->op == IR_MIN ? ir_binary(ir, IR_LESS, bound, value)
                                        : ir_binary(ir, IR_LESS, value, bound));
        return value;
    }
    if (old->op != IR_LOAD) {
        return ir_copy(base, old);
    }
    ir_node *operands[1 + MAX_ARRAY_RANK] = {ir_boolean(ir, true)};
    for (int i = 1; i < old->operand_count; i++) {
        operands[i] = ir_mapped(base, old->operands[i]);
    }
    guard_each(ir, ir_mapped(base, old->operands[0]));
    return ir_add(ir, old, operands, old->operand_count);
}

ir_program *speculate(workspace *space, const ir_program *program) {
    speculator self = {
        {assume_inside}, find_uniformity(space, program), NEW(space, const ir_node *, program->node_count)};
    find_clamps(&self, &program->body);
    return ir_rewrite(space, program, &self.base);
}
