/* The device contract on OpenGL ES 3. Memory is GL's buffers, behind made-up addresses; textures.c moves it
 * in and out of shaders without the host. There is one queue, and no streams. */
#include "device/gles/gles.h"

#include "core/clock.h"
#include "core/cpu.h"
#include "core/limits.h"
#include "core/memory.h"
#include "core/status.h"
#include "core/text.h"
#include "device/addresses.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

static ridge_status count_devices(int *count) {
    TRY(gles_load());
    *count = 1;
    return RIDGE_OK;
}

static ridge_status open_device(int ordinal, void *stream, device **opened) {
    if (stream) {
        return fail(RIDGE_INVALID_ARGUMENT, "it has no streams, so stream must be NULL");
    }
    gles_device *self = memory_allocate(sizeof *self);
    TRY(allocated(self));
    device_info *info = &self->base.info;
    memcpy(info->model, gl.renderer, sizeof info->model);
    memcpy(info->driver, gl.version, sizeof info->driver);
    /* GL cannot say how much memory there is, but drivers move buffers out to the host's when they must. */
    info->memory_bytes = sysconf(_SC_PHYS_PAGES) * sysconf(_SC_PAGESIZE);
    info->largest_allocation = INT32_MAX;
    info->is_processor = gl.is_software;
    if (gl.is_software) {
        info->cache_bytes = cpu_describe()->l3_total_bytes;
    } else {
        device_assume_cache(info);
    }
    info->processors = gl.is_software ? usable_cores() : 1;
    info->max_texture_side = gl.max_texture_side;
    self->base.memory_domain = &gl;
    *opened = &self->base;
    return RIDGE_OK;
}

static void close_device(device *self) {
    if (gles_enter() == RIDGE_OK) {
        gles_trim_pool((gles_device *)self, 0);
        gl.Finish();
        gles_leave();
    }
    memory_release(self);
}

static ridge_status free_memory(device *self, int64_t *bytes) {
    *bytes = available_memory();
    return RIDGE_OK;
}

ridge_status gles_resolve(const void *address, int64_t bytes, gles_place *place) {
    void *handle = NULL;
    size_t offset = 0;
    TRY(address_resolve(&gl, address, bytes, &handle, &offset));
    *place = (gles_place){(GLuint)(uintptr_t)handle, (GLintptr)offset};
    return RIDGE_OK;
}

static ridge_status allocate(device *self, int64_t bytes, void **address) {
    if (bytes > self->info.largest_allocation) {
        return fail(RIDGE_OUT_OF_MEMORY, "cannot allocate %s on %s, whose largest buffer is %s",
                    format_bytes((double)bytes).text, self->info.name,
                    format_bytes((double)self->info.largest_allocation).text);
    }
    TRY(gles_enter());
    GLuint buffer = 0;
    gl.GenBuffers(1, &buffer);
    gl.BindBuffer(GL_COPY_WRITE_BUFFER, buffer);
    gl.BufferData(GL_COPY_WRITE_BUFFER, bytes, NULL, GL_DYNAMIC_COPY);
    ridge_status status = gles_check("allocating device memory");
    if (status == RIDGE_OK) {
        status = address_assign((buffer_record){(void *)(uintptr_t)buffer, &gl, bytes}, address);
    }
    if (status != RIDGE_OK) {
        gl.DeleteBuffers(1, &buffer);
    }
    gles_leave();
    return status;
}

static void release(device *self, void *address) {
    GLuint buffer = (GLuint)(uintptr_t)address_forget(address);
    if (buffer && gles_enter() == RIDGE_OK) {
        gl.DeleteBuffers(1, &buffer);
        gles_leave();
    }
}

/* Enters GL, with the buffer behind `address` as the one to write. */
static ridge_status enter_at(const void *address, int64_t bytes, GLintptr *offset) {
    gles_place place;
    TRY(gles_resolve(address, bytes, &place));
    TRY(gles_enter());
    gl.BindBuffer(GL_COPY_WRITE_BUFFER, place.buffer);
    *offset = place.offset;
    return RIDGE_OK;
}

static ridge_status upload(device *self, void *address, const void *host, int64_t bytes) {
    GLintptr offset = 0;
    TRY(enter_at(address, bytes, &offset));
    gl.BufferSubData(GL_COPY_WRITE_BUFFER, offset, bytes, host);
    return gles_check_and_leave("copying to the device");
}

static ridge_status download(device *self, void *host, const void *address, int64_t bytes) {
    GLintptr offset = 0;
    TRY(enter_at(address, bytes, &offset));
    const void *mapped = gl.MapBufferRange(GL_COPY_WRITE_BUFFER, offset, bytes, GL_MAP_READ_BIT);
    if (mapped) {
        memcpy(host, mapped, (size_t)bytes);
        gl.UnmapBuffer(GL_COPY_WRITE_BUFFER);
    }
    return gles_check_and_leave("copying from the device");
}

static ridge_status copy(device *self, void *to, const void *from, int64_t bytes) {
    gles_place source;
    GLintptr offset = 0;
    TRY(gles_resolve(from, bytes, &source));
    TRY(enter_at(to, bytes, &offset));
    gl.BindBuffer(GL_COPY_READ_BUFFER, source.buffer);
    gl.CopyBufferSubData(GL_COPY_READ_BUFFER, GL_COPY_WRITE_BUFFER, source.offset, offset, bytes);
    return gles_check_and_leave("copying on the device");
}

static ridge_status fill(device *self, void *address, uint8_t value, int64_t bytes) {
    GLintptr offset = 0;
    TRY(enter_at(address, bytes, &offset));
    void *mapped = gl.MapBufferRange(GL_COPY_WRITE_BUFFER, offset, bytes,
                                     GL_MAP_WRITE_BIT | GL_MAP_INVALIDATE_RANGE_BIT);
    if (mapped) {
        memset(mapped, value, (size_t)bytes);
        gl.UnmapBuffer(GL_COPY_WRITE_BUFFER);
    }
    return gles_check_and_leave("filling device memory");
}

static ridge_status synchronize(device *self) {
    TRY(gles_enter());
    gl.Finish();
    return gles_check_and_leave("waiting for the device");
}

static ridge_status wait_for_stream(device *self, void *stream) {
    return synchronize(self);
}

/* A shader has one entry, so a program is its own kernel. */
static ridge_status find_kernel(device *self, void *program, const char *name, void **kernel) {
    *kernel = program;
    return RIDGE_OK;
}

static void release_kernel(device *self, void *kernel) {
}

/* Timer queries are optional, and llvmpipe's are wrong. So an event is the time at which the queue was empty.
 */
static ridge_status mark(device *self, void *stream, void **event) {
    *event = *event ? *event : memory_allocate(sizeof(double));
    TRY(allocated(*event));
    TRY(synchronize(self));
    *(double *)*event = now_seconds();
    return RIDGE_OK;
}

static ridge_status elapsed(device *self, void *start, void *stop, double *seconds) {
    *seconds = *(double *)stop - *(double *)start;
    return RIDGE_OK;
}

static void release_event(device *self, void *event) {
    memory_release(event);
}

const device_backend gles_backend = {
    .name = "gles",
    .kind = DEVICE_GLES,
    .count = count_devices,
    .open = open_device,
    .close = close_device,
    .free_memory = free_memory,
    .allocate = allocate,
    .release = release,
    .upload = upload,
    .download = download,
    .copy = copy,
    .fill = fill,
    .synchronize = synchronize,
    .wait = wait_for_stream,
    .build = gles_build,
    .release_program = gles_release_program,
    .find_kernel = find_kernel,
    .release_kernel = release_kernel,
    .textures = &gles_textures,
    .mark = mark,
    .elapsed = elapsed,
    .release_event = release_event,
};
