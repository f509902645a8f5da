/* Control flow, in a language without `goto`.
 *
 * A jump to a block puts the block's id in `leaving`, and breaks if a loop is in its way. Code that it would
 * then fall into is under `if (leaving == 0)`, and the block's end clears the variable. A fault leaves a
 * block that never ends. Wrapping blocks in `do {} while (false)` would be shorter, but llvmpipe counts those
 * against its cap on loops. */
#include "compiler/glsl/writer.h"

#include <limits.h>

/* llvmpipe ignores conditions that are more than 80 deep. Past the first depth, only loops go on nesting; the
 * second leaves room for the branches inside functions. */
enum { FLATTENING_DEPTH = 16, MAX_BRANCH_DEPTH = 64 };

enum { NOWHERE = INT_MAX, OUTERMOST = 0 };

/* The level of the outermost block that a piece of code may be left for, by each of the two ways. */
typedef struct {
    int by_falling, by_breaking;
} exits;

typedef struct {
    shader_writer *shader;
    int *levels;   /* By id, of constructs: how many are around it, and one more. */
    int *falls_to; /* By id, of constructs: `by_falling` of what is inside. */
    bool *is_declared;
    int branch_depth;
} flow;

static exits either(exits a, exits b) {
    return (exits){(int)min_i64(a.by_falling, b.by_falling), (int)min_i64(a.by_breaking, b.by_breaking)};
}

static exits survey_region(flow *self, const ir_region *region, int level, int loop_level);

static exits survey_node(flow *self, const ir_node *node, int level, int loop_level) {
    exits found = {NOWHERE, NOWHERE};
    if (node->op == IR_JUMP && node->target->op == IR_BLOCK) {
        int target = self->levels[node->target->id];
        return target < loop_level ? (exits){NOWHERE, target} : (exits){target, NOWHERE};
    }
    self->levels[node->id] = level;
    for (int i = 0; i < ir_region_count(node); i++) {
        found = either(found, survey_region(self, &node->regions[i], level + 1,
                                            node->op == IR_LOOP ? level : loop_level));
    }
    self->falls_to[node->id] = found.by_falling < level ? found.by_falling : NOWHERE;
    if (node->op == IR_LOOP) {
        return (exits){node->limit ? OUTERMOST : (int)min_i64(self->falls_to[node->id], found.by_breaking),
                       NOWHERE};
    }
    return (exits){self->falls_to[node->id], found.by_breaking};
}

static exits survey_region(flow *self, const ir_region *region, int level, int loop_level) {
    exits found = {NOWHERE, NOWHERE};
    FOR_EACH_NODE(node, region) {
        found = either(found, survey_node(self, node, level, loop_level));
    }
    return found;
}

static bool needs_guard_after(const flow *self, const ir_node *node) {
    return node->next && (node->op == IR_LOOP || self->falls_to[node->id] != NOWHERE);
}

static void open_branch(flow *self, const char *header, int position) {
    if (++self->branch_depth > MAX_BRANCH_DEPTH) {
        refuse(self->shader->space, position,
               "this is nested too deeply for a shader, where the limit is %d loops",
               (MAX_BRANCH_DEPTH - FLATTENING_DEPTH) / 2 - 1);
    }
    LINE(self->shader, "%s {", header);
    self->shader->indent++;
}

static void close_branch(flow *self) {
    self->branch_depth--;
    self->shader->indent--;
    LINE(self->shader, "}");
}

static void declare(flow *self, const ir_node *value) {
    if (!self->is_declared[value->id]) {
        LINE(self->shader, "%s v%d;", glsl_type(value->type), value->id);
    }
    self->is_declared[value->id] = true;
}

static void declare_phis(flow *self, const ir_node *construct) {
    for (int i = 0; i < construct->phi_count; i++) {
        declare(self, construct->phis[i]);
    }
}

static void declare_values(flow *self, const ir_node *node) {
    declare_phis(self, node);
    if (node->type != IR_VOID) {
        declare(self, node);
    }
}

static void write_value(flow *self, const ir_node *node) {
    const char *type = self->is_declared[node->id] ? "" : glsl_type(node->type);
    LINE(self->shader, "%s%sv%d = %s;", type, *type ? " " : "", node->id,
         glsl_expression(self->shader, node));
}

static void write_store(shader_writer *shader, const ir_node *store) {
    int place = shader->layout.result_starts[store->index];
    for (int i = 2; i < store->operand_count; i++) {
        ir_type type = store->operands[i]->type;
        const char *value = glsl_operand(shader, store, i);
        for (int half = 0; half <= is_emulated(type); half++, place++) {
            const char *bits = is_emulated(type) ? TEXT(shader, "%s.%c", value, "xy"[half])
                                                 : TEXT(shader, "%s(%s)",
                                                        type == IR_F32 ? "floatBitsToUint" : "uint", value);
            LINE(shader, "texels[%d].%c = %s;", place / 4, "xyzw"[place % 4], bits);
        }
    }
}

static const char *record_fault(shader_writer *shader, const ir_node *node, fault_kind kind) {
    shader->layout.can_fault = true;
    return TEXT(shader, "fault = fault == 0u ? %uu : fault;",
                (unsigned)(node->position * FAULT_CODES) + kind);
}

static void write_repeat(shader_writer *shader, const ir_node *jump) {
    const ir_node *loop = jump->target;
    if (loop->limit) {
        LINE(shader, "if (trips%d++ == %" PRId64 "u) { %s leaving = -1; break; }", loop->id,
             min_i64(loop->limit, UINT32_MAX), record_fault(shader, loop, FAULT_ENDLESS));
    }
    /* The phis may take each other's values. */
    for (int i = 0; i < loop->phi_count; i++) {
        LINE(shader, "%s next%d = %s;", glsl_type(loop->phis[i]->type), loop->phis[i]->id,
             glsl_operand(shader, jump, i));
    }
    for (int i = 0; i < loop->phi_count; i++) {
        LINE(shader, "v%d = next%d;", loop->phis[i]->id, loop->phis[i]->id);
    }
}

static void write_exit(const flow *self, const ir_node *jump, int loop_level) {
    const ir_node *target = jump->target;
    for (int i = 0; i < target->phi_count; i++) {
        LINE(self->shader, "v%d = %s;", target->phis[i]->id, glsl_operand(self->shader, jump, i));
    }
    if (target->op == IR_BLOCK && jump != target->regions[0].last) {
        LINE(self->shader, "leaving = %d;%s", target->id + 1,
             self->levels[target->id] < loop_level ? " break;" : "");
    }
}

static void write_region(flow *self, const ir_region *region, int loop_level);

static bool does_nothing(const ir_node *branch, int arm) {
    const ir_node *first = branch->regions[arm].first;
    return first->op == IR_JUMP && first->target == branch && branch->phi_count == 0;
}

static void write_if(flow *self, const ir_node *node, int loop_level) {
    shader_writer *shader = self->shader;
    bool is_negated = does_nothing(node, 0);
    open_branch(self, TEXT(shader, "if (%s%s)", is_negated ? "!" : "", glsl_operand(shader, node, 0)),
                NO_POSITION);
    write_region(self, &node->regions[is_negated], loop_level);
    if (!does_nothing(node, !is_negated)) {
        text_print(shader->text, "%*s} else {\n", 4 * (shader->indent - 1), "");
        write_region(self, &node->regions[1], loop_level);
    }
    close_branch(self);
}

static void write_loop(flow *self, const ir_node *node) {
    shader_writer *shader = self->shader;
    shader->has_loops = true;
    for (int i = 0; i < node->phi_count; i++) {
        LINE(shader, "v%d = %s;", node->phis[i]->id, glsl_operand(shader, node, i));
    }
    open_branch(self, node->limit ? TEXT(shader, "for (uint trips%d = 0u;;)", node->id) : "for (;;)",
                node->position);
    write_region(self, &node->regions[0], self->levels[node->id]);
    if (self->falls_to[node->id] != NOWHERE) {
        LINE(shader, "if (leaving != 0) break;");
    }
    close_branch(self);
}

static void write_block(flow *self, const ir_node *node, int loop_level) {
    LINE(self->shader, "{");
    write_region(self, &node->regions[0], loop_level);
    if (self->falls_to[node->id] == NOWHERE) {
        LINE(self->shader, "} leaving = 0;");
    } else {
        LINE(self->shader, "} leaving = leaving == %d ? 0 : leaving;", node->id + 1);
    }
}

static void write_node(flow *self, const ir_node *node, int loop_level);

/* Puts each statement of an IF or a BLOCK under a guard of its own. The first arm is skipped by leaving it.
 */
static void write_flat(flow *self, const ir_node *construct, int loop_level) {
    shader_writer *shader = self->shader;
    int for_second_arm = -2 - construct->id;
    for (int arm = 0; arm < ir_region_count(construct); arm++) {
        if (construct->op == IR_IF && arm == 0) {
            LINE(shader, "leaving = leaving == 0 && !%s ? %d : leaving;", glsl_operand(shader, construct, 0),
                 for_second_arm);
        }
        FOR_EACH_NODE(node, &construct->regions[arm]) {
            declare_values(self, node);
            if (node->op == IR_IF || node->op == IR_BLOCK) {
                write_flat(self, node, loop_level);
                continue;
            }
            open_branch(self, "if (leaving == 0)", NO_POSITION);
            write_node(self, node, loop_level);
            if (node->op == IR_JUMP && node->target->op == IR_IF) {
                LINE(shader, "leaving = %d;", construct->id + 1);
            }
            close_branch(self);
        }
        LINE(shader, "leaving = leaving == %d ? 0 : leaving;",
             arm + 1 < ir_region_count(construct) ? for_second_arm : construct->id + 1);
    }
}

static void write_node(flow *self, const ir_node *node, int loop_level) {
    shader_writer *shader = self->shader;
    declare_phis(self, node);
    switch (node->op) {
    case IR_LOCAL_STORE:
        LINE(shader, "if (%s) local%d[%s] = %s;", glsl_operand(shader, node, 0), node->index,
             glsl_operand(shader, node, 1), glsl_operand(shader, node, 2));
        break;
    case IR_STORE:
        write_store(shader, node);
        break;
    case IR_CHECK:
        LINE(shader, "if (%s) %s", glsl_operand(shader, node, 0), record_fault(shader, node, FAULT_OUTSIDE));
        break;
    case IR_IF:
        (self->branch_depth < FLATTENING_DEPTH ? write_if : write_flat)(self, node, loop_level);
        break;
    case IR_LOOP:
        write_loop(self, node);
        break;
    case IR_BLOCK:
        (self->branch_depth < FLATTENING_DEPTH ? write_block : write_flat)(self, node, loop_level);
        break;
    case IR_JUMP:
        node->target->op == IR_LOOP ? write_repeat(shader, node) : write_exit(self, node, loop_level);
        break;
    default:
        write_value(self, node);
    }
}

/* Guards follow one another rather than nest, so with several the values are declared outside them. */
static void write_region(flow *self, const ir_region *region, int loop_level) {
    int guards = 0;
    FOR_EACH_NODE(node, region) {
        guards += needs_guard_after(self, node);
    }
    for (const ir_node *node = region->first; node && guards > 1; node = node->next) {
        declare_values(self, node);
    }
    bool is_guarded = false;
    FOR_EACH_NODE(node, region) {
        write_node(self, node, loop_level);
        if (is_guarded && (!node->next || needs_guard_after(self, node))) {
            close_branch(self);
        }
        if (needs_guard_after(self, node)) {
            open_branch(self, "if (leaving == 0)", NO_POSITION);
            is_guarded = true;
        }
    }
}

void write_cell_body(shader_writer *shader) {
    const ir_program *program = shader->program;
    flow self = {shader, NEW(shader->space, int, program->node_count),
                 NEW(shader->space, int, program->node_count), NEW(shader->space, bool, program->node_count)};
    survey_region(&self, &program->body, OUTERMOST + 1, OUTERMOST);
    for (int i = 0; i < program->local_count; i++) {
        LINE(shader, "%s local%d[%d];", glsl_type(program->locals[i].type), i,
             (int)max_i64(program->locals[i].length, 1));
    }
    LINE(shader, "int leaving = 0;");
    write_region(&self, &program->body, OUTERMOST);
}
