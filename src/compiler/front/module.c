/* The top of the file: its exports, as ES modules and CommonJS write them, and which function is the kernel.
 */
#include "compiler/front/names.h"
#include "compiler/front/parser.h"

#include <string.h>

typedef struct {
    parser tokens;
    syntax *file;
    const syntax *exported; /* A function, a statement that defines one, or a name. */
} module;

static bool is_name(const syntax *node, const char *name) {
    return node->kind == SYNTAX_NAME && strcmp(node->word->text, name) == 0;
}

static bool is_member(const syntax *node, const char *object, const char *name) {
    return node->kind == SYNTAX_MEMBER && is_name(node->first, object) &&
           (!name || strcmp(node->word->text, name) == 0);
}

static bool assigns_export(const syntax *node) {
    return node && node->kind == SYNTAX_ASSIGN && !node->operation &&
           (is_member(node->first, "exports", NULL) || is_member(node->first, "module", "exports"));
}

static bool assigns_default(const syntax *node) {
    return assigns_export(node) &&
           (is_member(node->first, "module", NULL) || is_member(node->first, "exports", "default"));
}

/* Object.defineProperty(exports, "__esModule", ...), and exports.a = exports.b = void 0. */
static bool is_preamble(const syntax *node) {
    if (node->kind == SYNTAX_CALL) {
        return is_member(node->first, "Object", "defineProperty") && node->item_count > 0 &&
               is_name(node->items[0], "exports");
    }
    return assigns_export(node) && (node->second->operation == OPERATOR_VOID || is_preamble(node->second));
}

/* exports.NAME = VALUE declares a variable, which names.c finds for each later exports.NAME. */
static syntax *declare_export(module *self, const syntax *assignment) {
    workspace *space = self->tokens.space;
    word *name = assignment->first->word;
    if (!name->exported) {
        name->exported = NEW(space, word, 1);
        name->exported->text = workspace_format(space, "exports.%s", name->text);
    }
    syntax *parts = NEW(space, syntax, 3);
    parts[0] = (syntax){SYNTAX_VARIABLES, assignment->position, .declares = SYMBOL_VAR};
    parts[1] =
        (syntax){SYNTAX_DECLARATOR, assignment->position, .first = &parts[2], .second = assignment->second};
    parts[2] = (syntax){SYNTAX_NAME, assignment->first->position, .word = name->exported};
    add_item(&self->tokens, parts, measure_height(&self->tokens, &parts[1]));
    return parts;
}

/* A name is left out, since it may be exported before it is defined. */
static void export_default(module *self, syntax *exported) {
    self->exported = exported;
    if (exported->kind != SYNTAX_NAME) {
        add_item(&self->tokens, self->file, exported);
    }
}

static void add_statement(module *self, syntax *statement) {
    for (int i = 0; statement->kind == SYNTAX_VARIABLES && i < statement->item_count; i++) {
        syntax *declarator = statement->items[i];
        if (assigns_default(declarator->second)) { /* Babel's var _default = exports.default = ... */
            declarator->second = declarator->second->second;
            self->exported = declarator->second;
        }
    }
    if (statement->kind == SYNTAX_SEQUENCE) {
        for (int i = 0; i < statement->item_count; i++) {
            add_statement(self, statement->items[i]);
        }
    } else if (is_preamble(statement)) {
        return;
    } else if (assigns_default(statement)) {
        export_default(self, statement->second);
    } else {
        add_item(&self->tokens, self->file,
                 assigns_export(statement) ? declare_export(self, statement) : statement);
    }
}

/* After `export {`. Only the default matters to a kernel. */
static void parse_export_list(module *self) {
    parser *tokens = &self->tokens;
    while (!accept_token(tokens, "}")) {
        syntax *name = new_syntax(tokens, SYNTAX_NAME);
        name->word = expect_name(tokens);
        if (accept_token(tokens, "as")) {
            self->exported = token_is(tokens->next, "default") ? name : self->exported;
            tokens->next += tokens->next->kind != TOKEN_END;
        }
        if (!token_is(tokens->next, "}")) {
            expect_token(tokens, ",");
        }
    }
    end_statement(tokens);
}

static void parse_top_statement(module *self) {
    parser *tokens = &self->tokens;
    bool is_export = accept_token(tokens, "export");
    if (is_export && accept_token(tokens, "{")) {
        parse_export_list(self);
    } else if (is_export && accept_token(tokens, "default")) {
        export_default(self, parse_statement(tokens));
    } else {
        add_statement(self, starts_method(tokens->next) ? parse_method(tokens) : parse_statement(tokens));
    }
}

static syntax_tree parse_module(workspace *space, const syntax **exported) {
    module self = {{space, tokenize(space)}};
    self.tokens.next = self.tokens.first;
    syntax_tree tree = {0};
    for (const token *each = self.tokens.next; each->kind != TOKEN_END; each++) {
        tree.asks_for_undefined |= token_is(each, "??") || token_is(each, "?\?=") || token_is(each, "null") ||
                                   token_is(each, "undefined") || token_is(each, "void");
    }
    tree.file = self.file = new_syntax(&self.tokens, SYNTAX_BLOCK);
    while (self.tokens.next->kind != TOKEN_END) {
        parse_top_statement(&self);
    }
    *exported = self.exported;
    return tree;
}

syntax_tree parse_helpers(workspace *space) {
    syntax_tree tree = parse_module(space, &(const syntax *){NULL});
    tree.symbol_count = resolve_names(space, (syntax *)tree.file);
    return tree;
}

/* ---- The kernel ---- */

/* A function at the top of the file. */
typedef struct {
    const syntax *function;
    const word *name;
} definition;

static definition defining(const syntax *function, const word *name, const word *wanted) {
    bool fits = function && function->kind == SYNTAX_FUNCTION && (!wanted || name == wanted);
    return (definition){fits ? function : NULL, name};
}

/* The last that the statement makes, of any name if `wanted` is NULL. Its function is NULL if there is none.
 */
static definition definition_in(const syntax *statement, const word *wanted) {
    if (statement->kind == SYNTAX_DECLARATION) {
        return defining(statement->first, statement->first->word, wanted);
    }
    definition found = defining(statement, NULL, wanted);
    for (int i = statement->item_count - 1; statement->kind == SYNTAX_VARIABLES && i >= 0 && !found.function;
         i--) {
        found = defining(statement->items[i]->second, statement->items[i]->first->word, wanted);
    }
    return found;
}

static definition last_definition(const syntax *file, const word *wanted) {
    definition found = {0};
    for (int i = file->item_count - 1; i >= 0 && !found.function; i--) {
        found = definition_in(file->items[i], wanted);
    }
    return found;
}

/* Follows `var name = other`, which esbuild makes of `export default other`. */
static const word *first_name_of(const syntax *file, const word *name) {
    for (int i = file->item_count - 1; i >= 0; i--) {
        const syntax *statement = file->items[i];
        for (int place = statement->item_count - 1; statement->kind == SYNTAX_VARIABLES && place >= 0;
             place--) {
            const syntax *declarator = statement->items[place];
            if (declarator->first->word == name && declarator->second &&
                declarator->second->kind == SYNTAX_NAME) {
                name = declarator->second->word;
            }
        }
    }
    return name;
}

static const syntax *exported_kernel(workspace *space, const syntax *file, const syntax *exported) {
    definition chosen = exported->kind == SYNTAX_NAME
                            ? last_definition(file, first_name_of(file, exported->word))
                            : definition_in(exported, NULL);
    if (!chosen.function) {
        refuse(space, exported->position,
               "the export is the kernel, so it must be a function, or the name that one was defined with");
    }
    return chosen.function;
}

static const syntax *last_kernel(workspace *space, const syntax *file) {
    definition last = last_definition(file, NULL);
    if (!last.function) {
        refuse(space, NO_POSITION, "there is no function in it; a kernel is the last function of its source");
    }
    /* JavaScript lets helpers follow their callers, and running one as the kernel would go unnoticed. */
    for (const symbol *declared = file->scope; last.name && declared; declared = declared->next_in_scope) {
        if (declared->name == last.name && declared->first_use &&
            declared->first_use->position < last.function->position) {
            refuse(
                space, declared->first_use->position,
                "'%.60s' is a helper here, but as the last function it would be the kernel: put the kernel "
                "last, or mark it with 'export default'",
                declared->name->text);
        }
    }
    return last.function;
}

static syntax_tree parse_and_find_kernel(workspace *space, bool resolves) {
    const syntax *exported = NULL;
    syntax_tree tree = parse_module(space, &exported);
    tree.symbol_count = resolves ? resolve_names(space, (syntax *)tree.file) : 0;
    tree.kernel = exported ? exported_kernel(space, tree.file, exported) : last_kernel(space, tree.file);
    return tree;
}

syntax_tree parse_kernel(workspace *space) {
    return parse_and_find_kernel(space, true);
}

syntax_tree parse_unresolved(workspace *space) {
    return parse_and_find_kernel(space, false);
}

const char *argument_name(workspace *space, const syntax_tree *tree, int index) {
    const syntax *parameter = tree->kernel->items[index];
    parameter = parameter->kind == SYNTAX_ASSIGN ? parameter->first : parameter;
    return parameter->kind == SYNTAX_NAME ? parameter->word->text
                                          : workspace_format(space, "argument%d", index + 1);
}
