/* CUDA C++ to machine code, by NVIDIA's NVRTC or AMD's hipRTC. The two have one interface, but for the names.
 * Neither needs a driver or a GPU. */
#pragma once

#include "core/memory.h"

typedef struct {
    char name[64];    /* "sm_90" or "gfx90a:sramecc+:xnack-". */
    int number;       /* NVIDIA's only: 90. */
    int driver_major; /* The driver cannot load the code of a later release's compiler. */
} gpu_architecture;

typedef struct {
    const void *code; /* With a zero after it, since it may be text. */
    size_t size;
    const char *log; /* With each kernel's registers and spills. */
} gpu_binary;

/* Compiles `source` after prelude.cl. `defines` is "-DNAME=VALUE ...". The result lives in `scope`. */
typedef ridge_status gpu_compiler(const char *source, const char *defines,
                                  const gpu_architecture *architecture, arena *scope, gpu_binary *binary);
gpu_compiler nvrtc_compile, hiprtc_compile;

/* ---- What those two share ---- */

/* Each is the name after "nvrtc" or "hiprtc", and its parameters. */
#define COMPILER_FUNCTIONS(X)                                                                                \
    X(CreateProgram, void **, const char *, const char *, int, const char *const *, const char *const *)     \
    X(CompileProgram, void *, int, const char *const *)                                                      \
    X(GetProgramLogSize, void *, size_t *)                                                                   \
    X(GetProgramLog, void *, char *)                                                                         \
    X(DestroyProgram, void **)

#define DECLARE_COMPILER_FUNCTION(name, ...) int (*name)(__VA_ARGS__);
typedef struct {
    COMPILER_FUNCTIONS(DECLARE_COMPILER_FUNCTION)
    const char *(*GetErrorString)(int result);
    int (*GetCodeSize)(void *program, size_t *size);
    int (*GetCode)(void *program, char *code);
} compiler_library;

/* `options` are separated by spaces. A process remembers its latest programs. */
ridge_status compile_with(const compiler_library *library, const char *source, const char *options,
                          arena *scope, gpu_binary *binary);
