/* Control flow, faults, and the loops that take a program over its tiles. */
#include "compiler/passes/speculate.h"
#include "compiler/wasm/legalize.h"

static void emit_region(wasm_emitter *self, const ir_region *region);

static wasm_emitter start_emitter(wasm_assembly *assembly, wasm_function *function,
                                  const ir_program *program) {
    workspace *space = assembly->module.space;
    program = legalize(space, program);
    assembly->scratch_bytes = max_i64(assembly->scratch_bytes, scratch_bytes_of(program));
    return (wasm_emitter){assembly,
                          function,
                          program,
                          .places = NEW(space, int, program->node_count),
                          .counters = NEW(space, int, program->node_count),
                          .is_pinned = NEW(space, bool, program->node_count)};
}

static void get(const wasm_emitter *self, int local) {
    put_indexed(self->function, LOCAL_GET, local);
}

/* ---- Faults ---- */

static void stop_if_cancelled(const wasm_emitter *self) {
    if (self->assembly->can_be_cancelled && !self->program->function) {
        put_i32(self->function, 0);
        put_access(self->function, I32_LOAD, WASM_CANCELLED_CALL);
        put_i32(self->function, 0);
        put_access(self->function, I32_LOAD, WASM_CALL);
        put(self->function, I32_EQ);
        put_branch(self->function, OP_BR_IF, self->stop_label);
    }
}

static void push_fault_word(const wasm_emitter *self, const ir_node *node, int word) {
    const ir_node *failed = node->op == IR_CHECK ? node->operands[0] : NULL;
    if (word < 2) {
        put_i32(self->function, word == 1 ? node->position : failed ? node->index : FAULT_ENDLESS);
    } else if (failed && word < 4) {
        push(self, node->operands[word - 1], 0);
    } else {
        get(self, self->cell[word - 2]);
    }
    if (word == 2 && failed && failed->lanes > 1) {
        push(self, failed, 0);
        put(self->function, I32X4_BITMASK);
        put(self->function, I32_CTZ);
        put(self->function, I32_ADD);
    }
}

/* Writes a kernel_fault into the task, for a check or a loop, if the top of the stack is true. */
static void fault_if(const wasm_emitter *self, const ir_node *node) {
    put_open(self->function, OP_IF);
    for (int word = 0; word < (int)(sizeof(kernel_fault) / sizeof(int32_t)); word++) {
        get(self, TASK);
        push_fault_word(self, node, word);
        put_access(self->function, I32_STORE, WASM_TASK_FAULT + 4 * word);
    }
    put_branch(self->function, OP_BR, self->stop_label);
    put_end(self->function);
}

static void emit_check(const wasm_emitter *self, const ir_node *node) {
    push(self, node->operands[0], 0);
    if (node->operands[0]->lanes > 1) {
        put(self->function, V128_ANY_TRUE);
    }
    if (is_guard(node)) {
        put_branch(self->function, OP_BR_IF, self->retreat_label);
    } else {
        fault_if(self, node);
    }
}

static void count_trip(const wasm_emitter *self, const ir_node *loop) {
    int counter = self->counters[loop->id];
    if (ir_watches_for_cancel(loop)) {
        stop_if_cancelled(self);
    }
    if (counter) {
        get(self, counter);
        put(self->function, I64_EQZ);
        fault_if(self, loop);
        get(self, counter);
        put_i64(self->function, 1);
        put(self->function, I64_SUB);
        put_indexed(self->function, LOCAL_SET, counter);
    }
}

/* ---- Regions ---- */

static void set_phis(wasm_emitter *self, const ir_node *construct, ir_node *const *values) {
    for (int i = 0; i < construct->phi_count; i++) {
        for (int half = 0; values[i]->op != IR_UNDEFINED && half < halves_of(values[i]); half++) {
            push(self, values[i], half);
        }
    }
    for (int i = construct->phi_count - 1; i >= 0; i--) {
        if (values[i]->op != IR_UNDEFINED) {
            pop(self, construct->phis[i]);
        }
    }
}

static void emit_node(wasm_emitter *self, const ir_node *node);

static bool is_ready(const wasm_emitter *self, const ir_node *node) {
    return node->op == IR_THREAD ? self->cell[node->axis] : ir_is_leaf(node) || self->places[node->id];
}

/* Nothing of the loop's own has a place yet, so a value that has one is from outside. Guards may go too, once
 * there is a tile to give up: one that fails needlessly only costs time. */
static void emit_invariants(wasm_emitter *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        bool is_invariant =
            !self->places[node->id] && (ir_is_pure(node) || (is_guard(node) && self->cell[0]));
        for (int i = 0; is_invariant && i < node->operand_count; i++) {
            is_invariant = is_ready(self, node->operands[i]);
        }
        if (is_invariant) {
            emit_node(self, node);
        } else if (node->op == IR_BLOCK || node->op == IR_LOOP) {
            emit_invariants(self, &node->regions[0]);
        }
    }
}

/* Scalar booleans are left alone, since a comparison and its branch become one instruction. */
static void pin_invariants(wasm_emitter *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        for (int i = 0; !self->places[node->id] && i < node->operand_count; i++) {
            const ir_node *value = node->operands[i];
            bool is_computed =
                ir_is_pure(value) || value->op == IR_LANE || (value->op == IR_CONSTANT && value->number != 0);
            if (is_computed && self->places[value->id] && !self->is_pinned[value->id] &&
                (value->lanes > 1 || value->type != IR_BOOL)) {
                pin_value(self, value);
            }
        }
        for (int i = 0; i < ir_region_count(node); i++) {
            pin_invariants(self, &node->regions[i]);
        }
    }
}

/* Writes, before a loop, what it computes alike on every trip. */
static void hoist(wasm_emitter *self, const ir_region *region) {
    if (!self->program->function) {
        emit_invariants(self, region);
        pin_invariants(self, region);
    }
}

static void emit_construct(wasm_emitter *self, const ir_node *node) {
    wasm_function *function = self->function;
    if (node->op == IR_LOOP) {
        hoist(self, &node->regions[0]);
        set_phis(self, node, node->operands);
    } else if (node->op == IR_IF) {
        push(self, node->operands[0], 0);
    }
    if (node->limit) {
        put_i64(function, node->limit);
        self->counters[node->id] = pop_temporary(self, WASM_I64);
    }
    for (int i = 0; node->op == IR_LOOP && i < node->phi_count; i++) {
        if (!self->places[node->phis[i]->id]) {
            declare(self, node->phis[i]);
        }
    }
    self->places[node->id] = put_open(function, node->op == IR_IF     ? OP_IF
                                                : node->op == IR_LOOP ? OP_LOOP
                                                                      : OP_BLOCK);
    emit_region(self, &node->regions[0]);
    if (node->op == IR_IF) {
        put(function, OP_ELSE);
        emit_region(self, &node->regions[1]);
    }
    put_end(function);
}

static void emit_node(wasm_emitter *self, const ir_node *node) {
    if (node->op == IR_JUMP) {
        if (node->target->op == IR_LOOP) {
            count_trip(self, node->target);
        }
        set_phis(self, node->target, node->operands);
        put_branch(self->function, OP_BR, self->places[node->target->id]);
    } else if (ir_region_count(node) > 0) {
        emit_construct(self, node);
    } else if (node->op == IR_CHECK) {
        emit_check(self, node);
        self->places[node->id] = -1;
    } else if (node->op == IR_LOAD_RUNS) {
        self->places[node->id] = emit_wasm_runs(self, node);
    } else if (node->op == IR_COLUMN && node->lanes > 1) {
        self->places[node->id] = self->places[node->operands[0]->id] + node->index * halves_of(node);
    } else if (node->op == IR_RETURN) {
        for (int half = 0; half < halves_of(node->operands[0]); half++) {
            push(self, node->operands[0], half);
        }
    } else {
        (ir_is_pure(node) ? emit_wasm_operation : emit_wasm_access)(self, node);
        if (node->type != IR_VOID) {
            pop(self, node);
        }
    }
}

static void emit_region(wasm_emitter *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        if (!self->places[node->id]) {
            emit_node(self, node);
        }
    }
}

/* ---- Tiles ---- */

static int tile_extent(const ir_program *program, int axis) {
    return axis == 0 ? program->lanes * program->vectors : program->rows;
}

static void push_tile_end(const wasm_emitter *self, int axis) {
    get(self, self->cell[axis]);
    put_i32(self->function, tile_extent(self->program, axis));
    put(self->function, I32_ADD);
}

static void emit_tile(wasm_emitter *self, const wasm_function *retreat) {
    wasm_function *function = self->function;
    int done = put_open(function, OP_BLOCK);
    self->retreat_label = put_open(function, OP_BLOCK);
    emit_region(self, &self->program->body);
    put_branch(function, OP_BR, done);
    put_end(function);
    if (retreat) {
        for (int axis = 0; axis < 2; axis++) {
            get(self, self->cell[axis]);
            push_tile_end(self, axis);
        }
        for (int parameter = PLANE; parameter < RECTANGLE_PARAMETERS; parameter++) {
            get(self, parameter);
        }
        put_indexed(function, OP_CALL, retreat->index);
        put_branch(function, OP_BR_IF, self->stop_label);
    }
    put_end(function);
    if (ir_has_loop(&self->program->body)) {
        stop_if_cancelled(self);
    }
}

/* Tiles along one axis. The last one ends where the range does. */
static void emit_tiles(wasm_emitter *self, int axis, const wasm_function *retreat) {
    wasm_function *function = self->function;
    get(self, axis == 0 ? X_END : Y_END);
    put_i32(function, tile_extent(self->program, axis));
    put(function, I32_SUB);
    int last = pop_temporary(self, WASM_I32);
    hoist(self, &self->program->body);
    get(self, axis == 0 ? X_START : Y_START);
    int at = self->cell[axis] = pop_temporary(self, WASM_I32);
    int top = put_open(function, OP_LOOP);
    if (axis == 1) {
        emit_tiles(self, 0, retreat);
    } else {
        emit_tile(self, retreat);
    }
    get(self, at);
    get(self, last);
    put(function, I32_LT_S);
    push_tile_end(self, axis);
    put_indexed(function, LOCAL_TEE, at);
    get(self, last);
    get(self, at);
    get(self, last);
    put(function, I32_LT_S);
    put(function, OP_SELECT);
    put_indexed(function, LOCAL_SET, at);
    put_branch(function, OP_BR_IF, top);
    put_end(function);
}

/* A function's parameters and its result have one type. */
static void emit_library(wasm_assembly *assembly) {
    while (assembly->written_count < assembly->library.function_count) {
        const ir_program *program = assembly->library.functions[assembly->written_count];
        const ir_node like = {.type = program->function->result, .lanes = program->lanes};
        wasm_function *function = add_function(&assembly->module, local_type(&like),
                                               program->function->parameter_count * halves_of(&like),
                                               local_type(&like), halves_of(&like));
        wasm_emitter self = start_emitter(assembly, function, program);
        emit_region(&self, &self.program->body);
        APPEND(assembly->module.space, assembly->written, assembly->written_count, function);
    }
}

const wasm_function *emit_rectangle(wasm_assembly *assembly, const ir_program *program,
                                    const wasm_function *retreat) {
    program = call_library(&assembly->library, program);
    emit_library(assembly);
    wasm_function *function = add_function(&assembly->module, WASM_I32, RECTANGLE_PARAMETERS, WASM_I32, 1);
    wasm_emitter self = start_emitter(assembly, function, program);
    self.cell[2] = PLANE;
    load_leaves(&self);
    self.stop_label = put_open(function, OP_BLOCK);
    get(&self, X_START);
    get(&self, X_END);
    put(function, I32_LT_S);
    put_open(function, OP_IF);
    emit_tiles(&self, 1, retreat);
    put_end(function);
    put_i32(function, 0);
    put(function, OP_RETURN);
    put_end(function);
    put_i32(function, 1);
    return function;
}
