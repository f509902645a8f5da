/* A context is where work runs: a device, its threads, scratch memory and a cancel flag.
 *
 * One thread uses a context at a time; give each calling thread its own, and none waits for another.
 * Operators also take NULL for a context, which means the CPU, on the calling thread.
 *
 * Tables, packed matrices and kernels may outlive the context that made them, and serve any context on the
 * same device (on OpenCL, with the same cl_context). Memory from ridge_allocate is released before its
 * context is. */
#ifndef RIDGE_CONTEXT_H
#define RIDGE_CONTEXT_H

#include <ridge/base.h>

typedef struct ridge_context ridge_context;

/* Where the arrays given to an operator live. On `cpu` and `reference` the two are the same. */
typedef enum ridge_pointers {
    /* In host memory. A GPU call copies them in and out, and returns when the result is there. */
    RIDGE_POINTERS_HOST = 0,
    /* In the device's memory. A GPU call is queued on the stream; ridge_synchronize waits for it. */
    RIDGE_POINTERS_DEVICE = 1
} ridge_pointers;

typedef struct ridge_context_options {
    size_t struct_size;
    const char *device; /* "cpu", "reference", "cuda[:N]", "hip[:N]", "opencl[:N]", "gles" or "wasm". */
    int32_t threads;    /* At most this many; 0 is the least of cores, affinity mask, cgroup quota and
                           OMP_NUM_THREADS. */
    ridge_pointers pointers;
    void *stream; /* The caller's CUstream, hipStream_t or in-order cl_command_queue, or NULL for one of
                     Ridge's own. */
} ridge_context_options;

#define RIDGE_CONTEXT_OPTIONS_INIT                                                                           \
    { sizeof(ridge_context_options), "cpu", 0, RIDGE_POINTERS_HOST, NULL }

/* NULL options are the defaults. A device that is missing is RIDGE_UNAVAILABLE, never another device. */
RIDGE_API ridge_status ridge_context_create(const ridge_context_options *options, ridge_context **context);
RIDGE_API void ridge_context_destroy(ridge_context *context);

/* The device's full name, such as "cuda:0". */
RIDGE_API const char *ridge_context_device(const ridge_context *context);
RIDGE_API int32_t ridge_context_threads(const ridge_context *context);
/* The CUstream, hipStream_t or cl_command_queue that calls are queued on; NULL on the host. */
RIDGE_API void *ridge_context_stream(const ridge_context *context);

/* Queues later calls on another stream of the same device, or for NULL on Ridge's own. It does not wait, and
 * on CUDA and HIP it does not order the two streams. ridge_synchronize then waits for the new stream. */
RIDGE_API ridge_status ridge_context_set_stream(ridge_context *context, void *stream);
/* The default stream of CUDA and HIP, which they also call 0. It is CUDA's cudaStreamLegacy. */
#define RIDGE_DEFAULT_STREAM ((void *)1)

/* Makes the running call, or else the next one, return RIDGE_CANCELLED.
 * Any thread may call this, and so may a signal handler. */
RIDGE_API void ridge_cancel(ridge_context *context);

/* Waits for the queued calls, and returns the first error that they met, such as a bad index. */
RIDGE_API ridge_status ridge_synchronize(ridge_context *context);

/* Memory on the context's device, zeroed on the host only. Large host blocks ask for huge pages.
 * A device address supports pointer arithmetic, on OpenCL too, but the host cannot read through it. */
RIDGE_API ridge_status ridge_allocate(ridge_context *context, int64_t bytes, void **address);
RIDGE_API void ridge_release(ridge_context *context, void *address);

/* Copies between the host and the device, after the calls already queued. Both return when done. */
RIDGE_API ridge_status ridge_upload(ridge_context *context, void *address, const void *host, int64_t bytes);
RIDGE_API ridge_status ridge_download(ridge_context *context, void *host, const void *address, int64_t bytes);

/* OpenCL only. The first gives a caller's cl_mem an address, and holds a reference until ridge_release.
 * The second finds the cl_mem behind an address, and the offset in it. */
RIDGE_API ridge_status ridge_opencl_address(ridge_context *context, void *buffer, void **address);
RIDGE_API ridge_status ridge_opencl_buffer(ridge_context *context, const void *address, void **buffer,
                                           int64_t *offset);

#endif
