#include "device/device.h"

#include "core/status.h"
#include "core/text.h"
#include "device/cpu/host.h"

#include <stdio.h>
#include <string.h>

extern const device_backend cuda_backend;
extern const device_backend hip_backend;
extern const device_backend opencl_backend;
extern const device_backend gles_backend;
extern const device_backend wasm_backend;

#ifdef RIDGE_WITHOUT_OPENCL
static ridge_status refuse_opencl(int *count) {
    return fail(RIDGE_UNAVAILABLE,
                "Ridge was built without OpenCL; install opencl-c-headers and build it again");
}

const device_backend opencl_backend = {"opencl", DEVICE_OPENCL, true, refuse_opencl};
#endif

#ifdef RIDGE_WITHOUT_GLES
static ridge_status refuse_gles(int *count) {
    return fail(RIDGE_UNAVAILABLE,
                "Ridge was built without OpenGL ES; install libegl-dev and libgles-dev and build it again");
}

const device_backend gles_backend = {"gles", DEVICE_GLES, false, refuse_gles};
#endif

static const device_backend *const backends[] = {
    &cpu_backend,    &reference_backend, &cuda_backend, &hip_backend,
    &opencl_backend, &gles_backend,      &wasm_backend,
};

const device_backend *device_backend_at(size_t index) {
    return index < COUNT_OF(backends) ? backends[index] : NULL;
}

static ridge_status parse_name(const char *name, const device_backend **backend, int64_t *ordinal) {
    size_t length = strcspn(name, ":");
    char known[128] = "";
    for (size_t index = 0; index < COUNT_OF(backends); index++) {
        *backend = backends[index];
        if (strlen((*backend)->name) == length && strncmp((*backend)->name, name, length) == 0 &&
            ((*backend)->numbered || !name[length])) {
            return name[length] ? parse_integer(name + length + 1, "the device's number", 0, 9999, ordinal)
                                : RIDGE_OK;
        }
        append_to_list(known, sizeof known, (*backend)->name);
    }
    return fail(RIDGE_INVALID_ARGUMENT, "there is no device called '%s'; Ridge knows %s", name, known);
}

ridge_status device_open(const char *name, void *stream, device **opened) {
    const device_backend *backend = NULL;
    int64_t ordinal = 0;
    int count = 0;
    TRY(parse_name(name, &backend, &ordinal));
    TRY_IN(backend->count(&count), "%s is unavailable", name);
    if (ordinal >= count) {
        return fail(RIDGE_UNAVAILABLE, "%s is unavailable: the last device is %s:%d", name, backend->name,
                    count - 1);
    }
    TRY_IN(backend->open((int)ordinal, stream, opened), "%s", name);
    device *self = *opened;
    self->backend = backend;
    atomic_init(&self->references, 1);
    if (backend->numbered) {
        snprintf(self->info.name, sizeof self->info.name, "%s:%d", backend->name, (int)ordinal);
    } else {
        snprintf(self->info.name, sizeof self->info.name, "%s", backend->name);
    }
    return RIDGE_OK;
}

device *device_retain(device *self) {
    atomic_fetch_add(&self->references, 1);
    return self;
}

void device_drop(device *self) {
    if (self && atomic_fetch_sub(&self->references, 1) == 1) {
        if (self->flush_buffer) {
            self->backend->release(self, self->flush_buffer);
        }
        device_release_programs(self);
        self->backend->close(self);
    }
}

ridge_status device_check_launch(const device *self, const kernel_launch *launch, int64_t max_across,
                                 int64_t max_down) {
    if (launch->blocks[0] < 1 || launch->blocks[0] > max_across || launch->blocks[1] < 0 ||
        launch->blocks[1] > max_down || launch->block_threads < 1 ||
        launch->block_threads > self->info.max_block_threads) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "%s cannot launch %" PRId64 " x %" PRId64 " blocks of %d threads; its limits are %" PRId64
                    " x %" PRId64 " and %d",
                    self->info.name, launch->blocks[0], max_i64(launch->blocks[1], 1), launch->block_threads,
                    max_across, max_down, self->info.max_block_threads);
    }
    return launch->argument_count <= MAX_KERNEL_ARGUMENTS
               ? RIDGE_OK
               : fail(RIDGE_INVALID_ARGUMENT, "a kernel can have at most %d arguments", MAX_KERNEL_ARGUMENTS);
}

/* AMD's MI300 has the largest, at 256 MiB. No GPU's is more than a small share of its memory. */
void device_assume_cache(device_info *info) {
    enum { LARGEST_CACHE = 256 << 20, MEMORY_PER_CACHE = 64, LEAST_ASSUMED = 64 << 20 };
    const int64_t by_memory = max_i64(info->memory_bytes / MEMORY_PER_CACHE, LEAST_ASSUMED);
    info->cache_bytes = max_i64(info->cache_bytes, min_i64(by_memory, LARGEST_CACHE));
}

void device_set_uuid(device_info *info, const uint8_t bytes[16]) {
    char *next = info->uuid;
    for (int i = 0; i < 16; i++) {
        next += snprintf(next, sizeof "-00", i >= 4 && i <= 10 && i % 2 == 0 ? "-%02x" : "%02x", bytes[i]);
    }
}
