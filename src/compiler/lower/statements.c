/* Statements and calls. Whatever can be left early becomes a block, and leaving it a jump. */
#include "compiler/lower/lowering.h"

#include <string.h>

void enter_scope(lowering *self, const syntax *scope) {
    for (const symbol *declared = scope->scope; declared; declared = declared->next_in_scope) {
        binding *bound = &self->bindings[declared->id];
        *bound = (binding){.holder = declared->is_variable ? new_holder(self) : (holder){0}};
        if (declared->function) {
            bound->value = (value){VALUE_FUNCTION, .function = declared->function};
        }
        self->steps++;
    }
}

static void lower_statements(lowering *self, const syntax *list, int count) {
    for (int i = 0; i < count; i++) {
        lower_statement(self, list->items[i]);
    }
}

static void lower_if(lowering *self, const syntax *node) {
    ir_begin_if(self->ir, lower_condition(self, node->first));
    lower_statement(self, node->second);
    ir_else(self->ir);
    lower_statement(self, node->third);
    ir_end(self->ir);
}

/* Unlike ir_jump_unless, this leaves what follows reachable, so that it is checked and typed all the same. */
static void test_loop(lowering *self, const syntax *test, ir_scope *exit) {
    if (test) {
        ir_begin_if(self->ir, lower_condition(self, test));
        ir_else(self->ir);
        ir_jump(self->ir, exit);
        ir_end(self->ir);
    }
}

static void lower_loop(lowering *self, const syntax *node) {
    ir_builder *ir = self->ir;
    int depth = 1;
    for (const frame *open = self->frames; open; open = open->outer) {
        depth += open->next_iteration != NULL;
    }
    if (depth > MAX_LOOP_NESTING) {
        refuse(self->space, node->position, "loops are nested more than %d deep, which is the limit",
               MAX_LOOP_NESTING);
    }
    frame loop = {node, ir_begin_block(ir), .started_at = self->steps, .outer = self->frames};
    ir_begin_loop(ir, &(ir_node){.position = node->position,
                                 .limit = self->signature->max_iterations,
                                 .trips = UNKNOWN_TRIPS});
    test_loop(self, node->kind == SYNTAX_WHILE ? node->first : NULL, loop.exit);
    loop.next_iteration = ir_begin_block(ir);
    self->frames = &loop;
    lower_statement(self, node->second);
    ir_end(ir);
    lower_statement(self, node->third);
    test_loop(self, node->kind == SYNTAX_DO ? node->first : NULL, loop.exit);
    self->frames = loop.outer;
    ir_end(ir);
    ir_end(ir);
}

/* One block for each case, the first innermost. Leaving a block runs its case, and falls into the next. */
static void lower_switch(lowering *self, const syntax *node) {
    ir_builder *ir = self->ir;
    value chosen = lower_expression(self, node->first);
    frame choice = {node, ir_begin_block(ir), .outer = self->frames};
    enter_scope(self, node);
    ir_scope **cases = NEW(self->space, ir_scope *, node->item_count);
    for (int i = node->item_count - 1; i >= 0; i--) {
        cases[i] = ir_begin_block(ir);
        enter_node(self, node->items[i]);
    }
    ir_scope *otherwise = choice.exit;
    for (int i = 0; i < node->item_count; i++) {
        const syntax *label = node->items[i]->first;
        if (!label) {
            otherwise = cases[i];
            continue;
        }
        ir_begin_if(
            ir, apply_binary(self, OPERATOR_IDENTICAL, chosen, lower_expression(self, label), label).number);
        ir_jump(ir, cases[i]);
        ir_end(ir);
    }
    ir_jump(ir, otherwise);
    self->frames = &choice;
    for (int i = 0; i < node->item_count; i++) {
        leave_node(self);
        ir_end(ir);
        lower_statements(self, node->items[i], node->items[i]->item_count);
    }
    self->frames = choice.outer;
    ir_end(ir);
}

static void lower_labelled(lowering *self, const syntax *node) {
    frame labelled = {node, ir_begin_block(self->ir), .outer = self->frames};
    self->frames = &labelled;
    lower_statement(self, node->first);
    self->frames = labelled.outer;
    ir_end(self->ir);
}

static void lower_jump(lowering *self, const syntax *node) {
    const frame *target = self->frames;
    while (target->node != node->target) {
        target = target->outer;
    }
    ir_jump(self->ir, node->kind == SYNTAX_BREAK ? target->exit : target->next_iteration);
}

static value returned_value(lowering *self, const syntax *given) {
    return given ? lower_expression(self, given) : (value){VALUE_UNDEFINED};
}

/* Whether a choice may give something that no variable could hold. Minifiers make these of several returns.
 */
static bool gives_object_or_nothing(const syntax *node) {
    if (node->kind == SYNTAX_CONDITIONAL) {
        return gives_object_or_nothing(node->second) || gives_object_or_nothing(node->third);
    }
    if (node->kind == SYNTAX_SEQUENCE) {
        return gives_object_or_nothing(node->items[node->item_count - 1]);
    }
    return node->kind == SYNTAX_OBJECT || (node->kind == SYNTAX_UNARY && node->operation == OPERATOR_VOID) ||
           (node->kind == SYNTAX_NAME && strcmp(node->word->text, "undefined") == 0);
}

static void lower_return(lowering *self, const syntax *given, const syntax *node);

static void return_by_arms(lowering *self, const syntax *choice, const syntax *node) {
    enter_node(self, choice);
    if (choice->kind == SYNTAX_SEQUENCE) {
        for (int i = 0; i < choice->item_count - 1; i++) {
            lower_effects(self, choice->items[i]);
        }
        lower_return(self, choice->items[choice->item_count - 1], node);
    } else {
        ir_begin_if(self->ir, lower_condition(self, choice->first));
        lower_return(self, choice->second, node);
        ir_else(self->ir);
        lower_return(self, choice->third, node);
        ir_end(self->ir);
    }
    leave_node(self);
}

static void lower_return(lowering *self, const syntax *given, const syntax *node) {
    if (given && (given->kind == SYNTAX_CONDITIONAL || given->kind == SYNTAX_SEQUENCE) &&
        gives_object_or_nothing(given)) {
        return_by_arms(self, given, node);
        return;
    }
    const frame *call = self->frames;
    while (call->node->kind != SYNTAX_FUNCTION) {
        call = call->outer;
    }
    value result = returned_value(self, given);
    if (result.kind == VALUE_ARRAY && result.view->storage && !result.view->storage->is_shared &&
        result.view->storage->created_at >= call->started_at) {
        result = with_temporary(self, result, true);
    }
    if (call->result) {
        store_holder(self, call->result, result, node);
    } else {
        return_from_kernel(self, result, node);
    }
    ir_jump(self->ir, call->exit);
}

static void lower_variables(lowering *self, const syntax *node) {
    for (int i = 0; i < node->item_count; i++) {
        const syntax *declarator = node->items[i];
        if (declarator->second) {
            bind_pattern(self, declarator->first, lower_expression(self, declarator->second));
        }
    }
}

void lower_statement(lowering *self, const syntax *node) {
    if (!node) {
        return;
    }
    enter_node(self, node);
    int variable_count = self->ir->variable_count;
    switch (node->kind) {
    case SYNTAX_EMPTY:
    case SYNTAX_DECLARATION:
        break;
    case SYNTAX_BLOCK:
        enter_scope(self, node);
        lower_statements(self, node, node->item_count);
        break;
    case SYNTAX_VARIABLES:
        lower_variables(self, node);
        variable_count = self->ir->variable_count; /* They may be the elements of a named array. */
        break;
    case SYNTAX_IF:
        lower_if(self, node);
        break;
    case SYNTAX_WHILE:
    case SYNTAX_DO:
        lower_loop(self, node);
        break;
    case SYNTAX_SWITCH:
        lower_switch(self, node);
        break;
    case SYNTAX_LABELLED:
        lower_labelled(self, node);
        break;
    case SYNTAX_BREAK:
    case SYNTAX_CONTINUE:
        lower_jump(self, node);
        break;
    case SYNTAX_RETURN:
        lower_return(self, node->first, node);
        break;
    default:
        lower_effects(self, node);
    }
    self->ir->variable_count = variable_count;
    leave_node(self);
}

void lower_body(lowering *self, const syntax *function, const value *arguments, int count,
                int statement_count) {
    enter_scope(self, function);
    for (int i = 0; i < function->item_count; i++) {
        bind_pattern(self, function->items[i], i < count ? arguments[i] : (value){VALUE_UNDEFINED});
    }
    enter_scope(self, function->first);
    lower_statements(self, function->first, statement_count);
}

static bool has_return(const syntax *node) {
    if (!node || !is_statement(node)) {
        return false;
    }
    bool found = node->kind == SYNTAX_RETURN || has_return(node->first) || has_return(node->second) ||
                 has_return(node->third);
    for (int i = 0; !found && i < node->item_count; i++) {
        found = has_return(node->items[i]);
    }
    return found;
}

/* The number of statements before the function's only return, or its end; -1 if it has other returns. */
static int straight_length(const syntax *body) {
    for (int i = 0; i < body->item_count; i++) {
        if (has_return(body->items[i])) {
            return i == body->item_count - 1 && body->items[i]->kind == SYNTAX_RETURN ? i : -1;
        }
    }
    return body->item_count;
}

/* A result that can only come from one place is handed over as it is, so it can be a row or an object. */
static value inline_helper(lowering *self, frame *call, const value *arguments, int count) {
    const syntax *body = call->node->first;
    int length = straight_length(body);
    if (length >= 0) {
        lower_body(self, call->node, arguments, count, length);
        return length < body->item_count ? returned_value(self, body->items[length]->first)
                                         : (value){VALUE_UNDEFINED};
    }
    call->result = NEW(self->space, holder, 1);
    *call->result = new_holder(self);
    call->exit = ir_begin_block(self->ir);
    lower_body(self, call->node, arguments, count, body->item_count);
    ir_end(self->ir);
    return load_holder(self, call->result);
}

value call_helper(lowering *self, const syntax *function, const value *arguments, int count,
                  const syntax *where) {
    for (const frame *open = self->frames; open; open = open->outer) {
        if (open->node == function) {
            refuse(self->space, where->position, "recursion is not supported in kernels");
        }
    }
    frame call = {function, .started_at = ++self->steps, .outer = self->frames};
    self->frames = &call;
    value result = inline_helper(self, &call, arguments, count);
    self->frames = call.outer;
    if (result.kind == VALUE_FUNCTION) {
        refuse(self->space, where->position, "returning a function is not supported in kernels");
    }
    if (result.kind == VALUE_NUMBER) {
        result.quotient = NULL;
    }
    const storage *array = result.kind == VALUE_ARRAY ? result.view->storage : NULL;
    bool is_own = array && array->created_at >= call.started_at && !array->is_shared;
    return is_own ? with_temporary(self, result, true) : result;
}
