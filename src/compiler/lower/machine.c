/* What `this` offers the library's functions, and no kernel: single operations of the IR. */
#include "compiler/lower/lowering.h"

static ir_node *as_taken(const intrinsic_call *call, int index) {
    lowering *self = call->lowering;
    int types = ir_operation_of(call->callee->op)->takes;
    if (types == IR_INTS) {
        return as_int32(self, call->arguments[index], call->where);
    }
    ir_type type = types == IR_SINGLES   ? IR_F32
                   : types == IR_DOUBLES ? IR_F64
                                         : ir_real_type(self->signature);
    return ir_convert(call->ir, as_number(self, call->arguments[index], call->where), type);
}

static ir_node *apply(const intrinsic_call *call) {
    ir_node *operands[MAX_LANEWISE_OPERANDS] = {0};
    for (int i = 0; i < call->count; i++) {
        operands[i] = as_taken(call, i);
    }
    ir_node *result = ir_apply(call->ir, call->callee->op, operands);
    return result->type == IR_I32 ? ir_convert(call->ir, result, IR_WHOLE) : result;
}

const intrinsic machine_functions[] = {
    {"fma", 3, apply, IR_MULTIPLY_ADD},   {"bitsOf", 1, apply, IR_TO_BITS},
    {"fromBits", 1, apply, IR_FROM_BITS}, {"highWord", 1, apply, IR_HIGH_WORD},
    {"lowWord", 1, apply, IR_LOW_WORD},   {"fromWords", 2, apply, IR_FROM_WORDS},
    {"below", 2, apply, IR_BELOW},        {0}};
