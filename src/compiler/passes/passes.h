/* Passes from IR to IR. Each leaves its input as it was, and gives a program with the same results.
 * targets/plan.c puts them in order. */
#pragma once

#include "compiler/passes/ranges.h"

/* The last step of lowering, in place: enforces the maximum of iterations, on the loops that depend on data.
 */
void set_loop_limits(workspace *space, ir_program *program);

/* Folds constants, reuses values and drops dead code. Works on any program. */
ir_program *simplify(workspace *space, const ir_program *program);

/* With fast math, rounds a product and the sum that takes it just once. */
const ir_program *fuse_products(workspace *space, const ir_program *program);

/* Turns the local arrays of a scalar program that only ever hold one literal into tables. */
const ir_program *share_literals(workspace *space, const ir_program *program);

/* These take scalar programs. The result is valid only where `assumed` holds. */

/* Removes the checks, branches and clamps that ranges decide, and unrolls short loops. */
ir_program *apply_ranges(workspace *space, const ir_program *program, const assumptions *assumed);
/* Turns whole numbers into I32, and doubles into floats, where that provably changes nothing. */
ir_program *narrow_types(workspace *space, const ir_program *program, const assumptions *assumed);
/* Both. */
ir_program *optimize(workspace *space, const ir_program *program, const assumptions *assumed);
/* How much apply_ranges would leave to do, to compare assumptions by. */
int count_undecided(workspace *space, const ir_program *program, const assumptions *assumed);

/* Computes `lanes` consecutive cells of a row at once, all of which must exist. */
ir_program *vectorize(workspace *space, const ir_program *program, int lanes);

/* Where a vector program adds a constant in some lanes, masks the constant instead of blending the sum. */
ir_program *mask_addends(workspace *space, const ir_program *program);
/* Looks up the vectors that repeat along x with a short period. */
ir_program *tabulate(workspace *space, const ir_program *program);

/* What a value depends on. */
enum { DEPENDS_ON_X = 1, DEPENDS_ON_Y = 2, DEPENDS_ON_LOOP = 4 };

typedef struct {
    uint8_t *of; /* By id. */
    bool branches_on_y;
} dependences;

dependences find_dependences(workspace *space, const ir_program *program);

/* Takes several vectors, in several rows, through one copy of a vector program's control flow. The program
 * must have no local arrays, and with more than one row it must not branch on y. The copies' nodes
 * alternate, unless they are kept apart. */
ir_program *tile(workspace *space, const ir_program *program, int vectors, int rows, bool keeps_copies_apart);

/* Vectors that a loop reads alike for every y can be copied into contiguous strips once for a column of
 * tiles. Gives the program that fills the strips and replaces `*program` by one that reads them; or NULL, if
 * there is nothing to pack or it would take more than `byte_limit`. */
ir_program *pack(workspace *space, ir_program **program, int64_t byte_limit);

/* Whether neighbouring lanes of a vector load are far apart, and a run of its elements could be read at once.
 */
bool could_be_run(const ir_program *program, const ir_node *load);

typedef struct {
    bool exist;
    bool collide; /* Their rows may all fall in one set of the cache. */
} row_walks;

/* Of a scalar program: takes the loops in which each cell walks along a row of its own several trips at a
 * time. Rows that every y shares are left alone if they `will_be_packed`. */
ir_program *unroll_walks(workspace *space, ir_program *program, bool will_be_packed, row_walks *found);
/* Of a vector program: merges such loads of consecutive elements into an IR_LOAD_RUNS. */
ir_program *merge_runs(workspace *space, ir_program *program);

/* Of a scalar program: runs each inner loop `lanes` trips at a time, for one cell. NULL unless all of them
 * are long, and only gather up results in an order that may be changed. */
ir_program *sweep_loops(workspace *space, const ir_program *program, int lanes);

/* Of an optimised scalar program: does without dividing floats by a power of two. */
ir_program *multiply_by_reciprocals(workspace *space, const ir_program *program);

enum { MAX_WOVEN_CHANNELS = 4 };

/* Does the same operations on the channels of a pixel without pulling them apart, if that saves shuffles. It
 * comes after the plan, since the other passes take vectors of one length. */
ir_program *weave(workspace *space, ir_program *original);

/* Of an optimised scalar program: one that computes a group of `columns` x `rows` cells, and whose
 * coordinates and size count groups. A group that hangs over the edge repeats the last cell. The x and y of
 * each store become constants: the cell's place in its group. If `is_jammed`, the cells share one copy of the
 * control flow, which must then not depend on them, and there must be no local arrays. Otherwise they follow
 * one another. */
ir_program *group_cells(workspace *space, const ir_program *program, int columns, int rows, bool is_jammed);

/* A quad is four elements of 4 bytes that start at a multiple of 16 bytes. */
enum { QUAD = 4 };

/* Of an optimised scalar program: takes four trips at a time of the short loops that walk along a row. */
ir_program *unroll_for_quads(workspace *space, const ir_program *program);
/* The last pass for a shader. Each load gets one address, which counts elements. If its place in a quad is
 * known it becomes a column of an IR_LOAD_RUNS, whose address counts quads and may be outside the array. */
ir_program *load_quads(workspace *space, const ir_program *program, bool has_groups);

/* Leaves only the control flow that C has without `goto`: a jump ends an arm, ends a trip, or is a `break`.
 * That is a jump to a BLOCK which holds just the innermost loop. A loop's limit becomes an IR_CHECK, after
 * which the program leaves by itself. Takes a scalar program. */
ir_program *remove_jumps(workspace *space, const ir_program *program);

static inline int64_t strip_bytes(const ir_program *program, int strip) {
    const ir_array *array = &program->strips[strip];
    return (int64_t)array->length * program->lanes * (array->type == IR_I32 || array->type == IR_F32 ? 4 : 8);
}
