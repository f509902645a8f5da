/* From a kernel to the functions of a module. */
#pragma once

#include "compiler/wasm/emitter.h"

#include <jansson.h>

wasm_assembly start_assembly(workspace *space, const ir_signature *signature);

/* A plan whose vectors have WASM_LANES lanes, or that has none. */
kernel_plan plan_for_wasm(wasm_assembly *assembly, const ir_program *program, const range *numbers,
                          bool has_simd);

typedef struct {
    const wasm_function *interior;
    json_t *description; /* The engine's Version, in the workspace. */
} wasm_version;

/* Exports a function that runs one task of the plan. `retreat` is for a speculative one. */
wasm_version add_version(wasm_assembly *assembly, const kernel_plan *plan, const wasm_function *retreat);

/* Keeps `value` until the workspace is released. */
json_t *workspace_json(workspace *space, json_t *value);
