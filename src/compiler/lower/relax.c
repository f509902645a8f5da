/* The `auto` precision. The kernel has been lowered in doubles. Those that lead to an index, a bit operator,
 * `%`, a rounding function or a test of equality stay so, and the rest become float32.
 *
 * A comparison of order ends the trail, or any loop whose count reaches an index would be in doubles. But if
 * one side is a double the other must be too, since a number is not equal to its own rounding.
 */
#include "compiler/lower/lowering.h"

#include "compiler/ir/rewriter.h"

#include <math.h>

typedef struct rival {
    const ir_node *node;
    const struct rival *next;
} rival;

typedef struct {
    ir_rewriter base;
    bool *is_exact;       /* By id. */
    bool *is_exact_array; /* By local array. */
    const ir_node **pending;
    int pending_count;
    /* Lists by id, as ir_list_jumps gives. `stores` starts from `first_stores`, by local array. */
    ir_node **jumps, **stores, **first_stores;
    const rival **rivals; /* By id: what a fraction is compared with. */
} relaxer;

static void demand(relaxer *self, const ir_node *node) {
    if (!self->is_exact[node->id] && node->type != IR_BOOL) {
        self->is_exact[node->id] = true;
        self->pending[self->pending_count++] = node;
    }
}

static bool needs_exact_operands(const ir_node *node) {
    static const bool is_discrete[IR_OP_COUNT] = {
        [IR_TO_INDEX] = true, [IR_TO_INT32] = true, [IR_REMAINDER] = true, [IR_FLOOR] = true,
        [IR_CEIL] = true,     [IR_TRUNC] = true,    [IR_EQUAL] = true,     [IR_NOT_EQUAL] = true};
    bool asks_for_nan = ir_is_comparison(node) && node->operands[0] == node->operands[1];
    return (is_discrete[node->op] && !asks_for_nan) || node->is_rounding;
}

static void add_rival(relaxer *self, const ir_node *node, const ir_node *other) {
    if (node->type == IR_F64 && node->op != IR_CONSTANT && node->op != IR_CONVERT) {
        rival *added = NEW(self->base.ir.space, rival, 1);
        *added = (rival){other, self->rivals[node->id]};
        self->rivals[node->id] = added;
    }
}

static void find_demands(relaxer *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        for (int i = 0; needs_exact_operands(node) && i < node->operand_count; i++) {
            demand(self, node->operands[i]);
        }
        if (needs_exact_operands(node)) {
            demand(self, node);
        } else if (ir_is_comparison(node)) {
            add_rival(self, node->operands[0], node->operands[1]);
            add_rival(self, node->operands[1], node->operands[0]);
        } else if (node->op == IR_LOCAL_STORE) {
            self->stores[node->id] = self->first_stores[node->index];
            self->first_stores[node->index] = node;
        }
        find_demands(self, &node->regions[0]);
        find_demands(self, &node->regions[1]);
    }
}

static void demand_sources(relaxer *self, const ir_node *node) {
    for (const rival *each = self->rivals[node->id]; each; each = each->next) {
        demand(self, each->node);
    }
    for (int i = 0; ir_is_lanewise(node) && i < node->operand_count; i++) {
        demand(self, node->operands[i]);
    }
    if (node->op == IR_PHI) {
        FOR_EACH_JUMP(jump, self->jumps, node->target) {
            demand(self, jump->operands[node->index]);
        }
        demand(self, node->target->op == IR_LOOP ? node->target->operands[node->index] : node);
    } else if (node->op == IR_LOCAL_LOAD && !self->is_exact_array[node->index]) {
        self->is_exact_array[node->index] = true;
        for (const ir_node *store = self->first_stores[node->index]; store; store = self->stores[store->id]) {
            demand(self, store->operands[2]);
        }
    }
}

static void relax_arrays(ir_rewriter *base) {
    ir_program *program = base->ir.program;
    ir_array *locals = NEW(base->ir.space, ir_array, program->local_count);
    for (int i = 0; i < program->local_count; i++) {
        locals[i] = program->locals[i];
        locals[i].type =
            locals[i].type == IR_F64 && !((relaxer *)base)->is_exact_array[i] ? IR_F32 : locals[i].type;
    }
    program->locals = locals;
    base->ir.simplifies = false; /* The interpreter runs this program, and is the check on simplifying. */
}

static ir_type relaxed_type(ir_rewriter *base, const ir_node *old) {
    return old->type == IR_F64 && !((relaxer *)base)->is_exact[old->id] ? IR_F32 : old->type;
}

static bool is_whole(const ir_node *node) {
    return node->op == IR_CONSTANT ? node->number == trunc(node->number) : !ir_is_fraction(node->type);
}

/* Some operations take their operands unrounded, although no double depends on them. */
static bool is_done_in_doubles(relaxer *self, const ir_node *old) {
    const ir_node *operands[2];
    bool is_exact[2];
    for (int i = 0; i < 2; i++) {
        operands[i] = ir_mapped(&self->base, old->operands[i]);
        is_exact[i] = operands[i]->op != IR_CONSTANT && operands[i]->type == IR_F64;
    }
    if (ir_is_comparison(old)) {
        return needs_exact_operands(old) || is_exact[0] || is_exact[1] || is_whole(operands[0]) ||
               is_whole(operands[1]);
    }
    if (old->op == IR_DIVIDE) {
        return is_whole(operands[0]) && is_whole(operands[1]);
    }
    /* In x - Math.floor(x), both must see the same x. */
    return old->op == IR_SUBTRACT && (is_exact[0] || is_exact[1]) && operands[0]->type != IR_F32 &&
           operands[1]->type != IR_F32;
}

static ir_node *relax(ir_rewriter *base, const ir_node *old) {
    relaxer *self = (relaxer *)base;
    ir_builder *ir = &base->ir;
    if (old->op == IR_CONVERT) { /* Each user converts a double's source to the type that it needs. */
        ir_node *source = ir_mapped(base, old->operands[0]);
        return old->type == IR_F64 ? source : ir_convert(ir, source, old->type);
    }
    bool is_local = old->op == IR_LOCAL_LOAD || old->op == IR_LOCAL_STORE;
    if (old->op == IR_CONSTANT || (is_local ? self->is_exact_array[old->index] : self->is_exact[old->id])) {
        return ir_copy(base, old);
    }
    ir_node model = *old;
    model.type = old->type == IR_F64 ? IR_F32 : old->type;
    if (ir_is_lanewise(old) && old->operand_count == 2 && old->operands[0]->type == IR_F64 &&
        is_done_in_doubles(self, old)) {
        /* A difference is left unrounded for a comparison, as in Math.round. Other users convert it. */
        return old->op == IR_SUBTRACT ? ir_copy(base, old) : ir_convert(ir, ir_copy(base, old), model.type);
    }
    ir_node **operands = NEW(ir->space, ir_node *, old->operand_count);
    for (int i = 0; i < old->operand_count; i++) {
        ir_type type = old->operands[i]->type;
        operands[i] = ir_convert(ir, ir_mapped(base, old->operands[i]), type == IR_F64 ? IR_F32 : type);
    }
    return old->op == IR_IF ? operands[0] : ir_add(ir, &model, operands, old->operand_count);
}

ir_program *relax_precision(workspace *space, const ir_program *program) {
    int count = program->node_count;
    relaxer self = {{relax, relaxed_type, .start = relax_arrays, .ir = {space}},
                    NEW(space, bool, count),
                    NEW(space, bool, program->local_count),
                    NEW(space, const ir_node *, count),
                    .jumps = ir_list_jumps(space, program),
                    .stores = NEW(space, ir_node *, count),
                    .first_stores = NEW(space, ir_node *, program->local_count),
                    .rivals = NEW(space, const rival *, count)};
    find_demands(&self, &program->body);
    while (self.pending_count > 0) {
        demand_sources(&self, self.pending[--self.pending_count]);
    }
    return ir_rewrite(space, program, &self.base);
}
