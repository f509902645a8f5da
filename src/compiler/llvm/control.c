/* Control flow, faults, and the loops that take a program over its tiles. */
#include "compiler/llvm/emitter.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static void emit_region(emitter *self, const ir_region *region);

static LLVMValueRef frame_integer(const emitter *self, size_t offset) {
    return load_fixed(self, integer_type(self, 32), self->frame, offset);
}

static void add_incoming(const emitter *self, LLVMValueRef phi, LLVMValueRef value) {
    llvm.AddIncoming(phi, &value, (LLVMBasicBlockRef[]){llvm.GetInsertBlock(self->builder)}, 1);
}

static void stop_if_cancelled(const emitter *self) {
    LLVMValueRef flag = llvm.BuildLoad2(self->builder, integer_type(self, 8), self->cancelled, "cancelled");
    llvm.SetOrdering(flag, LLVMAtomicOrderingMonotonic);
    llvm.SetAlignment(flag, 1);
    branch_rarely(self, llvm.BuildIsNotNull(self->builder, flag, ""), self->stop);
}

static void record_fault(const emitter *self, fault_kind kind, const ir_node *node, LLVMValueRef x,
                         LLVMValueRef y) {
    LLVMValueRef fault = frame_pointer(self, offsetof(native_frame, fault));
    LLVMValueRef fields[] = {constant(self, IR_I32, 1, kind), constant(self, IR_I32, 1, node->position), x, y,
                             self->cell[2]};
    _Static_assert(sizeof(kernel_fault) == COUNT_OF(fields) * sizeof(int32_t), "every field is written");
    for (size_t i = 0; i < COUNT_OF(fields); i++) {
        llvm.BuildStore(self->builder, fields[i], byte_address(self, fault, i * sizeof(int32_t)));
    }
    llvm.BuildBr(self->builder, self->stop);
}

static void emit_check(const emitter *self, const ir_node *node) {
    LLVMBuilderRef builder = self->builder;
    LLVMValueRef failed = lane_bits(self, value_of(self, node->operands[0]), node->lanes);
    LLVMBasicBlockRef fault = new_block(self, "outside");
    branch_rarely(self, llvm.BuildIsNotNull(builder, failed, ""), fault);
    LLVMBasicBlockRef passed = llvm.GetInsertBlock(builder);
    llvm.PositionBuilderAtEnd(builder, fault);
    LLVMTypeRef integer = integer_type(self, 32);
    LLVMValueRef arguments[] = {llvm.BuildZExt(builder, failed, integer, ""), constant(self, IR_BOOL, 1, 0)};
    LLVMValueRef lane = call_intrinsic(self, "llvm.cttz", &integer, 1, arguments, 2);
    record_fault(self, (fault_kind)node->index, node,
                 llvm.BuildAdd(builder, value_of(self, node->operands[1]), lane, ""),
                 value_of(self, node->operands[2]));
    llvm.PositionBuilderAtEnd(builder, passed);
}

/* A loop's own value is its count of trips. */
static void guard_repeat(const emitter *self, const ir_node *loop) {
    LLVMBuilderRef builder = self->builder;
    if (ir_watches_for_cancel(loop) && !self->program->function) {
        stop_if_cancelled(self);
    }
    if (!loop->limit) {
        return;
    }
    LLVMValueRef count = self->values[loop->id];
    LLVMBasicBlockRef fault = new_block(self, "endless");
    LLVMValueRef limit = llvm.ConstInt(llvm.TypeOf(count), (unsigned long long)loop->limit, false);
    branch_rarely(self, llvm.BuildICmp(builder, LLVMIntEQ, count, limit, ""), fault);
    add_incoming(self, count,
                 llvm.BuildNUWAdd(builder, count, llvm.ConstInt(llvm.TypeOf(count), 1, false), ""));
    LLVMBasicBlockRef passed = llvm.GetInsertBlock(builder);
    llvm.PositionBuilderAtEnd(builder, fault);
    record_fault(self, FAULT_ENDLESS, loop, self->cell[0], self->cell[1]);
    llvm.PositionBuilderAtEnd(builder, passed);
}

static void jump(const emitter *self, const ir_node *target, ir_node *const *values) {
    for (int i = 0; i < target->phi_count; i++) {
        add_incoming(self, self->values[target->phis[i]->id], kept_value(self, values[i]));
    }
    llvm.BuildBr(self->builder, self->targets[target->id]);
}

/* For the jump just made. A tile's counted loop is bound by how many instructions the core can issue. */
static void ask_to_unroll(const emitter *self, const ir_node *loop) {
    /* Four trips hide the loop's own instructions, and more gain nothing. */
    enum { UNROLLED_TRIPS = 4, MOST_NODES = 400 };
    if (loop->op != IR_LOOP || self->program->rows == 1 || loop->limit || ir_watches_for_cancel(loop) ||
        ir_has_loop(&loop->regions[0]) || self->program->node_count > MOST_NODES) {
        return;
    }
    static const char option[] = "llvm.loop.unroll.count";
    LLVMMetadataRef count[] = {llvm.MDStringInContext2(self->context, option, strlen(option)),
                               llvm.ValueAsMetadata(constant(self, IR_I32, 1, UNROLLED_TRIPS))};
    /* A loop's metadata starts with itself. */
    LLVMMetadataRef parts[] = {llvm.TemporaryMDNode(self->context, NULL, 0),
                               llvm.MDNodeInContext2(self->context, count, 2)};
    LLVMMetadataRef whole = llvm.MDNodeInContext2(self->context, parts, 2);
    llvm.MetadataReplaceAllUsesWith(parts[0], whole);
    llvm.SetMetadata(llvm.GetBasicBlockTerminator(llvm.GetInsertBlock(self->builder)),
                     llvm.GetMDKindIDInContext(self->context, "llvm.loop", strlen("llvm.loop")),
                     llvm.MetadataAsValue(self->context, whole));
}

static void create_target(emitter *self, const ir_node *construct) {
    LLVMBasicBlockRef here = llvm.GetInsertBlock(self->builder);
    self->targets[construct->id] = new_block(self, construct->op == IR_LOOP ? "loop" : "join");
    llvm.PositionBuilderAtEnd(self->builder, self->targets[construct->id]);
    for (int i = 0; i < construct->phi_count; i++) {
        const ir_node *phi = construct->phis[i];
        self->values[phi->id] = llvm.BuildPhi(self->builder, kept_type(self, phi), "");
    }
    if (construct->limit) {
        self->values[construct->id] = llvm.BuildPhi(self->builder, integer_type(self, 64), "trips");
    }
    llvm.PositionBuilderAtEnd(self->builder, here);
}

static void emit_inner_region(emitter *self, const ir_region *region, LLVMBasicBlockRef start) {
    llvm.PositionBuilderAtEnd(self->builder, start);
    emit_region(self, region);
    if (!llvm.GetBasicBlockTerminator(llvm.GetInsertBlock(self->builder))) {
        llvm.BuildUnreachable(self->builder);
    }
}

static void emit_construct(emitter *self, const ir_node *node) {
    LLVMBuilderRef builder = self->builder;
    create_target(self, node);
    LLVMBasicBlockRef after = self->targets[node->id];
    if (node->op == IR_IF) {
        LLVMBasicBlockRef arms[2] = {new_block(self, "then"), new_block(self, "else")};
        llvm.BuildCondBr(builder, value_of(self, node->operands[0]), arms[0], arms[1]);
        emit_inner_region(self, &node->regions[0], arms[0]);
        emit_inner_region(self, &node->regions[1], arms[1]);
    } else if (node->op == IR_BLOCK) {
        emit_inner_region(self, &node->regions[0], llvm.GetInsertBlock(builder));
    } else {
        if (node->limit) {
            add_incoming(self, self->values[node->id], llvm.ConstNull(integer_type(self, 64)));
        }
        jump(self, node, node->operands);
        emit_inner_region(self, &node->regions[0], self->targets[node->id]);
        after = new_block(self, "never");
    }
    llvm.PositionBuilderAtEnd(builder, after);
}

static LLVMValueRef emit_weave(const emitter *self, const ir_node *node) {
    LLVMValueRef parts[MAX_ELEMENTS];
    for (int i = 0; i < node->operand_count; i++) {
        parts[i] = value_of(self, node->operands[i]);
    }
    return interleave(self, parts, node->operand_count);
}

static void add_flag(const emitter *self, LLVMValueRef function, const char *name) {
    llvm.AddAttributeAtIndex(
        function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
        llvm.CreateEnumAttribute(self->context, llvm.GetEnumAttributeKindForName(name, strlen(name)), 0));
}

/* A `memory` of 0 is none, which with the other flags lets LLVM hoist a call. */
static LLVMValueRef library_function(const emitter *self, const ir_program *callee) {
    const ir_function *about = callee->function;
    char name[64];
    snprintf(name, sizeof name, "%s.%s.%d", about->name, ir_type_name(about->result), callee->lanes);
    LLVMValueRef function = llvm.GetNamedFunction(self->module, name);
    if (function) {
        return function;
    }
    LLVMTypeRef parameters[MAX_PARAMETERS];
    for (int i = 0; i < about->parameter_count; i++) {
        parameters[i] = type_of(self, about->parameters[i], callee->lanes);
    }
    function = llvm.AddFunction(self->module, name,
                                llvm.FunctionType(type_of(self, about->result, callee->lanes), parameters,
                                                  (unsigned)about->parameter_count, false));
    llvm.SetLinkage(function, LLVMInternalLinkage);
    const char *const flags[] = {"memory", "nounwind", "willreturn",
                                 about->is_rare ? "cold" : "speculatable"};
    for (size_t i = 0; i < COUNT_OF(flags); i++) {
        add_flag(self, function, flags[i]);
    }
    return function;
}

static LLVMValueRef emit_call(const emitter *self, const ir_node *node) {
    LLVMValueRef arguments[MAX_PARAMETERS];
    for (int i = 0; i < node->operand_count; i++) {
        arguments[i] = value_of(self, node->operands[i]);
    }
    LLVMValueRef function = library_function(self, node->callee);
    return llvm.BuildCall2(self->builder, llvm.GlobalGetValueType(function), function, arguments,
                           (unsigned)node->operand_count, "");
}

static LLVMValueRef emit_operation(const emitter *self, const ir_node *node) {
    switch (node->op) {
    case IR_SPLAT:
        return splat(self, value_of(self, node->operands[0]), node->lanes);
    case IR_ANY:
        return any_lane(self, value_of(self, node->operands[0]), node->operands[0]->lanes);
    case IR_WEAVE:
        return emit_weave(self, node);
    case IR_COLUMN:
        return part_of(self, value_of(self, node->operands[0]), node->index, node->lanes);
    case IR_CALL:
        return emit_call(self, node);
    case IR_RETURN:
        return llvm.BuildRet(self->builder, value_of(self, node->operands[0]));
    default:
        return ir_is_lanewise(node) ? emit_lanewise(self, node) : emit_memory(self, node);
    }
}

static LLVMValueRef emit_wide_mask(const emitter *self, const ir_node *node) {
    LLVMBuilderRef builder = self->builder;
    LLVMValueRef first = kept_value(self, node->operands[0]);
    switch (node->op) {
    case IR_AND:
    case IR_OR:
        return llvm.BuildBinOp(builder, node->op == IR_AND ? LLVMAnd : LLVMOr, first,
                               kept_value(self, node->operands[1]), "");
    case IR_NOT:
        return llvm.BuildNot(builder, first, "");
    case IR_SPLAT:
        return splat(self, llvm.BuildSExt(builder, first, integer_type(self, 32), ""), node->lanes);
    default:
        return llvm.BuildSExt(builder, emit_operation(self, node), kept_type(self, node), "");
    }
}

static void emit_region(emitter *self, const ir_region *region) {
    FOR_EACH_NODE(node, region) {
        if (node->op == IR_CHECK) {
            emit_check(self, node);
        } else if (node->op == IR_JUMP) {
            if (node->target->op == IR_LOOP) {
                guard_repeat(self, node->target);
            }
            jump(self, node->target, node->operands);
            ask_to_unroll(self, node->target);
        } else if (ir_region_count(node) > 0) {
            emit_construct(self, node);
        } else {
            self->values[node->id] =
                is_wide_mask(self, node) ? emit_wide_mask(self, node) : emit_operation(self, node);
        }
    }
}

static void load_arguments(emitter *self) {
    LLVMValueRef numbers = frame_pointer(self, offsetof(native_frame, numbers));
    for (int id = 0; id < self->program->node_count; id++) {
        const ir_node *node = self->program->nodes[id];
        if (node->op == IR_SEED) {
            self->values[id] =
                frame_integer(self, offsetof(native_frame, seed) + (size_t)node->index * sizeof(uint32_t));
        } else if (node->op == IR_NUMBER) {
            LLVMValueRef number =
                load_fixed(self, type_of(self, IR_F64, 1), numbers, (size_t)node->index * sizeof(double));
            self->values[id] =
                node->type == IR_BOOL
                    ? llvm.BuildFCmp(self->builder, LLVMRealUNE, number, constant(self, IR_F64, 1, 0), "")
                    : llvm.BuildFPCast(self->builder, number, type_of(self, node->type, 1), "");
        }
    }
}

/* Opens a loop, and gives its counter. */
static LLVMValueRef begin_counting(const emitter *self, LLVMValueRef start, const char *name) {
    LLVMBasicBlockRef before = llvm.GetInsertBlock(self->builder);
    LLVMBasicBlockRef top = new_block(self, "");
    llvm.BuildBr(self->builder, top);
    llvm.PositionBuilderAtEnd(self->builder, top);
    LLVMValueRef counter = llvm.BuildPhi(self->builder, integer_type(self, 32), name);
    llvm.AddIncoming(counter, &start, &before, 1);
    return counter;
}

/* Closes it: it repeats, with its counter at `next`, if `a` is less than `b`. */
static void repeat_if_less(const emitter *self, LLVMValueRef counter, LLVMValueRef next, LLVMValueRef a,
                           LLVMValueRef b) {
    LLVMBasicBlockRef done = new_block(self, "");
    add_incoming(self, counter, next);
    llvm.BuildCondBr(self->builder, llvm.BuildICmp(self->builder, LLVMIntSLT, a, b, ""),
                     llvm.GetInstructionParent(counter), done);
    llvm.PositionBuilderAtEnd(self->builder, done);
}

static LLVMValueRef plus(const emitter *self, LLVMValueRef a, int b) {
    return llvm.BuildNSWAdd(self->builder, a, constant(self, IR_I32, 1, b), "");
}

static LLVMValueRef least(const emitter *self, LLVMValueRef a, LLVMValueRef b) {
    return call_intrinsic(self, "llvm.smin", (LLVMTypeRef[]){llvm.TypeOf(a)}, 1, (LLVMValueRef[]){a, b}, 2);
}

/* Tiles start at a multiple of their width, so that stores are aligned, except that the first starts and the
 * last ends where the range does. That makes up to three runs, in each of which x just steps. */
static void emit_row(emitter *self) {
    LLVMBuilderRef builder = self->builder;
    int width = self->program->lanes * self->program->vectors;
    LLVMValueRef last = plus(self, frame_integer(self, offsetof(native_frame, x_end)), -width);
    /* Following the address may cost one more tile in each row, which only a cheap tile repays. */
    LLVMValueRef phase = self->has_loops ? constant(self, IR_I32, 1, 0) : row_phase(self, width);
    LLVMValueRef run = begin_counting(self, frame_integer(self, offsetof(native_frame, x_start)), "run");
    LLVMValueRef excess = llvm.BuildAnd(builder, llvm.BuildAdd(builder, run, phase, ""),
                                        constant(self, IR_I32, 1, width - 1), "");
    LLVMValueRef run_end =
        plus(self, llvm.BuildSelect(builder, llvm.BuildIsNull(builder, excess, ""), last, run, ""), 1);
    LLVMValueRef x = self->cell[0] = begin_counting(self, run, "x");
    emit_region(self, &self->program->body);
    if (self->has_loops) {
        stop_if_cancelled(self);
    }
    LLVMValueRef next = plus(self, x, width);
    repeat_if_less(self, x, next, next, run_end);
    repeat_if_less(self, run, least(self, llvm.BuildSub(builder, next, excess, ""), last), x, last);
}

/* The last row of tiles ends where the range does. */
static void emit_rows(emitter *self) {
    int height = self->program->rows;
    LLVMValueRef last = plus(self, frame_integer(self, offsetof(native_frame, y_end)), -height);
    LLVMValueRef y = self->cell[1] =
        begin_counting(self, frame_integer(self, offsetof(native_frame, y_start)), "y");
    emit_row(self);
    repeat_if_less(self, y, least(self, plus(self, y, height), last), y, last);
}

static void add_attribute(const emitter *self, const char *name, const char *value) {
    llvm.AddAttributeAtIndex(self->function, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                             llvm.CreateStringAttribute(self->context, name, (unsigned)strlen(name), value,
                                                        (unsigned)strlen(value)));
}

/* LLVM would otherwise split AVX-512 vectors in two on Intel's processors. */
static void allow_wide_vectors(const emitter *self) {
    add_attribute(self, "prefer-vector-width", "512");
    add_attribute(self, "min-legal-vector-width", "512");
}

static void emit_library_body(emitter *self) {
    self->function = library_function(self, self->program);
    allow_wide_vectors(self);
    llvm.PositionBuilderAtEnd(self->builder, new_block(self, "entry"));
    emit_region(self, &self->program->body);
}

static void emit_body(emitter *self, const char *name) {
    LLVMTypeRef pointer = llvm.PointerTypeInContext(self->context, 0);
    self->function =
        llvm.AddFunction(self->module, name, llvm.FunctionType(integer_type(self, 32), &pointer, 1, false));
    self->frame = llvm.GetParam(self->function, 0);
    allow_wide_vectors(self);
    LLVMBasicBlockRef entry = new_block(self, "entry");
    self->stop = new_block(self, "stop");
    llvm.PositionBuilderAtEnd(self->builder, self->stop);
    llvm.BuildRet(self->builder, constant(self, IR_I32, 1, 1));
    llvm.PositionBuilderAtEnd(self->builder, entry);
    prepare_memory(self);
    load_arguments(self);
    self->cancelled = frame_pointer(self, offsetof(native_frame, cancelled));
    self->cell[2] = frame_integer(self, offsetof(native_frame, z));
    self->has_loops = ir_has_loop(&self->program->body);
    bool is_light = !self->has_loops && self->program->lanes > 1;
    self->prefetches = is_light && self->options->outgrows_core;
    self->streams = is_light && self->options->outgrows_cache;
    emit_rows(self);
    if (self->streams) {
        llvm.BuildFence(self->builder, LLVMAtomicOrderingSequentiallyConsistent, false, "");
    }
    llvm.BuildRet(self->builder, constant(self, IR_I32, 1, 0));
}

void emit_function(emitter *self, const ir_program *program, const char *name) {
    size_t count = (size_t)program->node_count;
    self->program = program;
    self->values = (LLVMValueRef *)calloc(count + (size_t)(program->local_count + program->table_count),
                                          sizeof(LLVMValueRef));
    self->targets = (LLVMBasicBlockRef *)calloc(count, sizeof(LLVMBasicBlockRef));
    if (self->values && self->targets) {
        self->locals = self->values + count;
        self->tables = self->locals + program->local_count;
        program->function ? emit_library_body(self) : emit_body(self, name);
    } else {
        snprintf(self->options->error, sizeof self->options->error, "out of memory");
    }
    free((void *)self->values);
    free((void *)self->targets);
}
