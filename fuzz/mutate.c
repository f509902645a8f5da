/* Mutations that keep the syntax whole. Changes to single bytes seldom get past a parser. */
#include "fuzzing.h"

#include "core/json.h"
#include "core/random.h"

#include <ctype.h>

#define PICK(random, options) ((options)[random_below(random, COUNT_OF(options))])

/* ---- JSON ---- */

/* A member of an object, or an element of an array. */
typedef struct {
    json_t *parent, *value;
    const char *key;
    size_t index;
} json_place;

/* Goes down at random, and stops early now and then. The value is NULL if `parent` is empty. */
static json_place pick_place(json_t *parent, uint64_t *random) {
    size_t count = json_array_size(parent) + json_object_size(parent);
    json_place place = {parent, .index = (size_t)random_below(random, (int64_t)count)};
    void *member = json_object_iter(parent);
    for (size_t i = 0; member && i < place.index; i++) {
        member = json_object_iter_next(parent, member);
    }
    place.key = json_object_iter_key(member);
    place.value = member ? json_object_iter_value(member) : json_array_get(parent, place.index);
    bool has_parts = json_array_size(place.value) + json_object_size(place.value) > 0;
    return has_parts && random_below(random, 5) > 0 ? pick_place(place.value, random) : place;
}

static json_t *awkward_value(uint64_t *random) {
    static const char *const values[] = {"null",
                                         "true",
                                         "false",
                                         "[]",
                                         "{}",
                                         "[null]",
                                         "[1e308, -1e308]",
                                         "0",
                                         "1",
                                         "-1",
                                         "2",
                                         "0.5",
                                         "-0.0",
                                         "5e-324",
                                         "1e-300",
                                         "1e300",
                                         "1.7e308",
                                         "-1.7e308",
                                         "16777216",
                                         "2147483647",
                                         "2147483648",
                                         "4294967296",
                                         "4611686018427387904",
                                         "9223372036854775807",
                                         "-9223372036854775808",
                                         "\"\"",
                                         "\"-1\"",
                                         "\"16\"",
                                         "\"9223372036854775807\"",
                                         "\"</script>\"",
                                         "\"=1|*\\\"\\n\\u001b[2J\\u009b\"",
                                         "\"größe/€\""};
    return json_loads(PICK(random, values), JSON_DECODE_ANY, NULL);
}

static json_t *changed_value(json_t *document, const json_t *old, uint64_t *random) {
    int64_t way = random_below(random, 4);
    if (way == 0 && json_is_string(old)) {
        char text[4096];
        size_t size = strnlen(json_string_value(old), sizeof text / 2);
        memcpy(text, json_string_value(old), size);
        memcpy(text + size, text, size);
        size = random_below(random, 4) ? LLVMFuzzerMutate((uint8_t *)text, size, size + 16) : 2 * size;
        return json_stringn(text, size);
    }
    if (way == 0 && json_is_integer(old)) {
        return json_integer((json_int_t)((uint64_t)json_integer_value(old) + random_next(random) % 9 - 4));
    }
    if (way == 0 && json_is_real(old)) {
        return json_real(json_real_value(old) * random_between(random, 0, 2));
    }
    return way == 1 ? json_deep_copy(pick_place(document, random).value) : awkward_value(random);
}

static void change_place(json_t *document, json_place place, uint64_t *random) {
    enum { REMOVE, ADD, WAYS = 6 };
    int64_t way = random_below(random, WAYS);
    json_place other = pick_place(document, random);
    if (way == REMOVE) {
        (void)(place.key ? json_object_del(place.parent, place.key)
                         : json_array_remove(place.parent, place.index));
    } else if (way == ADD && place.key) {
        json_object_set_new(place.parent, other.key, json_deep_copy(other.value));
    } else if (way == ADD) {
        json_array_insert_new(place.parent, place.index, json_deep_copy(place.value));
    } else if (place.key) {
        json_object_set_new(place.parent, place.key, changed_value(document, place.value, random));
    } else {
        json_array_set_new(place.parent, place.index, changed_value(document, place.value, random));
    }
}

size_t mutate_json(uint8_t *text, size_t size, size_t room, uint64_t *random) {
    json_t *document = json_loadb((const char *)text, size, 0, NULL);
    json_place place = pick_place(document, random);
    size_t changed_size = 0;
    if (place.value) {
        change_place(document, place, random);
        char *changed = json_dumps(document, JSON_COMPACT | JSON_REAL_PRECISION(6));
        changed_size = changed && strlen(changed) <= room ? strlen(changed) : 0;
        memcpy(text, changed ? changed : "", changed_size);
        free(changed);
    }
    json_decref(document);
    return changed_size;
}

/* ---- Kernels ---- */

typedef enum {
    PIECE_NUMBER,
    PIECE_OPERATOR,
    PIECE_NAME,
    PIECE_GROUP,
    PIECE_STATEMENT,
    PIECE_KINDS
} piece_kind;

typedef struct {
    const char *start;
    int length;
} piece;

/* Up to and including the first of `closers` that is not inside brackets; 0 if there is none. */
static int length_through(const char *start, const char *closers) {
    int depth = 0;
    for (const char *at = start; *at && depth >= 0; at++) {
        depth += (strchr("([{", *at) != NULL) - (strchr(")]}", *at) != NULL);
        if (depth == 0 && strchr(closers, *at)) {
            return (int)(at + 1 - start);
        }
    }
    return 0;
}

/* Of the piece of this kind that starts at `at`, or 0. */
static int piece_length(piece_kind kind, const char *at) {
    static const char symbols[] = "+-*/%&|^<>=!";
    bool continues_word = isalnum((unsigned char)at[-1]) || at[-1] == '.';
    int length = 0;
    switch (kind) {
    case PIECE_NUMBER:
        return continues_word || !isdigit((unsigned char)*at) ? 0 : (int)strspn(at, "0123456789.");
    case PIECE_OPERATOR:
        return strchr(symbols, at[-1]) ? 0 : (int)strspn(at, symbols);
    case PIECE_NAME:
        while (!continues_word && isalpha((unsigned char)*at) &&
               (isalnum((unsigned char)at[length]) || at[length] == '.')) {
            length++;
        }
        return length;
    case PIECE_GROUP:
        return *at == '(' || *at == '[' ? length_through(at, ")]") : 0;
    default:
        return strchr(";{", at[-1]) ? length_through(at, ";}") : 0;
    }
}

static piece pick_piece(const char *source, piece_kind kind, uint64_t *random) {
    int64_t size = (int64_t)strlen(source);
    int64_t first = random_below(random, size);
    for (int64_t i = 0; i < size; i++) {
        const char *at = source + (first + i) % size;
        int length = at > source ? piece_length(kind, at) : 0;
        if (length > 0) {
            return (piece){at, length};
        }
    }
    return (piece){source, 0};
}

/* `format` puts the new piece together from the old one and another. */
static char *replace_piece(arena *scope, const char *source, piece old, piece other, const char *format) {
    const char *made = arena_format(scope, format, arena_format(scope, "%.*s", old.length, old.start),
                                    arena_format(scope, "%.*s", other.length, other.start));
    return arena_format(scope, "%.*s%s%s", (int)(old.start - source), source, made, old.start + old.length);
}

static char *change_source(arena *scope, const char *source, uint64_t *random) {
    static const char *const numbers[] = {"0",
                                          "1",
                                          "2",
                                          "3",
                                          "17",
                                          "32",
                                          "33",
                                          "0.5",
                                          "(-0)",
                                          "(-1)",
                                          "1e-45",
                                          "3e38",
                                          "1e300",
                                          "16384",
                                          "16777217",
                                          "2147483647",
                                          "2147483648",
                                          "4294967296",
                                          "9007199254740992",
                                          "NaN",
                                          "Infinity",
                                          "true",
                                          "undefined",
                                          "this.thread.x",
                                          "this.thread.y",
                                          "this.output.x",
                                          "Math.random()"};
    static const char *const operators[] = {
        "+", "-",  "*", "/",  "%",   "**", "&",  "|", "^",  "<<", ">>",  ">>>",
        "<", "<=", ">", "==", "!==", "&&", "||", "=", "+=", "*=", "||=", ","};
    static const char *const functions[] = {"abs",  "ceil", "clz32", "floor", "fround", "hypot",
                                            "imul", "log",  "max",   "min",   "pow",    "round",
                                            "sign", "sin",  "sqrt",  "trunc"};
    static const char *const expressions[] = {
        "%.0s%s", "%.0s%s", "(%s-%s)", "(%s?%s:0)",       "[%s,%s]",       "%s[%s]",
        "(~%s)",  "(!%s)",  "(-%s)",   "((p=%s)=>p)(%s)", "({p:%s,q:%s})", "new Array(%s).fill(%s)"};
    static const char *const statements[] = {"",
                                             "%.0s%s",
                                             "%s%s",
                                             "%s%s",
                                             "if(this.thread.x>1){%s}else{%s}",
                                             "for(let i=0;i<3;i++){%s}",
                                             "for(var j=this.thread.x;j--;){%s}",
                                             "do{%s}while(Math.random()<.5);",
                                             "out:{%sif(this.thread.y)break out;%s}",
                                             "switch(this.thread.x){case 1:%sdefault:%s}",
                                             "%sbreak;",
                                             "%scontinue;",
                                             "(()=>{%s})();"};
    piece_kind kind = (piece_kind)random_below(random, PIECE_KINDS);
    piece old = pick_piece(source, kind, random), other = pick_piece(source, kind, random);
    if (kind == PIECE_STATEMENT) {
        return replace_piece(scope, source, old, other, PICK(random, statements));
    }
    if (kind == PIECE_OPERATOR || (kind == PIECE_NUMBER && random_below(random, 3) > 0)) {
        const char *text = kind == PIECE_OPERATOR ? PICK(random, operators) : PICK(random, numbers);
        return replace_piece(scope, source, old, (piece){text, (int)strlen(text)}, "%.0s%s");
    }
    other = random_below(random, 2) ? other : pick_piece(source, PIECE_NAME, random);
    return replace_piece(scope, source, old, other,
                         random_below(random, 4)
                             ? PICK(random, expressions)
                             : arena_format(scope, "(Math.%s(%%s,%%s))", PICK(random, functions)));
}

size_t mutate_source(uint8_t *text, size_t size, size_t room, uint64_t *random) {
    arena scope = {0};
    const char *changed =
        change_source(&scope, arena_format(&scope, "%.*s", (int)size, (const char *)text), random);
    size_t changed_size = strlen(changed) <= room ? strlen(changed) : 0;
    memcpy(text, changed, changed_size); // NOLINT(bugprone-not-null-terminated-result)
    arena_release(&scope);
    return changed_size;
}
