/* The inside of a context, for operators. */
#pragma once

#include "core/tensor.h"
#include "core/threads.h"
#include "device/device.h"
#include "device/faults.h"
#include "device/spares.h"

#include <ridge/context.h>

struct ridge_context {
    device *device;
    ridge_pointers pointers;
    bool is_local;
    thread_pool pool;
    void *scratch;
    int64_t scratch_bytes;
    fault_log faults;
    spare_buffers spares; /* For staging.h. */
};

/* Operators take NULL for the CPU on the calling thread:
 *
 *     ridge_context local;
 *     context = context_or_local(context, &local);
 *     ...
 *     context_finish_local(context, &local);    (needed only after context_scratch) */
ridge_context *context_or_local(ridge_context *context, ridge_context *local);
void context_finish_local(ridge_context *context, ridge_context *local);

static inline device_kind context_kind(const ridge_context *context) {
    return context ? context->device->backend->kind : DEVICE_CPU;
}

/* What to ask `variant_for` on this context, which may be NULL. */
static inline variant_need context_need(const ridge_context *context, ridge_dtype dtype, const char *name) {
    return (variant_need){context_kind(context), context ? context->device->info.abilities : CAN_USE_DOUBLES,
                          dtype, name};
}

/* Where the arrays of its calls are. */
static inline memory_place context_place(const ridge_context *context) {
    bool is_remote =
        context && !device_is_host(context->device) && context->pointers == RIDGE_POINTERS_DEVICE;
    return is_remote ? PLACE_DEVICE : PLACE_HOST;
}

/* Device memory that stays with the context. Its contents last until the next request. */
ridge_status context_scratch(ridge_context *context, int64_t bytes, void **scratch);

/* The same, for an operator that promises to allocate nothing in a call. A local context's is the calling
 * thread's own, and stays until that thread ends. */
ridge_status context_lasting_scratch(ridge_context *context, int64_t bytes, void **scratch);

/* Device memory for the launches of one call, until `scope` is released. On CUDA and HIP it is taken and
 * given back in the stream's order, so calls on other streams, and graphs, have their own. */
ridge_status context_queued_scratch(ridge_context *context, arena *scope, int64_t bytes, void **scratch);

/* Device memory that is released with `scope`. */
ridge_status device_allocate_in(device *owner, arena *scope, int64_t bytes, void **address);
