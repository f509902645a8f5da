/* Made-up addresses for OpenCL's buffers, which have only handles. The ranges lie outside what the host can
 * map, so a host pointer is never taken for one, and reading through one crashes at once. */
#pragma once

#include "device/opencl/driver.h"

typedef struct {
    cl_mem buffer;
    cl_context context;
    int64_t bytes;
    void *mapped; /* For pinned memory, where the host sees it. */
} buffer_record;

ridge_status address_assign(buffer_record record, void **address);

/* The buffer of `context` in which `bytes` bytes from `address` lie. */
ridge_status address_resolve(cl_context context, const void *address, int64_t bytes, cl_mem *buffer,
                             size_t *offset);

/* Each gives up a buffer's range, and returns the buffer; NULL if there is none. */
cl_mem address_forget(const void *address);
cl_mem address_forget_mapped(const void *host);

/* The size of the buffers of `context` that have addresses. */
int64_t address_bytes_in_use(cl_context context);
