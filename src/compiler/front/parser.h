/* Tokens to a syntax tree, by recursive descent. parser.c reads statements, parse_expression.c
 * expressions, and module.c the file around them.
 * JavaScript that kernels lack is recognised far enough to be refused by name. */
#pragma once

#include "compiler/front/syntax.h"

#include <string.h>

typedef struct {
    workspace *space;
    const token *first, *next;
    int depth;
} parser;

/* Nearly every comparison fails, and the first character says so without a call. */
static ALWAYS_INLINE bool token_is(const token *candidate, const char *spelling) {
    const char *text = candidate->word->text;
    return *text == *spelling && candidate->kind != TOKEN_STRING && strcmp(text, spelling) == 0;
}

bool accept_token(parser *self, const char *spelling);
void expect_token(parser *self, const char *spelling);
_Noreturn void refuse_token(parser *self, const char *expected);
word *expect_name(parser *self);

/* A node at the next token. */
syntax *new_syntax(parser *self, syntax_kind kind);
void add_item(parser *self, syntax *parent, syntax *item);
/* Every recursion goes between these two, which enforce MAX_NESTING. */
void descend(parser *self);
syntax *ascend(parser *self, syntax *finished);
/* For a node that a loop has put on top of another. */
syntax *measure_height(parser *self, syntax *node);

bool is_plain_name(const token *candidate);
void end_statement(parser *self);
syntax *parse_statement(parser *self);
/* Whether a method starts here, as in `name(a, b) {`; and reading one. */
bool starts_method(const token *next);
syntax *parse_method(parser *self);
syntax *parse_block(parser *self);
syntax *parse_expression(parser *self);
syntax *parse_assignment(parser *self);
syntax *parse_primary(parser *self);
