/* Checks a program against the rules of ir.h and the table of operations.h. It runs after every pass, in
 * every build: it costs a small part of a compilation, and a broken program must never give an answer. */
#include "compiler/ir/ir.h"

typedef struct {
    workspace *space;
    const ir_program *program;
    bool *is_visible; /* By id. A construct is visible inside itself, where jumps may name it. */
    bool *is_reached; /* By id: a construct that some jump goes to. */
} verifier;

void ir_fail(workspace *space, const ir_node *node, const char *problem) {
    workspace_leave(space, fail(RIDGE_DEVICE_ERROR, "a fault in Ridge's compiler: v%d (%s, %s) %s", node->id,
                                ir_operation_of(node->op)->name, ir_type_name(node->type), problem));
}

static void insist(const verifier *self, const ir_node *node, bool holds, const char *problem) {
    if (!holds) {
        ir_fail(self->space, node, problem);
    }
}

static bool is_listed(const verifier *self, const ir_node *node) {
    return node->id < self->program->node_count && self->program->nodes[node->id] == node;
}

static bool have_one_form(const ir_node *a, const ir_node *b) {
    return a->type == b->type && a->lanes == b->lanes;
}

static void verify_against_table(const verifier *self, const ir_node *node) {
    const ir_operation *operation = ir_operation_of(node->op);
    int count = node->op == IR_MATH ? ir_math_of(node->index)->operand_count : operation->operand_count;
    insist(self, node, is_listed(self, node), "belongs to another program");
    insist(self, node, count == ANY_COUNT || count == node->operand_count, "has the wrong count of operands");
    for (int i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        if (!operand || !is_listed(self, operand)) {
            ir_fail(self->space, node, "has an operand from another program");
        }
        if (ir_is_leaf(operand)) {
            verify_against_table(self, operand);
        }
        insist(self, node, ir_is_leaf(operand) || self->is_visible[operand->id],
               "uses a value that is not visible");
        insist(self, node, ir_type_is_among(operand->type, operation->takes),
               "has an operand of the wrong type");
    }
    insist(self, node,
           operation->gives == IR_AS_OPERANDS ? node->type == node->operands[node->operand_count - 1]->type
                                              : ir_type_is_among(node->type, operation->gives),
           "has the wrong type");
}

static void verify_lanewise(const verifier *self, const ir_node *node) {
    const ir_node *last = node->operands[node->operand_count - 1];
    for (int i = 0; i < node->operand_count; i++) {
        bool is_condition = node->op == IR_SELECT && i == 0;
        insist(self, node, node->operands[i]->type == (is_condition ? IR_BOOL : last->type),
               "has operands of different types");
        insist(self, node, node->operands[i]->lanes == node->lanes, "has an operand with other lanes");
    }
}

static void verify_load(const verifier *self, const ir_node *load) {
    const ir_signature *signature = self->program->signature;
    insist(self, load, load->index < signature->input_count, "reads an input that does not exist");
    int indices = self->program->has_addresses ? 1 : signature->inputs[load->index].rank;
    insist(self, load, load->operand_count == 1 + indices && load->operands[0]->type == IR_BOOL,
           "needs a predicate, and an index for each axis");
    for (int i = 1; i <= indices; i++) {
        insist(self, load,
               load->operands[i]->type == IR_I32 && have_one_form(load->operands[i], load->operands[1]),
               "needs indices that are all scalars or all vectors");
    }
}

static void verify_local_access(const verifier *self, const ir_node *node) {
    const ir_node *value = node->op == IR_LOCAL_STORE ? node->operands[2] : node;
    insist(self, node,
           node->index < self->program->local_count && self->program->locals[node->index].type == value->type,
           "does not fit its local array");
}

static void verify_call(const verifier *self, const ir_node *call) {
    const ir_function *function = call->callee->function;
    bool fits = call->operand_count == function->parameter_count && call->type == function->result &&
                call->lanes == call->callee->lanes;
    for (int i = 0; fits && i < call->operand_count; i++) {
        fits = call->operands[i]->type == function->parameters[i] && call->operands[i]->lanes == call->lanes;
    }
    insist(self, call, fits, "does not fit its function");
}

/* `source` is a jump, or a loop with its first values. */
static void verify_phi_values(const verifier *self, const ir_node *source, const ir_node *construct) {
    insist(self, source, source->operand_count == construct->phi_count, "needs a value for each phi");
    for (int i = 0; i < construct->phi_count; i++) {
        const ir_node *phi = construct->phis[i];
        insist(self, phi, phi->op == IR_PHI && phi->target == construct && phi->index == i,
               "is not where it says it is");
        insist(self, source, have_one_form(source->operands[i], phi),
               "gives a phi another type, or other lanes");
    }
}

static void verify_jump(const verifier *self, const ir_node *jump, const ir_node *owner) {
    const ir_node *target = jump->target;
    insist(self, jump, is_listed(self, target) && ir_region_count(target) > 0 && self->is_visible[target->id],
           "goes to no construct around it");
    insist(self, jump, target == owner || target->op == IR_BLOCK,
           "leaves an inner region for an if or a loop");
    verify_phi_values(self, jump, target);
    self->is_reached[target->id] = true;
}

static void show_phis(const verifier *self, const ir_node *construct, bool is_visible) {
    for (int i = 0; i < construct->phi_count; i++) {
        self->is_visible[construct->phis[i]->id] = is_visible;
    }
}

static void verify_region(const verifier *self, const ir_region *region, const ir_node *owner);

static void verify_construct(const verifier *self, const ir_node *node) {
    bool is_loop = node->op == IR_LOOP;
    if (is_loop) {
        verify_phi_values(self, node, node);
    }
    insist(self, node, node->op != IR_IF || node->operands[0]->lanes == 1, "branches on a vector");
    self->is_visible[node->id] = true;
    show_phis(self, node, is_loop);
    for (int i = 0; i < ir_region_count(node); i++) {
        insist(self, node, node->regions[i].first, "has an empty region");
        verify_region(self, &node->regions[i], node);
    }
    show_phis(self, node, !is_loop);
    self->is_visible[node->id] = false;
}

static void verify_node(const verifier *self, const ir_node *node, const ir_node *owner) {
    insist(self, node, !ir_is_leaf(node) && node->op != IR_PHI, "belongs in no region");
    verify_against_table(self, node);
    if (ir_is_lanewise(node)) {
        verify_lanewise(self, node);
    } else if (node->op == IR_LOAD || node->op == IR_LOAD_RUNS) {
        verify_load(self, node);
    } else if (node->op == IR_LOCAL_LOAD || node->op == IR_LOCAL_STORE) {
        verify_local_access(self, node);
    } else if (node->op == IR_CALL) {
        verify_call(self, node);
    } else if (node->op == IR_JUMP) {
        verify_jump(self, node, owner);
    } else if (ir_region_count(node) > 0) {
        verify_construct(self, node);
    }
    self->is_visible[node->id] = node->type != IR_VOID;
}

static void verify_region(const verifier *self, const ir_region *region, const ir_node *owner) {
    FOR_EACH_NODE(node, region) {
        verify_node(self, node, owner);
        bool is_passed = node->op != IR_JUMP && node->op != IR_LOOP &&
                         (ir_region_count(node) == 0 || self->is_reached[node->id]);
        insist(self, node, is_passed || !node->next, "has code after it that is never reached");
        insist(self, node, node->next || (node == region->last && !(is_passed && owner)),
               "does not end its region properly");
    }
    FOR_EACH_NODE(node, region) {
        self->is_visible[node->id] = false;
        show_phis(self, node, false);
    }
}

void ir_verify(workspace *space, const ir_program *program) {
    verifier self = {space, program, NEW(space, bool, program->node_count),
                     NEW(space, bool, program->node_count)};
    verify_region(&self, &program->body, NULL);
}

ir_program *ir_complete(workspace *space, ir_program *program) {
    ir_remove_dead_code(space, program);
    ir_verify(space, program);
    return program;
}
