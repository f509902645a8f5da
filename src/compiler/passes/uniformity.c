/* Starts from everything being uniform, and repeats until nothing more turns out to vary. */
#include "compiler/passes/uniformity.h"

#include <assert.h>

/* Larger steps are no better than a gather, and this keeps lane * step far from overflow. */
enum { LARGEST_STEP = 1 << 16 };

typedef struct enclosure {
    const ir_node *construct;
    const struct enclosure *outer;
} enclosure;

typedef struct {
    uniformity *found;
    bool *is_seen;
    bool has_changed;
} analysis;

static int step_of(const analysis *self, const ir_node *node) {
    return self->found[node->id].step;
}

static void meet(analysis *self, const ir_node *node, int step) {
    int *known = &self->found[node->id].step;
    step = !self->is_seen[node->id] || step == *known ? step : VARYING;
    self->has_changed |= self->is_seen[node->id] && step != *known;
    self->is_seen[node->id] = true;
    *known = step;
}

static int64_t linear_step(const analysis *self, const ir_node *node) {
    const ir_node *left = node->operands[0];
    const ir_node *right = node->operands[node->operand_count - 1];
    int64_t a = step_of(self, left);
    int64_t b = step_of(self, right);
    switch (node->op) {
    case IR_ADD:
        return a + b;
    case IR_SUBTRACT:
        return a - b;
    case IR_NEGATE:
        return -a;
    case IR_MULTIPLY:
        return right->op == IR_CONSTANT  ? a * (int64_t)right->number
               : left->op == IR_CONSTANT ? b * (int64_t)left->number
                                         : VARYING;
    case IR_SHIFT_LEFT:
        return right->op == IR_CONSTANT ? a * (INT64_C(1) << (int)right->number) : VARYING;
    default:
        return VARYING;
    }
}

static int operation_step(const analysis *self, const ir_node *node) {
    bool is_uniform = node->op != IR_LOCAL_LOAD;
    for (int i = 0; i < node->operand_count; i++) {
        if (step_of(self, node->operands[i]) == VARYING) {
            return VARYING;
        }
        is_uniform &= step_of(self, node->operands[i]) == UNIFORM;
    }
    int64_t step = is_uniform ? UNIFORM : node->type == IR_I32 ? linear_step(self, node) : VARYING;
    return step >= -LARGEST_STEP && step <= LARGEST_STEP ? (int)step : VARYING;
}

static void set_diverges(analysis *self, const ir_node *node) {
    self->has_changed |= !self->found[node->id].diverges;
    self->found[node->id].diverges = true;
}

static bool arm_arrives(const ir_node *branch, int arm) {
    return branch->regions[arm].last->op == IR_JUMP && branch->regions[arm].last->target == branch;
}

static void visit_jump(analysis *self, const ir_node *jump, const enclosure *around) {
    const ir_node *target = jump->target;
    assert(target);
    bool diverges = false;
    for (const enclosure *crossed = around; crossed && crossed->construct != target;
         crossed = crossed->outer) {
        diverges |= self->found[crossed->construct->id].diverges;
    }
    if (diverges) {
        set_diverges(self, jump);
        set_diverges(self, target);
        for (; around && around->construct != target; around = around->outer) {
            self->found[around->construct->id].loses_lanes = true;
        }
    }
    bool is_mixed = self->found[target->id].diverges &&
                    (target->op != IR_IF || (arm_arrives(target, 0) && arm_arrives(target, 1)));
    for (int i = 0; i < target->phi_count; i++) {
        meet(self, target->phis[i], is_mixed ? VARYING : step_of(self, jump->operands[i]));
    }
}

static void visit(analysis *self, const ir_region *region, const enclosure *around) {
    FOR_EACH_NODE(node, region) {
        if (node->op == IR_JUMP) {
            visit_jump(self, node, around);
        } else if (node->op == IR_IF && step_of(self, node->operands[0]) != UNIFORM) {
            set_diverges(self, node);
        } else if (node->op == IR_LOOP) {
            for (int i = 0; i < node->phi_count; i++) {
                meet(self, node->phis[i], step_of(self, node->operands[i]));
            }
        } else if (node->type != IR_VOID) {
            meet(self, node, operation_step(self, node));
        }
        for (int i = 0; i < ir_region_count(node); i++) {
            visit(self, &node->regions[i], &(enclosure){node, around});
        }
    }
}

uniformity *find_uniformity(workspace *space, const ir_program *program) {
    analysis self = {NEW(space, uniformity, program->node_count), NEW(space, bool, program->node_count)};
    for (int id = 0; id < program->node_count; id++) {
        const ir_node *node = program->nodes[id];
        self.found[id].step = node->op == IR_PARAMETER && program->function
                                  ? VARYING
                                  : node->op == IR_THREAD && node->axis == 0;
    }
    do {
        self.has_changed = false;
        visit(&self, &program->body, NULL);
    } while (self.has_changed);
    return self.found;
}
