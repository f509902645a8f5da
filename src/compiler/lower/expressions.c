/* Lowering expressions: names, assignments, calls and operators. A *place* is something that can be assigned
 * to, which is a variable or an element of an array. A *pattern* is a place, or a list or an object of
 * patterns, as in `[a, b] = pair`. */
#include "compiler/lower/lowering.h"

#include <math.h>
#include <string.h>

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
    if (strcmp(name, "null") == 0) {
        refuse(self->space, node->position, "'null' is not supported in kernels, except to compare with");
    }
    if (global_function(name).kind == VALUE_INTRINSIC) {
        return global_function(name);
    }
    return built_in_value(strcmp(name, "Math") == 0           ? BUILT_IN_MATH
                          : strcmp(name, "Number") == 0       ? BUILT_IN_NUMBER
                          : strcmp(name, "Array") == 0        ? BUILT_IN_ARRAY
                          : strcmp(name, "Float32Array") == 0 ? BUILT_IN_FLOAT32_ARRAY
                                                              : BUILT_IN_INT32_ARRAY);
}

static const array_view *as_array(lowering *self, value any, const syntax *where) {
    if (any.kind != VALUE_ARRAY) {
        refuse(self->space, where->position, "this needs an array, not %s", describe_value(any));
    }
    return any.view;
}

/* ---- Assignment ---- */

static value lower_index(lowering *self, const syntax *node);

/* What is about to be indexed, or to have a property read. */
static value lower_container(lowering *self, const syntax *node) {
    if (node->kind != SYNTAX_INDEX) {
        return lower_expression(self, node);
    }
    enter_node(self, node);
    value container = lower_index(self, node);
    leave_node(self);
    return container;
}

static place lower_place(lowering *self, const syntax *node) {
    if (node->kind == SYNTAX_NAME) {
        return (place){node};
    }
    if (node->kind != SYNTAX_INDEX && node->kind != SYNTAX_MEMBER) {
        refuse(self->space, node->position, "this cannot be assigned to");
    }
    value array = lower_container(self, node->first);
    if (node->kind == SYNTAX_MEMBER &&
        (array.kind != VALUE_ARRAY || strcmp(node->word->text, "length") == 0)) {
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

void write_place(lowering *self, const place *to, value any) {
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

static value lower_assignment(lowering *self, const syntax *node) {
    if (!node->operation && (node->first->kind == SYNTAX_ARRAY || node->first->kind == SYNTAX_OBJECT)) {
        value whole = lower_expression(self, node->second);
        bind_pattern(self, node->first, whole);
        return whole;
    }
    place target = lower_place(self, node->first);
    value old = node->operation ? read_place(self, &target) : (value){VALUE_UNDEFINED};
    if (is_short_circuit(node->operation)) {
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
        if (given.kind == VALUE_FUNCTION && given.function->uses_own_this) {
            refuse(self->space, property->position, "methods that use 'this' are not supported in kernels");
        }
        fields[i] =
            (field){property->word->text, name_value(self, given, &(symbol){.kind = SYMBOL_CONST}, property)};
        self->steps += i;
    }
    return object_value(fields, node->item_count);
}

static value lower_fill(lowering *self, value array, const syntax *call) {
    array_view *filled = NEW(self->space, array_view, 1);
    *filled = *array.view;
    filled->elements = NULL;
    fill_array(self, array.view, lower_expression(self, call->items[0]), call->first);
    return (value){VALUE_ARRAY, .view = filled};
}

static value lower_push(lowering *self, value array, const syntax *call) {
    const value *elements = lower_items(self, call);
    for (int i = 0; i < call->item_count; i++) {
        ir_node *end = as_index(self, array_length(self, array.view), call);
        assign_element(self, array.view, end, elements[i], call->first);
    }
    return array_length(self, array.view);
}

static value call_built_in(lowering *self, built_in callee, const value *arguments, int count,
                           const syntax *where) {
    if (callee == BUILT_IN_COLOR) {
        set_color(self, arguments, count, where);
        return (value){VALUE_UNDEFINED};
    }
    if (count > 1) {
        refuse(self->space, where->position,
               callee == BUILT_IN_NUMBER ? "Number takes 1 argument"
                                         : "in kernels, an array's constructor takes just a length");
    }
    value argument = count ? arguments[0] : whole_value(self, 0);
    return callee == BUILT_IN_NUMBER ? number_value(as_number(self, argument, where))
                                     : construct_array(self, callee, argument, where);
}

static value lower_call(lowering *self, const syntax *node) {
    const syntax *callee = node->first;
    int count = node->item_count;
    value function = lower_expression(self, callee->kind == SYNTAX_MEMBER ? callee->first : callee);
    if (callee->kind == SYNTAX_MEMBER) {
        if (function.kind == VALUE_ARRAY && strcmp(callee->word->text, "fill") == 0 && count == 1) {
            return lower_fill(self, function, node);
        }
        if (function.kind == VALUE_ARRAY && strcmp(callee->word->text, "push") == 0) {
            return lower_push(self, function, node);
        }
        function = member_of(self, function, callee);
    }
    const value *arguments = lower_items(self, node);
    if (function.kind == VALUE_FUNCTION) {
        return call_helper(self, function.function, arguments, count, node);
    }
    if (function.kind == VALUE_INTRINSIC) {
        return call_intrinsic(self, function.intrinsic, arguments, count, node);
    }
    if (function.kind != VALUE_BUILT_IN || function.index == BUILT_IN_THIS ||
        function.index == BUILT_IN_MATH) {
        refuse(self->space, node->position, "this calls %s, which is not a function",
               describe_value(function));
    }
    return call_built_in(self, (built_in)function.index, arguments, count, node);
}

static value lower_unary(lowering *self, const syntax *node) {
    if (node->operation == OPERATOR_VOID) {
        lower_effects(self, node->first);
        return (value){VALUE_UNDEFINED};
    }
    return node->operation == OPERATOR_NOT
               ? number_value(ir_unary(self->ir, IR_NOT, lower_condition(self, node->first)))
               : apply_unary(self, node->operation, lower_expression(self, node->first), node);
}

static bool is_null(const syntax *node) {
    return node->kind == SYNTAX_NAME && strcmp(node->word->text, "null") == 0;
}

/* No value in a kernel is null, but `undefined == null`. Build tools write `??` that way. */
static value compare_with_null(lowering *self, const syntax *node) {
    syntax_operator operation = node->operation;
    value other = lower_expression(self, is_null(node->first) ? node->second : node->first);
    if (operation == OPERATOR_IDENTICAL || operation == OPERATOR_NOT_IDENTICAL) {
        return number_value(ir_boolean(self->ir, operation == OPERATOR_NOT_IDENTICAL));
    }
    return apply_binary(self, operation, other, (value){VALUE_UNDEFINED}, node);
}

static value lower_binary(lowering *self, const syntax *node) {
    if (is_short_circuit(node->operation)) {
        return lower_logical(self, node, lower_left_operand(self, node), NULL);
    }
    bool is_equality = node->operation == OPERATOR_EQUAL || node->operation == OPERATOR_NOT_EQUAL ||
                       node->operation == OPERATOR_IDENTICAL || node->operation == OPERATOR_NOT_IDENTICAL;
    if (is_equality && (is_null(node->first) || is_null(node->second))) {
        return compare_with_null(self, node);
    }
    value left = lower_expression(self, node->first);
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
        return member_of(self, lower_container(self, node->first), node);
    case SYNTAX_INDEX:
        return finish_indexing(self, lower_index(self, node), node);
    case SYNTAX_CALL:
        return lower_call(self, node);
    case SYNTAX_UNARY:
        return lower_unary(self, node);
    case SYNTAX_BINARY:
        return lower_binary(self, node);
    case SYNTAX_CONDITIONAL:
        return lower_conditional(self, node);
    case SYNTAX_SEQUENCE:
        for (int i = 0; i < node->item_count - 1; i++) {
            lower_effects(self, node->items[i]);
        }
        return lower_expression(self, node->items[node->item_count - 1]);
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
