/* Lanewise operations, once legalize has removed those that WebAssembly lacks. None may trap. */
#include "compiler/wasm/emitter.h"

/* By operation: of I32, F32 and F64 scalars, then of such vectors. */
static const wasm_opcode opcodes[IR_OP_COUNT][6] = {
    [IR_ADD] = {I32_ADD, F32_ADD, F64_ADD, I32X4_ADD, F32X4_ADD, F64X2_ADD},
    [IR_SUBTRACT] = {I32_SUB, F32_SUB, F64_SUB, I32X4_SUB, F32X4_SUB, F64X2_SUB},
    [IR_MULTIPLY] = {I32_MUL, F32_MUL, F64_MUL, I32X4_MUL, F32X4_MUL, F64X2_MUL},
    [IR_DIVIDE] = {I32_DIV_S, F32_DIV, F64_DIV, 0, F32X4_DIV, F64X2_DIV},
    [IR_MIN] = {0, F32_MIN, F64_MIN, I32X4_MIN_S, F32X4_MIN, F64X2_MIN},
    [IR_MAX] = {0, F32_MAX, F64_MAX, I32X4_MAX_S, F32X4_MAX, F64X2_MAX},
    [IR_NEGATE] = {0, F32_NEG, F64_NEG, I32X4_NEG, F32X4_NEG, F64X2_NEG},
    [IR_ABS] = {0, F32_ABS, F64_ABS, I32X4_ABS, F32X4_ABS, F64X2_ABS},
    [IR_FLOOR] = {0, F32_FLOOR, F64_FLOOR, 0, F32X4_FLOOR, F64X2_FLOOR},
    [IR_CEIL] = {0, F32_CEIL, F64_CEIL, 0, F32X4_CEIL, F64X2_CEIL},
    [IR_TRUNC] = {0, F32_TRUNC, F64_TRUNC, 0, F32X4_TRUNC, F64X2_TRUNC},
    [IR_SQRT] = {0, F32_SQRT, F64_SQRT, 0, F32X4_SQRT, F64X2_SQRT},
    [IR_AND] = {I32_AND, 0, 0, V128_AND},
    [IR_OR] = {I32_OR, 0, 0, V128_OR},
    [IR_XOR] = {I32_XOR, 0, 0, V128_XOR},
    [IR_NOT] = {I32_EQZ, 0, 0, V128_NOT},
    [IR_SHIFT_LEFT] = {I32_SHL, 0, 0, I32X4_SHL},
    [IR_SHIFT_RIGHT] = {I32_SHR_S, 0, 0, I32X4_SHR_S},
    [IR_SHIFT_RIGHT_UNSIGNED] = {I32_SHR_U, 0, 0, I32X4_SHR_U},
    [IR_LEADING_ZEROS] = {I32_CLZ},
    [IR_LESS] = {I32_LT_S, F32_LT, F64_LT, I32X4_LT_S, F32X4_LT, F64X2_LT},
    [IR_LESS_EQUAL] = {I32_LE_S, F32_LE, F64_LE, I32X4_LE_S, F32X4_LE, F64X2_LE},
    [IR_EQUAL] = {I32_EQ, F32_EQ, F64_EQ, I32X4_EQ, F32X4_EQ, F64X2_EQ},
    [IR_NOT_EQUAL] = {I32_NE, F32_NE, F64_NE, I32X4_NE, F32X4_NE, F64X2_NE},
    [IR_BELOW] = {I32_LT_U, 0, 0, I32X4_LT_U},
};

/* From a row's kind of number to a column's. */
static const wasm_opcode scalar_conversions[3][3] = {{0, F32_CONVERT_I32_S, F64_CONVERT_I32_S},
                                                     {I32_TRUNC_SAT_F32_S, 0, F64_PROMOTE_F32},
                                                     {I32_TRUNC_SAT_F64_S, F32_DEMOTE_F64, 0}};
static const wasm_opcode vector_conversions[3][3] = {
    {0, F32X4_CONVERT_I32X4_S, F64X2_CONVERT_LOW_I32X4_S},
    {I32X4_TRUNC_SAT_F32X4_S, 0, F64X2_PROMOTE_LOW_F32X4},
    {I32X4_TRUNC_SAT_F64X2_S_ZERO, F32X4_DEMOTE_F64X2_ZERO, 0}};

static int kind_of(const ir_node *node) {
    return ir_is_double(node->type) ? 2 : node->type == IR_F32;
}

static void emit_plain(const wasm_emitter *self, const ir_node *node) {
    const ir_node *first = node->operands[0];
    wasm_opcode opcode = opcodes[node->op][kind_of(first) + (node->lanes > 1 ? 3 : 0)];
    if (!opcode) {
        ir_fail(self->assembly->module.space, node, "has no WebAssembly");
    }
    for (int half = 0; half < halves_of(first); half++) {
        for (int i = 0; i < node->operand_count; i++) {
            push(self, node->operands[i], half);
        }
        put(self->function, opcode == I32_DIV_S && node->nonnegative ? I32_DIV_U : opcode);
    }
    if (halves_of(first) > halves_of(node)) {
        put_shuffle(self->function, 0, 2, 4, 6);
    }
}

static void emit_lane_by_lane(const wasm_emitter *self, const ir_node *node) {
    for (int lane = 0; lane < WASM_LANES; lane++) {
        for (int i = 0; i < node->operand_count; i++) {
            push_lane(self, node->operands[i], lane);
        }
        put(self->function, opcodes[node->op][0]);
        insert_lane(self, IR_I32, lane);
    }
}

/* WebAssembly shifts all lanes by the same count. */
static void emit_vector_shift(const wasm_emitter *self, const ir_node *node) {
    const ir_node *count = node->operands[1];
    if (count->op != IR_CONSTANT && count->op != IR_SPLAT) {
        emit_lane_by_lane(self, node);
        return;
    }
    push(self, node->operands[0], 0);
    if (count->op == IR_CONSTANT) {
        put_i32(self->function, (int64_t)count->number);
    } else {
        push(self, count->operands[0], 0);
    }
    put(self->function, opcodes[node->op][3]);
}

/* With 2^bits the first power of two from the divisor up, and a dividend below 2^31, multiplying by
 * 2^(31 + bits) / divisor, rounded up, and shifting back gives the exact quotient. */
static void emit_division_by_constant(const wasm_emitter *self, const ir_node *node) {
    uint64_t divisor = (uint64_t)node->operands[1]->number;
    int bits = 64 - __builtin_clzll(divisor - 1);
    uint32_t multiplier = (uint32_t)((UINT64_C(1) << (31 + bits)) / divisor + 1);
    for (int half = 0; half < 2; half++) {
        push(self, node->operands[0], 0);
        push_constant(self, IR_I32, WASM_LANES, (int32_t)multiplier);
        put(self->function, half ? I64X2_EXTMUL_HIGH_I32X4_U : I64X2_EXTMUL_LOW_I32X4_U);
    }
    put_shuffle(self->function, 1, 3, 5, 7);
    put_i32(self->function, bits - 1);
    put(self->function, I32X4_SHR_U);
}

static void emit_select(const wasm_emitter *self, const ir_node *node) {
    const ir_node *condition = node->operands[0];
    const ir_node *otherwise = node->operands[2];
    bool is_masking =
        condition->lanes > 1 && ir_is_constant(otherwise, 0) && !__builtin_signbit(otherwise->number);
    for (int half = 0; half < halves_of(node); half++) {
        push(self, node->operands[1], half);
        if (!is_masking) {
            push(self, otherwise, half);
        }
        push(self, condition, 0);
        if (condition->lanes > 1) {
            widen_mask(self, condition, node, half);
        }
        put(self->function, is_masking ? V128_AND : condition->lanes > 1 ? V128_BITSELECT : OP_SELECT);
    }
}

static void emit_conversion(const wasm_emitter *self, const ir_node *node) {
    const ir_node *from = node->operands[0];
    wasm_opcode opcode =
        (node->lanes > 1 ? vector_conversions : scalar_conversions)[kind_of(from)][kind_of(node)];
    if (node->op == IR_UNSIGNED) {
        opcode = node->lanes > 1 ? F64X2_CONVERT_LOW_I32X4_U : F64_CONVERT_I32_U;
    }
    for (int half = 0; half < max_i64(halves_of(from), halves_of(node)); half++) {
        push(self, from, half % halves_of(from));
        if (half == halves_of(from)) {
            push(self, from, 0);
            put_shuffle(self->function, 2, 3, 2, 3);
        }
        if (opcode) {
            put(self->function, opcode);
        }
    }
    if (halves_of(from) > halves_of(node)) {
        put_shuffle(self->function, 0, 1, 4, 5);
    }
}

static void emit_splat(const wasm_emitter *self, const ir_node *node) {
    for (int half = 0; half < halves_of(node); half++) {
        if (node->type == IR_BOOL) {
            put_i32(self->function, 0);
        }
        push(self, node->operands[0], 0);
        if (node->type == IR_BOOL) {
            put(self->function, I32_SUB);
        }
        put_splat(self, node->type);
    }
}

static void emit_weave(const wasm_emitter *self, const ir_node *node) {
    for (int lane = 0; lane < WASM_LANES; lane++) {
        int place = node->index * WASM_LANES + lane;
        push_lane(self, node->operands[place % node->operand_count], place / node->operand_count);
        insert_lane(self, node->type, lane);
    }
}

/* A vector's bits have no type. */
static void emit_reinterpretation(const wasm_emitter *self, const ir_node *node) {
    push(self, node->operands[0], 0);
    if (node->lanes == 1) {
        put(self->function, node->op == IR_TO_BITS ? I32_REINTERPRET_F32 : F32_REINTERPRET_I32);
    }
}

static void emit_word(const wasm_emitter *self, const ir_node *node) {
    int word = node->op == IR_HIGH_WORD;
    push(self, node->operands[0], 0);
    if (node->lanes > 1) {
        push(self, node->operands[0], 1);
        put_shuffle(self->function, word, 2 + word, 4 + word, 6 + word);
        return;
    }
    put(self->function, I64_REINTERPRET_F64);
    put_i64(self->function, INT64_C(32) * word);
    put(self->function, I64_SHR_U);
    put(self->function, I32_WRAP_I64);
}

static void emit_from_words(const wasm_emitter *self, const ir_node *node) {
    wasm_function *function = self->function;
    for (int half = 0; node->lanes > 1 && half < 2; half++) {
        push(self, node->operands[1], 0);
        push(self, node->operands[0], 0);
        put_shuffle(function, 2 * half, 4 + 2 * half, 2 * half + 1, 5 + 2 * half);
    }
    if (node->lanes == 1) {
        push(self, node->operands[0], 0);
        put(function, I64_EXTEND_I32_U);
        put_i64(function, 32);
        put(function, I64_SHL);
        push(self, node->operands[1], 0);
        put(function, I64_EXTEND_I32_U);
        put(function, I64_OR);
        put(function, F64_REINTERPRET_I64);
    }
}

static void emit_call(const wasm_emitter *self, const ir_node *node) {
    for (int i = 0; i < node->operand_count; i++) {
        for (int half = 0; half < halves_of(node); half++) {
            push(self, node->operands[i], half);
        }
    }
    put_indexed(self->function, OP_CALL, self->assembly->written[node->callee->function->index]->index);
}

static void emit_lane(const wasm_emitter *self, const ir_node *node) {
    push_lane(self, node->operands[0], node->index);
}

static void emit_any(const wasm_emitter *self, const ir_node *node) {
    push(self, node->operands[0], 0);
    put(self->function, V128_ANY_TRUE);
}

void emit_wasm_operation(wasm_emitter *self, const ir_node *node) {
    typedef void (*operation_writer)(const wasm_emitter *self, const ir_node *node);
    static const operation_writer of_any_type[IR_OP_COUNT] = {[IR_SPLAT] = emit_splat,
                                                              [IR_WEAVE] = emit_weave,
                                                              [IR_ANY] = emit_any,
                                                              [IR_COLUMN] = emit_lane,
                                                              [IR_CALL] = emit_call,
                                                              [IR_SELECT] = emit_select,
                                                              [IR_CONVERT] = emit_conversion,
                                                              [IR_UNSIGNED] = emit_conversion,
                                                              [IR_TO_BITS] = emit_reinterpretation,
                                                              [IR_FROM_BITS] = emit_reinterpretation,
                                                              [IR_HIGH_WORD] = emit_word,
                                                              [IR_LOW_WORD] = emit_word,
                                                              [IR_FROM_WORDS] = emit_from_words};
    static const operation_writer of_integer_vectors[IR_OP_COUNT] = {[IR_DIVIDE] = emit_division_by_constant,
                                                                     [IR_LEADING_ZEROS] = emit_lane_by_lane,
                                                                     [IR_SHIFT_LEFT] = emit_vector_shift,
                                                                     [IR_SHIFT_RIGHT] = emit_vector_shift,
                                                                     [IR_SHIFT_RIGHT_UNSIGNED] =
                                                                         emit_vector_shift};
    operation_writer special = of_any_type[node->op];
    if (!special && node->type == IR_I32 && node->lanes > 1) {
        special = of_integer_vectors[node->op];
    }
    (special ? special : emit_plain)(self, node);
}
