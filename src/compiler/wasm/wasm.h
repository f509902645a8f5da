/* The WebAssembly target. The compiler writes the binary format itself, from the same plans as native code.
 *
 *     assemble.c   plans -> a module, through legalize.c and the emitter (emitter.h)
 *     run.c        the `wasm` device's variants, compiled for each call's shapes
 *     package.c    `emit`: a module for any shapes, inside an ES module */
#pragma once

#include "compiler/targets/target.h"

const void *wasm_compile(workspace *space, const compile_request *request);
ridge_status wasm_run(const void *code, ridge_context *context, const kernel_run *run);
ridge_status wasm_run_on_threads(const void *code, ridge_context *context, const kernel_run *run);
void emit_wasm_module(workspace *space, const compile_request *request, text_buffer *text);
void emit_wasm_types(workspace *space, const compile_request *request, text_buffer *text);
