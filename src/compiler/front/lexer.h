/* Source text to tokens. The whole file is read at once, so that the parser can look past a parenthesis to
 * tell an arrow function from an expression. Spellings are interned: equal names are one `word`. */
#pragma once

#include "compiler/workspace.h"

typedef struct word {
    const char *text;
    struct symbol *symbol; /* What the name means just now, while names are being resolved. */
    struct word *next_in_bucket;
    struct word *exported; /* The name of the variable that stands for `exports.NAME`, if there is one. */
    bool names_function;   /* The parser has seen `function NAME`. */
} word;

typedef enum { TOKEN_END, TOKEN_NAME, TOKEN_PUNCTUATION, TOKEN_NUMBER, TOKEN_STRING } token_kind;

typedef struct token {
    token_kind kind;
    int position;
    bool starts_line;
    int closed_after; /* For '(': how many tokens on its ')' is, or 0. */
    word *word;       /* The spelling; of a string, what is between the quotes. */
    double number;
} token;

/* The workspace's source, up to a TOKEN_END. */
const token *tokenize(workspace *space);
