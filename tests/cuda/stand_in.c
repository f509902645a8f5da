/* A test double for NVIDIA's driver, written against NVIDIA's own header. STAND_IN_INIT in the environment is
 * the result that cuInit gives, and STAND_IN_FAULT names a kernel whose launch ruins the context. */
#include "stand_in.h"

#include "cubin.h"

#include <cuda.h>
#include <cudaTypedefs.h>

#include "device/cuda/driver.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { GPUS = 2, MEMORY_BYTES = 1 << 30, MAX_OBJECTS = 1 << 16, MAX_DEPTH = 8 };

_Static_assert(CUDA_OUT_OF_MEMORY == (int)CUDA_ERROR_OUT_OF_MEMORY &&
                   CUDA_NO_DEVICE == (int)CUDA_ERROR_NO_DEVICE &&
                   CUDA_STUB_LIBRARY == (int)CUDA_ERROR_STUB_LIBRARY,
               "Ridge's results are NVIDIA's");

#define REQUIRE(condition) require(condition, #condition, __func__)
#define MAY_FAIL()                                                                                           \
    if (countdown > 0 && --countdown == 0)                                                                   \
    return planned_result

static void require(bool holds, const char *what, const char *function) {
    if (!holds) {
        fprintf(stderr, "the stand-in driver's %s requires %s\n", function, what);
        abort();
    }
}

typedef enum { GONE, MEMORY, PINNED, STREAM, EVENT, MODULE, FUNCTION } object_kind;

/* Slots are never used twice, so a stale handle is always caught. */
typedef struct object {
    object_kind kind;
    CUcontext context;
    char *data;
    size_t size;
    double time;        /* Of an event; 0 until it is recorded. */
    CUstream queued_on; /* Of the last work that uses it, until that is waited for. */
    struct object *module;
    cubin_kernel kernel;
} object;

struct CUctx_st {
    CUdevice gpu;
    size_t used;
    bool is_active;
    CUresult fault;
};

static object objects[MAX_OBJECTS];
static int object_count, launches, countdown;
static CUresult planned_result;
static bool started;
static struct CUctx_st contexts[GPUS] = {{0}, {1}};
static _Thread_local CUcontext stack[MAX_DEPTH];
static _Thread_local int depth;

void stand_in_fail(int nth, int result) {
    countdown = nth;
    planned_result = (CUresult)result;
}

int stand_in_has_failed(void) {
    return countdown == 0;
}

int stand_in_live_objects(void) {
    int live = depth;
    for (int i = 0; i < object_count; i++) {
        live += objects[i].kind != GONE && objects[i].kind != FUNCTION;
    }
    return live;
}

void stand_in_reset(int gpu) {
    contexts[gpu].is_active = false;
}

int stand_in_launches(void) {
    return launches;
}

static CUcontext current(void) {
    REQUIRE(depth > 0 && stack[depth - 1]->is_active);
    return stack[depth - 1];
}

static object *create(object_kind kind, size_t size) {
    REQUIRE(object_count < MAX_OBJECTS);
    objects[object_count] = (object){kind, current(), calloc(size ? size : 1, 1), size};
    return &objects[object_count++];
}

static object *find(const void *handle, object_kind kind) {
    object *found = (object *)handle;
    REQUIRE(found >= objects && found < objects + object_count);
    REQUIRE(found->kind == kind && found->context == current());
    return found;
}

static CUresult destroy(object *found) {
    REQUIRE(!found->queued_on);
    free(found->data);
    *found = (object){GONE};
    return CUDA_SUCCESS;
}

/* A device address is a slot and an offset, where the host has nothing mapped. */
enum { OFFSET_BITS = 32 };
static const CUdeviceptr address_base = 0x5ADEULL << 48;

static bool is_address(CUdeviceptr address) {
    return address >> 48 == address_base >> 48;
}

static object *allocation_at(CUdeviceptr address) {
    REQUIRE(is_address(address));
    return find(&objects[(address - address_base) >> OFFSET_BITS], MEMORY);
}

static char *bytes_at(CUdeviceptr address, size_t size, CUstream stream) {
    object *allocation = allocation_at(address);
    allocation->queued_on = stream;
    REQUIRE((uint32_t)address + size <= allocation->size);
    return allocation->data + (uint32_t)address;
}

static CUresult GetErrorName(CUresult result, const char **name) {
    *name = result == CUDA_ERROR_OUT_OF_MEMORY ? "CUDA_ERROR_OUT_OF_MEMORY" : "CUDA_ERROR_PLANNED";
    return CUDA_SUCCESS;
}

static CUresult GetErrorString(CUresult result, const char **meaning) {
    *meaning = result == CUDA_ERROR_OUT_OF_MEMORY ? "out of memory" : "a planned failure";
    return CUDA_SUCCESS;
}

static CUresult Init(unsigned flags) {
    REQUIRE(flags == 0);
    const char *planned = getenv("STAND_IN_INIT");
    CUresult result = planned ? (CUresult)strtol(planned, NULL, 10) : CUDA_SUCCESS;
    started = result == CUDA_SUCCESS;
    return result;
}

static CUresult DriverGetVersion(int *version) {
    *version = CUDA_VERSION;
    return CUDA_SUCCESS;
}

static CUresult DeviceGetCount(int *count) {
    REQUIRE(started);
    MAY_FAIL();
    *count = GPUS;
    return CUDA_SUCCESS;
}

static CUresult ask_about(CUdevice gpu) {
    REQUIRE(started && gpu >= 0 && gpu < GPUS);
    MAY_FAIL();
    return CUDA_SUCCESS;
}

static CUresult DeviceGet(CUdevice *gpu, int ordinal) {
    *gpu = ordinal;
    return ask_about(ordinal);
}

static CUresult DeviceGetName(char *name, int size, CUdevice gpu) {
    snprintf(name, (size_t)size, "Stand-in %d", gpu);
    return ask_about(gpu);
}

static CUresult DeviceGetUuid(CUuuid *uuid, CUdevice gpu) {
    for (int i = 0; i < 16; i++) {
        uuid->bytes[i] = (char)(16 * i + gpu);
    }
    return ask_about(gpu);
}

static CUresult DeviceGetPCIBusId(char *address, int size, CUdevice gpu) {
    REQUIRE(size >= 13);
    snprintf(address, (size_t)size, "0000:%02d:00.0", gpu);
    return ask_about(gpu);
}

static CUresult DeviceTotalMem(size_t *bytes, CUdevice gpu) {
    *bytes = MEMORY_BYTES;
    return ask_about(gpu);
}

static CUresult DeviceGetAttribute(int *value, CUdevice_attribute attribute, CUdevice gpu) {
    *value = attribute == CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK      ? 1024
             : attribute == CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT     ? 4
             : attribute == CU_DEVICE_ATTRIBUTE_L2_CACHE_SIZE            ? 1 << 20
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR ? 8 + gpu
             : attribute == CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR ? 0
                                                                         : -1;
    REQUIRE(*value >= 0);
    return ask_about(gpu);
}

static CUresult DevicePrimaryCtxRetain(CUcontext *context, CUdevice gpu) {
    *context = &contexts[gpu];
    contexts[gpu].is_active = true;
    return ask_about(gpu);
}

static CUresult CtxPushCurrent(CUcontext context) {
    REQUIRE(context >= contexts && context < contexts + GPUS && depth < MAX_DEPTH);
    stack[depth++] = context;
    return CUDA_SUCCESS;
}

static CUresult CtxPopCurrent(CUcontext *context) {
    *context = current();
    depth--;
    return CUDA_SUCCESS;
}

static CUresult CtxGetDevice(CUdevice *gpu) {
    *gpu = current()->gpu;
    return ask_about(*gpu);
}

/* NULL is every stream of the current context. */
static CUresult finish_work(CUstream stream) {
    for (object *next = objects; next < objects + object_count; next++) {
        if (stream ? next->queued_on == stream : next->context == current()) {
            next->queued_on = NULL;
        }
    }
    return current()->fault;
}

static CUresult CtxSynchronize(void) {
    return finish_work(NULL);
}

static CUresult MemGetInfo(size_t *free_bytes, size_t *total) {
    *free_bytes = MEMORY_BYTES - current()->used;
    *total = MEMORY_BYTES;
    return CUDA_SUCCESS;
}

static CUresult MemAlloc(CUdeviceptr *address, size_t size) {
    REQUIRE(size > 0);
    MAY_FAIL();
    if (size > MEMORY_BYTES - current()->used) {
        return CUDA_ERROR_OUT_OF_MEMORY;
    }
    current()->used += size;
    *address = address_base + ((CUdeviceptr)(create(MEMORY, size) - objects) << OFFSET_BITS);
    return CUDA_SUCCESS;
}

static CUresult MemFree(CUdeviceptr address) {
    REQUIRE((uint32_t)address == 0);
    current()->used -= allocation_at(address)->size;
    return destroy(allocation_at(address));
}

static CUresult MemAllocHost(void **host, size_t size) {
    MAY_FAIL();
    *host = create(PINNED, size)->data;
    return CUDA_SUCCESS;
}

static CUresult MemFreeHost(void *host) {
    int slot = 0;
    while (slot < object_count && objects[slot].data != host) {
        slot++;
    }
    return destroy(find(&objects[slot], PINNED));
}

/* Ridge never means the default stream. */
static CUresult use_stream(CUstream stream) {
    find(stream, STREAM);
    MAY_FAIL();
    return current()->fault;
}

static CUresult MemcpyHtoDAsync(CUdeviceptr to, const void *from, size_t size, CUstream stream) {
    memcpy(bytes_at(to, size, stream), from, size);
    return use_stream(stream);
}

static CUresult MemcpyDtoHAsync(void *to, CUdeviceptr from, size_t size, CUstream stream) {
    memcpy(to, bytes_at(from, size, stream), size);
    return use_stream(stream);
}

static CUresult MemcpyDtoDAsync(CUdeviceptr to, CUdeviceptr from, size_t size, CUstream stream) {
    REQUIRE(to + size <= from || from + size <= to);
    memcpy(bytes_at(to, size, stream), bytes_at(from, size, stream), size);
    return use_stream(stream);
}

static CUresult MemsetD8Async(CUdeviceptr to, unsigned char value, size_t size, CUstream stream) {
    memset(bytes_at(to, size, stream), value, size);
    return use_stream(stream);
}

static CUresult StreamCreate(CUstream *stream, unsigned flags) {
    MAY_FAIL();
    *stream = (CUstream)create(STREAM, 0);
    return CUDA_SUCCESS;
}

static CUresult StreamGetCtx(CUstream stream, CUcontext *context) {
    REQUIRE(((object *)stream)->kind == STREAM);
    MAY_FAIL();
    *context = ((object *)stream)->context;
    return CUDA_SUCCESS;
}

static CUresult StreamSynchronize(CUstream stream) {
    CUresult result = use_stream(stream);
    return result ? result : finish_work(stream);
}

static CUresult StreamDestroy(CUstream stream) {
    return destroy(find(stream, STREAM));
}

static CUresult EventCreate(CUevent *event, unsigned flags) {
    REQUIRE(!(flags & CU_EVENT_DISABLE_TIMING));
    MAY_FAIL();
    *event = (CUevent)create(EVENT, 0);
    return CUDA_SUCCESS;
}

static CUresult EventRecord(CUevent event, CUstream stream) {
    static int records;
    find(event, EVENT)->time = ++records;
    return use_stream(stream);
}

static CUresult EventSynchronize(CUevent event) {
    find(event, EVENT);
    MAY_FAIL();
    return CUDA_SUCCESS;
}

static CUresult EventElapsedTime(float *milliseconds, CUevent start, CUevent stop) {
    REQUIRE(find(start, EVENT)->time > 0 && find(stop, EVENT)->time > 0);
    MAY_FAIL();
    *milliseconds = (float)(find(stop, EVENT)->time - find(start, EVENT)->time);
    return CUDA_SUCCESS;
}

static CUresult EventDestroy(CUevent event) {
    return destroy(find(event, EVENT));
}

static CUresult ModuleLoadData(CUmodule *module, const void *image) {
    MAY_FAIL();
    object *loaded = create(MODULE, cubin_size(image));
    memcpy(loaded->data, image, loaded->size);
    *module = (CUmodule)loaded;
    return CUDA_SUCCESS;
}

static CUresult ModuleGetFunction(CUfunction *function, CUmodule module, const char *name) {
    cubin_kernel kernel;
    MAY_FAIL();
    if (!cubin_find_kernel(find(module, MODULE)->data, name, &kernel)) {
        return CUDA_ERROR_NOT_FOUND;
    }
    object *found = create(FUNCTION, strlen(name) + 1);
    memcpy(found->data, name, found->size);
    found->module = (object *)module;
    found->kernel = kernel;
    *function = (CUfunction)found;
    return CUDA_SUCCESS;
}

static CUresult ModuleUnload(CUmodule module) {
    return destroy(find(module, MODULE));
}

static CUresult LaunchKernel(CUfunction function, unsigned blocks_x, unsigned blocks_y, unsigned blocks_z,
                             unsigned threads_x, unsigned threads_y, unsigned threads_z,
                             unsigned shared_bytes, CUstream stream, void **arguments, void **extra) {
    const object *found = find(function, FUNCTION);
    find(found->module, MODULE)->queued_on = stream;
    REQUIRE(blocks_x - 1 < INT32_MAX && blocks_y - 1 < 65535 && blocks_z - 1 < 65535);
    REQUIRE(threads_x * threads_y * threads_z - 1 < found->kernel.max_threads && shared_bytes <= 48 << 10 &&
            !extra);
    for (int i = 0; i < found->kernel.parameter_count; i++) {
        /* Copied as a driver would, so that AddressSanitizer sees an argument that is too small. */
        CUdeviceptr value[4096 / sizeof(CUdeviceptr)] = {0};
        REQUIRE(found->kernel.parameter_sizes[i] <= sizeof value);
        memcpy(value, arguments[i], found->kernel.parameter_sizes[i]);
        if (found->kernel.parameter_sizes[i] == sizeof *value && is_address(*value)) {
            bytes_at(*value, 0, stream);
        }
    }
    launches++;
    CUresult result = use_stream(stream);
    const char *faulty = getenv("STAND_IN_FAULT");
    if (faulty && strcmp(faulty, found->data) == 0) {
        current()->fault = CUDA_ERROR_ILLEGAL_ADDRESS;
    }
    return result;
}

/* Holds each of Ridge's declarations, and each function above, against NVIDIA's type for that version. */
#define CHECK_TYPES(name, version, ...)                                                                      \
    _Static_assert(__builtin_types_compatible_p(PFN_cu##name##_v##version, CUresult(*)(__VA_ARGS__)) &&      \
                       __builtin_types_compatible_p(PFN_cu##name##_v##version, __typeof__(&(name))),         \
                   "cu" #name);
CUDA_FUNCTIONS(CHECK_TYPES)

#define LIST_FUNCTION(name, ...) {"cu" #name, name},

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
