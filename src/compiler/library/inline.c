/* Writing Math out in place. A call makes vector code spill every register, and keeps it from being tiled. */
#include "compiler/library/library.h"

#include "compiler/ir/rewriter.h"
#include "compiler/passes/passes.h"

/* Past this many nodes, compile time outweighs the gain. */
enum { MOST_INLINED_NODES = 1500 };

typedef struct {
    ir_rewriter base;
    kernel_library *library;
    const uint8_t *depends;
    const ir_program *bodies[MATH_COUNT][2]; /* By function, and by whether it takes doubles. */
    int room;
} inliner;

static ir_node *write_out(ir_rewriter *base, const ir_node *old) {
    inliner *self = (inliner *)base;
    if (old->op != IR_MATH || self->room <= 0 ||
        !(self->depends[old->id] & (DEPENDS_ON_X | DEPENDS_ON_LOOP))) {
        return ir_copy(base, old);
    }
    const ir_program **body = &self->bodies[old->index][ir_is_double(old->type)];
    *body = *body ? *body : lower_math(self->library, old);
    self->room -= ir_region_size(&(*body)->body);
    ir_node *arguments[MAX_PARAMETERS];
    for (int i = 0; i < old->operand_count; i++) {
        arguments[i] = ir_convert(&base->ir, ir_mapped(base, old->operands[i]), (*body)->function->result);
    }
    return ir_inline(base, *body, arguments);
}

ir_program *inline_math(kernel_library *library, ir_program *program) {
    if (!ir_has_operation(&program->body, IR_MATH)) {
        return program;
    }
    inliner self = {
        {write_out}, library, find_dependences(library->space, program).of, .room = MOST_INLINED_NODES};
    return ir_rewrite(library->space, program, &self.base);
}
