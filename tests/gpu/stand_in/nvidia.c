/* The stand-in as libcuda.so.1. It also holds Ridge's declarations against NVIDIA's. */
#include "core.h"

#include <cudaTypedefs.h>
#include <stdlib.h>
#include <string.h>

_Static_assert(CUDA_OUT_OF_MEMORY == (int)CUDA_ERROR_OUT_OF_MEMORY &&
                   CUDA_NO_DEVICE == (int)CUDA_ERROR_NO_DEVICE &&
                   CUDA_STREAM_NON_BLOCKING == (int)CU_STREAM_NON_BLOCKING &&
                   CUDA_CAPTURE_RELAXED == (int)CU_STREAM_CAPTURE_MODE_RELAXED &&
                   sizeof(cuda_pool_properties) == sizeof(CUmemPoolProps),
               "Ridge's constants are NVIDIA's");

#define CHECK_TYPES(name, version, ...)                                                                      \
    _Static_assert(__builtin_types_compatible_p(PFN_cu##name##_v##version, CUresult(*)(__VA_ARGS__)),        \
                   "cu" #name);
CUDA_FUNCTIONS(CHECK_TYPES)

enum { MAX_DEPTH = 8 };
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

unsigned wave_threads_of(CUdevice gpu) {
    return 32;
}

CUcontext current_context(void) {
    REQUIRE(depth > 0 && stack[depth - 1]->is_active);
    return stack[depth - 1];
}

int pushed_contexts(void) {
    return depth;
}

CUresult core_DriverGetVersion(int *version) {
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

CUresult core_DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice gpu) {
    const char *chosen = getenv("STAND_IN_SM");
    const int architecture = chosen && gpu == 0 ? (int)strtol(chosen, NULL, 10) : 80 + 10 * gpu;
    *value = attribute == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK      ? 1024
             : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT     ? 4
             : attribute == CU_DEVICE_ATTRIBUTE_WARP_SIZE                ? 32
             : attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE            ? 1 << 20
             : attribute == CU_DEVICE_ATTRIBUTE_MEMORY_POOLS_SUPPORTED   ? 1
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? architecture / 10
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? architecture % 10
                                                                         : -1;
    REQUIRE(*value >= 0);
    return ask_about(gpu);
}

CUresult core_DevicePrimaryCtxRetain(CUcontext *context, CUdevice gpu) {
    *context = &contexts[gpu];
    contexts[gpu].is_active = true;
    return ask_about(gpu);
}

CUresult core_CtxPushCurrent(CUcontext context) {
    REQUIRE(context >= contexts && context < contexts + GPUS && depth < MAX_DEPTH);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

CUresult core_CtxPopCurrent(CUcontext *context) {
    *context = current_context();
    depth--;
    return CUDA_SUCCESS;
}

CUresult core_CtxGetDevice(CUdevice *gpu) {
    *gpu = current_context()->gpu;
    return ask_about(*gpu);
}

#define LIST_FUNCTION(name, ...) {"cu" #name, core_##name},

STAND_IN_API CUresult cuGetProcAddress_v2(const char *symbol, void **pfn, int cudaVersion, cuuint64_t flags,
                                          CUdriverProcAddressQueryResult *symbolStatus) {
    static const struct {
        const char *name;
        void *function;
    } functions[] = {CUDA_FUNCTIONS(LIST_FUNCTION)};
    /* A later version would get other forms of cuCtxSynchronize and cuStreamGetCtx. */
    REQUIRE(cudaVersion == 12000 && flags == CU_GET_PROC_ADDRESS_DEFAULT);
    *pfn = NULL;
    for (size_t i = 0; i < COUNT_OF(functions); i++) {
        *pfn = strcmp(functions[i].name, symbol) == 0 ? functions[i].function : *pfn;
    }
    return CUDA_SUCCESS;
}
