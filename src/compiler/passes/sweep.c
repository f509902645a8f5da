/* Running lanes along a loop instead of along x. That suits a cell that goes over a long row to find its
 * largest element, or its sum if that is of integers or fast math allows another order.
 *
 * What one trip adds to each result is made a small program of its own, with x for the counter, so the usual
 * passes can vectorise it. That is written out in new loops in front of the old one, which takes the last few
 * trips. */
#include "compiler/passes/passes.h"

#include "compiler/passes/counted.h"

enum { FEWEST_TRIPS = 64, MOST_RESULTS = 4, MOST_NODES = 200, MOST_VECTORS = 4 };

/* A phi whose next value is `step`: an operation on the phi and a term, or for a multiply-add two. */
typedef struct {
    const ir_node *phi, *step, *terms[2];
} reduction;

typedef struct {
    counted_loop loop;
    reduction results[MOST_RESULTS];
    int result_count;
} sweep;

typedef struct {
    ir_rewriter base;
    const ir_program *program;
    int lanes;
    sweep *sweeps; /* By id. */
} sweeper;

/* ---- Finding them ---- */

static int count_uses(const ir_node *first, const ir_node *value) {
    int count = 0;
    for (const ir_node *node = first; node; node = node->next) {
        for (int i = 0; i < node->operand_count; i++) {
            count += node->operands[i] == value;
        }
        count += count_uses(node->regions[0].first, value) + count_uses(node->regions[1].first, value);
    }
    return count;
}

static reduction as_reduction(const ir_signature *signature, const counted_loop *loop, const ir_node *phi) {
    const ir_node *step = loop->loop->regions[0].last->operands[phi->index];
    ir_type loosest = signature->precision == PRECISION_DOUBLE ? IR_F64 : IR_F32;
    bool is_sum = step->op == IR_ADD || step->op == IR_SUBTRACT || step->op == IR_MULTIPLY_ADD;
    bool has_any_order =
        step->op == IR_MIN || step->op == IR_MAX ||
        (is_sum && (step->type == IR_I32 || (signature->fast_math && step->type == loosest)));
    if (!has_any_order || count_uses(loop->test->next, phi) != 1 || count_uses(loop->test->next, step) != 1) {
        return (reduction){0};
    }
    ir_node *const *operands = step->operands;
    if (step->op == IR_MULTIPLY_ADD) {
        return (reduction){operands[2] == phi ? phi : NULL, step, {operands[0], operands[1]}};
    }
    const ir_node *term = operands[0] == phi                              ? operands[1]
                          : operands[1] == phi && step->op != IR_SUBTRACT ? operands[0]
                                                                          : NULL;
    return (reduction){term ? phi : NULL, step, {term, term}};
}

/* Whether trips could run in any order, each reading next to the last. */
static bool is_plain(const counted_loop *loop, const ir_node *first) {
    bool plain = true;
    for (const ir_node *node = first; plain && node; node = node->next) {
        plain = ir_role_of(node) != IR_ROLE_EFFECT && ir_role_of(node) != IR_ROLE_RELOAD &&
                (node->op != IR_JUMP || node->target->id >= loop->loop->id) &&
                is_plain(loop, node->regions[0].first) && is_plain(loop, node->regions[1].first);
        for (int i = 1; node->op == IR_LOAD && i < node->operand_count - 1; i++) {
            plain &= ir_is_fixed_in(loop->loop, node->operands[i]);
        }
    }
    return plain;
}

static bool examine(const sweeper *self, const ir_node *old) {
    sweep *found = &self->sweeps[old->id];
    found->loop = as_counted(old);
    bool fits = found->loop.test && old->trips >= FEWEST_TRIPS && old->phi_count <= 1 + MOST_RESULTS &&
                ir_region_size(&old->regions[0]) <= MOST_NODES &&
                is_plain(&found->loop, found->loop.test->next) &&
                count_uses(found->loop.test->next, found->loop.test->operands[0]) == 0 &&
                found->loop.test->phi_count == 0;
    for (int i = 0; fits && i < old->phi_count; i++) {
        if (old->phis[i] != found->loop.counter) {
            found->results[found->result_count] =
                as_reduction(self->program->signature, &found->loop, old->phis[i]);
            fits = found->results[found->result_count++].phi;
        }
    }
    return fits;
}

static bool can_sweep_all(const sweeper *self, const ir_region *region) {
    bool can = true;
    for (const ir_node *node = region->first; can && node; node = node->next) {
        can = node->op == IR_LOOP && !ir_has_loop(&node->regions[0])
                  ? examine(self, node)
                  : can_sweep_all(self, &node->regions[0]) && can_sweep_all(self, &node->regions[1]);
    }
    return can;
}

/* ---- One trip as a program. It stores the terms, and its parameters are the values from outside the loop.
 * ---- */

static ir_node *as_parameter(ir_builder *ir, const ir_node *old) {
    return ir_leaf(ir, IR_PARAMETER, old->type, old->id, 0);
}

static ir_node *extract(ir_rewriter *base, const ir_node *old) {
    return old->op == IR_THREAD ? as_parameter(&base->ir, old) : ir_copy(base, old);
}

static ir_program *trip_of(workspace *space, const ir_program *program, const sweep *loop) {
    int components = 2 * loop->result_count;
    ir_program model = *program;
    model.results = NEW(space, ir_result, 1);
    model.results[0] = (ir_result){NULL, 1, {components}, components};
    model.result_count = 1;
    ir_rewriter self = {extract};
    ir_builder *ir = &self.ir;
    ir_start_rewriting(space, program, &model, &self);
    const ir_node *old = loop->loop.loop;
    for (int id = 0; id < old->id; id++) {
        const ir_node *outside = program->nodes[id];
        if (!ir_is_leaf(outside) && outside->type != IR_VOID) {
            ir_replace(&self, outside, as_parameter(ir, outside));
        }
    }
    ir_node *operands[2 + 2 * MOST_RESULTS] = {ir_leaf(ir, IR_THREAD, IR_I32, 0, 0), ir_integer(ir, 0)};
    for (int i = 0; i < old->phi_count; i++) {
        ir_replace(&self, old->phis[i],
                   old->phis[i] == loop->loop.counter ? operands[0]
                                                      : ir_undefined(ir, old->phis[i]->type, 1));
    }
    rewrite_preamble(&self, &loop->loop);
    for (const ir_node *node = loop->loop.test->next; node->next; node = node->next) {
        ir_rewrite_node(&self, node);
    }
    for (int i = 0; i < components; i++) {
        operands[2 + i] = ir_mapped(&self, loop->results[i / 2].terms[i % 2]);
    }
    ir_add(ir, &(ir_node){IR_STORE, IR_VOID, 1}, operands, 2 + components);
    return ir_finish(ir);
}

/* ---- The new loops ---- */

typedef struct {
    ir_rewriter base;
    sweeper *outer;
    const sweep *loop;
    ir_node *counter;
    ir_variable next_partial; /* Each vector of the tile has a variable for each result. */
} inliner;

static ir_node *accumulate(ir_builder *ir, ir_op op, ir_node *partial, ir_node *term) {
    return partial->type == IR_I32 && ir_is_ring_operation(op) ? ir_wrapping(ir, op, partial, term)
                                                               : ir_binary(ir, op, partial, term);
}

/* On x86 JavaScript's minimum of floats is cheaper than its maximum, so the largest is kept as minus the
 * least. */
static bool is_turned(const reduction *result) {
    return result->step->op == IR_MAX && ir_is_float(result->step->type);
}

static ir_node *turned(ir_builder *ir, const reduction *result, ir_node *number) {
    return is_turned(result) ? ir_unary(ir, IR_NEGATE, number) : number;
}

static ir_node *write_trip(ir_rewriter *base, const ir_node *old) {
    inliner *self = (inliner *)base;
    ir_builder *ir = &base->ir;
    if (old->op == IR_PARAMETER) {
        ir_rewriter *outer = &self->outer->base;
        const ir_node *outside = self->outer->program->nodes[old->index];
        return ir_is_leaf(outside) ? ir_add(ir, outside, NULL, 0) : ir_mapped(outer, outside);
    }
    if (old->op != IR_STORE) {
        return old->op == IR_THREAD ? self->counter : ir_copy(base, old);
    }
    for (int i = 0; i < self->loop->result_count; i++, self->next_partial++) {
        const reduction *result = &self->loop->results[i];
        ir_op op = is_turned(result) ? IR_MIN : result->step->op;
        ir_node *operands[] = {turned(ir, result, ir_mapped(base, old->operands[2 + 2 * i])),
                               ir_mapped(base, old->operands[3 + 2 * i]), ir_get(ir, self->next_partial)};
        ir_set(ir, self->next_partial,
               op == IR_MULTIPLY_ADD ? ir_apply(ir, op, operands)
                                     : accumulate(ir, op, operands[2], operands[0]));
    }
    return NULL;
}

static void write_groups(sweeper *self, const sweep *loop, const ir_program *trips, ir_variable partials) {
    ir_builder *ir = &self->base.ir;
    ir_variable counter = ir_variable_of(&self->base, loop->loop.counter);
    int group = trips->lanes * trips->vectors;
    begin_groups(&self->base, &loop->loop, counter, group);
    inliner inner = {{write_trip}, self, loop, ir_get(ir, counter), partials};
    ir_rewrite_into(&self->base, trips, &inner.base);
    ir_set(ir, counter, ir_binary(ir, IR_ADD, inner.counter, ir_integer(ir, group)));
    ir_end(ir);
    ir_end(ir);
}

static ir_op joining(const reduction *result) {
    ir_op op = is_turned(result) ? IR_MIN : result->step->op;
    return op == IR_MIN || op == IR_MAX ? op : IR_ADD;
}

/* By halves, as far as every machine has vectors, and then lane by lane. */
static ir_node *join_lanes(ir_builder *ir, ir_op op, ir_node *vector) {
    enum { NARROWEST = 4 };
    int lanes = vector->lanes > NARROWEST ? vector->lanes / 2 : 1;
    ir_node *joined = ir_add(ir, &(ir_node){IR_COLUMN, vector->type, lanes}, &vector, 1);
    for (int part = 1; part < vector->lanes / lanes; part++) {
        ir_node *column = ir_add(ir, &(ir_node){IR_COLUMN, vector->type, lanes, .index = part}, &vector, 1);
        joined = accumulate(ir, op, joined, column);
    }
    return lanes > 1 ? join_lanes(ir, op, joined) : joined;
}

static void sweep_first(ir_rewriter *base, const ir_node *old) {
    sweeper *self = (sweeper *)base;
    ir_builder *ir = &base->ir;
    const sweep *loop = &self->sweeps[old->id];
    int count = loop->result_count;
    if (count == 0) {
        return;
    }
    const ir_program *trips = vectorize(ir->space, trip_of(ir->space, self->program, loop), self->lanes);
    int vectors = count > 2 || trips->node_count > MOST_NODES ? MOST_VECTORS / 2 : MOST_VECTORS;
    ir_variable partials = ir->variable_count;
    for (int i = 0; i < vectors * count; i++) {
        const reduction *result = &loop->results[i % count];
        ir_node *first = turned(ir, result, ir_get(ir, ir_variable_of(base, result->phi)));
        ir_new_variable(ir, ir_splat(ir,
                                     joining(result) == IR_ADD
                                         ? ir_constant_like(ir, first, first->type == IR_I32 ? 0 : -0.0)
                                         : first,
                                     self->lanes));
    }
    write_groups(self, loop, tile(ir->space, trips, vectors, 1, false), partials);
    for (int i = count; i < vectors * count; i++) {
        ir_variable into = partials + i % count;
        ir_set(
            ir, into,
            accumulate(ir, joining(&loop->results[i % count]), ir_get(ir, into), ir_get(ir, partials + i)));
    }
    write_groups(self, loop, trips, partials);
    for (int i = 0; i < count; i++) {
        ir_variable total = ir_variable_of(base, loop->results[i].phi);
        ir_op op = joining(&loop->results[i]);
        ir_node *joined = join_lanes(ir, op, ir_get(ir, partials + i));
        ir_set(ir, total,
               op == IR_ADD ? accumulate(ir, op, ir_get(ir, total), joined)
                            : turned(ir, &loop->results[i], joined));
    }
    ir->variable_count = partials;
}

static int shorten(ir_rewriter *base, ir_node *loop) {
    const sweeper *self = (sweeper *)base;
    loop->trips = self->sweeps[loop->id].result_count ? self->lanes : loop->trips;
    return 0;
}

ir_program *sweep_loops(workspace *space, const ir_program *program, int lanes) {
    sweeper self = {{.adjust_loop = shorten, .precede_loop = sweep_first},
                    program,
                    lanes,
                    NEW(space, sweep, program->node_count)};
    return ir_has_loop(&program->body) && can_sweep_all(&self, &program->body)
               ? ir_rewrite(space, program, &self.base)
               : NULL;
}
