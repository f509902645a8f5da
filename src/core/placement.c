#include "core/placement.h"

/* The mask that the thread would have without this placement. */
static bool find_own_mask(const placement *self, pid_t thread, cpu_set_t *mask) {
    if (sched_getaffinity(thread, sizeof *mask, mask) != 0) {
        return false;
    }
    *mask = self->is_set && CPU_EQUAL(mask, &self->after) ? self->before : *mask;
    return true;
}

void placement_avoid(placement *self, pid_t thread, int processor) {
    cpu_set_t mask;
    if ((self->is_set && self->avoided == processor) || processor < 0 ||
        !find_own_mask(self, thread, &mask)) {
        return;
    }
    *self = (placement){true, processor, mask, mask};
    if (CPU_COUNT(&mask) > 1) {
        CPU_CLR(processor, &self->after);
    }
    sched_setaffinity(thread, sizeof self->after, &self->after);
}

void placement_undo(placement *self, pid_t thread) {
    cpu_set_t mask;
    if (self->is_set && find_own_mask(self, thread, &mask)) {
        sched_setaffinity(thread, sizeof mask, &mask);
    }
    self->is_set = false;
}
