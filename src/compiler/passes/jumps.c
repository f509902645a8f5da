/* Control flow for languages without `goto`.
 *
 * A jump to a block puts the block's code in the variable `leaving`, and breaks if a loop is in its way. Code
 * that it would then fall into is put under a guard, `if (leaving == 0)`, and the block's end clears the
 * variable. In the usual loop nothing reads the variable, and it dies.
 *
 * Drivers limit nesting, so guards follow one another rather than nest, and deep IFs become guards too.
 * Wrapping blocks in `do {} while (false)` would be shorter, but llvmpipe counts those against its cap on
 * loops. */
#include "compiler/passes/passes.h"

#include "compiler/ir/builder.h"

#include <limits.h>

enum { FLATTENING_DEPTH = 16, NOWHERE = INT_MAX, LEAVING_THE_PROGRAM = -1 };

/* A region of the new program: its body, a loop's, or an arm of an IF that stays one. Levels count the old
 * constructs from the outside, and the program itself is level 0. */
typedef struct {
    int pending; /* The outermost level that may be being left here, or NOWHERE. */
    bool is_guarded;
    const ir_node **guarded; /* The values made under the open guard. */
    int guarded_count;
} sequence;

typedef struct {
    int level;
    ir_scope *exit;
    int pending; /* As above, once the loop has ended. */
} open_loop;

typedef struct {
    int level;
    ir_variable first_phi;
    bool is_flat;
} construct;

typedef struct {
    ir_builder ir;
    ir_node **map;
    construct *constructs;
    int *last_uses; /* By id, in the order that `clock` counts. */
    int clock, level, depth;
    ir_variable leaving;
    sequence *here;
    open_loop *loop;
} untangler;

static void find_last_uses(untangler *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        self->clock++;
        for (int i = 0; i < node->operand_count; i++) {
            self->last_uses[node->operands[i]->id] = self->clock;
        }
        find_last_uses(self, &node->regions[0]);
        find_last_uses(self, &node->regions[1]);
    }
}

static ir_node *mapped(untangler *self, const ir_node *old) {
    return ir_is_leaf(old) ? ir_add(&self->ir, old, NULL, 0) : self->map[old->id];
}

/* ---- Guards ---- */

static ir_node *is_leaving_with(untangler *self, int code) {
    return ir_binary(&self->ir, IR_EQUAL, ir_get(&self->ir, self->leaving), ir_integer(&self->ir, code));
}

static void set_leaving(untangler *self, int code) {
    ir_set(&self->ir, self->leaving, ir_integer(&self->ir, code));
}

static void open_guard(untangler *self) {
    if (self->here->pending != NOWHERE && !self->here->is_guarded) {
        ir_begin_if(&self->ir, is_leaving_with(self, 0));
        *self->here = (sequence){self->here->pending, true};
        self->depth++;
    }
}

static void define(untangler *self, const ir_node *old, ir_node *value) {
    self->map[old->id] = value;
    if (self->here->is_guarded) {
        APPEND(self->ir.space, self->here->guarded, self->here->guarded_count, old);
    }
}

/* Values that are still needed come out of the guard as variables. */
static void close_guard(untangler *self) {
    ir_builder *ir = &self->ir;
    sequence *here = self->here;
    if (!here->is_guarded) {
        return;
    }
    ir_variable first = ir->variable_count;
    int count = 0;
    for (int i = 0; i < here->guarded_count; i++) {
        if (self->last_uses[here->guarded[i]->id] > self->clock) {
            ir_new_variable(ir, self->map[here->guarded[i]->id]);
            here->guarded[count++] = here->guarded[i];
        }
    }
    ir_keep_variables(ir);
    ir_end(ir);
    for (int i = 0; i < count; i++) {
        self->map[here->guarded[i]->id] = ir_get(ir, first + i);
    }
    ir->variable_count = first;
    here->is_guarded = false;
    self->depth--;
}

/* From here on, the construct at `level` may be being left. */
static void may_be_leaving(untangler *self, int level) {
    if (level != NOWHERE) {
        close_guard(self);
        self->here->pending = (int)min_i64(self->here->pending, level);
    }
}

static void break_loop(untangler *self, int level) {
    self->loop->pending = (int)min_i64(self->loop->pending, level);
    ir_jump(&self->ir, self->loop->exit);
}

/* The end of a block, or of a flat arm: whatever was leaving with `code` has arrived. */
static void arrive(untangler *self, int code, bool was_outermost) {
    ir_builder *ir = &self->ir;
    close_guard(self);
    ir_node *zero = ir_integer(ir, 0);
    ir_set(ir, self->leaving,
           was_outermost ? zero
                         : ir_select(ir, is_leaving_with(self, code), zero, ir_get(ir, self->leaving)));
    self->here->pending = was_outermost ? NOWHERE : self->here->pending;
}

/* ---- Constructs ---- */

static void write_region(untangler *self, const ir_region *region, const ir_node *owner);

static int code_of(const ir_node *target) {
    return target->id + 1;
}

static void set_phis(untangler *self, const ir_node *target, const ir_node *source) {
    for (int i = 0; i < target->phi_count; i++) {
        ir_set(&self->ir, self->constructs[target->id].first_phi + i, mapped(self, source->operands[i]));
    }
}

static void read_phis(untangler *self, const ir_node *old) {
    for (int i = 0; i < old->phi_count; i++) {
        define(self, old->phis[i], ir_get(&self->ir, self->constructs[old->id].first_phi + i));
    }
}

/* The count of trips is two words, in the variables after the loop's phis. */
static void enforce_limit(untangler *self, const ir_node *loop) {
    ir_builder *ir = &self->ir;
    ir_variable count = self->constructs[loop->id].first_phi + loop->phi_count;
    ir_node *is_endless = ir_binary(ir, IR_EQUAL, ir_get(ir, count), ir_integer(ir, loop->limit));
    ir_set(ir, count, ir_wrapping(ir, IR_ADD, ir_get(ir, count), ir_integer(ir, 1)));
    if (loop->limit > UINT32_MAX) {
        ir_node *high = ir_get(ir, count + 1);
        is_endless = ir_binary(ir, IR_AND, is_endless,
                               ir_binary(ir, IR_EQUAL, high, ir_integer(ir, loop->limit >> 32)));
        ir_node *carry = ir_binary(ir, IR_EQUAL, ir_get(ir, count), ir_integer(ir, 0));
        ir_set(ir, count + 1, ir_wrapping(ir, IR_ADD, high, ir_convert(ir, carry, IR_I32)));
    }
    ir_begin_if(ir, is_endless);
    ir_node *operands[] = {ir_boolean(ir, true), ir_integer(ir, 0), ir_integer(ir, 0)};
    ir_add(ir, &(ir_node){IR_CHECK, IR_VOID, 1, .index = FAULT_ENDLESS, .position = loop->position}, operands,
           3);
    set_leaving(self, LEAVING_THE_PROGRAM);
    break_loop(self, 0);
    ir_end(ir);
}

static void write_jump(untangler *self, const ir_node *jump, const ir_node *owner) {
    const ir_node *target = jump->target;
    const construct *state = &self->constructs[target->id];
    set_phis(self, target, jump);
    if (target->limit) {
        enforce_limit(self, target);
    }
    if (target == owner && !(target->op == IR_IF && state->is_flat)) {
        return;
    }
    set_leaving(self, code_of(target));
    if (self->loop && state->level < self->loop->level) {
        break_loop(self, state->level);
        close_guard(self);
    } else {
        may_be_leaving(self, state->level);
    }
}

/* Returns its `pending`. */
static int write_nested(untangler *self, const ir_node *owner, int region) {
    sequence inner = {NOWHERE};
    sequence *outer = self->here;
    self->here = &inner;
    self->depth++;
    if (owner->op == IR_LOOP) {
        read_phis(self, owner);
    }
    write_region(self, &owner->regions[region], owner);
    close_guard(self);
    self->depth--;
    self->here = outer;
    return inner.pending;
}

static int write_if(untangler *self, const ir_node *old) {
    ir_begin_if(&self->ir, mapped(self, old->operands[0]));
    int pending = write_nested(self, old, 0);
    ir_else(&self->ir);
    pending = (int)min_i64(pending, write_nested(self, old, 1));
    ir_end(&self->ir);
    return pending;
}

static int write_loop(untangler *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    set_phis(self, old, old);
    ir_new_variable(ir, ir_integer(ir, 0));
    ir_new_variable(ir, ir_integer(ir, 0));
    set_leaving(self, 0);
    open_loop inner = {self->level, ir_begin_block(ir), NOWHERE};
    open_loop *outer = self->loop;
    self->loop = &inner;
    ir_begin_loop(ir, &(ir_node){.position = old->position, .trips = old->trips});
    set_leaving(self, 0);
    int pending = write_nested(self, old, 0);
    if (pending != NOWHERE) {
        ir_begin_if(ir, ir_unary(ir, IR_NOT, is_leaving_with(self, 0)));
        break_loop(self, pending);
        ir_end(ir);
    }
    ir_end(ir);
    ir_end(ir);
    self->loop = outer;
    return inner.pending;
}

/* The first arm of an IF is skipped by leaving it. */
static void write_flat(untangler *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    if (old->op == IR_IF) {
        int for_second_arm = LEAVING_THE_PROGRAM - code_of(old);
        ir_set(
            ir, self->leaving,
            ir_select(ir, mapped(self, old->operands[0]), ir_integer(ir, 0), ir_integer(ir, for_second_arm)));
        may_be_leaving(self, self->level);
        write_region(self, &old->regions[0], old);
        arrive(self, for_second_arm, false);
    }
    write_region(self, &old->regions[old->op == IR_IF], old);
    arrive(self, code_of(old), self->here->pending >= self->level);
}

static void write_construct(untangler *self, const ir_node *old) {
    ir_builder *ir = &self->ir;
    construct *state = &self->constructs[old->id];
    *state = (construct){++self->level, ir->variable_count,
                         old->op == IR_BLOCK || (old->op == IR_IF && self->depth >= FLATTENING_DEPTH)};
    for (int i = 0; i < old->phi_count; i++) {
        ir_new_variable(ir, ir_undefined(ir, old->phis[i]->type, 1));
    }
    int pending = NOWHERE;
    if (state->is_flat) {
        write_flat(self, old);
    } else {
        pending = old->op == IR_IF ? write_if(self, old) : write_loop(self, old);
    }
    read_phis(self, old);
    ir->variable_count = state->first_phi;
    self->level--;
    may_be_leaving(self, pending);
}

static void write_region(untangler *self, const ir_region *region, const ir_node *owner) {
    FOR_EACH_NODE(old, region) {
        open_guard(self);
        self->clock++;
        if (old->op == IR_JUMP) {
            write_jump(self, old, owner);
        } else if (ir_region_count(old) > 0) {
            write_construct(self, old);
        } else {
            ir_node **operands = NEW(self->ir.space, ir_node *, old->operand_count);
            for (int i = 0; i < old->operand_count; i++) {
                operands[i] = mapped(self, old->operands[i]);
            }
            define(self, old, ir_add(&self->ir, old, operands, old->operand_count));
        }
    }
}

ir_program *remove_jumps(workspace *space, const ir_program *program) {
    sequence body = {NOWHERE};
    untangler self = {.map = NEW(space, ir_node *, program->node_count),
                      .constructs = NEW(space, construct, program->node_count),
                      .last_uses = NEW(space, int, program->node_count),
                      .here = &body};
    find_last_uses(&self, &program->body);
    self.clock = 0;
    ir_start(&self.ir, space, program, true);
    self.leaving = ir_new_variable(&self.ir, ir_integer(&self.ir, 0));
    write_region(&self, &program->body, NULL);
    close_guard(&self);
    return ir_finish(&self.ir);
}
