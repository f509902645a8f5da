#include "device/spares.h"

#include "core/memory.h"

#include <string.h>

/* Spares of up to this size serve any smaller request. */
enum { SMALL_BYTES = 64 << 10 };

static device_buffer remove_at(spare_buffers *self, int position) {
    const device_buffer removed = self->buffers[position];
    self->count--;
    self->bytes -= removed.bytes;
    memmove(self->buffers + position, self->buffers + position + 1,
            (size_t)(self->count - position) * sizeof removed);
    return removed;
}

/* Up to an eighth more, so that calls whose sizes creep up seldom allocate. */
static int64_t with_room_to_grow(const spare_buffers *self, const device *gpu, int64_t bytes) {
    if (bytes > self->most_bytes) {
        return bytes;
    }
    const int64_t step = max_i64((INT64_C(1) << (63 - __builtin_clzll((uint64_t)bytes))) / 8, 256);
    return max_i64(min_i64(round_up(bytes, step), gpu->info.largest_allocation), bytes);
}

ridge_status spares_take(spare_buffers *self, device *gpu, int64_t bytes, device_buffer *taken) {
    bytes = max_i64(bytes, 1);
    int best = -1;
    for (int i = 0; i < self->count; i++) {
        const int64_t size = self->buffers[i].bytes;
        const bool suits = size >= bytes && (size <= SMALL_BYTES || size / 2 <= bytes);
        best = suits && (best < 0 || size < self->buffers[best].bytes) ? i : best;
    }
    if (best >= 0) {
        *taken = remove_at(self, best);
        return RIDGE_OK;
    }
    taken->bytes = with_room_to_grow(self, gpu, bytes);
    ridge_status status = gpu->backend->allocate(gpu, taken->bytes, &taken->address);
    if (status == RIDGE_OUT_OF_MEMORY && self->count > 0) {
        spares_release(self, gpu);
        taken->bytes = bytes;
        return gpu->backend->allocate(gpu, bytes, &taken->address);
    }
    return status;
}

void spares_give_back(spare_buffers *self, device *gpu, device_buffer buffer) {
    if (buffer.bytes <= self->most_bytes && !self->buffers) {
        self->buffers = memory_allocate(MAX_SPARES * sizeof buffer);
    }
    if (buffer.bytes > self->most_bytes || !self->buffers) {
        gpu->backend->release(gpu, buffer.address);
        return;
    }
    while (self->count == MAX_SPARES || self->bytes + buffer.bytes > self->most_bytes) {
        gpu->backend->release(gpu, remove_at(self, 0).address);
    }
    self->buffers[self->count++] = buffer;
    self->bytes += buffer.bytes;
}

void spares_release(spare_buffers *self, device *gpu) {
    while (self->count > 0) {
        gpu->backend->release(gpu, remove_at(self, self->count - 1).address);
    }
    memory_release(self->buffers);
    self->buffers = NULL;
}
