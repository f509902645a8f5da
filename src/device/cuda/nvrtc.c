/* Finding NVRTC, and choosing what to ask it for. */
#include "device/cuda/compiler.h"

#include "core/status.h"
#include "core/symbols.h"

#include <pthread.h>
#include <stdio.h>

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13, OLDEST_ARCHITECTURE_OF_13 = 75, MAX_ARCHITECTURES = 256 };

static struct {
    compiler_library library; /* With the functions for machine code. */
    int (*GetPTXSize)(void *program, size_t *size);
    int (*GetPTX)(void *program, char *code);
    int (*Version)(int *major, int *minor);
    int (*GetNumSupportedArchs)(int *count);
    int (*GetSupportedArchs)(int *architectures);
    bool is_loaded;
} nvrtc;

#define WANT_SHARED(name, ...) {"nvrtc" #name, &nvrtc.library.name},
#define WANT_OWN(name) {"nvrtc" #name, &nvrtc.name},

static bool load_from(const char *folder, int major) {
    const wanted_symbol wanted[] = {{"nvrtcGetCUBINSize", &nvrtc.library.GetCodeSize},
                                    {"nvrtcGetCUBIN", &nvrtc.library.GetCode},
                                    COMPILER_FUNCTIONS(WANT_SHARED) WANT_SHARED(GetErrorString, )
                                        WANT_OWN(GetPTXSize) WANT_OWN(GetPTX) WANT_OWN(Version)
                                            WANT_OWN(GetNumSupportedArchs) WANT_OWN(GetSupportedArchs){NULL}};
    char path[128];
    int minor = 0;
    snprintf(path, sizeof path, "%slibnvrtc.so.%d", folder, major);
    if (symbols_load(path, wanted, "") != RIDGE_OK || nvrtc.Version(&major, &minor) != 0) {
        return false;
    }
    /* NVRTC opens this by its bare name, which fails off the library path unless it is already loaded. */
    snprintf(path, sizeof path, "%slibnvrtc-builtins.so.%d.%d", folder, major, minor);
    symbols_load(path, &(wanted_symbol){NULL}, "");
    return true;
}

static ridge_status load(const gpu_architecture *architecture) {
    static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
    const int newest = architecture->number < OLDEST_ARCHITECTURE_OF_13
                           ? OLDEST_MAJOR
                           : (int)min_i64(architecture->driver_major, NEWEST_MAJOR);
    pthread_mutex_lock(&lock);
    for (int major = newest; major >= OLDEST_MAJOR && !nvrtc.is_loaded; major--) {
        nvrtc.is_loaded = load_from("", major) || load_from("/usr/local/cuda/lib64/", major);
    }
    const bool is_loaded = nvrtc.is_loaded;
    pthread_mutex_unlock(&lock);
    return is_loaded ? RIDGE_OK
                     : fail(RIDGE_UNAVAILABLE,
                            "libnvrtc.so.%d cannot be loaded; install the CUDA toolkit or conda-forge's "
                            "cuda-nvrtc, and put it on LD_LIBRARY_PATH",
                            newest);
}

/* The latest architecture that NVRTC knows, up to `wanted`. With none, NVRTC is left to refuse that one. */
static int nearest_known(int wanted) {
    int known[MAX_ARCHITECTURES], count = 0, nearest = 0;
    if (nvrtc.GetNumSupportedArchs(&count) != 0 || count > MAX_ARCHITECTURES ||
        nvrtc.GetSupportedArchs(known) != 0) {
        return wanted;
    }
    for (int i = 0; i < count; i++) {
        nearest = known[i] <= wanted && known[i] > nearest ? known[i] : nearest;
    }
    return nearest ? nearest : wanted;
}

ridge_status nvrtc_compile(const char *source, const char *defines, const gpu_architecture *architecture,
                           arena *scope, gpu_binary *binary) {
    TRY(load(architecture));
    /* A GPU that is newer than NVRTC gets PTX, which its driver finishes compiling. */
    const int nearest = nearest_known(architecture->number);
    const bool needs_ptx = nearest != architecture->number;
    compiler_library library = nvrtc.library;
    library.GetCodeSize = needs_ptx ? nvrtc.GetPTXSize : library.GetCodeSize;
    library.GetCode = needs_ptx ? nvrtc.GetPTX : library.GetCode;
    /* Without -w, warnings about the prelude's unused functions would push an error out of the message. */
    const char *options =
        arena_format(scope, "--gpu-architecture=%s_%d --fmad=false --std=c++17 --ptxas-options=-v -w %s",
                     needs_ptx ? "compute" : "sm", nearest, defines ? defines : "");
    TRY(allocated(options));
    return compile_with(&library, source, options, scope, binary);
}
