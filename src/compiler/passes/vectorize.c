/* One cell to a vector of cells.
 *
 * A uniform value stays a scalar, and one that grows by a constant step is kept as its first lane, which is
 * what turns an index into a plain vector load. Only the rest become vectors.
 *
 * Control flow that all lanes agree on stays as it is. Where they diverge, both arms run under a mask of the
 * active lanes, and a jump only notes its lanes' values for when the end of its block is reached. Arithmetic
 * ignores the mask, since nothing can trap. Costly code, and any loop, is skipped when no lane is active. */
#include "compiler/passes/passes.h"

#include "compiler/ir/builder.h"
#include "compiler/passes/uniformity.h"

#include <math.h>

/* Skipping less than this does not repay the branch, which data makes hard to predict. */
enum { WORTH_SKIPPING = 40 };

typedef struct {
    ir_variable first_phi;
    ir_variable arrived; /* The lanes that have jumped to the end of a block that diverges. */
    ir_scope *block;
    ir_node *taken; /* Of an IF that diverges: the lanes for which its open arm's condition holds. */
} construct;

typedef struct {
    ir_builder ir;
    int lanes;
    const uniformity *shapes;
    ir_node **map;
    construct *constructs;
    ir_variable active;
    ir_variable any_active; /* A scalar, which is the constant true wherever that is known. */
    int divergence;         /* How many of the open constructs diverge. */
} vectorizer;

static void vectorize_region(vectorizer *self, const ir_region *region, const ir_node *owner, ir_scope *idle);

static int step_of(const vectorizer *self, const ir_node *old) {
    return self->shapes[old->id].step;
}

/* The vector, or the first lane of a value that is not varying. */
static ir_node *mapped(vectorizer *self, const ir_node *old) {
    if (!ir_is_leaf(old)) {
        return self->map[old->id];
    }
    ir_node leaf = *old;
    leaf.lanes = step_of(self, old) == VARYING ? self->lanes : 1;
    return ir_add(&self->ir, &leaf, NULL, 0);
}

static ir_node *as_vector(vectorizer *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    int step = step_of(self, old);
    ir_node *vector = ir_splat(ir, mapped(self, old), self->lanes);
    if (step == UNIFORM || step == VARYING) {
        return vector;
    }
    ir_node *lane = ir_add(ir, &(ir_node){IR_LANE, IR_I32, self->lanes}, NULL, 0);
    ir_node *offsets = ir_binary(ir, IR_MULTIPLY, lane, ir_constant(ir, IR_I32, self->lanes, step));
    return ir_wrapping(ir, IR_ADD, vector, offsets);
}

static ir_node *all_or_none(vectorizer *self, bool truth) {
    return ir_constant(&self->ir, IR_BOOL, self->lanes, truth);
}

static ir_node *active(vectorizer *self) {
    return self->divergence ? ir_get(&self->ir, self->active) : all_or_none(self, true);
}

static void set_active(vectorizer *self, ir_node *mask) {
    ir_set(&self->ir, self->active, mask);
    ir_set(&self->ir, self->any_active, ir_unary(&self->ir, IR_ANY, mask));
}

/* ---- Operations ---- */

/* A check that ranges removed may have relied on the branches around it, so memory is always masked. */
static ir_node *predicate(vectorizer *self, const ir_node *old, bool is_one_address) {
    ir_builder *ir = &self->ir;
    if (step_of(self, old) == UNIFORM && (is_one_address || !self->divergence)) {
        return self->divergence ? ir_binary(ir, IR_AND, mapped(self, old), ir_get(ir, self->any_active))
                                : mapped(self, old);
    }
    return ir_binary(ir, IR_AND, as_vector(self, old), active(self));
}

static void map_load(vectorizer *self, const ir_node *old, ir_node *model, ir_node **operands) {
    bool is_gather = false;
    for (int i = 1; i < old->operand_count; i++) {
        is_gather |= step_of(self, old->operands[i]) == VARYING;
    }
    operands[0] = predicate(self, old->operands[0], model->lanes == 1);
    for (int i = 1; i < old->operand_count; i++) {
        operands[i] = is_gather ? as_vector(self, old->operands[i]) : mapped(self, old->operands[i]);
        model->steps[i - 1] = is_gather ? 0 : step_of(self, old->operands[i]);
    }
}

static void map_local_access(vectorizer *self, const ir_node *old, ir_node **operands) {
    bool is_one_row = step_of(self, old->operands[1]) == UNIFORM;
    operands[0] = predicate(self, old->operands[0], is_one_row && old->op == IR_LOCAL_LOAD);
    operands[1] = is_one_row ? mapped(self, old->operands[1]) : as_vector(self, old->operands[1]);
    if (old->op == IR_LOCAL_STORE) {
        operands[2] = as_vector(self, old->operands[2]);
    }
}

static ir_node *vectorize_operation(vectorizer *self, const ir_node *old) {
    bool is_vector = old->type == IR_VOID || step_of(self, old) == VARYING;
    ir_node model = *old;
    ir_node **operands = NEW(self->ir.space, ir_node *, old->operand_count);
    model.lanes = is_vector ? self->lanes : 1;
    if (old->op == IR_LOAD) {
        map_load(self, old, &model, operands);
    } else if (old->op == IR_LOCAL_LOAD || old->op == IR_LOCAL_STORE) {
        map_local_access(self, old, operands);
    } else {
        for (int i = 0; i < old->operand_count; i++) {
            bool is_coordinate = (old->op == IR_STORE && i < 2) || (old->op == IR_CHECK && i > 0);
            operands[i] = is_vector && !is_coordinate ? as_vector(self, old->operands[i])
                                                      : mapped(self, old->operands[i]);
        }
    }
    if (old->op == IR_CHECK) {
        operands[0] = ir_binary(&self->ir, IR_AND, operands[0], active(self));
    }
    /* Inactive lanes compute too, and ranges say nothing of them. */
    model.wraps |= self->divergence && old->type == IR_I32 && ir_is_lanewise(old);
    return ir_add(&self->ir, &model, operands, old->operand_count);
}

/* ---- Control flow ---- */

static ir_node *for_phi(vectorizer *self, const ir_node *phi, const ir_node *old) {
    return step_of(self, phi) == VARYING ? as_vector(self, old) : mapped(self, old);
}

/* `mask` is NULL to set every lane. */
static void set_phis(vectorizer *self, const ir_node *target, ir_node *const *values, ir_node *mask) {
    for (int i = 0; i < target->phi_count; i++) {
        ir_variable variable = self->constructs[target->id].first_phi + i;
        ir_node *value = for_phi(self, target->phis[i], values[i]);
        bool is_blended = mask && value->lanes > 1;
        ir_set(&self->ir, variable,
               is_blended ? ir_select(&self->ir, mask, value, ir_get(&self->ir, variable)) : value);
    }
}

static void read_phis(vectorizer *self, const ir_node *old) {
    for (int i = 0; i < old->phi_count; i++) {
        self->map[old->phis[i]->id] = ir_get(&self->ir, self->constructs[old->id].first_phi + i);
    }
}

/* `written` are the lanes whose values the jump may overwrite: its own, and any that are yet to arrive. */
static void vectorize_jump(vectorizer *self, const ir_node *jump, const ir_node *owner, ir_node *written) {
    ir_builder *ir = &self->ir;
    const ir_node *target = jump->target;
    const construct *state = &self->constructs[target->id];
    bool is_shared = self->shapes[target->id].diverges;
    set_phis(self, target, jump->operands, !is_shared ? NULL : state->taken ? state->taken : written);
    if (is_shared && target->op == IR_BLOCK) {
        ir_set(ir, state->arrived, ir_binary(ir, IR_OR, ir_get(ir, state->arrived), active(self)));
    }
    if (self->shapes[jump->id].diverges) {
        set_active(self, all_or_none(self, false));
    } else if (target != owner) {
        ir_jump(ir, state->block);
    }
}

static bool is_lone_jump(const ir_region *region) {
    return region->first->op == IR_JUMP;
}

static void vectorize_divergent_if(vectorizer *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    ir_node *before = active(self);
    ir_node *condition = mapped(self, old->operands[0]);
    ir_node *survivors = all_or_none(self, false);
    self->divergence++;
    for (int arm = 0; arm < 2; arm++) {
        const ir_region *region = &old->regions[arm];
        ir_node *taken = arm ? ir_unary(ir, IR_NOT, condition) : condition;
        set_active(self, ir_binary(ir, IR_AND, before, taken));
        self->constructs[old->id].taken = taken;
        if (is_lone_jump(region) && (arm == 0 || old->regions[0].first->target == old)) {
            /* The mask from before the test is ready sooner, and is often all lanes. */
            vectorize_jump(self, region->first, old, before);
        } else {
            vectorize_region(self, region, old, NULL);
        }
        survivors = ir_binary(ir, IR_OR, survivors, active(self));
    }
    self->divergence--;
    set_active(self, survivors);
}

static void vectorize_uniform_if(vectorizer *self, const ir_node *old) {
    ir_begin_if(&self->ir, mapped(self, old->operands[0]));
    vectorize_region(self, &old->regions[0], old, NULL);
    ir_else(&self->ir);
    vectorize_region(self, &old->regions[1], old, NULL);
    ir_end(&self->ir);
}

static void vectorize_block(vectorizer *self, const ir_node *old) {
    construct *state = &self->constructs[old->id];
    bool diverges = self->shapes[old->id].diverges;
    state->arrived = ir_new_variable(&self->ir, all_or_none(self, false));
    if (!self->divergence) {
        set_active(self, all_or_none(self, true));
    }
    state->block = ir_begin_block(&self->ir);
    self->divergence += diverges;
    vectorize_region(self, &old->regions[0], old, NULL);
    self->divergence -= diverges;
    ir_end(&self->ir);
    if (diverges) {
        set_active(self, ir_get(&self->ir, state->arrived));
    }
}

static void vectorize_loop(vectorizer *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    set_phis(self, old, old->operands, NULL);
    ir_scope *idle = ir_begin_block(ir);
    ir_begin_loop(ir, old);
    read_phis(self, old);
    ir_set(ir, self->any_active, ir_boolean(ir, true));
    vectorize_region(self, &old->regions[0], old, idle);
    ir_end(ir);
    ir_end(ir);
}

static void vectorize_construct(vectorizer *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    ir_node *active_before = active(self);
    ir_node *any_before = ir_get(ir, self->any_active);
    self->constructs[old->id].first_phi = ir->variable_count;
    for (int i = 0; i < old->phi_count; i++) {
        const ir_node *phi = old->phis[i];
        ir_new_variable(ir, ir_undefined(ir, phi->type, step_of(self, phi) == VARYING ? self->lanes : 1));
    }
    if (old->op == IR_LOOP) {
        vectorize_loop(self, old);
    } else if (old->op == IR_BLOCK) {
        vectorize_block(self, old);
    } else if (self->shapes[old->id].diverges) {
        vectorize_divergent_if(self, old);
    } else {
        vectorize_uniform_if(self, old);
    }
    read_phis(self, old);
    ir->variable_count = self->constructs[old->id].first_phi;
    if (!self->shapes[old->id].loses_lanes) {
        ir_set(ir, self->active, active_before);
        ir_set(ir, self->any_active, any_before);
    }
}

static double skipping_gain(const ir_node *first);

/* A loop run with no active lane would test values that mean nothing, so it is never cheap. */
static double node_gain(const ir_node *node) {
    if (node->op == IR_IF || node->op == IR_BLOCK) {
        return skipping_gain(node->regions[0].first) + skipping_gain(node->regions[1].first);
    }
    return node->op == IR_LOOP ? WORTH_SKIPPING : ir_node_cost(node);
}

static double skipping_gain(const ir_node *first) {
    double gain = 0;
    for (const ir_node *node = first; node && gain < WORTH_SKIPPING; node = node->next) {
        gain += node_gain(node);
    }
    return gain;
}

/* `idle` is where to go as soon as no lane is active: out of a loop's body. For other regions it is NULL, and
 * becomes the region's own end once there is something to skip. */
static void vectorize_region(vectorizer *self, const ir_region *region, const ir_node *owner,
                             ir_scope *idle) {
    ir_builder *ir = &self->ir;
    bool is_loop = idle;
    double since_test =
        WORTH_SKIPPING; /* A chain of small exits, as in a switch, is not tested after each. */
    FOR_EACH_NODE(old, region) {
        ir_node *any_active = ir_get(ir, self->any_active);
        since_test += node_gain(old);
        bool is_worthwhile =
            is_loop || (since_test >= WORTH_SKIPPING && skipping_gain(old) >= WORTH_SKIPPING);
        if (is_worthwhile && !ir_is_constant(any_active, 1)) {
            since_test = 0;
            idle = idle ? idle : ir_begin_block(ir);
            ir_jump_unless(ir, any_active, idle);
            ir_set(ir, self->any_active, ir_boolean(ir, true));
        }

        if (old->op == IR_JUMP) {
            vectorize_jump(self, old, owner, active(self));
        } else if (ir_region_count(old) > 0) {
            vectorize_construct(self, old);
        } else {
            self->map[old->id] = vectorize_operation(self, old);
        }
    }
    if (idle && !is_loop) {
        ir_end(ir);
    }
}

ir_program *vectorize(workspace *space, const ir_program *program, int lanes) {
    if (lanes == 1) {
        return simplify(space, program);
    }
    vectorizer self = {.lanes = lanes,
                       .shapes = find_uniformity(space, program),
                       .map = NEW(space, ir_node *, program->node_count),
                       .constructs = NEW(space, construct, program->node_count)};
    ir_start(&self.ir, space, program, true);
    self.ir.program->lanes = lanes;
    self.active = ir_new_variable(&self.ir, all_or_none(&self, true));
    self.any_active = ir_new_variable(&self.ir, ir_boolean(&self.ir, true));
    vectorize_region(&self, &program->body, NULL, NULL);
    return simplify(space, ir_finish(&self.ir));
}
