/* Made-up addresses for buffers that have only handles. The ranges lie outside what the host can
 * map, so a host pointer is never taken for one, and reading through one crashes at once. */
#pragma once

#include "core/base.h"

typedef struct {
    void *buffer;        /* The driver's handle, which is never NULL. */
    const void *context; /* Whatever the buffer belongs to. */
    int64_t bytes;
    void *mapped; /* For pinned memory, where the host sees it. */
} buffer_record;

ridge_status address_assign(buffer_record record, void **address);

/* The buffer of `context` in which `bytes` bytes from `address` lie. */
ridge_status address_resolve(const void *context, const void *address, int64_t bytes, void **buffer,
                             size_t *offset);

/* Each gives up a buffer's range, and returns the buffer; NULL if there is none. */
void *address_forget(const void *address);
void *address_forget_mapped(const void *host);

/* The size of the buffers of `context` that have addresses. */
int64_t address_bytes_in_use(const void *context);
