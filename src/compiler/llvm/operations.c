/* Lanewise operations. Inactive lanes run them too, so none may trap or give poison. */
#include "compiler/llvm/emitter.h"

#include <math.h>

static LLVMValueRef constant_like(const emitter *self, const ir_node *node, double number) {
    return constant(self, node->type, node->lanes, number);
}

static LLVMValueRef intrinsic(const emitter *self, const char *name, LLVMValueRef a, LLVMValueRef b) {
    return call_intrinsic(self, name, (LLVMTypeRef[]){llvm.TypeOf(a)}, 1, (LLVMValueRef[]){a, b}, b ? 2 : 1);
}

static LLVMValueRef choose(const emitter *self, LLVMValueRef condition, LLVMValueRef a, LLVMValueRef b) {
    return llvm.BuildSelect(self->builder, condition, a, b, "");
}

static LLVMValueRef is_less(const emitter *self, LLVMValueRef a, LLVMValueRef b) {
    return llvm.BuildFCmp(self->builder, LLVMRealOLT, a, b, "");
}

static bool has_avx(const emitter *self) {
    return self->options->instructions == CPU_AVX2 || self->options->instructions == CPU_AVX512;
}

/* ---- Floats ---- */

/* While the quotient is small enough to be exact, a fused multiply-add gives the exact remainder, or that
 * less one divisor if the quotient rounded up to a whole number. Anything else goes to fmod, lane by lane. */
static LLVMValueRef emit_remainder(const emitter *self, const ir_node *node, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = self->builder;
    if (self->options->instructions == CPU_ANY) {
        return llvm.BuildFRem(builder, a, b, "");
    }
    LLVMTypeRef type = llvm.TypeOf(a);
    LLVMValueRef dividend = intrinsic(self, "llvm.fabs", a, NULL);
    LLVMValueRef divisor = intrinsic(self, "llvm.fabs", b, NULL);
    LLVMValueRef quotient =
        intrinsic(self, "llvm.trunc", llvm.BuildFDiv(builder, dividend, divisor, ""), NULL);
    LLVMValueRef rest =
        call_intrinsic(self, "llvm.fma", &type, 1,
                       (LLVMValueRef[]){llvm.BuildFNeg(builder, quotient, ""), divisor, dividend}, 3);
    rest = choose(self, is_less(self, rest, constant_like(self, node, 0)),
                  llvm.BuildFAdd(builder, rest, divisor, ""), rest);
    LLVMValueRef results[2] = {intrinsic(self, "llvm.copysign", rest, a)};
    LLVMValueRef is_hard = llvm.BuildOr(
        builder, is_less(self, constant_like(self, node, node->type == IR_F32 ? 0x1p23 : 0x1p52), quotient),
        llvm.BuildFCmp(builder, LLVMRealOEQ, divisor, constant_like(self, node, INFINITY), ""), "");
    LLVMBasicBlockRef hard = new_block(self, "fmod");
    branch_rarely(self, any_lane(self, is_hard, node->lanes), hard);
    LLVMBasicBlockRef from[2] = {llvm.GetInsertBlock(builder), hard};
    LLVMBasicBlockRef done = new_block(self, "");
    llvm.BuildBr(builder, done);
    llvm.PositionBuilderAtEnd(builder, hard);
    results[1] = llvm.BuildFRem(builder, a, b, "");
    llvm.BuildBr(builder, done);
    llvm.PositionBuilderAtEnd(builder, done);
    LLVMValueRef phi = llvm.BuildPhi(builder, type, "");
    llvm.AddIncoming(phi, results, from, 2);
    return phi;
}

/* x86's minimum gives its second operand for NaN and for equal zeros. Taken both ways round, the bits of the
 * two make JavaScript's, in half the instructions that LLVM would use. */
static LLVMValueRef x86_extreme(const emitter *self, const ir_node *node, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = self->builder;
    LLVMTypeRef bits = with_lanes(integer_type(self, node->type == IR_F32 ? 32 : 64), node->lanes);
    if (node->op == IR_MAX) {
        a = llvm.BuildFNeg(builder, a, "");
        b = llvm.BuildFNeg(builder, b, "");
    }
    LLVMValueRef both =
        llvm.BuildOr(builder, llvm.BuildBitCast(builder, choose(self, is_less(self, a, b), a, b), bits, ""),
                     llvm.BuildBitCast(builder, choose(self, is_less(self, b, a), b, a), bits, ""), "");
    LLVMValueRef least = llvm.BuildBitCast(builder, both, llvm.TypeOf(a), "");
    return node->op == IR_MAX ? llvm.BuildFNeg(builder, least, "") : least;
}

static LLVMValueRef emit_float(const emitter *self, const ir_node *node, LLVMValueRef *operands) {
    static const char *const intrinsics[IR_OP_COUNT] = {
        [IR_MIN] = "llvm.minimum", [IR_MAX] = "llvm.maximum",     [IR_ABS] = "llvm.fabs",
        [IR_FLOOR] = "llvm.floor", [IR_CEIL] = "llvm.ceil",       [IR_TRUNC] = "llvm.trunc",
        [IR_SQRT] = "llvm.sqrt",   [IR_MULTIPLY_ADD] = "llvm.fma"};
    static const LLVMOpcode opcodes[IR_OP_COUNT] = {
        [IR_ADD] = LLVMFAdd, [IR_SUBTRACT] = LLVMFSub, [IR_MULTIPLY] = LLVMFMul, [IR_DIVIDE] = LLVMFDiv};
    if (opcodes[node->op]) {
        return llvm.BuildBinOp(self->builder, opcodes[node->op], operands[0], operands[1], "");
    }
    if ((node->op == IR_MIN || node->op == IR_MAX) && has_avx(self) && !llvm.IsConstant(operands[0]) &&
        !llvm.IsConstant(operands[1])) {
        return x86_extreme(self, node, operands[0], operands[1]);
    }
    if (intrinsics[node->op]) {
        return call_intrinsic(self, intrinsics[node->op], (LLVMTypeRef[]){llvm.TypeOf(operands[0])}, 1,
                              operands, node->operand_count);
    }
    switch (node->op) {
    case IR_REMAINDER:
        return emit_remainder(self, node, operands[0], operands[1]);
    case IR_NEGATE:
        return llvm.BuildFNeg(self->builder, operands[0], "");
    default:
        return unknown_operation(self, node);
    }
}

/* ---- Integers ---- */

static LLVMValueRef truncate(const emitter *self, LLVMValueRef number, int lanes) {
    return llvm.BuildFreeze(self->builder,
                            llvm.BuildFPToSI(self->builder, number, type_of(self, IR_I32, lanes), ""), "");
}

/* Multiplying by 2^64 / divisor leaves the fraction of the quotient, and multiplying that by the divisor
 * gives the remainder, exactly for any 32 bits (Lemire, Kaser and Kurz, 2019). */
LLVMValueRef first_remainder(const emitter *self, LLVMValueRef first, int lanes, int64_t divisor) {
    LLVMBuilderRef builder = self->builder;
    LLVMTypeRef wide = integer_type(self, 64);
    LLVMTypeRef widest = integer_type(self, 128);
    LLVMValueRef lift = constant(self, IR_I32, 1, (double)round_up(lanes, divisor));
    LLVMValueRef lifted = llvm.BuildZExt(builder, llvm.BuildAdd(builder, first, lift, ""), wide, "");
    LLVMValueRef fraction =
        llvm.BuildMul(builder, lifted, llvm.ConstInt(wide, UINT64_MAX / (uint64_t)divisor + 1, false), "");
    LLVMValueRef product = llvm.BuildMul(builder, llvm.BuildZExt(builder, fraction, widest, ""),
                                         llvm.ConstInt(widest, (uint64_t)divisor, false), "");
    return llvm.BuildTrunc(builder, llvm.BuildLShr(builder, product, llvm.ConstInt(widest, 64, false), ""),
                           integer_type(self, 32), "");
}

/* One scalar division serves every lane. */
static LLVMValueRef consecutive_remainders(const emitter *self, const ir_node *node, LLVMValueRef first,
                                           LLVMValueRef divisors) {
    LLVMBuilderRef builder = self->builder;
    LLVMValueRef rest = first_remainder(self, first, node->lanes, (int64_t)node->operands[1]->number);
    LLVMValueRef offsets = llvm.BuildURem(builder, lane_numbers(self, node->lanes), divisors, "");
    LLVMValueRef sums = llvm.BuildAdd(builder, splat(self, rest, node->lanes), offsets, "");
    return intrinsic(self, "llvm.umin", sums, llvm.BuildSub(builder, sums, divisors, ""));
}

static LLVMValueRef emit_division(const emitter *self, const ir_node *node, LLVMValueRef a, LLVMValueRef b) {
    LLVMBuilderRef builder = self->builder;
    const ir_node *first = ir_first_of_consecutive(node->operands[0]);
    if (node->op == IR_REMAINDER && node->nonnegative && node->operands[1]->op == IR_CONSTANT &&
        node->operands[1]->number >= 1 && first) {
        return consecutive_remainders(self, node, value_of(self, first), b);
    }
    b = intrinsic(self, "llvm.smax", b, constant_like(self, node, 1));
    if (node->operands[1]->op == IR_CONSTANT || node->lanes == 1) {
        LLVMOpcode division = node->nonnegative ? LLVMUDiv : LLVMSDiv;
        LLVMOpcode remainder = node->nonnegative ? LLVMURem : LLVMSRem;
        return llvm.BuildBinOp(builder, node->op == IR_DIVIDE ? division : remainder, a, b, "");
    }
    /* No vector unit divides integers, and doubles do it exactly. */
    LLVMTypeRef wide = type_of(self, IR_F64, node->lanes);
    LLVMValueRef dividend = llvm.BuildSIToFP(builder, a, wide, "");
    LLVMValueRef quotient = truncate(
        self, llvm.BuildFDiv(builder, dividend, llvm.BuildSIToFP(builder, b, wide, ""), ""), node->lanes);
    return node->op == IR_DIVIDE ? quotient
                                 : llvm.BuildSub(builder, a, llvm.BuildMul(builder, quotient, b, ""), "");
}

static LLVMValueRef emit_integer(const emitter *self, const ir_node *node, LLVMValueRef a, LLVMValueRef b) {
    static const LLVMOpcode opcodes[IR_OP_COUNT] = {[IR_ADD] = LLVMAdd,
                                                    [IR_SUBTRACT] = LLVMSub,
                                                    [IR_MULTIPLY] = LLVMMul,
                                                    [IR_AND] = LLVMAnd,
                                                    [IR_OR] = LLVMOr,
                                                    [IR_XOR] = LLVMXor,
                                                    [IR_SHIFT_LEFT] = LLVMShl,
                                                    [IR_SHIFT_RIGHT] = LLVMAShr,
                                                    [IR_SHIFT_RIGHT_UNSIGNED] = LLVMLShr};
    switch (node->op) {
    case IR_DIVIDE:
    case IR_REMAINDER:
        return emit_division(self, node, a, b);
    case IR_MIN:
    case IR_MAX:
        return intrinsic(self, node->op == IR_MIN ? "llvm.smin" : "llvm.smax", a, b);
    case IR_NEGATE:
        return llvm.BuildNeg(self->builder, a, "");
    case IR_NOT:
        return llvm.BuildNot(self->builder, a, "");
    case IR_ABS:
    case IR_LEADING_ZEROS:
        return intrinsic(self, node->op == IR_ABS ? "llvm.abs" : "llvm.ctlz", a,
                         constant(self, IR_BOOL, 1, 0));
    default:
        break;
    }
    if (!opcodes[node->op]) {
        return unknown_operation(self, node);
    }
    LLVMValueRef result = llvm.BuildBinOp(self->builder, opcodes[node->op], a, b, "");
    /* This is what lets LLVM turn an index into a pointer that steps. */
    if (ir_is_ring_operation(node->op) && !node->wraps && node->lanes == 1 && llvm.IsAInstruction(result)) {
        llvm.SetNSW(result, true);
    }
    return result;
}

/* ---- Conversions and comparisons ---- */

static LLVMValueRef emit_conversion(const emitter *self, const ir_node *node, LLVMValueRef a) {
    ir_type from = node->operands[0]->type;
    LLVMTypeRef type = type_of(self, node->type, node->lanes);
    if (from == IR_BOOL) {
        return choose(self, a, constant_like(self, node, 1), constant_like(self, node, 0));
    }
    if (from == IR_I32) {
        return llvm.BuildSIToFP(self->builder, a, type, "");
    }
    return node->type == IR_I32 ? truncate(self, a, node->lanes)
                                : llvm.BuildFPCast(self->builder, a, type, "");
}

static LLVMValueRef truncate_or(const emitter *self, const ir_node *node, LLVMValueRef number, ir_type type,
                                double limit, int otherwise) {
    LLVMValueRef fits =
        is_less(self, intrinsic(self, "llvm.fabs", number, NULL), constant(self, type, node->lanes, limit));
    return choose(self, fits, truncate(self, number, node->lanes), constant_like(self, node, otherwise));
}

/* x86's own conversion gives a negative number for what does not fit. */
static LLVMValueRef emit_to_index(const emitter *self, const ir_node *node, LLVMValueRef a) {
    ir_type type = node->operands[0]->type;
    int lanes = type == IR_F32 ? 8 : 4;
    if (!has_avx(self) || node->lanes % lanes != 0) {
        return truncate_or(self, node, a, type, 0x1p31, -1);
    }
    LLVMValueRef parts[MAX_ELEMENTS];
    for (int part = 0; part < node->lanes / lanes; part++) {
        parts[part] = call_intrinsic(
            self, type == IR_F32 ? "llvm.x86.avx.cvtt.ps2dq.256" : "llvm.x86.avx.cvtt.pd2dq.256", NULL, 0,
            (LLVMValueRef[]){part_of(self, a, part, lanes)}, 1);
    }
    return concatenate(self, parts, node->lanes / lanes);
}

/* Takes off the nearest multiple of 2^32, which is exact, and leaves -2^31 to 2^31 or NaN. */
static LLVMValueRef emit_to_int32(const emitter *self, const ir_node *node, LLVMValueRef a) {
    LLVMBuilderRef builder = self->builder;
    ir_type type = node->operands[0]->type;
    a = type == IR_WHOLE ? a : intrinsic(self, "llvm.trunc", a, NULL);
    LLVMValueRef turns = llvm.BuildFMul(builder, a, constant(self, type, node->lanes, 0x1p-32), "");
    turns = intrinsic(self, "llvm.rint", turns, NULL);
    LLVMValueRef rest = llvm.BuildFSub(
        builder, a, llvm.BuildFMul(builder, turns, constant(self, type, node->lanes, 0x1p32), ""), "");
    LLVMValueRef is_number = llvm.BuildFCmp(builder, LLVMRealORD, rest, rest, "");
    return choose(self, is_number, truncate_or(self, node, rest, type, 0x1p31, INT32_MIN),
                  constant_like(self, node, 0));
}

static LLVMValueRef emit_comparison(const emitter *self, const ir_node *node, LLVMValueRef a,
                                    LLVMValueRef b) {
    static const LLVMIntPredicate of_integers[IR_OP_COUNT] = {[IR_LESS] = LLVMIntSLT,
                                                              [IR_LESS_EQUAL] = LLVMIntSLE,
                                                              [IR_EQUAL] = LLVMIntEQ,
                                                              [IR_NOT_EQUAL] = LLVMIntNE,
                                                              [IR_BELOW] = LLVMIntULT};
    static const LLVMRealPredicate of_floats[IR_OP_COUNT] = {[IR_LESS] = LLVMRealOLT,
                                                             [IR_LESS_EQUAL] = LLVMRealOLE,
                                                             [IR_EQUAL] = LLVMRealOEQ,
                                                             [IR_NOT_EQUAL] = LLVMRealUNE};
    if (!of_integers[node->op]) {
        return unknown_operation(self, node);
    }
    return ir_is_float(node->operands[0]->type)
               ? llvm.BuildFCmp(self->builder, of_floats[node->op], a, b, "")
               : llvm.BuildICmp(self->builder, of_integers[node->op], a, b, "");
}

/* A double's low word comes first in memory. */
static LLVMValueRef emit_word(const emitter *self, const ir_node *node, LLVMValueRef number) {
    int order[MAX_ELEMENTS];
    for (int lane = 0; lane < node->lanes; lane++) {
        order[lane] = 2 * lane + (node->op == IR_HIGH_WORD);
    }
    LLVMValueRef words = llvm.BuildBitCast(self->builder, number, type_of(self, IR_I32, 2 * node->lanes), "");
    return llvm.BuildBitCast(self->builder, shuffle(self, words, NULL, order, node->lanes),
                             type_of(self, IR_I32, node->lanes), "");
}

static LLVMValueRef emit_from_words(const emitter *self, const ir_node *node, LLVMValueRef high,
                                    LLVMValueRef low) {
    LLVMTypeRef vector = llvm.VectorType(integer_type(self, 32), (unsigned)node->lanes);
    LLVMValueRef words[] = {llvm.BuildBitCast(self->builder, low, vector, ""),
                            llvm.BuildBitCast(self->builder, high, vector, "")};
    return llvm.BuildBitCast(self->builder, interleave(self, words, 2), type_of(self, IR_F64, node->lanes),
                             "");
}

LLVMValueRef emit_lanewise(const emitter *self, const ir_node *node) {
    LLVMValueRef operands[MAX_LANEWISE_OPERANDS] = {0};
    for (int i = 0; i < node->operand_count; i++) {
        operands[i] = value_of(self, node->operands[i]);
    }
    switch (node->op) {
    case IR_SELECT:
        return choose(self, operands[0], operands[1], operands[2]);
    case IR_CONVERT:
        return emit_conversion(self, node, operands[0]);
    case IR_UNSIGNED:
        return llvm.BuildUIToFP(self->builder, operands[0], type_of(self, node->type, node->lanes), "");
    case IR_TO_BITS:
    case IR_FROM_BITS:
        return llvm.BuildBitCast(self->builder, operands[0], type_of(self, node->type, node->lanes), "");
    case IR_HIGH_WORD:
    case IR_LOW_WORD:
        return emit_word(self, node, operands[0]);
    case IR_FROM_WORDS:
        return emit_from_words(self, node, operands[0], operands[1]);
    case IR_TO_INT32:
        return emit_to_int32(self, node, operands[0]);
    case IR_TO_INDEX:
        return emit_to_index(self, node, operands[0]);
    default:
        break;
    }
    if (ir_is_comparison(node)) {
        return emit_comparison(self, node, operands[0], operands[1]);
    }
    return ir_is_float(node->type) ? emit_float(self, node, operands)
                                   : emit_integer(self, node, operands[0], operands[1]);
}
