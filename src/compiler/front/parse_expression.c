/* Parsing expressions. From the tightest binding to the loosest, the levels are primary, postfix, unary,
 * binary (by the table of precedences below), assignment and sequence. A pattern such as `[a, b]` is parsed
 * as the expression that it looks like, and lowering takes it apart. */
#include "compiler/front/parser.h"

#include <string.h>

typedef struct {
    const char *spelling;
    const char *assigning; /* The spelling of its assignment, or "". */
    syntax_operator operation;
    int precedence;
} binary_operator;

static const binary_operator binary_operators[] = {
    {"??", "?\?=", OPERATOR_NULLISH, 0},
    {"||", "||=", OPERATOR_OR, 1},
    {"&&", "&&=", OPERATOR_AND, 2},
    {"|", "|=", OPERATOR_BIT_OR, 3},
    {"^", "^=", OPERATOR_BIT_XOR, 4},
    {"&", "&=", OPERATOR_BIT_AND, 5},
    {"==", "", OPERATOR_EQUAL, 6},
    {"!=", "", OPERATOR_NOT_EQUAL, 6},
    {"===", "", OPERATOR_IDENTICAL, 6},
    {"!==", "", OPERATOR_NOT_IDENTICAL, 6},
    {"<", "", OPERATOR_LESS, 7},
    {"<=", "", OPERATOR_LESS_EQUAL, 7},
    {">", "", OPERATOR_GREATER, 7},
    {">=", "", OPERATOR_GREATER_EQUAL, 7},
    {"<<", "<<=", OPERATOR_SHIFT_LEFT, 8},
    {">>", ">>=", OPERATOR_SHIFT_RIGHT, 8},
    {">>>", ">>>=", OPERATOR_SHIFT_RIGHT_UNSIGNED, 8},
    {"+", "+=", OPERATOR_ADD, 9},
    {"-", "-=", OPERATOR_SUBTRACT, 9},
    {"*", "*=", OPERATOR_MULTIPLY, 10},
    {"/", "/=", OPERATOR_DIVIDE, 10},
    {"%", "%=", OPERATOR_REMAINDER, 10},
    {"**", "**=", OPERATOR_POWER, 11},
};

static const struct {
    const char *spelling;
    syntax_operator operation;
} unary_operators[] = {{"-", OPERATOR_SUBTRACT},
                       {"+", OPERATOR_ADD},
                       {"!", OPERATOR_NOT},
                       {"~", OPERATOR_BIT_NOT},
                       {"void", OPERATOR_VOID}};

static const binary_operator *find_operator(const token *next, bool assigning) {
    for (size_t i = 0; next->kind == TOKEN_PUNCTUATION && i < COUNT_OF(binary_operators); i++) {
        if (token_is(next, assigning ? binary_operators[i].assigning : binary_operators[i].spelling)) {
            return &binary_operators[i];
        }
    }
    return NULL;
}

static syntax_operator unary_operator(const token *next) {
    for (size_t i = 0; i < COUNT_OF(unary_operators); i++) {
        if (token_is(next, unary_operators[i].spelling)) {
            return unary_operators[i].operation;
        }
    }
    return OPERATOR_NONE;
}

/* After the opening bracket. A comma may trail. */
static void parse_list(parser *self, syntax *list, const char *end, syntax *(*parse_item)(parser *self)) {
    while (!accept_token(self, end)) {
        add_item(self, list, parse_item(self));
        if (!token_is(self->next, end) && !accept_token(self, ",")) {
            refuse_token(self, workspace_format(self->space, "',' or '%s'", end));
        }
    }
}

static syntax *parse_element(parser *self) {
    return token_is(self->next, ",") ? new_syntax(self, SYNTAX_EMPTY) : parse_assignment(self);
}

static syntax *parse_property(parser *self) {
    syntax *property = new_syntax(self, SYNTAX_PROPERTY);
    if (self->next->kind != TOKEN_NAME && self->next->kind != TOKEN_STRING) {
        refuse_token(self, "a property's name");
    }
    property->word = self->next->word;
    if (starts_method(self->next)) {
        property->first = parse_method(self);
        return measure_height(self, property);
    }
    if (token_is(self->next + 1, ":")) {
        self->next += 2;
    } else if (!strchr(",}=", self->next[1].word->text[0])) {
        self->next++;
        refuse_token(self, "':'");
    }
    property->first = parse_assignment(self);
    return measure_height(self, property);
}

static syntax *parse_function(parser *self, syntax *function) {
    function->kind = SYNTAX_FUNCTION;
    if (token_is(self->next, "*")) {
        refuse(self->space, self->next->position, "generators are not supported in kernels");
    }
    function->word = token_is(self->next, "(") ? NULL : expect_name(self);
    if (function->word) {
        function->word->names_function = true;
    }
    expect_token(self, "(");
    parse_list(self, function, ")", parse_assignment);
    function->first = parse_block(self);
    return function;
}

bool starts_method(const token *next) {
    return is_plain_name(next) && next[1].closed_after && token_is(next + next[1].closed_after + 2, "{");
}

/* Its name is no variable. */
syntax *parse_method(parser *self) {
    syntax *method = new_syntax(self, SYNTAX_FUNCTION);
    self->next++;
    descend(self);
    return ascend(self, parse_function(self, method));
}

static bool starts_arrow(const token *next) {
    return (next->kind == TOKEN_NAME || next->closed_after) && token_is(next + next->closed_after + 1, "=>");
}

static syntax *parse_arrow(parser *self) {
    syntax *function = new_syntax(self, SYNTAX_FUNCTION);
    function->is_arrow = true;
    if (accept_token(self, "(")) {
        parse_list(self, function, ")", parse_assignment);
    } else {
        add_item(self, function, parse_primary(self));
    }
    expect_token(self, "=>");
    if (token_is(self->next, "{")) {
        function->first = parse_block(self);
        return function;
    }
    function->first = new_syntax(self, SYNTAX_BLOCK);
    syntax *exit = new_syntax(self, SYNTAX_RETURN);
    exit->first = parse_assignment(self);
    add_item(self, function->first, measure_height(self, exit));
    return function;
}

syntax *parse_primary(parser *self) {
    const token *first = self->next;
    if (accept_token(self, "(")) {
        syntax *inside = parse_expression(self);
        expect_token(self, ")");
        return inside;
    }
    syntax *node = new_syntax(self, SYNTAX_NAME);
    if (first->kind == TOKEN_NUMBER || first->kind == TOKEN_STRING) {
        node->kind = first->kind == TOKEN_NUMBER ? SYNTAX_NUMBER : SYNTAX_STRING;
        node->number = first->number;
        node->word = first->word;
        self->next++;
    } else if (accept_token(self, "true") || accept_token(self, "false")) {
        node->kind = SYNTAX_BOOLEAN;
        node->number = token_is(first, "true");
    } else if (accept_token(self, "this")) {
        node->kind = SYNTAX_THIS;
    } else if (accept_token(self, "function")) {
        parse_function(self, node);
    } else if (accept_token(self, "[")) {
        node->kind = SYNTAX_ARRAY;
        parse_list(self, node, "]", parse_element);
    } else if (accept_token(self, "{")) {
        node->kind = SYNTAX_OBJECT;
        parse_list(self, node, "}", parse_property);
    } else if (token_is(first, "/")) {
        refuse(self->space, first->position,
               "expected a value, not '/'; kernels have no regular expressions");
    } else {
        node->word = expect_name(self);
    }
    return measure_height(self, node);
}

static syntax *parse_increment(parser *self, syntax_kind kind) {
    syntax *increment = new_syntax(self, kind);
    increment->operation = token_is(self->next, "++") ? OPERATOR_ADD : OPERATOR_SUBTRACT;
    increment->second = new_syntax(self, SYNTAX_NUMBER);
    increment->second->number = 1;
    self->next++;
    return increment;
}

static bool starts_increment(const token *next) {
    return token_is(next, "++") || token_is(next, "--");
}

/* NULL if no suffix follows. */
static syntax *parse_suffix(parser *self) {
    syntax *suffix = NULL;
    if (accept_token(self, ".")) {
        suffix = new_syntax(self, SYNTAX_MEMBER);
        if (self->next->kind != TOKEN_NAME) {
            refuse_token(self, "a property's name");
        }
        suffix->word = (self->next++)->word;
    } else if (token_is(self->next, "[")) {
        suffix = new_syntax(self, SYNTAX_INDEX);
        self->next++;
        suffix->second = parse_expression(self);
        expect_token(self, "]");
        if (suffix->second->kind == SYNTAX_STRING) {
            *suffix = (syntax){SYNTAX_MEMBER, suffix->second->position, .word = suffix->second->word};
        }
    } else if (token_is(self->next, "(")) {
        suffix = new_syntax(self, SYNTAX_CALL);
        self->next++;
        parse_list(self, suffix, ")", parse_assignment);
    } else if (starts_increment(self->next) && !self->next->starts_line) {
        suffix = parse_increment(self, SYNTAX_POSTFIX);
    }
    return suffix;
}

/* esbuild's keepNames, which tsx turns on, passes each inner function through a helper: `__name(f, "f")`. The
 * helper gives the function back. It is outside the kernel's text, and a minifier renames it. */
static bool only_names_function(const syntax *call) {
    if (call->kind != SYNTAX_CALL || call->first->kind != SYNTAX_NAME || call->item_count != 2) {
        return false;
    }
    const syntax *named = call->items[0];
    return call->items[1]->kind == SYNTAX_STRING &&
           (named->kind == SYNTAX_FUNCTION || (named->kind == SYNTAX_NAME && named->word->names_function));
}

static syntax *parse_postfix(parser *self) {
    if (accept_token(self, "new") && !strstr(self->next->word->text, "Array")) {
        refuse(self->space, self->next[-1].position, "'new' is not supported in kernels, except for arrays");
    }
    syntax *node = parse_primary(self);
    while (node->kind != SYNTAX_POSTFIX) {
        syntax *suffix = parse_suffix(self);
        if (!suffix) {
            break;
        }
        /* In a module, tools write the `this` of an arrow at the top as `void 0`, which has no properties. */
        bool is_lost_this = suffix->kind == SYNTAX_MEMBER && node->operation == OPERATOR_VOID &&
                            node->first->kind == SYNTAX_NUMBER;
        suffix->first = is_lost_this ? new_syntax(self, SYNTAX_THIS) : node;
        suffix->position = suffix->kind == SYNTAX_CALL ? node->position : suffix->position;
        node = only_names_function(suffix) ? suffix->items[0] : measure_height(self, suffix);
    }
    return node;
}

static syntax *parse_unary(parser *self) {
    syntax *node = NULL;
    if (starts_increment(self->next)) {
        node = parse_increment(self, SYNTAX_ASSIGN);
    } else if (unary_operator(self->next)) {
        node = new_syntax(self, SYNTAX_UNARY);
        node->operation = unary_operator(self->next++);
    } else {
        return parse_postfix(self);
    }
    descend(self);
    node->first = parse_unary(self);
    if (node->kind == SYNTAX_UNARY && token_is(self->next, "**")) {
        refuse(self->space, node->position, "this is ambiguous before '**': add parentheses");
    }
    return ascend(self, node);
}

static syntax *parse_binary(parser *self, int lowest_precedence) {
    syntax *left = parse_unary(self);
    const binary_operator *found = NULL;
    while ((found = find_operator(self->next, false)) && found->precedence >= lowest_precedence) {
        syntax *node = new_syntax(self, SYNTAX_BINARY);
        self->next++;
        node->operation = found->operation;
        node->first = left;
        descend(self);
        node->second = parse_binary(self, found->precedence + (found->operation != OPERATOR_POWER));
        left = ascend(self, node);
    }
    return left;
}

static syntax *parse_conditional_or_assignment(parser *self) {
    syntax *left = parse_binary(self, 0);
    const binary_operator *compound = find_operator(self->next, true);
    bool is_conditional = token_is(self->next, "?");
    if (!is_conditional && !compound && !token_is(self->next, "=")) {
        return left;
    }
    syntax *node = new_syntax(self, is_conditional ? SYNTAX_CONDITIONAL : SYNTAX_ASSIGN);
    self->next++;
    node->operation = compound ? compound->operation : OPERATOR_NONE;
    node->first = left;
    node->second = parse_assignment(self);
    if (is_conditional) {
        expect_token(self, ":");
        node->third = parse_assignment(self);
    }
    return node;
}

syntax *parse_assignment(parser *self) {
    descend(self);
    return ascend(self, starts_arrow(self->next) ? parse_arrow(self) : parse_conditional_or_assignment(self));
}

syntax *parse_expression(parser *self) {
    syntax *first = parse_assignment(self);
    if (!token_is(self->next, ",")) {
        return first;
    }
    syntax *sequence = new_syntax(self, SYNTAX_SEQUENCE);
    add_item(self, sequence, first);
    while (accept_token(self, ",")) {
        add_item(self, sequence, parse_assignment(self));
    }
    return sequence;
}
