/* Contexts: a device, a stream, a pool of threads, and the memory that calls reuse. *Scratch* is working
 * memory for one call. A *local* context stands in for NULL, on the caller's stack. */
#include "device/context.h"

#include "core/limits.h"
#include "core/status.h"
#include "device/cpu/host.h"

#include <pthread.h>

/* A context keeps at most this share of a GPU's memory as spare buffers. */
enum { MEMORY_PER_SPARE = 16 };

ridge_status ridge_context_create(const ridge_context_options *options, ridge_context **context) {
    TRY(require(context, "context"));
    *context = NULL;
    ridge_context_options chosen = RIDGE_CONTEXT_OPTIONS_INIT;
    if (options) {
        TRY(adopt_struct(&chosen, sizeof chosen, options, "options"));
    }
    if (chosen.threads < 0 || chosen.threads > MAX_THREADS) {
        return fail(RIDGE_INVALID_ARGUMENT, "threads is %d; it must be from 1 to %d, or 0 for the default",
                    chosen.threads, MAX_THREADS);
    }
    if (chosen.pointers != RIDGE_POINTERS_HOST && chosen.pointers != RIDGE_POINTERS_DEVICE) {
        return fail(RIDGE_INVALID_ARGUMENT, "pointers is %d, which is no ridge_pointers", chosen.pointers);
    }
    device *opened = NULL;
    TRY(device_open(chosen.device ? chosen.device : "cpu", chosen.stream, &opened));
    *context = memory_allocate(sizeof **context);
    if (!*context) {
        device_drop(opened);
        return RIDGE_OUT_OF_MEMORY;
    }
    (*context)->device = opened;
    (*context)->pointers = chosen.pointers;
    (*context)->pool.threads = chosen.threads ? chosen.threads : default_threads();
    (*context)->spares.most_bytes =
        device_can(opened, CAN_LAUNCH) ? opened->info.memory_bytes / MEMORY_PER_SPARE : 0;
    return RIDGE_OK;
}

void ridge_context_destroy(ridge_context *context) {
    if (!context) {
        return;
    }
    thread_pool_stop(&context->pool);
    ridge_release(context, context->scratch);
    device *owner = context->device;
    faults_release(&context->faults, owner);
    spares_release(&context->spares, owner);
    if (owner->backend->set_stream && owner->references > 1) {
        /* Tables and layers keep the device, and may outlive the caller's stream. */
        owner->backend->set_stream(owner, NULL);
    }
    device_drop(owner);
    memory_release(context);
}

ridge_context *context_or_local(ridge_context *context, ridge_context *local) {
    if (context) {
        return context;
    }
    *local = (ridge_context){.device = shared_cpu_device(), .is_local = true, .pool.threads = 1};
    return local;
}

void context_finish_local(ridge_context *context, ridge_context *local) {
    if (context == local) {
        memory_release(local->scratch);
    }
}

static device *device_of(const ridge_context *context) {
    return context ? context->device : shared_cpu_device();
}

const char *ridge_context_device(const ridge_context *context) {
    return device_of(context)->info.name;
}

int32_t ridge_context_threads(const ridge_context *context) {
    return context ? context->pool.threads : 1;
}

void *ridge_context_stream(const ridge_context *context) {
    return device_of(context)->stream;
}

ridge_status ridge_context_set_stream(ridge_context *context, void *stream) {
    device *gpu = device_of(context);
    if (!gpu->backend->set_stream) {
        return stream
                   ? fail(RIDGE_INVALID_ARGUMENT, "%s has no streams, so stream must be NULL", gpu->info.name)
                   : RIDGE_OK;
    }
    const void *before = gpu->stream;
    TRY(stream == before ? RIDGE_OK : gpu->backend->set_stream(gpu, stream));
    if (gpu->stream != before) { /* Work on the earlier stream may still use the scratch memory. */
        ridge_release(context, context->scratch);
        context->scratch = NULL;
        context->scratch_bytes = 0;
    }
    return RIDGE_OK;
}

void ridge_cancel(ridge_context *context) {
    if (context) {
        atomic_store(&context->pool.cancelled, true);
    }
}

ridge_status context_scratch(ridge_context *context, int64_t bytes, void **scratch) {
    if (bytes > context->scratch_bytes) {
        ridge_release(context, context->scratch);
        context->scratch = NULL;
        context->scratch_bytes = 0;
        TRY(ridge_allocate(context, bytes, &context->scratch));
        context->scratch_bytes = bytes;
    }
    *scratch = context->scratch;
    return RIDGE_OK;
}

static pthread_key_t thread_scratch_key;
static bool has_thread_scratch;

__attribute__((constructor)) static void make_thread_scratch_key(void) {
    has_thread_scratch = pthread_key_create(&thread_scratch_key, memory_release) == 0;
}

/* Threads that outlive the library must not call into it as they end. */
__attribute__((destructor)) static void delete_thread_scratch_key(void) {
    if (has_thread_scratch) {
        pthread_key_delete(thread_scratch_key);
    }
}

ridge_status context_lasting_scratch(ridge_context *context, int64_t bytes, void **scratch) {
    static _Thread_local int64_t capacity;
    if (!context->is_local) {
        return context_scratch(context, bytes, scratch);
    }
    TRY(has_thread_scratch ? RIDGE_OK : out_of_memory());
    *scratch = pthread_getspecific(thread_scratch_key);
    if (*scratch && bytes <= capacity) {
        return RIDGE_OK;
    }
    void *larger = memory_allocate(bytes);
    if (!larger || pthread_setspecific(thread_scratch_key, larger) != 0) {
        memory_release(larger);
        return out_of_memory();
    }
    memory_release(*scratch);
    *scratch = larger;
    capacity = bytes;
    return RIDGE_OK;
}

ridge_status ridge_synchronize(ridge_context *context) {
    device *gpu = device_of(context);
    return !context || device_is_host(gpu) ? RIDGE_OK : faults_collect(&context->faults, gpu);
}

ridge_status ridge_allocate(ridge_context *context, int64_t bytes, void **address) {
    TRY(require(address, "address"));
    *address = NULL;
    TRY(require_count(bytes, "bytes"));
    device *owner = device_of(context);
    ridge_status status = owner->backend->allocate(owner, max_i64(bytes, 1), address);
    if (status == RIDGE_OUT_OF_MEMORY && context && context->spares.count > 0) {
        spares_release(&context->spares, owner);
        return owner->backend->allocate(owner, max_i64(bytes, 1), address);
    }
    return status;
}

void ridge_release(ridge_context *context, void *address) {
    device *owner = device_of(context);
    if (address) {
        owner->backend->release(owner, address);
    }
}

static ridge_status check_transfer(const void *address, const void *host, int64_t bytes) {
    TRY(require_count(bytes, "bytes"));
    TRY(require(address, "address"));
    return require(host, "host");
}

ridge_status ridge_upload(ridge_context *context, void *address, const void *host, int64_t bytes) {
    if (bytes == 0) {
        return RIDGE_OK;
    }
    TRY(check_transfer(address, host, bytes));
    device *owner = device_of(context);
    return owner->backend->upload(owner, address, host, bytes);
}

ridge_status ridge_download(ridge_context *context, void *host, const void *address, int64_t bytes) {
    if (bytes == 0) {
        return RIDGE_OK;
    }
    TRY(check_transfer(address, host, bytes));
    device *owner = device_of(context);
    return owner->backend->download(owner, host, address, bytes);
}

static ridge_status require_opencl(const device *owner) {
    return owner->backend->locate ? RIDGE_OK
                                  : fail(RIDGE_INVALID_ARGUMENT,
                                         "the context is on %s, which is no OpenCL device", owner->info.name);
}

ridge_status ridge_opencl_address(ridge_context *context, void *buffer, void **address) {
    device *owner = device_of(context);
    TRY(require_opencl(owner));
    TRY(require(buffer, "buffer"));
    TRY(require(address, "address"));
    return owner->backend->import(owner, buffer, address);
}

ridge_status ridge_opencl_buffer(ridge_context *context, const void *address, void **buffer,
                                 int64_t *offset) {
    device *owner = device_of(context);
    TRY(require_opencl(owner));
    TRY(require(buffer, "buffer"));
    TRY(require(offset, "offset"));
    return owner->backend->locate(owner, address, buffer, offset);
}

typedef struct {
    device *owner;
    void *address;
} owned_buffer;

static void release_owned(void *resource) {
    const owned_buffer *buffer = resource;
    buffer->owner->backend->release(buffer->owner, buffer->address);
}

ridge_status device_allocate_in(device *owner, arena *scope, int64_t bytes, void **address) {
    owned_buffer *buffer = arena_allocate(scope, 1, sizeof *buffer);
    TRY(allocated(buffer));
    buffer->owner = owner;
    TRY(owner->backend->allocate(owner, max_i64(bytes, 1), &buffer->address));
    *address = buffer->address;
    return arena_defer(scope, release_owned, buffer);
}

static void release_queued(void *resource) {
    const owned_buffer *buffer = resource;
    buffer->owner->backend->release_in_order(buffer->owner, buffer->address);
}

ridge_status context_queued_scratch(ridge_context *context, arena *scope, int64_t bytes, void **scratch) {
    device *gpu = context->device;
    if (!device_can(gpu, CAN_ALLOCATE_IN_ORDER)) {
        return context_scratch(context, bytes, scratch);
    }
    owned_buffer *buffer = arena_allocate(scope, 1, sizeof *buffer);
    TRY(allocated(buffer));
    buffer->owner = gpu;
    TRY(gpu->backend->allocate_in_order(gpu, bytes, &buffer->address));
    *scratch = buffer->address;
    return arena_defer(scope, release_queued, buffer);
}
