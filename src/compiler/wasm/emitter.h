/* From IR to WebAssembly functions. Every value gets a local, and the engine allocates registers.
 *
 * A vector always has four lanes. Its booleans are masks of 32 bits, and its doubles take two locals, which
 * are called its halves. */
#pragma once

#include "compiler/targets/plan.h"
#include "compiler/wasm/binary.h"
#include "device/wasm/layout.h"

#include <ridge/kernel.h>

enum { WASM_LANES = 4 };

/* Scratch memory starts with a cache line for pin_value. */
enum { PIN_BYTES = CACHE_LINE };

typedef struct {
    wasm_module module;
    kernel_library library;
    const wasm_function **written; /* The first so many of the library's functions. */
    int written_count;
    bool can_be_cancelled;
    int64_t scratch_bytes; /* For one thread's local arrays and strips. */
} wasm_assembly;

/* Parameters of a function that covers a rectangle of cells. It returns whether the call has to end. */
enum { X_START, X_END, Y_START, Y_END, PLANE, TASK, SCRATCH, RECTANGLE_PARAMETERS };

typedef struct {
    wasm_assembly *assembly;
    wasm_function *function;
    const ir_program *program;
    /* By id: a value's first local, or a construct's label; and a loop's count of trips. 0 until written. */
    int *places, *counters;
    bool *is_pinned;
    int cell[3]; /* Locals, as are the next two. 0 outside the loop over that axis. */
    int sizes[3];
    int results[RIDGE_KERNEL_MAX_RESULTS];
    int stop_label, retreat_label;
} wasm_emitter;

static inline int halves_of(const ir_node *node) {
    return node->lanes > 1 && ir_is_double(node->type) ? 2 : 1;
}

/* values.c */
wasm_type local_type(const ir_node *node);
int declare(wasm_emitter *self, const ir_node *node);
void push(const wasm_emitter *self, const ir_node *node, int half);
void push_constant(const wasm_emitter *self, ir_type type, int lanes, double number);
void push_lane(const wasm_emitter *self, const ir_node *node, int lane);
/* Makes the scalar on the stack lane `lane` of the vector below it, or starts a vector with it. */
void insert_lane(const wasm_emitter *self, ir_type type, int lane);
void put_splat(const wasm_emitter *self, ir_type type);
/* Makes the mask on the stack fit half `half` of `node`. */
void widen_mask(const wasm_emitter *self, const ir_node *mask, const ir_node *node, int half);
/* Takes all of a node's halves from the stack. */
void pop(wasm_emitter *self, const ir_node *node);
/* Takes an i32 or a vector from the stack into a new local. */
int pop_temporary(const wasm_emitter *self, wasm_type type);
/* Keeps the engine from moving the computation of a value to where it is used. */
void pin_value(wasm_emitter *self, const ir_node *node);
void load_leaves(wasm_emitter *self);

/* operations.c and memory.c. These leave the result, if there is one, on the stack. */
void emit_wasm_operation(wasm_emitter *self, const ir_node *node);
void emit_wasm_access(wasm_emitter *self, const ir_node *node);
/* Leaves the vectors of an IR_LOAD_RUNS in consecutive locals, and gives the first. */
int emit_wasm_runs(wasm_emitter *self, const ir_node *node);
int64_t scratch_bytes_of(const ir_program *program);

/* control.c */
/* A function over a rectangle. A tile whose guard fails is given to `retreat`, another such function. */
const wasm_function *emit_rectangle(wasm_assembly *assembly, const ir_program *program,
                                    const wasm_function *retreat);
