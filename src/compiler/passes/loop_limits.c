/* The maximum of iterations.
 *
 * A loop whose length depends on data gets a limit, which each target enforces with a counter. If it has
 * loops inside, their trips count too. That sum is spelt out here as ordinary arithmetic, so it is each
 * cell's own in vector code, ranges remove it where it cannot matter, and no target need know of it. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

/* A loop with a larger bound than this is as good as endless. */
#define LONGEST_COUNTED_LOOP (INT64_C(1) << 32)

/* Whether one trip of `loop` might leave it from `region` where another did not. */
static bool may_leave_later(const ir_node *loop, const ir_region *region, const node_ranges *ranges,
                            bool varies) {
    FOR_EACH_NODE(node, region) {
        range truth = ranges[node->id].range;
        bool is_decided = node->op == IR_IF && range_is_single(truth);
        bool is_fixed = node->op == IR_IF && ir_is_fixed_in(loop, node->operands[0]);
        bool leaves = node->op == IR_JUMP && node->target->id < loop->id && varies;
        for (int i = 0; i < ir_region_count(node); i++) {
            leaves |= !(is_decided && truth.low == i) &&
                      may_leave_later(loop, &node->regions[i], ranges, varies || !(is_decided || is_fixed));
        }
        if (leaves) {
            return true;
        }
    }
    return false;
}

/* A loop that can never end once it has repeated gets a limit of 1, which spares waiting for the real one. */
static void limit_each_loop(workspace *space, ir_program *program) {
    const node_ranges *ranges = find_ranges(space, program, &(assumptions){.distrusts_data = true});
    for (int id = 0; id < program->node_count; id++) {
        ir_node *node = program->nodes[id];
        if (node->op == IR_LOOP && ranges[id].trips <= LONGEST_COUNTED_LOOP) {
            node->limit = 0;
            node->trips = ranges[id].trips;
        } else if (node->limit && !may_leave_later(node, &node->regions[0], ranges, false)) {
            node->limit = 1;
        }
    }
}

/* A nest is an outermost loop with a limit, and the loops inside it, of which there is at least one. */
typedef struct {
    ir_rewriter base;
    const ir_node **nests; /* By the id of a loop: the outermost one of its nest, or NULL. */
    ir_type count_type;
    /* The count is their sum. Only `recent` changes in an innermost loop, and it starts from 0 there, so it
     * stays a scalar whatever the lanes did before. */
    ir_variable settled, recent;
} nest_counter;

static bool tests_count(const ir_node *loop) {
    return loop->limit && ir_has_loop(&loop->regions[0]);
}

/* Returns a bound on what the region adds to a count before the next test of it. */
static double find_nests(nest_counter *self, const ir_region *region, const ir_node *nest) {
    double untested = 0;
    FOR_EACH_NODE(node, region) {
        const ir_node *own = !nest && tests_count(node) ? node : nest;
        double inside = 0;
        for (int i = 0; i < ir_region_count(node); i++) {
            inside += find_nests(self, &node->regions[i], own);
        }
        self->nests[node->id] = own;
        if (own && node->op == IR_LOOP) {
            inside = (inside + 1) * (tests_count(node) ? 2 : ir_most_trips(node) + 1);
        }
        untested += inside;
    }
    return untested;
}

static ir_node *count_of(nest_counter *self, int64_t number) {
    return ir_constant(&self->base.ir, self->count_type, 1, (double)number);
}

static void start(ir_rewriter *base) {
    nest_counter *self = (nest_counter *)base;
    base->ir.simplifies = false; /* The interpreter runs this program, and is the check on simplifying. */
    self->settled = ir_new_variable(&base->ir, count_of(self, 0));
    self->recent = ir_new_variable(&base->ir, count_of(self, 0));
}

static void settle(nest_counter *self) {
    ir_builder *ir = &self->base.ir;
    ir_set(ir, self->settled, ir_binary(ir, IR_ADD, ir_get(ir, self->settled), ir_get(ir, self->recent)));
    ir_set(ir, self->recent, count_of(self, 0));
}

static int enter_loop(ir_rewriter *base, ir_node *loop) {
    nest_counter *self = (nest_counter *)base;
    const ir_node *nest = self->nests[loop->id];
    if (nest) {
        settle(self);
    }
    if (nest && nest->id == loop->id) {
        ir_set(&base->ir, self->settled, count_of(self, 0));
    }
    return 0;
}

static void count_trip(ir_rewriter *base, const ir_node *loop) {
    nest_counter *self = (nest_counter *)base;
    ir_builder *ir = &base->ir;
    const ir_node *nest = self->nests[loop->id];
    if (!nest ||
        loop->position == NO_POSITION) { /* The source does not show the loop that copies an array. */
        return;
    }
    ir_set(ir, self->recent, ir_binary(ir, IR_ADD, ir_get(ir, self->recent), count_of(self, 1)));
    if (ir_has_loop(&loop->regions[0])) {
        settle(self);
    }
    if (tests_count(loop)) {
        ir_node *most = count_of(self, ir->program->signature->max_iterations);
        ir_begin_if(ir, ir_binary(ir, IR_LESS, most, ir_get(ir, self->settled)));
        /* An empty loop fails at once, in the name of the nest. */
        ir_begin_loop(ir, &(ir_node){.position = nest->position, .limit = 1, .trips = UNKNOWN_TRIPS});
        ir_end(ir);
        ir_end(ir);
    }
}

void set_loop_limits(workspace *space, ir_program *program) {
    limit_each_loop(space, program);
    nest_counter self = {{.adjust_loop = enter_loop, .end_iteration = count_trip, .start = start},
                         NEW(space, const ir_node *, program->node_count)};
    double untested = find_nests(&self, &program->body, NULL);
    if (untested > 0) {
        bool fits = (double)program->signature->max_iterations + untested <= INT32_MAX;
        self.count_type = fits ? IR_I32 : IR_WHOLE;
        *program = *ir_rewrite(space, program, &self.base);
    }
}
