#include "bench/peer_threads.h"

#include "core/placement.h"
#include "core/status.h"

#include <dirent.h>
#include <stdlib.h>
#include <unistd.h>

typedef struct {
    pid_t thread;
    placement place;
} moved_thread;

static void move_back(void *moved) {
    moved_thread *self = moved;
    placement_undo(&self->place, self->thread);
}

static ridge_status move_away(arena *scope, pid_t thread) {
    moved_thread *moved = arena_allocate(scope, 1, sizeof *moved);
    TRY(allocated(moved));
    moved->thread = thread;
    placement_avoid(&moved->place, thread, sched_getcpu());
    return arena_defer(scope, move_back, moved);
}

ridge_status set_other_threads_apart(arena *scope) {
    DIR *threads = opendir("/proc/self/task");
    if (!threads) {
        return RIDGE_OK;
    }
    ridge_status status = RIDGE_OK;
    for (const struct dirent *entry = NULL; status == RIDGE_OK && (entry = readdir(threads));) {
        const pid_t thread = (pid_t)strtol(entry->d_name, NULL, 10);
        status = thread > 0 && thread != gettid() ? move_away(scope, thread) : RIDGE_OK;
    }
    closedir(threads);
    return status;
}
