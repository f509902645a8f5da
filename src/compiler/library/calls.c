/* Turning operations that the machine lacks into calls of the library. */
#include "compiler/library/library.h"

#include "compiler/ir/rewriter.h"

typedef struct {
    ir_rewriter base;
    kernel_library *library;
} caller;

/* The operands are converted to what the function takes, which is never more than WHOLE to F64. */
static ir_node *call(ir_builder *ir, const ir_program *callee, ir_node *a, ir_node *b) {
    const ir_function *function = callee->function;
    ir_node *arguments[MAX_PARAMETERS] = {ir_convert(ir, a, function->parameters[0])};
    arguments[1] = b ? ir_convert(ir, b, function->parameters[1]) : NULL;
    return ir_add(ir, &(ir_node){IR_CALL, function->result, callee->lanes, .callee = callee}, arguments,
                  function->parameter_count);
}

static ir_type as_stored(ir_type type) {
    return ir_is_double(type) ? IR_F64 : type;
}

static ir_node *in_software(caller *self, const char *name, ir_type result, ir_node *a, ir_node *b) {
    ir_type taken = as_stored(a->type);
    ir_function wanted = {name, .parameters = {taken, taken}, .result = as_stored(result),
                          .parameter_count = b ? 2 : 1};
    return call(&self->base.ir, doubles_function(self->library, &wanted), a, b);
}

static ir_node *convert_in_software(caller *self, ir_node *a, ir_type type) {
    ir_builder *ir = &self->base.ir;
    if (ir_is_double(a->type) == ir_is_double(type) || a->op == IR_CONSTANT) {
        return ir_convert(ir, a, type);
    }
    if (a->type == IR_BOOL) {
        return ir_select(ir, a, ir_constant(ir, type, 1, 1), ir_constant(ir, type, 1, 0));
    }
    const char *name = ir_is_double(type) ? (a->type == IR_F32 ? "fromSingle" : "fromInteger")
                                          : (type == IR_F32 ? "toSingle" : "toInt32");
    return in_software(self, name, type, a, NULL);
}

static ir_node *load_in_software(caller *self, const ir_node *old) {
    ridge_dtype dtype = self->base.ir.program->signature->inputs[old->index].dtype;
    ir_node bits = *old;
    bits.type = IR_F64;
    return in_software(self, dtype == RIDGE_INT64 ? "fromInt64" : "fromUint64", IR_F64,
                       ir_copy(&self->base, &bits), NULL);
}

/* NULL for an operation that only moves a double, or has none. */
static ir_node *without_doubles(caller *self, const ir_node *old, ir_node *a, ir_node *b) {
    static const char *const names[IR_OP_COUNT] = {
        [IR_ADD] = "add",         [IR_SUBTRACT] = "subtract",   [IR_MULTIPLY] = "multiply",
        [IR_DIVIDE] = "divide",   [IR_REMAINDER] = "remainder", [IR_MIN] = "min",
        [IR_MAX] = "max",         [IR_NEGATE] = "negate",       [IR_ABS] = "abs",
        [IR_FLOOR] = "floor",     [IR_CEIL] = "ceil",           [IR_TRUNC] = "trunc",
        [IR_SQRT] = "sqrt",       [IR_LESS] = "isLess",         [IR_LESS_EQUAL] = "isLessOrEqual",
        [IR_EQUAL] = "isEqual",   [IR_NOT_EQUAL] = "isUnequal", [IR_TO_INT32] = "toInt32",
        [IR_TO_INDEX] = "toIndex"};
    if (old->op == IR_CONVERT) {
        return convert_in_software(self, a, old->type);
    }
    if (old->op == IR_UNSIGNED) {
        return in_software(self, "fromUnsigned", IR_F64, a, NULL);
    }
    if (old->op == IR_REMAINDER && b && old->type == IR_F32 && !self->library->unit.has_remainder) {
        return in_software(self, "remainderOfSingles", IR_F32, a, b);
    }
    return names[old->op] && ir_is_double(a->type) ? in_software(self, names[old->op], old->type, a, b)
                                                   : NULL;
}

/* What the library's pow does with a whole exponent from 1 to 63, and so the same bits. */
static ir_node *power_by_squaring(caller *self, ir_node *square, int exponent) {
    ir_node *result = NULL;
    for (; exponent > 0; exponent >>= 1) {
        if (exponent & 1) {
            result = result ? in_software(self, "multiply", IR_F64, result, square) : square;
        }
        square = exponent > 1 ? in_software(self, "multiply", IR_F64, square, square) : square;
    }
    return result;
}

/* NULL unless a constant operand makes the power far shorter than the library's. */
static ir_node *short_power(caller *self, const ir_node *old, ir_node *a, ir_node *b) {
    if (b->op == IR_CONSTANT && b->number >= 1 && b->number < 64 && b->number == (int)b->number) {
        return power_by_squaring(self, a, (int)b->number);
    }
    const ir_node *exponent = old->operands[1];
    exponent = exponent->op == IR_CONVERT ? exponent->operands[0] : exponent;
    return ir_is_constant(a, 2) && !ir_is_fraction(exponent->type)
               ? in_software(self, "twoTo", IR_F64, b, NULL)
               : NULL;
}

/* A function in software doubles is thousands of instructions. Unless doubles were asked for, only those are
 * worth it whose results are often whole. */
static ir_node *math_without_doubles(caller *self, const ir_node *old, ir_node *a, ir_node *b) {
    static const bool is_often_whole[MATH_COUNT] = {
        [MATH_POW] = true,   [MATH_EXP] = true,  [MATH_LOG] = true,  [MATH_LOG2] = true,
        [MATH_LOG10] = true, [MATH_CBRT] = true, [MATH_HYPOT] = true};
    ir_builder *ir = &self->base.ir;
    ir_node *power = old->index == MATH_POW && b ? short_power(self, old, a, b) : NULL;
    if (power) {
        return power;
    }
    ir_node model = *old;
    if (is_often_whole[old->index] || ir->program->signature->precision == PRECISION_DOUBLE) {
        /* The rare code of these takes any angle, and the usual code beside it would double its size. */
        model.is_rare = old->index == MATH_SIN || old->index == MATH_COS || old->index == MATH_TAN;
        return call(ir, math_function(self->library, &model), a, b);
    }
    model.type = IR_F32;
    a = convert_in_software(self, a, IR_F32);
    b = b ? convert_in_software(self, b, IR_F32) : NULL;
    return convert_in_software(self, call(ir, math_function(self->library, &model), a, b), IR_F64);
}

static ir_node *call_if_lacking(ir_rewriter *base, const ir_node *old) {
    caller *self = (caller *)base;
    const number_unit *unit = &self->library->unit;
    if (old->op == IR_LOAD && old->type == IR_WHOLE && !unit->has_doubles) {
        return load_in_software(self, old);
    }
    if (!ir_is_lanewise(old)) {
        return ir_copy(base, old);
    }
    ir_node *a = ir_mapped(base, old->operands[0]);
    ir_node *b = old->operand_count > 1 ? ir_mapped(base, old->operands[1]) : NULL;
    if (old->op == IR_MATH && ir_is_double(old->type) && !unit->has_doubles) {
        return math_without_doubles(self, old, a, b);
    }
    if (old->op == IR_MATH ||
        (old->op == IR_REMAINDER && ir_is_float(old->type) && unit->has_doubles && !unit->has_remainder)) {
        return call(&base->ir, math_function(self->library, old), a, b);
    }
    ir_node *emulated = unit->has_doubles ? NULL : without_doubles(self, old, a, b);
    return emulated ? emulated : ir_copy(base, old);
}

ir_program *call_library(kernel_library *library, const ir_program *program) {
    caller self = {{call_if_lacking}, library};
    return ir_rewrite(library->space, program, &self.base);
}
