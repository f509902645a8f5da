/* Moving work that many cells would repeat into a stage (stages.h). For a choice of axes, a node is *shared*
 * if its value is the same all along them. The phis of costly shared loops are *handed over*: the stage
 * stores each as one component of its result, and the rest of the kernel loads that component instead. */
#include "compiler/passes/stages.h"

#include "compiler/ir/rewriter.h"
#include "compiler/passes/passes.h"

#include <string.h>

enum {
    /* A stage must spare at least this many cells a loop of at least this cost. Shorter loops are unrolled,
     * and then hoisted. */
    FEWEST_SHARERS = 8,
    LEAST_COST = 400,
    MOST_COMPONENTS = 64,
    DEEPEST_SEARCH = 8
};

typedef struct {
    ir_rewriter base;
    int axes;             /* A bit for each axis along which the stage's values do not change. */
    bool *is_shared;      /* By id. */
    const ir_node **kept; /* The shared nodes, in order. They are what the stage may need. */
    int kept_count;
    const ir_node *handed_over[MOST_COMPONENTS]; /* Phis. */
    int component_count;
    bool may_be_skipped; /* Not every cell gets as far as the search has. */
    const ir_signature *signature;
} splitter;

/* ---- Finding what is shared ---- */

static bool is_shared(const splitter *self, const ir_node *value) {
    return ir_is_leaf(value) ? value->op != IR_THREAD || !(self->axes >> value->axis & 1)
                             : self->is_shared[value->id];
}

static void mark(const splitter *self, const ir_node *node, bool truth) {
    self->is_shared[node->id] = truth;
    for (int i = 0; i < node->phi_count; i++) {
        self->is_shared[node->phis[i]->id] = truth;
    }
    for (int i = 0; i < ir_region_count(node); i++) {
        FOR_EACH_NODE(inner, &node->regions[i]) {
            mark(self, inner, truth);
        }
    }
}

/* Of a node that is marked. A loop that can fail stays where not every cell would have run it. */
static bool stands_alone(const splitter *self, const ir_node *node) {
    bool is_alone = ir_role_of(node) != IR_ROLE_EFFECT && ir_role_of(node) != IR_ROLE_RELOAD &&
                    (node->op != IR_JUMP || self->is_shared[node->target->id]) &&
                    !(node->limit && self->may_be_skipped);
    for (int i = 0; is_alone && i < node->operand_count; i++) {
        is_alone = is_shared(self, node->operands[i]);
    }
    for (int i = 0; i < ir_region_count(node); i++) {
        for (const ir_node *inner = node->regions[i].first; is_alone && inner; inner = inner->next) {
            is_alone = stands_alone(self, inner);
        }
    }
    return is_alone;
}

static void find_shared(workspace *space, splitter *self, const ir_region *region, int depth) {
    FOR_EACH_NODE(node, region) {
        mark(self, node, true);
        if (!stands_alone(self, node)) {
            mark(self, node, false);
            self->may_be_skipped |= node->op == IR_IF || node->op == IR_LOOP || node->op == IR_CHECK;
            for (int i = 0; node->op != IR_LOOP && depth < DEEPEST_SEARCH && i < ir_region_count(node); i++) {
                find_shared(space, self, &node->regions[i], depth + 1);
            }
            continue;
        }
        APPEND(space, self->kept, self->kept_count, node);
        bool is_costly = (ir_has_loop(&node->regions[0]) || ir_has_loop(&node->regions[1])) &&
                         ir_node_cost(node) >= LEAST_COST;
        for (int i = 0; is_costly && i < node->phi_count &&
                        self->component_count + node->phi_count - i <= MOST_COMPONENTS;
             i++) {
            self->handed_over[self->component_count++] = node->phis[i];
        }
    }
}

/* ---- The stage. Its axes are those that are left, in order. ---- */

static int place_among_rest(int axes, int axis) {
    return axis - __builtin_popcount((unsigned)axes & ((1U << axis) - 1));
}

static ir_node *move_coordinate(ir_rewriter *base, const ir_node *old) {
    return old->op == IR_THREAD ? ir_leaf(&base->ir, IR_THREAD, IR_I32, 0,
                                          place_among_rest(((splitter *)base)->axes, old->axis))
                                : ir_copy(base, old);
}

static ir_program *write_stage(workspace *space, splitter *self, const ir_program *program) {
    ir_signature *signature = memcpy(NEW(space, ir_signature, 1), program->signature, sizeof *signature);
    signature->dtype = RIDGE_FLOAT64;
    signature->size[0] = signature->size[1] = signature->size[2] = 1;
    for (int axis = 0; axis < 3; axis++) {
        if (!(self->axes >> axis & 1)) {
            signature->size[place_among_rest(self->axes, axis)] = program->signature->size[axis];
        }
    }
    ir_program model = {signature,         .results = NEW(space, ir_result, 1),
                        .result_count = 1, .lanes = 1,
                        .vectors = 1,      .rows = 1};
    model.results[0] = (ir_result){NULL, 1, {self->component_count}, self->component_count};
    self->base = (ir_rewriter){move_coordinate};
    ir_builder *ir = &self->base.ir;
    ir_start_rewriting(space, program, &model, &self->base);
    for (int i = 0; i < self->kept_count && ir->is_reachable; i++) {
        ir_rewrite_node(&self->base, self->kept[i]);
    }
    ir_node *operands[2 + MOST_COMPONENTS] = {ir_leaf(ir, IR_THREAD, IR_I32, 0, 0),
                                              ir_leaf(ir, IR_THREAD, IR_I32, 0, 1)};
    for (int i = 0; i < self->component_count && ir->is_reachable; i++) {
        operands[2 + i] = ir_convert(ir, ir_mapped(&self->base, self->handed_over[i]), IR_F64);
    }
    if (ir->is_reachable) {
        ir_add(ir, &(ir_node){IR_STORE, IR_VOID, 1}, operands, 2 + self->component_count);
    }
    return ir_finish(ir);
}

/* ---- The rest of the kernel ---- */

static void take_signature(ir_rewriter *base) {
    base->ir.program->signature = ((splitter *)base)->signature;
}

static ir_node *load_component(splitter *self, int component, ir_type type) {
    ir_builder *ir = &self->base.ir;
    ir_node *operands[] = {ir_boolean(ir, true), ir_integer(ir, 0), ir_integer(ir, 0),
                           ir_integer(ir, component)};
    for (int axis = 0; axis < 3; axis++) {
        if (!(self->axes >> axis & 1)) {
            operands[2 - place_among_rest(self->axes, axis)] = ir_leaf(ir, IR_THREAD, IR_I32, 0, axis);
        }
    }
    ir_node *loaded =
        ir_add(ir, &(ir_node){IR_LOAD, IR_F64, 1, .index = self->signature->input_count - 1}, operands, 4);
    return type == IR_BOOL ? ir_binary(ir, IR_NOT_EQUAL, loaded, ir_constant_like(ir, loaded, 0))
                           : ir_convert(ir, loaded, type);
}

static bool load_instead(ir_rewriter *base, const ir_node *construct) {
    splitter *self = (splitter *)base;
    bool is_replaced = false;
    for (int i = 0; i < self->component_count; i++) {
        if (self->handed_over[i]->target == construct) {
            ir_replace(base, self->handed_over[i], load_component(self, i, self->handed_over[i]->type));
            is_replaced = true;
        }
    }
    return is_replaced;
}

static ir_program *write_rest(workspace *space, splitter *self, const ir_program *program,
                              const ir_signature *stage) {
    ir_signature *signature = memcpy(NEW(space, ir_signature, 1), program->signature, sizeof *signature);
    ir_input *inputs = NEW(space, ir_input, signature->input_count + 1);
    memcpy(inputs, signature->inputs, (size_t)signature->input_count * sizeof *inputs);
    inputs[signature->input_count++] =
        (ir_input){"stage", RIDGE_FLOAT64, 3, {stage->size[1], stage->size[0], self->component_count}};
    signature->inputs = inputs;
    self->signature = signature;
    self->base = (ir_rewriter){.replace_construct = load_instead, .start = take_signature};
    return ir_rewrite(space, program, &self->base);
}

staged_kernel split_into_stages(workspace *space, const ir_program *lowered) {
    enum { X = 1, Y = 2 };
    const int64_t *size = lowered->signature->size;
    const int choices[MAX_STAGES] = {X | Y, X, Y};
    staged_kernel kernel = {{lowered}, 1};
    const ir_program *rest = ir_has_loop(&lowered->body) ? simplify(space, lowered) : NULL;
    for (int i = 0; rest && i < MAX_STAGES && rest->signature->input_count < MAX_INPUTS; i++) {
        splitter self = {.axes = choices[i], .is_shared = NEW(space, bool, rest->node_count)};
        if ((self.axes & X ? size[0] : 1) * (self.axes & Y ? size[1] : 1) >= FEWEST_SHARERS) {
            find_shared(space, &self, &rest->body, 0);
        }
        if (self.component_count > 0) {
            const ir_program *stage = kernel.programs[kernel.count - 1] = write_stage(space, &self, rest);
            rest = kernel.programs[kernel.count++] = write_rest(space, &self, rest, stage->signature);
        }
    }
    return kernel;
}
