/* OpenCL 1.2, through the ICD loader, and the devices of all its platforms. */
#pragma once

#include "core/base.h"

#define CL_TARGET_OPENCL_VERSION 120
#include <CL/cl.h>

#define OPENCL_FUNCTIONS(X)                                                                                  \
    X(GetPlatformIDs)                                                                                        \
    X(GetPlatformInfo)                                                                                       \
    X(GetDeviceIDs)                                                                                          \
    X(GetDeviceInfo)                                                                                         \
    X(CreateContext)                                                                                         \
    X(CreateCommandQueue)                                                                                    \
    X(GetCommandQueueInfo)                                                                                   \
    X(RetainCommandQueue)                                                                                    \
    X(ReleaseCommandQueue)                                                                                   \
    X(Flush)                                                                                                 \
    X(Finish)                                                                                                \
    X(CreateBuffer)                                                                                          \
    X(GetMemObjectInfo)                                                                                      \
    X(RetainMemObject)                                                                                       \
    X(ReleaseMemObject)                                                                                      \
    X(EnqueueReadBuffer)                                                                                     \
    X(EnqueueWriteBuffer)                                                                                    \
    X(EnqueueCopyBuffer)                                                                                     \
    X(EnqueueFillBuffer)                                                                                     \
    X(EnqueueMapBuffer)                                                                                      \
    X(EnqueueUnmapMemObject)                                                                                 \
    X(CreateProgramWithSource)                                                                               \
    X(BuildProgram)                                                                                          \
    X(GetProgramBuildInfo)                                                                                   \
    X(ReleaseProgram)                                                                                        \
    X(CreateKernel)                                                                                          \
    X(GetKernelWorkGroupInfo)                                                                                \
    X(SetKernelArg)                                                                                          \
    X(EnqueueNDRangeKernel)                                                                                  \
    X(ReleaseKernel)                                                                                         \
    X(EnqueueMarkerWithWaitList)                                                                             \
    X(WaitForEvents)                                                                                         \
    X(GetEventInfo)                                                                                          \
    X(GetEventProfilingInfo)                                                                                 \
    X(ReleaseEvent)

enum { MAX_OPENCL_DEVICES = 64 };

#define DECLARE_OPENCL_FUNCTION(name) __typeof__(cl##name) *(name);
typedef struct {
    OPENCL_FUNCTIONS(DECLARE_OPENCL_FUNCTION)
    cl_device_id devices[MAX_OPENCL_DEVICES]; /* GPUs first. */
    int device_count;
} opencl_driver;

/* Filled in by opencl_load. */
extern opencl_driver cl;

/* Loads the driver and lists the devices, the first time. RIDGE_UNAVAILABLE says what is missing. It
 * also refuses a process that has lost the driver, so whatever could wait for the driver calls it first. */
ridge_status opencl_load(void);

/* Whether this process is a fork of the one that loaded the driver, whose threads it then lacks. */
bool opencl_is_lost(void);

/* RIDGE_OK for success, or else a failure that says what was being done and what the driver answered. */
ridge_status opencl_check(cl_int result, const char *doing);
