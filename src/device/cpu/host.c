#include "device/cpu/host.h"

#include "core/limits.h"
#include "core/memory.h"
#include "core/status.h"

#include <pthread.h>
#include <stdio.h>
#include <string.h>
#include <unistd.h>

#ifdef __x86_64__
#include <cpuid.h>
#endif

static ridge_status count_one(int *count) {
    *count = 1;
    return RIDGE_OK;
}

#define HOST_ABILITIES (CAN_SHARE_HOST_MEMORY | CAN_USE_DOUBLES | CAN_REACH_ACROSS_BUFFERS)

static void describe_host(device_info *info, const char *driver) {
    const cpu_description *cpu = cpu_describe();
    snprintf(info->model, sizeof info->model, "%s", cpu->model);
    snprintf(info->driver, sizeof info->driver, "%s", driver);
    info->memory_bytes = (int64_t)sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    info->largest_allocation = info->memory_bytes;
    info->cache_bytes = cpu->l3_total_bytes;
    info->processors = cpu->cores;
    info->abilities = HOST_ABILITIES;
    info->is_processor = true;
}

static const char *best_instruction_set(void) {
    if (cpu_has(CPU_AVX512)) {
        return "AVX-512";
    }
    return cpu_has(CPU_AVX2) ? "AVX2" : cpu_has(CPU_NEON) ? "NEON" : "portable C";
}

static ridge_status open_host(const char *driver, const void *stream, device **opened) {
    if (stream) {
        return fail(RIDGE_INVALID_ARGUMENT, "a stream was given, but only GPUs have streams");
    }
    *opened = memory_allocate(sizeof **opened);
    TRY(allocated(*opened));
    describe_host(&(*opened)->info, driver);
    return RIDGE_OK;
}

static ridge_status open_cpu(int ordinal, void *stream, device **opened) {
    return open_host(best_instruction_set(), stream, opened);
}

static ridge_status open_reference(int ordinal, void *stream, device **opened) {
    return open_host("plain loops", stream, opened);
}

static void close_host(device *self) {
    memory_release(self);
}

static ridge_status free_memory(device *self, int64_t *bytes) {
    *bytes = available_memory();
    return RIDGE_OK;
}

static ridge_status allocate(device *self, int64_t bytes, void **address) {
    *address = memory_allocate(bytes);
    return allocated(*address);
}

static void release(device *self, void *address) {
    memory_release(address);
}

static ridge_status copy(device *self, void *to, const void *from, int64_t bytes) {
    memcpy(to, from, (size_t)bytes);
    return RIDGE_OK;
}

static ridge_status fill(device *self, void *address, uint8_t value, int64_t bytes) {
    memset(address, value, (size_t)bytes);
    return RIDGE_OK;
}

static ridge_status synchronize(device *self) {
    return RIDGE_OK;
}

#define HOST_FUNCTIONS                                                                                       \
    .count = count_one, .close = close_host, .free_memory = free_memory, .allocate = allocate,               \
    .release = release, .upload = copy, .download = copy, .copy = copy, .fill = fill,                        \
    .synchronize = synchronize

const device_backend cpu_backend = {.name = "cpu", .kind = DEVICE_CPU, .open = open_cpu, HOST_FUNCTIONS};
const device_backend reference_backend = {
    .name = "reference", .kind = DEVICE_REFERENCE, .open = open_reference, HOST_FUNCTIONS};

static device shared_cpu = {
    .backend = &cpu_backend, .info = {.name = "cpu", .abilities = HOST_ABILITIES}, .references = 1};

static void describe_shared_cpu(void) {
    describe_host(&shared_cpu.info, best_instruction_set());
}

device *shared_cpu_device(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, describe_shared_cpu);
    return &shared_cpu;
}

void host_evict(const void *start, int64_t bytes) {
    const char *end = (const char *)start + bytes;
    const char *line = (const char *)start - (uintptr_t)start % CACHE_LINE;
#ifdef __x86_64__
    /* CLFLUSH waits for the one before it on Intel processors, which makes it many times slower. */
    unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
    bool unordered = __get_cpuid_count(7, 0, &eax, &ebx, &ecx, &edx) && (ebx & bit_CLFLUSHOPT);
    for (; line < end; line += CACHE_LINE) {
        if (unordered) {
            __asm__ volatile("clflushopt (%0)" : : "r"(line) : "memory");
        } else {
            __asm__ volatile("clflush (%0)" : : "r"(line) : "memory");
        }
    }
    __asm__ volatile("mfence" : : : "memory");
#else
    for (; line < end; line += CACHE_LINE) {
        __asm__ volatile("dc civac, %0" : : "r"(line) : "memory");
    }
    __asm__ volatile("dsb ish" : : : "memory");
#endif
}
