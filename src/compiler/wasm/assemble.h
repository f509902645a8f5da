/* The WebAssembly target. The compiler writes the binary format itself, from the same plans as native code.
 *
 *     assemble.c   plans -> a module, through legalize.c and the emitter (emitter.h)
 *     run.c        the `wasm` device's variants, compiled for each call's shapes
 *     package.c    `emit`: a module for any shapes, inside an ES module */
#pragma once

#include "compiler/wasm/emitter.h"

#include <jansson.h>

/* A plan whose vectors have WASM_LANES lanes, or that has none. */
kernel_plan plan_for_wasm(workspace *space, const ir_program *program, const range *numbers, bool has_simd);

typedef struct {
    const wasm_function *interior;
    json_t *description; /* The engine's Version, in the workspace. */
} wasm_version;

/* Exports a function that runs one task of the plan. `retreat` is for a speculative one. */
wasm_version add_version(wasm_assembly *assembly, const kernel_plan *plan, const wasm_function *retreat);

/* Keeps `value` until the workspace is released. */
json_t *workspace_json(workspace *space, json_t *value);
