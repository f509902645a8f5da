/* The IR's types and operations, and the one table of what each operation is. Passes, the verifier and the
 * emitters ask the table, so the order of these enums means nothing. evaluate.c says what each computes. */
#pragma once

#include "core/base.h"

typedef enum {
    IR_VOID,
    IR_BOOL,
    IR_I32,
    /* A double that holds a whole number, an infinity or NaN. Targets treat it as IR_F64. */
    IR_WHOLE,
    IR_F32,
    IR_F64,
    IR_TYPE_COUNT
} ir_type;

typedef enum {
    IR_CONSTANT,  /* `number`, in every lane. */
    IR_UNDEFINED, /* Any value will do. */
    IR_THREAD,    /* The coordinate on `axis` of the tile's first cell. */
    IR_SIZE,      /* The output's extent on `axis`, where that is symbolic. */
    IR_EXTENT,    /* The extent on `axis` of input `index`, where that is symbolic. */
    IR_NUMBER,    /* The number that input `index` is. */
    IR_SEED,      /* The low (`index` 0) or high half of the call's mixed seed. */
    IR_LANE,      /* A vector of 0, 1, 2 and so on. */
    IR_PARAMETER, /* Number `index` of a library function, or of a piece of a kernel that will be put back. */

    IR_ADD,
    IR_SUBTRACT,
    IR_MULTIPLY,
    IR_DIVIDE,       /* I32: towards zero. An I32 divisor is positive wherever the result is used, */
    IR_REMAINDER,    /* but must not trap elsewhere. Has the dividend's sign, as fmod does. */
    IR_MULTIPLY_ADD, /* a * b + c, rounded once. */
    IR_MIN,          /* JavaScript's: NaN wins, and -0 is less than 0. */
    IR_MAX,
    IR_NEGATE,
    IR_ABS,
    IR_FLOOR,
    IR_CEIL,
    IR_TRUNC,
    IR_SQRT,
    IR_MATH, /* The ir_math function `index` of one or two operands, as JavaScript defines it. */
    IR_AND,
    IR_OR,
    IR_XOR,
    IR_NOT,
    IR_SHIFT_LEFT, /* By 0 to 31. */
    IR_SHIFT_RIGHT,
    IR_SHIFT_RIGHT_UNSIGNED,
    IR_LEADING_ZEROS,
    IR_LESS,
    IR_LESS_EQUAL,
    IR_EQUAL,
    IR_NOT_EQUAL,
    IR_BELOW,    /* Less, as unsigned numbers. This is a bounds check. */
    IR_SELECT,   /* (BOOL, if true, if false) */
    IR_CONVERT,  /* To I32 it truncates, and a value that does not fit gives any number. */
    IR_UNSIGNED, /* Reads an I32 as unsigned. */
    IR_TO_INT32, /* JavaScript's ToInt32. */
    IR_TO_INDEX, /* Truncates. NaN, or what does not fit, gives a negative number. */
    IR_TO_BITS,  /* Only the library looks at a number's bits. */
    IR_FROM_BITS,
    IR_HIGH_WORD,
    IR_LOW_WORD,
    IR_FROM_WORDS, /* (high, low) */

    IR_SPLAT, /* A scalar in every lane. */
    IR_ANY,   /* Whether any lane of a BOOL vector is true. */
    /* Lane n of each operand in turn, then lane n + 1. A store takes from such a longer vector the lanes of
     * the component that it stands for. */
    IR_WEAVE,
    IR_COLUMN, /* Part number `index` of a longer vector, such as an IR_LOAD_RUNS gives. */
    IR_CALL,   /* Of the library function `callee`, which has the call's lanes. */

    /* (predicate, an index for each axis): an element of input `index` where the predicate holds, and 0
     * elsewhere, without touching memory. Integers of up to 32 bits give I32 (uint32 its bits), and wider
     * ones WHOLE. In a vector load the predicate may be a scalar. The indices are all vectors, for a gather,
     * or all scalars, and then lane n is at indices + n * `steps`. Unless the input is
     * INDEXED_BY_AXIS, an index may be outside its axis while the element's offset is inside the array. */
    IR_LOAD,
    /* Like a vector IR_LOAD, but each lane reads RUN_BYTES of consecutive elements. The result is a vector of
     * the lanes' first elements, then one of their second elements, and so on, end to end. */
    IR_LOAD_RUNS,
    /* (scalar): lane n is entry (operand + n) % length of table `index`, wherever that sum is not negative or
     * the length is a power of two. */
    IR_CYCLE,
    IR_LOOK_UP,     /* That entry of table `index`; any entry if there is no such one. */
    IR_LOCAL_LOAD,  /* (predicate, index): as IR_LOAD, from local array `index`. Each lane has its own. */
    IR_LOCAL_STORE, /* (predicate, index, value). Predicates and indices may be scalars. */
    IR_STRIP_LOAD,  /* (index): what the packing program has put there in strip `index`. */
    IR_STRIP_STORE, /* (index, value) */
    /* (x, y, components...): the cell at scalar coordinates x and y, and with vectors those after it, of
     * result `index`. A component is F32, F64, or I32 to be cut to the result's width. */
    IR_STORE,
    /* (BOOL, x, y): ends the call with the fault_kind `index` if the first operand is true in any lane. */
    IR_CHECK,
    IR_RETURN, /* The last node of a library function. */

    IR_IF, /* (scalar BOOL) */
    IR_BLOCK,
    IR_LOOP, /* (the phis' first values) */
    IR_JUMP,
    IR_PHI, /* Number `index` of the construct `target`. It is in no region. */
    IR_OP_COUNT
} ir_op;

enum { RUN_BYTES = 16 };

typedef enum {
    IR_ROLE_LEAF = 1,
    IR_ROLE_LANEWISE, /* Lane n of the result follows from lane n of the operands, as ir_evaluate says. */
    IR_ROLE_PURE,     /* Any other function of the operands alone. */
    IR_ROLE_READ,     /* Of memory that no cell changes. */
    IR_ROLE_RELOAD,   /* Of memory that the program writes. */
    IR_ROLE_EFFECT,
    IR_ROLE_CONTROL
} ir_role;

/* Sets of types. */
enum {
    IR_BOOLS = 1 << IR_BOOL,
    IR_INTS = 1 << IR_I32,
    IR_SINGLES = 1 << IR_F32,
    IR_DOUBLES = 1 << IR_WHOLE | 1 << IR_F64,
    IR_FLOATS = IR_SINGLES | IR_DOUBLES,
    IR_NUMBERS = IR_INTS | IR_FLOATS,
    IR_VALUES = IR_BOOLS | IR_NUMBERS,
    IR_NOTHING = 1 << IR_VOID,
    IR_AS_OPERANDS = 0
};

enum { ANY_COUNT = -1, MAX_LANEWISE_OPERANDS = 3 };

typedef struct {
    const char *name;
    ir_role role;
    int operand_count;
    /* The types that the operands may have, and the result. Lanewise operands all have one type, apart from a
     * select's condition. */
    int takes, gives;
    int cost;          /* Roughly, in simple instructions. */
    const char *infix; /* How C and its relatives write it between its operands, if they do. */
} ir_operation;

static inline const ir_operation *ir_operation_of(ir_op op) {
    static const ir_operation table[IR_OP_COUNT] = {
        [IR_CONSTANT] = {"constant", IR_ROLE_LEAF, .gives = IR_VALUES},
        [IR_UNDEFINED] = {"undefined", IR_ROLE_LEAF, .gives = IR_VALUES},
        [IR_THREAD] = {"thread", IR_ROLE_LEAF, .gives = IR_INTS},
        [IR_SIZE] = {"output", IR_ROLE_LEAF, .gives = IR_INTS},
        [IR_EXTENT] = {"extent", IR_ROLE_LEAF, .gives = IR_INTS},
        [IR_NUMBER] = {"input", IR_ROLE_LEAF, .gives = IR_VALUES},
        [IR_SEED] = {"seed", IR_ROLE_LEAF, .gives = IR_INTS},
        [IR_LANE] = {"lane", IR_ROLE_LEAF, .gives = IR_INTS},
        [IR_PARAMETER] = {"parameter", IR_ROLE_LEAF, .gives = IR_VALUES},

        [IR_ADD] = {"add", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_AS_OPERANDS, 1, "+"},
        [IR_SUBTRACT] = {"subtract", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_AS_OPERANDS, 1, "-"},
        [IR_MULTIPLY] = {"multiply", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_AS_OPERANDS, 1, "*"},
        [IR_DIVIDE] = {"divide", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_AS_OPERANDS, 10, "/"},
        [IR_REMAINDER] = {"remainder", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_AS_OPERANDS, 10, "%"},
        [IR_MULTIPLY_ADD] = {"multiply_add", IR_ROLE_LANEWISE, 3, IR_FLOATS, IR_AS_OPERANDS, 1},
        [IR_MIN] = {"min", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_AS_OPERANDS, 1},
        [IR_MAX] = {"max", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_AS_OPERANDS, 1},
        [IR_NEGATE] = {"negate", IR_ROLE_LANEWISE, 1, IR_NUMBERS, IR_AS_OPERANDS, 1},
        [IR_ABS] = {"abs", IR_ROLE_LANEWISE, 1, IR_NUMBERS, IR_AS_OPERANDS, 1},
        [IR_FLOOR] = {"floor", IR_ROLE_LANEWISE, 1, IR_FLOATS, IR_AS_OPERANDS, 1},
        [IR_CEIL] = {"ceil", IR_ROLE_LANEWISE, 1, IR_FLOATS, IR_AS_OPERANDS, 1},
        [IR_TRUNC] = {"trunc", IR_ROLE_LANEWISE, 1, IR_FLOATS, IR_AS_OPERANDS, 1},
        [IR_SQRT] = {"sqrt", IR_ROLE_LANEWISE, 1, IR_FLOATS, IR_AS_OPERANDS, 10},
        [IR_MATH] = {"math", IR_ROLE_LANEWISE, ANY_COUNT, IR_FLOATS, IR_AS_OPERANDS, 50},
        [IR_AND] = {"and", IR_ROLE_LANEWISE, 2, IR_BOOLS | IR_INTS, IR_AS_OPERANDS, 1, "&"},
        [IR_OR] = {"or", IR_ROLE_LANEWISE, 2, IR_BOOLS | IR_INTS, IR_AS_OPERANDS, 1, "|"},
        [IR_XOR] = {"xor", IR_ROLE_LANEWISE, 2, IR_INTS, IR_AS_OPERANDS, 1, "^"},
        [IR_NOT] = {"not", IR_ROLE_LANEWISE, 1, IR_BOOLS | IR_INTS, IR_AS_OPERANDS, 1},
        [IR_SHIFT_LEFT] = {"shift_left", IR_ROLE_LANEWISE, 2, IR_INTS, IR_AS_OPERANDS, 1, "<<"},
        [IR_SHIFT_RIGHT] = {"shift_right", IR_ROLE_LANEWISE, 2, IR_INTS, IR_AS_OPERANDS, 1, ">>"},
        [IR_SHIFT_RIGHT_UNSIGNED] = {"shift_right_unsigned", IR_ROLE_LANEWISE, 2, IR_INTS, IR_AS_OPERANDS, 1,
                                     ">>"},
        [IR_LEADING_ZEROS] = {"leading_zeros", IR_ROLE_LANEWISE, 1, IR_INTS, IR_AS_OPERANDS, 1},
        [IR_LESS] = {"less", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_BOOLS, 1, "<"},
        [IR_LESS_EQUAL] = {"less_equal", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_BOOLS, 1, "<="},
        [IR_EQUAL] = {"equal", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_BOOLS, 1, "=="},
        [IR_NOT_EQUAL] = {"not_equal", IR_ROLE_LANEWISE, 2, IR_NUMBERS, IR_BOOLS, 1, "!="},
        [IR_BELOW] = {"below", IR_ROLE_LANEWISE, 2, IR_INTS, IR_BOOLS, 1, "<"},
        [IR_SELECT] = {"select", IR_ROLE_LANEWISE, 3, IR_VALUES, IR_AS_OPERANDS, 1},
        [IR_CONVERT] = {"convert", IR_ROLE_LANEWISE, 1, IR_VALUES, IR_NUMBERS, 1},
        [IR_UNSIGNED] = {"unsigned", IR_ROLE_LANEWISE, 1, IR_INTS, 1 << IR_WHOLE, 1},
        [IR_TO_INT32] = {"to_int32", IR_ROLE_LANEWISE, 1, IR_FLOATS, IR_INTS, 1},
        [IR_TO_INDEX] = {"to_index", IR_ROLE_LANEWISE, 1, IR_FLOATS, IR_INTS, 1},
        [IR_TO_BITS] = {"to_bits", IR_ROLE_LANEWISE, 1, IR_SINGLES, IR_INTS},
        [IR_FROM_BITS] = {"from_bits", IR_ROLE_LANEWISE, 1, IR_INTS, IR_SINGLES},
        [IR_HIGH_WORD] = {"high_word", IR_ROLE_LANEWISE, 1, IR_DOUBLES, IR_INTS, 1},
        [IR_LOW_WORD] = {"low_word", IR_ROLE_LANEWISE, 1, IR_DOUBLES, IR_INTS, 1},
        [IR_FROM_WORDS] = {"from_words", IR_ROLE_LANEWISE, 2, IR_INTS, 1 << IR_F64, 1},

        [IR_SPLAT] = {"splat", IR_ROLE_PURE, 1, IR_VALUES, IR_AS_OPERANDS, 1},
        [IR_ANY] = {"any", IR_ROLE_PURE, 1, IR_BOOLS, IR_BOOLS, 1},
        [IR_WEAVE] = {"weave", IR_ROLE_PURE, ANY_COUNT, IR_VALUES, IR_AS_OPERANDS, 1},
        [IR_COLUMN] = {"column", IR_ROLE_PURE, 1, IR_NUMBERS, IR_AS_OPERANDS},
        [IR_CALL] = {"call", IR_ROLE_PURE, ANY_COUNT, IR_VALUES, IR_VALUES, 50},

        [IR_LOAD] = {"load input", IR_ROLE_READ, ANY_COUNT, IR_BOOLS | IR_INTS, IR_NUMBERS, 4},
        [IR_LOAD_RUNS] = {"load runs of input", IR_ROLE_READ, ANY_COUNT, IR_BOOLS | IR_INTS, IR_NUMBERS, 16},
        [IR_CYCLE] = {"cycle table", IR_ROLE_READ, 1, IR_INTS, IR_VALUES, 1},
        [IR_LOOK_UP] = {"load table", IR_ROLE_READ, 1, IR_INTS, IR_NUMBERS, 4},
        [IR_LOCAL_LOAD] = {"load local", IR_ROLE_RELOAD, 2, IR_BOOLS | IR_INTS, IR_NUMBERS, 1},
        [IR_LOCAL_STORE] = {"store local", IR_ROLE_EFFECT, 3, IR_VALUES, IR_NOTHING, 1},
        [IR_STRIP_LOAD] = {"load strip", IR_ROLE_RELOAD, 1, IR_INTS, IR_NUMBERS, 1},
        [IR_STRIP_STORE] = {"store strip", IR_ROLE_EFFECT, 2, IR_NUMBERS, IR_NOTHING, 1},
        [IR_STORE] = {"store result", IR_ROLE_EFFECT, ANY_COUNT, IR_NUMBERS, IR_NOTHING, 1},
        [IR_CHECK] = {"check", IR_ROLE_EFFECT, 3, IR_BOOLS | IR_INTS, IR_NOTHING, 1},
        [IR_RETURN] = {"return", IR_ROLE_EFFECT, 1, IR_VALUES, IR_NOTHING},

        [IR_IF] = {"if", IR_ROLE_CONTROL, 1, IR_BOOLS, IR_NOTHING},
        [IR_BLOCK] = {"block", IR_ROLE_CONTROL, .gives = IR_NOTHING},
        [IR_LOOP] = {"loop", IR_ROLE_CONTROL, ANY_COUNT, IR_VALUES, IR_NOTHING},
        [IR_JUMP] = {"jump", IR_ROLE_CONTROL, ANY_COUNT, IR_VALUES, IR_NOTHING, 1},
        [IR_PHI] = {"phi", IR_ROLE_CONTROL, .gives = IR_VALUES},
    };
    return &table[op];
}

static inline bool ir_type_is_among(ir_type type, int types) {
    return types >> type & 1;
}

static inline bool ir_is_float(ir_type type) {
    return ir_type_is_among(type, IR_FLOATS);
}

static inline bool ir_is_double(ir_type type) {
    return ir_type_is_among(type, IR_DOUBLES);
}

static inline bool ir_is_fraction(ir_type type) {
    return type == IR_F32 || type == IR_F64;
}

static inline bool ir_is_shift(ir_op op) {
    return op == IR_SHIFT_LEFT || op == IR_SHIFT_RIGHT || op == IR_SHIFT_RIGHT_UNSIGNED;
}

/* The operations whose low 32 bits follow from those of their operands, so that they may wrap. */
static inline bool ir_is_ring_operation(ir_op op) {
    return op == IR_ADD || op == IR_SUBTRACT || op == IR_MULTIPLY;
}

static inline const char *ir_type_name(ir_type type) {
    static const char *const names[IR_TYPE_COUNT] = {
        [IR_VOID] = "void",   [IR_BOOL] = "bool", [IR_I32] = "i32",
        [IR_WHOLE] = "whole", [IR_F32] = "f32",   [IR_F64] = "f64"};
    return names[type];
}

/* X(its ir_math, its name in JavaScript and in C, its count of operands) */
#define FOR_EACH_MATH_FUNCTION(X)                                                                            \
    X(MATH_ACOS, acos, 1)                                                                                    \
    X(MATH_ACOSH, acosh, 1)                                                                                  \
    X(MATH_ASIN, asin, 1)                                                                                    \
    X(MATH_ASINH, asinh, 1)                                                                                  \
    X(MATH_ATAN, atan, 1)                                                                                    \
    X(MATH_ATAN2, atan2, 2)                                                                                  \
    X(MATH_ATANH, atanh, 1)                                                                                  \
    X(MATH_CBRT, cbrt, 1)                                                                                    \
    X(MATH_COS, cos, 1)                                                                                      \
    X(MATH_COSH, cosh, 1)                                                                                    \
    X(MATH_EXP, exp, 1)                                                                                      \
    X(MATH_EXPM1, expm1, 1)                                                                                  \
    X(MATH_HYPOT, hypot, 2)                                                                                  \
    X(MATH_LOG, log, 1)                                                                                      \
    X(MATH_LOG10, log10, 1)                                                                                  \
    X(MATH_LOG1P, log1p, 1)                                                                                  \
    X(MATH_LOG2, log2, 1)                                                                                    \
    X(MATH_POW, pow, 2)                                                                                      \
    X(MATH_SIN, sin, 1)                                                                                      \
    X(MATH_SINH, sinh, 1)                                                                                    \
    X(MATH_TAN, tan, 1)                                                                                      \
    X(MATH_TANH, tanh, 1)

#define MATH_CONSTANT(constant, name, count) constant,
typedef enum { FOR_EACH_MATH_FUNCTION(MATH_CONSTANT) MATH_COUNT } ir_math;

typedef struct {
    const char *name;
    int operand_count;
} ir_math_function;

#define MATH_ROW(constant, name, count) [constant] = {#name, count},
static inline const ir_math_function *ir_math_of(int function) {
    static const ir_math_function table[MATH_COUNT] = {FOR_EACH_MATH_FUNCTION(MATH_ROW)};
    return &table[function];
}
