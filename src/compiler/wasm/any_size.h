/* A kernel compiled before its sizes are known. */
#pragma once

#include "compiler/targets/example.h"
#include "compiler/wasm/binary.h"

typedef struct {
    const ir_program *open, *speculative;
    const range *numbers; /* That the second expects. */
} open_kernel;

/* Keeps the types and ranks of the request's example, and expects sizes like its. */
open_kernel lower_for_any_size(workspace *space, const compile_request *request);

/* Prints the members of a Build (wasm_engine.mjs) as JSON, without its braces. */
wasm_binary build_for_any_size(workspace *space, const open_kernel *kernel, bool has_simd,
                               text_buffer *build);
