/* Unrolling the loops in which each cell walks along a row of its own, as in `sum += m[x][i] * v[i]`. A
 * trip's load is a gather, but those of several trips are runs, which runs.c then merges.
 *
 * A new loop in front of the old one takes as many whole groups of trips as there are, with no tests between
 * them. The old loop takes the rest, so nothing is reordered. */
#include "compiler/passes/passes.h"

#include "compiler/passes/counted.h"
#include "compiler/passes/uniformity.h"
#include "core/tensor.h"

#include <math.h>

enum {
    SHORT_LOOP_NODES = 24,
    LONG_LOOP_NODES = 300,
    /* Rows that are a multiple of this apart fall in one set of the first cache, which holds eight lines. A
     * line that is left half read would be gone by the next trip, so a short loop then takes all of it at
     * once. */
    CACHE_WAY_BYTES = 4096
};

typedef struct {
    ir_rewriter base;
    const ir_program *program;
    const uniformity *shapes;
    const uint8_t *depends;
    bool will_be_packed;
    int *groups; /* By id: how many of a loop's trips go together; 0 if it stays as it is. */
    const ir_node *passed_test;
    row_walks found;
} unroller;

static bool walks_own_row(const unroller *self, const counted_loop *loop, const ir_node *node,
                          bool *collides) {
    if (node->op != IR_LOAD || !ir_is_constant(node->operands[0], 1) ||
        (self->will_be_packed && !(self->depends[node->id] & DEPENDS_ON_Y))) {
        return false;
    }
    const ir_input *input = &self->program->signature->inputs[node->index];
    ir_node as_vector = *node;
    bool is_walk = follows_counter(loop, node->operands[input->rank]);
    bool is_known = true;
    double stride = 0;
    for (int axis = 0; axis < input->rank; axis++) {
        const ir_node *index = node->operands[1 + axis];
        as_vector.steps[axis] = self->shapes[index->id].step;
        is_walk &= axis == input->rank - 1 || ir_is_fixed_in(loop->loop, index);
        is_known &= as_vector.steps[axis] != VARYING && input->shape[axis] != SYMBOLIC;
        stride = stride * (double)input->shape[axis] + as_vector.steps[axis];
    }
    *collides = !is_known || fmod(stride * (double)dtype_size(input->dtype), CACHE_WAY_BYTES) == 0;
    return is_walk && could_be_run(self->program, &as_vector);
}

static void examine(unroller *self, const ir_node *old) {
    counted_loop loop = as_counted(old);
    int size = loop.test ? ir_region_size(&old->regions[0]) : 0;
    for (const ir_node *node = loop.test; node && size <= LONG_LOOP_NODES; node = node->next) {
        bool collides = false;
        if (walks_own_row(self, &loop, node, &collides)) {
            collides &= size <= SHORT_LOOP_NODES;
            int runs = collides ? CACHE_LINE / RUN_BYTES : 1;
            self->groups[old->id] =
                (int)max_i64(self->groups[old->id], (int64_t)ir_run_length(node->type) * runs);
            self->found.exist = true;
            self->found.collide |= collides;
        }
    }
}

static void find_walks(unroller *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        if (node->op == IR_LOOP) {
            examine(self, node);
        }
        find_walks(self, &node->regions[0]);
        find_walks(self, &node->regions[1]);
    }
}

static ir_node *skip_test(ir_rewriter *base, const ir_node *old) {
    return old == ((unroller *)base)->passed_test ? ir_boolean(&base->ir, true) : ir_copy(base, old);
}

static void take_groups(ir_rewriter *base, const ir_node *old) {
    unroller *self = (unroller *)base;
    if (!self->groups[old->id]) {
        return;
    }
    counted_loop loop = as_counted(old);
    begin_groups(base, &loop, ir_variable_of(base, loop.counter), self->groups[old->id]);
    self->passed_test = loop.test;
    for (int trip = 0; trip < self->groups[old->id]; trip++) {
        ir_rewrite_iteration(base, old);
    }
    self->passed_test = NULL;
    ir_end(&base->ir);
    ir_end(&base->ir);
}

static int shorten(ir_rewriter *base, ir_node *loop) {
    int group = ((unroller *)base)->groups[loop->id];
    loop->trips = group ? min_i64(loop->trips, group) : loop->trips;
    return 0;
}

ir_program *unroll_walks(workspace *space, ir_program *program, bool will_be_packed, row_walks *found) {
    unroller self = {{skip_test, .adjust_loop = shorten, .precede_loop = take_groups},
                     program,
                     find_uniformity(space, program),
                     find_dependences(space, program).of,
                     will_be_packed,
                     NEW(space, int, program->node_count)};
    find_walks(&self, &program->body);
    *found = self.found;
    return found->exist ? ir_rewrite(space, program, &self.base) : program;
}
