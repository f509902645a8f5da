/* The stand-in as libamdhip64.so.6, written against AMD's header. */
#include "core.h"

#include <hip/hip_runtime_api.h>
#include <stdio.h>

static _Thread_local int current_gpu;

unsigned wave_threads_of(CUdevice gpu) {
    return gpu == 0 ? 64 : 32;
}

CUcontext current_context(void) {
    return &contexts[current_gpu];
}

/* Tests leave the first GPU current, and so must Ridge. */
int pushed_contexts(void) {
    return current_gpu;
}

hipError_t hipSetDevice(int deviceId) {
    REQUIRE(deviceId >= 0 && deviceId < GPUS);
    current_gpu = deviceId;
    return hipSuccess;
}

hipError_t hipGetDevice(int *deviceId) {
    *deviceId = current_gpu;
    return hipSuccess;
}

int hipGetStreamDeviceId(hipStream_t stream) {
    REQUIRE(!stream || ((object *)stream)->kind == STREAM);
    return stream ? ((object *)stream)->context->gpu : current_gpu;
}

hipError_t hipRuntimeGetVersion(int *runtimeVersion) {
    *runtimeVersion = 60342134;
    return hipSuccess;
}

const char *hipGetErrorName(hipError_t hip_error) {
    const char *name = NULL;
    core_GetErrorName((CUresult)hip_error, &name);
    return name;
}

const char *hipGetErrorString(hipError_t hipError) {
    const char *meaning = NULL;
    core_GetErrorString((CUresult)hipError, &meaning);
    return meaning;
}

hipError_t hipGetDeviceProperties(hipDeviceProp_t *prop, int deviceId) {
    *prop = (hipDeviceProp_t){0};
    snprintf(prop->gcnArchName, sizeof prop->gcnArchName, deviceId ? "gfx1100" : "gfx90a:sramecc+:xnack-");
    return (hipError_t)ask_about(deviceId);
}

hipError_t hipDeviceGetAttribute(int *pi, hipDeviceAttribute_t attr, int deviceId) {
    *pi = attr == hipDeviceAttributeMaxThreadsPerBlock     ? 1024
          : attr == hipDeviceAttributeMultiprocessorCount  ? 4
          : attr == hipDeviceAttributeWarpSize             ? (int)wave_threads_of(deviceId)
          : attr == hipDeviceAttributeL2CacheSize          ? 1 << 20
          : attr == hipDeviceAttributeMemoryPoolsSupported ? 1
                                                           : -1;
    REQUIRE(*pi >= 0);
    return (hipError_t)ask_about(deviceId);
}

hipError_t hipHostMalloc(void **ptr, size_t size, unsigned flags) {
    REQUIRE(flags == hipHostMallocCoherent);
    return (hipError_t)core_MemAllocHost(ptr, size);
}

hipError_t hipModuleLaunchKernel(hipFunction_t f, unsigned gridDimX, unsigned gridDimY, unsigned gridDimZ,
                                 unsigned blockDimX, unsigned blockDimY, unsigned blockDimZ,
                                 unsigned sharedMemBytes, hipStream_t stream, void **kernelParams,
                                 void **extra) {
    REQUIRE((uint64_t)gridDimX * blockDimX <= UINT32_MAX);
    return (hipError_t)core_LaunchKernel((void *)f, gridDimX, gridDimY, gridDimZ, blockDimX, blockDimY,
                                         blockDimZ, sharedMemBytes, (void *)stream, kernelParams, extra);
}

#define FORWARD(function, call)                                                                              \
    hipError_t function {                                                                                    \
        return (hipError_t)core_##call;                                                                      \
    }

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
FORWARD(hipInit(unsigned flags), Init(flags))
FORWARD(hipGetDeviceCount(int *count), DeviceGetCount(count))
FORWARD(hipDeviceGet(hipDevice_t *gpu, int ordinal), DeviceGet(gpu, ordinal))
FORWARD(hipDeviceGetName(char *name, int len, hipDevice_t gpu), DeviceGetName(name, len, gpu))
FORWARD(hipDeviceGetUuid(hipUUID *uuid, hipDevice_t gpu), DeviceGetUuid((CUuuid *)uuid, gpu))
FORWARD(hipDeviceGetPCIBusId(char *pciBusId, int len, int gpu), DeviceGetPCIBusId(pciBusId, len, gpu))
FORWARD(hipDeviceTotalMem(size_t *bytes, hipDevice_t gpu), DeviceTotalMem(bytes, gpu))
FORWARD(hipDeviceSynchronize(void), CtxSynchronize())
FORWARD(hipMemGetInfo(size_t *free, size_t *total), MemGetInfo(free, total))
FORWARD(hipMalloc(void **ptr, size_t size), MemAlloc((CUdeviceptr *)ptr, size))
FORWARD(hipFree(void *ptr), MemFree((CUdeviceptr)ptr))
FORWARD(hipHostFree(void *ptr), MemFreeHost(ptr))
FORWARD(hipMemPoolCreate(hipMemPool_t *pool, const hipMemPoolProps *props),
        MemPoolCreate((void *)pool, (const void *)props))
FORWARD(hipMemPoolSetAttribute(hipMemPool_t pool, hipMemPoolAttr attr, void *value),
        MemPoolSetAttribute((void *)pool, (unsigned)attr, value))
FORWARD(hipMemPoolDestroy(hipMemPool_t pool), MemPoolDestroy((void *)pool))
FORWARD(hipMallocFromPoolAsync(void **ptr, size_t size, hipMemPool_t pool, hipStream_t stream),
        MemAllocFromPoolAsync((void *)ptr, size, (void *)pool, (void *)stream))
FORWARD(hipFreeAsync(void *ptr, hipStream_t stream), MemFreeAsync((CUdeviceptr)ptr, (void *)stream))
FORWARD(hipThreadExchangeStreamCaptureMode(hipStreamCaptureMode *mode),
        ThreadExchangeStreamCaptureMode((void *)mode))
FORWARD(hipMemcpyHtoDAsync(hipDeviceptr_t dst, void *src, size_t size, hipStream_t stream),
        MemcpyHtoDAsync((CUdeviceptr)dst, src, size, (void *)stream))
FORWARD(hipMemcpyDtoHAsync(void *dst, hipDeviceptr_t src, size_t size, hipStream_t stream),
        MemcpyDtoHAsync(dst, (CUdeviceptr)src, size, (void *)stream))
FORWARD(hipMemcpyDtoDAsync(hipDeviceptr_t dst, hipDeviceptr_t src, size_t size, hipStream_t stream),
        MemcpyDtoDAsync((CUdeviceptr)dst, (CUdeviceptr)src, size, (void *)stream))
FORWARD(hipMemsetD8Async(hipDeviceptr_t dest, unsigned char value, size_t count, hipStream_t stream),
        MemsetD8Async((CUdeviceptr)dest, value, count, (void *)stream))
FORWARD(hipStreamCreateWithFlags(hipStream_t *stream, unsigned flags), StreamCreate((void *)stream, flags))
FORWARD(hipStreamSynchronize(hipStream_t stream), StreamSynchronize((void *)stream))
FORWARD(hipStreamDestroy(hipStream_t stream), StreamDestroy((void *)stream))
FORWARD(hipEventCreateWithFlags(hipEvent_t *event, unsigned flags), EventCreate((void *)event, flags))
FORWARD(hipEventRecord(hipEvent_t event, hipStream_t stream), EventRecord((void *)event, (void *)stream))
FORWARD(hipEventSynchronize(hipEvent_t event), EventSynchronize((void *)event))
FORWARD(hipEventElapsedTime(float *ms, hipEvent_t start, hipEvent_t stop),
        EventElapsedTime(ms, (void *)start, (void *)stop))
FORWARD(hipEventDestroy(hipEvent_t event), EventDestroy((void *)event))
FORWARD(hipModuleLoadData(hipModule_t *module, const void *image), ModuleLoadData((void *)module, image))
FORWARD(hipModuleGetFunction(hipFunction_t *function, hipModule_t module, const char *name),
        ModuleGetFunction((void *)function, (void *)module, name))
FORWARD(hipModuleUnload(hipModule_t module), ModuleUnload((void *)module))
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
