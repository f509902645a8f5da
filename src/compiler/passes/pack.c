/* Packing is record and replay. When no branch depends on y, a load that does not either reads the same
 * sequence of vectors in every tile of a column. One program runs the control flow and records that sequence,
 * and the tiles read it back in order. Whatever the load was (strided, gathered, bounds-checked), it becomes
 * an aligned load from contiguous memory, which neither thrashes a cache set nor misses in the TLB. */
#include "compiler/passes/passes.h"

#include "compiler/ir/rewriter.h"

#include <math.h>

typedef struct {
    ir_rewriter base;
    uint8_t *depends;
    bool is_recording;
    /* There is a strip for each type, whose cursor is the builder's variable of the same number. */
    ir_array strips[IR_TYPE_COUNT];
    int strip_count;
} packer;

static bool is_packed(const packer *self, const ir_node *node) {
    return node->op == IR_LOAD && node->lanes > 1 &&
           self->depends[node->id] == (DEPENDS_ON_X | DEPENDS_ON_LOOP);
}

static int strip_for(packer *self, ir_type type) {
    int strip = 0;
    while (strip < self->strip_count && self->strips[strip].type != type) {
        strip++;
    }
    self->strips[strip].type = type;
    self->strip_count += strip == self->strip_count;
    return strip;
}

static void measure_strips(packer *self, const ir_region *region, double runs) {
    FOR_EACH_NODE(node, region) {
        if (runs > 1 && is_packed(self, node)) {
            ir_array *strip = &self->strips[strip_for(self, node->type)];
            strip->length = (int)fmin(strip->length + runs, INT32_MAX);
        } else if (node->op == IR_LOAD) {
            self->depends[node->id] = 0; /* Outside a loop, there is little to gain. */
        }
        for (int i = 0; i < ir_region_count(node); i++) {
            measure_strips(self, &node->regions[i],
                           node->op == IR_LOOP ? runs * ((double)node->trips + 1) : runs);
        }
    }
}

static void start(ir_rewriter *base) {
    const packer *self = (packer *)base;
    ir_program *program = base->ir.program;
    for (int i = 0; i < self->strip_count; i++) {
        APPEND(base->ir.space, program->strips, program->strip_count, self->strips[i]);
        ir_new_variable(&base->ir, ir_integer(&base->ir, 0));
    }
}

static ir_node *record_or_replay(ir_rewriter *base, const ir_node *old) {
    packer *self = (packer *)base;
    ir_builder *ir = &base->ir;
    if (!is_packed(self, old)) {
        return self->is_recording && (old->op == IR_STORE || old->op == IR_CHECK) ? NULL : ir_copy(base, old);
    }
    int strip = strip_for(self, old->type);
    ir_node *cursor = ir_get(ir, strip);
    ir_set(ir, strip, ir_binary(ir, IR_ADD, cursor, ir_integer(ir, 1)));
    if (!self->is_recording) {
        return ir_add(ir, &(ir_node){IR_STRIP_LOAD, old->type, old->lanes, .index = strip}, &cursor, 1);
    }
    ir_node *loaded = ir_copy(base, old);
    ir_add(ir, &(ir_node){IR_STRIP_STORE, IR_VOID, old->lanes, .index = strip}, (ir_node *[]){cursor, loaded},
           2);
    return loaded;
}

ir_program *pack(workspace *space, ir_program **program, int64_t byte_limit) {
    dependences found = find_dependences(space, *program);
    packer self = {{record_or_replay, .start = start}, found.of};
    measure_strips(&self, &(*program)->body, 1);
    int64_t bytes = 0;
    for (int i = 0; i < self.strip_count; i++) {
        bytes += strip_bytes(&(ir_program){.strips = self.strips, .lanes = (*program)->lanes}, i);
    }
    if (bytes == 0 || bytes > byte_limit || found.branches_on_y || (*program)->local_count > 0) {
        return NULL;
    }
    ir_program *replaying = ir_rewrite(space, *program, &self.base);
    self.is_recording = true;
    ir_program *recording = ir_rewrite(space, *program, &self.base);
    *program = replaying;
    return recording;
}
