/* The plain loops, and the C library's. */
#include "ops/memory/pattern.h"
#include "ops/memory/variants.h"

#include <string.h>

static uint32_t move_bytes(const probe_slice *slice, int64_t first, int64_t count) {
    const volatile uint8_t *source = slice->source;
    volatile uint8_t *target = slice->target;
    uint32_t checksum = 0;
    for (int64_t at = first; at < first + count; at++) {
        if (slice->test == RIDGE_PROBE_READ) {
            checksum ^= (uint32_t)source[at] << (slice->element_bytes == 1 ? 0 : at % 4 * 8);
        } else {
            target[at] = slice->test == RIDGE_PROBE_WRITE ? slice->value : source[at];
        }
    }
    return checksum;
}

static uint32_t move_at_random(const probe_slice *slice) {
    int64_t piece = slice->element_bytes;
    uint32_t checksum = 0;
    for (int64_t visit = 0; visit < slice->visits; visit++) {
        int64_t slot = random_slot(slice->seed + (uint32_t)visit, (uint32_t)(slice->bytes / piece));
        checksum ^= move_bytes(slice, slot * piece, piece);
    }
    return checksum;
}

static uint32_t count_by_fma(void) {
    static const volatile float unknown_one = 1;
    float one = unknown_one;
    float count = 0;
    for (int step = 0; step < HOST_FMA_COUNT; step++) {
        count = count * one + one;
    }
    return (uint32_t)count;
}

/* A line's first word is the position of the next line's. The second word of all is where the chase stands,
 * so that the next run goes on to lines that this one has not brought into the cache. */
static void chase(const probe_slice *slice, int64_t steps) {
    volatile uint32_t *words = (volatile uint32_t *)slice->target;
    uint32_t position = words[1];
    for (int64_t step = 0; step < steps; step++) {
        position = words[position];
    }
    words[1] = position;
}

uint32_t probe_kernel_reference(const probe_slice *slice, probe_style style, int64_t launches) {
    if (slice->test == RIDGE_PROBE_CHASE) {
        chase(slice, launches * CHASE_STEPS);
        return 0;
    }
    uint32_t total = 0;
    for (int64_t launch = 0; launch < launches; launch++) {
        total += slice->test == RIDGE_PROBE_FMA ? count_by_fma()
                 : slice->visits                ? move_at_random(slice)
                                                : move_bytes(slice, 0, slice->bytes);
    }
    return total;
}

uint32_t probe_kernel_libc(const probe_slice *slice, probe_style style, int64_t launches) {
    for (int64_t launch = 0; launch < launches; launch++) {
        if (slice->test == RIDGE_PROBE_WRITE) {
            memset(slice->target, slice->value, (size_t)slice->bytes);
        } else {
            memcpy(slice->target, slice->source, (size_t)slice->bytes);
        }
        __asm__ volatile("" : : : "memory"); /* Or only the last launch would be kept. */
    }
    return 0;
}
