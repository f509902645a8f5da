/* How much of the machine this process may use, cgroups (v1 and v2) included. */
#pragma once

#include "core/base.h"

#include <sched.h>

/* Bytes that can still be touched without swapping or meeting the cgroup's limit. */
int64_t available_memory(void);

/* The physical cores that the affinity mask reaches, or the cgroup's quota if that is less. */
int32_t usable_cores(void);

/* The same, or OMP_NUM_THREADS if that is less. */
int32_t default_threads(void);

/* The limits as read from the /proc and /sys under `root`; INT64_MAX where there is none. */
int64_t available_memory_under(const char *root);
int64_t quota_threads_under(const char *root);
int32_t cores_under(const char *root, const cpu_set_t *allowed);
