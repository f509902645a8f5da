/* Threads that each stay on a processor of their own, so that a thread finds its memory in its own caches
 * and on its own NUMA node. A context's pool cannot pin, and moves tasks between threads. */
#pragma once

#include "core/memory.h"

#include <stdatomic.h>

typedef struct team team;
typedef void (*team_task)(team *self, void *job, int32_t member);

/* Chooses the processors, within the calling thread's affinity mask: separate cores before the second threads
 * of any, and spread over the last-level caches. With more members than processors, they share. The first is
 * the caller's own, or the one `cores_away` after it in that order. */
ridge_status team_create(arena *scope, int32_t members, int32_t cores_away, team **created);

/* Starts the members together, and returns when all have finished. No thread outlives the call. */
ridge_status team_run(team *self, team_task task, void *job);

/* For members: returns when all of them have called it. */
void team_meet(team *self);
