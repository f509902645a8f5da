/* Loading four elements at once, which costs a shader little more than one.
 *
 * An address is written as a sum of terms, each a value times a factor, and a constant. Where every term is a
 * multiple of four, the constant alone says which quad the element is in and where, so loads whose addresses
 * differ only in their constants share a quad. */
#include "compiler/passes/passes.h"

#include "compiler/passes/counted.h"
#include "core/tensor.h"

enum { DEEPEST_TERM = 3, MOST_TERMS = MAX_ARRAY_RANK << DEEPEST_TERM };
enum { MOST_UNROLLED_NODES = 80, FEWEST_TRIPS = 8, MOST_EARLY_LOADS = 64 };

static bool has_quads(const ir_input *input) {
    return dtype_size(input->dtype) == 4;
}

/* ---- Unrolling ---- */

typedef struct {
    ir_rewriter base;
    const ir_node *known_test; /* Of the loop that is being written. */
    bool passes;
} unroller;

static bool walks_along_quads(const ir_signature *signature, const ir_node *old) {
    counted_loop loop = as_counted(old);
    if (!loop.test || old->trips < FEWEST_TRIPS || ir_region_size(&old->regions[0]) > MOST_UNROLLED_NODES) {
        return false;
    }
    for (const ir_node *node = loop.test; node; node = node->next) {
        const ir_input *input = node->op == IR_LOAD ? &signature->inputs[node->index] : NULL;
        if (input && has_quads(input) && (input->rank == 1 || input->shape[input->rank - 1] % QUAD == 0) &&
            follows_counter(&loop, node->operands[input->rank])) {
            return true;
        }
    }
    return false;
}

static ir_node *skip_test(ir_rewriter *base, const ir_node *old) {
    const unroller *self = (unroller *)base;
    return old == self->known_test ? ir_boolean(&base->ir, self->passes) : ir_copy(base, old);
}

static bool leaves_no_trips(const counted_loop *loop) {
    const ir_node *first = loop->loop->operands[loop->counter->index];
    bool is_inclusive = loop->test->operands[0]->op == IR_LESS_EQUAL;
    return first->op == IR_CONSTANT && loop->bound->op == IR_CONSTANT &&
           (int64_t)(loop->bound->number + is_inclusive - first->number) % QUAD == 0;
}

static void take_four_trips(ir_rewriter *base, const ir_node *old) {
    unroller *self = (unroller *)base;
    if (!walks_along_quads(base->ir.program->signature, old)) {
        return;
    }
    counted_loop loop = as_counted(old);
    begin_groups(base, &loop, ir_variable_of(base, loop.counter), QUAD);
    self->known_test = loop.test;
    self->passes = true;
    for (int trip = 0; trip < QUAD; trip++) {
        ir_rewrite_iteration(base, old);
    }
    self->known_test = leaves_no_trips(&loop) ? loop.test : NULL;
    self->passes = false;
    ir_end(&base->ir);
    ir_end(&base->ir);
}

ir_program *unroll_for_quads(workspace *space, const ir_program *program) {
    unroller self = {{skip_test, .precede_loop = take_four_trips}};
    return ir_rewrite(space, program, &self.base);
}

/* ---- Addresses. They wrap, since that of a load whose predicate is false can be anything. ---- */

typedef struct {
    const ir_node *values[MOST_TERMS];
    uint32_t factors[MOST_TERMS];
    int count;
    uint32_t constant;
} linear_sum;

static uint32_t bits_of(double integer) {
    return (uint32_t)(int32_t)integer;
}

static void add_terms(linear_sum *sum, const ir_node *node, uint32_t factor, int depth) {
    bool is_sum = node->op == IR_ADD || node->op == IR_SUBTRACT;
    int scale = node->op == IR_MULTIPLY && node->operands[1]->op == IR_CONSTANT;
    if (node->op == IR_CONSTANT) {
        sum->constant += factor * bits_of(node->number);
    } else if (is_sum && (depth > 0 || node->operands[1]->op == IR_CONSTANT)) {
        int deeper = depth - (node->operands[1]->op != IR_CONSTANT);
        add_terms(sum, node->operands[0], factor, deeper);
        add_terms(sum, node->operands[1], node->op == IR_ADD ? factor : -factor, deeper);
    } else if (node->op == IR_MULTIPLY && node->operands[scale]->op == IR_CONSTANT) {
        add_terms(sum, node->operands[!scale], factor * bits_of(node->operands[scale]->number), depth);
    } else {
        sum->values[sum->count] = node;
        sum->factors[sum->count++] = factor;
    }
}

/* Whether it is a loop's counter that starts at a multiple of four, and steps by four. */
static bool counts_in_fours(const ir_node *node) {
    if (node->op != IR_PHI || node->target->op != IR_LOOP) {
        return false;
    }
    const ir_node *first = node->target->operands[node->index];
    const ir_node *repeat = node->target->regions[0].last;
    const ir_node *next =
        repeat->op == IR_JUMP && repeat->target == node->target ? repeat->operands[node->index] : NULL;
    return first->op == IR_CONSTANT && bits_of(first->number) % QUAD == 0 && next &&
           ir_constant_added(next) == QUAD && next->operands[0] == node;
}

static bool is_aligned(const linear_sum *sum) {
    bool all = true;
    for (int i = 0; i < sum->count; i++) {
        all &= sum->factors[i] % QUAD == 0 || counts_in_fours(sum->values[i]);
    }
    return all;
}

/* The sum, in units of `1 << shift`, which each term must be a multiple of. */
static ir_node *write_sum(ir_rewriter *self, const linear_sum *sum, int shift) {
    ir_builder *ir = &self->ir;
    ir_node *total = ir_integer(ir, 0);
    for (int i = 0; i < sum->count; i++) {
        ir_node *value = ir_mapped(self, sum->values[i]);
        int32_t factor = (int32_t)sum->factors[i];
        if (factor % (1 << shift) == 0) {
            factor >>= shift;
        } else {
            value = ir_binary(ir, IR_SHIFT_RIGHT, value, ir_integer(ir, shift));
        }
        total = ir_wrapping(ir, IR_ADD, total, ir_wrapping(ir, IR_MULTIPLY, value, ir_integer(ir, factor)));
    }
    return ir_wrapping(ir, IR_ADD, total, ir_integer(ir, (int32_t)sum->constant >> shift));
}

/* Terms that wrapped are right only up to multiples of 2^32 elements, which are 2^30 quads. */
static ir_node *write_quad_address(ir_rewriter *self, const linear_sum *sum) {
    return ir_binary(&self->ir, IR_AND, write_sum(self, sum, 2), ir_integer(&self->ir, (1 << 30) - 1));
}

static linear_sum address_of(const ir_input *input, const ir_node *load) {
    linear_sum sum = {0};
    uint32_t stride = 1;
    for (int axis = input->rank - 1; axis >= 0; stride *= (uint32_t)input->shape[axis--]) {
        add_terms(&sum, load->operands[1 + axis], stride, DEEPEST_TERM);
    }
    return sum;
}

/* It needs no predicate, since the web's shaders may read outside an array. */
static ir_node *write_quad(ir_rewriter *self, const ir_node *load, const linear_sum *sum) {
    return ir_add(&self->ir, &(ir_node){IR_LOAD_RUNS, load->type, QUAD, .index = load->index},
                  (ir_node *[]){ir_boolean(&self->ir, true), write_quad_address(self, sum)}, 2);
}

static ir_node *address_load(ir_rewriter *self, const ir_node *old) {
    if (old->op != IR_LOAD) {
        return ir_copy(self, old);
    }
    ir_builder *ir = &self->ir;
    const ir_input *input = &ir->program->signature->inputs[old->index];
    linear_sum sum = address_of(input, old);
    ir_node *predicate = ir_mapped(self, old->operands[0]);
    if (!has_quads(input) || !is_aligned(&sum)) {
        return ir_add(ir, old, (ir_node *[]){predicate, write_sum(self, &sum, 0)}, 2);
    }
    ir_node *quad = write_quad(self, old, &sum);
    ir_node *element =
        ir_add(ir, &(ir_node){IR_COLUMN, old->type, 1, .index = (int)(sum.constant % QUAD)}, &quad, 1);
    return ir_select(ir, predicate, element, ir_constant_like(ir, element, 0));
}

/* ---- The pass ---- */

typedef struct {
    ir_rewriter base;
    const ir_program *program;
    int early_loads_left;
} quad_loader;

static bool has_only_leaves(const linear_sum *sum) {
    bool all = true;
    for (int i = 0; i < sum->count; i++) {
        all &= ir_is_leaf(sum->values[i]);
    }
    return all;
}

/* The cells of a group each have their own copy of a branch, such as a stencil's test for the edge, and
 * cannot share what they load inside it. So those quads are loaded first, and the builder then reuses them.
 */
static void load_early(quad_loader *self, const ir_region *region, bool is_in_branch) {
    FOR_EACH_NODE(node, region) {
        if (node->op == IR_IF || node->op == IR_BLOCK) {
            load_early(self, &node->regions[0], true);
            load_early(self, &node->regions[1], true);
        } else if (node->op == IR_LOAD && is_in_branch && self->early_loads_left > 0) {
            const ir_input *input = &self->program->signature->inputs[node->index];
            linear_sum sum = address_of(input, node);
            if (has_quads(input) && is_aligned(&sum) && has_only_leaves(&sum)) {
                write_quad(&self->base, node, &sum);
                self->early_loads_left--;
            }
        }
    }
}

static void start_loading(ir_rewriter *base) {
    quad_loader *self = (quad_loader *)base;
    base->ir.program->has_addresses = true;
    load_early(self, &self->program->body, false);
}

ir_program *load_quads(workspace *space, const ir_program *program, bool has_groups) {
    quad_loader self = {{address_load, .start = start_loading}, program, has_groups ? MOST_EARLY_LOADS : 0};
    return ir_rewrite(space, program, &self.base);
}
