#include "compiler/targets/shader_plan.h"

#include "compiler/passes/passes.h"

enum {
    /* With more than this, llvmpipe takes half a minute and gigabytes to compile a shader. */
    MAX_LIBRARY_OPERATIONS = 50000,
    /* llvmpipe silently ends an invocation's loops after 65,535 trips in all. */
    SAFE_TRIPS = 60000,
    /* A group with more operations would take long to compile, and spill its registers. */
    MOST_GROUP_OPERATIONS = 2400,
    MOST_TALL_GROUP_OPERATIONS = 100, /* Of one cell. */
    /* A kernel with loops is bound by latency unless it has this many invocations. */
    PLENTY_FOR_GPU = 8192,
    PLENTY_FOR_PROCESSOR = 512
};

void check_shader_size(const c_printer *printer) {
    double size = inlined_library_size(printer);
    if (size > MAX_LIBRARY_OPERATIONS) {
        workspace_require(
            printer->space,
            fail(RIDGE_UNAVAILABLE,
                 "this kernel's Math and software doubles come to %.0f operations, and a shader can have "
                 "%d; use precision f32, or another device",
                 size, MAX_LIBRARY_OPERATIONS));
    }
}

/* ---- What a program does ---- */

static double most_trips(const ir_region *region) {
    double trips = 0;
    FOR_EACH_NODE(node, region) {
        double inner = node->op == IR_CALL ? most_trips(&node->callee->body)
                                           : most_trips(&node->regions[0]) + most_trips(&node->regions[1]);
        trips += node->op == IR_LOOP ? (ir_most_trips(node) + 1) * (inner + 1) : inner;
    }
    return trips;
}

/* What the branches depend on. */
static int divergence(const ir_region *region, const uint8_t *depends) {
    int axes = 0;
    FOR_EACH_NODE(node, region) {
        axes |= (node->op == IR_IF ? depends[node->id] : 0) | divergence(&node->regions[0], depends) |
                divergence(&node->regions[1], depends);
    }
    return axes;
}

/* Whether some load in a loop is the same for every y. */
static bool rows_share_loads(const ir_region *region, const uint8_t *depends, bool is_in_loop) {
    FOR_EACH_NODE(node, region) {
        bool is_inside = is_in_loop || node->op == IR_LOOP;
        if ((node->op == IR_LOAD && is_in_loop &&
             (depends[node->id] & (DEPENDS_ON_X | DEPENDS_ON_Y)) == DEPENDS_ON_X) ||
            rows_share_loads(&node->regions[0], depends, is_inside) ||
            rows_share_loads(&node->regions[1], depends, is_inside)) {
            return true;
        }
    }
    return false;
}

static void note_loads(shader_plan *plan, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        if (node->op == IR_LOAD || node->op == IR_LOAD_RUNS) {
            plan->is_read[node->index] = true;
            plan->is_read_in_quads[node->index] |= node->op == IR_LOAD_RUNS;
        }
        note_loads(plan, &node->regions[0]);
        note_loads(plan, &node->regions[1]);
    }
}

/* ---- The plan ---- */

/* `alone` is the printer for `cell` with no group. Returns whether the cells are jammed. */
static bool choose_group(shader_plan *plan, const ir_program *cell, const c_printer *alone,
                         group_wishes wishes) {
    const int64_t *size = cell->signature->size;
    const uint8_t *depends = find_dependences(alone->space, cell).of;
    int diverges = divergence(&cell->body, depends);
    bool can_jam = !(diverges & DEPENDS_ON_X) && cell->local_count == 0;
    double operations = ir_region_size(&alone->program->body) + inlined_library_size(alone);
    double trips = most_trips(&alone->program->body);
    bool has_loop = ir_has_loop(&cell->body);
    plan->has_uneven_loops = has_loop && diverges & (DEPENDS_ON_X | DEPENDS_ON_Y);
    double plenty = wishes.packing == PACK_FOR_GPU ? PLENTY_FOR_GPU : PLENTY_FOR_PROCESSOR;
    double most_cells = wishes.packing != PACK_ALWAYS && has_loop
                            ? (double)size[0] * (double)size[1] * (double)size[2] / plenty
                            : QUAD * QUAD;
    /* Cells that run in turn can still share the loads that no loop holds. */
    bool gains_in_turn = wishes.needs_columns || !has_loop;
    /* A fault must name its cell, and cells that follow one another add up their trips. */
    bool can_group =
        wishes.packing != PACK_NEVER && !ir_has_operation(&alone->program->body, IR_CHECK) &&
        operations * wishes.most_columns <= MOST_GROUP_OPERATIONS && size[0] >= wishes.most_columns &&
        most_cells >= wishes.most_columns &&
        (can_jam || (gains_in_turn && cell->local_count == 0 && trips * wishes.most_columns <= SAFE_TRIPS));
    plan->columns = can_group ? wishes.most_columns : 1;
    plan->rows = 1;
    if (can_group && can_jam && !(diverges & DEPENDS_ON_Y) && operations <= MOST_TALL_GROUP_OPERATIONS &&
        rows_share_loads(&cell->body, depends, false)) {
        while (2 * plan->rows <= min_i64(wishes.most_rows, size[1]) &&
               2 * plan->rows * plan->columns <= most_cells) {
            plan->rows *= 2;
        }
    }
    return can_group && can_jam;
}

shader_plan plan_shader(workspace *space, const c_dialect *dialect, const ir_program *lowered,
                        const range *numbers, group_wishes wishes, text_buffer *text) {
    const assumptions assumed = {numbers};
    const ir_program *cell = multiply_by_reciprocals(space, optimize(space, lowered, &assumed));
    c_printer alone = start_printer_optimized(space, dialect, (number_unit){0}, cell, text);
    check_shader_size(&alone);
    shader_plan plan = {alone, lowered->signature};
    bool is_jammed = choose_group(&plan, cell, &alone, wishes);
    bool unrolls =
        wishes.packing != PACK_NEVER && inlined_library_size(&alone) * QUAD * QUAD <= MOST_GROUP_OPERATIONS;
    const ir_program *group = group_cells(space, unrolls ? unroll_for_quads(space, cell) : cell, plan.columns,
                                          plan.rows, is_jammed);
    group = plan.columns > 1 ? optimize(space, group, &assumed) : group;
    group = remove_jumps(space, call_library(&plan.printer.library, group));
    plan.printer.program = load_quads(space, group, plan.columns > 1);
    plan.has_checks = ir_has_operation(&plan.printer.program->body, IR_CHECK);
    plan.may_be_cut = most_trips(&alone.program->body) * (is_jammed ? 1 : plan.columns) > SAFE_TRIPS;
    note_loads(&plan, &plan.printer.program->body);
    return plan;
}

void start_layout(const shader_plan *plan, text_buffer *layout) {
    text_print(layout, "{\"group\": [%d, %d], \"canFault\": %s, \"takesFloat\": [", plan->columns, plan->rows,
               plan->has_checks || plan->may_be_cut ? "true" : "false");
    for (int i = 0; i < plan->signature->argument_count; i++) {
        text_print(layout, "%s%s", i ? ", " : "",
                   ir_reads_double(plan->printer.program, i) ? "false" : "true");
    }
    text_print(layout, "]");
}

/* ---- Float32 ---- */

const char *shader_float_pattern(const ir_node *node) {
    static const char *const patterns[IR_OP_COUNT] = {
        [IR_ADD] = "rounded($0 + $1)",      [IR_SUBTRACT] = "rounded($0 - $1)",
        [IR_MULTIPLY] = "rounded($0 * $1)", [IR_DIVIDE] = "rounded($0 / $1)",
        [IR_MIN] = "minimum($0, $1)",       [IR_MAX] = "maximum($0, $1)",
        [IR_NEGATE] = "negate($0)",         [IR_ABS] = "abs($0)",
        [IR_FLOOR] = "floor($0)",           [IR_CEIL] = "ceil($0)",
        [IR_TRUNC] = "trunc($0)",           [IR_SQRT] = "sqrt($0)",
        [IR_TO_INT32] = "to_int32($0)",     [IR_TO_INDEX] = "to_index($0)"};
    /* A driver's compiler may forget NaN, and take a - a for 0. */
    static const char *const with_itself[IR_OP_COUNT] = {[IR_SUBTRACT] = "rounded($0 - rounded($0))",
                                                         [IR_DIVIDE] = "rounded($0 / rounded($0))",
                                                         [IR_LESS_EQUAL] = "!is_nan($0)",
                                                         [IR_EQUAL] = "!is_nan($0)",
                                                         [IR_NOT_EQUAL] = "is_nan($0)"};
    if (node->operands[0]->type != IR_F32) {
        return NULL;
    }
    if (with_itself[node->op] && node->operands[0] == node->operands[1]) {
        return with_itself[node->op];
    }
    /* It would also multiply by the rounded reciprocal of a divisor that it knows. */
    bool has_known_divisor = node->op == IR_DIVIDE && node->operands[1]->op == IR_CONSTANT;
    return has_known_divisor ? "rounded($0 / rounded($1))" : patterns[node->op];
}
