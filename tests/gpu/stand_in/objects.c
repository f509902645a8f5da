/* The stand-in's GPUs, its objects and its programs. */
#include "core.h"

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

struct CUctx_st contexts[GPUS] = {{0, .default_stream = {.kind = STREAM, .context = &contexts[0]}},
                                  {1, .default_stream = {.kind = STREAM, .context = &contexts[1]}}};
object *live_objects;
CUresult planned_result;

static pthread_mutex_t driver_lock = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static object *gone_objects;
static int countdown;
static bool started;

void abort_for(const char *what, const char *function) {
    fprintf(stderr, "the stand-in driver's %s requires %s\n", function, what);
    abort();
}

int lock_driver(void) {
    return pthread_mutex_lock(&driver_lock);
}

void unlock_driver(const int *lock) {
    pthread_mutex_unlock(&driver_lock);
}

void stand_in_fail(int nth, int result) {
    countdown = nth;
    planned_result = (CUresult)result;
}

bool is_planned_to_fail(void) {
    return countdown > 0 && --countdown == 0;
}

int stand_in_has_failed(void) {
    return countdown == 0;
}

void stand_in_reset(int gpu) {
    contexts[gpu].is_active = false;
}

int stand_in_live_objects(void) {
    int live = pushed_contexts();
    for (const object *each = live_objects; each; each = each->next_live) {
        live += each->kind != FUNCTION;
    }
    return live;
}

int stand_in_streams(void) {
    int streams = 0;
    for (const object *each = live_objects; each; each = each->next_live) {
        streams += each->kind == STREAM;
    }
    return streams;
}

object *create(object_kind kind, CUcontext context) {
    object *made = calloc(1, sizeof *made);
    REQUIRE(made != NULL);
    *made = (object){live_objects, .kind = kind, context};
    return live_objects = made;
}

object *find(const void *handle, object_kind kind) {
    object *found = (object *)handle;
    REQUIRE(found && found->kind == kind && found->context == current_context());
    return found;
}

void destroy(object *found) {
    object **link = &live_objects;
    while (*link != found) {
        REQUIRE(*link != NULL);
        link = &(*link)->next_live;
    }
    *link = found->next_live;
    found->kind = GONE;
    found->next_gone = gone_objects;
    gone_objects = found;
}

CUresult core_GetErrorName(CUresult result, const char **name) {
    *name = result == CUDA_ERROR_OUT_OF_MEMORY ? "ERROR_OUT_OF_MEMORY" : "ERROR_PLANNED";
    return CUDA_SUCCESS;
}

CUresult core_GetErrorString(CUresult result, const char **meaning) {
    *meaning = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "a planned failure";
    return CUDA_SUCCESS;
}

CUresult core_Init(unsigned flags) {
    REQUIRE(flags == 0);
    LOCKED();
    const char *planned = getenv("STAND_IN_INIT");
    CUresult result = planned ? (CUresult)strtol(planned, NULL, 10) : CUDA_SUCCESS;
    started = result == CUDA_SUCCESS;
    return result;
}

CUresult ask_about(CUdevice gpu) {
    MAY_FAIL();
    REQUIRE(started && gpu >= 0 && gpu < GPUS);
    return CUDA_SUCCESS;
}

CUresult core_DeviceGetCount(int *count) {
    *count = GPUS;
    return ask_about(0);
}

CUresult core_DeviceGet(CUdevice *gpu, int ordinal) {
    *gpu = ordinal;
    return ask_about(ordinal);
}

CUresult core_DeviceGetName(char *name, int size, CUdevice gpu) {
    snprintf(name, (size_t)size, "Stand-in %d", gpu);
    return ask_about(gpu);
}

CUresult core_DeviceGetUuid(CUuuid *uuid, CUdevice gpu) {
    for (int i = 0; i < 16; i++) {
        uuid->bytes[i] = (char)(16 * i + gpu);
    }
    return ask_about(gpu);
}

CUresult core_DeviceGetPCIBusId(char *address, int size, CUdevice gpu) {
    REQUIRE(size >= 13);
    snprintf(address, (size_t)size, "0000:%02d:00.0", gpu);
    return ask_about(gpu);
}

CUresult core_DeviceTotalMem(size_t *bytes, CUdevice gpu) {
    *bytes = MEMORY_BYTES;
    return ask_about(gpu);
}

CUresult core_ModuleLoadData(CUmodule *module, const void *image) {
    MAY_FAIL();
    require_no_strict_capture();
    object *loaded = create(MODULE, current_context());
    loaded->data = malloc(image_size(image));
    REQUIRE(loaded->data != NULL);
    memcpy(loaded->data, image, image_size(image));
    *module = (CUmodule)loaded;
    return CUDA_SUCCESS;
}

CUresult core_ModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    MAY_FAIL();
    kernel_facts kernel;
    if (!image_find_kernel(find(module, MODULE)->data, name, &kernel)) {
        return CUDA_ERROR_NOT_FOUND;
    }
    object *found = create(FUNCTION, current_context());
    found->data = strdup(name);
    found->owner = (object *)module;
    found->kernel = malloc(sizeof kernel);
    REQUIRE(found->data && found->kernel);
    *found->kernel = kernel;
    *function = (CUfunction)found;
    return CUDA_SUCCESS;
}

CUresult core_ModuleUnload(CUmodule module) {
    LOCKED();
    object *found = find(module, MODULE);
    for (object *each = live_objects; each; each = each->next_live) {
        if (each->owner == found) {
            REQUIRE(each->size == 0); /* No launch of it is queued. */
            free(each->data);
            free(each->kernel);
            destroy(each);
        }
    }
    free(found->data);
    destroy(found);
    return CUDA_SUCCESS;
}
