/* Native code, through the LLVM plugin in llvm/. */
#pragma once

#include "compiler/targets/target.h"

const void *native_compile(workspace *space, const compile_request *request);
ridge_status native_run(const void *compiled, ridge_context *context, const kernel_run *run);
void emit_llvm(workspace *space, const compile_request *request, text_buffer *text);
void emit_assembly(workspace *space, const compile_request *request, text_buffer *text);
void emit_plan(workspace *space, const compile_request *request, text_buffer *text);
