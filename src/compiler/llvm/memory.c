/* Loads and stores. A load under a scalar predicate does not branch: it reads from a block of zeros instead.
 */
#include "compiler/llvm/emitter.h"

#include <llvm-c/Target.h>
#include <stdlib.h>

enum {
    /* Up to these, whole vectors and shuffles are quicker than a gather or a scatter. */
    SHUFFLED_STRIDE = 4,
    SHUFFLED_COMPONENTS = 8,
    SMALLEST_STREAMED = 16,
    /* How far ahead a stream is fetched, since the processor's own prefetching stops at each page. */
    PREFETCH_BYTES = 2048,
    ZERO_BYTES = MAX_ELEMENTS * sizeof(double)
};

static LLVMTypeRef element_type(const emitter *self, ridge_dtype dtype) {
    static const int bits[] = {
        [RIDGE_BOOL] = 8,   [RIDGE_INT8] = 8,    [RIDGE_UINT8] = 8,  [RIDGE_INT16] = 16, [RIDGE_UINT16] = 16,
        [RIDGE_INT32] = 32, [RIDGE_UINT32] = 32, [RIDGE_INT64] = 64, [RIDGE_UINT64] = 64};
    return dtype == RIDGE_FLOAT32 || dtype == RIDGE_FLOAT64
               ? type_of(self, dtype == RIDGE_FLOAT32 ? IR_F32 : IR_F64, 1)
               : integer_type(self, bits[dtype]);
}

static LLVMValueRef wide_constant(const emitter *self, int64_t number) {
    return llvm.ConstInt(integer_type(self, 64), (unsigned long long)number, true);
}

static LLVMValueRef element_address(const emitter *self, LLVMTypeRef element, LLVMValueRef base,
                                    LLVMValueRef index) {
    return llvm.BuildGEP2(self->builder, element, base, &index, 1, "");
}

/* `base` plus index * pitch elements, for a scalar I32 index. */
static LLVMValueRef advance(const emitter *self, LLVMTypeRef element, LLVMValueRef base, LLVMValueRef index,
                            int64_t pitch) {
    LLVMValueRef wide = llvm.BuildSExt(self->builder, index, integer_type(self, 64), "");
    return element_address(self, element, base,
                           llvm.BuildMul(self->builder, wide, wide_constant(self, pitch), ""));
}

/* LLVM makes each constant once, so equal contents are the same value. */
static LLVMValueRef constant_memory(const emitter *self, LLVMValueRef contents) {
    LLVMValueRef global = llvm.GetFirstGlobal(self->module);
    while (global && llvm.GetInitializer(global) != contents) {
        global = llvm.GetNextGlobal(global);
    }
    if (!global) {
        global = llvm.AddGlobal(self->module, llvm.TypeOf(contents), "table");
        llvm.SetInitializer(global, contents);
        llvm.SetGlobalConstant(global, true);
        llvm.SetLinkage(global, LLVMPrivateLinkage);
        llvm.SetAlignment(global, CACHE_LINE);
    }
    return global;
}

static LLVMValueRef zeros(const emitter *self) {
    return constant_memory(self, llvm.ConstNull(llvm.ArrayType2(integer_type(self, 8), ZERO_BYTES)));
}

static LLVMValueRef or_zeros(const emitter *self, const ir_node *predicate, LLVMValueRef address) {
    return ir_is_constant(predicate, 1)
               ? address
               : llvm.BuildSelect(self->builder, value_of(self, predicate), address, zeros(self), "");
}

static LLVMValueRef mask_of(const emitter *self, const ir_node *node) {
    const ir_node *predicate = node->operands[0];
    return splat(self, value_of(self, predicate), predicate->lanes == 1 ? node->lanes : 1);
}

/* `name` is llvm.masked.load or llvm.masked.gather. */
static LLVMValueRef masked_read(const emitter *self, const char *name, LLVMTypeRef type, LLVMValueRef address,
                                LLVMValueRef mask) {
    return call_intrinsic(self, name, (LLVMTypeRef[]){type, llvm.TypeOf(address)}, 2,
                          (LLVMValueRef[]){address, constant(self, IR_I32, 1, 1), mask, llvm.ConstNull(type)},
                          4);
}

static void scatter(const emitter *self, LLVMValueRef vector, LLVMValueRef addresses, LLVMValueRef mask) {
    call_intrinsic(self, "llvm.masked.scatter", (LLVMTypeRef[]){llvm.TypeOf(vector), llvm.TypeOf(addresses)},
                   2, (LLVMValueRef[]){vector, addresses, constant(self, IR_I32, 1, 1), mask}, 4);
}

static LLVMValueRef lane_addresses(const emitter *self, LLVMTypeRef element, LLVMValueRef first, int lanes,
                                   int64_t stride) {
    LLVMValueRef wide = llvm.BuildSExt(self->builder, lane_numbers(self, lanes),
                                       with_lanes(integer_type(self, 64), lanes), "");
    return element_address(
        self, element, first,
        llvm.BuildMul(self->builder, wide, splat(self, wide_constant(self, stride), lanes), ""));
}

static LLVMValueRef gathered_offsets(const emitter *self, const ir_node *node, int lanes) {
    const ir_input *input = &self->program->signature->inputs[node->index];
    double count = 1;
    for (int axis = 0; axis < input->rank; axis++) {
        count *= (double)input->shape[axis];
    }
    LLVMTypeRef scalar = integer_type(self, count <= INT32_MAX ? 32 : 64);
    LLVMValueRef offsets = llvm.ConstNull(with_lanes(scalar, lanes));
    for (int axis = 0; axis < input->rank; axis++) {
        LLVMValueRef extent = splat(self, llvm.ConstInt(scalar, (uint64_t)input->shape[axis], false), lanes);
        LLVMValueRef index = llvm.BuildSExtOrBitCast(self->builder, value_of(self, node->operands[1 + axis]),
                                                     llvm.TypeOf(offsets), "");
        offsets = llvm.BuildAdd(self->builder, llvm.BuildMul(self->builder, offsets, extent, ""), index, "");
    }
    return offsets;
}

static LLVMValueRef gather_input(const emitter *self, const ir_node *node, LLVMTypeRef element) {
    LLVMValueRef offsets = gathered_offsets(self, node, node->lanes);
    return masked_read(self, "llvm.masked.gather", with_lanes(element, node->lanes),
                       element_address(self, element, self->arrays[node->index], offsets),
                       mask_of(self, node));
}

/* Reads the `span` elements at `start` as whole vectors, and picks those at first + lane * stride. */
static LLVMValueRef pick_from_span(const emitter *self, const ir_node *node, LLVMTypeRef element,
                                   LLVMValueRef start, int span, int first, int stride) {
    int lanes = node->lanes;
    int count = (int)divide_up(span, lanes);
    LLVMValueRef parts[SHUFFLED_STRIDE];
    start = or_zeros(self, node->operands[0], start);
    for (int i = 0; i < count; i++) {
        LLVMValueRef offset = wide_constant(self, min_i64((int64_t)i * lanes, span - lanes));
        parts[i] =
            load_fixed(self, with_lanes(element, lanes), element_address(self, element, start, offset), 0);
    }
    int order[MAX_ELEMENTS];
    for (int lane = 0; lane < lanes; lane++) {
        int position = first + lane * stride;
        order[lane] = position < (count - 1) * lanes ? position : position + count * lanes - span;
    }
    return shuffle(self, concatenate(self, parts, count), NULL, order, lanes);
}

static int64_t bytes_of(const emitter *self, LLVMTypeRef type) {
    return (int64_t)llvm.StoreSizeOfType(llvm.GetModuleDataLayout(self->module), type);
}

/* For a vector at `address` that later tiles will follow. */
static void prefetch_ahead(const emitter *self, LLVMValueRef address, int64_t bytes, bool will_write) {
    enum { INTO_EVERY_CACHE = 3, AS_DATA = 1 };
    for (int64_t done = 0; self->prefetches && done < bytes; done += CACHE_LINE) {
        LLVMValueRef arguments[] = {byte_address(self, address, (size_t)(PREFETCH_BYTES + done)),
                                    constant(self, IR_I32, 1, will_write),
                                    constant(self, IR_I32, 1, INTO_EVERY_CACHE),
                                    constant(self, IR_I32, 1, AS_DATA)};
        call_intrinsic(self, "llvm.prefetch", (LLVMTypeRef[]){llvm.TypeOf(address)}, 1, arguments,
                       COUNT_OF(arguments));
    }
}

typedef struct {
    LLVMValueRef address, row; /* Of the first lane. */
    int64_t stride;
} strided_place;

static strided_place find_strided(const emitter *self, const ir_node *node, LLVMTypeRef element) {
    const ir_input *input = &self->program->signature->inputs[node->index];
    int last = input->rank - 1;
    LLVMValueRef address = self->arrays[node->index];
    LLVMValueRef row = address;
    int64_t stride = 0;
    for (int axis = 0; axis <= last; axis++) {
        int64_t pitch = 1;
        for (int inner = axis + 1; inner <= last; inner++) {
            pitch *= input->shape[inner];
        }
        row = address;
        const ir_node *index = node->operands[1 + axis];
        int64_t added = (int64_t)ir_constant_added(index);
        address = advance(self, element, address, value_of(self, added ? index->operands[0] : index), pitch);
        /* With the constant apart, neighbours share the rest. LLVM takes quadratic time to find that out. */
        address = element_address(self, element, address,
                                  wide_constant(self, (int64_t)((uint64_t)added * (uint64_t)pitch)));
        stride += node->steps[axis] * pitch;
    }
    return (strided_place){address, row, stride};
}

static LLVMValueRef load_strided(const emitter *self, const ir_node *node, LLVMTypeRef element) {
    const ir_input *input = &self->program->signature->inputs[node->index];
    int last = input->rank - 1;
    strided_place place = find_strided(self, node, element);
    LLVMValueRef address = place.address;
    int64_t stride = place.stride;
    int lanes = node->lanes;
    LLVMTypeRef type = with_lanes(element, lanes);
    bool is_masked = node->operands[0]->lanes > 1 && !ir_is_constant(node->operands[0], 1);
    if (stride > 0 && stride <= SHUFFLED_STRIDE && node == self->last_loads[node->index]) {
        prefetch_ahead(self, address, bytes_of(self, type) * stride, false);
    }
    if (lanes == 1 || stride == 1) {
        return is_masked ? masked_read(self, "llvm.masked.load", type, address, mask_of(self, node))
                         : load_fixed(self, type, or_zeros(self, node->operands[0], address), 0);
    }
    if (is_masked || stride == 0 || llabs(stride) > SHUFFLED_STRIDE) {
        return masked_read(self, "llvm.masked.gather", type,
                           lane_addresses(self, element, address, lanes, stride), mask_of(self, node));
    }
    /* The channels of a pixel are picked from the same loads, which LLVM then shares. */
    const ir_node *channel = node->operands[1 + last];
    if (stride == input->shape[last] && channel->op == IR_CONSTANT && node->steps[last] == 0 &&
        channel->number >= 0 && channel->number < (double)stride) {
        return pick_from_span(self, node, element, place.row, lanes * (int)stride, (int)channel->number,
                              (int)stride);
    }
    int reach = (lanes - 1) * (int)llabs(stride);
    int first = stride < 0 ? reach : 0;
    return pick_from_span(self, node, element,
                          element_address(self, element, address, wide_constant(self, -first)), reach + 1,
                          first, (int)stride);
}

/* Where each lane of a load reads, or the zeros if it must not. */
static void find_lanes(const emitter *self, const ir_node *node, int lanes, LLVMValueRef *addresses) {
    LLVMTypeRef element = element_type(self, self->program->signature->inputs[node->index].dtype);
    const ir_node *predicate = node->operands[0];
    LLVMValueRef offsets = node->operands[1]->lanes > 1 ? gathered_offsets(self, node, lanes) : NULL;
    strided_place place =
        offsets ? (strided_place){self->arrays[node->index]} : find_strided(self, node, element);
    for (int lane = 0; lane < lanes; lane++) {
        addresses[lane] = element_address(self, element, place.address,
                                          offsets ? part_of(self, offsets, lane, 1)
                                                  : wide_constant(self, lane * place.stride));
        if (!ir_is_constant(predicate, 1)) {
            LLVMValueRef holds = value_of(self, predicate);
            holds = predicate->lanes > 1 ? part_of(self, holds, lane, 1) : holds;
            addresses[lane] = llvm.BuildSelect(self->builder, holds, addresses[lane], zeros(self), "");
        }
    }
}

/* In each group of `run` elements, takes blocks of `block` in turn from the first or second halves of both.
 */
static LLVMValueRef unpack(const emitter *self, LLVMValueRef a, LLVMValueRef b, int run, int block,
                           int half) {
    int lanes = (int)llvm.GetVectorSize(llvm.TypeOf(a));
    int order[MAX_ELEMENTS];
    for (int i = 0; i < lanes; i++) {
        int place = i % run / block;
        order[i] = place % 2 * lanes + i - i % run + half * run / 2 + place / 2 * block + i % block;
    }
    return shuffle(self, a, b, order, lanes);
}

/* Shuffles across 16 bytes are slow, so the loads do that part: vector n has the runs of lanes n, n + 4 and
 * so on. */
static LLVMValueRef load_runs(const emitter *self, const ir_node *node) {
    int run = ir_run_length(node->type);
    int lanes = node->lanes / run;
    LLVMValueRef addresses[MAX_ELEMENTS] = {0};
    LLVMValueRef rows[RUN_BYTES / 4] = {0};
    find_lanes(self, node, lanes, addresses);
    for (int row = 0; row < run; row++) {
        LLVMValueRef parts[MAX_ELEMENTS];
        for (int part = 0; part < lanes / run; part++) {
            parts[part] = load_fixed(self, type_of(self, node->type, run), addresses[part * run + row], 0);
        }
        rows[row] = concatenate(self, parts, lanes / run);
    }
    LLVMValueRef columns[RUN_BYTES / 4];
    for (int column = 0; column < run; column++) {
        LLVMValueRef first = unpack(self, rows[0], rows[1], run, 1, column / (run / 2));
        columns[column] = run == 2 ? first
                                   : unpack(self, first, unpack(self, rows[2], rows[3], run, 1, column / 2),
                                            run, 2, column % 2);
    }
    return concatenate(self, columns, run);
}

static LLVMValueRef load_input(const emitter *self, const ir_node *node) {
    ridge_dtype dtype = self->program->signature->inputs[node->index].dtype;
    LLVMTypeRef element = element_type(self, dtype);
    LLVMValueRef loaded =
        node->operands[1]->lanes > 1 ? gather_input(self, node, element) : load_strided(self, node, element);
    LLVMTypeRef type = type_of(self, node->type, node->lanes);
    bool is_signed =
        dtype == RIDGE_INT8 || dtype == RIDGE_INT16 || dtype == RIDGE_INT32 || dtype == RIDGE_INT64;
    if (node->type == IR_WHOLE) {
        return llvm.BuildCast(self->builder, is_signed ? LLVMSIToFP : LLVMUIToFP, loaded, type, "");
    }
    return node->type == IR_I32 ? llvm.BuildIntCast2(self->builder, loaded, type, is_signed, "") : loaded;
}

static LLVMValueRef clamp_index(const emitter *self, LLVMValueRef index, int lanes, int length) {
    return call_intrinsic(self, "llvm.umin", (LLVMTypeRef[]){llvm.TypeOf(index)}, 1,
                          (LLVMValueRef[]){index, constant(self, IR_I32, lanes, length - 1)}, 2);
}

/* An element of a local array is a vector, with a lane for each cell. */
static LLVMValueRef access_local(const emitter *self, const ir_node *node) {
    LLVMBuilderRef builder = self->builder;
    const ir_array *array = &self->program->locals[node->index];
    LLVMTypeRef type = type_of(self, array->type, node->lanes);
    LLVMValueRef index = value_of(self, node->operands[1]);
    LLVMValueRef mask = mask_of(self, node);
    LLVMValueRef stored = node->op == IR_LOCAL_STORE ? value_of(self, node->operands[2]) : NULL;
    if (node->operands[1]->lanes > 1) {
        index = llvm.BuildMul(builder, index, constant(self, IR_I32, node->lanes, node->lanes), "");
        index = llvm.BuildAdd(builder, index, lane_numbers(self, node->lanes), "");
        LLVMValueRef addresses =
            element_address(self, type_of(self, array->type, 1), self->locals[node->index], index);
        if (stored) {
            scatter(self, stored, addresses, mask);
        }
        return stored ? NULL : masked_read(self, "llvm.masked.gather", type, addresses, mask);
    }
    if (!ir_is_constant(node->operands[0], 1)) {
        index = clamp_index(self, index, 1, array->length);
    }
    LLVMValueRef address = element_address(self, type, self->locals[node->index], index);
    LLVMValueRef old = llvm.BuildLoad2(builder, type, address, "");
    return stored ? llvm.BuildStore(builder, llvm.BuildSelect(builder, mask, stored, old, ""), address)
                  : llvm.BuildSelect(builder, mask, old, llvm.ConstNull(type), "");
}

static LLVMValueRef access_strip(const emitter *self, const ir_node *node) {
    LLVMTypeRef type = type_of(self, self->program->strips[node->index].type, node->lanes);
    LLVMValueRef address =
        advance(self, type, self->strips[node->index], value_of(self, node->operands[0]), 1);
    if (node->op == IR_STRIP_LOAD) {
        return load_fixed(self, type, address, 0);
    }
    llvm.SetAlignment(llvm.BuildStore(self->builder, value_of(self, node->operands[1]), address), 1);
    return NULL;
}

/* A cycle goes on past its table's end for a vector. A boolean is an I32's sign. */
static LLVMValueRef table_address(const emitter *self, const ir_node *node, ir_type type) {
    const ir_table *table = &self->program->tables[node->index];
    LLVMValueRef *address = &self->tables[node->index];
    if (!*address) {
        LLVMValueRef entries[MAX_LOCAL_ELEMENTS];
        int count = table->length + (node->op == IR_CYCLE ? node->lanes : 0);
        for (int i = 0; i < count; i++) {
            double value = table->values[i % table->length];
            entries[i] = constant(self, type, 1, node->type == IR_BOOL ? -value : value);
        }
        *address = constant_memory(self, llvm.ConstArray2(type_of(self, type, 1), entries, (uint64_t)count));
    }
    return *address;
}

static LLVMValueRef load_table(const emitter *self, const ir_node *node) {
    int length = self->program->tables[node->index].length;
    ir_type kept = node->type == IR_BOOL ? IR_I32 : node->type;
    LLVMTypeRef type = type_of(self, kept, node->lanes);
    LLVMValueRef place = value_of(self, node->operands[0]);
    place = node->op == IR_CYCLE ? first_remainder(self, place, node->lanes, length)
                                 : clamp_index(self, place, node->lanes, length);
    LLVMValueRef address =
        element_address(self, type_of(self, kept, 1), table_address(self, node, kept), place);
    LLVMValueRef loaded =
        node->operands[0]->lanes > 1
            ? masked_read(self, "llvm.masked.gather", type, address, constant(self, IR_BOOL, node->lanes, 1))
            : load_fixed(self, type, address, 0);
    return node->type == IR_BOOL ? llvm.BuildICmp(self->builder, LLVMIntSLT, loaded, llvm.ConstNull(type), "")
                                 : loaded;
}

static LLVMValueRef component_of(const emitter *self, const ir_node *store, int component,
                                 LLVMTypeRef element) {
    return llvm.BuildTruncOrBitCast(self->builder, value_of(self, store->operands[2 + component]),
                                    with_lanes(element, store->operands[2 + component]->lanes), "");
}

/* All the components of all the lanes, in the order of memory. Some may be in that order already. */
static LLVMValueRef woven_components(const emitter *self, const ir_node *store, LLVMTypeRef element) {
    int components = store->operand_count - 2;
    int count = components * store->lanes;
    LLVMValueRef parts[SHUFFLED_COMPONENTS];
    LLVMValueRef ready = NULL;
    int order[MAX_ELEMENTS];
    for (int i = 0; i < components; i++) {
        parts[i] = component_of(self, store, i, element);
        if (store->operands[2 + i]->lanes > store->lanes) {
            ready = parts[i];
            parts[i] = llvm.GetPoison(with_lanes(element, store->lanes));
        }
    }
    for (int i = 0; i < count; i++) {
        order[i] = store->operands[2 + i % components]->lanes > store->lanes ? count + i : i;
    }
    return shuffle(self, interleave(self, parts, components), ready, order, count);
}

/* A store past the caches saves reading the line first, but must be aligned, and a row's ends may not be. */
static void store_vector(const emitter *self, LLVMValueRef vector, LLVMValueRef address) {
    LLVMBuilderRef builder = self->builder;
    int64_t bytes = bytes_of(self, llvm.TypeOf(vector));
    int64_t alignment = min_i64(bytes & -bytes, CACHE_LINE);
    if (!self->streams || alignment < SMALLEST_STREAMED) {
        prefetch_ahead(self, address, bytes, true);
        llvm.SetAlignment(llvm.BuildStore(builder, vector, address), 1);
        return;
    }
    LLVMValueRef bits = llvm.BuildPtrToInt(builder, address, integer_type(self, 64), "");
    LLVMBasicBlockRef unaligned = new_block(self, "unaligned");
    LLVMBasicBlockRef done = new_block(self, "");
    bits = llvm.BuildAnd(builder, bits, wide_constant(self, alignment - 1), "");
    branch_rarely(self, llvm.BuildIsNotNull(builder, bits, ""), unaligned);
    LLVMValueRef store = llvm.BuildStore(builder, vector, address);
    llvm.SetAlignment(store, (unsigned)alignment);
    set_metadata(self, store, "nontemporal",
                 (LLVMMetadataRef[]){llvm.ValueAsMetadata(constant(self, IR_I32, 1, 1))}, 1);
    llvm.BuildBr(builder, done);
    llvm.PositionBuilderAtEnd(builder, unaligned);
    llvm.SetAlignment(llvm.BuildStore(builder, vector, address), 1);
    llvm.BuildBr(builder, done);
    llvm.PositionBuilderAtEnd(builder, done);
}

static LLVMValueRef row_address(const emitter *self, int result, LLVMValueRef y) {
    const ir_signature *signature = self->program->signature;
    LLVMTypeRef element = element_type(self, signature->dtype);
    int64_t pitch = signature->size[0] * self->program->results[result].components;
    LLVMValueRef plane =
        advance(self, element, self->results[result], self->cell[2], signature->size[1] * pitch);
    return advance(self, element, plane, y, pitch);
}

LLVMValueRef row_phase(const emitter *self, int period) {
    int64_t cell_bytes = bytes_of(self, element_type(self, self->program->signature->dtype)) *
                         self->program->results[0].components;
    if (cell_bytes == 0 || (cell_bytes & (cell_bytes - 1)) != 0) {
        return constant(self, IR_I32, 1, 0);
    }
    LLVMValueRef bits =
        llvm.BuildPtrToInt(self->builder, row_address(self, 0, self->cell[1]), integer_type(self, 32), "");
    LLVMValueRef cells =
        llvm.BuildUDiv(self->builder, bits, constant(self, IR_I32, 1, (double)cell_bytes), "");
    return llvm.BuildAnd(self->builder, cells, constant(self, IR_I32, 1, period - 1), "phase");
}

static void store_result(const emitter *self, const ir_node *node) {
    LLVMTypeRef element = element_type(self, self->program->signature->dtype);
    int components = node->operand_count - 2;
    int lanes = node->lanes;
    LLVMValueRef address = row_address(self, node->index, value_of(self, node->operands[1]));
    address = advance(self, element, address, value_of(self, node->operands[0]), components);
    if (lanes > 1 && components > 0 && components <= SHUFFLED_COMPONENTS) {
        store_vector(self, woven_components(self, node, element), address);
        return;
    }
    for (int i = 0; i < components; i++) {
        LLVMValueRef first = element_address(self, element, address, wide_constant(self, i));
        if (lanes == 1) {
            llvm.SetAlignment(llvm.BuildStore(self->builder, component_of(self, node, i, element), first), 1);
        } else {
            scatter(self, component_of(self, node, i, element),
                    lane_addresses(self, element, first, lanes, components),
                    constant(self, IR_BOOL, lanes, 1));
        }
    }
}

LLVMValueRef emit_memory(const emitter *self, const ir_node *node) {
    switch (node->op) {
    case IR_LOAD:
        return load_input(self, node);
    case IR_LOAD_RUNS:
        return load_runs(self, node);
    case IR_CYCLE:
    case IR_LOOK_UP:
        return load_table(self, node);
    case IR_LOCAL_LOAD:
    case IR_LOCAL_STORE:
        return access_local(self, node);
    case IR_STRIP_LOAD:
    case IR_STRIP_STORE:
        return access_strip(self, node);
    case IR_STORE:
        store_result(self, node);
        return NULL;
    default:
        return unknown_operation(self, node);
    }
}

void prepare_memory(emitter *self) {
    const ir_program *program = self->program;
    LLVMTypeRef pointer = llvm.PointerTypeInContext(self->context, 0);
    LLVMValueRef arrays = frame_pointer(self, offsetof(native_frame, arrays));
    LLVMValueRef results = frame_pointer(self, offsetof(native_frame, results));
    for (int i = 0; i < program->signature->input_count; i++) {
        self->arrays[i] = load_fixed(self, pointer, arrays, (size_t)i * sizeof(void *));
    }
    FOR_EACH_NODE(node, &program->body) {
        if (node->op == IR_LOAD && node->lanes > 1) {
            self->last_loads[node->index] = node;
        }
    }
    for (int i = 0; i < program->result_count; i++) {
        self->results[i] = load_fixed(self, pointer, results, (size_t)i * sizeof(void *));
    }
    for (int i = 0; i < program->strip_count; i++) {
        self->strips[i] = frame_pointer(self, offsetof(native_frame, strips) + (size_t)i * sizeof(void *));
    }
    for (int i = 0; i < program->local_count; i++) {
        LLVMTypeRef element = type_of(self, program->locals[i].type, program->lanes);
        self->locals[i] = llvm.BuildAlloca(
            self->builder, llvm.ArrayType2(element, (uint64_t)program->locals[i].length), "local");
    }
}
