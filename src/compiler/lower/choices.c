/* The operators that choose between operands: `&&`, `||`, `??` and `?:`. Minifiers turn every `if` into one
 * of them, so they are lowered by what is wanted of them: a value, a truth or only their effects. */
#include "compiler/lower/lowering.h"

#include <string.h>

static bool is_logical(const syntax *node) {
    return node->kind == SYNTAX_BINARY && is_short_circuit(node->operation);
}

/* Whether evaluating the expression when JavaScript would not is both harmless and cheap. */
static bool is_simple(const syntax *node) {
    switch (node->kind) {
    case SYNTAX_NUMBER:
    case SYNTAX_BOOLEAN:
    case SYNTAX_NAME:
    case SYNTAX_THIS:
        return true;
    case SYNTAX_MEMBER:
        return (node->first->kind != SYNTAX_NAME || strlen(node->word->text) > 1) && is_simple(node->first);
    case SYNTAX_UNARY:
        return is_simple(node->first);
    case SYNTAX_BINARY:
        return is_simple(node->first) && is_simple(node->second);
    default:
        return false;
    }
}

/* A read outside an array gives 0, and remembers that JavaScript's would not. Holes are not remembered. */
ir_node *is_defined(lowering *self, value any, const syntax *where) {
    if (any.defined && any.defined->op == IR_UNDEFINED) {
        refuse(self->space, where->position,
               "a local array starts as zeros in kernels, so its elements are never undefined: fill it, and "
               "compare with that value");
    }
    return any.defined ? any.defined : ir_boolean(self->ir, any.kind != VALUE_UNDEFINED);
}

/* Before `??`, a property may be missing. */
value lower_left_operand(lowering *self, const syntax *node) {
    const syntax *left = node->first;
    if (node->operation != OPERATOR_NULLISH || left->kind != SYNTAX_MEMBER) {
        return lower_expression(self, left);
    }
    value object = lower_expression(self, left->first);
    bool is_missing = object.kind == VALUE_OBJECT && !find_field(object, left->word->text);
    return is_missing ? (value){VALUE_UNDEFINED} : member_of(self, object, left);
}

/* Opens the arm that evaluates the right operand. `test` is the left one's truth, or that it is defined. */
static void begin_right_operand(lowering *self, const syntax *node, ir_node *test) {
    ir_begin_if(self->ir, test);
    if (node->operation != OPERATOR_AND) {
        ir_else(self->ir);
    }
}

static ir_node *test_left(lowering *self, const syntax *node, value left) {
    return (node->operation == OPERATOR_NULLISH ? is_defined : as_truth)(self, left, node);
}

static ir_node *combine(lowering *self, const syntax *node, ir_node *left, ir_node *right) {
    return ir_binary(self->ir, node->operation == OPERATOR_AND ? IR_AND : IR_OR, left, right);
}

/* Conditions stay one expression where they can, from which ranges learn more than from branches. */
static bool is_eager(const lowering *self, const syntax *node) {
    return self->is_library || is_simple(node->second);
}

value lower_logical(lowering *self, const syntax *node, value left, const place *target) {
    bool is_nullish = node->operation == OPERATOR_NULLISH;
    if (is_nullish && !target && left.kind == VALUE_UNDEFINED) {
        return lower_expression(self, node->second);
    }
    holder result = new_holder(self);
    ir_node *test = test_left(self, node, left);
    bool is_ready = !target && is_eager(self, node);
    value right = is_ready ? lower_expression(self, node->second) : left;
    if (is_ready && !is_nullish && left.number == test && right.number && right.number->type == IR_BOOL) {
        return number_value(combine(self, node, test, right.number));
    }
    store_holder(self, &result, left, node);
    begin_right_operand(self, node, test);
    right = is_ready ? right : lower_expression(self, node->second);
    store_holder(self, &result, right, node->second);
    if (target) {
        write_place(self, target, right);
    }
    ir_end(self->ir);
    return load_holder(self, &result);
}

/* The library's `?:`. */
static value select_value(lowering *self, ir_node *condition, value a, value b, const syntax *where) {
    if (condition->op == IR_CONSTANT) {
        return condition->number != 0 ? a : b;
    }
    if (a.kind == VALUE_OBJECT) {
        field *fields = NEW(self->space, field, a.index);
        for (int i = 0; i < a.index; i++) {
            value other = find_field(b, a.fields[i].name)->value;
            fields[i] =
                (field){a.fields[i].name, select_value(self, condition, a.fields[i].value, other, where)};
        }
        return object_value(fields, a.index);
    }
    ir_type type = wider_type(a.number->type, b.number->type);
    ir_node *first = ir_convert(self->ir, a.number, type);
    return number_value(ir_select(self->ir, condition, first, ir_convert(self->ir, b.number, type)));
}

value lower_conditional(lowering *self, const syntax *node) {
    ir_node *condition = lower_condition(self, node->first);
    /* Most of the library's choices are between machines, and the side not taken is most of its text. */
    if (self->is_library && condition->op == IR_CONSTANT) {
        return lower_expression(self, condition->number != 0 ? node->second : node->third);
    }
    if (self->is_library) {
        value if_true = lower_expression(self, node->second);
        return select_value(self, condition, if_true, lower_expression(self, node->third), node);
    }
    holder result = new_holder(self);
    ir_begin_if(self->ir, condition);
    store_holder(self, &result, lower_expression(self, node->second), node->second);
    ir_else(self->ir);
    store_holder(self, &result, lower_expression(self, node->third), node->third);
    ir_end(self->ir);
    value chosen = load_holder(self, &result);
    return result.storage && !result.storage->is_shared ? with_temporary(self, chosen, true) : chosen;
}

ir_node *lower_condition(lowering *self, const syntax *node) {
    ir_builder *ir = self->ir;
    if (!is_logical(node) || node->operation == OPERATOR_NULLISH) {
        return as_truth(self, lower_expression(self, node), node);
    }
    enter_node(self, node);
    ir_node *truth = lower_condition(self, node->first);
    if (is_eager(self, node)) {
        truth = combine(self, node, truth, lower_condition(self, node->second));
    } else {
        ir_variable result = ir_new_variable(ir, truth);
        begin_right_operand(self, node, truth);
        ir_set(ir, result, lower_condition(self, node->second));
        ir_end(ir);
        truth = ir_get(ir, result);
        ir->variable_count = result;
    }
    leave_node(self);
    return truth;
}

void lower_effects(lowering *self, const syntax *node) {
    enter_node(self, node);
    if (is_logical(node)) {
        begin_right_operand(self, node,
                            node->operation == OPERATOR_NULLISH
                                ? test_left(self, node, lower_left_operand(self, node))
                                : lower_condition(self, node->first));
        lower_effects(self, node->second);
        ir_end(self->ir);
    } else if (node->kind == SYNTAX_CONDITIONAL) {
        ir_begin_if(self->ir, lower_condition(self, node->first));
        lower_effects(self, node->second);
        ir_else(self->ir);
        lower_effects(self, node->third);
        ir_end(self->ir);
    } else if (node->kind == SYNTAX_SEQUENCE) {
        for (int i = 0; i < node->item_count; i++) {
            lower_effects(self, node->items[i]);
        }
    } else {
        leave_node(self);
        lower_expression(self, node);
        return;
    }
    leave_node(self);
}
