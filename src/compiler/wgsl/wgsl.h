/* Scalar IR to a compute shader in WGSL, for WebGPU. */
#pragma once

#include "compiler/targets/shader_plan.h"
#include "compiler/targets/target.h"

/* The shader, and its layout as JSON: see module.c. */
void describe_wgsl(workspace *space, const compile_request *request, shader_packing packing,
                   text_buffer *code, text_buffer *layout);
void emit_wgsl(workspace *space, const compile_request *request, text_buffer *text);
