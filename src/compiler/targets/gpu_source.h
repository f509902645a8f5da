/* Scalar IR to source that is both CUDA C++ and OpenCL C, after device/prelude.cl.
 *
 * The kernel's parameters are, in order: each input that is an array or a number argument (a float for a
 * fraction at float32 precision, otherwise a double); each result; the record for faults, if it can have one;
 * and the two halves of the seed. */
#pragma once

#include "compiler/targets/target.h"

enum { GPU_BLOCK_THREADS = 256 };
#define GPU_KERNEL_NAME "ridge_kernel"

/* The words of a fault's record, as gpu_support.cl writes them. */
enum { RECORD_KIND, RECORD_X, RECORD_Y, RECORD_Z, RECORD_POSITION, RECORD_LINE, RECORD_COLUMN, RECORD_LIMIT };

typedef struct {
    int64_t blocks;
    bool can_fault;
} gpu_layout;

gpu_layout write_gpu_source(workspace *space, const compile_request *request, text_buffer *text);

static inline bool is_passed_as_float(const ir_signature *signature, int input) {
    return signature->real == IR_F32 && signature->inputs[input].dtype >= RIDGE_FLOAT32;
}
