/* CUDA C++ to machine code, by NVRTC. This needs no driver and no GPU. */
#pragma once

#include "core/memory.h"

typedef struct {
    const void *code;
    size_t size;
    const char *log; /* With each kernel's registers and spills, as ptxas words them. */
} cuda_binary;

/* Compiles `source` after prelude.cl for an architecture such as 90. The result lives in `scope`.
 * `driver_version` rules out an NVRTC whose code the driver could not load; 0 allows any. */
ridge_status nvrtc_compile(const char *source, const char *defines, int architecture, int driver_version,
                           arena *scope, cuda_binary *binary);
