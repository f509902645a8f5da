#include "bench/peer_threads.h"

#include "core/placement.h"
#include "core/status.h"

#include <unistd.h>

typedef struct {
    pid_t thread;
    placement place;
} moved_thread;

static void move_back(void *moved) {
    moved_thread *self = moved;
    placement_undo(&self->place, self->thread);
}

static ridge_status move_away(void *scope, pid_t thread) {
    if (thread == gettid()) {
        return RIDGE_OK;
    }
    moved_thread *moved = arena_allocate(scope, 1, sizeof *moved);
    TRY(allocated(moved));
    moved->thread = thread;
    placement_avoid(&moved->place, thread, sched_getcpu());
    return arena_defer(scope, move_back, moved);
}

ridge_status set_other_threads_apart(arena *scope) {
    return for_each_thread(move_away, scope);
}
