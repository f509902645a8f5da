/* What the library and the LLVM plugin agree on. */
#pragma once

#include "compiler/ir/ir.h"
#include "core/cpu.h"
#include "core/plugin.h"

#include <stdatomic.h>

/* Compiled code reads this by offsetof. */
typedef struct {
    const void *const *arrays;
    const double *numbers;
    void *const *results;
    void *strips[IR_TYPE_COUNT];
    const atomic_bool *cancelled;
    kernel_fault *fault;
    uint32_t seed[2];
    /* The cells to compute: at least a tile on each axis. */
    int32_t x_start, x_end, y_start, y_end, z;
} native_frame;

/* Returns 0 unless it met a fault or a cancel. */
typedef int32_t (*native_function)(const native_frame *frame);

enum { NATIVE_INTERIOR, NATIVE_PACKING, NATIVE_BORDER, NATIVE_PARTS };

typedef struct {
    const ir_program *programs[NATIVE_PARTS]; /* All but the first may be NULL. */
    cpu_feature instructions;                 /* The widest that the code may use. */
    bool is_host_best;   /* The processor has nothing wider, so the code can be tuned for it. */
    bool outgrows_core;  /* The results would not stay in one core's own caches, */
    bool outgrows_cache; /* or even in the shared one. */
    const ir_program *const *functions; /* Of the library, each after those that it calls. */
    int function_count;
    const atomic_bool *cancelled; /* Or NULL. */
    char error[512];
} native_module;

typedef struct {
    plugin_header header;
    int llvm_version;
    /* Call it before the rest. Returns NULL, or else why LLVM cannot be loaded. */
    const char *(*start)(void);
    /* These two give NULL, with the module's error set, on failure or a cancel. The text is from malloc. */
    void *(*compile)(native_module *module, native_function functions[NATIVE_PARTS]);
    char *(*print)(native_module *module, bool as_assembly);
    void (*release)(void *compiled);
} llvm_plugin;
