/* Types, constants and the small pieces that the rest is built from. */
#include "compiler/llvm/emitter.h"

#include <stdio.h>
#include <string.h>

LLVMValueRef unknown_operation(const emitter *self, const ir_node *node) {
    snprintf(self->options->error, sizeof self->options->error,
             "there is no code for the operation '%s' of %s", ir_operation_of(node->op)->name,
             ir_type_name(node->type));
    return llvm.GetPoison(type_of(self, node->type, node->lanes));
}

LLVMTypeRef integer_type(const emitter *self, int bits) {
    return llvm.IntTypeInContext(self->context, (unsigned)bits);
}

LLVMTypeRef with_lanes(LLVMTypeRef element, int lanes) {
    return lanes == 1 ? element : llvm.VectorType(element, (unsigned)lanes);
}

LLVMTypeRef type_of(const emitter *self, ir_type type, int lanes) {
    if (!ir_is_float(type)) {
        return with_lanes(integer_type(self, type == IR_BOOL ? 1 : 32), lanes);
    }
    return with_lanes(type == IR_F32 ? llvm.FloatTypeInContext(self->context)
                                     : llvm.DoubleTypeInContext(self->context),
                      lanes);
}

LLVMValueRef constant(const emitter *self, ir_type type, int lanes, double number) {
    LLVMTypeRef element = type_of(self, type, 1);
    return splat(self,
                 ir_is_float(type)
                     ? llvm.ConstReal(element, number)
                     : llvm.ConstInt(element, (unsigned long long)(int64_t)number, type == IR_I32),
                 lanes);
}

static LLVMValueRef constant_vector(const emitter *self, const int *numbers, int count) {
    LLVMValueRef elements[MAX_ELEMENTS];
    for (int i = 0; i < count; i++) {
        elements[i] = constant(self, IR_I32, 1, numbers ? numbers[i] : i);
    }
    return llvm.ConstVector(elements, (unsigned)count);
}

LLVMValueRef lane_numbers(const emitter *self, int lanes) {
    return constant_vector(self, NULL, lanes);
}

LLVMValueRef shuffle(const emitter *self, LLVMValueRef a, LLVMValueRef b, const int *order, int count) {
    return llvm.BuildShuffleVector(self->builder, a, b ? b : llvm.GetPoison(llvm.TypeOf(a)),
                                   constant_vector(self, order, count), "");
}

LLVMValueRef splat(const emitter *self, LLVMValueRef scalar, int lanes) {
    if (lanes == 1) {
        return scalar;
    }
    LLVMValueRef empty = llvm.GetPoison(with_lanes(llvm.TypeOf(scalar), lanes));
    LLVMValueRef first =
        llvm.BuildInsertElement(self->builder, empty, scalar, constant(self, IR_I32, 1, 0), "");
    return shuffle(self, first, NULL, (const int[MAX_ELEMENTS]){0}, lanes);
}

LLVMValueRef part_of(const emitter *self, LLVMValueRef vector, int part, int lanes) {
    int order[MAX_ELEMENTS];
    for (int lane = 0; lane < lanes; lane++) {
        order[lane] = part * lanes + lane;
    }
    return lanes == 1 ? llvm.BuildExtractElement(self->builder, vector, constant(self, IR_I32, 1, part), "")
                      : shuffle(self, vector, NULL, order, lanes);
}

LLVMValueRef concatenate(const emitter *self, LLVMValueRef *parts, int count) {
    for (; count > 1; count = (count + 1) / 2) {
        int length = 2 * (int)llvm.GetVectorSize(llvm.TypeOf(parts[0]));
        for (int i = 0; i < count; i += 2) {
            parts[i / 2] = shuffle(self, parts[i], i + 1 < count ? parts[i + 1] : NULL, NULL, length);
        }
    }
    return parts[0];
}

LLVMValueRef interleave(const emitter *self, LLVMValueRef *parts, int count) {
    int lanes = (int)llvm.GetVectorSize(llvm.TypeOf(parts[0]));
    int order[MAX_ELEMENTS];
    for (int i = 0; i < count * lanes; i++) {
        order[i] = i % count * lanes + i / count;
    }
    return shuffle(self, concatenate(self, parts, count), NULL, order, count * lanes);
}

LLVMValueRef lane_bits(const emitter *self, LLVMValueRef mask, int lanes) {
    return llvm.BuildBitCast(self->builder, mask, integer_type(self, lanes), "");
}

LLVMValueRef any_lane(const emitter *self, LLVMValueRef mask, int lanes) {
    return llvm.BuildIsNotNull(self->builder, lane_bits(self, mask, lanes), "");
}

LLVMValueRef call_intrinsic(const emitter *self, const char *name, LLVMTypeRef *overloads, int overload_count,
                            LLVMValueRef *arguments, int argument_count) {
    unsigned id = llvm.LookupIntrinsicID(name, strlen(name));
    LLVMValueRef function = llvm.GetIntrinsicDeclaration(self->module, id, overloads, (size_t)overload_count);
    return llvm.BuildCall2(self->builder, llvm.GlobalGetValueType(function), function, arguments,
                           (unsigned)argument_count, "");
}

LLVMBasicBlockRef new_block(const emitter *self, const char *name) {
    return llvm.AppendBasicBlockInContext(self->context, self->function, name);
}

void set_metadata(const emitter *self, LLVMValueRef instruction, const char *kind, LLVMMetadataRef *parts,
                  size_t count) {
    llvm.SetMetadata(instruction, llvm.GetMDKindIDInContext(self->context, kind, (unsigned)strlen(kind)),
                     llvm.MetadataAsValue(self->context, llvm.MDNodeInContext2(self->context, parts, count)));
}

void branch_rarely(const emitter *self, LLVMValueRef condition, LLVMBasicBlockRef rare) {
    LLVMBasicBlockRef usual = new_block(self, "");
    LLVMMetadataRef weights[] = {
        llvm.MDStringInContext2(self->context, "branch_weights", strlen("branch_weights")),
        llvm.ValueAsMetadata(constant(self, IR_I32, 1, 1)),
        llvm.ValueAsMetadata(constant(self, IR_I32, 1, 1 << 20))};
    set_metadata(self, llvm.BuildCondBr(self->builder, condition, rare, usual), "prof", weights,
                 COUNT_OF(weights));
    llvm.PositionBuilderAtEnd(self->builder, usual);
}

LLVMValueRef byte_address(const emitter *self, LLVMValueRef base, size_t offset) {
    LLVMValueRef bytes = constant(self, IR_I32, 1, (double)offset);
    return llvm.BuildGEP2(self->builder, integer_type(self, 8), base, &bytes, 1, "");
}

LLVMValueRef load_fixed(const emitter *self, LLVMTypeRef type, LLVMValueRef base, size_t offset) {
    LLVMValueRef load = llvm.BuildLoad2(self->builder, type, byte_address(self, base, offset), "");
    llvm.SetAlignment(load, 1);
    set_metadata(self, load, "invariant.load", NULL, 0);
    return load;
}

LLVMValueRef frame_pointer(const emitter *self, size_t offset) {
    return load_fixed(self, llvm.PointerTypeInContext(self->context, 0), self->frame, offset);
}

bool is_wide_mask(const emitter *self, const ir_node *node) {
    return node->type == IR_BOOL && node->lanes > 1 && self->options->instructions != CPU_AVX512;
}

LLVMTypeRef kept_type(const emitter *self, const ir_node *node) {
    return type_of(self, is_wide_mask(self, node) ? IR_I32 : node->type, node->lanes);
}

LLVMValueRef kept_value(const emitter *self, const ir_node *node) {
    if (!is_wide_mask(self, node)) {
        return value_of(self, node);
    }
    return ir_is_leaf(node) ? constant(self, IR_I32, node->lanes, -node->number) : self->values[node->id];
}

LLVMValueRef value_of(const emitter *self, const ir_node *node) {
    switch (node->op) {
    case IR_CONSTANT:
    case IR_UNDEFINED:
        return constant(self, node->type, node->lanes, node->number);
    case IR_THREAD:
        return self->cell[node->axis];
    case IR_PARAMETER:
        return llvm.GetParam(self->function, (unsigned)node->index);
    case IR_LANE:
        return lane_numbers(self, node->lanes);
    default:
        break;
    }
    LLVMValueRef kept = self->values[node->id];
    return is_wide_mask(self, node)
               ? llvm.BuildICmp(self->builder, LLVMIntSLT, kept, llvm.ConstNull(llvm.TypeOf(kept)), "")
               : kept;
}
