/* Loads and stores. WebAssembly has no masked load and no gather. A lane that must not read is pointed at the
 * zeros with which memory starts. Neighbouring lanes read together if any of them may, and the others are
 * cleared afterwards: the memory around every array exists, so that cannot trap. */
#include "compiler/wasm/emitter.h"

#include "core/tensor.h"

/* Where the lanes of an access are. */
typedef struct {
    ridge_dtype dtype;
    int address; /* A local: a vector of addresses if `is_scattered`, else that of the first lane. */
    bool is_scattered;
    int64_t stride, offset;   /* In bytes. */
    const ir_node *predicate; /* NULL if it always holds. */
} place;

static ridge_dtype dtype_of(ir_type type) {
    return ir_is_double(type) ? RIDGE_FLOAT64 : type == IR_F32 ? RIDGE_FLOAT32 : RIDGE_INT32;
}

static void get(const wasm_emitter *self, int local) {
    put_indexed(self->function, LOCAL_GET, local);
}

static void put_scaling(const wasm_emitter *self, int64_t factor) {
    put_i32(self->function, factor);
    put(self->function, I32_MUL);
}

/* ---- Addresses ---- */

/* Turns the address and the stride on the stack into a vector of addresses. */
static void spread_addresses(const wasm_emitter *self) {
    put(self->function, I32X4_SPLAT);
    put_bytes(self->function, V128_CONST, (int32_t[]){0, 1, 2, 3}, 16);
    put(self->function, I32X4_MUL);
    put(self->function, I32X4_ADD);
}

static place input_place(const wasm_emitter *self, const ir_node *node) {
    const ir_node *address = node->operands[1];
    push(self, address, 0);
    return (place){self->program->signature->inputs[node->index].dtype,
                   pop_temporary(self, local_type(address)), address->lanes > 1, node->steps[0],
                   (int64_t)node->number};
}

static int64_t array_bytes(const ir_program *program, const ir_array *array) {
    return round_up(array->length * (program->lanes * dtype_size(dtype_of(array->type))), CACHE_LINE);
}

static int64_t bytes_before(const ir_program *program, const ir_array *arrays, int count) {
    int64_t bytes = 0;
    for (int i = 0; i < count; i++) {
        bytes += array_bytes(program, &arrays[i]);
    }
    return bytes;
}

/* A program has local arrays or strips, never both. */
int64_t scratch_bytes_of(const ir_program *program) {
    return PIN_BYTES + bytes_before(program, program->locals, program->local_count) +
           bytes_before(program, program->strips, program->strip_count);
}

/* An element of a local array or a strip has a lane for each cell. */
static place scratch_place(const wasm_emitter *self, const ir_array *arrays, int array,
                           const ir_node *index) {
    wasm_function *function = self->function;
    place found = {dtype_of(arrays[array].type), .is_scattered = index->lanes > 1};
    found.stride = dtype_size(found.dtype);
    get(self, SCRATCH);
    put_i32(function, PIN_BYTES + bytes_before(self->program, arrays, array));
    put(function, I32_ADD);
    if (found.is_scattered) {
        put(function, I32X4_SPLAT);
        put_i32(function, found.stride);
        spread_addresses(self);
    }
    push(self, index, 0);
    put_i32(function, __builtin_ctzll((uint64_t)(found.stride * self->program->lanes)));
    put(function, found.is_scattered ? I32X4_SHL : I32_SHL);
    put(function, found.is_scattered ? I32X4_ADD : I32_ADD);
    found.address = pop_temporary(self, found.is_scattered ? WASM_V128 : WASM_I32);
    return found;
}

static void push_any(const wasm_emitter *self, const ir_node *predicate) {
    push(self, predicate, 0);
    if (predicate->lanes > 1) {
        put(self->function, V128_ANY_TRUE);
    }
}

/* Leaves an address on the stack, and gives the offset from it. */
static int64_t push_lane_address(const wasm_emitter *self, const place *at, int lane) {
    get(self, at->address);
    if (at->is_scattered) {
        put_indexed(self->function, I32X4_EXTRACT_LANE, lane);
    }
    return at->offset + (at->is_scattered ? 0 : lane * at->stride);
}

/* ---- Loads ---- */

static void put_scalar_load(const wasm_emitter *self, ridge_dtype dtype, int64_t offset) {
    static const wasm_opcode loads[] = {
        [RIDGE_BOOL] = I32_LOAD8_U,   [RIDGE_INT8] = I32_LOAD8_S,    [RIDGE_UINT8] = I32_LOAD8_U,
        [RIDGE_INT16] = I32_LOAD16_S, [RIDGE_UINT16] = I32_LOAD16_U, [RIDGE_INT32] = I32_LOAD,
        [RIDGE_UINT32] = I32_LOAD,    [RIDGE_INT64] = I64_LOAD,      [RIDGE_UINT64] = I64_LOAD,
        [RIDGE_FLOAT32] = F32_LOAD,   [RIDGE_FLOAT64] = F64_LOAD};
    put_access(self->function, loads[dtype], offset);
    if (loads[dtype] == I64_LOAD) {
        put(self->function, dtype == RIDGE_INT64 ? F64_CONVERT_I64_S : F64_CONVERT_I64_U);
    }
}

static void put_vector_load(const wasm_emitter *self, const place *at, int half) {
    wasm_function *function = self->function;
    ridge_dtype dtype = at->dtype;
    if (dtype_size(dtype) == 1) {
        put_access(function, V128_LOAD32_ZERO, at->offset);
        put(function, dtype == RIDGE_INT8 ? I16X8_EXTEND_LOW_I8X16_S : I16X8_EXTEND_LOW_I8X16_U);
        put(function, I32X4_EXTEND_LOW_I16X8_S);
    } else if (dtype_size(dtype) == 2) {
        put_access(function, dtype == RIDGE_INT16 ? V128_LOAD16X4_S : V128_LOAD16X4_U, at->offset);
    } else {
        put_access(function, V128_LOAD, at->offset + half * INT64_C(16));
    }
}

static void redirect_to_zeros(const wasm_emitter *self, const place *at) {
    get(self, at->address);
    if (at->is_scattered && at->predicate->lanes > 1) {
        push(self, at->predicate, 0);
        put(self->function, V128_AND);
    } else {
        push_constant(self, IR_I32, at->is_scattered ? WASM_LANES : 1, 0);
        push_any(self, at->predicate);
        put(self->function, OP_SELECT);
    }
    put_indexed(self->function, LOCAL_SET, at->address);
}

/* Reads each lane straight into the vector. An instruction takes its address from under the vector so far, so
 * the addresses go on the stack last lane first. */
static void gather(const wasm_emitter *self, const place *at, int first, int count) {
    int64_t offsets[WASM_LANES] = {0};
    for (int lane = count - 1; lane >= 0; lane--) {
        offsets[lane] = push_lane_address(self, at, first + lane);
    }
    put_access(self->function, count == WASM_LANES ? V128_LOAD32_ZERO : V128_LOAD64_ZERO, offsets[0]);
    for (int lane = 1; lane < count; lane++) {
        put_lane_access(self->function, count == WASM_LANES ? V128_LOAD32_LANE : V128_LOAD64_LANE,
                        offsets[lane], lane);
    }
}

static void convert_lanes(const wasm_emitter *self, const ir_node *node, const place *at, int first,
                          int count) {
    for (int lane = first; lane < first + count; lane++) {
        put_scalar_load(self, at->dtype, push_lane_address(self, at, lane));
        if (node->lanes > 1) {
            insert_lane(self, node->type, lane);
        }
    }
}

static void load(const wasm_emitter *self, const ir_node *node, const place *at) {
    bool is_long_integer = at->dtype == RIDGE_INT64 || at->dtype == RIDGE_UINT64;
    bool is_whole_vector =
        node->lanes > 1 && !at->is_scattered && at->stride == dtype_size(at->dtype) && !is_long_integer;
    int lanes_in_half = node->lanes / halves_of(node);
    if (at->predicate) {
        redirect_to_zeros(self, at);
    }
    for (int half = 0; half < halves_of(node); half++) {
        if (is_whole_vector) {
            get(self, at->address);
            put_vector_load(self, at, half);
        } else if (node->lanes > 1 && dtype_size(at->dtype) >= 4 && !is_long_integer) {
            gather(self, at, half * lanes_in_half, lanes_in_half);
        } else {
            convert_lanes(self, node, at, half * lanes_in_half, lanes_in_half);
        }
        if (at->predicate && at->predicate->lanes > 1 && !at->is_scattered) {
            push(self, at->predicate, 0);
            widen_mask(self, at->predicate, node, half);
            put(self->function, V128_AND);
        }
    }
}

/* Into a new local, from two locals. */
static int shuffled(const wasm_emitter *self, int a, int b, const int order[WASM_LANES]) {
    get(self, a);
    get(self, b);
    put_shuffle(self->function, order[0], order[1], order[2], order[3]);
    return pop_temporary(self, WASM_V128);
}

int emit_wasm_runs(wasm_emitter *self, const ir_node *node) {
    static const int singles[2][WASM_LANES] = {{0, 4, 1, 5}, {2, 6, 3, 7}};
    static const int pairs[2][WASM_LANES] = {{0, 1, 4, 5}, {2, 3, 6, 7}};
    place at = input_place(self, node);
    at.predicate = ir_is_constant(node->operands[0], 1) ? NULL : node->operands[0];
    if (at.predicate && at.predicate->lanes > 1 && !at.is_scattered) {
        get(self, at.address);
        put(self->function, I32X4_SPLAT);
        put_i32(self->function, at.stride);
        spread_addresses(self);
        at.address = pop_temporary(self, WASM_V128);
        at.is_scattered = true;
    }
    if (at.predicate) {
        redirect_to_zeros(self, &at);
    }
    int rows[WASM_LANES];
    for (int lane = 0; lane < WASM_LANES; lane++) {
        put_access(self->function, V128_LOAD, push_lane_address(self, &at, lane));
        rows[lane] = pop_temporary(self, WASM_V128);
    }
    /* Pairs of float32 are then transposed as doubles are. */
    bool is_double = ir_is_double(node->type);
    int parts[WASM_LANES];
    for (int i = 0; i < WASM_LANES; i++) {
        int pair = i % 2 * 2;
        parts[i] = shuffled(self, rows[pair], rows[pair + 1], (is_double ? pairs : singles)[i / 2]);
    }
    for (int i = 0; i < WASM_LANES && !is_double; i++) {
        rows[i] = shuffled(self, parts[i - i % 2], parts[i - i % 2 + 1], pairs[i % 2]);
    }
    return is_double ? parts[0] : rows[0];
}

/* ---- Stores ---- */

static wasm_opcode scalar_store(ridge_dtype dtype) {
    if (dtype == RIDGE_FLOAT32 || dtype == RIDGE_FLOAT64) {
        return dtype == RIDGE_FLOAT32 ? F32_STORE : F64_STORE;
    }
    return dtype_size(dtype) == 4 ? I32_STORE : dtype_size(dtype) == 2 ? I32_STORE16 : I32_STORE8;
}

static void store_lanes(const wasm_emitter *self, const ir_node *value, const place *at) {
    for (int lane = 0; lane < value->lanes; lane++) {
        if (at->predicate) {
            push_lane(self, at->predicate, lane);
            put_open(self->function, OP_IF);
        }
        int64_t offset = push_lane_address(self, at, lane);
        push_lane(self, value, lane);
        put_access(self->function, scalar_store(at->dtype), offset);
        if (at->predicate) {
            put_end(self->function);
        }
    }
}

static void store_vector(const wasm_emitter *self, const ir_node *value, const place *at) {
    wasm_function *function = self->function;
    if (at->predicate) {
        push_any(self, at->predicate);
        put_open(function, OP_IF);
    }
    for (int half = 0; half < halves_of(value); half++) {
        get(self, at->address);
        push(self, value, half);
        if (at->predicate && at->predicate->lanes > 1) {
            get(self, at->address);
            put_vector_load(self, at, half);
            push(self, at->predicate, 0);
            widen_mask(self, at->predicate, value, half);
            put(function, V128_BITSELECT);
        }
        put_access(function, V128_STORE, at->offset + half * INT64_C(16));
    }
    if (at->predicate) {
        put_end(function);
    }
}

static void store(const wasm_emitter *self, const ir_node *value, const place *at) {
    if (value->lanes > 1 && !at->is_scattered && at->stride == dtype_size(at->dtype) && at->stride >= 4) {
        store_vector(self, value, at);
    } else {
        store_lanes(self, value, at);
    }
}

static void store_result(const wasm_emitter *self, const ir_node *node) {
    wasm_function *function = self->function;
    int components = self->program->results[node->index].components;
    place at = {self->program->signature->dtype};
    at.stride = components * dtype_size(at.dtype);
    bool is_one_row = self->program->signature->size[1] == 1 && self->program->signature->size[2] == 1;
    if (is_one_row) {
        push(self, node->operands[0], 0);
    } else {
        get(self, self->cell[2]);
    }
    for (int axis = 1; axis >= 0 && !is_one_row; axis--) {
        get(self, self->sizes[axis]);
        put(function, I32_MUL);
        push(self, node->operands[axis], 0);
        put(function, I32_ADD);
    }
    put_scaling(self, at.stride);
    get(self, self->results[node->index]);
    put(function, I32_ADD);
    at.address = pop_temporary(self, WASM_I32);
    for (int piece = 0; 2 + components + piece < node->operand_count; piece++) {
        place whole = {at.dtype, at.address, .stride = dtype_size(at.dtype)};
        whole.offset = piece * (WASM_LANES * whole.stride);
        store(self, node->operands[2 + components + piece], &whole);
    }
    for (int i = 0; i < components; i++) {
        at.offset = i * dtype_size(at.dtype);
        if (node->operands[2 + i]->op != IR_UNDEFINED) {
            store(self, node->operands[2 + i], &at);
        }
    }
}

void emit_wasm_access(wasm_emitter *self, const ir_node *node) {
    const ir_program *program = self->program;
    if (node->op == IR_STORE) {
        store_result(self, node);
        return;
    }
    bool is_strip = node->op == IR_STRIP_LOAD || node->op == IR_STRIP_STORE;
    if (!is_strip && node->op != IR_LOAD && node->op != IR_LOCAL_LOAD && node->op != IR_LOCAL_STORE) {
        ir_fail(self->assembly->module.space, node, "has no WebAssembly");
    }
    place at = node->op == IR_LOAD ? input_place(self, node)
                                   : scratch_place(self, is_strip ? program->strips : program->locals,
                                                   node->index, node->operands[!is_strip]);
    at.predicate = is_strip || ir_is_constant(node->operands[0], 1) ? NULL : node->operands[0];
    if (node->type == IR_VOID) {
        store(self, node->operands[node->operand_count - 1], &at);
    } else {
        load(self, node, &at);
    }
}
