/* Using ranges to decide things before the program runs: comparisons, and with them bounds checks and
 * branches; clamps and wrap-arounds that never act; and how often a loop can repeat.
 *
 * A short loop is unrolled by writing out every iteration that it can have, tests and all, in front of it.
 * The next round then finds that what remains is never reached. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

#include <math.h>

enum { UNROLL_TRIPS = 16, UNROLL_NODES = 800 };

/* A loop with a larger bound than this is as good as endless. */
#define LONGEST_COUNTED_LOOP (INT64_C(1) << 32)

void exempt_counted_loops(workspace *space, ir_program *program) {
    const node_ranges *ranges = find_ranges(space, program, &(assumptions){.distrusts_data = true});
    for (int id = 0; id < program->node_count; id++) {
        ir_node *node = program->nodes[id];
        if (node->op == IR_LOOP && ranges[id].trips <= LONGEST_COUNTED_LOOP) {
            node->limit = 0;
            node->trips = ranges[id].trips;
        }
    }
}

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

typedef struct {
    ir_rewriter base;
    const node_ranges *ranges;
    int64_t node_budget;
} decider;

static ir_node *decide(ir_rewriter *base, const ir_node *old) {
    const node_ranges *found = &((decider *)base)->ranges[old->id];
    if (range_is_single(found->range)) {
        return ir_constant(&base->ir, old->op == IR_IF ? IR_BOOL : old->type, 1, found->range.low);
    }
    shortcut simpler = find_shortcut(old, found);
    if (!simpler.operand) {
        return ir_copy(base, old);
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
        decider self = {{decide, .adjust_loop = unroll}, find_ranges(space, result, assumed)};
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
