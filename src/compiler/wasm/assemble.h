/* From a kernel to the functions of a module. */
#pragma once

#include "compiler/wasm/emitter.h"

wasm_assembly start_assembly(workspace *space, const ir_signature *signature);

/* A plan whose vectors have WASM_LANES lanes, or that has none. */
kernel_plan plan_for_wasm(wasm_assembly *assembly, const ir_program *program, const range *numbers,
                          bool has_simd);

typedef struct {
    const wasm_function *interior;
    const char *description; /* The members of the engine's Version, as JSON without its braces. */
} wasm_version;

/* Exports a function that runs one task of the plan. `retreat` is for a speculative one. */
wasm_version add_version(wasm_assembly *assembly, const kernel_plan *plan, const wasm_function *retreat);
