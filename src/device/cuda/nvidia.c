/* What is particular to NVIDIA's driver. */
#include "device/cuda/driver.h"

#include "core/once.h"
#include "core/status.h"
#include "core/symbols.h"

#include <stdio.h>

enum { STUB_LIBRARY = 34, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76 };

/* dlsym alone would give the oldest form of each function, such as the one with 32-bit sizes. */
typedef struct {
    CUresult (*get_address)(const char *, void **, int, uint64_t, unsigned *);
    CUresult result;
} versioned_finder;

static void *find_versioned(void *source, const char *name) {
    versioned_finder *finder = source;
    void *function = NULL;
    finder->result = finder->get_address(name, &function, CUDA_API_VERSION, 0, NULL);
    return finder->result == 0 ? function : NULL;
}

#define WANT_CUDA_FUNCTION(name, ...) {"cu" #name, &nvidia_driver.name},

static ridge_status find_functions(void) {
    static const char cure[] = "install NVIDIA's driver, for CUDA 12 or later";
    versioned_finder finder = {NULL};
    TRY(symbols_load("libcuda.so.1", (wanted_symbol[]){{"cuGetProcAddress_v2", &finder.get_address}, {NULL}},
                     cure));
    const wanted_symbol wanted[] = {CUDA_FUNCTIONS(WANT_CUDA_FUNCTION){NULL}};
    const char *missing = symbols_find(find_versioned, &finder, wanted);
    if (finder.result == STUB_LIBRARY) {
        return fail(RIDGE_UNAVAILABLE, "libcuda.so.1 is the toolkit's stub; %s", cure);
    }
    return missing ? fail(RIDGE_UNAVAILABLE, "NVIDIA's driver does not give %s (error %u)", missing,
                          finder.result)
                   : RIDGE_OK;
}

static ridge_status load(void) {
    static once_state state = ONCE_STATE_INIT;
    return set_up_once(&state, find_functions);
}

static ridge_status describe(CUdevice gpu, device_info *info, gpu_architecture *architecture) {
    static const char doing[] = "asking about the GPU";
    const cuda_driver *driver = &nvidia_driver;
    int major = 0, minor = 0, version = 0;
    TRY(cuda_check(driver, driver->DriverGetVersion(&version), doing));
    TRY(cuda_check(driver, driver->DeviceGetAttribute(&major, CAPABILITY_MAJOR, gpu), doing));
    TRY(cuda_check(driver, driver->DeviceGetAttribute(&minor, CAPABILITY_MINOR, gpu), doing));
    *architecture = (gpu_architecture){.number = 10 * major + minor, .driver_major = version / 1000};
    snprintf(architecture->name, sizeof architecture->name, "sm_%d", architecture->number);
    snprintf(info->driver, sizeof info->driver, "CUDA %d.%d, %s", version / 1000, version % 1000 / 10,
             architecture->name);
    info->concurrent_streams = cuda_queue_count("CUDA_DEVICE_MAX_CONNECTIONS", 8, 32);
    return RIDGE_OK;
}

cuda_driver nvidia_driver = {
    .name = "NVIDIA's driver",
    .advice = "check nvidia-smi and CUDA_VISIBLE_DEVICES",
    .attributes = {.processors = 16,
                   .max_block_threads = 1,
                   .wave_threads = 10,
                   .l2_bytes = 38,
                   .has_memory_pools = 115},
    .max_threads_across = INT64_MAX,
    .load = load,
    .describe = describe,
    .compile = nvrtc_compile,
};
