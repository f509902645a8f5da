#include "device/addresses.h"

#include "core/status.h"

#include <pthread.h>
#include <stdlib.h>

/* An address is a mark, a buffer's slot, and an offset of up to 4 TB. */
enum { OFFSET_BITS = 42, SLOT_BITS = 19, MAX_SLOTS = 1 << SLOT_BITS };
static const uint64_t mark = UINT64_C(1) << (OFFSET_BITS + SLOT_BITS + 1);

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static buffer_record *slots;
static uint64_t slot_count;

static ridge_status take_slot(buffer_record record, uint64_t *slot) {
    while (*slot < slot_count && slots[*slot].buffer) {
        ++*slot;
    }
    if (*slot == slot_count) {
        buffer_record *grown =
            slot_count < MAX_SLOTS ? reallocarray(slots, slot_count + 1, sizeof *slots) : NULL;
        if (!grown) {
            return fail(RIDGE_OUT_OF_MEMORY, "cannot keep track of more than %" PRIu64 " buffers",
                        slot_count);
        }
        slots = grown;
        slot_count++;
    }
    slots[*slot] = record;
    return RIDGE_OK;
}

ridge_status address_assign(buffer_record record, void **address) {
    uint64_t slot = 0;
    pthread_mutex_lock(&lock);
    ridge_status status = take_slot(record, &slot);
    pthread_mutex_unlock(&lock);
    *address = status == RIDGE_OK ? (void *)(mark | slot << OFFSET_BITS) : NULL;
    return status;
}

static uint64_t slot_of(const void *address) {
    return ((uintptr_t)address ^ mark) >> OFFSET_BITS;
}

ridge_status address_resolve(const void *context, const void *address, int64_t bytes, void **buffer,
                             size_t *offset) {
    pthread_mutex_lock(&lock);
    buffer_record record = slot_of(address) < slot_count ? slots[slot_of(address)] : (buffer_record){0};
    pthread_mutex_unlock(&lock);
    if (!record.buffer || record.context != context) {
        return fail(RIDGE_INVALID_ARGUMENT, "%p is no address on this device", address);
    }
    *buffer = record.buffer;
    *offset = (uintptr_t)address % (UINT64_C(1) << OFFSET_BITS);
    if (bytes > record.bytes - (int64_t)*offset) {
        return fail(RIDGE_INVALID_ARGUMENT, "%" PRId64 " bytes at offset %zu overrun a buffer of %" PRId64,
                    bytes, *offset, record.bytes);
    }
    return RIDGE_OK;
}

static void *vacate(uint64_t slot) {
    void *buffer = slot < slot_count ? slots[slot].buffer : NULL;
    if (buffer) {
        slots[slot] = (buffer_record){0};
    }
    return buffer;
}

void *address_forget(const void *address) {
    pthread_mutex_lock(&lock);
    void *buffer = vacate(slot_of(address));
    pthread_mutex_unlock(&lock);
    return buffer;
}

void *address_forget_mapped(const void *host) {
    pthread_mutex_lock(&lock);
    uint64_t slot = 0;
    while (slot < slot_count && slots[slot].mapped != host) {
        slot++;
    }
    void *buffer = vacate(slot);
    pthread_mutex_unlock(&lock);
    return buffer;
}

int64_t address_bytes_in_use(const void *context) {
    int64_t bytes = 0;
    pthread_mutex_lock(&lock);
    for (uint64_t slot = 0; slot < slot_count; slot++) {
        bytes += slots[slot].context == context && !slots[slot].mapped ? slots[slot].bytes : 0;
    }
    pthread_mutex_unlock(&lock);
    return bytes;
}
