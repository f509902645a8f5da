/* Choosing processors with hwloc, and running one pinned thread on each (team.h). A *member* is one such
 * thread. A *candidate* is a processor that the caller may use, ranked so that members take separate cores
 * first, and then separate last-level caches. */
#include "ops/memory/team.h"

#include "core/cpu.h"
#include "core/once.h"
#include "core/status.h"

#include <errno.h>
#include <hwloc.h>
#include <pthread.h>
#include <sched.h>
#include <stdlib.h>
#include <string.h>

typedef struct {
    team *owner;
    int32_t number;
    unsigned processor;
    pthread_t thread;
} member;

struct team {
    int32_t size;
    member *members;
    team_task task;
    void *job;
    atomic_int arrived, meetings;
    atomic_bool abandoned;
};

/* Reading the topology takes milliseconds, and it never changes. */
static hwloc_topology_t topology;

static ridge_status load_topology(void) {
    if (hwloc_topology_init(&topology) != 0) {
        return out_of_memory();
    }
    /* hwloc's x86 discovery would move the calling thread from processor to processor. */
    hwloc_topology_set_flags(topology, HWLOC_TOPOLOGY_FLAG_DONT_CHANGE_BINDING);
    if (hwloc_topology_load(topology) != 0) {
        hwloc_topology_destroy(topology);
        return fail(RIDGE_UNAVAILABLE, "hwloc cannot read this machine's topology");
    }
    return RIDGE_OK;
}

typedef struct {
    unsigned processor;
    hwloc_obj_t core, cache;
    /* In the order of sorting. The first two count the candidates before it in its core and its cache. */
    int ranks[3];
} candidate;

static int compare_candidates(const void *a, const void *b) {
    const int *left = ((const candidate *)a)->ranks;
    const int *right = ((const candidate *)b)->ranks;
    return left[0] != right[0]   ? left[0] - right[0]
           : left[1] != right[1] ? left[1] - right[1]
                                 : left[2] - right[2];
}

static candidate rank_candidate(hwloc_obj_t unit, const candidate *earlier, int count) {
    hwloc_obj_t core = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_CORE, unit);
    hwloc_obj_t cache = hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_L3CACHE, unit);
    candidate next = {unit->os_index,
                      core ? core : unit,
                      cache ? cache : hwloc_get_ancestor_obj_by_type(topology, HWLOC_OBJ_PACKAGE, unit),
                      {0, 0, count}};
    for (int i = 0; i < count; i++) {
        next.ranks[0] += earlier[i].core == next.core;
    }
    for (int i = 0; i < count; i++) {
        next.ranks[1] += earlier[i].cache == next.cache && earlier[i].ranks[0] == next.ranks[0];
    }
    return next;
}

/* The list starts at the caller's processor: the scheduler found that one free, and on a processor with two
 * kinds of core it is the kind that the caller's own work ran on. */
static int list_candidates(hwloc_const_cpuset_t allowed, candidate *candidates, int units) {
    hwloc_obj_t current = hwloc_get_pu_obj_by_os_index(topology, (unsigned)sched_getcpu());
    int first = current ? (int)current->logical_index : 0;
    int count = 0;
    for (int i = 0; i < units; i++) {
        hwloc_obj_t unit = hwloc_get_obj_by_type(topology, HWLOC_OBJ_PU, (unsigned)((first + i) % units));
        if (hwloc_bitmap_isset(allowed, unit->os_index)) {
            candidates[count] = rank_candidate(unit, candidates, count);
            count++;
        }
    }
    qsort(candidates, (size_t)count, sizeof *candidates, compare_candidates);
    return count;
}

static ridge_status place_members(arena *scope, team *self, int32_t cores_away) {
    static once_state state = ONCE_STATE_INIT;
    TRY(set_up_once(&state, load_topology));
    int units = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_PU);
    candidate *candidates = arena_allocate(scope, units, sizeof *candidates);
    TRY(allocated(candidates));
    errno = 0;
    hwloc_cpuset_t allowed = hwloc_bitmap_alloc();
    bool known = allowed && hwloc_get_cpubind(topology, allowed, HWLOC_CPUBIND_THREAD) == 0;
    int count = known ? list_candidates(allowed, candidates, units) : 0;
    hwloc_bitmap_free(allowed);
    /* On Linux hwloc fails here only for want of memory, and does not always say so. */
    if (!known || errno == ENOMEM) {
        return out_of_memory();
    }
    if (count == 0) {
        return fail(RIDGE_UNAVAILABLE, "hwloc finds no processor that this thread may run on");
    }
    for (int32_t number = 0; number < self->size; number++) {
        self->members[number] = (member){.owner = self,
                                         .number = number,
                                         .processor = candidates[(number + cores_away) % count].processor};
    }
    return RIDGE_OK;
}

ridge_status team_create(arena *scope, int32_t members, int32_t cores_away, team **created) {
    team *self = *created = arena_allocate(scope, 1, sizeof *self);
    TRY(allocated(self));
    self->size = members;
    self->members = arena_allocate(scope, members, sizeof *self->members);
    TRY(allocated(self->members));
    return place_members(scope, self, cores_away);
}

/* Members poll, since waking from a sleep would start them tens of microseconds apart. They yield as they do,
 * for the thread that is still starting the others. */
void team_meet(team *self) {
    int meeting = atomic_load(&self->meetings);
    if (atomic_fetch_add(&self->arrived, 1) + 1 == self->size) {
        atomic_store(&self->arrived, 0);
        atomic_fetch_add(&self->meetings, 1);
    }
    while (atomic_load(&self->meetings) == meeting && !atomic_load(&self->abandoned)) {
        sched_yield();
    }
}

static void *run_member(void *argument) {
    const member *me = argument;
    team_meet(me->owner);
    if (!atomic_load(&me->owner->abandoned)) {
        me->owner->task(me->owner, me->owner->job, me->number);
    }
    return NULL;
}

/* Pinned from birth: a thread that pinned itself could first wait behind another member. */
static int start_member(member *me) {
    cpu_set_t *set = CPU_ALLOC(me->processor + 1);
    size_t set_size = CPU_ALLOC_SIZE(me->processor + 1);
    pthread_attr_t attributes;
    int error = set ? pthread_attr_init(&attributes) : ENOMEM;
    if (!error) {
        CPU_ZERO_S(set_size, set);
        CPU_SET_S(me->processor, set_size, set);
        error = pthread_attr_setaffinity_np(&attributes, set_size, set);
        error = error ? error : pthread_create(&me->thread, &attributes, run_member, me);
        pthread_attr_destroy(&attributes);
    }
    CPU_FREE(set);
    return error;
}

ridge_status team_run(team *self, team_task task, void *job) {
    self->task = task;
    self->job = job;
    atomic_store(&self->arrived, 0);
    atomic_store(&self->abandoned, false);
    /* The first member takes the caller's own processor, so it starts last. */
    int32_t waiting = self->size;
    int error = 0;
    while (waiting > 0 && !error) {
        error = start_member(&self->members[waiting - 1]);
        waiting -= !error;
    }
    atomic_store(&self->abandoned, error != 0);
    for (int32_t number = waiting; number < self->size; number++) {
        pthread_join(self->members[number].thread, NULL);
    }
    return error ? fail(error == EINVAL ? RIDGE_UNAVAILABLE : RIDGE_OUT_OF_MEMORY,
                        "cannot start a thread on processor %u: %s", self->members[waiting - 1].processor,
                        strerror(error))
                 : RIDGE_OK;
}
