/* The part of CUDA's driver API that Ridge calls. It is declared here so that building needs no CUDA toolkit;
 * tests/cuda holds these declarations against NVIDIA's. */
#pragma once

#include "core/base.h"

/* Functions are asked for as they were in this version, which is also the oldest driver that will do. */
enum { CUDA_API_VERSION = 12000 };

#ifndef CUDA_VERSION
typedef unsigned CUresult, CUdevice_attribute;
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
#endif

enum { CUDA_OUT_OF_MEMORY = 2, CUDA_STUB_LIBRARY = 34, CUDA_NO_DEVICE = 100 };

enum {
    CUDA_MAX_BLOCK_THREADS = 1,
    CUDA_MULTIPROCESSORS = 16,
    CUDA_L2_BYTES = 38,
    CUDA_CAPABILITY_MAJOR = 75,
    CUDA_CAPABILITY_MINOR = 76
};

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
typedef struct {
    CUDA_FUNCTIONS(DECLARE_CUDA_FUNCTION)
    int version; /* Of the driver: 13000 for 13.0. */
} cuda_driver;

/* Filled in by cuda_load. */
extern cuda_driver cuda;

/* Loads and starts the driver, the first time. RIDGE_UNAVAILABLE says what is missing. */
ridge_status cuda_load(void);

/* RIDGE_OK for success, or else a failure that says what was being done and what the driver answered. */
ridge_status cuda_check(CUresult result, const char *doing);
