/* A whole number can be an I32 if its range fits, it is never NaN, and it is never a -0 that anything could
 * tell from 0. The last needs a look forward: (x - 1) * (y - 1) can be -0, but not to an index. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

#include <math.h>

/* How many additions and products a conversion to I32 is pushed up through. */
enum { LOW_BITS_DEPTH = 6 };

typedef struct {
    ir_rewriter base;
    const node_ranges *ranges;
    bool *shows_sign; /* It may be -0, and the result would differ if it were 0. */
    const ir_node **pending;
    int pending_count;
} narrower;

static void show_sign(narrower *self, const ir_node *node) {
    if (self->ranges[node->id].range.negative_zero && !self->shows_sign[node->id]) {
        self->shows_sign[node->id] = true;
        self->pending[self->pending_count++] = node;
    }
}

static void find_sign_users(narrower *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        bool shows_all = node->op == IR_MATH || node->op == IR_TO_BITS || node->op == IR_HIGH_WORD ||
                         ir_role_of(node) == IR_ROLE_EFFECT;
        for (int i = 0; i < node->operand_count; i++) {
            if (shows_all || (node->op == IR_DIVIDE && i == 1)) {
                show_sign(self, node->operands[i]);
            }
        }
        for (int i = 0; i < ir_region_count(node); i++) {
            find_sign_users(self, &node->regions[i]);
        }
    }
}

static void find_shown_signs(narrower *self, workspace *space, const ir_program *program) {
    ir_node **jumps = ir_list_jumps(space, program);
    find_sign_users(self, &program->body);
    while (self->pending_count > 0) {
        const ir_node *node = self->pending[--self->pending_count];
        for (int i = 0; i < node->operand_count; i++) {
            show_sign(self, node->operands[i]);
        }
        if (node->op == IR_PHI) {
            FOR_EACH_JUMP(jump, jumps, node->target) {
                show_sign(self, jump->operands[node->index]);
            }
            show_sign(self, node->target->op == IR_LOOP ? node->target->operands[node->index] : node);
        }
    }
}

static ir_type narrowed_type(ir_rewriter *base, const ir_node *old) {
    const narrower *self = (narrower *)base;
    bool fits = range_within(self->ranges[old->id].range, INT32_MIN, INT32_MAX);
    return old->type == IR_WHOLE && fits && !self->shows_sign[old->id] ? IR_I32 : old->type;
}

static ir_node *mapped_as(narrower *self, const ir_node *old, ir_type type) {
    return ir_convert(&self->base.ir, ir_mapped(&self->base, old), type);
}

/* The same operation in another type, which must hold its operands. */
static ir_node *redo_as(narrower *self, const ir_node *old, ir_type type) {
    const range *ranges = self->ranges[old->id].operands;
    ir_node model = {old->op, ir_operation_of(old->op)->gives == IR_AS_OPERANDS ? type : old->type, 1};
    model.nonnegative =
        type == IR_I32 && (old->op == IR_DIVIDE || old->op == IR_REMAINDER) && ranges[0].low >= 0;
    ir_node *operands[3];
    for (int i = 0; i < old->operand_count; i++) {
        operands[i] = mapped_as(self, old->operands[i], old->op == IR_SELECT && i == 0 ? IR_BOOL : type);
    }
    return ir_add(&self->base.ir, &model, operands, old->operand_count);
}

static bool has_integer_operands(narrower *self, const ir_node *old) {
    for (int i = 0; i < old->operand_count; i++) {
        if (ir_mapped(&self->base, old->operands[i])->type != IR_I32) {
            return false;
        }
    }
    return true;
}

/* Whether a double was converted from a whole number, or is a whole constant. */
static bool has_whole_origin(const ir_node *old) {
    return old->op == IR_CONSTANT ? old->number == trunc(old->number)
                                  : old->op == IR_CONVERT && !ir_is_fraction(old->operands[0]->type);
}

static bool is_whole_within(const narrower *self, const ir_node *user, int operand, double limit) {
    return has_whole_origin(user->operands[operand]) &&
           range_within(self->ranges[user->id].operands[operand], -limit, limit);
}

/* Whether the operands are doubles that float32 holds exactly. */
static bool operands_fit_floats(narrower *self, const ir_node *old) {
    int first = old->op == IR_SELECT;
    bool fit = ir_is_double(old->operands[first]->type);
    for (int i = first; fit && i < old->operand_count; i++) {
        const ir_node *mapped = ir_mapped(&self->base, old->operands[i]);
        fit = (mapped->op == IR_CONVERT && mapped->operands[0]->type == IR_F32) ||
              (mapped->op == IR_CONSTANT &&
               (isnan(mapped->number) || (float)mapped->number == mapped->number)) ||
              (first == 0 && old->operands[i]->type == IR_F64 && is_whole_within(self, old, i, 0x1p24));
    }
    return fit;
}

/* Whether the operation's result on float32 operands is the same in doubles. */
static bool is_exact_in_floats(const ir_node *node) {
    static const bool exact[IR_OP_COUNT] = {
        [IR_REMAINDER] = true, [IR_MIN] = true,      [IR_MAX] = true,     [IR_NEGATE] = true,
        [IR_ABS] = true,       [IR_FLOOR] = true,    [IR_CEIL] = true,    [IR_TRUNC] = true,
        [IR_SELECT] = true,    [IR_TO_INT32] = true, [IR_TO_INDEX] = true};
    return exact[node->op] || ir_is_comparison(node);
}

/* Whether the two results agree once the double is rounded to float32. A double has enough bits for these. */
static bool rounds_as_in_floats(const ir_node *node) {
    return ir_is_ring_operation(node->op) || node->op == IR_DIVIDE || node->op == IR_SQRT;
}

/* The quotient that `rounded` rounds towards zero, if I32 division gives that; or NULL. */
static const ir_node *integer_quotient(const narrower *self, const ir_node *rounded) {
    const ir_node *quotient =
        rounded->op == IR_FLOOR || rounded->op == IR_TRUNC ? rounded->operands[0] : rounded;
    if (quotient == rounded || quotient->op != IR_DIVIDE || !is_whole_within(self, quotient, 0, INT32_MAX) ||
        !is_whole_within(self, quotient, 1, INT32_MAX)) {
        return NULL;
    }
    const range *operands = self->ranges[quotient->id].operands;
    return operands[1].low > 0 && (rounded->op == IR_TRUNC || operands[0].low >= 0) ? quotient : NULL;
}

static ir_node *as_integer(narrower *self, const ir_node *old) {
    const range *operands = self->ranges[old->id].operands;
    if (old->op == IR_CONVERT) {
        const ir_node *quotient = integer_quotient(self, old->operands[0]);
        return quotient ? redo_as(self, quotient, IR_I32) : mapped_as(self, old->operands[0], IR_I32);
    }
    if (old->op == IR_UNSIGNED) {
        return ir_mapped(&self->base, old->operands[0]);
    }
    bool is_arithmetic = ir_type_is_among(IR_I32, ir_operation_of(old->op)->takes) &&
                         (old->op != IR_REMAINDER || operands[1].low > 0);
    if (old->op == IR_SELECT || (is_arithmetic && has_integer_operands(self, old))) {
        return redo_as(self, old, IR_I32);
    }
    return ir_convert(&self->base.ir, ir_copy(&self->base, old), IR_I32);
}

/* ToInt32 of an exact sum or product is the wrapping sum or product of its operands' ToInt32. */
static ir_node *low_bits(narrower *self, const ir_node *old, int depth) {
    ir_builder *ir = &self->base.ir;
    ir_node *mapped = ir_mapped(&self->base, old);
    range values = self->ranges[old->id].range;
    if (mapped->type == IR_I32 || range_within(values, INT32_MIN, INT32_MAX)) {
        return ir_convert(ir, mapped, IR_I32);
    }
    if (depth > 0 && old->type == IR_WHOLE && old->op == IR_NEGATE) {
        return ir_wrapping(ir, IR_SUBTRACT, ir_integer(ir, 0), low_bits(self, old->operands[0], depth - 1));
    }
    if (depth > 0 && old->type == IR_WHOLE && ir_is_ring_operation(old->op) && range_is_exact(values) &&
        range_is_exact(self->ranges[old->id].operands[0]) &&
        range_is_exact(self->ranges[old->id].operands[1])) {
        ir_node *left = low_bits(self, old->operands[0], depth - 1);
        return ir_wrapping(ir, old->op, left, low_bits(self, old->operands[1], depth - 1));
    }
    return ir_unary(ir, IR_TO_INT32, mapped);
}

static ir_node *narrow(ir_rewriter *base, const ir_node *old) {
    narrower *self = (narrower *)base;
    if (narrowed_type(base, old) != old->type) {
        return as_integer(self, old);
    }
    if (old->op == IR_TO_INT32 && !operands_fit_floats(self, old)) {
        return low_bits(self, old->operands[0], LOW_BITS_DEPTH);
    }
    if (old->op == IR_TO_INDEX && range_within(self->ranges[old->id].operands[0], INT32_MIN, INT32_MAX)) {
        return mapped_as(self, old->operands[0], IR_I32);
    }
    if (ir_is_comparison(old) && has_integer_operands(self, old)) {
        return redo_as(self, old, IR_I32);
    }
    if (is_exact_in_floats(old) && operands_fit_floats(self, old)) {
        return ir_convert(&base->ir, redo_as(self, old, IR_F32), old->type);
    }
    if (old->op == IR_CONVERT && old->type == IR_F32 && rounds_as_in_floats(old->operands[0]) &&
        operands_fit_floats(self, old->operands[0])) {
        return redo_as(self, old->operands[0], IR_F32);
    }
    return ir_copy(base, old);
}

ir_program *narrow_types(workspace *space, const ir_program *program, const assumptions *assumed) {
    narrower self = {{narrow, narrowed_type},
                     find_ranges(space, program, assumed),
                     NEW(space, bool, program->node_count),
                     NEW(space, const ir_node *, program->node_count)};
    find_shown_signs(&self, space, program);
    return ir_rewrite(space, program, &self.base);
}
