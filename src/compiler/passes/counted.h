/* Loops of the form `for (i = a; i < b; i++)`, whose trips can be taken in groups by a new loop in front. */
#pragma once

#include "compiler/ir/rewriter.h"

typedef struct {
    const ir_node *loop;
    const ir_node *test; /* The IF at its top, which leaves it unless `counter` is below `bound`, or at it. */
    const ir_node *counter, *bound;
} counted_loop;

/* All NULL unless it is such a loop, with no limit and no loop inside. */
counted_loop as_counted(const ir_node *loop);
/* Whether `index` is the counter plus something that the loop does not change. */
bool follows_counter(const counted_loop *self, const ir_node *index);
/* Copies the nodes before the test, which are the same on every trip. */
void rewrite_preamble(ir_rewriter *rewriter, const counted_loop *self);
/* Opens a block and a loop that runs while at least `group` trips are left, by the variable `counter`. */
void begin_groups(ir_rewriter *rewriter, const counted_loop *self, ir_variable counter, int group);
