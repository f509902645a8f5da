#include "device/device.h"

#include "core/status.h"
#include "core/text.h"
#include "device/cpu/host.h"

#include <stdio.h>
#include <string.h>

static const device_backend *const backends[] = {&cpu_backend, &reference_backend};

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
        self->backend->close(self);
    }
}
