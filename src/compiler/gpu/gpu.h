/* Scalar IR to source that is both CUDA C++ and OpenCL C, after device/prelude.cl; and running that.
 *
 * The kernel's parameters are, in order: each input that is an array or a number argument, which is a float
 * or a double; each result; the record for faults, if it can have one; and the two halves of the seed. */
#pragma once

#include "compiler/targets/target.h"

enum { GPU_BLOCK_THREADS = 256 };
#define GPU_KERNEL_NAME "ridge_kernel"

/* The words of a fault's record, as gpu_support.cl writes them. */
enum { RECORD_KIND, RECORD_X, RECORD_Y, RECORD_Z, RECORD_POSITION, RECORD_LINE, RECORD_COLUMN, RECORD_LIMIT };

typedef struct {
    int64_t blocks;
    bool can_fault;
    bool takes_float[MAX_INPUTS];
} gpu_layout;

gpu_layout write_gpu_source(workspace *space, const compile_request *request, text_buffer *text);

const void *gpu_compile(workspace *space, const compile_request *request);
ridge_status gpu_run(const void *code, ridge_context *context, const kernel_run *run);
void emit_gpu(workspace *space, const compile_request *request, text_buffer *text);
