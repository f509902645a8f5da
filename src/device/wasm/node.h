/* The `wasm` device is a Node.js process with one WebAssembly memory. Every request waits for its answer. */
#pragma once

#include "core/memory.h"
#include "core/threads.h"
#include "device/device.h"
#include "device/wasm/layout.h"

#include <jansson.h>

/* An address on the device is an offset into that memory. */
static inline json_int_t node_offset(const void *address) {
    return (json_int_t)(uintptr_t)address;
}

/* `version`, which is JSON, and `call` are the Version and the Call of wasm_engine.mjs. */
ridge_status node_load(device *self, const void *binary, int64_t bytes, int64_t scratch_bytes,
                       const char *version, int64_t *program);
void node_unload(device *self, int64_t program);
/* Stops early if `pool` is cancelled. */
ridge_status node_run(device *base, int64_t program, json_t *call, thread_pool *pool,
                      int32_t fault[WASM_FAULT_WORDS]);
