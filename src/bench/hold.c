#include "bench/hold.h"

#include "core/status.h"

extern const char hold_cl[];

enum { MAY_GO, GAVE_UP, FLAG_COUNT };

/* A look at the host's memory crosses the bus, which takes about a microsecond. */
static const uint32_t most_looks = 100000;

ridge_status hold_begin(stream_hold *self, device *gpu, void *stream) {
    if (!self->flags) {
        TRY(gpu->backend->allocate_pinned(gpu, FLAG_COUNT * sizeof *self->flags, (void **)&self->flags));
    }
    self->flags[MAY_GO] = self->flags[GAVE_UP] = false;
    const kernel_argument arguments[] = {BUFFER_ARGUMENT((void *)self->flags), VALUE_ARGUMENT(most_looks)};
    kernel_launch launch = {NULL, {1}, 1, arguments, COUNT_OF(arguments), stream};
    TRY(device_kernel(gpu, hold_cl, "", "wait_for_host", &launch.kernel));
    return gpu->backend->launch(gpu, &launch);
}

void hold_end(stream_hold *self) {
    self->flags[MAY_GO] = true;
}

bool hold_gave_up(const stream_hold *self) {
    return self->flags[GAVE_UP];
}

void hold_release(stream_hold *self, device *gpu) {
    if (self->flags) {
        gpu->backend->release_pinned(gpu, (void *)self->flags);
        self->flags = NULL;
    }
}
