/* The device contract on CUDA's driver API, which serves both `cuda` and `hip` (driver.h).
 *
 * Work runs in a GPU's primary context, which the CUDA runtime and PyTorch use too, or else in the context of
 * the caller's stream. Each call makes that context current and puts the thread's own back, so Ridge can be
 * called from any thread and leaves no trace there. */
#include "device/cuda/driver.h"

#include "core/status.h"
#include "core/text.h"

#include <ridge/context.h>

enum { MAX_BLOCKS_Y = 65535 };

typedef struct {
    device base;
    const cuda_driver *driver;
    CUdevice gpu;
    CUcontext context;
    gpu_architecture architecture;
    void *own_stream;
    CUmemoryPool pool; /* Made when first needed. */
} cuda_device;

static cuda_device *inside(device *self) {
    return (cuda_device *)self;
}

static CUresult enter(device *self) {
    return inside(self)->driver->CtxPushCurrent(inside(self)->context);
}

static CUresult leave(device *self, CUresult result) {
    CUcontext context = NULL;
    CUresult popped = inside(self)->driver->CtxPopCurrent(&context);
    return result ? result : popped;
}

/* The result of a driver call, made in the device's context. */
#define IN_CONTEXT(self, call)                                                                               \
    __extension__({                                                                                          \
        CUresult entered = enter(self);                                                                      \
        entered ? entered : leave(self, inside(self)->driver->call);                                         \
    })

static ridge_status check(device *self, CUresult result, const char *doing) {
    return cuda_check(inside(self)->driver, result, doing);
}

#define CHECKED(self, call, doing) check(self, IN_CONTEXT(self, call), doing)

/* While any thread captures a graph, the driver refuses calls that a replay would not repeat, and spoils the
 * capture. This is for those that rightly happen once, such as loading a program, or on another stream. */
#define BESIDE_CAPTURE(self, call)                                                                           \
    __extension__({                                                                                          \
        CUstreamCaptureMode mode = CUDA_CAPTURE_RELAXED;                                                     \
        CUresult relaxed = IN_CONTEXT(self, ThreadExchangeStreamCaptureMode(&mode));                         \
        CUresult called = relaxed ? relaxed : IN_CONTEXT(self, call);                                        \
        if (!relaxed) {                                                                                      \
            IN_CONTEXT(self, ThreadExchangeStreamCaptureMode(&mode));                                        \
        }                                                                                                    \
        called;                                                                                              \
    })

/* Callers name the default stream as CUDA does, since NULL means Ridge's own. Both drivers know it as NULL.
 */
static CUstream handle_of(void *stream) {
    return stream == RIDGE_DEFAULT_STREAM ? NULL : stream;
}

static CUstream stream_of(const device *self, void *stream) {
    return handle_of(stream ? stream : self->stream);
}

static CUdeviceptr pointer_of(const void *address) {
    return (uintptr_t)address;
}

/* ---- Opening ---- */

static ridge_status count_gpus(const cuda_driver *driver, int *count) {
    TRY(driver->load());
    CUresult result = driver->Init(0);
    if (result != 0 && result != CUDA_NO_DEVICE) {
        cuda_check(driver, result, "it did not start");
        prefix_message("%s", driver->name);
        return RIDGE_UNAVAILABLE;
    }
    *count = 0;
    TRY(result ? RIDGE_OK : cuda_check(driver, driver->DeviceGetCount(count), "counting GPUs"));
    return *count > 0 ? RIDGE_OK
                      : fail(RIDGE_UNAVAILABLE, "%s sees no GPU; %s", driver->name, driver->advice);
}

static ridge_status describe(cuda_device *self) {
    const cuda_driver *driver = self->driver;
    const cuda_attributes *attributes = &driver->attributes;
    device_info *info = &self->base.info;
    int cache_bytes = 0, has_memory_pools = 0;
    size_t memory_bytes = 0;
    CUuuid uuid;
#define ASK(question, ...)                                                                                   \
    TRY(cuda_check(driver, driver->question(__VA_ARGS__, self->gpu), "asking about the GPU"))
    ASK(DeviceGetName, info->model, sizeof info->model);
    ASK(DeviceGetUuid, &uuid);
    ASK(DeviceGetPCIBusId, info->pci_address, sizeof info->pci_address);
    ASK(DeviceTotalMem, &memory_bytes);
    ASK(DeviceGetAttribute, &info->processors, attributes->processors);
    ASK(DeviceGetAttribute, &info->max_block_threads, attributes->max_block_threads);
    ASK(DeviceGetAttribute, &info->wave_threads, attributes->wave_threads);
    ASK(DeviceGetAttribute, &cache_bytes, attributes->l2_bytes);
    ASK(DeviceGetAttribute, &has_memory_pools, attributes->has_memory_pools);
    device_set_uuid(info, (const uint8_t *)uuid.bytes);
    info->memory_bytes = info->largest_allocation = (int64_t)memory_bytes;
    info->cache_bytes = cache_bytes;
    info->abilities = CAN_LAUNCH | CAN_USE_WARPS | CAN_USE_DOUBLES | CAN_REACH_ACROSS_BUFFERS |
                      CAN_REACH_PINNED_MEMORY | (has_memory_pools ? CAN_ALLOCATE_IN_ORDER : 0);
    return driver->describe(self->gpu, info, &self->architecture);
}

/* An ordinary stream, which waits for the default one, where a caller's cudaMemcpy may still run. */
static ridge_status create_stream(device *self, void **stream) {
    return check(self, BESIDE_CAPTURE(self, StreamCreate((CUstream *)stream, 0)), "making a stream");
}

static void release_stream(device *self, void *stream) {
    if (stream) {
        BESIDE_CAPTURE(self, StreamDestroy(stream));
    }
}

/* The handles of the default streams mean those of the device's context. */
static ridge_status find_context(device *self, void *stream, CUcontext *context) {
    return check(self, BESIDE_CAPTURE(self, StreamGetCtx(handle_of(stream), context)),
                 "looking at the stream");
}

static ridge_status join_context_of(device *self, void *stream) {
    CUcontext context = NULL;
    CUdevice owner = 0;
    TRY(find_context(self, stream, &context));
    inside(self)->context = context;
    TRY(CHECKED(self, CtxGetDevice(&owner), "looking at the stream"));
    return owner == inside(self)->gpu ? RIDGE_OK
                                      : fail(RIDGE_INVALID_ARGUMENT, "the stream belongs to another GPU");
}

static ridge_status set_stream(device *self, void *stream) {
    CUcontext context = inside(self)->context;
    TRY(stream ? find_context(self, stream, &context) : RIDGE_OK);
    if (context != inside(self)->context) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "the stream belongs to another GPU, or another context of this one");
    }
    self->stream = stream ? stream : inside(self)->own_stream;
    return RIDGE_OK;
}

static ridge_status connect(cuda_device *self, int ordinal, void *stream) {
    const cuda_driver *driver = self->driver;
    TRY(cuda_check(driver, driver->DeviceGet(&self->gpu, ordinal), "finding the GPU"));
    TRY(describe(self));
    /* Never released, since making one takes a large part of a second. Retained each time, since that is what
     * revives it after a cudaDeviceReset. */
    TRY(cuda_check(driver, driver->DevicePrimaryCtxRetain(&self->context, self->gpu), "making a context"));
    TRY(stream ? join_context_of(&self->base, stream) : RIDGE_OK);
    TRY(create_stream(&self->base, &self->own_stream));
    self->base.stream = stream ? stream : self->own_stream;
    self->base.memory_domain = self->context;
    return RIDGE_OK;
}

static ridge_status open_gpu(const cuda_driver *driver, int ordinal, void *stream, device **opened) {
    cuda_device *self = memory_allocate(sizeof *self);
    TRY(allocated(self));
    self->driver = driver;
    ridge_status status = connect(self, ordinal, stream);
    if (status != RIDGE_OK) {
        memory_release(self);
        return status;
    }
    *opened = &self->base;
    return RIDGE_OK;
}

static void close_gpu(device *self) {
    if (inside(self)->pool) {
        IN_CONTEXT(self, MemPoolDestroy(inside(self)->pool));
    }
    release_stream(self, inside(self)->own_stream);
    memory_release(self);
}

/* ---- Memory ---- */

static ridge_status free_memory(device *self, int64_t *bytes) {
    size_t free_bytes = 0, total = 0;
    TRY(CHECKED(self, MemGetInfo(&free_bytes, &total), "asking for the free memory"));
    *bytes = (int64_t)free_bytes;
    return RIDGE_OK;
}

static ridge_status allocate(device *self, int64_t bytes, void **address) {
    CUdeviceptr pointer = 0;
    CUresult result = BESIDE_CAPTURE(self, MemAlloc(&pointer, (size_t)bytes));
    int64_t free_bytes = 0;
    if (result == CUDA_OUT_OF_MEMORY && free_memory(self, &free_bytes) == RIDGE_OK) {
        return fail(RIDGE_OUT_OF_MEMORY, "cannot allocate %s on %s, which has %s free",
                    format_bytes((double)bytes).text, self->info.name, format_bytes((double)free_bytes).text);
    }
    *address = (void *)(uintptr_t)pointer;
    return check(self, result, "allocating device memory");
}

/* Clears it on a stream that waits for no other. */
static ridge_status allocate_zeroed(device *self, int64_t bytes, void **address) {
    CUstream stream = NULL;
    TRY(allocate(self, bytes, address));
    CUresult result = BESIDE_CAPTURE(self, StreamCreate(&stream, CUDA_STREAM_NON_BLOCKING));
    result =
        result ? result : BESIDE_CAPTURE(self, MemsetD8Async(pointer_of(*address), 0, (size_t)bytes, stream));
    result = result ? result : BESIDE_CAPTURE(self, StreamSynchronize(stream));
    release_stream(self, stream);
    if (result != 0) {
        self->backend->release(self, *address);
        *address = NULL;
    }
    return check(self, result, "clearing device memory");
}

/* The GPU's default pool would hand its memory back at every wait, and its settings are the caller's. */
static ridge_status make_pool(device *self) {
    const cuda_pool_properties properties = {CUDA_ALLOCATION_PINNED, 0, CUDA_LOCATION_DEVICE,
                                             inside(self)->gpu};
    uint64_t kept_bytes = UINT64_MAX;
    TRY(check(self, BESIDE_CAPTURE(self, MemPoolCreate(&inside(self)->pool, &properties)), "making a pool"));
    return check(self,
                 BESIDE_CAPTURE(
                     self, MemPoolSetAttribute(inside(self)->pool, CUDA_POOL_RELEASE_THRESHOLD, &kept_bytes)),
                 "making a pool");
}

static ridge_status allocate_in_order(device *self, int64_t bytes, void **address) {
    CUdeviceptr pointer = 0;
    TRY(inside(self)->pool ? RIDGE_OK : make_pool(self));
    CUstream stream = stream_of(self, NULL);
    TRY(check(
        self,
        BESIDE_CAPTURE(self, MemAllocFromPoolAsync(&pointer, (size_t)bytes, inside(self)->pool, stream)),
        "allocating scratch memory"));
    *address = (void *)(uintptr_t)pointer;
    return RIDGE_OK;
}

static void release_in_order(device *self, void *address) {
    BESIDE_CAPTURE(self, MemFreeAsync(pointer_of(address), stream_of(self, NULL)));
}

/* Queued work may still use what is about to go, on any stream, and CUDA does not promise to wait for it. */
static void wait_before_releasing(device *self) {
    IN_CONTEXT(self, CtxSynchronize());
}

static void release(device *self, void *address) {
    wait_before_releasing(self);
    IN_CONTEXT(self, MemFree(pointer_of(address)));
}

static ridge_status allocate_pinned(device *self, int64_t bytes, void **host) {
    return check(self, BESIDE_CAPTURE(self, MemAllocHost(host, (size_t)bytes)), "allocating pinned memory");
}

static void release_pinned(device *self, void *host) {
    if (host) {
        IN_CONTEXT(self, MemFreeHost(host));
    }
}

static ridge_status wait_for_stream(device *self, void *stream) {
    return CHECKED(self, StreamSynchronize(stream_of(self, stream)), "waiting for the GPU");
}

static ridge_status synchronize(device *self) {
    return CHECKED(self, CtxSynchronize(), "waiting for the GPU");
}

static ridge_status upload(device *self, void *address, const void *host, int64_t bytes) {
    TRY(CHECKED(self, MemcpyHtoDAsync(pointer_of(address), host, (size_t)bytes, stream_of(self, NULL)),
                "copying to the GPU"));
    return wait_for_stream(self, NULL);
}

static ridge_status queue_download(device *self, void *host, const void *address, int64_t bytes) {
    return CHECKED(self, MemcpyDtoHAsync(host, pointer_of(address), (size_t)bytes, stream_of(self, NULL)),
                   "copying from the GPU");
}

static ridge_status download(device *self, void *host, const void *address, int64_t bytes) {
    TRY(queue_download(self, host, address, bytes));
    return wait_for_stream(self, NULL);
}

static ridge_status copy(device *self, void *to, const void *from, int64_t bytes) {
    return CHECKED(self,
                   MemcpyDtoDAsync(pointer_of(to), pointer_of(from), (size_t)bytes, stream_of(self, NULL)),
                   "copying on the GPU");
}

static ridge_status fill(device *self, void *address, uint8_t value, int64_t bytes) {
    return CHECKED(self, MemsetD8Async(pointer_of(address), value, (size_t)bytes, stream_of(self, NULL)),
                   "filling device memory");
}

/* ---- Programs, launches and timers ---- */

static ridge_status build(device *self, const char *source, const char *defines, void **program) {
    arena scope = {0};
    gpu_binary binary;
    ridge_status status =
        inside(self)->driver->compile(source, defines, &inside(self)->architecture, &scope, &binary);
    if (status == RIDGE_OK) {
        status = check(self, BESIDE_CAPTURE(self, ModuleLoadData((CUmodule *)program, binary.code)),
                       "loading a program");
    }
    arena_release(&scope);
    return status;
}

static void release_program(device *self, void *program) {
    wait_before_releasing(self);
    IN_CONTEXT(self, ModuleUnload(program));
}

static ridge_status find_kernel(device *self, void *program, const char *name, void **kernel) {
    return check(self, BESIDE_CAPTURE(self, ModuleGetFunction((CUfunction *)kernel, program, name)), name);
}

static void release_kernel(device *self, void *kernel) {
    /* It goes with its program. */
}

static ridge_status launch(device *self, const kernel_launch *call) {
    const int64_t max_across = inside(self)->driver->max_threads_across / max_i64(call->block_threads, 1);
    TRY(device_check_launch(self, call, min_i64(max_across, INT32_MAX), MAX_BLOCKS_Y));
    void *values[MAX_KERNEL_ARGUMENTS];
    for (int i = 0; i < call->argument_count; i++) {
        const kernel_argument *argument = &call->arguments[i];
        values[i] = (void *)(argument->size ? argument->pointer : &argument->pointer);
    }
    unsigned across = (unsigned)call->blocks[0], down = (unsigned)max_i64(call->blocks[1], 1);
    return CHECKED(self,
                   LaunchKernel(call->kernel, across, down, 1, (unsigned)call->block_threads, 1, 1, 0,
                                stream_of(self, call->stream), values, NULL),
                   "launching a kernel");
}

static ridge_status mark(device *self, void *stream, void **event) {
    if (!*event) {
        TRY(CHECKED(self, EventCreate((CUevent *)event, 0), "making an event"));
    }
    return CHECKED(self, EventRecord(*event, stream_of(self, stream)), "recording an event");
}

static ridge_status elapsed(device *self, void *start, void *stop, double *seconds) {
    float milliseconds = 0;
    TRY(CHECKED(self, EventSynchronize(start), "waiting for the GPU"));
    TRY(CHECKED(self, EventSynchronize(stop), "waiting for the GPU"));
    TRY(CHECKED(self, EventElapsedTime(&milliseconds, start, stop), "reading a timer"));
    *seconds = 1e-3 * milliseconds;
    return RIDGE_OK;
}

static void release_event(device *self, void *event) {
    if (event) {
        IN_CONTEXT(self, EventDestroy(event));
    }
}

static ridge_status make_current(device *self, bool current) {
    return check(self, current ? enter(self) : leave(self, 0), "choosing the GPU");
}

#define ON_ANY_DRIVER                                                                                        \
    .numbered = true, .close = close_gpu, .free_memory = free_memory, .allocate = allocate,                  \
    .release = release, .upload = upload, .download = download, .copy = copy, .fill = fill,                  \
    .synchronize = synchronize, .wait = wait_for_stream, .set_stream = set_stream,                           \
    .make_current = make_current, .allocate_pinned = allocate_pinned, .release_pinned = release_pinned,      \
    .allocate_zeroed = allocate_zeroed, .allocate_in_order = allocate_in_order,                              \
    .release_in_order = release_in_order, .queue_download = queue_download, .build = build,                  \
    .release_program = release_program, .find_kernel = find_kernel, .release_kernel = release_kernel,        \
    .launch = launch, .create_stream = create_stream, .release_stream = release_stream, .mark = mark,        \
    .elapsed = elapsed, .release_event = release_event

static ridge_status count_nvidia(int *count) {
    return count_gpus(&nvidia_driver, count);
}

static ridge_status open_nvidia(int ordinal, void *stream, device **opened) {
    return open_gpu(&nvidia_driver, ordinal, stream, opened);
}

static ridge_status count_amd(int *count) {
    return count_gpus(&amd_driver, count);
}

static ridge_status open_amd(int ordinal, void *stream, device **opened) {
    return open_gpu(&amd_driver, ordinal, stream, opened);
}

const device_backend cuda_backend = {"cuda", DEVICE_CUDA, .count = count_nvidia, .open = open_nvidia,
                                     ON_ANY_DRIVER};
const device_backend hip_backend = {"hip", DEVICE_HIP, .count = count_amd, .open = open_amd, ON_ANY_DRIVER};
