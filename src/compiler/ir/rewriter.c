/* The walk that copies a program into a builder (rewriter.h). *Old* nodes are those of the program that is
 * being read, and the *map* holds what each has become. A pass may ask for several *copies* of each node
 * within one copy of the control flow, as tiling does. */
#include "compiler/ir/rewriter.h"

/* Each phi is a variable of the builder's, in each of its distinct copies. */
typedef struct rewritten_construct {
    ir_variable first_variable;
    ir_scope *block;
} rewritten_construct;

static void rewrite_region(ir_rewriter *self, const ir_region *region, const ir_node *owner);

static int first_equal(ir_rewriter *self, const ir_node *old) {
    return self->first_equal ? self->first_equal(self, old, self->copy) : 0;
}

static ir_node **slot_of(ir_rewriter *self, const ir_node *old) {
    return &self->map[(size_t)old->id * (size_t)self->copy_count + (size_t)first_equal(self, old)];
}

/* Moves to the next distinct copy of `old`. Start from -1; the copy is 0 afterwards. */
static bool next_copy(ir_rewriter *self, const ir_node *old) {
    do {
        self->copy++;
    } while (self->copy < self->copy_count && first_equal(self, old) != self->copy);
    bool has_more = self->copy < self->copy_count;
    self->copy = has_more ? self->copy : 0;
    return has_more;
}

ir_node *ir_mapped(ir_rewriter *self, const ir_node *old) {
    return ir_is_leaf(old) ? self->rewrite(self, old) : *slot_of(self, old);
}

ir_node *ir_copy(ir_rewriter *self, const ir_node *old) {
    ir_node **operands = NEW(self->ir.space, ir_node *, old->operand_count);
    for (int i = 0; i < old->operand_count; i++) {
        operands[i] = ir_convert(&self->ir, ir_mapped(self, old->operands[i]), old->operands[i]->type);
    }
    return old->op == IR_IF ? operands[0] : ir_add(&self->ir, old, operands, old->operand_count);
}

static ir_type phi_type(ir_rewriter *self, const ir_node *phi) {
    return self->phi_type ? self->phi_type(self, phi) : phi->type;
}

static void declare_phis(ir_rewriter *self, const ir_node *construct) {
    self->constructs[construct->id].first_variable = self->ir.variable_count;
    for (int i = 0; i < construct->phi_count; i++) {
        const ir_node *phi = construct->phis[i];
        for (self->copy = -1; next_copy(self, phi);) {
            ir_new_variable(&self->ir, ir_undefined(&self->ir, phi_type(self, phi), phi->lanes));
        }
    }
}

static void set_phis(ir_rewriter *self, const ir_node *construct, ir_node *const *values) {
    ir_variable variable = self->constructs[construct->id].first_variable;
    for (int i = 0; i < construct->phi_count; i++) {
        ir_type type = phi_type(self, construct->phis[i]);
        for (self->copy = -1; next_copy(self, construct->phis[i]);) {
            ir_set(&self->ir, variable++, ir_convert(&self->ir, ir_mapped(self, values[i]), type));
        }
    }
}

static void read_phis(ir_rewriter *self, const ir_node *construct) {
    ir_variable variable = self->constructs[construct->id].first_variable;
    for (int i = 0; i < construct->phi_count; i++) {
        for (self->copy = -1; next_copy(self, construct->phis[i]);) {
            *slot_of(self, construct->phis[i]) = ir_get(&self->ir, variable++);
        }
    }
}

ir_variable ir_variable_of(const ir_rewriter *self, const ir_node *phi) {
    return self->constructs[phi->target->id].first_variable + phi->index;
}

static void rewrite_if(ir_rewriter *self, const ir_node *old) {
    ir_node *condition = self->rewrite(self, old);
    if (condition->op == IR_CONSTANT) {
        rewrite_region(self, &old->regions[condition->number == 0], old);
        return;
    }
    ir_begin_if(&self->ir, condition);
    rewrite_region(self, &old->regions[0], old);
    ir_else(&self->ir);
    rewrite_region(self, &old->regions[1], old);
    ir_end(&self->ir);
}

void ir_rewrite_iteration(ir_rewriter *self, const ir_node *loop) {
    read_phis(self, loop);
    rewrite_region(self, &loop->regions[0], loop);
    if (self->end_iteration && self->ir.is_reachable) {
        self->end_iteration(self, loop);
    }
}

static void rewrite_loop(ir_rewriter *self, const ir_node *old) {
    ir_node loop = *old;
    set_phis(self, old, old->operands);
    for (int peeled = self->adjust_loop ? self->adjust_loop(self, &loop) : 0; peeled > 0; peeled--) {
        ir_rewrite_iteration(self, old);
    }
    if (self->precede_loop) {
        self->precede_loop(self, old);
    }
    ir_begin_loop(&self->ir, &loop);
    ir_rewrite_iteration(self, old);
    ir_end(&self->ir);
}

static void rewrite_construct(ir_rewriter *self, const ir_node *old) {
    declare_phis(self, old);
    if (old->op == IR_IF) {
        rewrite_if(self, old);
    } else if (old->op == IR_LOOP) {
        rewrite_loop(self, old);
    } else {
        self->constructs[old->id].block = ir_begin_block(&self->ir);
        rewrite_region(self, &old->regions[0], old);
        ir_end(&self->ir);
    }
    read_phis(self, old);
    self->ir.variable_count = self->constructs[old->id].first_variable;
}

void ir_replace(ir_rewriter *self, const ir_node *old, ir_node *value) {
    *slot_of(self, old) = value;
}

void ir_rewrite_node(ir_rewriter *self, const ir_node *old) {
    if (ir_region_count(old) == 0) {
        for (self->copy = -1; next_copy(self, old);) {
            ir_replace(self, old, self->rewrite(self, old));
        }
    } else if (!self->replace_construct || !self->replace_construct(self, old)) {
        rewrite_construct(self, old);
    }
}

/* An IR_ANY looks at every copy. */
static bool is_straight(const ir_node *node) {
    return node && ir_role_of(node) != IR_ROLE_CONTROL && node->op != IR_ANY;
}

/* Returns the last node that it took. */
static const ir_node *rewrite_copy_by_copy(ir_rewriter *self, const ir_node *first) {
    const ir_node *last = first;
    for (self->copy = 0; self->copy < self->copy_count; self->copy++) {
        for (const ir_node *old = first; is_straight(old); old = old->next) {
            if (first_equal(self, old) == self->copy) {
                ir_replace(self, old, self->rewrite(self, old));
            }
            last = old;
        }
    }
    self->copy = 0;
    return last;
}

static void rewrite_region(ir_rewriter *self, const ir_region *region, const ir_node *owner) {
    for (const ir_node *old = region->first; old && self->ir.is_reachable; old = old->next) {
        if (old->op == IR_JUMP) {
            set_phis(self, old->target, old->operands);
            if (old->target != owner) {
                ir_jump(&self->ir, self->constructs[old->target->id].block);
            }
        } else if (self->keeps_copies_apart && is_straight(old)) {
            old = rewrite_copy_by_copy(self, old);
        } else {
            ir_rewrite_node(self, old);
        }
    }
}

void ir_start_rewriting(workspace *space, const ir_program *program, const ir_program *model,
                        ir_rewriter *self) {
    self->rewrite = self->rewrite ? self->rewrite : ir_copy;
    self->copy_count = self->copy_count ? self->copy_count : 1;
    self->map = NEW(space, ir_node *, (int64_t)program->node_count * self->copy_count);
    self->constructs = NEW(space, rewritten_construct, program->node_count);
    ir_start(&self->ir, space, model, true);
    if (self->start) {
        self->start(self);
    }
}

ir_program *ir_rewrite(workspace *space, const ir_program *program, ir_rewriter *self) {
    ir_start_rewriting(space, program, program, self);
    rewrite_region(self, &program->body, NULL);
    return ir_finish(&self->ir);
}

static ir_node *copy_or_argument(ir_rewriter *self, const ir_node *old) {
    if (old->op == IR_RETURN) {
        return ir_mapped(self, old->operands[0]);
    }
    return old->op == IR_PARAMETER ? self->arguments[old->index] : ir_copy(self, old);
}

void ir_rewrite_into(ir_rewriter *self, const ir_program *program, ir_rewriter *inner) {
    inner->copy_count = 1;
    inner->ir = self->ir;
    inner->map = NEW(self->ir.space, ir_node *, program->node_count);
    inner->constructs = NEW(self->ir.space, rewritten_construct, program->node_count);
    rewrite_region(inner, &program->body, NULL);
    self->ir = inner->ir;
}

ir_node *ir_inline(ir_rewriter *self, const ir_program *function, ir_node *const *arguments) {
    ir_rewriter inner = {copy_or_argument, .arguments = arguments};
    ir_rewrite_into(self, function, &inner);
    return inner.map[function->body.last->id];
}
