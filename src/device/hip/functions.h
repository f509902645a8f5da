/* How HIP spells the CUDA driver's functions (../cuda/driver.h). All have had these forms since ROCm 5.2. */
#pragma once

/* Those that differ in name alone: the name after "cu", and the one after "hip". */
#define HIP_RENAMED_FUNCTIONS(X)                                                                             \
    X(Init, Init)                                                                                            \
    X(DriverGetVersion, RuntimeGetVersion)                                                                   \
    X(DeviceGetCount, GetDeviceCount)                                                                        \
    X(DeviceGet, DeviceGet)                                                                                  \
    X(DeviceGetName, DeviceGetName)                                                                          \
    X(DeviceGetUuid, DeviceGetUuid)                                                                          \
    X(DeviceGetPCIBusId, DeviceGetPCIBusId)                                                                  \
    X(DeviceTotalMem, DeviceTotalMem)                                                                        \
    X(DeviceGetAttribute, DeviceGetAttribute)                                                                \
    X(CtxGetDevice, GetDevice)                                                                               \
    X(CtxSynchronize, DeviceSynchronize)                                                                     \
    X(MemGetInfo, MemGetInfo)                                                                                \
    X(MemAlloc, Malloc)                                                                                      \
    X(MemFree, Free)                                                                                         \
    X(MemPoolCreate, MemPoolCreate)                                                                          \
    X(MemPoolSetAttribute, MemPoolSetAttribute)                                                              \
    X(MemPoolDestroy, MemPoolDestroy)                                                                        \
    X(MemAllocFromPoolAsync, MallocFromPoolAsync)                                                            \
    X(MemFreeAsync, FreeAsync)                                                                               \
    X(ThreadExchangeStreamCaptureMode, ThreadExchangeStreamCaptureMode)                                      \
    X(MemFreeHost, HostFree)                                                                                 \
    X(MemcpyDtoHAsync, MemcpyDtoHAsync)                                                                      \
    X(MemcpyDtoDAsync, MemcpyDtoDAsync)                                                                      \
    X(MemsetD8Async, MemsetD8Async)                                                                          \
    X(StreamCreate, StreamCreateWithFlags)                                                                   \
    X(StreamSynchronize, StreamSynchronize)                                                                  \
    X(StreamDestroy, StreamDestroy)                                                                          \
    X(EventCreate, EventCreateWithFlags)                                                                     \
    X(EventRecord, EventRecord)                                                                              \
    X(EventSynchronize, EventSynchronize)                                                                    \
    X(EventElapsedTime, EventElapsedTime)                                                                    \
    X(EventDestroy, EventDestroy)                                                                            \
    X(ModuleLoadData, ModuleLoadData)                                                                        \
    X(ModuleGetFunction, ModuleGetFunction)                                                                  \
    X(ModuleUnload, ModuleUnload)                                                                            \
    X(LaunchKernel, ModuleLaunchKernel)

/* Those that amd.c adapts: the name after "hip", the result, and the parameters. */
#define HIP_ADAPTED_FUNCTIONS(X)                                                                             \
    X(GetErrorName, const char *, CUresult)                                                                  \
    X(GetErrorString, const char *, CUresult)                                                                \
    X(SetDevice, CUresult, int)                                                                              \
    X(GetStreamDeviceId, int, CUstream)                                                                      \
    X(GetDeviceProperties, CUresult, hip_properties *, int)                                                  \
    X(HostMalloc, CUresult, void **, size_t, unsigned)                                                       \
    X(MemcpyHtoDAsync, CUresult, CUdeviceptr, void *, size_t, CUstream)

enum {
    HIP_HOST_COHERENT = 0x40000000,
    /* ROCm 6 gave its longer hipDeviceProp_t a function of another name, and kept this one. */
    HIP_PROPERTIES_BYTES = 792,
    HIP_ARCHITECTURE_AT = 396
};

#ifndef HAS_CUDA_TYPES
typedef struct {
    _Alignas(8) char bytes[HIP_PROPERTIES_BYTES];
} hip_properties;
#endif
