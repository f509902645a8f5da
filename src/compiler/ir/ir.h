/* The intermediate representation: typed values in SSA form, inside structured control flow.
 *
 * A program computes one cell, or after the vector passes one tile of cells, and stores it. Helpers are
 * inlined, and JavaScript's conversions and bounds checks are spelt out, so each operation is nearly one
 * machine instruction.
 *
 * Control flow is WebAssembly's. IF, BLOCK and LOOP own regions, which are lists of nodes, and a JUMP names a
 * construct around it. A jump to a loop starts the next iteration; a jump to anything else goes on after it.
 * Either way its operands become the construct's `phis`. Further rules:
 *   - A region ends in a jump, or in a construct that nothing gets past. Only the program's body just ends.
 *   - An IF is jumped to only from the end of its own arms, and a LOOP only from the end of its own body. So
 *     a loop is left by a jump to a BLOCK around it.
 *   - A value is visible from its node to the end of its region. The phis of a loop are visible inside it,
 *     and those of an IF or a BLOCK after it.
 *   - Leaves (constants, coordinates, arguments, extents) are in no region, and are visible everywhere.
 *
 * This header is also read by the LLVM plugin, which can use the data and the inline functions only. */
#pragma once

#include "compiler/limits.h"
#include "compiler/workspace.h"

typedef enum {
    IR_VOID,
    IR_BOOL,
    IR_I32,
    /* A double that holds a whole number, an infinity or NaN. Targets with doubles treat it as IR_F64. */
    IR_WHOLE,
    IR_F32,
    /* At float32 precision this is met only at float64 arrays, and where whole numbers are divided, or are
     * compared with fractions, and might not fit a float32. */
    IR_F64
} ir_type;

typedef enum {
    /* Leaves. */
    IR_CONSTANT,  /* `number`, in every lane. */
    IR_UNDEFINED, /* Any value will do. */
    IR_THREAD,    /* I32: the coordinate on `axis` of the tile's first cell. */
    IR_SIZE,      /* I32: the output's extent on `axis`, where that is symbolic. */
    IR_EXTENT,    /* I32: the extent on `axis` of input `index`, where that is symbolic. */
    IR_NUMBER,    /* The number that input `index` is: BOOL, WHOLE or a float. */
    IR_SEED,      /* I32: the low (`index` 0) or high half of the call's mixed seed. */
    IR_LANE,      /* I32 vector: 0, 1, 2 and so on. */

    /* Lane by lane, on operands with the result's type and lanes unless said otherwise. */
    IR_ADD,
    IR_SUBTRACT,
    IR_MULTIPLY,
    IR_DIVIDE,    /* I32: towards zero. An I32 divisor is positive wherever the result is used, */
    IR_REMAINDER, /* but must not trap elsewhere. Has the dividend's sign, as fmod does. */
    IR_MIN,       /* JavaScript's: NaN wins, and -0 is less than 0. */
    IR_MAX,
    IR_NEGATE,
    IR_ABS,
    IR_FLOOR, /* Floats only, as are the next four. */
    IR_CEIL,
    IR_TRUNC,
    IR_SQRT,
    IR_MATH, /* The ir_math function `index` of one or two operands, as C defines it. */
    IR_AND,  /* BOOL or I32, as are the next three. */
    IR_OR,
    IR_XOR,
    IR_NOT,
    IR_SHIFT_LEFT, /* I32, by 0 to 31. */
    IR_SHIFT_RIGHT,
    IR_SHIFT_RIGHT_UNSIGNED,
    IR_LEADING_ZEROS,
    IR_LESS, /* Comparisons take two numbers of one type, and give BOOL. */
    IR_LESS_EQUAL,
    IR_EQUAL,
    IR_NOT_EQUAL,
    IR_BELOW,    /* I32: less, as unsigned numbers. This is a bounds check. */
    IR_SELECT,   /* (BOOL, if true, if false) */
    IR_CONVERT,  /* From any type to a number. To I32 it truncates; a value that does not fit gives any. */
    IR_UNSIGNED, /* I32, read as unsigned, to WHOLE. */
    IR_TO_INT32, /* JavaScript's ToInt32 of a float or WHOLE. */
    IR_TO_INDEX, /* Truncates a float or WHOLE to I32. NaN, or what does not fit, gives a negative number. */

    IR_SPLAT, /* A scalar in every lane. */
    IR_ANY,   /* Whether any lane of a BOOL vector is true. */
    /* Lane n of each operand in turn, then lane n + 1. Only the weave pass makes these longer vectors. A
     * store takes from one the lanes of the component that it stands for. */
    IR_WEAVE,
    /* (scalar I32): lane n is entry (operand + n) % length of table `index`, wherever that sum is not
     * negative or the length is a power of two. */
    IR_CYCLE,
    IR_LOOK_UP, /* (I32): that entry of table `index`; any entry if there is no such one. */

    /* (predicate, an I32 index for each axis): an element of input `index` where the predicate holds, and 0
     * elsewhere, without touching memory. Integers of up to 32 bits give I32 (uint32 its bits), and wider
     * ones WHOLE. In a vector load the predicate may be a scalar. The indices are all vectors, for a gather,
     * or all scalars, and then lane n is at indices + n * `steps`. */
    IR_LOAD,
    IR_LOCAL_LOAD,  /* (predicate, I32 index): likewise, from local array `index`. Each lane has its own. */
    IR_LOCAL_STORE, /* (predicate, I32 index, value). Predicates and indices may be scalars. */
    IR_STRIP_LOAD,  /* (I32 index): what the packing program has put there in strip `index`. */
    IR_STRIP_STORE, /* (I32 index, value) */
    /* (x, y, components...): the cell at scalar coordinates x and y, and with vectors those after it, of
     * result `index`. A component is F32, F64, or I32 to be cut to the result's width. */
    IR_STORE,
    /* (BOOL, x, y): ends the call with FAULT_OUTSIDE if the first operand is true in any lane. */
    IR_CHECK,

    IR_IF, /* (scalar BOOL) */
    IR_BLOCK,
    IR_LOOP, /* (the phis' first values) */
    IR_JUMP,
    IR_PHI /* Number `index` of the construct `target`. It is in no region. */
} ir_op;

typedef enum {
    MATH_ACOS,
    MATH_ACOSH,
    MATH_ASIN,
    MATH_ASINH,
    MATH_ATAN,
    MATH_ATANH,
    MATH_CBRT,
    MATH_COS,
    MATH_COSH,
    MATH_EXP,
    MATH_EXPM1,
    MATH_LOG,
    MATH_LOG10,
    MATH_LOG1P,
    MATH_LOG2,
    MATH_SIN,
    MATH_SINH,
    MATH_TAN,
    MATH_TANH,
    /* Of two operands. */
    MATH_ATAN2,
    MATH_HYPOT,
    MATH_POW,
    MATH_COUNT
} ir_math;

/* The same in JavaScript, C, OpenCL, CUDA and SLEEF. */
static inline const char *ir_math_name(int function) {
    static const char *const names[MATH_COUNT] = {
        "acos", "acosh", "asin",  "asinh", "atan", "atanh", "cbrt", "cos",  "cosh",  "exp",   "expm1",
        "log",  "log10", "log1p", "log2",  "sin",  "sinh",  "tan",  "tanh", "atan2", "hypot", "pow"};
    return names[function];
}

typedef struct ir_node ir_node;

typedef struct {
    ir_node *first, *last;
} ir_region;

#define UNKNOWN_TRIPS INT64_MAX

struct ir_node {
    ir_op op;
    ir_type type;
    int lanes; /* 1 for a scalar. */
    int id;    /* Its place in the program's `nodes`, for tables on the side. */
    ir_node **operands;
    int operand_count;
    ir_node *next;

    double number;
    int index, axis;
    int steps[MAX_ARRAY_RANK];
    bool wraps;       /* I32 arithmetic that may overflow, and then wraps. Without this it never does. */
    bool nonnegative; /* The operands of this I32 operation are, wherever its result is used. */
    int position;     /* In the source, for checks and loops. */

    ir_region regions[2]; /* The body; or the two arms of an IF. */
    ir_node **phis;
    int phi_count;
    ir_node *target;
    /* A loop ends the call with FAULT_ENDLESS when it has jumped back more than `limit` times, unless that is
     * 0. It never jumps back more than `trips` times. */
    int64_t limit, trips;
    bool is_remainder; /* What is left of an unrolled loop. */

    /* The builder's. */
    const struct ir_arm *arm;
    ir_node *replacement, *next_in_bucket;
};

/* An extent that is not known until the call. */
enum { SYMBOLIC = -1 };

/* An argument or a constant. */
typedef struct {
    const char *constant_name; /* NULL for an argument. */
    ridge_dtype dtype;
    int rank; /* 0 for a number. */
    int64_t shape[MAX_ARRAY_RANK];
    double number;        /* Of a constant number. */
    int32_t extent_limit; /* No symbolic extent is larger, unless this is 0. */
} ir_input;

/* Everything about a call that its code depends on. */
typedef struct {
    int64_t size[3];        /* Cells along x, y and z; 1 on an axis that does not exist. */
    const ir_input *inputs; /* The arguments, then the constants. */
    int input_count, argument_count;
    ridge_dtype dtype;
    ir_type real; /* IR_F32 or IR_F64. */
    int64_t max_iterations;
    bool fast_math, checked;
    int32_t size_limit; /* No symbolic size is larger, unless this is 0. */
} ir_signature;

typedef struct {
    const char *name; /* NULL unless the kernel returns an object. */
    int rank;         /* Of one cell's value. */
    int64_t shape[MAX_ARRAY_RANK];
    int components;
} ir_result;

/* A local array, or a strip. */
typedef struct {
    ir_type type;
    int length;
} ir_array;

typedef struct {
    int length;
    const double *values;
} ir_table;

typedef struct {
    const ir_signature *signature;
    ir_result *results;
    int result_count;
    ir_array *locals, *strips;
    ir_table *tables;
    int local_count, strip_count, table_count;
    /* The tile: `vectors` vectors of `lanes` cells along x, in each of `rows` rows. */
    int lanes, vectors, rows;
    ir_region body;
    ir_node **nodes; /* By id, including any that were removed. */
    int node_count;
} ir_program;

/* Why a call stopped. */
typedef enum { FAULT_NONE, FAULT_OUTSIDE, FAULT_ENDLESS } fault_kind;

typedef struct {
    int32_t kind, position;
    int32_t cell[3];
} kernel_fault;

#define FOR_EACH_NODE(node, region) for (ir_node *node = (region)->first; node; node = node->next) // NOLINT

static inline bool ir_is_leaf(const ir_node *node) {
    return node->op <= IR_LANE;
}

static inline bool ir_is_lanewise(const ir_node *node) {
    return node->op >= IR_ADD && node->op <= IR_TO_INDEX;
}

static inline bool ir_is_comparison(const ir_node *node) {
    return node->op >= IR_LESS && node->op <= IR_BELOW;
}

static inline int ir_region_count(const ir_node *node) {
    return node->op == IR_IF ? 2 : node->op == IR_BLOCK || node->op == IR_LOOP;
}

static inline bool ir_is_constant(const ir_node *node, double number) {
    return node->op == IR_CONSTANT && node->number == number;
}

static inline bool ir_is_float(ir_type type) {
    return type >= IR_WHOLE;
}

/* What an I32 that cannot overflow adds to its first operand; 0 if it is no such sum. */
static inline double ir_constant_added(const ir_node *node) {
    bool is_sum = (node->op == IR_ADD || node->op == IR_SUBTRACT) && node->type == IR_I32 && !node->wraps &&
                  node->operands[1]->op == IR_CONSTANT;
    return !is_sum ? 0 : node->op == IR_ADD ? node->operands[1]->number : -node->operands[1]->number;
}

/* For a vector of consecutive numbers, the scalar that they start from; otherwise NULL. */
static inline ir_node *ir_first_of_consecutive(const ir_node *node) {
    bool is_sum = node->op == IR_ADD && node->operands[0]->op == IR_SPLAT && node->operands[1]->op == IR_LANE;
    return is_sum ? node->operands[0]->operands[0] : NULL;
}

static inline bool ir_has_loop(const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        if (node->op == IR_LOOP || ir_has_loop(&node->regions[0]) || ir_has_loop(&node->regions[1])) {
            return true;
        }
    }
    return false;
}

static inline double ir_most_trips(const ir_node *loop) {
    return (double)(loop->limit ? loop->limit : loop->trips);
}

/* The most nodes that can run for this one. */
static inline double ir_longest_run(const ir_node *node) {
    double length = 1;
    for (int i = 0; i < ir_region_count(node); i++) {
        FOR_EACH_NODE(inner, &node->regions[i]) {
            length += ir_longest_run(inner);
        }
    }
    return node->op == IR_LOOP ? length * (ir_most_trips(node) + 1) : length;
}

/* A loop that is sure to end within milliseconds leaves noticing a cancel to the loops around it. */
static inline bool ir_watches_for_cancel(const ir_node *loop) {
    return ir_longest_run(loop) > 0x1p20;
}

/* The result of a lanewise operation on scalars. Every type's values are doubles. Spare operands are ignored.
 */
double ir_evaluate(const ir_node *node, double a, double b, double c);
int32_t to_int32(double number);

/* A table by id: for a construct, a jump to it; for a jump, the next one to the same place. */
ir_node **ir_list_jumps(workspace *space, const ir_program *program);

#define FOR_EACH_JUMP(jump, jumps, construct)                                                                \
    for (ir_node *jump = (jumps)[(construct)->id]; jump; jump = (jumps)[jump->id]) // NOLINT

/* Whether a value is plainly the same on every trip of a loop. */
bool ir_is_fixed_in(const ir_node *loop, const ir_node *node);

/* Removes the nodes and phis that nothing needs. */
void ir_remove_dead_code(workspace *space, ir_program *program);

/* Roughly how many instructions a node or a region takes. A loop counts for all its trips. */
double ir_node_cost(const ir_node *node);
double ir_region_cost(const ir_region *region);

void ir_print(const ir_program *program, text_buffer *text);

/* How C and its relatives write an operation between its operands; NULL if they do not. */
const char *ir_infix_operator(ir_op op);
