/* How values and control flow differ between neighbouring cells of a row.
 *
 * Only lanes that are still running count. So the counter of a loop that lanes leave at different times is
 * uniform inside it, and only what they take out of the loop varies. */
#pragma once

#include "compiler/ir/ir.h"

enum { UNIFORM = 0, VARYING = INT32_MIN };

typedef struct {
    /* Of a value: what it grows by from one lane to the next, or VARYING. Only an I32 has a step other than
     * 0. */
    int step;
    /* Of an IF: lanes disagree on its condition. Of a BLOCK: they reach its end at different times.
     * Of a JUMP: other lanes are waiting somewhere between it and its target. */
    bool diverges;
    /* Of a construct: a jump that diverges leaves it, so fewer lanes may come out than went in. */
    bool loses_lanes;
} uniformity;

/* A table by id. */
uniformity *find_uniformity(workspace *space, const ir_program *program);
