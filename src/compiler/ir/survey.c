/* Simple questions about a program. */
#include "compiler/ir/ir.h"

#include "core/tensor.h"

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

static bool differ_by_constant(const ir_node *a, const ir_node *b, double *difference, int depth) {
    *difference = 0;
    if (a == b || (a->op == IR_CONSTANT && b->op == IR_CONSTANT)) {
        *difference = a->number - b->number;
        return true;
    }
    if (depth-- == 0) {
        return false;
    }
    if (a->op == IR_SPLAT && b->op == IR_SPLAT) {
        return differ_by_constant(a->operands[0], b->operands[0], difference, depth);
    }
    for (int side = 0; side < 2; side++) {
        const ir_node *sum = side ? b : a;
        const ir_node *other = side ? a : b;
        if ((sum->op == IR_ADD || sum->op == IR_SUBTRACT) && sum->operands[1]->op == IR_CONSTANT) {
            bool is_known = differ_by_constant(sum->operands[0], other, difference, depth);
            *difference += (sum->op == IR_ADD ? 1 : -1) * sum->operands[1]->number;
            *difference *= side ? -1 : 1;
            return is_known;
        }
    }
    double second = 0;
    if (a->op != b->op || (a->op != IR_ADD && a->op != IR_SUBTRACT) ||
        !differ_by_constant(a->operands[0], b->operands[0], difference, depth) ||
        !differ_by_constant(a->operands[1], b->operands[1], &second, depth)) {
        return false;
    }
    *difference += a->op == IR_ADD ? second : -second;
    return true;
}

bool ir_differ_by_constant(const ir_node *a, const ir_node *b, double *difference) {
    enum { DEPTH = 8 };
    return differ_by_constant(a, b, difference, DEPTH);
}

int ir_region_size(const ir_region *region) {
    int size = 0;
    FOR_EACH_NODE(node, region) {
        size += 1 + ir_region_size(&node->regions[0]) + ir_region_size(&node->regions[1]);
    }
    return size;
}

bool ir_reads_double(const ir_program *program, int input) {
    bool found = !dtype_is_float(program->signature->inputs[input].dtype);
    for (int id = 0; !found && id < program->node_count; id++) {
        const ir_node *node = program->nodes[id];
        found = node->op == IR_NUMBER && node->index == input && ir_is_double(node->type);
    }
    return found;
}

bool ir_has_operation(const ir_region *region, ir_op op) {
    FOR_EACH_NODE(node, region) {
        if (node->op == op || ir_has_operation(&node->regions[0], op) ||
            ir_has_operation(&node->regions[1], op)) {
            return true;
        }
    }
    return false;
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
    default:
        return ir_operation_of(node->op)->cost + (node->type == IR_WHOLE);
    }
}

double ir_region_cost(const ir_region *region) {
    double cost = 0;
    FOR_EACH_NODE(node, region) {
        cost += ir_node_cost(node);
    }
    return cost;
}
