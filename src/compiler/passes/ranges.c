/* One walk in program order, in which a branch narrows the values that its condition compares.
 *
 * A loop is first probed with nothing known about its phis. That shows how far each one drifts in an
 * iteration and where the tests stop it, and so how many trips there can be and how far any phi gets. The
 * walk that counts then starts from those bounds. Every step is sound on its own, so no fixed point is
 * needed. Where phis bound each other instead, as in a bisection, bounds are guessed and then proved. */
#include "compiler/passes/ranges.h"

#include <math.h>

enum {
    /* A second probe bounds sums of counters. */
    PROBES = 2,
    GUESSES = 3,
    /* Probes multiply in nested loops. After this many nodes, loops get none. */
    VISIT_BUDGET = 1 << 21,
    /* How far back a condition, or the path from a phi to its next value, is followed. */
    CONDITION_DEPTH = 8,
    DRIFT_DEPTH = 200
};

typedef struct {
    range current;   /* With what the open branches say. */
    range arriving;  /* Of a phi: what jumps have brought. */
    range at_repeat; /* Of a loop's phi: `current` at the jump back. */
    range travel;    /* Of a loop's phi: how far it can be from its first value. */
    range drift;     /* How far from the phi of query `drift_query`. */
    int64_t drift_query;
    int probe_level; /* Of a construct: how many probes were open when it began. */
    int arrivals;
} node_state;

typedef struct {
    int id;
    range before;
} narrowing;

typedef struct {
    workspace *space;
    const ir_signature *signature;
    const assumptions *assumed;
    node_ranges *found;
    node_state *states;
    ir_node **jumps;
    narrowing *log;
    int log_count, log_capacity, probe_level;
    int64_t visits, queries;
} analysis;

static const range anything = {-INFINITY, INFINITY, true, true};

static range current(const analysis *self, const ir_node *node) {
    return self->states[node->id].current;
}

static void define(analysis *self, const ir_node *node, range values) {
    self->found[node->id].range = values;
    self->states[node->id].current = values;
}

/* ---- Branches ---- */

static bool is_whole(const ir_node *node) {
    return !ir_is_fraction(node->type);
}

static void narrow(analysis *self, const ir_node *node, range allowed, int depth) {
    if (node->op == IR_CONSTANT || depth == 0) {
        return;
    }
    if (self->log_count == self->log_capacity) {
        APPEND(self->space, self->log, self->log_capacity, (narrowing){0});
    }
    self->log[self->log_count++] = (narrowing){node->id, current(self, node)};
    if (is_whole(node)) {
        allowed = (range){ceil(allowed.low) + 0.0, floor(allowed.high) + 0.0, allowed.nan, true};
    }
    self->states[node->id].current = range_intersection(current(self, node), allowed);
    if (node->op == IR_CONVERT && (node->type == IR_WHOLE || node->type == IR_F64)) {
        narrow(self, node->operands[0], allowed, depth - 1);
    } else if ((node->op == IR_ADD || node->op == IR_SUBTRACT) && node->type == IR_WHOLE &&
               range_within(current(self, node->operands[1]), INT32_MIN, INT32_MAX)) {
        range other = current(self, node->operands[1]);
        other = node->op == IR_ADD ? other : (range){-other.high, -other.low};
        allowed.low = fabs(allowed.low) < EXACT_LIMIT / 2 ? allowed.low - other.high : -INFINITY;
        allowed.high = fabs(allowed.high) < EXACT_LIMIT / 2 ? allowed.high - other.low : INFINITY;
        narrow(self, node->operands[0], allowed, depth - 1);
    }
}

static void forget_since(analysis *self, int mark) {
    while (self->log_count > mark) {
        narrowing undone = self->log[--self->log_count];
        self->states[undone.id].current = undone.before;
    }
}

/* Assumes that a < b, or a <= b. If this comes from the opposite test failing, either may also be NaN. */
static void assume_order(analysis *self, const ir_node *a, const ir_node *b, bool is_strict, bool or_nan) {
    range left = current(self, a);
    range right = current(self, b);
    if (!(or_nan && right.nan)) {
        double high = is_strict ? nextafter(right.high, -INFINITY) : right.high;
        narrow(self, a, (range){-INFINITY, high, or_nan, true}, CONDITION_DEPTH);
    }
    if (!(or_nan && left.nan)) {
        double low = is_strict ? nextafter(left.low, INFINITY) : left.low;
        narrow(self, b, (range){low, INFINITY, or_nan, true}, CONDITION_DEPTH);
    }
}

static void assume_unequal(analysis *self, const ir_node *a, const ir_node *b) {
    range left = current(self, a);
    range right = current(self, b);
    if (left.high <= right.low) {
        assume_order(self, a, b, true, true);
    } else if (right.high <= left.low) {
        assume_order(self, b, a, true, true);
    }
}

static void assume(analysis *self, const ir_node *condition, bool truth, int depth);

/* `a && b` with a branch: if one arm cannot give this answer, the other was taken. */
static void assume_arm(analysis *self, const ir_node *phi, bool truth, int depth) {
    const ir_node *branch = phi->target;
    for (int arm = 0; branch->op == IR_IF && arm < 2; arm++) {
        const ir_node *last = branch->regions[arm].last;
        const ir_node *given =
            last->op == IR_JUMP && last->target == branch ? last->operands[phi->index] : NULL;
        if (given && (ir_is_constant(given, !truth) || (given == branch->operands[0] && truth == arm))) {
            assume(self, branch->operands[0], arm, depth);
        }
    }
}

static void assume(analysis *self, const ir_node *condition, bool truth, int depth) {
    if (depth-- == 0) {
        return;
    }
    narrow(self, condition, range_of_number(truth), 1);
    ir_node *const *operands = condition->operands;
    if (condition->op == IR_NOT) {
        assume(self, operands[0], !truth, depth);
    } else if (condition->op == (truth ? IR_AND : IR_OR)) {
        assume(self, operands[0], truth, depth);
        assume(self, operands[1], truth, depth);
    } else if (condition->op == IR_LESS || condition->op == IR_LESS_EQUAL) {
        assume_order(self, operands[!truth], operands[truth], truth == (condition->op == IR_LESS), !truth);
    } else if (condition->op == (truth ? IR_EQUAL : IR_NOT_EQUAL)) {
        assume_order(self, operands[0], operands[1], false, false);
        assume_order(self, operands[1], operands[0], false, false);
    } else if (condition->op == IR_EQUAL || condition->op == IR_NOT_EQUAL) {
        assume_unequal(self, operands[0], operands[1]);
    } else if (condition->op == IR_PHI) {
        assume_arm(self, condition, truth, depth);
    }
}

/* ---- Loops ---- */

static range sum(range a, range b) {
    return range_is_exact(a) && range_is_exact(b) ? (range){a.low + b.low, a.high + b.high} : anything;
}

static range drift(analysis *self, const ir_node *node, const ir_node *phi, int depth);

static range drift_of_phi(analysis *self, const ir_node *node, const ir_node *phi, int depth) {
    if (node->target->op == IR_LOOP) {
        return sum(drift(self, node->target->operands[node->index], phi, depth),
                   self->states[node->id].travel);
    }
    range all = {INFINITY, -INFINITY};
    FOR_EACH_JUMP(jump, self->jumps, node->target) {
        all = range_union(all, drift(self, jump->operands[node->index], phi, depth));
    }
    return all;
}

/* The range of node - phi, where one leads to the other by additions. */
static range drift(analysis *self, const ir_node *node, const ir_node *phi, int depth) {
    node_state *state = &self->states[node->id];
    if (node == phi) {
        return (range){0};
    }
    if (depth-- == 0 || node->id < phi->id || node->wraps) {
        return anything;
    }
    if (state->drift_query == self->queries) {
        return state->drift;
    }
    const range *operands = self->found[node->id].operands;
    range result = anything;
    self->visits++;
    if (node->op == IR_ADD) {
        result = sum(drift(self, node->operands[0], phi, depth), operands[1]);
        result = result.nan ? sum(drift(self, node->operands[1], phi, depth), operands[0]) : result;
    } else if (node->op == IR_SUBTRACT) {
        result = sum(drift(self, node->operands[0], phi, depth),
                     (range){-operands[1].high, -operands[1].low, operands[1].nan});
    } else if (node->op == IR_PHI) {
        result = drift_of_phi(self, node, phi, depth);
    }
    state->drift_query = self->queries;
    state->drift = result;
    return result;
}

static range step_of(analysis *self, const ir_node *phi) {
    const ir_node *repeat = self->jumps[phi->target->id];
    self->queries++;
    return is_whole(phi) && repeat ? drift(self, repeat->operands[phi->index], phi, DRIFT_DEPTH) : anything;
}

/* For a phi that moves steadily one way, until a test of it or of its next value stops the loop. */
static double trips_by_counter(const node_state *state, range first, range step) {
    if (!range_is_exact(first) || !range_is_exact(step) || (step.low <= 0 && step.high >= 0)) {
        return INFINITY;
    }
    bool rises = step.low > 0;
    double stride = rises ? step.low : -step.high;
    double end = rises ? fmin(state->at_repeat.high + stride, state->arriving.high)
                       : fmax(state->at_repeat.low - stride, state->arriving.low);
    double distance = rises ? end - first.low : first.high - end;
    return fabs(end) < EXACT_LIMIT && distance < EXACT_LIMIT ? fmax(floor(distance / stride), 0) : INFINITY;
}

static double count_trips(analysis *self, const ir_node *loop) {
    double trips = self->states[loop->id].arrivals ? (double)loop->trips : 0;
    for (int i = 0; i < loop->phi_count && trips > 0; i++) {
        const ir_node *phi = loop->phis[i];
        range first = current(self, loop->operands[i]);
        trips = fmin(trips, trips_by_counter(&self->states[phi->id], first, step_of(self, phi)));
    }
    self->found[loop->id].trips = trips < EXACT_LIMIT ? (int64_t)trips : UNKNOWN_TRIPS;
    return loop->limit && !self->assumed->distrusts_data ? fmin(trips, (double)loop->limit) : trips;
}

static range bound_phi(analysis *self, const ir_node *phi, double trips) {
    node_state *state = &self->states[phi->id];
    range first = current(self, phi->target->operands[phi->index]);
    range step = trips > 0 ? step_of(self, phi) : (range){0};
    range bound = trips > 0 ? range_union(first, state->arriving) : first;
    if (!range_is_exact(first) || !range_is_exact(step)) {
        return bound;
    }
    range travel = {fmin(step.low * trips, 0), fmax(step.high * trips, 0)};
    range reach = {first.low + travel.low, first.high + travel.high, false, first.negative_zero};
    reach.low = reach.low > -EXACT_LIMIT ? reach.low : -INFINITY;
    reach.high = reach.high < EXACT_LIMIT ? reach.high : INFINITY;
    /* A side that the phi never moves towards is safe even if rounding sets in on the other. */
    if (range_is_exact(reach) || step.low >= 0 || step.high <= 0) {
        bound = range_intersection(bound, reach);
    }
    state->travel = range_is_exact(reach) ? travel : anything;
    return bound;
}

static bool walk(analysis *self, const ir_region *region);

static void begin_construct(analysis *self, const ir_node *construct) {
    self->states[construct->id].arrivals = 0;
    self->states[construct->id].probe_level = self->probe_level;
}

static void walk_iteration(analysis *self, const ir_node *loop) {
    int mark = self->log_count;
    begin_construct(self, loop);
    walk(self, &loop->regions[0]);
    forget_since(self, mark);
}

static void probe_iteration(analysis *self, const ir_node *loop) {
    self->probe_level++;
    walk_iteration(self, loop);
    self->probe_level--;
}

static bool is_settled(const analysis *self, const ir_node *phi) {
    return !is_whole(phi) || range_within(current(self, phi), INT32_MIN, INT32_MAX);
}

static bool contains(range outer, range inner) {
    return range_within(inner, outer.low, outer.high) && (outer.negative_zero || !inner.negative_zero);
}

/* The first guess is that the phis stay between their first values. It holds if an iteration keeps it true.
 */
static void guess_bounds(analysis *self, const ir_node *loop) {
    enum { MOST_GUESSED = 4 };
    const ir_node *phis[MOST_GUESSED];
    range proved[MOST_GUESSED];
    range between = {INFINITY, -INFINITY};
    int count = 0;
    for (int i = 0; i < loop->phi_count && count < MOST_GUESSED; i++) {
        if (!is_settled(self, loop->phis[i]) &&
            range_within(current(self, loop->operands[i]), INT32_MIN, INT32_MAX)) {
            between = range_union(between, current(self, loop->operands[i]));
            proved[count] = current(self, loop->phis[i]);
            phis[count++] = loop->phis[i];
        }
    }
    bool holds = false;
    for (int guess = 0; count > 1 && guess < GUESSES && !holds; guess++) {
        for (int i = 0; i < count; i++) {
            range first = current(self, loop->operands[phis[i]->index]);
            define(self, phis[i], guess ? range_union(first, self->states[phis[i]->id].arriving) : between);
        }
        probe_iteration(self, loop);
        holds = true;
        for (int i = 0; i < count && self->states[loop->id].arrivals; i++) {
            holds &= contains(self->found[phis[i]->id].range, self->states[phis[i]->id].arriving);
        }
    }
    for (int i = 0; i < count && !holds; i++) {
        define(self, phis[i], proved[i]);
    }
}

static void walk_loop(analysis *self, const ir_node *loop) {
    for (int i = 0; i < loop->phi_count; i++) {
        define(self, loop->phis[i], range_of_type(loop->phis[i]->type));
        self->states[loop->phis[i]->id].travel = anything;
    }
    for (int probe = 0; probe < PROBES && self->visits < VISIT_BUDGET; probe++) {
        probe_iteration(self, loop);
        double trips = count_trips(self, loop);
        bool are_settled = true;
        for (int i = 0; i < loop->phi_count; i++) {
            const ir_node *phi = loop->phis[i];
            define(self, phi, range_intersection(current(self, phi), bound_phi(self, phi, trips)));
            are_settled &= is_settled(self, phi);
        }
        if (are_settled) {
            break;
        }
    }
    if (self->visits < VISIT_BUDGET && !ir_has_loop(&loop->regions[0])) {
        guess_bounds(self, loop);
    }
    walk_iteration(self, loop);
    count_trips(self, loop);
}

/* ---- The walk ---- */

static void arrive(analysis *self, const ir_node *jump) {
    const ir_node *target = jump->target;
    node_state *state = &self->states[target->id];
    if (state->probe_level != self->probe_level) {
        return;
    }
    for (int i = 0; i < target->phi_count; i++) {
        node_state *phi = &self->states[target->phis[i]->id];
        range brought = current(self, jump->operands[i]);
        phi->arriving = state->arrivals ? range_union(phi->arriving, brought) : brought;
        phi->at_repeat = phi->current;
    }
    state->arrivals++;
}

static bool end_construct(analysis *self, const ir_node *construct) {
    bool is_reached = self->states[construct->id].arrivals > 0;
    for (int i = 0; is_reached && i < construct->phi_count; i++) {
        define(self, construct->phis[i], self->states[construct->phis[i]->id].arriving);
    }
    return is_reached;
}

static void walk_if(analysis *self, const ir_node *branch) {
    const ir_node *condition = branch->operands[0];
    range truth = current(self, condition);
    const int *arrivals = &self->states[branch->id].arrivals;
    int mark = self->log_count;
    int last_through = 0;
    self->found[branch->id].range = truth;
    for (int arm = 0; arm < 2; arm++) {
        int before = *arrivals;
        if (arm == 0 ? truth.high == 1 : truth.low == 0) {
            assume(self, condition, arm == 0, CONDITION_DEPTH);
            walk(self, &branch->regions[arm]);
            forget_since(self, mark);
        }
        last_through = *arrivals > before ? arm : last_through;
    }
    if (*arrivals == 1) {
        assume(self, condition, last_through == 0, CONDITION_DEPTH);
    }
}

static range load_range(const analysis *self, const ir_node *load) {
    ridge_dtype dtype = self->signature->inputs[load->index].dtype;
    return dtype == RIDGE_UINT32 ? range_of_type(IR_I32) : range_of_dtype(dtype);
}

static range operation_range(analysis *self, const ir_node *node) {
    range operands[3] = {{0}};
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = current(self, node->operands[i]);
    }
    self->found[node->id].operands[0] = operands[0];
    self->found[node->id].operands[1] = operands[1];
    bool is_data =
        self->assumed->distrusts_data && node->type == IR_WHOLE && node->operands[0]->op == IR_LOAD;
    return is_data ? anything : range_of_operation(node, operands);
}

/* Returns whether the end of the region is reached. */
static bool walk(analysis *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        int mark = self->log_count;
        self->visits++;
        self->found[node->id].is_reached |= self->probe_level == 0;
        workspace_poll(self->space);
        if (ir_is_lanewise(node)) {
            define(self, node, operation_range(self, node));
        } else if (node->op == IR_LOAD && !self->assumed->distrusts_data) {
            define(self, node, load_range(self, node));
        } else if (node->op == IR_JUMP) {
            arrive(self, node);
            return false;
        } else if (node->op == IR_LOOP) {
            walk_loop(self, node);
            return false;
        } else if (ir_region_count(node) > 0) {
            begin_construct(self, node);
            if (node->op == IR_IF) {
                walk_if(self, node);
            } else {
                walk(self, &node->regions[0]);
                forget_since(self, mark);
            }
            if (!end_construct(self, node)) {
                return false;
            }
        }
    }
    return true;
}

static int32_t largest_extent(int32_t limit) {
    return limit ? limit : INT32_MAX;
}

static range thread_range(const analysis *self, int axis) {
    int64_t size = self->signature->size[axis];
    size = size == SYMBOLIC ? largest_extent(self->signature->size_limit) : size;
    range all = {0, (double)max_i64(size, 1) - 1};
    all.low += axis == 0 ? (double)self->assumed->left_margin : 0;
    all.high -= axis == 0 ? (double)self->assumed->right_margin : 0;
    return all;
}

static range first_range(const analysis *self, const ir_node *node) {
    switch (node->op) {
    case IR_CONSTANT:
        return range_of_number(node->number);
    case IR_THREAD:
        return thread_range(self, node->axis);
    case IR_SIZE:
        return (range){1, largest_extent(self->signature->size_limit)};
    case IR_EXTENT:
        return (range){0, largest_extent(self->signature->inputs[node->index].extent_limit)};
    case IR_NUMBER:
        if (node->type != IR_WHOLE || self->assumed->distrusts_data) {
            return range_of_type(node->type);
        }
        return self->assumed->numbers ? self->assumed->numbers[node->index]
                                      : range_of_dtype(self->signature->inputs[node->index].dtype);
    default:
        return range_of_type(node->op == IR_IF ? IR_BOOL : node->type);
    }
}

node_ranges *find_ranges(workspace *space, const ir_program *program, const assumptions *assumed) {
    analysis self = {space,
                     program->signature,
                     assumed,
                     NEW(space, node_ranges, program->node_count),
                     NEW(space, node_state, program->node_count),
                     ir_list_jumps(space, program)};
    for (int id = 0; id < program->node_count; id++) {
        self.found[id] = (node_ranges){.operands = {anything, anything}, .trips = UNKNOWN_TRIPS};
        self.states[id].travel = anything;
        define(&self, program->nodes[id], first_range(&self, program->nodes[id]));
    }
    walk(&self, &program->body);
    return self.found;
}
