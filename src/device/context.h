/* The inside of a context, for operators. */
#pragma once

#include "core/tensor.h"
#include "core/threads.h"
#include "device/device.h"

#include <ridge/context.h>

/* Queued kernels report bad input by writing a record on the device; ridge_synchronize reads it.
 * The first word is 0 until a kernel claims the record. */
enum { FAULT_WORDS = 8 };
typedef ridge_status (*fault_explainer)(const int64_t record[FAULT_WORDS]);

struct ridge_context {
    device *device;
    ridge_pointers pointers;
    bool is_local;
    thread_pool pool;
    void *scratch;
    int64_t scratch_bytes;
    void *fault_record;
    fault_explainer explain_fault; /* Set while a queued kernel may have written the record. */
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

/* The record that a kernel about to be queued may write, and how to put it into words. */
ridge_status context_fault_record(ridge_context *context, fault_explainer explain, void **record);

/* Device memory that is released with `scope`. */
ridge_status device_allocate_in(device *owner, arena *scope, int64_t bytes, void **address);
