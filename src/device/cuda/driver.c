#include "device/cuda/driver.h"

#include "core/once.h"
#include "core/status.h"

#include <dlfcn.h>

cuda_driver cuda;

ridge_status cuda_check(CUresult result, const char *doing) {
    if (result == 0) {
        return RIDGE_OK;
    }
    const char *name = NULL, *meaning = NULL;
    cuda.GetErrorName(result, &name);
    cuda.GetErrorString(result, &meaning);
    return fail(result == CUDA_OUT_OF_MEMORY ? RIDGE_OUT_OF_MEMORY : RIDGE_DEVICE_ERROR, "%s: %s (%s, %u)",
                doing, meaning ? meaning : "an unknown error", name ? name : "CUresult", result);
}

#define LIST_CUDA_FUNCTION(name, ...) {"cu" #name, (void **)&cuda.name},

static ridge_status find_functions(void *library) {
    /* dlsym alone would give the oldest form of each function, such as the one with 32-bit sizes. */
    CUresult (*find)(const char *, void **, int, uint64_t, unsigned *) =
        dlsym(library, "cuGetProcAddress_v2");
    if (!find) {
        return fail(RIDGE_UNAVAILABLE, "NVIDIA's driver is too old; install one for CUDA 12 or later");
    }
    const struct {
        const char *name;
        void **function;
    } wanted[] = {CUDA_FUNCTIONS(LIST_CUDA_FUNCTION)};
    for (size_t i = 0; i < COUNT_OF(wanted); i++) {
        CUresult result = find(wanted[i].name, wanted[i].function, CUDA_API_VERSION, 0, NULL);
        if (result == CUDA_STUB_LIBRARY) {
            return fail(RIDGE_UNAVAILABLE, "libcuda.so.1 is the toolkit's stub; install NVIDIA's driver");
        }
        if (result != 0 || !*wanted[i].function) {
            return fail(RIDGE_UNAVAILABLE, "NVIDIA's driver does not give %s (error %u)", wanted[i].name,
                        result);
        }
    }
    return RIDGE_OK;
}

static ridge_status start_driver(void) {
    void *library = dlopen("libcuda.so.1", RTLD_NOW | RTLD_LOCAL);
    if (!library) {
        return fail(RIDGE_UNAVAILABLE, "libcuda.so.1 cannot be loaded; install NVIDIA's driver");
    }
    TRY(find_functions(library));
    CUresult result = cuda.Init(0);
    if (result == CUDA_NO_DEVICE) {
        return fail(RIDGE_UNAVAILABLE,
                    "NVIDIA's driver sees no GPU; check nvidia-smi and CUDA_VISIBLE_DEVICES");
    }
    if (cuda_check(result, "starting NVIDIA's driver") != RIDGE_OK) {
        return RIDGE_UNAVAILABLE;
    }
    return cuda_check(cuda.DriverGetVersion(&cuda.version), "asking for the driver's version");
}

ridge_status cuda_load(void) {
    static once_state state = ONCE_STATE_INIT;
    return set_up_once(&state, start_driver);
}
