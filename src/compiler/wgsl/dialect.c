/* The printer's dialect for WGSL: its literals, the operations that it writes unlike C, and its loads and
 * stores. A double is a vec2u, low word first. Array elements are cut out of 32-bit *words*, and a buffer
 * that is read four words at a time holds *quads*. module.c gives each array its place. */
#include "compiler/wgsl/dialect.h"

#include "core/half.h"
#include "core/tensor.h"

#include <math.h>

/* WGSL allows 127 levels of braces, and Dawn counts two for each statement. After remove_jumps a loop takes
 * one statement, and all else 16. */
enum { DEEPEST_LOOP = 23 };

static const wgsl_writer *writer_of(const c_printer *printer) {
    return (const wgsl_writer *)printer;
}

/* WGSL refuses a constant expression that is not finite, so those numbers come from a function. */
static const char *literal(const c_printer *self, ir_type type, double number) {
    if (type == IR_I32) {
        return number == INT32_MIN ? "i32(-2147483648)"
                                   : TEXT(self, number < 0 ? "(%di)" : "%di", (int32_t)number);
    }
    if (ir_is_double(type)) {
        uint64_t bits = load_u64((const uint8_t *)&number);
        return TEXT(self, "vec2u(%#xu, %#xu)", (uint32_t)bits, (uint32_t)(bits >> 32));
    }
    float single = (float)number;
    return isnormal(single) && fabsf(single) < 0x1p127F
               ? decimal_literal(self->space, single, true, "f")
               : TEXT(self, "from_bits(%#xu)", load_u32((const uint8_t *)&single));
}

static const char *argument(const c_printer *self, const ir_node *node) {
    if (node->op == IR_SEED) {
        return TEXT(self, "i32(seed.%c)", "xy"[node->index]);
    }
    return TEXT(self,
                node->type == IR_BOOL  ? "((number%d.y << 1) != 0u)"
                : node->type == IR_F32 ? "bitcast<f32>(number%d.x)"
                                       : "number%d",
                node->index);
}

static const char *pattern(const ir_node *node) {
    static const char *const patterns[IR_TYPE_COUNT][IR_OP_COUNT] = {
        [IR_BOOL] = {[IR_AND] = "$0 & $1", [IR_OR] = "$0 | $1"},
        [IR_I32] = {[IR_MIN] = "min($0, $1)",
                    [IR_MAX] = "max($0, $1)",
                    [IR_ABS] = "abs($0)",
                    [IR_SHIFT_RIGHT] = "$0 >> u32($1)",
                    [IR_LEADING_ZEROS] = "countLeadingZeros($0)",
                    [IR_FROM_BITS] = "bitcast<f32>($0)",
                    [IR_FROM_WORDS] = "vec2u(u32($1), u32($0))"},
        /* Dawn's != is false of NaN. */
        [IR_F32] = {[IR_NOT_EQUAL] = "!($0 == $1)", [IR_TO_BITS] = "bitcast<i32>($0)"},
        [IR_F64] = {[IR_HIGH_WORD] = "i32($0.y)", [IR_LOW_WORD] = "i32($0.x)"}};
    const char *shared = shader_float_pattern(node);
    if (shared) {
        return shared;
    }
    ir_type type = ir_is_double(node->operands[0]->type) ? IR_F64 : node->operands[0]->type;
    /* Dividing by a constant 0 is refused, even where it is never done. */
    bool divides = node->op == IR_DIVIDE || node->op == IR_REMAINDER;
    return type == IR_I32 && divides && ir_is_constant(node->operands[1], 0) ? "0i"
                                                                             : patterns[type][node->op];
}

/* ---- Memory ---- */

static const char *offset_by(const c_printer *self, const char *index, int64_t offset) {
    return offset ? TEXT(self, "%s + %" PRId64, index, offset) : index;
}

static const char *word_at(const c_printer *self, array_place place, const char *index) {
    return writer_of(self)->holds_quads[place.binding]
               ? TEXT(self, "buffer%d[%s][%s & 3]", place.binding,
                      offset_by(self, TEXT(self, "(%s >> 2)", index), place.start), index)
               : TEXT(self, "buffer%d[%s]", place.binding, offset_by(self, index, 4 * place.start));
}

static const char *element(const c_printer *self, const ir_node *load) {
    ridge_dtype dtype = self->program->signature->inputs[load->index].dtype;
    array_place place = writer_of(self)->inputs[load->index];
    const char *address = operand_text(self, load, 1);
    int bytes = (int)dtype_size(dtype);
    if (load->op == IR_LOAD_RUNS) {
        return TEXT(self, "bitcast<%s>(buffer%d[%s])", self->dialect->quad_types[load->type], place.binding,
                    offset_by(self, address, place.start));
    }
    if (bytes == 8) {
        return TEXT(self, "vec2u(%s, %s)", word_at(self, place, TEXT(self, "(2 * %s)", address)),
                    word_at(self, place, TEXT(self, "(2 * %s + 1)", address)));
    }
    if (bytes == 4) {
        return TEXT(self, "bitcast<%s>(%s)", self->dialect->types[load->type], word_at(self, place, address));
    }
    return TEXT(self, "i32(extractBits(%s(%s), u32(%s & %d) * %d, %d))",
                dtype == RIDGE_INT8 || dtype == RIDGE_INT16 ? "i32" : "",
                word_at(self, place, TEXT(self, "(%s >> %d)", address, 3 - bytes)), address, 4 / bytes - 1,
                8 * bytes, 8 * bytes);
}

/* Elements of one or two bytes share their word with other invocations. */
static void store_component(const c_printer *self, array_place place, const char *index, const char *value) {
    int bytes = (int)dtype_size(plan_of(self)->signature->dtype);
    if (bytes == 8) {
        LINE(self, "%s = %s.x;", word_at(self, place, TEXT(self, "2 * %s", index)), value);
        LINE(self, "%s = %s.y;", word_at(self, place, TEXT(self, "2 * %s + 1", index)), value);
    } else if (bytes == 4) {
        LINE(self, "%s = bitcast<u32>(%s);", word_at(self, place, index), value);
    } else {
        const char *word = word_at(self, place, TEXT(self, "%s / %d", index, 4 / bytes));
        const char *field = TEXT(self, "u32(%s %% %d) * %d, %d", index, 4 / bytes, 8 * bytes, 8 * bytes);
        LINE(self, "atomicAnd(&%s, insertBits(~0u, 0u, %s));", word, field);
        LINE(self, "atomicOr(&%s, insertBits(0u, u32(%s), %s));", word, value, field);
    }
}

/* A cell that is over the edge is a copy of the last one, and is stored where that is. */
static const char *stored_coordinate(const c_printer *self, const ir_node *store, int axis) {
    const shader_plan *plan = plan_of(self);
    int extent = axis == 0 ? plan->columns : plan->rows;
    int64_t size = plan->signature->size[axis];
    const char *cell = extent == 1 ? TEXT(self, "%c", "xy"[axis])
                                   : TEXT(self, "(%c * %d + %d)", "xy"[axis], extent,
                                          (int)store -> operands[axis] -> number);
    return size % extent ? TEXT(self, "min(%s, %" PRId64 ")", cell, size - 1) : cell;
}

static void store(const c_printer *self, const ir_node *node) {
    const int64_t *size = plan_of(self)->signature->size;
    int components = node->operand_count - 2;
    LINE(self, "let at%d = ((z * %" PRId64 " + %s) * %" PRId64 " + %s) * %d;", node->id, size[1],
         stored_coordinate(self, node, 1), size[0], stored_coordinate(self, node, 0), components);
    for (int i = 0; i < components; i++) {
        store_component(self, writer_of(self)->results[node->index], TEXT(self, "(at%d + %d)", node->id, i),
                        operand_text(self, node, 2 + i));
    }
}

static const char *fault(const c_printer *self, const ir_node *check) {
    return TEXT(self, "fault = select(fault, %uu, fault == 0u);", fault_code(check));
}

const c_dialect wgsl_dialect = {
    {[IR_BOOL] = "bool", [IR_I32] = "i32", [IR_WHOLE] = "vec2u", [IR_F32] = "f32", [IR_F64] = "vec2u"},
    .casts_by_call = true,
    .deepest_loop = DEEPEST_LOOP,
    pattern,
    literal,
    argument,
    element,
    store,
    fault,
    {[IR_I32] = "vec4i", [IR_F32] = "vec4f"},
    .is_wgsl = true};
