#include "core/placement.h"

#include <dirent.h>
#include <stdlib.h>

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

ridge_status for_each_thread(ridge_status (*visit)(void *data, pid_t thread), void *data) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads) {
        return RIDGE_OK;
    }
    ridge_status status = RIDGE_OK;
    for (const struct dirent *entry = NULL; status == RIDGE_OK && (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        status = thread > 0 ? visit(data, thread) : RIDGE_OK;
    }
    closedir(threads);
    return status;
}
