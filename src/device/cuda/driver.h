/* The part of CUDA's driver API that Ridge calls, as a table that NVIDIA's driver fills in here, and AMD's
 * HIP in ../hip. It is declared here so that building needs no toolkit; tests/gpu holds these declarations
 * against both makers' headers. */
#pragma once

#include "device/cuda/compiler.h"
#include "device/device.h"

/* Functions are asked for as they were in this version, which is also the oldest driver that will do. */
enum { CUDA_API_VERSION = 12000 };

#ifndef HAS_CUDA_TYPES
typedef unsigned CUresult, CUdevice_attribute, CUmemPool_attribute, CUstreamCaptureMode;
typedef int CUdevice;
typedef unsigned long long CUdeviceptr;
typedef struct CUctx_st *CUcontext;
typedef struct CUmod_st *CUmodule;
typedef struct CUfunc_st *CUfunction;
typedef struct CUstream_st *CUstream;
typedef struct CUevent_st *CUevent;
typedef struct {
    char bytes[16];
} CUuuid;
typedef struct CUmemPoolHandle_st *CUmemoryPool;
typedef struct cuda_pool_properties CUmemPoolProps;
#endif

typedef struct cuda_pool_properties {
    unsigned allocation_type, handle_types, location_type;
    int gpu;
    void *reserved[9];
} cuda_pool_properties;

/* These have the same values in HIP. */
enum {
    CUDA_OUT_OF_MEMORY = 2,
    CUDA_NO_DEVICE = 100,
    CUDA_STREAM_NON_BLOCKING = 1,
    CUDA_CAPTURE_RELAXED = 2,
    CUDA_ALLOCATION_PINNED = 1,
    CUDA_LOCATION_DEVICE = 1,
    CUDA_POOL_RELEASE_THRESHOLD = 4
};

/* The numbers by which a driver's DeviceGetAttribute knows these. */
typedef struct {
    CUdevice_attribute processors, max_block_threads, wave_threads, l2_bytes, has_memory_pools;
} cuda_attributes;

/* Each is the name after "cu", the version in which it got this form, and its parameters. */
#define CUDA_FUNCTIONS(X)                                                                                    \
    X(GetErrorName, 6000, CUresult, const char **)                                                           \
    X(GetErrorString, 6000, CUresult, const char **)                                                         \
    X(Init, 2000, unsigned)                                                                                  \
    X(DriverGetVersion, 2020, int *)                                                                         \
    X(DeviceGetCount, 2000, int *)                                                                           \
    X(DeviceGet, 2000, CUdevice *, int)                                                                      \
    X(DeviceGetName, 2000, char *, int, CUdevice)                                                            \
    X(DeviceGetUuid, 11040, CUuuid *, CUdevice)                                                              \
    X(DeviceGetPCIBusId, 4010, char *, int, CUdevice)                                                        \
    X(DeviceTotalMem, 3020, size_t *, CUdevice)                                                              \
    X(DeviceGetAttribute, 2000, int *, CUdevice_attribute, CUdevice)                                         \
    X(DevicePrimaryCtxRetain, 7000, CUcontext *, CUdevice)                                                   \
    X(CtxPushCurrent, 4000, CUcontext)                                                                       \
    X(CtxPopCurrent, 4000, CUcontext *)                                                                      \
    X(CtxGetDevice, 2000, CUdevice *)                                                                        \
    X(CtxSynchronize, 2000, void)                                                                            \
    X(MemGetInfo, 3020, size_t *, size_t *)                                                                  \
    X(MemAlloc, 3020, CUdeviceptr *, size_t)                                                                 \
    X(MemFree, 3020, CUdeviceptr)                                                                            \
    X(MemPoolCreate, 11020, CUmemoryPool *, const CUmemPoolProps *)                                          \
    X(MemPoolSetAttribute, 11020, CUmemoryPool, CUmemPool_attribute, void *)                                 \
    X(MemPoolDestroy, 11020, CUmemoryPool)                                                                   \
    X(MemAllocFromPoolAsync, 11020, CUdeviceptr *, size_t, CUmemoryPool, CUstream)                           \
    X(MemFreeAsync, 11020, CUdeviceptr, CUstream)                                                            \
    X(ThreadExchangeStreamCaptureMode, 10010, CUstreamCaptureMode *)                                         \
    X(MemAllocHost, 3020, void **, size_t)                                                                   \
    X(MemFreeHost, 2000, void *)                                                                             \
    X(MemcpyHtoDAsync, 3020, CUdeviceptr, const void *, size_t, CUstream)                                    \
    X(MemcpyDtoHAsync, 3020, void *, CUdeviceptr, size_t, CUstream)                                          \
    X(MemcpyDtoDAsync, 3020, CUdeviceptr, CUdeviceptr, size_t, CUstream)                                     \
    X(MemsetD8Async, 3020, CUdeviceptr, unsigned char, size_t, CUstream)                                     \
    X(StreamCreate, 2000, CUstream *, unsigned)                                                              \
    X(StreamGetCtx, 9020, CUstream, CUcontext *)                                                             \
    X(StreamSynchronize, 2000, CUstream)                                                                     \
    X(StreamDestroy, 4000, CUstream)                                                                         \
    X(EventCreate, 2000, CUevent *, unsigned)                                                                \
    X(EventRecord, 2000, CUevent, CUstream)                                                                  \
    X(EventSynchronize, 2000, CUevent)                                                                       \
    X(EventElapsedTime, 2000, float *, CUevent, CUevent)                                                     \
    X(EventDestroy, 4000, CUevent)                                                                           \
    X(ModuleLoadData, 2000, CUmodule *, const void *)                                                        \
    X(ModuleGetFunction, 2000, CUfunction *, CUmodule, const char *)                                         \
    X(ModuleUnload, 2000, CUmodule)                                                                          \
    X(LaunchKernel, 4000, CUfunction, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned, unsigned,  \
      CUstream, void **, void **)

#define DECLARE_CUDA_FUNCTION(name, version, ...) CUresult (*name)(__VA_ARGS__);
typedef struct cuda_driver {
    CUDA_FUNCTIONS(DECLARE_CUDA_FUNCTION)
    const char *name, *advice; /* For messages: what it is called, and what to do if it sees no GPU. */
    cuda_attributes attributes;
    int64_t max_threads_across; /* Of all the blocks in one row of a launch. */

    /* Fills in the functions. RIDGE_UNAVAILABLE says what is missing. */
    ridge_status (*load)(void);
    /* Adds to `info` what only this maker's driver knows, and says what to compile for. */
    ridge_status (*describe)(CUdevice gpu, device_info *info, gpu_architecture *architecture);
    gpu_compiler *compile;
} cuda_driver;

/* RIDGE_OK for success, or else a failure that says what was being done and what the driver answered. */
ridge_status cuda_check(const cuda_driver *driver, CUresult result, const char *doing);

/* The number of hardware queues: a driver's default, unless the environment sets `variable`. */
int32_t cuda_queue_count(const char *variable, int32_t usual, int32_t most);

/* The two backends are the same code on different drivers. */
extern cuda_driver nvidia_driver, amd_driver;
