/* The device contract on CUDA's driver API. Work runs in a GPU's primary context, which the CUDA runtime and
 * PyTorch use too, or else in the context of the caller's stream. Each call makes that context current and
 * puts the thread's own back, so Ridge can be called from any thread and leaves no trace there. */
#include "device/device.h"

#include "core/status.h"
#include "core/text.h"
#include "device/cuda/driver.h"
#include "device/cuda/nvrtc.h"

#include <stdio.h>

enum { MAX_BLOCKS_Y = 65535 };

typedef struct {
    device base;
    CUcontext context;
    bool owns_stream;
    int architecture;
} cuda_device;

static CUresult enter(const device *self) {
    return cuda.CtxPushCurrent(((const cuda_device *)self)->context);
}

static CUresult leave(CUresult result) {
    CUcontext context = NULL;
    CUresult popped = cuda.CtxPopCurrent(&context);
    return result ? result : popped;
}

/* The result of a driver call, made in the device's context. */
#define IN_CONTEXT(self, call)                                                                               \
    __extension__({                                                                                          \
        CUresult entered = enter(self);                                                                      \
        entered ? entered : leave(call);                                                                     \
    })

static CUstream stream_of(const device *self, void *stream) {
    return stream ? stream : self->stream;
}

static CUdeviceptr pointer_of(const void *address) {
    return (uintptr_t)address;
}

static ridge_status count_gpus(int *count) {
    TRY(cuda_load());
    TRY(cuda_check(cuda.DeviceGetCount(count), "counting GPUs"));
    return *count > 0 ? RIDGE_OK : fail(RIDGE_UNAVAILABLE, "NVIDIA's driver sees no GPU; check nvidia-smi");
}

static ridge_status describe(cuda_device *self, CUdevice gpu) {
    static const char doing[] = "asking about the GPU";
    device_info *info = &self->base.info;
    int cache_bytes = 0, major = 0, minor = 0;
    size_t memory_bytes = 0;
    CUuuid uuid;
    TRY(cuda_check(cuda.DeviceGetName(info->model, sizeof info->model, gpu), doing));
    TRY(cuda_check(cuda.DeviceGetUuid(&uuid, gpu), doing));
    TRY(cuda_check(cuda.DeviceGetPCIBusId(info->pci_address, sizeof info->pci_address, gpu), doing));
    TRY(cuda_check(cuda.DeviceTotalMem(&memory_bytes, gpu), doing));
    TRY(cuda_check(cuda.DeviceGetAttribute(&info->processors, CUDA_MULTIPROCESSORS, gpu), doing));
    TRY(cuda_check(cuda.DeviceGetAttribute(&info->max_block_threads, CUDA_MAX_BLOCK_THREADS, gpu), doing));
    TRY(cuda_check(cuda.DeviceGetAttribute(&cache_bytes, CUDA_L2_BYTES, gpu), doing));
    TRY(cuda_check(cuda.DeviceGetAttribute(&major, CUDA_CAPABILITY_MAJOR, gpu), doing));
    TRY(cuda_check(cuda.DeviceGetAttribute(&minor, CUDA_CAPABILITY_MINOR, gpu), doing));
    self->architecture = 10 * major + minor;
    snprintf(info->driver, sizeof info->driver, "CUDA %d.%d, sm_%d", cuda.version / 1000,
             cuda.version % 1000 / 10, self->architecture);
    device_set_uuid(info, (const uint8_t *)uuid.bytes);
    info->memory_bytes = info->largest_allocation = (int64_t)memory_bytes;
    info->cache_bytes = cache_bytes;
    info->abilities = CAN_LAUNCH | CAN_USE_WARPS | CAN_USE_DOUBLES | CAN_REACH_ACROSS_BUFFERS;
    return RIDGE_OK;
}

/* An ordinary stream, which waits for the legacy default one, where a caller's cudaMemcpy may still run. */
static ridge_status create_stream(device *self, void **stream) {
    return cuda_check(IN_CONTEXT(self, cuda.StreamCreate((CUstream *)stream, 0)), "making a stream");
}

static void release_stream(device *self, void *stream) {
    if (stream) {
        IN_CONTEXT(self, cuda.StreamDestroy(stream));
    }
}

static ridge_status adopt_stream(cuda_device *self, CUdevice gpu, void *stream) {
    /* The handles of the default streams mean those of the current context, which is the primary one here. */
    CUcontext context = NULL;
    CUdevice owner = 0;
    TRY(cuda_check(IN_CONTEXT(&self->base, cuda.StreamGetCtx(stream, &context)), "looking at the stream"));
    self->context = context;
    TRY(cuda_check(IN_CONTEXT(&self->base, cuda.CtxGetDevice(&owner)), "looking at the stream"));
    self->base.stream = stream;
    return owner == gpu ? RIDGE_OK : fail(RIDGE_INVALID_ARGUMENT, "the stream belongs to another GPU");
}

static ridge_status connect(cuda_device *self, int ordinal, void *stream) {
    CUdevice gpu = 0;
    TRY(cuda_check(cuda.DeviceGet(&gpu, ordinal), "finding the GPU"));
    TRY(describe(self, gpu));
    /* Never released, since making one takes a large part of a second. Retained each time, since that is what
     * revives it after a cudaDeviceReset. */
    TRY(cuda_check(cuda.DevicePrimaryCtxRetain(&self->context, gpu), "making a context"));
    TRY(stream ? adopt_stream(self, gpu, stream) : create_stream(&self->base, &self->base.stream));
    self->owns_stream = !stream;
    self->base.memory_domain = self->context;
    return RIDGE_OK;
}

static ridge_status open_gpu(int ordinal, void *stream, device **opened) {
    cuda_device *self = memory_allocate(sizeof *self);
    TRY(allocated(self));
    ridge_status status = connect(self, ordinal, stream);
    if (status != RIDGE_OK) {
        memory_release(self);
        return status;
    }
    *opened = &self->base;
    return RIDGE_OK;
}

static void close_gpu(device *self) {
    if (((cuda_device *)self)->owns_stream) {
        release_stream(self, self->stream);
    }
    memory_release(self);
}

static ridge_status free_memory(device *self, int64_t *bytes) {
    size_t free_bytes = 0, total = 0;
    TRY(cuda_check(IN_CONTEXT(self, cuda.MemGetInfo(&free_bytes, &total)), "asking for the free memory"));
    *bytes = (int64_t)free_bytes;
    return RIDGE_OK;
}

static ridge_status allocate(device *self, int64_t bytes, void **address) {
    CUdeviceptr pointer = 0;
    CUresult result = IN_CONTEXT(self, cuda.MemAlloc(&pointer, (size_t)bytes));
    int64_t free_bytes = 0;
    if (result == CUDA_OUT_OF_MEMORY && free_memory(self, &free_bytes) == RIDGE_OK) {
        return fail(RIDGE_OUT_OF_MEMORY, "cannot allocate %s on %s, which has %s free",
                    format_bytes((double)bytes).text, self->info.name, format_bytes((double)free_bytes).text);
    }
    *address = (void *)(uintptr_t)pointer;
    return cuda_check(result, "allocating device memory");
}

/* Queued work may still use what is about to go, on any stream, and CUDA does not promise to wait for it. */
static void wait_before_releasing(device *self) {
    IN_CONTEXT(self, cuda.CtxSynchronize());
}

static void release(device *self, void *address) {
    wait_before_releasing(self);
    IN_CONTEXT(self, cuda.MemFree(pointer_of(address)));
}

static ridge_status allocate_pinned(device *self, int64_t bytes, void **host) {
    return cuda_check(IN_CONTEXT(self, cuda.MemAllocHost(host, (size_t)bytes)), "allocating pinned memory");
}

static void release_pinned(device *self, void *host) {
    if (host) {
        IN_CONTEXT(self, cuda.MemFreeHost(host));
    }
}

static ridge_status wait_for_stream(device *self, void *stream) {
    return cuda_check(IN_CONTEXT(self, cuda.StreamSynchronize(stream_of(self, stream))),
                      "waiting for the GPU");
}

static ridge_status synchronize(device *self) {
    return cuda_check(IN_CONTEXT(self, cuda.CtxSynchronize()), "waiting for the GPU");
}

static ridge_status upload(device *self, void *address, const void *host, int64_t bytes) {
    TRY(cuda_check(
        IN_CONTEXT(self, cuda.MemcpyHtoDAsync(pointer_of(address), host, (size_t)bytes, self->stream)),
        "copying to the GPU"));
    return wait_for_stream(self, NULL);
}

static ridge_status download(device *self, void *host, const void *address, int64_t bytes) {
    TRY(cuda_check(
        IN_CONTEXT(self, cuda.MemcpyDtoHAsync(host, pointer_of(address), (size_t)bytes, self->stream)),
        "copying from the GPU"));
    return wait_for_stream(self, NULL);
}

static ridge_status copy(device *self, void *to, const void *from, int64_t bytes) {
    return cuda_check(
        IN_CONTEXT(self, cuda.MemcpyDtoDAsync(pointer_of(to), pointer_of(from), (size_t)bytes, self->stream)),
        "copying on the GPU");
}

static ridge_status fill(device *self, void *address, uint8_t value, int64_t bytes) {
    return cuda_check(
        IN_CONTEXT(self, cuda.MemsetD8Async(pointer_of(address), value, (size_t)bytes, self->stream)),
        "filling device memory");
}

static ridge_status build(device *self, const char *source, const char *defines, void **program) {
    arena scope = {0};
    cuda_binary binary;
    ridge_status status =
        nvrtc_compile(source, defines, ((cuda_device *)self)->architecture, cuda.version, &scope, &binary);
    if (status == RIDGE_OK) {
        status = cuda_check(IN_CONTEXT(self, cuda.ModuleLoadData((CUmodule *)program, binary.code)),
                            "loading a program");
    }
    arena_release(&scope);
    return status;
}

static void release_program(device *self, void *program) {
    wait_before_releasing(self);
    IN_CONTEXT(self, cuda.ModuleUnload(program));
}

static ridge_status find_kernel(device *self, void *program, const char *name, void **kernel) {
    return cuda_check(IN_CONTEXT(self, cuda.ModuleGetFunction((CUfunction *)kernel, program, name)), name);
}

static void release_kernel(device *self, void *kernel) {
    /* It goes with its program. */
}

static ridge_status launch(device *self, const kernel_launch *call) {
    TRY(device_check_launch(self, call, INT32_MAX, MAX_BLOCKS_Y));
    void *values[MAX_KERNEL_ARGUMENTS];
    for (int i = 0; i < call->argument_count; i++) {
        const kernel_argument *argument = &call->arguments[i];
        values[i] = (void *)(argument->size ? argument->pointer : &argument->pointer);
    }
    unsigned across = (unsigned)call->blocks[0], down = (unsigned)max_i64(call->blocks[1], 1);
    return cuda_check(
        IN_CONTEXT(self, cuda.LaunchKernel(call->kernel, across, down, 1, (unsigned)call->block_threads, 1, 1,
                                           0, stream_of(self, call->stream), values, NULL)),
        "launching a kernel");
}

static ridge_status mark(device *self, void *stream, void **event) {
    if (!*event) {
        TRY(cuda_check(IN_CONTEXT(self, cuda.EventCreate((CUevent *)event, 0)), "making an event"));
    }
    return cuda_check(IN_CONTEXT(self, cuda.EventRecord(*event, stream_of(self, stream))),
                      "recording an event");
}

static ridge_status elapsed(device *self, void *start, void *stop, double *seconds) {
    float milliseconds = 0;
    TRY(cuda_check(IN_CONTEXT(self, cuda.EventSynchronize(start)), "waiting for the GPU"));
    TRY(cuda_check(IN_CONTEXT(self, cuda.EventSynchronize(stop)), "waiting for the GPU"));
    TRY(cuda_check(IN_CONTEXT(self, cuda.EventElapsedTime(&milliseconds, start, stop)), "reading a timer"));
    *seconds = 1e-3 * milliseconds;
    return RIDGE_OK;
}

static void release_event(device *self, void *event) {
    if (event) {
        IN_CONTEXT(self, cuda.EventDestroy(event));
    }
}

static ridge_status make_current(device *self, bool current) {
    return cuda_check(current ? enter(self) : leave(0), "choosing the GPU");
}

const device_backend cuda_backend = {
    .name = "cuda",
    .kind = DEVICE_CUDA,
    .numbered = true,
    .count = count_gpus,
    .open = open_gpu,
    .close = close_gpu,
    .free_memory = free_memory,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .copy = copy,
    .fill = fill,
    .synchronize = synchronize,
    .wait = wait_for_stream,
    .make_current = make_current,
    .allocate_pinned = allocate_pinned,
    .release_pinned = release_pinned,
    .build = build,
    .release_program = release_program,
    .find_kernel = find_kernel,
    .release_kernel = release_kernel,
    .launch = launch,
    .create_stream = create_stream,
    .release_stream = release_stream,
    .mark = mark,
    .elapsed = elapsed,
    .release_event = release_event,
};
