/* Choosing the margins, the vector width and the tile for a kernel.
 *
 * Bounds checks, clamps and wrap-arounds on x usually matter only near the ends of a row. Away from them
 * ranges remove all three, which also turns gathers into plain loads. So the margins are the narrowest ones
 * that let ranges decide as much as they can in the middle half of the row. */
#include "compiler/targets/plan.h"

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

/* Then vectors of half the width do as much in a cycle, at a higher clock: 7% on n-body, on Ice Lake. */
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
    int vectors = fitting(min_i64(LINE / program->lanes, copies / RUN), width == SYMBOLIC ? width : width / program->lanes);
    int rows = fitting(min_i64(LINE, copies / vectors), program->signature->size[1]);
    plan->interior = rows >= RUN ? tile(space, program, vectors, rows, true) : plan->interior;
}

/* Half of the registers go to the values that loops carry, and the rest to what one trip needs. */
static void plan_tile(workspace *space, kernel_plan *plan, int64_t width, const vector_machine *machine, bool has_walks) {
    const ir_program *program = plan->interior;
    int64_t height = program->signature->size[1];
    dependences found = find_dependences(space, program);
    loop_survey loops = {0};
    survey_loops(&program->body, found.of, false, &loops);
    if (loops.carried == 0 && program->local_count == 0 && !found.branches_on_y && transposes(program)) {
        tile_transpose(space, plan, width);
    }
    if (loops.carried == 0 || loops.has_calls || program->local_count > 0) {
        return;
    }
    int copies = (int)min_i64(machine->registers / 2 / loops.carried, NODE_BUDGET / program->node_count);
    bool stacks_rows = loops.shares_rows && !found.branches_on_y && height != 1;
    /* Under masks, a wider tile also waits longer for its slowest lane. */
    int most_vectors = stacks_rows || loops.has_masks || has_walks ? 2 : 4;
    int vectors = fitting(min_i64(copies, most_vectors), width == SYMBOLIC ? width : width / program->lanes);
    int64_t rows = stacks_rows ? max_i64(min_i64(copies / vectors, MAX_TILE_ROWS), 1) : 1;
    rows = height > 0 ? divide_up(height, divide_up(height, rows)) : rows;
    plan->interior = tile(space, program, vectors, (int)rows, has_walks && rows == 1);
    if (stacks_rows && height >= TILES_TO_REPAY_PACKING * rows) {
        plan->packing = pack(space, &plan->interior, machine->strip_bytes);
    }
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
    ir_program *rolled = inline_math(library, scalar);
    bool will_pack = machine->strip_bytes > 0 && lowered->signature->size[1] >= (int64_t)TILES_TO_REPAY_PACKING * MAX_TILE_ROWS &&
                     !find_dependences(space, rolled).branches_on_y && rolled->local_count == 0;
    scalar = lanes > 1 && rolled->node_count <= NODE_BUDGET ? unroll_walks(space, rolled, will_pack) : rolled;
    int64_t width = lowered->signature->size[0] - plan.left_margin - plan.right_margin;
    plan.interior = vectorize(space, scalar, fitting(lanes, width));
    if (machine->has_half_divider && plan.interior->lanes == lanes &&
        waits_for_divider(space, plan.interior)) {
        plan.interior = vectorize(space, scalar, lanes / 2);
    }
    if (plan.interior->lanes > 1 && plan.interior->node_count <= NODE_BUDGET) {
        plan.interior = mask_addends(space, plan.interior);
        plan.interior = machine->has_tables ? tabulate(space, plan.interior) : plan.interior;
    }
    plan_tile(space, &plan, width, machine, scalar != rolled);
    return plan;
}
