/* Writing IR. Lowering and every pass make their output with a builder.
 *
 * The builder offers variables and turns them into phis, so its user writes what looks like ordinary
 * structured code and gets SSA. A variable lives until the end of the construct that it was made in.
 * Operations on constants are folded. With `simplifies` set, identities are applied too, and an operation
 * that is already visible is reused. Whatever is written after a jump, up to the end of its region, is
 * dropped. */
#pragma once

#include "compiler/ir/ir.h"

typedef struct ir_scope ir_scope; /* A construct that is being written. */
typedef int ir_variable;

typedef struct {
    workspace *space;
    ir_program *program;
    bool simplifies;
    bool is_reachable;
    int node_limit; /* Past this many nodes the kernel is refused as too large. */
    int64_t effort; /* Variables copied at constructs, which is bounded along with the nodes. */
    ir_scope *scope;
    ir_node **values; /* Of the variables. Setting `variable_count` back forgets the newest. */
    int variable_count, variable_capacity;
    ir_node **buckets;
    int bucket_count; /* A power of two. */
} ir_builder;

/* Starts an empty program with the signature, results, arrays and tile of `model`. */
void ir_start(ir_builder *self, workspace *space, const ir_program *model, bool simplifies);
/* The result has been through ir_complete. */
ir_program *ir_finish(ir_builder *self);

/* Adds a node like `model`, which is no construct and no jump, with these operands. */
ir_node *ir_add(ir_builder *self, const ir_node *model, ir_node *const *operands, int operand_count);

ir_node *ir_constant(ir_builder *self, ir_type type, int lanes, double number);
ir_node *ir_undefined(ir_builder *self, ir_type type, int lanes);
ir_node *ir_leaf(ir_builder *self, ir_op op, ir_type type, int index, int axis);

/* These take their type and lanes from their operands, and from the table of operations. */
ir_node *ir_apply(ir_builder *self, ir_op op, ir_node *const *operands);
ir_node *ir_unary(ir_builder *self, ir_op op, ir_node *a);
ir_node *ir_binary(ir_builder *self, ir_op op, ir_node *a, ir_node *b);
ir_node *ir_wrapping(ir_builder *self, ir_op op, ir_node *a, ir_node *b);
ir_node *ir_select(ir_builder *self, ir_node *condition, ir_node *a, ir_node *b);
ir_node *ir_convert(ir_builder *self, ir_node *a, ir_type type);
ir_node *ir_splat(ir_builder *self, ir_node *a, int lanes); /* Leaves a vector as it is. */

static inline ir_node *ir_integer(ir_builder *self, int64_t number) {
    return ir_constant(self, IR_I32, 1, (int32_t)(uint32_t)number);
}

static inline ir_node *ir_boolean(ir_builder *self, bool truth) {
    return ir_constant(self, IR_BOOL, 1, truth);
}

static inline ir_node *ir_constant_like(ir_builder *self, const ir_node *like, double number) {
    return ir_constant(self, like->type, like->lanes, number);
}

ir_variable ir_new_variable(ir_builder *self, ir_node *value);

static inline ir_node *ir_get(const ir_builder *self, ir_variable variable) {
    return self->values[variable];
}

static inline void ir_set(ir_builder *self, ir_variable variable, ir_node *value) {
    self->values[variable] = value;
}

/* Each of the three is closed by ir_end. The end of a loop's body starts its next iteration. */
void ir_begin_if(ir_builder *self, ir_node *condition);
void ir_else(ir_builder *self);
ir_scope *ir_begin_block(ir_builder *self);
ir_node *ir_begin_loop(ir_builder *self, const ir_node *model); /* For its limit, trips and position. */
void ir_end(ir_builder *self);
bool ir_is_in_construct(const ir_builder *self);
/* In the first arm of an IF: the variables made in the arm will outlive it. They are undefined in the other.
 */
void ir_keep_variables(ir_builder *self);

/* Leaves a block that is still open. */
void ir_jump(ir_builder *self, ir_scope *block);
void ir_jump_unless(ir_builder *self, ir_node *condition, ir_scope *block);

/* Whether `other` is plainly true wherever `test` is. */
bool ir_implies(const ir_node *test, const ir_node *other);
/* A simpler value that equals `node`, which is not yet added; or NULL. */
ir_node *ir_fold(ir_builder *self, const ir_node *node);
