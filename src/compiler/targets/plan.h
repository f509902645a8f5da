/* The order of the passes for a machine with vectors, and the choices that they need made. */
#pragma once

#include "compiler/library/library.h"
#include "compiler/passes/passes.h"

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

/* The plan's programs have yet to go through call_library. */
kernel_plan plan_kernel(kernel_library *library, const ir_program *lowered, const range *numbers,
                        const vector_machine *machine);
