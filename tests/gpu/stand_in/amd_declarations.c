/* Holds Ridge's declarations against AMD's, by reading CUDA's types as HIP's. It only has to compile. */
#include <hip/hip_runtime_api.h>

#define HAS_CUDA_TYPES
typedef hipError_t CUresult;
typedef hipDevice_t CUdevice;
typedef hipDeviceAttribute_t CUdevice_attribute;
typedef hipDeviceptr_t CUdeviceptr;
typedef hipCtx_t CUcontext;
typedef hipModule_t CUmodule;
typedef hipFunction_t CUfunction;
typedef hipStream_t CUstream;
typedef hipEvent_t CUevent;
typedef hipUUID CUuuid;
typedef hipMemPool_t CUmemoryPool;
typedef hipMemPoolProps CUmemPoolProps;
typedef hipMemPoolAttr CUmemPool_attribute;
typedef hipStreamCaptureMode CUstreamCaptureMode;
typedef hipDeviceProp_t hip_properties;

#include "device/cuda/driver.h"
#include "device/hip/functions.h"

#define CHECK_RENAMED(cuda_name, name)                                                                       \
    _Static_assert(__builtin_types_compatible_p(__typeof__(amd_driver.cuda_name), __typeof__(&hip##name)),   \
                   "hip" #name);
HIP_RENAMED_FUNCTIONS(CHECK_RENAMED)

#define CHECK_ADAPTED(name, result, ...)                                                                     \
    _Static_assert(__builtin_types_compatible_p(result(*)(__VA_ARGS__), __typeof__(&hip##name)), #name);
HIP_ADAPTED_FUNCTIONS(CHECK_ADAPTED)

_Static_assert(CUDA_OUT_OF_MEMORY == (int)hipErrorOutOfMemory && CUDA_NO_DEVICE == (int)hipErrorNoDevice &&
                   CUDA_STREAM_NON_BLOCKING == hipStreamNonBlocking &&
                   CUDA_CAPTURE_RELAXED == (int)hipStreamCaptureModeRelaxed &&
                   CUDA_ALLOCATION_PINNED == (int)hipMemAllocationTypePinned &&
                   CUDA_LOCATION_DEVICE == (int)hipMemLocationTypeDevice &&
                   CUDA_POOL_RELEASE_THRESHOLD == (int)hipMemPoolAttrReleaseThreshold,
               "the constants that Ridge shares between CUDA and HIP are AMD's");

_Static_assert(sizeof(cuda_pool_properties) == sizeof(hipMemPoolProps) &&
                   offsetof(cuda_pool_properties, gpu) == offsetof(hipMemPoolProps, location.id) &&
                   HIP_PROPERTIES_BYTES == sizeof(hipDeviceProp_t) &&
                   HIP_ARCHITECTURE_AT == offsetof(hipDeviceProp_t, gcnArchName),
               "Ridge's structs are laid out as AMD's");
