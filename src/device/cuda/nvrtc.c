#include "device/cuda/nvrtc.h"

#include "core/status.h"

#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <string.h>

extern const char prelude_cl[];

enum { OLDEST_MAJOR = 12, NEWEST_MAJOR = 13, OLDEST_ARCHITECTURE_OF_13 = 75, MAX_OPTIONS = 64 };

static struct {
    const char *(*GetErrorString)(int result);
    int (*CreateProgram)(void **program, const char *source, const char *name, int header_count,
                         const char *const *headers, const char *const *header_names);
    int (*CompileProgram)(void *program, int option_count, const char *const *options);
    int (*GetProgramLogSize)(void *program, size_t *size);
    int (*GetProgramLog)(void *program, char *log);
    int (*GetCUBINSize)(void *program, size_t *size);
    int (*GetCUBIN)(void *program, char *code);
    int (*DestroyProgram)(void **program);
} nvrtc;

/* Guards the table above while it is filled, and the recent programs. */
static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;

/* NVRTC opens this by its bare name, which fails off the library path unless it is already loaded. */
static void open_builtins(void *library, const char *folder) {
    int (*get_version)(int *major, int *minor) = dlsym(library, "nvrtcVersion");
    int major = 0, minor = 0;
    if (get_version && get_version(&major, &minor) == 0) {
        char path[128];
        snprintf(path, sizeof path, "%slibnvrtc-builtins.so.%d.%d", folder, major, minor);
        dlopen(path, RTLD_NOW | RTLD_LOCAL);
    }
}

static void *open_library(int newest) {
    static const char *const folders[] = {"", "/usr/local/cuda/lib64/"};
    void *library = NULL;
    for (int major = newest; major >= OLDEST_MAJOR && !library; major--) {
        for (size_t i = 0; i < COUNT_OF(folders) && !library; i++) {
            char path[64];
            snprintf(path, sizeof path, "%slibnvrtc.so.%d", folders[i], major);
            library = dlopen(path, RTLD_NOW | RTLD_LOCAL);
            if (library) {
                open_builtins(library, folders[i]);
            }
        }
    }
    return library;
}

#define FIND(name) (nvrtc.name = dlsym(library, "nvrtc" #name))

static ridge_status load(int architecture, int driver_version) {
    if (nvrtc.DestroyProgram) {
        return RIDGE_OK;
    }
    int newest = driver_version ? driver_version / 1000 : NEWEST_MAJOR;
    newest = architecture < OLDEST_ARCHITECTURE_OF_13 ? OLDEST_MAJOR : newest;
    void *library = open_library(newest);
    if (library && FIND(GetErrorString) && FIND(CreateProgram) && FIND(CompileProgram) &&
        FIND(GetProgramLogSize) && FIND(GetProgramLog) && FIND(GetCUBINSize) && FIND(GetCUBIN) &&
        FIND(DestroyProgram)) {
        return RIDGE_OK;
    }
    return fail(RIDGE_UNAVAILABLE,
                "libnvrtc.so.%d cannot be loaded; install the CUDA toolkit or conda-forge's cuda-nvrtc, and "
                "put it on LD_LIBRARY_PATH",
                newest);
}

static ridge_status check(int result) {
    return result == 0 ? RIDGE_OK
                       : fail(RIDGE_DEVICE_ERROR, "NVRTC failed: %s", nvrtc.GetErrorString(result));
}

static void destroy_program(void *handle) {
    nvrtc.DestroyProgram(&handle);
}

static ridge_status fetch(int (*get_size)(void *, size_t *), int (*get)(void *, char *), void *program,
                          arena *scope, const void **bytes, size_t *size) {
    TRY(check(get_size(program, size)));
    char *buffer = arena_allocate(scope, (int64_t)*size + 1, 1);
    TRY(allocated(buffer));
    *bytes = buffer;
    return check(get(program, buffer));
}

static ridge_status compile(const char *source, const char *settings, arena *scope, cuda_binary *binary) {
    char *text = arena_format(scope, "%s\n#line 1\n%s", prelude_cl, source);
    char *words = arena_format(scope, "%s", settings);
    TRY(allocated(text ? words : NULL));
    /* Warnings about the prelude's unused functions would push a build's error out of the message. */
    const char *options[MAX_OPTIONS] = {"--fmad=false", "--std=c++17", "--ptxas-options=-v", "-w"};
    int count = 4;
    for (const char *word; count < MAX_OPTIONS && (word = strsep(&words, " "));) {
        options[count] = word;
        count += word[0] != '\0';
    }
    void *program = NULL;
    TRY(check(nvrtc.CreateProgram(&program, text, "kernel.cu", 0, NULL, NULL)));
    TRY(arena_defer(scope, destroy_program, program));
    int result = nvrtc.CompileProgram(program, count, options);
    size_t log_size = 0;
    TRY(fetch(nvrtc.GetProgramLogSize, nvrtc.GetProgramLog, program, scope, (const void **)&binary->log,
              &log_size));
    if (result != 0) {
        return fail(RIDGE_DEVICE_ERROR, "the build failed (%s):\n%s", nvrtc.GetErrorString(result),
                    binary->log);
    }
    return fetch(nvrtc.GetCUBINSize, nvrtc.GetCUBIN, program, scope, &binary->code, &binary->size);
}

/* A build takes a large part of a second, and every context and GPU of a process wants the same programs. */
enum { RECENT_PROGRAMS = 128 };

static struct recent_program {
    arena scope;
    const char *source, *settings;
    cuda_binary binary;
} recent[RECENT_PROGRAMS];

static ridge_status copy_binary(cuda_binary from, arena *scope, cuda_binary *to) {
    void *code = arena_allocate(scope, (int64_t)from.size, 1);
    const char *log = arena_format(scope, "%s", from.log);
    TRY(allocated(code ? log : NULL));
    *to = (cuda_binary){memcpy(code, from.code, from.size), from.size, log};
    return RIDGE_OK;
}

static ridge_status recall(const char *source, const char *settings, arena *scope, cuda_binary *binary) {
    for (const struct recent_program *known = recent; known < recent + RECENT_PROGRAMS; known++) {
        if (known->binary.code && strcmp(known->settings, settings) == 0 &&
            strcmp(known->source, source) == 0) {
            return copy_binary(known->binary, scope, binary);
        }
    }
    return RIDGE_OK;
}

/* Without memory for it, the program is just not remembered. */
static void remember(const char *source, const char *settings, cuda_binary binary) {
    static unsigned count;
    struct recent_program *oldest = &recent[count++ % RECENT_PROGRAMS];
    arena_release(&oldest->scope);
    oldest->binary.code = NULL;
    oldest->source = arena_format(&oldest->scope, "%s", source);
    oldest->settings = arena_format(&oldest->scope, "%s", settings);
    if (oldest->source && oldest->settings) {
        copy_binary(binary, &oldest->scope, &oldest->binary);
    }
}

ridge_status nvrtc_compile(const char *source, const char *defines, int architecture, int driver_version,
                           arena *scope, cuda_binary *binary) {
    *binary = (cuda_binary){0};
    const char *settings =
        arena_format(scope, "--gpu-architecture=sm_%d %s", architecture, defines ? defines : "");
    TRY(allocated(settings));
    pthread_mutex_lock(&lock);
    ridge_status status = load(architecture, driver_version);
    status = status == RIDGE_OK ? recall(source, settings, scope, binary) : status;
    pthread_mutex_unlock(&lock);
    if (status != RIDGE_OK || binary->code) {
        return status;
    }
    TRY(compile(source, settings, scope, binary));
    pthread_mutex_lock(&lock);
    remember(source, settings, *binary);
    pthread_mutex_unlock(&lock);
    return RIDGE_OK;
}
