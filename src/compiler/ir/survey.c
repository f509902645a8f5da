/* Simple questions about a program. */
#include "compiler/ir/ir.h"

#include <math.h>

/* A guess, for a loop that depends on data. */
enum { TYPICAL_TRIPS = 1000 };

static void list_jumps(const ir_region *region, ir_node **jumps) {
    FOR_EACH_NODE(node, region) {
        if (node->op == IR_JUMP) {
            jumps[node->id] = jumps[node->target->id];
            jumps[node->target->id] = node;
        }
        for (int i = 0; i < ir_region_count(node); i++) {
            list_jumps(&node->regions[i], jumps);
        }
    }
}

ir_node **ir_list_jumps(workspace *space, const ir_program *program) {
    ir_node **jumps = NEW(space, ir_node *, program->node_count);
    list_jumps(&program->body, jumps);
    return jumps;
}

static bool is_fixed_in(const ir_node *loop, const ir_node *node, int depth) {
    if (ir_is_leaf(node) || node->id < loop->id) {
        return true;
    }
    bool is_fixed = (ir_is_lanewise(node) || node->op == IR_LOAD) && depth > 0;
    for (int i = 0; is_fixed && i < node->operand_count; i++) {
        is_fixed = is_fixed_in(loop, node->operands[i], depth - 1);
    }
    return is_fixed;
}

bool ir_is_fixed_in(const ir_node *loop, const ir_node *node) {
    enum { DEPTH = 6 };
    return is_fixed_in(loop, node, DEPTH);
}

double ir_node_cost(const ir_node *node) {
    switch (node->op) {
    case IR_LOOP: {
        double trips = node->limit ? (double)min_i64(node->limit, TYPICAL_TRIPS) : (double)node->trips + 1;
        return fmin(trips * ir_region_cost(&node->regions[0]), 0x1p62);
    }
    case IR_IF:
    case IR_BLOCK:
        return ir_region_cost(&node->regions[0]) + ir_region_cost(&node->regions[1]);
    case IR_MATH:
        return 50;
    case IR_DIVIDE:
    case IR_REMAINDER:
    case IR_SQRT:
        return 10;
    case IR_LOAD:
    case IR_LOOK_UP:
        return 4;
    default:
        return node->type == IR_WHOLE ? 2 : 1;
    }
}

double ir_region_cost(const ir_region *region) {
    double cost = 0;
    FOR_EACH_NODE(node, region) {
        cost += ir_node_cost(node);
    }
    return cost;
}
