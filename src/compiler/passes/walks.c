/* Unrolling the loops in which each cell walks along a row of its own, as in `sum += m[x][i] * v[i]`. A trip's
 * load is a gather, but those of several trips are runs, which runs.c then merges.
 *
 * A new loop in front of the old one takes as many whole groups of trips as there are, with no tests between
 * them. The old loop takes the rest, so nothing is reordered. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"
#include "compiler/passes/uniformity.h"

/* A short loop takes a cache line of each row at once. Rows whose length is a power of two share a set of the cache,
 * and a line that is left half read would be gone by the next trip. */
enum { SHORT_LOOP_NODES = 24, LONG_LOOP_NODES = 300 };

typedef struct {
    const ir_node *test; /* The IF that leaves the loop unless `counter` is below `bound`, or at it. */
    const ir_node *counter, *bound;
    int trips; /* In a group; 0 if the loop stays as it is. */
} walk;

typedef struct {
    ir_rewriter base;
    const ir_program *program;
    const uniformity *shapes;
    const uint8_t *depends;
    bool will_be_packed;
    walk *walks; /* By id. */
    const ir_node *passed_test;
} unroller;

static bool is_outside(const ir_node *loop, const ir_node *node) {
    return ir_is_leaf(node) || node->id < loop->id;
}

/* Whether `index` is the counter plus something that the loop does not change. */
static bool follows(const ir_node *loop, const ir_node *counter, const ir_node *index) {
    if (index->op != IR_ADD) {
        return index == counter;
    }
    return (follows(loop, counter, index->operands[0]) && ir_is_fixed_in(loop, index->operands[1])) ||
           (follows(loop, counter, index->operands[1]) && ir_is_fixed_in(loop, index->operands[0]));
}

static bool walks_own_row(const unroller *self, const ir_node *loop, const ir_node *counter, const ir_node *node) {
    if (node->op != IR_LOAD || !ir_is_constant(node->operands[0], 1) ||
        (self->will_be_packed && !(self->depends[node->id] & DEPENDS_ON_Y))) {
        return false;
    }
    ir_node as_vector = *node;
    bool is_walk = follows(loop, counter, node->operands[node->operand_count - 1]);
    for (int i = 1; i < node->operand_count; i++) {
        as_vector.steps[i - 1] = self->shapes[node->operands[i]->id].step;
        is_walk &= i == node->operand_count - 1 || ir_is_fixed_in(loop, node->operands[i]);
    }
    return is_walk && could_be_run(self->program, &as_vector);
}

static walk find_counter(const ir_node *loop) {
    const ir_node *comparison = loop->regions[0].first;
    const ir_node *test = comparison->next;
    const ir_node *repeat = loop->regions[0].last;
    if ((comparison->op != IR_LESS && comparison->op != IR_LESS_EQUAL) || test->op != IR_IF ||
        test->operands[0] != comparison || test->regions[0].first->target != test || repeat->op != IR_JUMP ||
        repeat->target != loop) {
        return (walk){0};
    }
    const ir_node *counter = comparison->operands[0];
    bool counts = counter->op == IR_PHI && counter->target == loop &&
                  ir_constant_added(repeat->operands[counter->index]) == 1 &&
                  repeat->operands[counter->index]->operands[0] == counter;
    return counts && is_outside(loop, comparison->operands[1]) ? (walk){test, counter, comparison->operands[1]}
                                                               : (walk){0};
}

static walk examine(const unroller *self, const ir_node *loop) {
    int size = ir_has_loop(&loop->regions[0]) ? LONG_LOOP_NODES + 1 : ir_region_size(&loop->regions[0]);
    walk found = loop->limit || size > LONG_LOOP_NODES ? (walk){0} : find_counter(loop);
    for (const ir_node *node = found.test; node && !found.trips; node = node->next) {
        if (walks_own_row(self, loop, found.counter, node)) {
            found.trips = ir_run_length(node->type) * (size <= SHORT_LOOP_NODES ? CACHE_LINE / RUN_BYTES : 1);
        }
    }
    return found;
}

static bool find_walks(unroller *self, const ir_region *region) {
    bool has_any = false;
    FOR_EACH_NODE(node, region) {
        self->walks[node->id] = node->op == IR_LOOP ? examine(self, node) : (walk){0};
        has_any |= self->walks[node->id].trips > 0;
        has_any |= find_walks(self, &node->regions[0]);
        has_any |= find_walks(self, &node->regions[1]);
    }
    return has_any;
}

static ir_node *skip_test(ir_rewriter *base, const ir_node *old) {
    return old == ((unroller *)base)->passed_test ? ir_boolean(&base->ir, true) : ir_copy(base, old);
}

static void take_groups(ir_rewriter *base, const ir_node *loop) {
    unroller *self = (unroller *)base;
    ir_builder *ir = &base->ir;
    const walk *found = &self->walks[loop->id];
    if (!found->trips) {
        return;
    }
    bool is_strict = found->test->operands[0]->op == IR_LESS;
    ir_node *margin = ir_integer(ir, found->trips - 1 - !is_strict);
    ir_node *bound = ir_binary(ir, IR_MAX, ir_mapped(base, found->bound),
                               ir_integer(ir, INT32_MIN + (int64_t)margin->number));
    bound = ir_binary(ir, IR_SUBTRACT, bound, margin);
    ir_scope *done = ir_begin_block(ir);
    ir_begin_loop(ir, &(ir_node){.position = loop->position, .trips = loop->trips / found->trips});
    ir_jump_unless(ir, ir_binary(ir, IR_LESS, ir_next_value(base, found->counter), bound), done);
    self->passed_test = found->test;
    for (int trip = 0; trip < found->trips; trip++) {
        ir_rewrite_iteration(base, loop);
    }
    self->passed_test = NULL;
    ir_end(ir);
    ir_end(ir);
}

/* Less than a group is left for the old loop. */
static int shorten(ir_rewriter *base, ir_node *loop) {
    int group = ((unroller *)base)->walks[loop->id].trips;
    loop->trips = group ? min_i64(loop->trips, group) : loop->trips;
    return 0;
}

ir_program *unroll_walks(workspace *space, ir_program *program, bool will_be_packed) {
    unroller self = {{skip_test, .adjust_loop = shorten, .precede_loop = take_groups},
                     program,
                     find_uniformity(space, program),
                     find_dependences(space, program).of,
                     will_be_packed,
                     NEW(space, walk, program->node_count)};
    return find_walks(&self, &program->body) ? ir_rewrite(space, program, &self.base) : program;
}
