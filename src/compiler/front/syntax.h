/* The syntax tree. It is made once, when a kernel is created, and never changes afterwards.
 *
 * Patterns are parsed as the array and object literals that they look like, with SYNTAX_ASSIGN for a default
 * value. Every name is tied to its `symbol`, so later stages know nothing of JavaScript's scoping. */
#pragma once

#include "compiler/front/lexer.h"

typedef enum {
    /* Expressions. What each keeps in `first`, `second`, `third` and `items`: */
    SYNTAX_NUMBER,
    SYNTAX_BOOLEAN,
    SYNTAX_STRING,
    SYNTAX_NAME,
    SYNTAX_THIS,
    SYNTAX_ARRAY,       /* items */
    SYNTAX_OBJECT,      /* items, which are properties */
    SYNTAX_PROPERTY,    /* word: first */
    SYNTAX_MEMBER,      /* first.word */
    SYNTAX_INDEX,       /* first[second] */
    SYNTAX_CALL,        /* first(items), with or without `new` */
    SYNTAX_UNARY,       /* operation first */
    SYNTAX_BINARY,      /* first operation second */
    SYNTAX_CONDITIONAL, /* first ? second : third */
    SYNTAX_SEQUENCE,    /* items */
    SYNTAX_ASSIGN,      /* first operation= second, which is also ++first */
    SYNTAX_POSTFIX,     /* first++, as an assignment that gives the old value */
    SYNTAX_FUNCTION,    /* function word(items) first */

    /* Statements, which is_statement lists again. An expression is one too. */
    SYNTAX_EMPTY,       /* Also a hole in an array pattern. */
    SYNTAX_BLOCK,       /* { items } */
    SYNTAX_VARIABLES,   /* items, which are declarators */
    SYNTAX_DECLARATOR,  /* first = second */
    SYNTAX_DECLARATION, /* Of the function `first`. */
    SYNTAX_IF,          /* if (first) second else third */
    SYNTAX_WHILE,       /* for (; first; third) second, where the test and the step may be NULL */
    SYNTAX_DO,          /* do second while (first) */
    SYNTAX_SWITCH,      /* switch (first) { items } */
    SYNTAX_CASE,        /* case first: items, where `first` is NULL for the default */
    SYNTAX_LABELLED,    /* word: first */
    SYNTAX_BREAK,
    SYNTAX_CONTINUE,
    SYNTAX_RETURN /* return first */
} syntax_kind;

typedef enum {
    OPERATOR_NONE,
    OPERATOR_OR,
    OPERATOR_AND,
    OPERATOR_NULLISH,
    OPERATOR_BIT_OR,
    OPERATOR_BIT_XOR,
    OPERATOR_BIT_AND,
    OPERATOR_SHIFT_LEFT,
    OPERATOR_SHIFT_RIGHT,
    OPERATOR_SHIFT_RIGHT_UNSIGNED,
    OPERATOR_EQUAL,
    OPERATOR_NOT_EQUAL,
    OPERATOR_IDENTICAL,
    OPERATOR_NOT_IDENTICAL,
    OPERATOR_LESS,
    OPERATOR_LESS_EQUAL,
    OPERATOR_GREATER,
    OPERATOR_GREATER_EQUAL,
    OPERATOR_ADD,
    OPERATOR_SUBTRACT,
    OPERATOR_MULTIPLY,
    OPERATOR_DIVIDE,
    OPERATOR_REMAINDER,
    OPERATOR_POWER,
    OPERATOR_NOT,
    OPERATOR_BIT_NOT,
    OPERATOR_VOID
} syntax_operator;

static inline bool is_short_circuit(syntax_operator operation) {
    return operation == OPERATOR_AND || operation == OPERATOR_OR || operation == OPERATOR_NULLISH;
}

typedef enum { SYMBOL_VAR, SYMBOL_LET, SYMBOL_CONST, SYMBOL_PARAMETER, SYMBOL_FUNCTION } symbol_kind;

typedef struct syntax {
    syntax_kind kind;
    int position;
    int height; /* Of the tree below, to bound the recursion of whatever walks it. */
    syntax_operator operation;
    symbol_kind declares; /* Of SYNTAX_VARIABLES. */
    bool is_arrow;
    double number;
    word *word;
    struct syntax *first, *second, *third;
    struct syntax **items;
    int item_count;

    /* Set by resolve_names. */
    struct symbol *symbol;       /* Of a name; NULL for a global such as Math. */
    struct symbol *scope;        /* What a function, block or switch declares. */
    const struct syntax *target; /* The statement that a break or continue refers to. */
    bool is_open;                /* While the inside of this scope is being resolved. */
    bool is_entered;             /* While any part of the node is. */
    bool uses_own_this;          /* Of a function that is no arrow. */
} syntax;

static inline bool is_statement(const syntax *node) {
    const uint64_t statements = 1ULL << SYNTAX_EMPTY | 1ULL << SYNTAX_BLOCK | 1ULL << SYNTAX_VARIABLES |
                                1ULL << SYNTAX_DECLARATOR | 1ULL << SYNTAX_DECLARATION | 1ULL << SYNTAX_IF |
                                1ULL << SYNTAX_WHILE | 1ULL << SYNTAX_DO | 1ULL << SYNTAX_SWITCH |
                                1ULL << SYNTAX_CASE | 1ULL << SYNTAX_LABELLED | 1ULL << SYNTAX_BREAK |
                                1ULL << SYNTAX_CONTINUE | 1ULL << SYNTAX_RETURN;
    return statements >> node->kind & 1;
}

typedef struct symbol {
    word *name;
    symbol_kind kind;
    int id;
    /* It may hold different values over its life. Any other symbol is just a name for its first value. */
    bool is_variable;
    bool has_element_assigned;
    const syntax *function;      /* Of SYMBOL_FUNCTION. */
    const syntax *owner;         /* Whose `scope` it is in. */
    struct var_history *history; /* Of a `var`: see redeclared.c. */
    const syntax *first_use;
    struct symbol *next_in_scope, *shadowed;
} symbol;

typedef struct {
    const syntax *file;   /* A block of helpers and constants. */
    const syntax *kernel; /* The function that it exports, or else its last. */
    int symbol_count;
    bool asks_for_undefined; /* It has `??`, or something to compare with as `??` does. */
} syntax_tree;

/* Parses the workspace's source and resolves its names. */
syntax_tree parse_kernel(workspace *space);
/* The same without resolving, for a function whose helpers are elsewhere. It cannot be lowered. */
syntax_tree parse_unresolved(workspace *space);
/* As parse_kernel, for a file that has no kernel. */
syntax_tree parse_helpers(workspace *space);

/* As the kernel calls its parameter, where that is a plain name. */
const char *argument_name(workspace *space, const syntax_tree *tree, int index);
