/* Copying a program through a builder, which is how passes change it. The rewriter copies the control flow,
 * dropping arms that a constant rules out and blocks that nothing leaves early. A pass says what becomes of
 * each other node. It puts an ir_rewriter first in its own struct, and fills in the hooks that it needs. */
#pragma once

#include "compiler/ir/builder.h"

typedef struct ir_rewriter ir_rewriter;

struct ir_rewriter {
    /* The new value of a node or a leaf; for an IF, its condition. The default is ir_copy. */
    ir_node *(*rewrite)(ir_rewriter *self, const ir_node *old);
    ir_type (*phi_type)(ir_rewriter *self, const ir_node *old);
    /* May change `loop`, a copy of the old one. Returns how many iterations to write out before it. */
    int (*adjust_loop)(ir_rewriter *self, ir_node *loop);
    /* May write any code that takes some of the loop's trips, using ir_rewrite_iteration, before it. */
    void (*precede_loop)(ir_rewriter *self, const ir_node *loop);
    /* Runs where an iteration is about to give way to the next. */
    void (*end_iteration)(ir_rewriter *self, const ir_node *loop);
    /* May give a construct's phis their values, with ir_replace, and return true; it is then left out. */
    bool (*replace_construct)(ir_rewriter *self, const ir_node *old);
    /* Runs before the first node. */
    void (*start)(ir_rewriter *self);

    /* Each node can be written several times, within one copy of the control flow. `first_equal` gives the
     * first copy in which a node has the same value as in `copy`. */
    int copy_count, copy;
    int (*first_equal)(ir_rewriter *self, const ir_node *old, int copy);
    bool keeps_copies_apart; /* Between branches, each copy's nodes follow the last's instead of alternating.
                              */

    ir_builder ir;
    ir_node **map;
    struct rewritten_construct *constructs;
    ir_node *const *arguments; /* Of the function that is being inlined. */
};

ir_program *ir_rewrite(workspace *space, const ir_program *program, ir_rewriter *self);

/* The same in three steps, for a pass that picks out nodes to copy. `model` is as for ir_start. */
void ir_start_rewriting(workspace *space, const ir_program *program, const ir_program *model,
                        ir_rewriter *self);
void ir_rewrite_node(ir_rewriter *self, const ir_node *old); /* Of any but a jump. Then comes ir_finish. */

/* What an earlier node has become, in the current copy. */
ir_node *ir_mapped(ir_rewriter *self, const ir_node *old);
void ir_replace(ir_rewriter *self, const ir_node *old, ir_node *value);
/* The variable that has a loop's phi for the next iteration, inside `precede_loop`. */
ir_variable ir_variable_of(const ir_rewriter *self, const ir_node *phi);
void ir_rewrite_iteration(ir_rewriter *self, const ir_node *loop);
/* Copies all of another program to where `self` is writing, by the hooks of `inner`. */
void ir_rewrite_into(ir_rewriter *self, const ir_program *program, ir_rewriter *inner);
/* Writes out the body of a library function, and gives its result. */
ir_node *ir_inline(ir_rewriter *self, const ir_program *function, ir_node *const *arguments);
/* The same operation on the mapped operands, which are converted back to the types that they had. */
ir_node *ir_copy(ir_rewriter *self, const ir_node *old);
