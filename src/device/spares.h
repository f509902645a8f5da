/* Device buffers that a context keeps between calls with host pointers. Allocating takes a GPU's driver
 * longer than a small call does, and releasing waits for all of the GPU's work. */
#pragma once

#include "device/device.h"

enum { MAX_SPARES = 128 };

typedef struct {
    void *address;
    int64_t bytes;
} device_buffer;

typedef struct {
    device_buffer *buffers; /* Oldest first. */
    int count;
    int64_t bytes, most_bytes;
} spare_buffers;

/* A spare that has at least `bytes` and not far more, or else a new buffer. */
ridge_status spares_take(spare_buffers *self, device *gpu, int64_t bytes, device_buffer *taken);
/* No queued work may still use the buffer. The oldest spares make room for it. */
void spares_give_back(spare_buffers *self, device *gpu, device_buffer buffer);
void spares_release(spare_buffers *self, device *gpu);
