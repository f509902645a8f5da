#include "device/addresses.h"

#include "core/status.h"

#include <pthread.h>
#include <stdlib.h>

/* An address is a mark, a buffer's slot, and an offset of up to 4 TB. */
enum { OFFSET_BITS = 42, SLOT_BITS = 19, MAX_SLOTS = 1 << SLOT_BITS };
static const uint64_t mark = UINT64_C(1) << (OFFSET_BITS + SLOT_BITS + 1);

/* Vacant slots form a list, which ends at slot_count. */
typedef struct {
    buffer_record record;
    uint64_t next_vacant;
} buffer_slot;

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static buffer_slot *slots;
static uint64_t slot_count, first_vacant;

static ridge_status add_slots(void) {
    uint64_t count = slot_count ? 2 * slot_count : 1;
    buffer_slot *grown = count <= MAX_SLOTS ? reallocarray(slots, count, sizeof *slots) : NULL;
    if (!grown) {
        return fail(RIDGE_OUT_OF_MEMORY, "cannot keep track of more than %" PRIu64 " buffers", slot_count);
    }
    for (slots = grown; slot_count < count; slot_count++) {
        slots[slot_count] = (buffer_slot){.next_vacant = slot_count + 1};
    }
    return RIDGE_OK;
}

static ridge_status take_slot(buffer_record record, uint64_t *slot) {
    TRY(first_vacant == slot_count ? add_slots() : RIDGE_OK);
    *slot = first_vacant;
    first_vacant = slots[*slot].next_vacant;
    slots[*slot].record = record;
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
    buffer_record record =
        slot_of(address) < slot_count ? slots[slot_of(address)].record : (buffer_record){0};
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
    void *buffer = slot < slot_count ? slots[slot].record.buffer : NULL;
    if (buffer) {
        slots[slot] = (buffer_slot){.next_vacant = first_vacant};
        first_vacant = slot;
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
    while (slot < slot_count && slots[slot].record.mapped != host) {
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
        const buffer_record *record = &slots[slot].record;
        bytes += record->context == context && !record->mapped ? record->bytes : 0;
    }
    pthread_mutex_unlock(&lock);
    return bytes;
}
