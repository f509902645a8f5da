/* What depends on nothing but x % m, for a small constant m, repeats every m cells: stripes, a chessboard, a
 * dither, the channel of a flat image. It is worked out here for one period, and a vector of it is then one
 * load. Every such value gets a table, and those that only led to others die. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

/* So that a dozen tables take a small part of the first cache. */
enum { LONGEST_PERIOD = 64 };

typedef struct {
    const ir_node *phase; /* The remainder that it follows from; NULL if it is not periodic. */
    ir_table table;
} periodic;

typedef struct {
    ir_rewriter base;
    periodic *found; /* By id. */
} tabulator;

/* Of consecutive numbers % m, or & (m - 1); otherwise 0. */
static int period_of(const ir_node *node) {
    if (node->op != IR_AND && (node->op != IR_REMAINDER || !node->nonnegative)) {
        return 0;
    }
    const ir_node *constant = node->operands[1];
    double period = constant->number + (node->op == IR_AND);
    bool is_short = constant->op == IR_CONSTANT && period >= 1 && period <= LONGEST_PERIOD;
    return is_short && ir_first_of_consecutive(node->operands[0]) &&
                   (node->op == IR_REMAINDER || __builtin_popcount((unsigned)period) == 1)
               ? (int)period
               : 0;
}

static const ir_node *common_phase(const tabulator *self, const ir_node *node) {
    const ir_node *phase = NULL;
    /* The device's Math need not round as the compiler's does. */
    for (int i = 0; ir_is_lanewise(node) && node->op != IR_MATH && i < node->operand_count; i++) {
        const ir_node *own = self->found[node->operands[i]->id].phase;
        if (node->operands[i]->op != IR_CONSTANT && (!own || (phase && own != phase))) {
            return NULL;
        }
        phase = own ? own : phase;
    }
    return phase;
}

static double value_at(const tabulator *self, const ir_node *node, int place) {
    double operands[3] = {0};
    for (int i = 0; i < node->operand_count; i++) {
        const ir_node *operand = node->operands[i];
        operands[i] =
            operand->op == IR_CONSTANT ? operand->number : self->found[operand->id].table.values[place];
    }
    return ir_evaluate(node, operands[0], operands[1], operands[2]);
}

static ir_node *look_up(ir_rewriter *base, const ir_node *old) {
    tabulator *self = (tabulator *)base;
    ir_builder *ir = &base->ir;
    const ir_node *phase = period_of(old) ? old : common_phase(self, old);
    if (!phase) {
        return ir_copy(base, old);
    }
    int period = period_of(phase);
    double *values = NEW(ir->space, double, period);
    for (int place = 0; place < period; place++) {
        values[place] = old == phase ? place : value_at(self, old, place);
    }
    self->found[old->id] = (periodic){phase, {period, values}};
    ir_node model = {IR_CYCLE, old->type, old->lanes, .index = ir->program->table_count};
    APPEND(ir->space, ir->program->tables, ir->program->table_count, self->found[old->id].table);
    return ir_add(ir, &model, (ir_node *[]){ir_mapped(base, ir_first_of_consecutive(phase->operands[0]))}, 1);
}

ir_program *tabulate(workspace *space, const ir_program *program) {
    tabulator self = {{look_up}, NEW(space, periodic, program->node_count)};
    return ir_rewrite(space, program, &self.base);
}
