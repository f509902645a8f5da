/* AMD's HIP as a CUDA driver, so that ../cuda/cuda.c is the backend of both.
 *
 * HIP has no contexts, only a current device for each thread. So a context here is a device's number plus
 * one, and pushing it remembers the thread's own device. */
#include "device/cuda/driver.h"

#include "core/once.h"
#include "core/status.h"
#include "core/symbols.h"
#include "device/hip/functions.h"
#include "device/hip/rocm.h"

#include <assert.h>
#include <stdio.h>
#include <string.h>

#define DECLARE_HIP_FUNCTION(name, result, ...) result (*name)(__VA_ARGS__);
static struct { HIP_ADAPTED_FUNCTIONS(DECLARE_HIP_FUNCTION) } hip;

enum { MAX_NESTING = 8 };
static _Thread_local int displaced[MAX_NESTING], depth;

static CUresult context_of_gpu(CUcontext *context, CUdevice gpu) {
    *context = (CUcontext)((uintptr_t)gpu + 1);
    return 0;
}

static CUresult context_of_stream(CUstream stream, CUcontext *context) {
    enum { INVALID_HANDLE = 400 };
    const int gpu = hip.GetStreamDeviceId(stream);
    return gpu < 0 ? INVALID_HANDLE : context_of_gpu(context, gpu);
}

static CUresult push_context(CUcontext context) {
    assert(depth < MAX_NESTING);
    CUresult result = amd_driver.CtxGetDevice(&displaced[depth]);
    result = result ? result : hip.SetDevice((int)(uintptr_t)context - 1);
    depth += result == 0;
    return result;
}

static CUresult pop_context(CUcontext *unused) {
    return hip.SetDevice(displaced[--depth]);
}

static CUresult name_error(CUresult result, const char **name) {
    *name = hip.GetErrorName(result);
    return 0;
}

static CUresult explain_error(CUresult result, const char **meaning) {
    *meaning = hip.GetErrorString(result);
    return 0;
}

/* Coherent, as CUDA's is, so that a running kernel sees what the host writes. */
static CUresult allocate_pinned(void **host, size_t bytes) {
    return hip.HostMalloc(host, bytes, HIP_HOST_COHERENT);
}

static CUresult upload(CUdeviceptr to, const void *from, size_t bytes, CUstream stream) {
    return hip.MemcpyHtoDAsync(to, (void *)from, bytes, stream);
}

#define WANT_RENAMED(cuda_name, name) {"hip" #name, &amd_driver.cuda_name},
#define WANT_ADAPTED(name, ...) {"hip" #name, &hip.name},

static ridge_status find_functions(void) {
    const wanted_symbol wanted[] = {HIP_RENAMED_FUNCTIONS(WANT_RENAMED)
                                        HIP_ADAPTED_FUNCTIONS(WANT_ADAPTED){NULL}};
    return rocm_load("libamdhip64.so", NEWEST_ROCM, wanted);
}

static ridge_status load(void) {
    static once_state state = ONCE_STATE_INIT;
    return set_up_once(&state, find_functions);
}

static ridge_status describe(CUdevice gpu, device_info *info, gpu_architecture *architecture) {
    static const char doing[] = "asking about the GPU";
    hip_properties properties;
    int version = 0;
    TRY(cuda_check(&amd_driver, amd_driver.DriverGetVersion(&version), doing));
    TRY(cuda_check(&amd_driver, hip.GetDeviceProperties(&properties, gpu), doing));
    *architecture = (gpu_architecture){.driver_major = version / 10000000};
    snprintf(architecture->name, sizeof architecture->name, "%s", properties.bytes + HIP_ARCHITECTURE_AT);
    snprintf(info->driver, sizeof info->driver, "HIP %d.%d, %s", architecture->driver_major,
             version / 100000 % 100, architecture->name);
    info->concurrent_streams = cuda_queue_count("GPU_MAX_HW_QUEUES", 4, 32);
    /* Cards after the gfx90 family have an Infinity Cache behind L2, which HIP does not report. */
    if (strncmp(architecture->name, "gfx90", strlen("gfx90")) != 0) {
        device_assume_cache(info);
    }
    return RIDGE_OK;
}

cuda_driver amd_driver = {
    .GetErrorName = name_error,
    .GetErrorString = explain_error,
    .DevicePrimaryCtxRetain = context_of_gpu,
    .CtxPushCurrent = push_context,
    .CtxPopCurrent = pop_context,
    .StreamGetCtx = context_of_stream,
    .MemAllocHost = allocate_pinned,
    .MemcpyHtoDAsync = upload,
    .name = "AMD's HIP runtime",
    .advice = "check rocminfo, HIP_VISIBLE_DEVICES, and that you may open /dev/kfd",
    .attributes = {.processors = 63,
                   .max_block_threads = 56,
                   .wave_threads = 87,
                   .l2_bytes = 19,
                   .has_memory_pools = 88},
    .max_threads_across = UINT32_MAX,
    .load = load,
    .describe = describe,
    .compile = hiprtc_compile,
};
