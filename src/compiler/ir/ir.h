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
 * operations.h lists the operations, and verify.c holds every pass to these rules.
 *
 * This header is also read by the LLVM plugin, which can use the data and the inline functions only. */
#pragma once

#include "compiler/ir/operations.h"
#include "compiler/limits.h"
#include "compiler/workspace.h"

typedef struct ir_node ir_node;
typedef struct ir_program ir_program;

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
    bool is_rounding; /* This conversion is a Math.fround. */
    bool is_rare;     /* This Math function gets only the arguments that its usual code left to it. */
    int position;     /* In the source, for checks and loops. */
    const ir_program *callee;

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

/* How a kernel's indices choose an element of an input. */
typedef enum {
    INDEXED_BY_AXIS, /* Each must be inside its axis. */
    /* gpu.js's input(): together they make one offset into the elements, and only that must be inside. */
    INDEXED_FLAT,
    /* The same, and too few indices do not give a row: the missing ones are the first, and 0. */
    INDEXED_FLAT_WITHOUT_ROWS
} ir_indexing;

/* An argument or a constant. */
typedef struct {
    const char *constant_name; /* NULL for an argument. */
    ridge_dtype dtype;
    int rank; /* 0 for a number. */
    int64_t shape[MAX_ARRAY_RANK];
    double number;        /* Of a constant number. */
    int32_t extent_limit; /* No symbolic extent is larger, unless this is 0. */
    ir_indexing indexing;
} ir_input;

/* Of fractions. At PRECISION_MIXED they are doubles where lower/relax.c says, and float32 elsewhere. */
typedef enum { PRECISION_SINGLE, PRECISION_MIXED, PRECISION_DOUBLE } ir_precision;

/* Everything about a call that its code depends on. */
typedef struct {
    int64_t size[3];        /* Cells along x, y and z; 1 on an axis that does not exist. */
    const ir_input *inputs; /* The arguments, then the constants. */
    int input_count, argument_count;
    ridge_dtype dtype;
    ir_precision precision;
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

enum { MAX_PARAMETERS = 2 };

/* What a program has if it is a function of the library, and no kernel. */
typedef struct {
    const char *name;
    int index; /* Among the functions that one kernel calls. */
    ir_type parameters[MAX_PARAMETERS], result;
    int parameter_count;
    bool is_rare;
} ir_function;

struct ir_program {
    const ir_signature *signature;
    const ir_function *function; /* NULL for a kernel. */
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
    bool has_addresses; /* Each load has one address in place of its indices: see wasm/legalize.h. */
};

/* Why a call stopped. */
typedef enum {
    FAULT_NONE,
    FAULT_OUTSIDE,
    FAULT_ENDLESS,
    FAULT_RAGGED,
    FAULT_UNKNOWN_OPERATION,
    FAULT_KINDS
} fault_kind;

typedef struct {
    int32_t kind, position;
    int32_t cell[3];
} kernel_fault;

#define FOR_EACH_NODE(node, region) for (ir_node *node = (region)->first; node; node = node->next) // NOLINT

static inline ir_role ir_role_of(const ir_node *node) {
    return ir_operation_of(node->op)->role;
}

static inline bool ir_is_leaf(const ir_node *node) {
    return ir_role_of(node) == IR_ROLE_LEAF;
}

static inline bool ir_is_lanewise(const ir_node *node) {
    return ir_role_of(node) == IR_ROLE_LANEWISE;
}

static inline bool ir_is_comparison(const ir_node *node) {
    return ir_is_lanewise(node) && ir_operation_of(node->op)->gives == IR_BOOLS;
}

/* Whether it depends on its operands alone, and can run anywhere that they are visible. */
static inline bool ir_is_pure(const ir_node *node) {
    return ir_is_lanewise(node) || ir_role_of(node) == IR_ROLE_PURE;
}

static inline int ir_region_count(const ir_node *node) {
    return node->op == IR_IF ? 2 : node->op == IR_BLOCK || node->op == IR_LOOP;
}

static inline bool ir_is_constant(const ir_node *node, double number) {
    return node->op == IR_CONSTANT && node->number == number;
}

/* The type of fractions as they are lowered. At PRECISION_MIXED most then become F32. */
static inline ir_type ir_real_type(const ir_signature *signature) {
    return signature->precision == PRECISION_SINGLE ? IR_F32 : IR_F64;
}

/* How many elements each lane of an IR_LOAD_RUNS reads. */
static inline int ir_run_length(ir_type type) {
    return RUN_BYTES / (ir_is_double(type) ? 8 : 4);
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

/* Whether `a` is plainly `b` plus a constant, which is then in `*difference`. They are I32. */
bool ir_differ_by_constant(const ir_node *a, const ir_node *b, double *difference);

/* How many nodes a region has, at any depth. */
int ir_region_size(const ir_region *region);

/* Whether the program takes number argument `input` as a double. */
bool ir_reads_double(const ir_program *program, int input);

/* Whether some node of the region, at any depth, has this operation. */
bool ir_has_operation(const ir_region *region, ir_op op);

/* What every pass does last: removes the nodes and phis that nothing needs, and verifies the rest. */
ir_program *ir_complete(workspace *space, ir_program *program);
void ir_remove_dead_code(workspace *space, ir_program *program);
/* Leaves the stage unless the program keeps every rule of this file and of operations.h. */
void ir_verify(workspace *space, const ir_program *program);
/* Leaves the stage because of a fault in the compiler itself. `problem` completes "this node ...". */
_Noreturn void ir_fail(workspace *space, const ir_node *node, const char *problem);

/* Roughly how many instructions a node or a region takes. A loop counts for all its trips. */
double ir_node_cost(const ir_node *node);
double ir_region_cost(const ir_region *region);

void ir_print(const ir_program *program, text_buffer *text);
