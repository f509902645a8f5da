/* Finding hipRTC, and choosing what to ask it for. */
#include "device/cuda/compiler.h"

#include "device/hip/rocm.h"

#include <pthread.h>

static compiler_library hiprtc;

#define WANT(name, ...) {"hiprtc" #name, &hiprtc.name},

static ridge_status load(const gpu_architecture *architecture) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    static bool is_loaded;
    const wanted_symbol wanted[] = {COMPILER_FUNCTIONS(WANT) WANT(GetErrorString, ) WANT(GetCodeSize, )
                                        WANT(GetCode, ){NULL}};
    pthread_mutex_lock(&lock);
    ridge_status status =
        is_loaded ? RIDGE_OK : rocm_load("libhiprtc.so", architecture->driver_major, wanted);
    is_loaded = status == RIDGE_OK;
    pthread_mutex_unlock(&lock);
    return status;
}

ridge_status hiprtc_compile(const char *source, const char *defines, const gpu_architecture *architecture,
                            arena *scope, gpu_binary *binary) {
    TRY(load(architecture));
    const char *options = arena_format(scope, "--offload-arch=%s -ffp-contract=off -std=c++17 -O3 -w %s",
                                       architecture->name, defines ? defines : "");
    TRY(allocated(options));
    return compile_with(&hiprtc, source, options, scope, binary);
}
