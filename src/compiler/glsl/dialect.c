#include "compiler/glsl/dialect.h"

#include "core/half.h"
#include "core/tensor.h"

#include <math.h>

/* llvmpipe ignores conditions that are more than 80 deep. After remove_jumps a loop takes two levels and all
 * else 16, and the branches inside functions need some too. */
enum { DEEPEST_LOOP = 23 };

static const shader_layout *layout_of(const c_printer *printer) {
    return &((const shader_writer *)printer)->layout;
}

static const char *literal(const c_printer *self, ir_type type, double number) {
    if (ir_is_double(type)) {
        uint64_t bits = load_u64((const uint8_t *)&number);
        return TEXT(self, "uvec2(%#xu, %#xu)", (uint32_t)bits, (uint32_t)(bits >> 32));
    }
    float single = (float)number;
    if (single == 0) {
        return signbit(single) ? "negate(ZERO)" : "ZERO";
    }
    return isnormal(single) ? decimal_literal(self->space, single, true, "")
                            : TEXT(self, "uintBitsToFloat(%#xu)", load_u32((const uint8_t *)&single));
}

static const char *argument(const c_printer *self, const ir_node *node) {
    if (node->op == IR_SEED) {
        return TEXT(self, "int(numbers[%d].%c)", NUMBER_SEED, "xy"[node->index]);
    }
    const char *words = TEXT(self, "numbers[%d]", NUMBER_INPUTS + node->index);
    return node->type == IR_BOOL  ? TEXT(self, "(%s.y << 1 != 0u)", words)
           : node->type == IR_F32 ? TEXT(self, "uintBitsToFloat(%s.x)", words)
                                  : words;
}

static const char *pattern(const ir_node *node) {
    static const char *const patterns[IR_TYPE_COUNT][IR_OP_COUNT] = {
        [IR_I32] = {[IR_DIVIDE] = "divide($0, $1)",
                    [IR_REMAINDER] = "remainder($0, $1)",
                    [IR_MIN] = "min($0, $1)",
                    [IR_MAX] = "max($0, $1)",
                    [IR_ABS] = "abs($0)",
                    [IR_LEADING_ZEROS] = "leading_zeros(uint($0))",
                    [IR_FROM_BITS] = "intBitsToFloat($0)",
                    [IR_FROM_WORDS] = "uvec2($1, $0)"},
        [IR_F32] = {[IR_TO_BITS] = "floatBitsToInt($0)"},
        [IR_F64] = {[IR_HIGH_WORD] = "int($0.y)", [IR_LOW_WORD] = "int($0.x)"}};
    const char *shared = shader_float_pattern(node);
    if (shared) {
        return shared;
    }
    ir_type type = ir_is_double(node->operands[0]->type) ? IR_F64 : node->operands[0]->type;
    return node->nonnegative && ir_operation_of(node->op)->infix ? NULL : patterns[type][node->op];
}

static const char *element(const c_printer *self, const ir_node *load) {
    const ir_input *input = &self->program->signature->inputs[load->index];
    int64_t start = layout_of(self)->input_starts[load->index];
    const char *index = operand_text(self, load, 1);
    for (int axis = 1; axis < input->rank; axis++) {
        index = TEXT(self, "(%s * %" PRId64 " + %s)", index, input->shape[axis],
                     operand_text(self, load, 1 + axis));
    }
    int bytes = (int)dtype_size(input->dtype);
    if (bytes == 8) {
        return TEXT(self, "load_pair(%" PRId64 " + 2 * %s)", start, index);
    }
    if (bytes == 4) {
        return TEXT(self, "%s(load_word(%" PRId64 " + %s))", load->type == IR_F32 ? "uintBitsToFloat" : "int",
                    start, index);
    }
    bool is_signed = input->dtype == RIDGE_INT8 || input->dtype == RIDGE_INT16;
    return TEXT(self, "int(%s(load_to_top(%" PRId64 " + %d * %s, %d)) >> %d)", is_signed ? "int" : "",
                4 * start, bytes, index, bytes, 32 - 8 * bytes);
}

void print_texel_words(const c_printer *self, const ir_node *node, int place) {
    for (int i = 2; i < node->operand_count; i++) {
        ir_type type = node->operands[i]->type;
        const char *value = operand_text(self, node, i);
        for (int half = 0; half <= ir_is_double(type); half++, place++) {
            const char *bits = ir_is_double(type)
                                   ? TEXT(self, "%s.%c", value, "xy"[half])
                                   : TEXT(self, "%s(%s)", type == IR_F32 ? "floatBitsToUint" : "uint", value);
            LINE(self, "texels[%d].%c = %s;", place / 4, "xyzw"[place % 4], bits);
        }
    }
}

static void store(const c_printer *self, const ir_node *node) {
    print_texel_words(self, node, layout_of(self)->result_starts[node->index]);
}

/* A `return` would cost every later statement a mask, so the cell goes on. */
static const char *fault(const c_printer *self, const ir_node *check) {
    return TEXT(self, "fault = fault == 0u ? %uu : fault;", fault_code(check));
}

const c_dialect glsl_dialect = {
    {[IR_BOOL] = "bool", [IR_I32] = "int", [IR_WHOLE] = "uvec2", [IR_F32] = "float", [IR_F64] = "uvec2"},
    {[IR_BOOL] = "precise ", [IR_F32] = "precise "},
    .function_prefix = "",
    .rare_function_prefix = "",
    .casts_by_call = true,
    .deepest_loop = DEEPEST_LOOP,
    pattern,
    literal,
    argument,
    element,
    store,
    fault,
    {[IR_I32] = "ivec4", [IR_F32] = "vec4"}};
