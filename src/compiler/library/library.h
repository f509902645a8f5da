/* What machines lack, written once in the kernel language: Math, the remainder of floats, and doubles.
 *
 * The sources are in kernels/. They are lowered as kernels are, with three differences:
 *   - `this` has the members of lower/machine.c, which reach a number's bits.
 *   - `?:`, `&&` and `||` evaluate both sides and choose without a branch, even between objects.
 *   - Math.f(x) calls the function fRarely, which is never written out in place. */
#pragma once

#include "compiler/ir/ir.h"

typedef struct {
    bool has_fma, has_doubles, has_remainder;
} number_unit;

typedef enum { PART_EXPONENTIALS, PART_ANGLES, PART_REMAINDER, PART_DOUBLES, LIBRARY_PARTS } library_part;

/* The functions compiled so far for one kernel. Start from `{space, unit, fast_math}`. */
typedef struct {
    workspace *space;
    number_unit unit;
    bool fast_math;
    struct library_source *sources[LIBRARY_PARTS]; /* Each is parsed when first needed. */
    const ir_program **functions;                  /* By their index. Each comes after those that it calls. */
    int function_count;
} kernel_library;

/* Writes out, in an optimised scalar program, the Math that differs from cell to cell or from trip to trip.
 * The results have the same bits as those of calls. */
ir_program *inline_math(kernel_library *library, ir_program *program);

/* The last pass before an emitter: turns whatever the machine cannot do into calls. Without doubles in the
 * machine, a double is then just 64 bits to move, choose, take apart and put together; and an IR_LOAD of type
 * F64 gives an element's bits, even from an array of integers. */
ir_program *call_library(kernel_library *library, const ir_program *program);

/* For those passes: the optimised scalar code for a Math node or a remainder, */
const ir_program *lower_math(kernel_library *library, const ir_node *node);
/* and a function that can be called in place of a node, or by its name in software_doubles.js. */
const ir_program *math_function(kernel_library *library, const ir_node *node);
const ir_program *doubles_function(kernel_library *library, const ir_function *wanted);
