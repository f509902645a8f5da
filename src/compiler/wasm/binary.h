/* Writing WebAssembly's binary format: functions, and a module of them that imports its memory. */
#pragma once

#include "compiler/wasm/opcodes.h"
#include "compiler/workspace.h"

typedef struct {
    int index;
    const char *exported_name; /* Or NULL. */
    text_buffer locals;        /* A wasm_type for each, the parameters first. */
    int parameter_count;
    wasm_type result;
    int result_count;
    text_buffer code;
    int depth; /* Of open blocks. */
} wasm_function;

typedef struct {
    workspace *space;
    wasm_function **functions;
    int function_count;
} wasm_module;

wasm_function *add_function(wasm_module *module, wasm_type parameter, int parameter_count, wasm_type result,
                            int result_count);
int add_local(wasm_function *function, wasm_type type);

void put(wasm_function *function, wasm_opcode opcode);
/* With the number of a local, a function or a lane. */
void put_indexed(wasm_function *function, wasm_opcode opcode, int index);
/* A load or a store, `offset` bytes past its address. */
void put_access(wasm_function *function, wasm_opcode opcode, int64_t offset);
void put_lane_access(wasm_function *function, wasm_opcode opcode, int64_t offset, int lane);
void put_i32(wasm_function *function, int64_t number); /* Its low 32 bits. */
void put_i64(wasm_function *function, int64_t number);
void put_bytes(wasm_function *function, wasm_opcode opcode, const void *bytes, size_t size);
/* Picks four 32-bit lanes of two vectors. */
void put_shuffle(wasm_function *function, int a, int b, int c, int d);

/* Opens a block, a loop or an `if`, and gives its label. */
int put_open(wasm_function *function, wasm_opcode opcode);
void put_end(wasm_function *function);
void put_branch(wasm_function *function, wasm_opcode opcode, int label);

/* Setting this bit in the byte at `memory_flags_at` makes a module import shared memory. */
enum { WASM_SHARED_MEMORY = 2 };

typedef struct {
    text_buffer bytes;
    size_t memory_flags_at;
} wasm_binary;

wasm_binary encode_module(const wasm_module *module);
