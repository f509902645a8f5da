#include "compiler/front/parser.h"

#include "compiler/limits.h"

#include <string.h>

static const char *const keywords[] = {
    "break", "case", "const",  "continue", "default", "do",   "else", "false", "for",   "function", "if",
    "let",   "new",  "return", "switch",   "this",    "true", "var",  "void",  "while", "export"};

static const char *const unsupported_keywords[] = {
    "async",   "await",  "catch", "class",      "debugger", "delete", "extends",
    "finally", "import", "in",    "instanceof", "null",     "super",  "throw",
    "try",     "typeof", "with",  "yield",      "...",      "??",     "?\?="};

bool token_is(const token *candidate, const char *spelling) {
    return candidate->kind != TOKEN_STRING && strcmp(candidate->word->text, spelling) == 0;
}

static bool token_is_among(const token *candidate, const char *const *spellings, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (token_is(candidate, spellings[i])) {
            return true;
        }
    }
    return false;
}

static bool is_unsupported(const token *candidate) {
    return token_is_among(candidate, unsupported_keywords, COUNT_OF(unsupported_keywords));
}

bool accept_token(parser *self, const char *spelling) {
    bool matches = token_is(self->next, spelling);
    self->next += matches;
    return matches;
}

void refuse_token(parser *self, const char *expected) {
    const token *found = self->next;
    if (is_unsupported(found)) {
        refuse(self->space, found->position, "'%s' is not supported in kernels", found->word->text);
    }
    if (found->kind == TOKEN_END) {
        refuse(self->space, found->position, "expected %s, but the source ends", expected);
    }
    refuse(self->space, found->position, "expected %s, not '%.40s'", expected, found->word->text);
}

void expect_token(parser *self, const char *spelling) {
    if (!accept_token(self, spelling)) {
        refuse_token(self, workspace_format(self->space, "'%s'", spelling));
    }
}

static bool is_plain_name(const token *candidate) {
    return candidate->kind == TOKEN_NAME && !token_is_among(candidate, keywords, COUNT_OF(keywords)) &&
           !is_unsupported(candidate);
}

word *expect_name(parser *self) {
    if (!is_plain_name(self->next)) {
        refuse_token(self, "a name or a value");
    }
    return (self->next++)->word;
}

syntax *new_syntax(parser *self, syntax_kind kind) {
    syntax *node = NEW(self->space, syntax, 1);
    node->kind = kind;
    node->position = self->next->position;
    return node;
}

void add_item(parser *self, syntax *parent, syntax *item) {
    APPEND(self->space, parent->items, parent->item_count, item);
    parent->height = (int)max_i64(parent->height, item->height + 1);
}

static void check_nesting(parser *self, int depth, int position) {
    if (depth > MAX_NESTING) {
        refuse(self->space, position, "this is nested more than %d deep, which is the limit", MAX_NESTING);
    }
}

void descend(parser *self) {
    check_nesting(self, ++self->depth, self->next->position);
}

syntax *measure_height(parser *self, syntax *node) {
    const syntax *children[] = {node->first, node->second, node->third};
    for (size_t i = 0; i < COUNT_OF(children); i++) {
        node->height = (int)max_i64(node->height, children[i] ? children[i]->height + 1 : 0);
    }
    check_nesting(self, node->height, node->position);
    return node;
}

syntax *ascend(parser *self, syntax *finished) {
    self->depth--;
    return measure_height(self, finished);
}

static bool statement_may_end(const parser *self) {
    const token *next = self->next;
    return next->starts_line || next->kind == TOKEN_END || token_is(next, "}") || token_is(next, ";");
}

static void end_statement(parser *self) {
    if (!statement_may_end(self)) {
        refuse_token(self, "';'");
    }
    accept_token(self, ";");
}

static syntax *parse_statement(parser *self);

syntax *parse_block(parser *self) {
    syntax *block = new_syntax(self, SYNTAX_BLOCK);
    expect_token(self, "{");
    while (!accept_token(self, "}")) {
        if (self->next->kind == TOKEN_END) {
            refuse(self->space, block->position, "this '{' is never closed");
        }
        add_item(self, block, parse_statement(self));
    }
    return block;
}

static bool starts_variables(const parser *self) {
    return token_is(self->next, "var") || token_is(self->next, "let") || token_is(self->next, "const");
}

static syntax *parse_variables(parser *self) {
    syntax *variables = new_syntax(self, SYNTAX_VARIABLES);
    variables->declares = token_is(self->next, "var")   ? SYMBOL_VAR
                          : token_is(self->next, "let") ? SYMBOL_LET
                                                        : SYMBOL_CONST;
    self->next++;
    do {
        syntax *declarator = new_syntax(self, SYNTAX_DECLARATOR);
        declarator->first = parse_primary(self);
        if (token_is(self->next, "of") || token_is(self->next, "in")) {
            refuse(self->space, self->next->position, "'for...%s' is not supported in kernels",
                   self->next->word->text);
        }
        if (accept_token(self, "=")) {
            declarator->second = parse_assignment(self);
        } else if (variables->declares == SYMBOL_CONST || declarator->first->kind != SYNTAX_NAME) {
            refuse_token(self, "'='");
        }
        add_item(self, variables, measure_height(self, declarator));
    } while (accept_token(self, ","));
    return variables;
}

static syntax *parse_condition(parser *self) {
    expect_token(self, "(");
    syntax *condition = parse_expression(self);
    expect_token(self, ")");
    return condition;
}

static syntax *parse_expression_before(parser *self, const char *end) {
    syntax *expression = token_is(self->next, end) ? NULL : parse_expression(self);
    expect_token(self, end);
    return expression;
}

/* Becomes a block of the first clause and a while loop. */
static syntax *parse_for(parser *self, syntax *loop) {
    syntax *block = new_syntax(self, SYNTAX_BLOCK);
    expect_token(self, "(");
    if (!token_is(self->next, ";")) {
        add_item(self, block, starts_variables(self) ? parse_variables(self) : parse_expression(self));
    }
    expect_token(self, ";");
    loop->kind = SYNTAX_WHILE;
    loop->first = parse_expression_before(self, ";");
    loop->third = parse_expression_before(self, ")");
    loop->second = parse_statement(self);
    add_item(self, block, measure_height(self, loop));
    return block;
}

static syntax *parse_while(parser *self, syntax *loop) {
    loop->kind = SYNTAX_WHILE;
    loop->first = parse_condition(self);
    loop->second = parse_statement(self);
    return loop;
}

static syntax *parse_do(parser *self, syntax *loop) {
    loop->kind = SYNTAX_DO;
    loop->second = parse_statement(self);
    expect_token(self, "while");
    loop->first = parse_condition(self);
    accept_token(self, ";");
    return loop;
}

static syntax *parse_if(parser *self, syntax *branch) {
    branch->kind = SYNTAX_IF;
    branch->first = parse_condition(self);
    branch->second = parse_statement(self);
    branch->third = accept_token(self, "else") ? parse_statement(self) : NULL;
    return branch;
}

static syntax *parse_switch(parser *self, syntax *choice) {
    choice->kind = SYNTAX_SWITCH;
    choice->first = parse_condition(self);
    expect_token(self, "{");
    bool has_default = false;
    while (!accept_token(self, "}")) {
        syntax *clause = new_syntax(self, SYNTAX_CASE);
        if (!has_default && accept_token(self, "default")) {
            has_default = true;
        } else {
            expect_token(self, "case");
            clause->first = parse_expression(self);
        }
        expect_token(self, ":");
        while (!token_is(self->next, "case") && !token_is(self->next, "default") &&
               !token_is(self->next, "}")) {
            add_item(self, clause, parse_statement(self));
        }
        add_item(self, choice, measure_height(self, clause));
        check_nesting(self, choice->item_count, clause->position);
    }
    return choice;
}

static syntax *parse_jump(parser *self, syntax *jump) {
    jump->kind = token_is(self->next - 1, "break") ? SYNTAX_BREAK : SYNTAX_CONTINUE;
    jump->word = statement_may_end(self) ? NULL : expect_name(self);
    end_statement(self);
    return jump;
}

static syntax *parse_return(parser *self, syntax *exit) {
    exit->kind = SYNTAX_RETURN;
    exit->first = statement_may_end(self) ? NULL : parse_expression(self);
    end_statement(self);
    return exit;
}

static const struct {
    const char *keyword;
    syntax *(*parse)(parser *self, syntax *statement);
} statement_parsers[] = {{"if", parse_if},         {"for", parse_for},       {"while", parse_while},
                         {"do", parse_do},         {"switch", parse_switch}, {"break", parse_jump},
                         {"continue", parse_jump}, {"return", parse_return}};

static syntax *parse_any_statement(parser *self) {
    syntax *statement = new_syntax(self, SYNTAX_EMPTY);
    for (size_t i = 0; i < COUNT_OF(statement_parsers); i++) {
        if (accept_token(self, statement_parsers[i].keyword)) {
            return statement_parsers[i].parse(self, statement);
        }
    }
    if (token_is(self->next, "{")) {
        return parse_block(self);
    }
    if (token_is(self->next, "function")) {
        statement->first = parse_primary(self);
        statement->kind = SYNTAX_DECLARATION;
        return statement->first->word ? statement : statement->first;
    }
    if (is_plain_name(self->next) && token_is(self->next + 1, ":")) {
        statement->kind = SYNTAX_LABELLED;
        statement->word = self->next->word;
        self->next += 2;
        statement->first = parse_statement(self);
        return statement;
    }
    if (!token_is(self->next, ";")) {
        statement = starts_variables(self) ? parse_variables(self) : parse_expression(self);
    }
    end_statement(self);
    /* A lone string is a directive, such as "use strict". */
    statement->kind = statement->kind == SYNTAX_STRING ? SYNTAX_EMPTY : statement->kind;
    return statement;
}

static syntax *parse_statement(parser *self) {
    descend(self);
    return ascend(self, parse_any_statement(self));
}

/* So that a file can be both a kernel and a module. Returns whether what follows is the module's one export.
 */
static bool skip_export(parser *self) {
    const token *next = self->next;
    if (token_is(next, "module") && token_is(next + 1, ".") && token_is(next + 2, "exports") &&
        token_is(next + 3, "=")) {
        self->next += 4;
        return true;
    }
    return accept_token(self, "export") && accept_token(self, "default");
}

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

static const syntax *exported_kernel(workspace *space, const syntax *file, const syntax *exported) {
    definition chosen =
        exported->kind == SYNTAX_NAME ? last_definition(file, exported->word) : definition_in(exported, NULL);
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

syntax_tree parse_kernel(workspace *space) {
    parser self = {space, tokenize(space)};
    syntax *file = new_syntax(&self, SYNTAX_BLOCK);
    const syntax *exported = NULL;
    while (self.next->kind != TOKEN_END) {
        bool is_exported = skip_export(&self);
        syntax *statement = parse_statement(&self);
        add_item(&self, file, statement);
        exported = is_exported ? statement : exported;
    }
    int symbol_count = resolve_names(space, file);
    const syntax *kernel = exported ? exported_kernel(space, file, exported) : last_kernel(space, file);
    return (syntax_tree){file, kernel, symbol_count};
}
