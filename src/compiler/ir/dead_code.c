/* Mark and sweep. Stores, checks, loops and jumps that leave their construct are live, and so is whatever
 * they need. A phi needs only its own operand of each jump. */
#include "compiler/ir/ir.h"

typedef struct {
    bool *is_live;
    ir_node **pending;
    int pending_count;
    ir_node **jumps;
    ir_node **parent; /* The construct that a node is in. */
} marker;

static void mark(marker *self, ir_node *node) {
    if (node && !self->is_live[node->id]) {
        self->is_live[node->id] = true;
        self->pending[self->pending_count++] = node;
    }
}

static bool has_effect(const ir_node *node, const ir_node *parent) {
    if (node->op == IR_CHECK) {
        return !ir_is_constant(node->operands[0], 0);
    }
    return node->op == IR_JUMP ? node->target != parent
                               : ir_role_of(node) == IR_ROLE_EFFECT || node->op == IR_LOOP;
}

static void find_roots(marker *self, const ir_region *region, ir_node *parent) {
    FOR_EACH_NODE(node, region) {
        self->parent[node->id] = parent;
        if (has_effect(node, parent)) {
            mark(self, node);
        }
        for (int i = 0; i < ir_region_count(node); i++) {
            find_roots(self, &node->regions[i], node);
        }
    }
}

static void mark_needs(marker *self, const ir_node *node) {
    mark(self, self->parent[node->id]);
    if (node->op == IR_PHI) {
        mark(self, node->target);
        mark(self, node->target->op == IR_LOOP ? node->target->operands[node->index] : NULL);
        FOR_EACH_JUMP(jump, self->jumps, node->target) {
            mark(self, jump->operands[node->index]);
        }
    } else if (node->op != IR_JUMP && node->op != IR_LOOP) {
        for (int i = 0; i < node->operand_count; i++) {
            mark(self, node->operands[i]);
        }
    }
}

/* Keeps the entries of `list` that go with the live phis of `construct`. */
static int keep_live(const marker *self, const ir_node *construct, ir_node **list) {
    int kept = 0;
    for (int i = 0; i < construct->phi_count; i++) {
        if (self->is_live[construct->phis[i]->id]) {
            list[kept++] = list[i];
        }
    }
    return kept;
}

static void sweep(const marker *self, ir_region *region) {
    ir_node **link = &region->first;
    region->last = NULL;
    FOR_EACH_NODE(node, region) {
        if (node->op == IR_JUMP || node->op == IR_LOOP) {
            node->operand_count = keep_live(self, node->op == IR_JUMP ? node->target : node, node->operands);
        } else if (!self->is_live[node->id]) {
            continue;
        }
        for (int i = 0; i < ir_region_count(node); i++) {
            sweep(self, &node->regions[i]);
        }
        node->phi_count = keep_live(self, node, node->phis);
        for (int i = 0; i < node->phi_count; i++) {
            node->phis[i]->index = i;
        }
        *link = node;
        link = &node->next;
        region->last = node;
    }
    *link = NULL;
}

void ir_remove_dead_code(workspace *space, ir_program *program) {
    int count = program->node_count;
    marker self = {NEW(space, bool, count), NEW(space, ir_node *, count), 0, ir_list_jumps(space, program),
                   NEW(space, ir_node *, count)};
    find_roots(&self, &program->body, NULL);
    while (self.pending_count > 0) {
        mark_needs(&self, self.pending[--self.pending_count]);
    }
    sweep(&self, &program->body);
}
