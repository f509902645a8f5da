/* With symbolic sizes ranges cannot remove bounds checks, though they almost always pass. A speculative
 * program assumes that they do, and has guards to say when it was wrong. Kernels have no side effects, so
 * whoever runs it can then give the same cells to the original program. */
#pragma once

#include "compiler/ir/builder.h"

/* Of an optimised scalar program: loads lose their checks, and indices that step with x lose their clamps,
 * which turns gathers into plain loads. */
ir_program *speculate(workspace *space, const ir_program *program);

/* A guard is an IR_CHECK that is nowhere in the source. */
static inline bool is_guard(const ir_node *node) {
    return node->op == IR_CHECK && node->position == NO_POSITION;
}

ir_node *add_guard(ir_builder *ir, ir_node *fails);
