/* JavaScript's scoping, applied once. Entering a scope declares everything that is hoisted to it; each word
 * points at its innermost symbol, which remembers the one that it shadows. */
#include "compiler/front/names.h"

#include "compiler/front/suggest.h"

#include <string.h>

static const char *const globals[] = {"Math",  "Number",   "Infinity", "NaN",          "undefined", "null",
                                      "isNaN", "isFinite", "Array",    "Float32Array", "Int32Array"};
static const char *const unsupported_globals[] = {
    "arguments", "console", "Date",       "document",    "eval",     "Float64Array", "globalThis",
    "JSON",      "Map",     "Object",     "parseFloat",  "parseInt", "process",      "require",
    "Set",       "String",  "Uint8Array", "Uint32Array", "window"};

static void resolve(resolver *self, syntax *node, const enclosure *around);

static symbol *declare(resolver *self, syntax *scope, const syntax *name, symbol_kind kind) {
    symbol *known = name->word->symbol;
    if (known && known->owner == scope) {
        if (kind == SYMBOL_LET || kind == SYMBOL_CONST || known->kind == SYMBOL_LET ||
            known->kind == SYMBOL_CONST) {
            refuse(self->space, name->position, "'%.60s' is already declared", name->word->text);
        }
        known->is_variable = kind != SYMBOL_FUNCTION && known->kind != SYMBOL_VAR;
        return known;
    }
    symbol *added = NEW(self->space, symbol, 1);
    *added =
        (symbol){name->word,       kind, self->symbol_count++, .owner = scope, .next_in_scope = scope->scope,
                 .shadowed = known};
    /* A case can be entered without passing the declarations of those before it. */
    added->is_variable = scope->kind == SYNTAX_SWITCH && kind != SYMBOL_FUNCTION;
    scope->scope = added;
    name->word->symbol = added;
    return added;
}

static void declare_pattern(resolver *self, syntax *scope, const syntax *pattern, symbol_kind kind) {
    if (pattern->kind == SYNTAX_NAME) {
        declare(self, scope, pattern, kind);
    } else if (pattern->kind == SYNTAX_PROPERTY || (pattern->kind == SYNTAX_ASSIGN && !pattern->operation)) {
        declare_pattern(self, scope, pattern->first, kind);
    } else if (pattern->kind == SYNTAX_ARRAY || pattern->kind == SYNTAX_OBJECT) {
        for (int i = 0; i < pattern->item_count; i++) {
            declare_pattern(self, scope, pattern->items[i], kind);
        }
    } else if (pattern->kind != SYNTAX_EMPTY) {
        refuse(self->space, pattern->position, "expected a name");
    }
}

static void declare_variables(resolver *self, syntax *scope, const syntax *variables) {
    for (int i = 0; i < variables->item_count; i++) {
        declare_pattern(self, scope, variables->items[i]->first, variables->declares);
    }
}

static void hoist_vars(resolver *self, syntax *scope, const syntax *node) {
    if (!node || !is_statement(node)) {
        return;
    }
    if (node->kind == SYNTAX_VARIABLES && node->declares == SYMBOL_VAR) {
        declare_variables(self, scope, node);
    }
    hoist_vars(self, scope, node->first);
    hoist_vars(self, scope, node->second);
    hoist_vars(self, scope, node->third);
    for (int i = 0; i < node->item_count; i++) {
        hoist_vars(self, scope, node->items[i]);
    }
}

static void hoist_statements(resolver *self, syntax *scope, const syntax *list) {
    for (int i = 0; i < list->item_count; i++) {
        const syntax *statement = list->items[i];
        if (statement->kind == SYNTAX_CASE) {
            hoist_statements(self, scope, statement);
        } else if (statement->kind == SYNTAX_DECLARATION) {
            declare(self, scope, statement->first, SYMBOL_FUNCTION)->function = statement->first;
        } else if (statement->kind == SYNTAX_VARIABLES && statement->declares != SYMBOL_VAR) {
            declare_variables(self, scope, statement);
        }
    }
}

static void resolve_items(resolver *self, syntax *list, const enclosure *inside) {
    list->is_open = true;
    for (int i = 0; i < list->item_count; i++) {
        resolve(self, list->items[i], inside);
    }
    list->is_open = false;
}

static void leave_scope(const syntax *scope) {
    for (symbol *declared = scope->scope; declared; declared = declared->next_in_scope) {
        declared->name->symbol = declared->shadowed;
        if (declared->history) {
            settle_var(declared);
        }
    }
}

static bool is_among(const char *name, const char *const *names, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (strcmp(name, names[i]) == 0) {
            return true;
        }
    }
    return false;
}

static _Noreturn void refuse_unknown(resolver *self, const syntax *name, const enclosure *around) {
    if (is_among(name->word->text, unsupported_globals, COUNT_OF(unsupported_globals))) {
        refuse(self->space, name->position, "'%s' is not supported in kernels", name->word->text);
    }
    suggestion nearest = {name->word->text};
    for (; around; around = around->outer) {
        for (const symbol *known = around->node->scope; known; known = known->next_in_scope) {
            suggest(&nearest, known->name->text);
        }
    }
    for (size_t i = 0; i < COUNT_OF(globals); i++) {
        suggest(&nearest, globals[i]);
    }
    suggest(&nearest, "this");
    suggest(&nearest, "return");
    refuse(self->space, name->position, "'%.60s' is not defined%s", name->word->text,
           suggestion_text(self->space, &nearest));
}

static void resolve_name(resolver *self, syntax *name, const enclosure *around) {
    symbol *found = name->word->symbol;
    name->symbol = found;
    if (!found && !is_among(name->word->text, globals, COUNT_OF(globals))) {
        refuse_unknown(self, name, around);
    }
    if (found && !found->first_use) {
        found->first_use = name;
    }
    if (found && found->kind == SYMBOL_VAR) {
        name->symbol = use_var(self, found, around);
    }
}

/* `exports.NAME` is a variable of the file: see module.c. */
static void name_export(syntax *node) {
    const syntax *object = node->kind == SYNTAX_MEMBER ? node->first : node;
    if (object != node && object->kind == SYNTAX_NAME && !object->word->symbol && node->word->exported &&
        strcmp(object->word->text, "exports") == 0) {
        *node = (syntax){SYNTAX_NAME, node->position, .word = node->word->exported};
    }
}

/* Babel, tsc and webpack write a call of an imported `add` as `(0, _module.add)(a, b)`. The module is unknown
 * here, so that means the helper of that name. */
static void name_import(syntax *node) {
    if (node->kind != SYNTAX_SEQUENCE || node->item_count != 2 || node->items[0]->kind != SYNTAX_NUMBER) {
        return;
    }
    const syntax *member = node->items[1];
    const syntax *module = member->kind == SYNTAX_MEMBER ? member->first : NULL;
    if (module && module->kind == SYNTAX_NAME && !module->word->symbol && member->word->symbol &&
        !is_among(module->word->text, globals, COUNT_OF(globals)) &&
        strcmp(module->word->text, "exports") != 0) {
        *node = (syntax){SYNTAX_NAME, member->position, .word = member->word};
    }
}

static void note_this(const enclosure *around) {
    while (around && (around->node->kind != SYNTAX_FUNCTION || around->node->is_arrow)) {
        around = around->outer;
    }
    if (around) {
        around->node->uses_own_this = true;
    }
}

static void resolve_assigned_name(resolver *self, syntax *name, const enclosure *around) {
    resolve_name(self, name, around);
    if (!name->symbol || name->symbol->kind == SYMBOL_CONST || name->symbol->kind == SYMBOL_FUNCTION) {
        refuse(self->space, name->position, "'%.60s' is a constant, and cannot be assigned",
               name->word->text);
    }
    name->symbol->is_variable = true;
}

/* `around` starts with the declaration, function or assignment that gives the pattern its value. */
static void resolve_pattern(resolver *self, syntax *pattern, const enclosure *around, bool declares) {
    name_export(pattern);
    if (pattern->kind == SYNTAX_NAME && declares) {
        symbol *declared = pattern->word->symbol;
        pattern->symbol = declared->kind == SYMBOL_VAR ? define_var(self, declared, around) : declared;
    } else if (pattern->kind == SYNTAX_NAME) {
        resolve_assigned_name(self, pattern, around);
    } else if (pattern->kind == SYNTAX_PROPERTY || (pattern->kind == SYNTAX_ASSIGN && !pattern->operation)) {
        resolve(self, pattern->second, around);
        resolve_pattern(self, pattern->first, around, declares);
    } else if (pattern->kind == SYNTAX_ARRAY || pattern->kind == SYNTAX_OBJECT) {
        for (int i = 0; i < pattern->item_count; i++) {
            resolve_pattern(self, pattern->items[i], around, declares);
        }
    } else if (pattern->kind == SYNTAX_INDEX || pattern->kind == SYNTAX_MEMBER) {
        resolve(self, pattern, around);
        if (pattern->first->symbol) {
            pattern->first->symbol->has_element_assigned = true;
        }
    } else if (pattern->kind != SYNTAX_EMPTY) {
        refuse(self->space, pattern->position, "this cannot be assigned to");
    }
}

static void resolve_function(resolver *self, syntax *function, const enclosure *inside) {
    for (int i = 0; i < function->item_count; i++) {
        declare_pattern(self, function, function->items[i], SYMBOL_PARAMETER);
    }
    hoist_vars(self, function, function->first);
    if (function->word && !function->word->symbol) {
        declare(self, function, function, SYMBOL_FUNCTION)->function = function;
    }
    for (int i = 0; i < function->item_count; i++) {
        resolve_pattern(self, function->items[i], inside, true);
    }
    resolve(self, function->first, inside);
    leave_scope(function);
}

static void resolve_variables(resolver *self, syntax *variables, const enclosure *inside) {
    bool is_in_list = inside->outer && inside->outer->node->is_open;
    if (variables->declares != SYMBOL_VAR && !is_in_list) {
        refuse(self->space, variables->position, "a declaration here needs braces around it");
    }
    for (int i = 0; i < variables->item_count; i++) {
        syntax *declarator = variables->items[i];
        resolve(self, declarator->second, inside);
        if (declarator->second) {
            resolve_pattern(self, declarator->first, inside, true);
        } else { /* A var keeps whatever value it had. */
            declarator->first->symbol = declarator->first->word->symbol;
            declarator->first->symbol->is_variable |= variables->declares != SYMBOL_VAR;
        }
    }
}

static bool is_loop(const syntax *node) {
    return node->kind == SYNTAX_WHILE || node->kind == SYNTAX_DO;
}

static const syntax *find_target(resolver *self, const syntax *jump, const enclosure *around) {
    bool is_break = jump->kind == SYNTAX_BREAK;
    const syntax *loop = NULL;
    for (; around && around->node->kind != SYNTAX_FUNCTION; around = around->outer) {
        const syntax *node = around->node;
        loop = is_loop(node) ? node : loop;
        if (!jump->word && (loop || (is_break && node->kind == SYNTAX_SWITCH))) {
            return node;
        }
        if (node->kind == SYNTAX_LABELLED && node->word == jump->word && (is_break || loop)) {
            return is_break ? node : loop;
        }
    }
    refuse(self->space, jump->position, "this '%s' is not inside a loop%s", is_break ? "break" : "continue",
           jump->word ? " with that label" : "");
}

static bool is_in_function(const enclosure *around) {
    while (around && around->node->kind != SYNTAX_FUNCTION) {
        around = around->outer;
    }
    return around;
}

static void resolve_assignment(resolver *self, syntax *assignment, const enclosure *inside) {
    if (redeclares_var(inside)) {
        resolve(self, assignment->second, inside);
        resolve_pattern(self, assignment->first, inside, true);
    } else {
        resolve_pattern(self, assignment->first, inside, false);
        resolve(self, assignment->second, inside);
    }
}

static void resolve_parts(resolver *self, syntax *node, const enclosure *around) {
    const enclosure inside = {node, around, ++self->clock};
    self->clock++;
    switch (node->kind) {
    case SYNTAX_THIS:
        note_this(around);
        return;
    case SYNTAX_NAME:
        resolve_name(self, node, around);
        return;
    case SYNTAX_FUNCTION:
        resolve_function(self, node, &inside);
        return;
    case SYNTAX_VARIABLES:
        resolve_variables(self, node, &inside);
        return;
    case SYNTAX_ASSIGN:
    case SYNTAX_POSTFIX:
        resolve_assignment(self, node, &inside);
        return;
    case SYNTAX_BREAK:
    case SYNTAX_CONTINUE:
        node->target = find_target(self, node, around);
        return;
    case SYNTAX_BLOCK:
    case SYNTAX_SWITCH:
        resolve(self, node->first, around);
        hoist_statements(self, node, node);
        resolve_items(self, node, &inside);
        leave_scope(node);
        return;
    default:
        if (node->kind == SYNTAX_RETURN && !is_in_function(around)) {
            refuse(self->space, node->position, "this 'return' is not inside a function");
        }
        resolve(self, node->first, &inside);
        resolve(self, node->second, &inside);
        resolve(self, node->third, &inside);
        resolve_items(self, node, &inside);
    }
}

static void resolve(resolver *self, syntax *node, const enclosure *around) {
    if (node) {
        name_import(node);
        name_export(node);
        node->is_entered = true;
        resolve_parts(self, node, around);
        node->is_entered = false;
    }
}

int resolve_names(workspace *space, syntax *file) {
    resolver self = {space};
    hoist_vars(&self, file, file);
    resolve(&self, file, NULL);
    return self.symbol_count;
}
