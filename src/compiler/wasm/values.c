/* Moving values between locals and the stack, and reading a call's arguments. */
#include "compiler/wasm/emitter.h"

wasm_type local_type(const ir_node *node) {
    return node->lanes > 1            ? WASM_V128
           : ir_is_double(node->type) ? WASM_F64
           : node->type == IR_F32     ? WASM_F32
                                      : WASM_I32;
}

int declare(wasm_emitter *self, const ir_node *node) {
    self->places[node->id] = add_local(self->function, local_type(node));
    if (halves_of(node) == 2) {
        add_local(self->function, WASM_V128);
    }
    return self->places[node->id];
}

void push_constant(const wasm_emitter *self, ir_type type, int lanes, double number) {
    union {
        double wide[2];
        float single[WASM_LANES];
        int32_t integer[WASM_LANES];
    } bits = {{number, number}};
    for (int i = 0; i < WASM_LANES && !ir_is_double(type); i++) {
        if (type == IR_F32) {
            bits.single[i] = (float)number;
        } else {
            bits.integer[i] = type == IR_BOOL && lanes > 1 ? -(number != 0) : (int32_t)number;
        }
    }
    if (lanes > 1) {
        put_bytes(self->function, V128_CONST, &bits, sizeof bits);
    } else if (ir_is_float(type)) {
        put_bytes(self->function, type == IR_F32 ? F32_CONST : F64_CONST, &bits, type == IR_F32 ? 4 : 8);
    } else {
        put_i32(self->function, bits.integer[0]);
    }
}

void push(const wasm_emitter *self, const ir_node *node, int half) {
    if (node->op == IR_THREAD) {
        put_indexed(self->function, LOCAL_GET, self->cell[node->axis]);
    } else if (node->op == IR_PARAMETER) {
        put_indexed(self->function, LOCAL_GET, node->index * halves_of(node) + half);
    } else if (self->places[node->id]) {
        put_indexed(self->function, LOCAL_GET, self->places[node->id] + half);
    } else if (node->op == IR_LANE) {
        put_bytes(self->function, V128_CONST, (int32_t[]){0, 1, 2, 3}, 16);
    } else {
        push_constant(self, node->type, node->lanes, node->number);
    }
}

void push_lane(const wasm_emitter *self, const ir_node *node, int lane) {
    push(self, node, halves_of(node) == 2 ? lane / 2 : 0);
    if (halves_of(node) == 2) {
        put_indexed(self->function, F64X2_EXTRACT_LANE, lane % 2);
    } else if (node->lanes > 1) {
        put_indexed(self->function, node->type == IR_F32 ? F32X4_EXTRACT_LANE : I32X4_EXTRACT_LANE, lane);
    }
}

void put_splat(const wasm_emitter *self, ir_type type) {
    put(self->function, ir_is_double(type) ? F64X2_SPLAT : type == IR_F32 ? F32X4_SPLAT : I32X4_SPLAT);
}

void insert_lane(const wasm_emitter *self, ir_type type, int lane) {
    lane = ir_is_double(type) ? lane % 2 : lane;
    if (lane == 0) {
        put_splat(self, type);
    } else {
        put_indexed(self->function,
                    ir_is_double(type) ? F64X2_REPLACE_LANE
                    : type == IR_F32   ? F32X4_REPLACE_LANE
                                       : I32X4_REPLACE_LANE,
                    lane);
    }
}

void widen_mask(const wasm_emitter *self, const ir_node *mask, const ir_node *node, int half) {
    if (halves_of(node) == 2) {
        push(self, mask, 0);
        put_shuffle(self->function, 2 * half, 2 * half, 2 * half + 1, 2 * half + 1);
    }
}

void pop(wasm_emitter *self, const ir_node *node) {
    int first = self->places[node->id] ? self->places[node->id] : declare(self, node);
    for (int half = halves_of(node) - 1; half >= 0; half--) {
        put_indexed(self->function, LOCAL_SET, first + half);
    }
}

int pop_temporary(const wasm_emitter *self, wasm_type type) {
    int local = add_local(self->function, type);
    put_indexed(self->function, LOCAL_SET, local);
    return local;
}

/* V8 computes a value just before its use, even if that is in a loop, and takes several instructions to make
 * a vector constant. It does not move a value that has been through memory. */
void pin_value(wasm_emitter *self, const ir_node *node) {
    static const wasm_opcode accesses[][2] = {[WASM_I32] = {I32_STORE, I32_LOAD},
                                              [WASM_F32] = {F32_STORE, F32_LOAD},
                                              [WASM_F64] = {F64_STORE, F64_LOAD},
                                              [WASM_V128] = {V128_STORE, V128_LOAD}};
    for (int half = 0; half < halves_of(node); half++) {
        put_indexed(self->function, LOCAL_GET, SCRATCH);
        push(self, node, half);
        put_access(self->function, accesses[local_type(node)][0], 0);
        put_indexed(self->function, LOCAL_GET, SCRATCH);
        put_access(self->function, accesses[local_type(node)][1], 0);
    }
    pop(self, node);
    self->is_pinned[node->id] = true;
}

static void push_word(const wasm_emitter *self, int address) {
    put_i32(self->function, 0);
    put_access(self->function, I32_LOAD, address);
}

/* What is known when compiling is given as a constant, which the engine then folds. */
static int load_extent(const wasm_emitter *self, int64_t extent, int address) {
    if (extent == SYMBOLIC) {
        push_word(self, address);
    } else {
        put_i32(self->function, extent);
    }
    return pop_temporary(self, WASM_I32);
}

static void load_outputs(wasm_emitter *self) {
    const ir_signature *signature = self->program->signature;
    for (int i = 0; i < self->program->result_count; i++) {
        self->results[i] = load_extent(self, SYMBOLIC, WASM_RESULTS + 4 * i);
    }
    for (int axis = 0; axis < 3; axis++) {
        self->sizes[axis] = load_extent(self, signature->size[axis], WASM_SIZE + 4 * axis);
    }
}

static void push_number(const wasm_emitter *self, const ir_node *node) {
    put_i32(self->function, 0);
    put_access(self->function, F64_LOAD, WASM_INPUTS + node->index * WASM_INPUT_BYTES);
    if (!ir_is_double(node->type)) {
        put(self->function, node->type == IR_F32 ? F32_DEMOTE_F64 : I32_TRUNC_SAT_F64_S);
    }
}

static int address_of_word(const ir_node *leaf) {
    int input = WASM_INPUTS + leaf->index * WASM_INPUT_BYTES;
    switch (leaf->op) {
    case IR_SIZE:
        return WASM_SIZE + 4 * leaf->axis;
    case IR_EXTENT:
        return input + WASM_INPUT_SHAPE + 4 * leaf->axis;
    case IR_SEED:
        return WASM_SEED + 4 * leaf->index;
    default:
        return input + WASM_INPUT_ADDRESS;
    }
}

void load_leaves(wasm_emitter *self) {
    load_outputs(self);
    for (int id = 0; id < self->program->node_count; id++) {
        const ir_node *node = self->program->nodes[id];
        bool is_address = node->op == IR_NUMBER && self->program->signature->inputs[node->index].rank > 0;
        if (node->op == IR_SIZE || node->op == IR_EXTENT || node->op == IR_SEED || is_address) {
            push_word(self, address_of_word(node));
            pop(self, node);
        } else if (node->op == IR_NUMBER) {
            push_number(self, node);
            pop(self, node);
        } else if (ir_is_leaf(node) && node->lanes > 1) {
            for (int half = 0; half < halves_of(node); half++) {
                push(self, node, half);
            }
            pop(self, node);
        }
    }
}
