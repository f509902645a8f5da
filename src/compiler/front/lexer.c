/* Reading JavaScript's tokens: names, numbers, strings and punctuation. A *word* is a spelling that has been
 * interned. Tokens that kernels lack, such as template strings and BigInts, are refused here by name. */
#include "compiler/front/lexer.h"

#include "core/utf8.h"

#include <stdlib.h>
#include <string.h>

enum { WORD_BUCKETS = 4096 };

typedef struct {
    workspace *space;
    const char *at;
    word **buckets;
} lexer;

/* Longest first. */
static const char *const operators[] = {
    ">>>=", "===", "!==", "**=", "<<=", ">>=", ">>>", "&&=", "||=", "?\?=", "...",
    "=>",   "==",  "!=",  "<=",  ">=",  "&&",  "||",  "??",  "++",  "--",   "+=",
    "-=",   "*=",  "/=",  "%=",  "&=",  "|=",  "^=",  "<<",  ">>",  "**"};

typedef struct {
    int32_t first, last;
} code_range;

/* JavaScript's, with the line ends. */
static const code_range spaces[] = {{'\t', '\r'},     {' ', ' '},       {0xa0, 0xa0},     {0x1680, 0x1680},
                                    {0x2000, 0x200a}, {0x2028, 0x2029}, {0x202f, 0x202f}, {0x205f, 0x205f},
                                    {0x3000, 0x3000}, {0xfeff, 0xfeff}};

/* The punctuation and signs that come with text from a web page or a word processor. Many are invisible, or
 * look like operators. Any other character outside ASCII is taken for a letter. */
static const code_range signs[] = {{0x80, 0xa9},     {0xab, 0xb4},     {0xb6, 0xb9},     {0xbb, 0xbf},
                                   {0xd7, 0xd7},     {0xf7, 0xf7},     {0x2000, 0x206f}, {0x2190, 0x2bff},
                                   {0x3000, 0x3004}, {0xff01, 0xff0f}, {0xff1a, 0xff20}};

static bool is_in(int32_t code, const code_range *ranges, size_t count) {
    for (size_t i = 0; i < count && ranges[i].first <= code; i++) {
        if (code <= ranges[i].last) {
            return true;
        }
    }
    return false;
}

static bool ends_line(int32_t code) {
    return code == '\n' || code == '\r' || code == 0x2028 || code == 0x2029;
}

static int position_of(const lexer *self, const char *at) {
    return (int)(at - self->space->source.text);
}

static bool starts_with_pair(const char *at, const char pair[static 2]) {
    return at[0] == pair[0] && at[1] == pair[1];
}

static size_t match_one_of(const char *at, const char *const *choices, size_t count) {
    for (size_t i = 0; i < count; i++) {
        if (*at == *choices[i] && strncmp(at, choices[i], strlen(choices[i])) == 0) {
            return strlen(choices[i]);
        }
    }
    return 0;
}

static bool is_digit(char c) {
    return c >= '0' && c <= '9';
}

static bool is_letter(char c) {
    return (c | 0x20) >= 'a' && (c | 0x20) <= 'z';
}

static bool is_in_name(int32_t code) {
    if (code >= 0x80) {
        return !is_in(code, spaces, COUNT_OF(spaces)) && !is_in(code, signs, COUNT_OF(signs));
    }
    return is_letter((char)code) || is_digit((char)code) || code == '_' || code == '$';
}

/* Tools that write ASCII spell the other letters of a name as \u00e9 or \u{e9}. */
static character name_character_at(const char *at) {
    if (at[0] != '\\' || at[1] != 'u') {
        return character_at(at);
    }
    bool has_braces = at[2] == '{';
    char digits[8] = "";
    size_t count = strspn(at + 2 + has_braces, "0123456789abcdefABCDEF");
    if (has_braces ? count > 5 || at[3 + count] != '}' : count < 4) {
        return character_at(at);
    }
    count = has_braces ? count : 4;
    memcpy(digits, at + 2 + has_braces, count);
    return (character){(int32_t)strtol(digits, NULL, 16), (int)count + (has_braces ? 4 : 2)};
}

static size_t name_length(const char *start) {
    const char *at = start;
    for (character next = name_character_at(at); is_in_name(next.code); next = name_character_at(at)) {
        at += next.length;
    }
    return (size_t)(at - start);
}

static word *intern(lexer *self, const char *text, size_t length) {
    uint32_t hash = 0;
    for (size_t i = 0; i < length; i++) {
        hash = hash * 31 + (uint8_t)text[i];
    }
    word **bucket = &self->buckets[hash % WORD_BUCKETS];
    for (word *known = *bucket; known; known = known->next_in_bucket) {
        if (strncmp(known->text, text, length) == 0 && !known->text[length]) {
            return known;
        }
    }
    word *added = NEW(self->space, word, 1);
    *added = (word){memcpy(NEW(self->space, char, length + 1), text, length), NULL, *bucket};
    *bucket = added;
    return added;
}

/* An escape is longer than the UTF-8 that it stands for. */
static word *intern_name(lexer *self, const char *text, size_t length) {
    if (!memchr(text, '\\', length)) {
        return intern(self, text, length);
    }
    char *plain = NEW(self->space, char, length);
    char *next = plain;
    for (const char *at = text; at < text + length; at += name_character_at(at).length) {
        int32_t code = name_character_at(at).code;
        int tail = (code >= 0x80) + (code >= 0x800) + (code >= 0x10000);
        *next++ = (char)((tail ? 0xff80 >> tail : 0) | code >> 6 * tail);
        while (tail-- > 0) {
            *next++ = (char)(0x80 | (code >> 6 * tail & 0x3f));
        }
    }
    return intern(self, plain, (size_t)(next - plain));
}

/* The first line end from `at` on, or else `end` or the end of the source. */
static const char *find_line_end(const char *at, const char *end) {
    while (at != end && *at && !ends_line(character_at(at).code)) {
        at += character_at(at).length;
    }
    return at;
}

/* Returns whether a line ended. */
static bool skip_space(lexer *self) {
    const char *start = self->at;
    for (;;) {
        const char *at = self->at;
        character next = character_at(at);
        if (is_in(next.code, spaces, COUNT_OF(spaces))) {
            self->at += next.length;
        } else if (starts_with_pair(at, "//") || (position_of(self, at) == 0 && starts_with_pair(at, "#!"))) {
            self->at = find_line_end(at, NULL);
        } else if (starts_with_pair(at, "/*")) {
            const char *end = strstr(at + 2, "*/");
            if (!end) {
                refuse(self->space, position_of(self, at), "this comment never ends");
            }
            self->at = end + 2;
        } else {
            return find_line_end(start, at) != at;
        }
    }
}

static int radix_of(const char *text) {
    const char *letters = "xob";
    const char *letter = text[0] == '0' && is_letter(text[1]) ? strchr(letters, text[1] | 0x20) : NULL;
    return letter ? (const int[]){16, 8, 2}[letter - letters] : 10;
}

/* Everything that could be meant as one number, so that "1x" is one mistake and not two tokens. */
static size_t number_length(const char *start) {
    bool is_decimal = radix_of(start) == 10;
    bool may_have_point = is_decimal;
    const char *at = start;
    while (is_letter(*at) || is_digit(*at) || *at == '_' || (*at == '.' && may_have_point)) {
        bool is_exponent = is_decimal && (*at | 0x20) == 'e';
        may_have_point = may_have_point && *at != '.' && !is_exponent;
        at += is_exponent && (at[1] == '+' || at[1] == '-') ? 2 : 1;
    }
    return (size_t)(at - start);
}

static bool parse_digits(const char *text, int radix, double *number) {
    for (const char *at = text; *at; at++) {
        int digit = is_digit(*at) ? *at - '0' : (*at | 0x20) - 'a' + 10;
        if (digit < 0 || digit >= radix) {
            return false;
        }
        *number = *number * radix + digit;
    }
    return *text;
}

static bool parse_decimal(const char *text, double *number) {
    char *end = NULL;
    *number = strtod(text, &end);
    return !*end;
}

static double read_number(lexer *self, const token *number) {
    const char *spelling = number->word->text;
    char *digits = NEW(self->space, char, strlen(spelling) + 1);
    for (size_t from = 0, to = 0; spelling[from]; from++) {
        digits[to] = (char)(spelling[from] == '_' ? 0 : spelling[from]);
        to += spelling[from] != '_';
    }
    if (digits[0] == '0' && is_digit(digits[1])) {
        refuse(self->space, number->position, "a leading 0 is ambiguous: drop it, or write 0o for octal");
    }
    if (digits[strlen(digits) - 1] == 'n') {
        refuse(self->space, number->position, "BigInt is not supported in kernels");
    }
    double value = 0;
    int radix = radix_of(digits);
    if (!(radix == 10 ? parse_decimal(digits, &value) : parse_digits(digits + 2, radix, &value))) {
        refuse(self->space, number->position, "'%.40s' is not a number", spelling);
    }
    return value;
}

static size_t string_length(lexer *self) {
    const char *at = self->at + 1;
    while (*at != *self->at) {
        if (!*at || *at == '\n') {
            refuse(self->space, position_of(self, self->at), "this string never ends");
        }
        at += *at == '\\' && at[1] ? 2 : 1;
    }
    return (size_t)(at + 1 - self->at);
}

static _Noreturn void refuse_character(lexer *self) {
    int position = position_of(self, self->at);
    int32_t code = character_at(self->at).code;
    if (code == NOT_UTF8) {
        refuse(self->space, position, "this is not UTF-8; save the file in that encoding");
    }
    refuse(self->space, position, "this character cannot be used here (U+%04X)", (unsigned)code);
}

static size_t punctuation_length(lexer *self) {
    const char *at = self->at;
    size_t length = match_one_of(at, operators, COUNT_OF(operators));
    if (*at == '`') {
        refuse(self->space, position_of(self, at), "%s",
               strncmp(at, "```", 3) == 0 ? "this is Markdown's fence around the code: remove it"
                                          : "template strings are not supported in kernels");
    }
    if (at[0] == '?' && at[1] == '.' && !is_digit(at[2])) {
        refuse(self->space, position_of(self, at), "optional chaining is not supported in kernels");
    }
    if (!length && !strchr("(){}[];,.<>+-*/%&|^!~?:=", *at)) {
        refuse_character(self);
    }
    return length ? length : 1;
}

static token read_token(lexer *self) {
    token next = {.starts_line = skip_space(self)};
    const char *at = self->at;
    size_t length = 0;
    next.position = position_of(self, at);
    if (is_digit(at[0]) || (at[0] == '.' && is_digit(at[1]))) {
        next.kind = TOKEN_NUMBER;
        length = number_length(at);
    } else if (is_in_name(name_character_at(at).code)) {
        next.kind = TOKEN_NAME;
        length = name_length(at);
    } else if (*at == '"' || *at == '\'') {
        next.kind = TOKEN_STRING;
        length = string_length(self);
    } else if (*at) {
        next.kind = TOKEN_PUNCTUATION;
        length = punctuation_length(self);
    }
    next.word = next.kind == TOKEN_STRING ? intern(self, at + 1, length - 2) : intern_name(self, at, length);
    next.number = next.kind == TOKEN_NUMBER ? read_number(self, &next) : 0;
    self->at += length;
    return next;
}

static void match_parentheses(workspace *space, token *tokens, int count) {
    int *open = NEW(space, int, count);
    int depth = 0;
    for (int i = 0; i < count; i++) {
        char c = (char)(tokens[i].kind == TOKEN_PUNCTUATION ? tokens[i].word->text[0] : 0);
        if (c == '(') {
            open[depth++] = i;
        } else if (c == ')' && depth > 0) {
            depth--;
            tokens[open[depth]].closed_after = i - open[depth];
        }
    }
}

const token *tokenize(workspace *space) {
    lexer self = {space, space->source.text, NEW(space, word *, WORD_BUCKETS)};
    token *tokens = NULL;
    int count = 0;
    do {
        APPEND(space, tokens, count, read_token(&self));
    } while (tokens[count - 1].kind != TOKEN_END);
    match_parentheses(space, tokens, count);
    return tokens;
}
