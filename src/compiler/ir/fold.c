/* Constant folding, and the identities that hold for every value, NaN and -0 included. */
#include "compiler/ir/builder.h"

#include <float.h>
#include <math.h>
#include <stdlib.h>

static ir_node *fold_constants(ir_builder *self, const ir_node *node) {
    double operands[3] = {0};
    for (int i = 0; i < node->operand_count; i++) {
        if (node->operands[i]->op != IR_CONSTANT) {
            return NULL;
        }
        operands[i] = node->operands[i]->number;
    }
    return ir_constant(self, node->type, node->lanes,
                       ir_evaluate(node, operands[0], operands[1], operands[2]));
}

static ir_node *other_than(const ir_node *node, double identity) {
    if (ir_is_constant(node->operands[1], identity)) {
        return node->operands[0];
    }
    return ir_is_constant(node->operands[0], identity) ? node->operands[1] : NULL;
}

/* 3 < a implies 2 < a, so the masks of an unrolled loop need not be chained. */
bool ir_implies(const ir_node *test, const ir_node *other) {
    if (test->op == IR_AND) {
        return test->operands[0] == other || test->operands[1] == other;
    }
    if (test->op != other->op || (test->op != IR_LESS && test->op != IR_LESS_EQUAL)) {
        return false;
    }
    bool is_tighter = true;
    for (int i = 0; i < 2; i++) {
        const ir_node *own = test->operands[i];
        const ir_node *its = other->operands[i];
        is_tighter &= own == its || (own->op == IR_CONSTANT && its->op == IR_CONSTANT &&
                                     (i == 0 ? own->number >= its->number : own->number <= its->number));
    }
    return is_tighter;
}

static ir_node *fold_logic(ir_builder *self, const ir_node *node) {
    double all = node->type == IR_BOOL ? 1 : -1;
    double absorbing = node->op == IR_AND ? 0 : all;
    if (ir_is_constant(node->operands[0], absorbing) || ir_is_constant(node->operands[1], absorbing)) {
        return ir_constant(self, node->type, node->lanes, absorbing);
    }
    if (node->op == IR_AND && ir_implies(node->operands[1], node->operands[0])) {
        return node->operands[1];
    }
    return node->operands[0] == node->operands[1] ? node->operands[0] : other_than(node, all - absorbing);
}

static ir_node *fold_select(ir_builder *self, ir_node *condition, ir_node *a, ir_node *b) {
    if (condition->op == IR_CONSTANT) {
        return condition->number != 0 ? a : b;
    }
    if (a == b || a->op == IR_UNDEFINED || b->op == IR_UNDEFINED) {
        return a->op == IR_UNDEFINED ? b : a;
    }
    if (a->type == IR_BOOL && ir_is_constant(b, 0)) {
        return ir_binary(self, IR_AND, condition, a);
    }
    return condition->op == IR_NOT ? ir_select(self, condition->operands[0], b, a) : NULL;
}

/* A conversion that lost nothing can be skipped by the next. */
static ir_node *fold_conversion(ir_builder *self, const ir_node *node, const ir_node *from) {
    if (from->op == IR_UNSIGNED && node->op == IR_TO_INT32) {
        return from->operands[0];
    }
    if (from->op == IR_SELECT && node->op == IR_CONVERT && from->operands[1]->op == IR_CONSTANT &&
        from->operands[2]->op == IR_CONSTANT) {
        ir_node *if_true = ir_convert(self, from->operands[1], node->type);
        return ir_select(self, from->operands[0], if_true, ir_convert(self, from->operands[2], node->type));
    }
    if (from->op != IR_CONVERT) {
        return NULL;
    }
    ir_node *original = from->operands[0];
    bool was_exact = original->type == IR_BOOL || from->type == IR_F64 ||
                     (!ir_is_double(original->type) && from->type == IR_WHOLE);
    bool is_plain = node->op == IR_CONVERT || !ir_is_float(original->type);
    return was_exact && is_plain ? ir_convert(self, original, node->type) : NULL;
}

/* A power of two has an exact reciprocal. Doubles are left alone: narrowing looks for their quotients. */
static ir_node *fold_division(ir_builder *self, const ir_node *node, const ir_node *divisor) {
    int exponent = 0;
    if (node->type != IR_F32 || divisor->op != IR_CONSTANT ||
        fabs(frexp(divisor->number, &exponent)) != 0.5 || abs(exponent) > FLT_MAX_EXP / 2) {
        return NULL;
    }
    return ir_binary(self, IR_MULTIPLY, node->operands[0],
                     ir_constant(self, IR_F32, node->lanes, 1 / divisor->number));
}

/* a + 1 < 5 is a < 4, which spares an unrolled loop the updates of its counter. */
static ir_node *fold_comparison(ir_builder *self, const ir_node *node) {
    for (int i = 0; i < 2; i++) {
        const ir_node *sum = node->operands[i];
        double bound = node->operands[1 - i]->number - ir_constant_added(sum);
        if (node->operands[1 - i]->op == IR_CONSTANT && ir_constant_added(sum) != 0 &&
            fabs(bound) <= INT32_MAX) {
            ir_node *moved = ir_constant(self, IR_I32, node->lanes, bound);
            return ir_binary(self, node->op, i ? moved : sum->operands[0], i ? sum->operands[0] : moved);
        }
    }
    return NULL;
}

/* Among floats only -0 changes nothing. (a + 1) + 1 is a + 2, so that unrolled trips do not form a chain. */
static ir_node *fold_sum(ir_builder *self, const ir_node *node) {
    ir_node *other = other_than(node, 0);
    if (ir_is_float(node->type)) {
        return other && signbit(node->operands[other == node->operands[0]]->number) ? other : NULL;
    }
    double inner = ir_constant_added(node->operands[0]);
    double total = inner + ir_constant_added(node);
    if (other || inner == 0 || total == inner || fabs(total) > INT32_MAX) {
        return other;
    }
    return ir_binary(self, IR_ADD, node->operands[0]->operands[0], ir_constant_like(self, node, total));
}

static ir_node *fold_identity(ir_builder *self, const ir_node *node) {
    ir_node *const *operands = node->operands;
    switch (node->op) {
    case IR_ADD:
        return fold_sum(self, node);
    case IR_XOR:
        return other_than(node, 0);
    case IR_MULTIPLY:
        return other_than(node, 1);
    case IR_DIVIDE:
        return fold_division(self, node, operands[1]);
    case IR_SUBTRACT:
    case IR_SHIFT_LEFT:
    case IR_SHIFT_RIGHT:
    case IR_SHIFT_RIGHT_UNSIGNED:
        return node->type == IR_I32 && ir_is_constant(operands[1], 0) ? operands[0] : NULL;
    case IR_AND:
    case IR_OR:
        return fold_logic(self, node);
    case IR_NOT:
        return operands[0]->op == IR_NOT ? operands[0]->operands[0] : NULL;
    case IR_LESS:
    case IR_LESS_EQUAL:
    case IR_EQUAL:
    case IR_NOT_EQUAL:
        return fold_comparison(self, node);
    case IR_SELECT:
        return fold_select(self, operands[0], operands[1], operands[2]);
    case IR_CONVERT:
    case IR_TO_INT32:
    case IR_TO_INDEX:
        return fold_conversion(self, node, operands[0]);
    case IR_TO_BITS:
        return operands[0]->op == IR_FROM_BITS ? operands[0]->operands[0] : NULL;
    case IR_HIGH_WORD:
    case IR_LOW_WORD:
        return operands[0]->op == IR_FROM_WORDS ? operands[0]->operands[node->op == IR_LOW_WORD] : NULL;
    case IR_SPLAT:
        return operands[0]->op == IR_CONSTANT
                   ? ir_constant(self, node->type, node->lanes, operands[0]->number)
                   : NULL;
    case IR_ANY:
        if (operands[0]->op == IR_CONSTANT) {
            return ir_boolean(self, operands[0]->number != 0);
        }
        return operands[0]->op == IR_SPLAT ? operands[0]->operands[0] : NULL;
    case IR_LOAD:
    case IR_LOCAL_LOAD:
        return ir_is_constant(operands[0], 0) ? ir_constant(self, node->type, node->lanes, 0) : NULL;
    default:
        return NULL;
    }
}

ir_node *ir_fold(ir_builder *self, const ir_node *node) {
    ir_node *constant = ir_is_lanewise(node) && !node->is_rare ? fold_constants(self, node) : NULL;
    return constant || !self->simplifies ? constant : fold_identity(self, node);
}
