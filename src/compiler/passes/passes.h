/* Passes from IR to IR. Each leaves its input as it was, and gives a program with the same results.
 *
 *     lowered -> optimize -> scalar IR, which GPU emitters take
 *             -> plan_kernel -> optimize, vectorize, tile and pack, for an interior and its borders -> weave
 */
#pragma once

#include "compiler/passes/ranges.h"

/* The last step of lowering, in place: enforces the maximum of iterations, on the loops that depend on data.
 */
void set_loop_limits(workspace *space, ir_program *program);

/* Folds constants, reuses values and drops dead code. Works on any program. */
ir_program *simplify(workspace *space, const ir_program *program);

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
 * must have no local arrays, and with more than one row it must not branch on y. */
ir_program *tile(workspace *space, const ir_program *program, int vectors, int rows);

/* Vectors that a loop reads alike for every y can be copied into contiguous strips once for a column of
 * tiles. Gives the program that fills the strips and replaces `*program` by one that reads them; or NULL, if
 * there is nothing to pack or it would take more than `byte_limit`. */
ir_program *pack(workspace *space, ir_program **program, int64_t byte_limit);

enum { MAX_WOVEN_CHANNELS = 4 };

/* Does the same operations on the channels of a pixel without pulling them apart, if that saves shuffles. It
 * comes after the plan, since the other passes take vectors of one length. */
ir_program *weave(workspace *space, ir_program *original);

typedef struct {
    int lanes;     /* Of 32 bits in a vector; 1 for scalar code. */
    int registers; /* Vector registers. */
    int64_t strip_bytes;
    bool has_half_divider; /* It divides half a vector at a time. */
    bool has_tables;       /* Its emitter takes a program with tables. */
} vector_machine;

/* How to cover each row of the output. A program's tile is never larger than the part that it is for, and the
 * last tile of a part overlaps the one before it: computing a cell twice is harmless, so nothing is masked
 * off at the ends. With symbolic sizes there are no margins, and the caller must see to outputs smaller than
 * a tile. */
typedef struct {
    int64_t left_margin, right_margin;
    ir_program *interior;
    ir_program *packing; /* Run once before each column of the interior's tiles; or NULL. */
    ir_program *border;  /* For the margins; NULL if there are none. */
} kernel_plan;

kernel_plan plan_kernel(workspace *space, const ir_program *lowered, const range *numbers,
                        const vector_machine *machine);

static inline int64_t strip_bytes(const ir_program *program, int strip) {
    const ir_array *array = &program->strips[strip];
    return (int64_t)array->length * program->lanes * (array->type == IR_I32 || array->type == IR_F32 ? 4 : 8);
}
