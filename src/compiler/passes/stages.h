/* Work that many cells would each repeat, as every cell of a softmax sums its row. A kernel has no way to
 * share it, so the compiler moves it into a stage: a kernel of its own that runs first, once for each row or
 * column. */
#pragma once

#include "compiler/ir/ir.h"

/* A stage for each choice of the axes x and y. */
enum { MAX_STAGES = 3 };

/* The one result of each program but the last is an array of float64, and is one more input of those after
 * it. */
typedef struct {
    const ir_program *programs[MAX_STAGES + 1];
    int count;
} staged_kernel;

staged_kernel split_into_stages(workspace *space, const ir_program *lowered);
