#include "compiler/passes/counted.h"

counted_loop as_counted(const ir_node *loop) {
    const ir_node *comparison = loop->regions[0].first;
    while (comparison->next && ir_is_fixed_in(loop, comparison)) {
        comparison = comparison->next;
    }
    const ir_node *test = comparison->next;
    const ir_node *repeat = loop->regions[0].last;
    if (!test || (comparison->op != IR_LESS && comparison->op != IR_LESS_EQUAL) || test->op != IR_IF ||
        test->operands[0] != comparison || test->regions[0].first->target != test ||
        test->regions[1].last->op != IR_JUMP || test->regions[1].last->target == test ||
        repeat->op != IR_JUMP || repeat->target != loop || loop->limit) {
        return (counted_loop){0};
    }
    const ir_node *counter = comparison->operands[0];
    const ir_node *bound = comparison->operands[1];
    bool counts = counter->op == IR_PHI && counter->target == loop &&
                  ir_constant_added(repeat->operands[counter->index]) == 1 &&
                  repeat->operands[counter->index]->operands[0] == counter;
    return counts && ir_is_fixed_in(loop, bound) && !ir_has_loop(&loop->regions[0])
               ? (counted_loop){loop, test, counter, bound}
               : (counted_loop){0};
}

bool follows_counter(const counted_loop *self, const ir_node *index) {
    for (int i = 0; index->op == IR_ADD && i < 2; i++) {
        if (ir_is_fixed_in(self->loop, index->operands[i])) {
            return follows_counter(self, index->operands[1 - i]);
        }
    }
    return index == self->counter;
}

void rewrite_preamble(ir_rewriter *rewriter, const counted_loop *self) {
    for (const ir_node *node = self->loop->regions[0].first; node != self->test->operands[0];
         node = node->next) {
        ir_rewrite_node(rewriter, node);
    }
}

void begin_groups(ir_rewriter *rewriter, const counted_loop *self, ir_variable counter, int group) {
    ir_builder *ir = &rewriter->ir;
    rewrite_preamble(rewriter, self);
    int margin = group - 1 - (self->test->operands[0]->op == IR_LESS_EQUAL);
    ir_node *bound =
        ir_binary(ir, IR_MAX, ir_mapped(rewriter, self->bound), ir_integer(ir, INT32_MIN + margin));
    bound = ir_binary(ir, IR_SUBTRACT, bound, ir_integer(ir, margin));
    ir_scope *done = ir_begin_block(ir);
    ir_begin_loop(ir, &(ir_node){.position = self->loop->position, .trips = self->loop->trips / group});
    ir_jump_unless(ir, ir_binary(ir, IR_LESS, ir_get(ir, counter), bound), done);
}
