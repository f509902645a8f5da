/* Choosing the margins, the vector width and the tile for a kernel.
 *
 * Bounds checks, clamps and wrap-arounds on x usually matter only near the ends of a row. Away from them
 * ranges remove all three, which also turns gathers into plain loads. So the margins are the narrowest ones
 * that let ranges decide as much as they can in the middle half of the row. */
#include "compiler/targets/plan.h"

#include <math.h>

enum {
    /* Margins of up to this many columns are left to scalar code, and wider ones widened to a vector. */
    SCALAR_MARGIN = 4,
    /* Larger programs are compiled just once, and not tiled beyond this: compile time would outweigh the
       gain. */
    NODE_BUDGET = 6000,
    MAX_TILE_ROWS = 8,
    /* Packing costs about as much as one tile, so several must share it. */
    TILES_TO_REPAY_PACKING = 4,
    /* Local arrays are on the stack, once for each lane. */
    LOCAL_BYTES = 256 << 10
};

static int64_t narrowest_margin(workspace *space, const ir_program *program, assumptions *assumed,
                                int64_t *margin, int goal) {
    int64_t low = 0;
    int64_t high = *margin;
    /* Most margins are tiny, so the search doubles from 0 before it bisects. */
    while (low < high) {
        *margin = min_i64(2 * low, low + (high - low) / 2);
        if (count_undecided(space, program, assumed) <= goal) {
            high = *margin;
        } else {
            low = *margin + 1;
        }
    }
    return low;
}

static void find_margins(workspace *space, const ir_program *program, assumptions *assumed, int lanes) {
    int64_t width = program->signature->size[0];
    if (width < 4 * (int64_t)lanes || program->node_count > NODE_BUDGET) {
        return;
    }
    assumptions middle = {assumed->numbers, width / 4, width / 4};
    int goal = count_undecided(space, program, &middle);
    if (goal >= count_undecided(space, program, assumed)) {
        return;
    }
    middle.left_margin = narrowest_margin(space, program, &middle, &middle.left_margin, goal);
    middle.right_margin = narrowest_margin(space, program, &middle, &middle.right_margin, goal);
    if (max_i64(middle.left_margin, middle.right_margin) > SCALAR_MARGIN) {
        middle.left_margin = round_up(middle.left_margin, lanes);
        middle.right_margin = round_up(middle.right_margin, lanes);
    }
    *assumed = middle;
}

/* The largest power of two that is at most `wanted` and `room`. */
static int fitting(int64_t wanted, int64_t room) {
    int64_t most = max_i64(room == SYMBOLIC ? wanted : min_i64(wanted, room), 1);
    return 1 << (63 - __builtin_clzll((uint64_t)most));
}

static int64_t vectors_across(const ir_program *program, int64_t width) {
    return width == SYMBOLIC ? SYMBOLIC : width / program->lanes;
}

static int usable_lanes(const ir_program *program, const vector_machine *machine) {
    int64_t local_bytes = 1;
    for (int i = 0; i < program->local_count; i++) {
        local_bytes += program->locals[i].length * (int64_t)sizeof(double);
    }
    int lanes = program->signature->precision == PRECISION_DOUBLE ? machine->lanes / 2 : machine->lanes;
    return fitting(lanes, LOCAL_BYTES / local_bytes);
}

typedef struct {
    int carried;      /* The most vector registers that any one loop keeps from trip to trip. */
    bool shares_rows; /* A loop loads vectors that other rows need too. */
    bool has_calls, has_masks;
    int divisions, operations; /* On vectors, in loops. Square roots count as divisions. */
} loop_survey;

static void survey_loops(const ir_region *region, const uint8_t *depends, bool is_in_loop,
                         loop_survey *survey) {
    FOR_EACH_NODE(node, region) {
        int carried = 0;
        for (int i = 0; node->op == IR_LOOP && i < node->phi_count; i++) {
            carried += node->phis[i]->lanes > 1 ? 1 + (node->phis[i]->type == IR_WHOLE) : 0;
        }
        survey->carried = (int)max_i64(survey->carried, carried);
        if (is_in_loop && node->lanes > 1) {
            survey->shares_rows |=
                node->op == IR_LOAD && depends[node->id] == (DEPENDS_ON_X | DEPENDS_ON_LOOP);
            survey->has_calls |= node->op == IR_MATH && !node->is_rare;
            survey->divisions += node->op == IR_DIVIDE || node->op == IR_SQRT;
            survey->operations += ir_is_lanewise(node);
        }
        survey->has_masks |= is_in_loop && node->op == IR_ANY;
        for (int i = 0; i < ir_region_count(node); i++) {
            survey_loops(&node->regions[i], depends, is_in_loop || node->op == IR_LOOP, survey);
        }
    }
}

/* Where a loop waits for the divider, vectors of half the width do as much in a cycle, at a higher clock. */
static bool waits_for_divider(workspace *space, const ir_program *program) {
    enum { OPERATIONS_IN_A_DIVISION = 10 };
    loop_survey loops = {0};
    survey_loops(&program->body, find_dependences(space, program).of, false, &loops);
    return !loops.has_calls && loops.divisions * OPERATIONS_IN_A_DIVISION > loops.operations;
}

/* Whether lanes read far apart, at an index that ends in y. Then a tile of rows reads runs. */
static bool transposes(const ir_program *program) {
    FOR_EACH_NODE(node, &program->body) {
        const ir_node *last = node->op == IR_LOAD ? node->operands[node->operand_count - 1] : NULL;
        for (int i = 0; last && i <= (last->op == IR_ADD ? 2 : 0); i++) {
            const ir_node *term = i ? last->operands[i - 1] : last;
            term = term->op == IR_SPLAT ? term->operands[0] : term;
            if (term->op == IR_THREAD && term->axis == 1 && could_be_run(program, node)) {
                return true;
            }
        }
    }
    return false;
}

/* As far as the budget goes, a tile reads and writes whole cache lines. */
static void tile_transpose(workspace *space, kernel_plan *plan, int64_t width) {
    enum { LINE = CACHE_LINE / 4, RUN = RUN_BYTES / 4, MOST_NODES = 1000 };
    const ir_program *program = plan->interior;
    int64_t copies = MOST_NODES / program->node_count;
    int vectors = fitting(min_i64(LINE / program->lanes, copies / RUN), vectors_across(program, width));
    int rows = fitting(min_i64(LINE, copies / vectors), program->signature->size[1]);
    plan->interior = rows >= RUN ? tile(space, program, vectors, rows, true) : plan->interior;
}

/* The longest path through a region, in operations on vectors. */
static double find_chain(const ir_region *region, double *ends) {
    double longest = 0;
    FOR_EACH_NODE(node, region) {
        for (int i = 0; i < node->operand_count; i++) {
            ends[node->id] = fmax(ends[node->id], ends[node->operands[i]->id]);
        }
        double inner = fmax(find_chain(&node->regions[0], ends), find_chain(&node->regions[1], ends));
        ends[node->id] = fmax(ends[node->id] + (node->lanes > 1 && ir_is_lanewise(node)), inner);
        for (int i = 0; i < node->phi_count; i++) {
            ends[node->phis[i]->id] = ends[node->id];
        }
        longest = fmax(longest, ends[node->id]);
    }
    return longest;
}

/* A processor looks only so far ahead, so it cannot overlap long chains unless they alternate. */
static void tile_long_chain(workspace *space, kernel_plan *plan, int64_t width) {
    enum { LONG_CHAIN = 10, COST_FOR_FOUR = 250, NODES_FOR_TWO = 600 };
    const ir_program *program = plan->interior;
    int wanted = program->node_count > NODES_FOR_TWO              ? 1
                 : ir_region_cost(&program->body) > COST_FOR_FOUR ? 2
                                                                  : 4;
    int vectors = fitting(wanted, vectors_across(program, width));
    if (vectors > 1 && program->lanes > 1 && !ir_has_loop(&program->body) &&
        find_chain(&program->body, NEW(space, double, program->node_count)) >= LONG_CHAIN) {
        plan->interior = tile(space, program, vectors, 1, false);
    }
}

/* Half of the registers go to the values that loops carry, and the rest to what one trip needs. */
static void plan_tile(workspace *space, kernel_plan *plan, int64_t width, const vector_machine *machine,
                      row_walks walks) {
    const ir_program *program = plan->interior;
    int64_t height = program->signature->size[1];
    dependences found = find_dependences(space, program);
    loop_survey loops = {0};
    survey_loops(&program->body, found.of, false, &loops);
    if (loops.has_calls || program->local_count > 0) {
        return;
    }
    if (loops.carried == 0) {
        (!found.branches_on_y && transposes(program) ? tile_transpose : tile_long_chain)(space, plan, width);
        return;
    }
    int copies = (int)min_i64(machine->registers / 2 / loops.carried, NODE_BUDGET / program->node_count);
    bool stacks_rows = loops.shares_rows && !found.branches_on_y && height != 1;
    /* Under masks, a wider tile also waits longer for its slowest lane. */
    int most_vectors = walks.collide ? 1 : stacks_rows || loops.has_masks || walks.exist ? 2 : 4;
    int vectors = fitting(min_i64(copies, most_vectors), vectors_across(program, width));
    int64_t rows = stacks_rows ? max_i64(min_i64(copies / vectors, MAX_TILE_ROWS), 1) : 1;
    rows = height > 0 ? divide_up(height, divide_up(height, rows)) : rows;
    plan->interior = tile(space, program, vectors, (int)rows, false);
    if (stacks_rows && height >= TILES_TO_REPAY_PACKING * rows) {
        plan->packing = pack(space, &plan->interior, machine->strip_bytes);
    }
}

static bool will_pack(workspace *space, const ir_program *scalar, const vector_machine *machine) {
    return machine->strip_bytes > 0 &&
           scalar->signature->size[1] >= (int64_t)TILES_TO_REPAY_PACKING * MAX_TILE_ROWS &&
           scalar->local_count == 0 && !find_dependences(space, scalar).branches_on_y;
}

static void plan_interior(workspace *space, kernel_plan *plan, ir_program *scalar, int lanes,
                          const vector_machine *machine) {
    enum { CACHE_WAYS = 8 };
    int64_t width = scalar->signature->size[0] - plan->left_margin - plan->right_margin;
    row_walks walks = {0};
    if (lanes > 1 && scalar->node_count <= NODE_BUDGET) {
        ir_program *unrolled = unroll_walks(space, scalar, will_pack(space, scalar, machine), &walks);
        plan->interior =
            walks.exist || fitting(lanes, width) < lanes ? sweep_loops(space, scalar, lanes) : NULL;
        if (plan->interior) {
            return;
        }
        scalar = fitting(lanes, width) > 1 ? unrolled : scalar;
    }
    plan->interior =
        vectorize(space, scalar, fitting(walks.collide ? min_i64(lanes, CACHE_WAYS) : lanes, width));
    if (machine->has_half_divider && plan->interior->lanes == lanes &&
        waits_for_divider(space, plan->interior)) {
        plan->interior = vectorize(space, scalar, lanes / 2);
    }
    if (plan->interior->lanes > 1 && plan->interior->node_count <= NODE_BUDGET) {
        plan->interior = mask_addends(space, plan->interior);
        plan->interior = machine->has_tables ? tabulate(space, plan->interior) : plan->interior;
    }
    plan_tile(space, plan, width, machine, walks);
}

kernel_plan plan_kernel(kernel_library *library, const ir_program *lowered, const range *numbers,
                        const vector_machine *machine) {
    workspace *space = library->space;
    const assumptions anywhere = {numbers};
    assumptions inside = anywhere;
    lowered = machine->has_tables ? share_literals(space, lowered) : lowered;
    lowered = library->unit.has_fma ? fuse_products(space, lowered) : lowered;
    int lanes = usable_lanes(lowered, machine);
    ir_program *general = apply_ranges(space, lowered, &anywhere);
    find_margins(space, general, &inside, lanes);
    kernel_plan plan = {inside.left_margin, inside.right_margin};
    int64_t margin = max_i64(plan.left_margin, plan.right_margin);
    ir_program *scalar = simplify(space, narrow_types(space, general, &anywhere));
    if (margin > 0) {
        plan.border = vectorize(space, scalar, margin > SCALAR_MARGIN ? lanes : 1);
        scalar = optimize(space, general, &inside);
    }
    plan_interior(space, &plan, inline_math(library, multiply_by_reciprocals(space, scalar)), lanes, machine);
    return plan;
}
