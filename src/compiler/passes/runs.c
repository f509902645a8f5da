/* Transposing in registers. Where each lane reads its own row, one element is a gather. But four consecutive
 * elements are one short load for each lane, and a few shuffles turn those into the same four vectors. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"
#include "compiler/passes/speculate.h"
#include "compiler/passes/uniformity.h"
#include "core/tensor.h"

#include <math.h>

enum {
    /* Lanes that are up to this many elements apart are picked out of whole vectors. */
    NEAR_STRIDE = 4,
    LONGEST_RUN = RUN_BYTES / 4,
    /* How many of the latest loads are searched for a run's other elements. */
    WINDOW = 64
};

bool could_be_run(const ir_program *program, const ir_node *load) {
    const ir_input *input = &program->signature->inputs[load->index];
    bool is_far = load->operands[1]->lanes > 1;
    double pitch = 1;
    for (int axis = input->rank - 1; axis >= 0; axis--) {
        is_far |= load->steps[axis] == VARYING || fabs(load->steps[axis] * pitch) > NEAR_STRIDE;
        pitch = input->shape[axis] == SYMBOLIC ? INT32_MAX : pitch * (double)input->shape[axis];
    }
    return is_far && (dtype_size(input->dtype) == 4 || input->dtype == RIDGE_FLOAT64);
}

typedef struct {
    const ir_node *first; /* The run's load that comes first in the program; NULL if it is in no run. */
    int column;
    ir_node *merged; /* Of the first. */
} membership;

typedef struct {
    ir_rewriter base;
    const ir_program *program;
    membership *members; /* By id. */
    bool has_any;
} merger;

/* Whether both read the same rows under the same predicate; if so, how far along `other` is from `load`. */
static bool find_distance(const ir_node *load, const ir_node *other, double *distance) {
    int last = load->operand_count - 1;
    bool is_alike = other->index == load->index && other->lanes == load->lanes &&
                    other->operands[last]->lanes == load->operands[last]->lanes;
    for (int i = 0; is_alike && i < last; i++) {
        is_alike = other->operands[i] == load->operands[i] && other->steps[i] == load->steps[i];
    }
    return is_alike && ir_differ_by_constant(other->operands[last], load->operands[last], distance);
}

/* Looks for the run that `loads[start]` begins, among the loads after it. */
static void gather_run(merger *self, const ir_node *const *loads, int start, int count) {
    const ir_node *columns[LONGEST_RUN] = {loads[start]};
    int length = ir_run_length(loads[start]->type);
    int missing = length - 1;
    for (int i = start + 1; i < count && i <= start + WINDOW && missing > 0; i++) {
        double distance = 0;
        if (!self->members[loads[i]->id].first && find_distance(loads[start], loads[i], &distance) &&
            distance > 0 && distance < length && !columns[(int)distance]) {
            columns[(int)distance] = loads[i];
            missing--;
        }
    }
    for (int column = 0; column < LONGEST_RUN && missing == 0 && columns[column]; column++) {
        self->members[columns[column]->id] = (membership){loads[start], column};
        self->has_any = true;
    }
}

/* An element may exist only because of a test before it, so no run reaches across a way out. A guard is no
 * such test: WebAssembly can read a little past any array. */
static bool ends_stretch(const ir_node *node) {
    return !node || ir_role_of(node) == IR_ROLE_CONTROL || (node->op == IR_CHECK && !is_guard(node));
}

static void find_runs(workspace *space, merger *self, const ir_region *region) {
    const ir_node **loads = NULL;
    int count = 0;
    FOR_EACH_NODE(node, region) {
        if (node->op == IR_LOAD && node->lanes >= LONGEST_RUN && could_be_run(self->program, node)) {
            APPEND(space, loads, count, node);
        }
        for (int start = 0; ends_stretch(node->next) && start < count; start++) {
            if (!self->members[loads[start]->id].first) {
                gather_run(self, loads, start, count);
            }
        }
        count = ends_stretch(node->next) ? 0 : count;
        find_runs(space, self, &node->regions[0]);
        find_runs(space, self, &node->regions[1]);
    }
}

static ir_node *take_column(ir_rewriter *base, const ir_node *old) {
    membership *members = ((merger *)base)->members;
    const membership *member = &members[old->id];
    if (!member->first) {
        return ir_copy(base, old);
    }
    if (member->first == old) {
        ir_node runs = *old;
        runs.op = IR_LOAD_RUNS;
        runs.lanes *= ir_run_length(old->type);
        members[old->id].merged = ir_copy(base, &runs);
    }
    return ir_add(&base->ir, &(ir_node){IR_COLUMN, old->type, old->lanes, .index = member->column},
                  &members[member->first->id].merged, 1);
}

ir_program *merge_runs(workspace *space, ir_program *program) {
    merger self = {{take_column}, program, NEW(space, membership, program->node_count)};
    find_runs(space, &self, &program->body);
    return self.has_any ? ir_rewrite(space, program, &self.base) : program;
}
