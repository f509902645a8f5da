/* The interpreter runs a sample of the cells, on the call's own inputs, and counts how often each node runs.
 *
 * What counts is what no compiler can avoid. An operation counts if it works on fractions, or on numbers that
 * come from an array or from Math.random; indices and counters do not. One that is the same all along an axis
 * of the output counts once for that axis. An element of an array counts once however often it is read. */
#include "compiler/work.h"

#include "compiler/targets/interpreter.h"
#include "core/dtype.h"

enum {
    /* What a node depends on, after a bit for each axis. */
    ON_DATA = 1 << 3,
    ON_AXES = ON_DATA - 1,
    /* About what the shortest polynomial for a Math function takes. */
    MATH_OPERATIONS = 20,
    LEAST_CELLS = 8,
    MOST_CELLS = 8192,
    /* Some tens of milliseconds. */
    ENOUGH_STEPS = 1 << 22
};

typedef struct {
    int *of_nodes, *of_locals;
    bool has_changed;
} dependence;

static void add_to(dependence *self, int *known, int more) {
    self->has_changed |= (more & ~*known) != 0;
    *known |= more;
}

/* A construct depends on the conditions under which it is jumped to, and so do its phis. */
typedef struct enclosure {
    const ir_node *construct;
    const struct enclosure *outer;
} enclosure;

static void follow_jump(dependence *self, const ir_node *jump, const enclosure *around) {
    const ir_node *target = jump->target;
    for (; around && around->construct != target; around = around->outer) {
        add_to(self, &self->of_nodes[target->id], self->of_nodes[around->construct->id] & ON_AXES);
    }
    for (int i = 0; i < target->phi_count; i++) {
        add_to(self, &self->of_nodes[target->phis[i]->id],
               self->of_nodes[jump->operands[i]->id] | self->of_nodes[target->id]);
    }
}

static void follow(dependence *self, const ir_region *region, const enclosure *around, int control) {
    FOR_EACH_NODE(node, region) {
        int *known = &self->of_nodes[node->id], from = node->op == IR_LOAD ? ON_DATA : 0;
        for (int i = 0; i < node->operand_count; i++) {
            from |= self->of_nodes[node->operands[i]->id];
        }
        if (node->op == IR_JUMP) {
            follow_jump(self, node, around);
        } else if (node->op == IR_LOOP) {
            for (int i = 0; i < node->phi_count; i++) {
                add_to(self, &self->of_nodes[node->phis[i]->id], self->of_nodes[node->operands[i]->id]);
            }
        } else if (node->op == IR_LOCAL_STORE) {
            add_to(self, &self->of_locals[node->index], from | control);
        } else {
            from |= node->op == IR_LOCAL_LOAD ? self->of_locals[node->index] : 0;
            add_to(self, known, node->op == IR_IF ? from & ON_AXES : from);
        }
        for (int i = 0; i < ir_region_count(node); i++) {
            follow(self, &node->regions[i], &(enclosure){node, around}, control | *known);
        }
    }
}

static int *find_dependence(workspace *space, const ir_program *program) {
    dependence self = {NEW(space, int, program->node_count), NEW(space, int, program->local_count)};
    for (int id = 0; id < program->node_count; id++) {
        const ir_node *node = program->nodes[id];
        self.of_nodes[id] = node->op == IR_THREAD ? 1 << node->axis : node->op == IR_SEED ? ON_DATA : 0;
    }
    do {
        self.has_changed = false;
        follow(&self, &program->body, NULL, 0);
    } while (self.has_changed);
    return self.of_nodes;
}

static int operations_in(const ir_node *node, int depends) {
    switch (node->op) {
    case IR_SELECT:
    case IR_CONVERT:
    case IR_UNSIGNED:
    case IR_TO_INT32:
    case IR_TO_INDEX:
    case IR_BELOW:
        return 0;
    default:
        if (!ir_is_lanewise(node) || node->operands[0]->type == IR_BOOL ||
            !(ir_is_fraction(node->operands[0]->type) || (depends & ON_DATA))) {
            return 0;
        }
        return node->op == IR_MATH ? MATH_OPERATIONS : node->op == IR_MULTIPLY_ADD ? 2 : 1;
    }
}

/* Every cell if there are few. Otherwise the two corners, and then points that fill the output evenly: each
 * axis steps by its own irrational share of the extent. */
static void choose_cell(const int64_t *size, int64_t number, bool takes_all, int32_t cell[3]) {
    static const double steps[] = {0.8191725133961645, 0.6710436067037893, 0.5497004779019703};
    for (int axis = 0; axis < 3; axis++) {
        const double share = number < 2 ? (double)number : fmod((double)number * steps[axis], 1);
        cell[axis] = (int32_t)(takes_all ? number % size[axis]
                                         : min_i64((int64_t)(share * (double)size[axis]), size[axis] - 1));
        number /= takes_all ? size[axis] : 1;
    }
}

static int64_t sample_cells(workspace *space, const kernel_run *run, cell_tally *tally) {
    const int64_t *size = run->lowered->signature->size, cells = size[0] * size[1] * size[2];
    int64_t count = 0;
    for (; count < min_i64(cells, MOST_CELLS) && (count < LEAST_CELLS || tally->steps < ENOUGH_STEPS);
         count++) {
        int32_t cell[3];
        choose_cell(size, count, cells <= LEAST_CELLS, cell);
        workspace_require(space, interpret_and_tally(run, cell, tally));
    }
    return count;
}

kernel_work count_work(workspace *space, const kernel_run *run) {
    const ir_program *program = run->lowered;
    const ir_signature *signature = program->signature;
    const int *depends = find_dependence(space, program);
    cell_tally tally = {NEW(space, int64_t, program->node_count)};
    const int64_t sampled = sample_cells(space, run, &tally);
    kernel_work work = {0};
    double loads[MAX_INPUTS] = {0};
    for (int id = 0; id < program->node_count; id++) {
        const ir_node *node = program->nodes[id];
        if (tally.visits[id] == 0) {
            continue;
        }
        double times = (double)tally.visits[id] / (double)sampled;
        for (int axis = 0; axis < 3; axis++) {
            times *= depends[id] >> axis & 1 ? (double)signature->size[axis] : 1;
        }
        work.operations += times * operations_in(node, depends[id]);
        loads[node->op == IR_LOAD ? node->index : 0] += node->op == IR_LOAD ? times : 0;
    }
    for (int i = 0; i < signature->input_count; i++) {
        const double span = (double)(tally.reads[i].end - tally.reads[i].first);
        work.bytes_read += round(fmin(loads[i], span)) * (double)dtype_size(signature->inputs[i].dtype);
    }
    for (int i = 0; i < program->result_count; i++) {
        work.bytes_written += (double)result_bytes(program, i);
    }
    work.operations = round(work.operations);
    return work;
}
