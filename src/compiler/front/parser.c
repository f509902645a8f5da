/* Parsing statements, and the steps on tokens that all of the parser shares. Both forms of `for` become a
 * block around a `while` here. A node's *height* is the length of the longest path below it, which is limited
 * so that later stages can recurse without running out of stack. */
#include "compiler/front/parser.h"

#include "compiler/limits.h"

#include <string.h>

static const char *const keywords[] = {"break", "case",   "const",  "continue", "default", "do",
                                       "else",  "false",  "for",    "function", "if",      "let",
                                       "new",   "return", "switch", "this",     "true",    "var",
                                       "void",  "while",  "export", "debugger"};

static const char *const unsupported_keywords[] = {
    "async",      "await", "catch", "class", "delete", "extends", "finally", "import", "in",
    "instanceof", "super", "throw", "try",   "typeof", "with",    "yield",   "..."};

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

static bool starts_type(const token *next) {
    static const char *const types[] = {"number",   "boolean", "any", "unknown", "void",
                                        "readonly", "[",       "{",   "("};
    return token_is_among(next, types, COUNT_OF(types)) ||
           (next->kind == TOKEN_NAME && next->word->text[0] >= 'A' && next->word->text[0] <= 'Z');
}

/* Of a token that JavaScript has no place for, and that is not the first. */
static bool looks_like_typescript(const token *found) {
    static const char *const declarations[] = {"interface", "type", "enum", "declare", "namespace"};
    static const char *const before_types[] = {":", "as", "satisfies", "<"};
    const token *before = found - 1;
    bool follows_value = before->kind == TOKEN_NAME || token_is(before, "]") || token_is(before, ")");
    return (token_is_among(found, before_types, COUNT_OF(before_types)) && starts_type(found + 1)) ||
           (token_is(found, "as") && token_is(found + 1, "const")) ||
           (token_is(found, "!") && follows_value) ||
           (found->kind == TOKEN_NAME && token_is_among(before, declarations, COUNT_OF(declarations)));
}

void refuse_token(parser *self, const char *expected) {
    const token *found = self->next;
    if (found != self->first && looks_like_typescript(found)) {
        refuse(self->space, found->position,
               "this looks like TypeScript; kernels are JavaScript, so remove the types with tsc or esbuild "
               "first");
    }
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

bool is_plain_name(const token *candidate) {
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

void end_statement(parser *self) {
    if (!statement_may_end(self)) {
        refuse_token(self, "';'");
    }
    accept_token(self, ";");
}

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

static syntax *parse_variables(parser *self, bool is_in_for) {
    syntax *variables = new_syntax(self, SYNTAX_VARIABLES);
    variables->declares = token_is(self->next, "var")   ? SYMBOL_VAR
                          : token_is(self->next, "let") ? SYMBOL_LET
                                                        : SYMBOL_CONST;
    self->next++;
    do {
        syntax *declarator = new_syntax(self, SYNTAX_DECLARATOR);
        declarator->first = parse_primary(self);
        if (token_is(self->next, "in")) {
            refuse(self->space, self->next->position, "'for...in' is not supported in kernels");
        }
        bool takes_elements = is_in_for && variables->item_count == 0 && token_is(self->next, "of");
        if (accept_token(self, "=")) {
            declarator->second = parse_assignment(self);
        } else if (!takes_elements &&
                   (variables->declares == SYMBOL_CONST || declarator->first->kind != SYNTAX_NAME)) {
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

static syntax *joined(parser *self, syntax_kind kind, syntax_operator operation, syntax *first,
                      syntax *second) {
    syntax *node = new_syntax(self, kind);
    node->operation = operation;
    node->first = first;
    node->second = second;
    return measure_height(self, node);
}

static syntax *with_word(parser *self, syntax_kind kind, word *name, syntax *first) {
    syntax *node = joined(self, kind, OPERATOR_NONE, first, NULL);
    node->word = name;
    return node;
}

/* for (const item of items) BODY is
 * { let list = items, i = 0; for (; i < list.length; i += 1) { const item = list[i]; BODY } },
 * with names that no source can spell. `head` is the declaration, or what is assigned. */
static syntax *parse_for_of(parser *self, syntax *loop, syntax *head) {
    enum { LIST, COUNTER, LENGTH, WORD_COUNT };
    word *words = NEW(self->space, word, WORD_COUNT);
    words[LIST].text = "the array of for...of";
    words[COUNTER].text = "the counter of for...of";
    words[LENGTH].text = "length";
    syntax *names[2][4];
    for (int i = 0; i < 8; i++) {
        names[i / 4][i % 4] = with_word(self, SYNTAX_NAME, &words[i / 4], NULL);
    }
    syntax *element = joined(self, SYNTAX_INDEX, OPERATOR_NONE, names[LIST][0], names[COUNTER][0]);
    syntax *length = with_word(self, SYNTAX_MEMBER, &words[LENGTH], names[LIST][1]);
    loop->first = joined(self, SYNTAX_BINARY, OPERATOR_LESS, names[COUNTER][1], length);
    loop->third =
        joined(self, SYNTAX_ASSIGN, OPERATOR_ADD, names[COUNTER][2], new_syntax(self, SYNTAX_NUMBER));
    loop->third->second->number = 1;
    if (head->kind == SYNTAX_VARIABLES) {
        head->items[0]->second = element;
    } else {
        head = joined(self, SYNTAX_ASSIGN, OPERATOR_NONE, head, element);
    }

    syntax *start = new_syntax(self, SYNTAX_VARIABLES);
    start->declares = SYMBOL_LET;
    add_item(self, start,
             joined(self, SYNTAX_DECLARATOR, OPERATOR_NONE, names[LIST][2], parse_assignment(self)));
    add_item(
        self, start,
        joined(self, SYNTAX_DECLARATOR, OPERATOR_NONE, names[COUNTER][3], new_syntax(self, SYNTAX_NUMBER)));
    expect_token(self, ")");
    loop->second = new_syntax(self, SYNTAX_BLOCK);
    add_item(self, loop->second, head);
    add_item(self, loop->second, parse_statement(self));
    return start;
}

/* Becomes a block of the first clause and a while loop. */
static syntax *parse_for(parser *self, syntax *loop) {
    syntax *block = new_syntax(self, SYNTAX_BLOCK);
    expect_token(self, "(");
    syntax *start = token_is(self->next, ";") ? new_syntax(self, SYNTAX_EMPTY)
                    : starts_variables(self)  ? parse_variables(self, true)
                                              : parse_expression(self);
    loop->kind = SYNTAX_WHILE;
    if (accept_token(self, "of")) {
        start = parse_for_of(self, loop, start);
    } else {
        expect_token(self, ";");
        loop->first = parse_expression_before(self, ";");
        loop->third = parse_expression_before(self, ")");
        loop->second = parse_statement(self);
    }
    add_item(self, block, start);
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
    if (!accept_token(self, "debugger") && !token_is(self->next, ";")) {
        statement = starts_variables(self) ? parse_variables(self, false) : parse_expression(self);
    }
    end_statement(self);
    /* A lone string is a directive, such as "use strict". */
    statement->kind = statement->kind == SYNTAX_STRING ? SYNTAX_EMPTY : statement->kind;
    return statement;
}

syntax *parse_statement(parser *self) {
    descend(self);
    return ascend(self, parse_any_statement(self));
}
