/* Turning structured code with variables into SSA (builder.h). A *scope* is a construct that is being
 * written, and an *arm* is one of its regions. An *arrival* is a jump to a construct, with the values that
 * the variables had there. When the construct ends, each variable whose arrivals disagree becomes a phi.
 *
 * Operations that can be shared are kept in a hash table, so that an equal one is reused while it is
 * visible. */
#include "compiler/ir/builder.h"

#include "core/half.h"
#include "core/random.h"

#include <string.h>

enum { FIRST_BUCKET_COUNT = 256, MAX_EFFORT = 100 * MAX_OPERATIONS };

/* A region as it is being written. Its values are visible while it is open. */
typedef struct ir_arm {
    ir_region *region;
    bool is_open;
    const struct ir_arm *heir; /* The one that it was spliced into. */
} ir_arm;

/* A jump, and what the variables held there. */
typedef struct arrival {
    ir_node *jump;
    ir_node **values;
    struct arrival *next;
} arrival;

struct ir_scope {
    ir_node *node; /* NULL for the program's body. */
    ir_arm *arm;
    ir_scope *outer;
    bool was_reachable;
    int variable_count;
    ir_node **entry_values;
    arrival *arrivals;
};

static _Noreturn void refuse_size(ir_builder *self) {
    refuse(self->space, NO_POSITION,
           "the kernel is too large: with its helpers written out, the limit is %d operations, "
           "and its loops and branches each count for the variables around them",
           MAX_OPERATIONS);
}

static ir_node **copy_nodes(ir_builder *self, ir_node *const *nodes, int count) {
    self->effort += count;
    if (self->effort > MAX_EFFORT) {
        refuse_size(self);
    }
    ir_node **copy = NEW(self->space, ir_node *, count);
    for (int i = 0; i < count; i++) {
        copy[i] = nodes[i];
    }
    return copy;
}

static void open_arm(ir_builder *self, ir_region *region) {
    self->scope->arm = NEW(self->space, ir_arm, 1);
    *self->scope->arm = (ir_arm){region, true};
}

void ir_start(ir_builder *self, workspace *space, const ir_program *model, bool simplifies) {
    *self = (ir_builder){space, NEW(space, ir_program, 1), simplifies, true, INT32_MAX};
    *self->program = *model;
    self->program->body = (ir_region){0};
    self->program->nodes = NULL;
    self->program->node_count = 0;
    self->bucket_count = FIRST_BUCKET_COUNT;
    self->buckets = NEW(space, ir_node *, self->bucket_count);
    self->scope = NEW(space, ir_scope, 1);
    open_arm(self, &self->program->body);
}

static ir_node *new_node(ir_builder *self, const ir_node *model) {
    if (self->program->node_count >= self->node_limit) {
        refuse_size(self);
    }
    workspace_poll(self->space);
    ir_node *node = NEW(self->space, ir_node, 1);
    *node = *model;
    node->id = self->program->node_count;
    APPEND(self->space, self->program->nodes, self->program->node_count, node);
    return node;
}

static void append(ir_region *region, ir_node *node) {
    *(region->last ? &region->last->next : &region->first) = node;
    region->last = node;
}

static ir_node *place(ir_builder *self, ir_node *node) {
    static const ir_arm nowhere = {0};
    node->arm = self->is_reachable ? self->scope->arm : &nowhere;
    if (self->is_reachable) {
        append(self->scope->arm->region, node);
    }
    return node;
}

static bool is_visible(const ir_node *node) {
    const ir_arm *arm = node->arm;
    while (arm && arm->heir) {
        arm = arm->heir;
    }
    return !arm || arm->is_open;
}

/* A loop's phi that turns out never to change is replaced by its first value. */
static ir_node *replaced(ir_node *node) {
    while (node->replacement) {
        node = node->replacement;
    }
    return node;
}

static uint64_t number_bits(const ir_node *node) {
    return load_u64((const uint8_t *)&node->number);
}

static bool is_same_operation(const ir_node *a, const ir_node *b) {
    bool same = a->op == b->op && a->type == b->type && a->lanes == b->lanes && a->index == b->index &&
                a->axis == b->axis && number_bits(a) == number_bits(b) && a->wraps == b->wraps &&
                a->nonnegative == b->nonnegative && a->is_rounding == b->is_rounding &&
                a->is_rare == b->is_rare && a->callee == b->callee && a->operand_count == b->operand_count &&
                memcmp(a->steps, b->steps, sizeof a->steps) == 0;
    for (int i = 0; same && i < a->operand_count; i++) {
        same = a->operands[i] == b->operands[i];
    }
    return same;
}

static ir_node **bucket_of(const ir_builder *self, const ir_node *node) {
    uint64_t hash = mix64(number_bits(node) + node->op) + (uint64_t)node->index;
    for (int i = 0; i < node->operand_count; i++) {
        hash = mix64(hash + (uint64_t)node->operands[i]->id);
    }
    return &self->buckets[hash & ((uint64_t)self->bucket_count - 1)];
}

static void add_to_bucket(ir_node **bucket, ir_node *node) {
    node->next_in_bucket = *bucket;
    *bucket = node;
}

static void grow_buckets(ir_builder *self) {
    ir_node **old = self->buckets;
    int old_count = self->bucket_count;
    self->bucket_count *= 4;
    self->buckets = NEW(self->space, ir_node *, self->bucket_count);
    for (int i = 0; i < old_count; i++) {
        while (old[i]) {
            ir_node *moved = old[i];
            old[i] = moved->next_in_bucket;
            add_to_bucket(bucket_of(self, moved), moved);
        }
    }
}

static ir_node *find_visible(ir_node **link, const ir_node *wanted) {
    while (*link && !(is_visible(*link) && is_same_operation(*link, wanted))) {
        if (is_visible(*link)) {
            link = &(*link)->next_in_bucket;
        } else {
            *link = (*link)->next_in_bucket;
        }
    }
    return *link;
}

ir_node *ir_add(ir_builder *self, const ir_node *model, ir_node *const *operands, int operand_count) {
    ir_node wanted = *model;
    wanted.operands = copy_nodes(self, operands, operand_count);
    wanted.operand_count = operand_count;
    wanted.next = NULL;
    wanted.arm = NULL;
    ir_node *known = ir_fold(self, &wanted);
    bool is_shared =
        ir_is_leaf(model) || (self->simplifies && (ir_is_pure(model) || ir_role_of(model) == IR_ROLE_READ));
    if (self->program->node_count > 2 * self->bucket_count) {
        grow_buckets(self);
    }
    ir_node **bucket = bucket_of(self, &wanted);
    known = !known && is_shared ? find_visible(bucket, &wanted) : known;
    if (known) {
        return known;
    }
    ir_node *node = new_node(self, &wanted);
    if (is_shared) {
        add_to_bucket(bucket, node);
    }
    return ir_is_leaf(node) ? node : place(self, node);
}

ir_node *ir_constant(ir_builder *self, ir_type type, int lanes, double number) {
    number = type == IR_F32 ? (float)number : number;
    number = ir_is_float(type) ? number : number + 0.0; /* Integers have no -0. */
    return ir_add(self, &(ir_node){IR_CONSTANT, type, lanes, .number = number}, NULL, 0);
}

ir_node *ir_undefined(ir_builder *self, ir_type type, int lanes) {
    return ir_add(self, &(ir_node){IR_UNDEFINED, type, lanes}, NULL, 0);
}

ir_node *ir_leaf(ir_builder *self, ir_op op, ir_type type, int index, int axis) {
    return ir_add(self, &(ir_node){op, type, 1, .index = index, .axis = axis}, NULL, 0);
}

ir_node *ir_apply(ir_builder *self, ir_op op, ir_node *const *operands) {
    const ir_operation *operation = ir_operation_of(op);
    const ir_node *last = operands[operation->operand_count - 1];
    ir_type type =
        operation->gives == IR_AS_OPERANDS ? last->type : (ir_type)__builtin_ctz((unsigned)operation->gives);
    return ir_add(self, &(ir_node){op, type, op == IR_ANY ? 1 : last->lanes}, operands,
                  operation->operand_count);
}

ir_node *ir_unary(ir_builder *self, ir_op op, ir_node *a) {
    return ir_apply(self, op, (ir_node *[MAX_LANEWISE_OPERANDS]){a, a, a});
}

ir_node *ir_binary(ir_builder *self, ir_op op, ir_node *a, ir_node *b) {
    return ir_apply(self, op, (ir_node *[MAX_LANEWISE_OPERANDS]){a, b, b});
}

ir_node *ir_wrapping(ir_builder *self, ir_op op, ir_node *a, ir_node *b) {
    return ir_add(self, &(ir_node){op, IR_I32, a->lanes, .wraps = true}, (ir_node *[]){a, b}, 2);
}

ir_node *ir_select(ir_builder *self, ir_node *condition, ir_node *a, ir_node *b) {
    return ir_add(self, &(ir_node){IR_SELECT, a->type, a->lanes}, (ir_node *[]){condition, a, b}, 3);
}

ir_node *ir_convert(ir_builder *self, ir_node *a, ir_type type) {
    return a->type == type ? a : ir_add(self, &(ir_node){IR_CONVERT, type, a->lanes}, &a, 1);
}

ir_node *ir_splat(ir_builder *self, ir_node *a, int lanes) {
    return a->lanes == lanes ? a : ir_add(self, &(ir_node){IR_SPLAT, a->type, lanes}, &a, 1);
}

ir_variable ir_new_variable(ir_builder *self, ir_node *value) {
    if (self->variable_count == self->variable_capacity) {
        self->values =
            workspace_grow(self->space, self->values, (size_t)self->variable_count, sizeof(ir_node *));
        self->variable_capacity++;
    }
    self->values[self->variable_count] = value;
    return self->variable_count++;
}

static ir_scope *begin(ir_builder *self, const ir_node *model) {
    ir_scope *scope = NEW(self->space, ir_scope, 1);
    *scope = (ir_scope){new_node(self, model), NULL, self->scope, self->is_reachable, self->variable_count};
    self->scope = scope;
    open_arm(self, &scope->node->regions[0]);
    return scope;
}

void ir_begin_if(ir_builder *self, ir_node *condition) {
    ir_node model = {IR_IF, IR_VOID, 1, .operands = copy_nodes(self, &condition, 1), .operand_count = 1};
    begin(self, &model)->entry_values = copy_nodes(self, self->values, self->variable_count);
}

void ir_keep_variables(ir_builder *self) {
    ir_scope *scope = self->scope;
    ir_node **entry_values = copy_nodes(self, self->values, self->variable_count);
    for (int i = 0; i < self->variable_count; i++) {
        entry_values[i] = i < scope->variable_count
                              ? scope->entry_values[i]
                              : ir_undefined(self, self->values[i]->type, self->values[i]->lanes);
    }
    scope->entry_values = entry_values;
    scope->variable_count = self->variable_count;
}

ir_scope *ir_begin_block(ir_builder *self) {
    return begin(self, &(ir_node){IR_BLOCK, IR_VOID, 1});
}

static ir_node *new_phi(ir_builder *self, ir_node *construct, const ir_node *like) {
    ir_node model = {IR_PHI, like->type, like->lanes, .target = construct, .arm = self->scope->arm};
    return new_node(self, &model);
}

ir_node *ir_begin_loop(ir_builder *self, const ir_node *model) {
    ir_node *loop =
        begin(self, &(ir_node){IR_LOOP, IR_VOID, 1, .position = model->position, .limit = model->limit,
                               .trips = model->trips, .is_remainder = model->is_remainder})
            ->node;
    loop->operands = copy_nodes(self, self->values, self->variable_count);
    for (int i = 0; i < self->variable_count; i++) {
        self->values[i] = new_phi(self, loop, self->values[i]);
    }
    loop->phis = copy_nodes(self, self->values, self->variable_count);
    return loop;
}

void ir_jump(ir_builder *self, ir_scope *block) {
    if (self->is_reachable) {
        arrival *added = NEW(self->space, arrival, 1);
        added->jump = place(self, new_node(self, &(ir_node){IR_JUMP, IR_VOID, 1, .target = block->node}));
        added->values = copy_nodes(self, self->values, block->variable_count);
        added->jump->operands = added->values;
        added->next = block->arrivals;
        block->arrivals = added;
    }
    self->is_reachable = false;
}

void ir_jump_unless(ir_builder *self, ir_node *condition, ir_scope *block) {
    if (condition->op != IR_CONSTANT) {
        ir_begin_if(self, condition);
        ir_else(self);
        ir_jump(self, block);
        ir_end(self);
    } else if (condition->number == 0) {
        ir_jump(self, block);
    }
}

void ir_else(ir_builder *self) {
    ir_scope *scope = self->scope;
    ir_jump(self, scope);
    scope->arm->is_open = false;
    open_arm(self, &scope->node->regions[1]);
    self->is_reachable = scope->was_reachable;
    self->variable_count = scope->variable_count;
    for (int i = 0; i < scope->variable_count; i++) {
        self->values[i] = scope->entry_values[i];
    }
}

/* The value that every arrival brings for a variable, if it is visible after the construct; or NULL. */
static ir_node *common_value(const ir_scope *scope, ir_variable variable) {
    ir_node *common = replaced(scope->arrivals->values[variable]);
    for (const arrival *each = scope->arrivals; each; each = each->next) {
        ir_node *value = replaced(each->values[variable]);
        if (value != common && value->op != IR_UNDEFINED && common->op != IR_UNDEFINED) {
            return NULL;
        }
        common = value->op == IR_UNDEFINED ? common : value;
    }
    return is_visible(common) ? common : NULL;
}

/* Makes `variable` the next phi. Each jump's operands are compacted in place. */
static void keep_phi(ir_scope *scope, ir_node *phi, ir_variable variable) {
    phi->index = scope->node->phi_count++;
    scope->node->phis[phi->index] = phi;
    for (arrival *each = scope->arrivals; each; each = each->next) {
        each->jump->operands[each->jump->operand_count++] = each->values[variable];
    }
}

static void merge_arrivals(ir_builder *self, ir_scope *scope) {
    scope->node->phis = NEW(self->space, ir_node *, scope->variable_count);
    for (int i = 0; scope->arrivals && i < scope->variable_count; i++) {
        self->values[i] = common_value(scope, i);
        if (!self->values[i]) {
            self->values[i] = new_phi(self, scope->node, scope->arrivals->values[i]);
            keep_phi(scope, self->values[i], i);
        }
    }
}

static void close_loop(ir_scope *scope) {
    ir_node *loop = scope->node;
    for (int i = 0; i < scope->variable_count; i++) {
        ir_node *phi = loop->phis[i];
        if (!scope->arrivals || replaced(scope->arrivals->values[i]) == phi) {
            phi->replacement = loop->operands[i];
        } else {
            loop->operands[loop->operand_count++] = loop->operands[i];
            keep_phi(scope, phi, i);
        }
    }
}

static void splice(ir_region *region, const ir_region *inner) {
    if (inner->first) {
        append(region, inner->first);
        region->last = inner->last;
    }
}

void ir_end(ir_builder *self) {
    ir_scope *scope = self->scope;
    ir_node *node = scope->node;
    if (node->op == IR_IF && scope->arm->region == &node->regions[0]) {
        ir_else(self);
    }
    /* A block that nothing jumps to, or a loop that never repeats, is just its body. */
    bool is_needed =
        node->op == IR_IF || (node->op == IR_BLOCK ? scope->arrivals != NULL : self->is_reachable);
    if (is_needed) {
        ir_jump(self, scope);
    }
    self->scope = scope->outer;
    self->variable_count = scope->variable_count;
    scope->arm->is_open = false;
    if (node->op == IR_LOOP) {
        close_loop(scope);
    }
    if (!is_needed) {
        splice(self->scope->arm->region, &node->regions[0]);
        scope->arm->heir = self->scope->arm;
        return;
    }
    self->is_reachable = scope->was_reachable;
    place(self, node);
    if (node->op != IR_LOOP) {
        merge_arrivals(self, scope);
    }
    self->is_reachable = node->op != IR_LOOP && scope->arrivals;
}

bool ir_is_in_construct(const ir_builder *self) {
    return self->scope->node;
}

ir_program *ir_finish(ir_builder *self) {
    ir_program *program = self->program;
    for (int id = 0; id < program->node_count; id++) {
        ir_node *node = program->nodes[id];
        for (int i = 0; i < node->operand_count; i++) {
            node->operands[i] = replaced(node->operands[i]);
        }
    }
    return ir_complete(self->space, program);
}
