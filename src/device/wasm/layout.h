/* Where compiled code finds its call, in bytes from the start of WebAssembly's memory. LAYOUT in
 * wasm_engine.mjs says the same, and has the words that only the engine uses. */
#pragma once

enum {
    /* Memory starts with this many zeros, and there are at least as many bytes on each side of an array. */
    WASM_ZERO_BYTES = 512,
    /* Code stops when these two are equal. */
    WASM_CALL = 512,
    WASM_CANCELLED_CALL = 516,
    WASM_SEED = 640,    /* Two words. */
    WASM_SIZE = 648,    /* Three. */
    WASM_RESULTS = 768, /* An address for each. */
    WASM_INPUTS = 1024,

    /* Within an input, after the double that it is if it is a number. */
    WASM_INPUT_ADDRESS = 8,
    WASM_INPUT_SHAPE = 12,
    WASM_INPUT_BYTES = 32,

    /* Within a task: the start and the end of its cells along x, y and z; and why it stopped. */
    WASM_TASK_BOX = 0,
    WASM_TASK_FAULT = 24,
    WASM_FAULT_WORDS = 5
};
