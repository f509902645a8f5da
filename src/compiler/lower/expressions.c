#include "compiler/lower/lowering.h"

#include <math.h>
#include <string.h>

static value built_in_value(built_in which) {
    return (value){VALUE_BUILT_IN, (int)which};
}

static value lower_name(lowering *self, const syntax *node) {
    const char *name = node->word->text;
    if (node->symbol) {
        const binding *bound = &self->bindings[node->symbol->id];
        if (bound->value.kind == VALUE_UNSET && !node->symbol->is_variable) {
            refuse(self->space, node->position, "'%.60s' is used before it is declared", name);
        }
        return node->symbol->is_variable ? load_holder(self, &bound->holder) : bound->value;
    }
    if (strcmp(name, "Infinity") == 0 || strcmp(name, "NaN") == 0) {
        return whole_value(self, name[0] == 'I' ? INFINITY : NAN);
    }
    if (strcmp(name, "undefined") == 0) {
        return (value){VALUE_UNDEFINED};
    }
    return built_in_value(strcmp(name, "Math") == 0           ? BUILT_IN_MATH
                          : strcmp(name, "Array") == 0        ? BUILT_IN_ARRAY
                          : strcmp(name, "Float32Array") == 0 ? BUILT_IN_FLOAT32_ARRAY
                                                              : BUILT_IN_INT32_ARRAY);
}

/* ---- Members ---- */

static value object_value(const field *fields, int count) {
    return (value){VALUE_OBJECT, count, .fields = fields};
}

static value axes_object(lowering *self, ir_op leaf) {
    field *fields = NEW(self->space, field, 3);
    for (int axis = 0; axis < 3; axis++) {
        int64_t size = self->signature->size[axis];
        ir_node *number = leaf == IR_SIZE && size != SYMBOLIC ? ir_integer(self->ir, size)
                                                              : ir_leaf(self->ir, leaf, IR_I32, 0, axis);
        fields[axis] = (field){(const char *[]){"x", "y", "z"}[axis], integer_value(self, number)};
    }
    return object_value(fields, 3);
}

static value constants_object(lowering *self) {
    const ir_signature *signature = self->signature;
    int count = signature->input_count - signature->argument_count;
    field *fields = NEW(self->space, field, count);
    for (int i = 0; i < count; i++) {
        int input = signature->argument_count + i;
        fields[i] = (field){signature->inputs[input].constant_name, input_value(self, input)};
    }
    return object_value(fields, count);
}

static const field *find_field(value object, const char *name) {
    for (int i = 0; i < object.index; i++) {
        if (strcmp(object.fields[i].name, name) == 0) {
            return &object.fields[i];
        }
    }
    return NULL;
}

static value object_member(lowering *self, value object, const syntax *member) {
    const char *name = member->word->text;
    const field *found = find_field(object, name);
    if (found) {
        return found->value;
    }
    suggestion nearest = {name};
    for (int i = 0; i < object.index; i++) {
        suggest(&nearest, object.fields[i].name);
    }
    bool is_constant = member->kind == SYNTAX_MEMBER && member->first->kind == SYNTAX_MEMBER &&
                       strcmp(member->first->word->text, "constants") == 0;
    refuse(self->space, member->position,
           is_constant ? "no constant called '%.60s' was given%s" : "this has no property '%.60s'%s", name,
           suggestion_text(self->space, &nearest));
}

static value this_member(lowering *self, const syntax *member) {
    const char *name = member->word->text;
    if (strcmp(name, "thread") == 0 || strcmp(name, "output") == 0) {
        return axes_object(self, name[0] == 't' ? IR_THREAD : IR_SIZE);
    }
    if (strcmp(name, "constants") == 0) {
        return constants_object(self);
    }
    const field fields[] = {{"color", built_in_value(BUILT_IN_COLOR)}, {"thread"}, {"output"}, {"constants"}};
    return object_member(self, object_value(fields, COUNT_OF(fields)), member);
}

/* gpu.js names the elements of a pixel. */
static ir_node *channel_index(lowering *self, const syntax *member) {
    const char *channels = "rgba";
    const char *name = member->word->text;
    if (strlen(name) == 1 && strchr(channels, name[0])) {
        return ir_integer(self->ir, strchr(channels, name[0]) - channels);
    }
    suggestion nearest = {name};
    suggest(&nearest, "length");
    refuse(self->space, member->position, "'.%.60s' of an array is not supported in kernels%s", name,
           suggestion_text(self->space, &nearest));
}

static value member_of(lowering *self, value object, const syntax *member) {
    if (object.kind == VALUE_ARRAY) {
        return strcmp(member->word->text, "length") == 0
                   ? array_length(self, object.view)
                   : array_element(self, object.view, channel_index(self, member), member);
    }
    if (object.kind == VALUE_BUILT_IN && object.index <= BUILT_IN_MATH) {
        return object.index == BUILT_IN_THIS ? this_member(self, member) : math_member(self, member);
    }
    if (object.kind != VALUE_OBJECT) {
        refuse(self->space, member->position, "%s has no property '%.60s' in kernels", describe_value(object),
               member->word->text);
    }
    return object_member(self, object, member);
}

static const array_view *as_array(lowering *self, value any, const syntax *where) {
    if (any.kind != VALUE_ARRAY) {
        refuse(self->space, where->position, "this needs an array, not %s", describe_value(any));
    }
    return any.view;
}

/* ---- Assignment ---- */

/* A variable, or an element whose array and index have been evaluated. */
typedef struct {
    const syntax *node;
    const array_view *view;
    ir_node *index;
} place;

static place lower_place(lowering *self, const syntax *node) {
    if (node->kind == SYNTAX_NAME) {
        return (place){node};
    }
    if (node->kind != SYNTAX_INDEX && node->kind != SYNTAX_MEMBER) {
        refuse(self->space, node->position, "this cannot be assigned to");
    }
    value array = lower_expression(self, node->first);
    if (node->kind == SYNTAX_MEMBER && array.kind != VALUE_ARRAY) {
        refuse(self->space, node->position, "changing a property is not supported in kernels");
    }
    place element = {node, as_array(self, array, node)};
    element.index = node->kind == SYNTAX_MEMBER
                        ? channel_index(self, node)
                        : as_index(self, lower_expression(self, node->second), node->second);
    return element;
}

static value read_place(lowering *self, const place *from) {
    return from->view ? array_element(self, from->view, from->index, from->node)
                      : lower_name(self, from->node);
}

static void write_place(lowering *self, const place *to, value any) {
    if (to->view) {
        assign_element(self, to->view, to->index, any, to->node);
        return;
    }
    const symbol *name = to->node->symbol;
    binding *bound = &self->bindings[name->id];
    if (name->is_variable) {
        store_holder(self, &bound->holder, any, to->node);
    } else {
        bound->value = name_value(self, any, name, to->node);
    }
}

static void bind_elements(lowering *self, const syntax *pattern, const array_view *view) {
    const ir_node *length = array_length(self, view).number;
    value *elements = NEW(self->space, value, pattern->item_count);
    for (int i = 0; i < pattern->item_count; i++) {
        const syntax *item = pattern->items[i];
        bool takes_default = item->kind == SYNTAX_ASSIGN && length->op == IR_CONSTANT && i >= length->number;
        elements[i] = takes_default ? (value){VALUE_UNDEFINED}
                                    : array_element(self, view, ir_integer(self->ir, i), item);
    }
    for (int i = 0; i < pattern->item_count; i++) {
        bind_pattern(self, pattern->items[i], elements[i]);
    }
}

static void bind_properties(lowering *self, const syntax *pattern, value object) {
    for (int i = 0; i < pattern->item_count; i++) {
        const syntax *property = pattern->items[i];
        bool takes_default = property->first->kind == SYNTAX_ASSIGN && object.kind == VALUE_OBJECT &&
                             !find_field(object, property->word->text);
        bind_pattern(self, property->first,
                     takes_default ? (value){VALUE_UNDEFINED} : member_of(self, object, property));
    }
}

void bind_pattern(lowering *self, const syntax *pattern, value any) {
    if (pattern->kind == SYNTAX_ASSIGN && !pattern->operation) {
        bind_pattern(self, pattern->first,
                     any.kind == VALUE_UNDEFINED ? lower_expression(self, pattern->second) : any);
    } else if (pattern->kind == SYNTAX_ARRAY) {
        bind_elements(self, pattern, as_array(self, any, pattern));
    } else if (pattern->kind == SYNTAX_OBJECT) {
        bind_properties(self, pattern, any);
    } else if (pattern->kind != SYNTAX_EMPTY) {
        place target = lower_place(self, pattern);
        write_place(self, &target, any);
    }
}

/* Whether evaluating it when JavaScript would not is both harmless and cheap. */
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

/* For && and ||, which give an operand. With a `target`, the right one is also assigned to it. */
static value lower_logical(lowering *self, const syntax *node, value left, const place *target) {
    bool is_and = node->operation == OPERATOR_AND;
    holder result = new_holder(self);
    ir_node *truth = as_truth(self, left, node);
    /* Conditions stay one expression where they can, from which ranges learn more than from branches. */
    bool is_eager = !target && is_simple(node->second);
    value right = is_eager ? lower_expression(self, node->second) : left;
    if (is_eager && left.number == truth && right.number && right.number->type == IR_BOOL) {
        return number_value(ir_binary(self->ir, is_and ? IR_AND : IR_OR, truth, right.number));
    }
    store_holder(self, &result, left, node);
    ir_begin_if(self->ir, truth);
    if (!is_and) {
        ir_else(self->ir);
    }
    right = is_eager ? right : lower_expression(self, node->second);
    store_holder(self, &result, right, node->second);
    if (target) {
        write_place(self, target, right);
    }
    ir_end(self->ir);
    return load_holder(self, &result);
}

static value lower_assignment(lowering *self, const syntax *node) {
    if (!node->operation && (node->first->kind == SYNTAX_ARRAY || node->first->kind == SYNTAX_OBJECT)) {
        value whole = lower_expression(self, node->second);
        bind_pattern(self, node->first, whole);
        return whole;
    }
    place target = lower_place(self, node->first);
    value old = node->operation ? read_place(self, &target) : (value){VALUE_UNDEFINED};
    if (node->operation == OPERATOR_AND || node->operation == OPERATOR_OR) {
        return lower_logical(self, node, old, &target);
    }
    value result = lower_expression(self, node->second);
    result = node->operation ? apply_binary(self, node->operation, old, result, node) : result;
    write_place(self, &target, result);
    if (node->kind == SYNTAX_POSTFIX) {
        return number_value(as_number(self, old, node));
    }
    return result.kind == VALUE_ARRAY && !target.view ? read_place(self, &target) : result;
}

/* ---- The rest ---- */

static value lower_conditional(lowering *self, const syntax *node) {
    ir_node *condition = as_truth(self, lower_expression(self, node->first), node->first);
    holder result = new_holder(self);
    ir_begin_if(self->ir, condition);
    store_holder(self, &result, lower_expression(self, node->second), node->second);
    ir_else(self->ir);
    store_holder(self, &result, lower_expression(self, node->third), node->third);
    ir_end(self->ir);
    value chosen = load_holder(self, &result);
    return result.storage && !result.storage->is_shared ? with_temporary(self, chosen, true) : chosen;
}

static value *lower_items(lowering *self, const syntax *list) {
    value *items = NEW(self->space, value, list->item_count);
    for (int i = 0; i < list->item_count; i++) {
        items[i] = lower_expression(self, list->items[i]);
    }
    return items;
}

static value lower_object(lowering *self, const syntax *node) {
    field *fields = NEW(self->space, field, node->item_count);
    for (int i = 0; i < node->item_count; i++) {
        const syntax *property = node->items[i];
        if (find_field(object_value(fields, i), property->word->text)) {
            refuse(self->space, property->position, "there are two properties called '%.60s'",
                   property->word->text);
        }
        value given = lower_expression(self, property->first);
        if (given.kind == VALUE_FUNCTION) {
            refuse(self->space, property->position, "methods are not supported in kernels");
        }
        fields[i] =
            (field){property->word->text, name_value(self, given, &(symbol){.kind = SYMBOL_CONST}, property)};
        self->steps += i;
    }
    return object_value(fields, node->item_count);
}

static value lower_call(lowering *self, const syntax *node) {
    const syntax *callee = node->first;
    int count = node->item_count;
    if (callee->kind == SYNTAX_MEMBER && strcmp(callee->word->text, "fill") == 0 && count == 1) {
        value array = lower_expression(self, callee->first);
        const array_view *view = as_array(self, array, callee);
        fill_array(self, view, lower_expression(self, node->items[0]), callee);
        array_view *filled = NEW(self->space, array_view, 1);
        *filled = *view;
        filled->elements = NULL;
        return (value){VALUE_ARRAY, .view = filled};
    }
    value function = lower_expression(self, callee);
    const value *arguments = lower_items(self, node);
    if (function.kind == VALUE_FUNCTION) {
        return call_helper(self, function.function, arguments, count, node);
    }
    if (function.kind == VALUE_MATH_FUNCTION) {
        return call_math(self, function.index, arguments, count, node);
    }
    if (function.kind != VALUE_BUILT_IN || function.index <= BUILT_IN_MATH) {
        refuse(self->space, node->position, "this calls %s, which is not a function",
               describe_value(function));
    }
    if (function.index == BUILT_IN_COLOR) {
        set_color(self, arguments, count, node);
        return (value){VALUE_UNDEFINED};
    }
    if (count != 1) {
        refuse(self->space, node->position, "in kernels, an array's constructor takes just a length");
    }
    return construct_array(self, (built_in)function.index, arguments[0], node);
}

static value lower_binary(lowering *self, const syntax *node) {
    value left = lower_expression(self, node->first);
    if (node->operation == OPERATOR_AND || node->operation == OPERATOR_OR) {
        return lower_logical(self, node, left, NULL);
    }
    return apply_binary(self, node->operation, left, lower_expression(self, node->second), node);
}

static value lower_index(lowering *self, const syntax *node) {
    place element = lower_place(self, node);
    return read_place(self, &element);
}

static value lower_any_expression(lowering *self, const syntax *node) {
    switch (node->kind) {
    case SYNTAX_NUMBER:
        return literal_value(self, node->number);
    case SYNTAX_BOOLEAN:
        return number_value(ir_boolean(self->ir, node->number != 0));
    case SYNTAX_NAME:
        return lower_name(self, node);
    case SYNTAX_THIS:
        return built_in_value(BUILT_IN_THIS);
    case SYNTAX_ARRAY:
        return make_array(self, lower_items(self, node), node->item_count, node);
    case SYNTAX_OBJECT:
        return lower_object(self, node);
    case SYNTAX_MEMBER:
        return member_of(self, lower_expression(self, node->first), node);
    case SYNTAX_INDEX:
        return lower_index(self, node);
    case SYNTAX_CALL:
        return lower_call(self, node);
    case SYNTAX_UNARY:
        return apply_unary(self, node->operation, lower_expression(self, node->first), node);
    case SYNTAX_BINARY:
        return lower_binary(self, node);
    case SYNTAX_CONDITIONAL:
        return lower_conditional(self, node);
    case SYNTAX_SEQUENCE:
        return lower_items(self, node)[node->item_count - 1];
    case SYNTAX_ASSIGN:
    case SYNTAX_POSTFIX:
        return lower_assignment(self, node);
    case SYNTAX_FUNCTION:
        return (value){VALUE_FUNCTION, .function = node};
    default:
        refuse(self->space, node->position, "%s are not supported in kernels",
               node->kind == SYNTAX_STRING ? "strings" : "holes in arrays");
    }
}

value lower_expression(lowering *self, const syntax *node) {
    enter_node(self, node);
    int variable_count = self->ir->variable_count;
    value result = lower_any_expression(self, node);
    /* Only an array or an object can still need the variables that were made for it. */
    self->ir->variable_count = result.kind == VALUE_NUMBER ? variable_count : self->ir->variable_count;
    leave_node(self);
    return result;
}
