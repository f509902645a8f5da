/* A GPU can run a short kernel faster than the host can launch the next, and its timer would then measure the
 * host. So a stream is *held*, by a kernel that waits for the host, while a timing's calls are queued. They
 * then run back to back. A call that waits for the GPU would wait for ever, so a hold *gives up* in the end.
 */
#pragma once

#include "device/device.h"

/* Queueing for this long is well within a hold's patience, which is about a tenth of a second. */
#define HOLD_SECONDS 4e-3

/* Start from {0}. */
typedef struct {
    volatile uint32_t *flags; /* In pinned memory. */
} stream_hold;

static inline bool device_can_hold(const device *gpu) {
    return device_can(gpu, CAN_REACH_PINNED_MEMORY);
}

/* The hold before must have ended, and its stream must have been waited for. */
ridge_status hold_begin(stream_hold *self, device *gpu, void *stream);
void hold_end(stream_hold *self);
/* Once the stream has been waited for. */
bool hold_gave_up(const stream_hold *self);

void hold_release(stream_hold *self, device *gpu);
