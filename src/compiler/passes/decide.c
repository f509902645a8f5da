/* Using ranges to decide things before the program runs: comparisons, and with them bounds checks and
 * branches; clamps and wrap-arounds that never act; and how often a loop can repeat.
 *
 * A short loop is unrolled by writing out every iteration that it can have, tests and all, in front of it.
 * The next round then finds that what remains is never reached. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

#include <math.h>

enum { UNROLL_TRIPS = 16, UNROLL_NODES = 800 };

ir_program *simplify(workspace *space, const ir_program *program) {
    return ir_rewrite(space, program, &(ir_rewriter){0});
}

/* A node that always equals one of its operands, less a constant. */
typedef struct {
    const ir_node *operand;
    double less;
} shortcut;

static bool never_above(range a, range b) {
    bool zeros_differ = a.high == 0 && b.low == 0 && (a.negative_zero || b.negative_zero);
    return !a.nan && !b.nan && a.high <= b.low && !zeros_differ;
}

static shortcut find_shortcut(const ir_node *node, const node_ranges *found) {
    range a = found->operands[0];
    range b = found->operands[1];
    if ((node->op == IR_MIN || node->op == IR_MAX) && (never_above(a, b) || never_above(b, a))) {
        return (shortcut){node->operands[never_above(a, b) == (node->op == IR_MAX)]};
    }
    if (node->op == IR_ABS && never_above((range){0}, a)) {
        return (shortcut){node->operands[0]};
    }
    if (node->op == IR_REMAINDER && node->type == IR_WHOLE && range_is_single(b) && b.low > 0 &&
        range_is_exact(b) && range_within(a, 0, INT32_MAX) && floor(a.low / b.low) == floor(a.high / b.low)) {
        return (shortcut){node->operands[0], floor(a.low / b.low) * b.low};
    }
    return (shortcut){0};
}

static bool is_same_number(const ir_node *a, const ir_node *b) {
    a = a->op == IR_CONVERT ? a->operands[0] : a;
    return a == b || (b->op == IR_CONVERT && a == b->operands[0]) ||
           (b->op == IR_CONSTANT && ir_is_constant(a, b->number));
}

typedef struct {
    ir_rewriter base;
    const node_ranges *ranges;
    ir_node *const *old_nodes;
    int64_t node_budget;
    const ir_node **tested_loops; /* By id: for the test of a loop that can be made an order, that loop. */
} decider;

/* Interval arithmetic cannot see that a - m * floor(a / m) is a % m, for whole numbers without a sign.
 * Returns m, or NULL. */
static const ir_node *spelt_out_modulus(const decider *self, const ir_node *node) {
    const ir_node *product = node->op == IR_SUBTRACT && node->type == IR_WHOLE ? node->operands[1] : NULL;
    for (int i = 0; product && product->op == IR_MULTIPLY && i < 2; i++) {
        const ir_node *modulus = product->operands[i];
        const ir_node *quotient = product->operands[1 - i];
        quotient = quotient->op == IR_CONVERT && quotient->operands[0]->op == IR_FLOOR
                       ? quotient->operands[0]->operands[0]
                       : node;
        if (quotient->op == IR_DIVIDE && is_same_number(quotient->operands[0], node->operands[0]) &&
            is_same_number(quotient->operands[1], modulus)) {
            const range *operands = self->ranges[quotient->id].operands;
            bool is_plain = range_within(operands[0], 0, UINT32_MAX) && !operands[0].negative_zero &&
                            range_within(operands[1], 1, UINT32_MAX);
            return is_plain ? modulus : NULL;
        }
    }
    return NULL;
}

/* Nor can it bound a loop that runs while i !== n, where i goes towards n by ones. Returns the step, or 0. */
static double step_towards_bound(const decider *self, const ir_node *loop, const ir_node *test) {
    const ir_node *counter = test->operands[0];
    const ir_node *repeat = loop->regions[0].last;
    if (counter->op != IR_PHI || counter->target != loop || counter->type != IR_WHOLE ||
        repeat->op != IR_JUMP || repeat->target != loop || !ir_is_fixed_in(loop, test->operands[1])) {
        return 0;
    }
    const ir_node *next = repeat->operands[counter->index];
    if ((next->op != IR_ADD && next->op != IR_SUBTRACT) || next->operands[0] != counter ||
        !ir_is_constant(next->operands[1], 1)) {
        return 0;
    }
    range first = self->ranges[loop->operands[counter->index]->id].range;
    range bound = self->ranges[test->id].operands[1];
    bool approaches = next->op == IR_ADD ? first.high <= bound.low : first.low >= bound.high;
    return range_is_exact(first) && range_is_exact(bound) && approaches ? (next->op == IR_ADD ? 1 : -1) : 0;
}

static void find_unequal_test(decider *self, const ir_node *loop) {
    const ir_node *branch = loop->regions[0].first;
    while (branch && ir_region_count(branch) == 0) {
        branch = branch->next;
    }
    if (!branch || branch->op != IR_IF || branch->regions[1].last->op != IR_JUMP ||
        branch->regions[1].last->target == branch) {
        return;
    }
    const ir_node *test =
        branch->operands[0]->op == IR_AND ? branch->operands[0]->operands[0] : branch->operands[0];
    if (test->op == IR_NOT_EQUAL && step_towards_bound(self, loop, test) != 0) {
        self->tested_loops[test->id] = loop;
    }
}

static ir_node *respell(decider *self, const ir_node *old) {
    ir_rewriter *base = &self->base;
    const ir_node *modulus = spelt_out_modulus(self, old);
    const ir_node *loop = self->tested_loops[old->id];
    if (!modulus && !loop) {
        return ir_copy(base, old);
    }
    ir_node *left = ir_mapped(base, old->operands[0]);
    ir_node *right = ir_mapped(base, modulus ? modulus : old->operands[1]);
    if (modulus) {
        return ir_binary(&base->ir, IR_REMAINDER, left, right);
    }
    bool rises = step_towards_bound(self, loop, old) > 0;
    return ir_binary(&base->ir, IR_LESS, rises ? left : right, rises ? right : left);
}

static ir_node *decide(ir_rewriter *base, const ir_node *old) {
    const node_ranges *found = &((decider *)base)->ranges[old->id];
    if (range_is_single(found->range)) {
        return ir_constant(&base->ir, old->op == IR_IF ? IR_BOOL : old->type, 1, found->range.low);
    }
    shortcut simpler = find_shortcut(old, found);
    if (!simpler.operand) {
        return respell((decider *)base, old);
    }
    ir_node *operand = ir_mapped(base, simpler.operand);
    return simpler.less == 0 ? operand
                             : ir_binary(&base->ir, IR_SUBTRACT, operand,
                                         ir_constant(&base->ir, old->type, 1, simpler.less));
}

static int64_t unrolled_size(const decider *self, const ir_node *node);

static int64_t region_size(const decider *self, const ir_region *region) {
    int64_t size = 0;
    FOR_EACH_NODE(node, region) {
        size += unrolled_size(self, node);
    }
    return size;
}

/* More than UNROLL_NODES for a loop that stays one, so that the loops around it stay too. */
static int64_t unrolled_size(const decider *self, const ir_node *node) {
    if (node->op != IR_LOOP) {
        return 1 + region_size(self, &node->regions[0]) + region_size(self, &node->regions[1]);
    }
    int64_t trips = self->ranges[node->id].trips;
    if (trips > UNROLL_TRIPS || node->is_remainder || (node->limit && trips > node->limit)) {
        return UNROLL_NODES + 1;
    }
    return min_i64(max_i64(trips, 1) * region_size(self, &node->regions[0]), UNROLL_NODES + 1);
}

static int unroll(ir_rewriter *base, ir_node *loop) {
    decider *self = (decider *)base;
    find_unequal_test(self, self->old_nodes[loop->id]);
    bool is_short =
        unrolled_size(self, loop) <= UNROLL_NODES && base->ir.program->node_count < self->node_budget;
    loop->trips = min_i64(loop->trips, self->ranges[loop->id].trips);
    loop->limit = loop->trips <= loop->limit ? 0 : loop->limit;
    loop->is_remainder |= is_short;
    return is_short ? (int)loop->trips + 1 : 0;
}

ir_program *apply_ranges(workspace *space, const ir_program *program, const assumptions *assumed) {
    enum { ROUNDS = 3, GROWTH = 20 * UNROLL_NODES };
    ir_program *result = simplify(space, program);
    for (int round = 0; round < ROUNDS; round++) {
        decider self = {{decide, .adjust_loop = unroll}, find_ranges(space, result, assumed), result->nodes};
        self.tested_loops = NEW(space, const ir_node *, result->node_count);
        self.node_budget = round < ROUNDS - 1 ? GROWTH : 0;
        result = ir_rewrite(space, result, &self.base);
    }
    return result;
}

ir_program *optimize(workspace *space, const ir_program *program, const assumptions *assumed) {
    return simplify(space, narrow_types(space, apply_ranges(space, program, assumed), assumed));
}

static int count_region(const ir_region *region, const node_ranges *ranges) {
    int count = 0;
    FOR_EACH_NODE(node, region) {
        range values = ranges[node->id].range;
        bool is_decided = range_is_single(values) || find_shortcut(node, &ranges[node->id]).operand;
        count += !is_decided;
        for (int i = 0; i < ir_region_count(node); i++) {
            count += is_decided && values.low == i ? 0 : count_region(&node->regions[i], ranges);
        }
    }
    return count;
}

int count_undecided(workspace *space, const ir_program *program, const assumptions *assumed) {
    return count_region(&program->body, find_ranges(space, program, assumed));
}
