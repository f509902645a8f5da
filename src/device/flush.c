#include "device/device.h"

#include "core/status.h"

/* Replacement is not quite least-recently-used, so one cache's worth would leave survivors. */
enum { CACHES_PER_FLUSH = 2 };

/* Reading leaves clean lines behind, so what runs next does not pay for write-backs. */
static void read_every_line(const uint8_t *buffer, int64_t bytes) {
    for (int64_t offset = 0; offset < bytes; offset += CACHE_LINE) {
        (void)*(const volatile uint8_t *)(buffer + offset);
    }
}

ridge_status device_flush_cache(device *self) {
    int64_t bytes = min_i64(CACHES_PER_FLUSH * self->info.cache_bytes, self->info.largest_allocation);
    if (!self->flush_buffer) {
        TRY(self->backend->allocate(self, bytes, &self->flush_buffer));
        /* Untouched pages all map to one page of zeros. */
        TRY(self->backend->fill(self, self->flush_buffer, 1, bytes));
    }
    if (device_is_host(self)) {
        read_every_line(self->flush_buffer, bytes);
        return RIDGE_OK;
    }
    return self->backend->fill(self, self->flush_buffer, 1, bytes);
}
