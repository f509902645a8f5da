/* Ridge's IR to LLVM's. The passes have made every decision, so this is nearly one to one; LLVM is left with
 * hoisting, addressing, instruction selection and registers. Extents are constants here. */
#pragma once

#include "compiler/llvm/api.h"
#include "compiler/llvm/llvm_plugin.h"

#include <ridge/kernel.h>

/* The most elements in any vector that is built, which is one of several components for each lane. */
enum { MAX_ELEMENTS = 256 };

typedef struct {
    native_module *options;
    LLVMContextRef context;
    LLVMModuleRef module;
    LLVMBuilderRef builder;

    const ir_program *program;
    LLVMValueRef function, frame;
    LLVMValueRef cell[3];
    LLVMValueRef *values;       /* By id. */
    LLVMBasicBlockRef *targets; /* By id: where a jump to a construct goes. */
    LLVMValueRef arrays[MAX_INPUTS], results[RIDGE_KERNEL_MAX_RESULTS], strips[IR_TYPE_COUNT];
    LLVMValueRef *locals, *tables;
    LLVMValueRef cancelled;
    LLVMBasicBlockRef stop;
    /* By input: the one load that prefetches. In a stencil the last is usually furthest ahead. */
    const ir_node *last_loads[MAX_INPUTS];
    bool has_loops, prefetches;
    bool streams; /* Its results are stored past the caches. */
} emitter;

/* Adds a native_function called `name` to the module, or a function of the library. On failure it sets the
 * module's error. */
void emit_function(emitter *self, const ir_program *program, const char *name);
/* Sets that error, and gives something to go on with. */
LLVMValueRef unknown_operation(const emitter *self, const ir_node *node);

LLVMTypeRef integer_type(const emitter *self, int bits);
LLVMTypeRef with_lanes(LLVMTypeRef element, int lanes);
LLVMTypeRef type_of(const emitter *self, ir_type type, int lanes);
LLVMValueRef constant(const emitter *self, ir_type type, int lanes, double number);
LLVMValueRef splat(const emitter *self, LLVMValueRef scalar, int lanes);
/* Element i of the result is element order[i] of `a` followed by `b`, which may be NULL. */
LLVMValueRef shuffle(const emitter *self, LLVMValueRef a, LLVMValueRef b, const int *order, int count);
LLVMValueRef part_of(const emitter *self, LLVMValueRef vector, int part, int lanes); /* As IR_COLUMN. */
/* `count` vectors of one type, end to end and padded to a power of two. Overwrites `parts`. */
LLVMValueRef concatenate(const emitter *self, LLVMValueRef *parts, int count);
/* As IR_WEAVE. Overwrites `parts`. */
LLVMValueRef interleave(const emitter *self, LLVMValueRef *parts, int count);
LLVMValueRef lane_numbers(const emitter *self, int lanes);
LLVMValueRef lane_bits(const emitter *self, LLVMValueRef mask, int lanes);
LLVMValueRef any_lane(const emitter *self, LLVMValueRef mask, int lanes);
/* `overloads` are the types that complete the intrinsic's name. */
LLVMValueRef call_intrinsic(const emitter *self, const char *name, LLVMTypeRef *overloads, int overload_count,
                            LLVMValueRef *arguments, int argument_count);

LLVMBasicBlockRef new_block(const emitter *self, const char *name);
void set_metadata(const emitter *self, LLVMValueRef instruction, const char *kind, LLVMMetadataRef *parts,
                  size_t count);
/* Branches to `rare` if `condition` holds, and otherwise goes on in a new block. */
void branch_rarely(const emitter *self, LLVMValueRef condition, LLVMBasicBlockRef rare);

/* A load from memory that no call changes, at `offset` bytes from `base`. */
LLVMValueRef load_fixed(const emitter *self, LLVMTypeRef type, LLVMValueRef base, size_t offset);
LLVMValueRef frame_pointer(const emitter *self, size_t offset);
LLVMValueRef byte_address(const emitter *self, LLVMValueRef base, size_t offset);

/* Without mask registers, LLVM packs a vector of booleans into narrow lanes wherever it crosses a branch, and
 * unpacks it for each use. So there `values` holds masks as 32-bit lanes, and value_of makes booleans of
 * them. */
bool is_wide_mask(const emitter *self, const ir_node *node);
LLVMTypeRef kept_type(const emitter *self, const ir_node *node);
LLVMValueRef kept_value(const emitter *self, const ir_node *node);
LLVMValueRef value_of(const emitter *self, const ir_node *node);
LLVMValueRef emit_lanewise(const emitter *self, const ir_node *node);
/* Of the first of some consecutive lanes, by a constant. That lane may be inactive, and then just below 0. */
LLVMValueRef first_remainder(const emitter *self, LLVMValueRef first, int lanes, int64_t divisor);
LLVMValueRef emit_memory(const emitter *self, const ir_node *node);
/* How many cells past a multiple of `period` in memory the first result's current row starts. */
LLVMValueRef row_phase(const emitter *self, int period);
/* Finds the arrays, in the function's first block. */
void prepare_memory(emitter *self);
