#include "core/limits.h"

#include "core/cpu.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/sysinfo.h>

static FILE *open_in(const char *directory, const char *name) {
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    return fopen(path, "re");
}

/* The `position`th number after `key` on the first line that starts with it; -1 for none, or for "max". */
static int64_t read_number(const char *directory, const char *name, const char *key, int position) {
    FILE *file = open_in(directory, name);
    if (!file) {
        return -1;
    }
    int64_t value = -1;
    char line[256];
    while (fgets(line, sizeof line, file)) {
        if (strncmp(line, key, strlen(key)) != 0) {
            continue;
        }
        char *cursor = line + strlen(key);
        for (int field = 0; field <= position; field++) {
            char *start = cursor;
            value = strtoll(start, &cursor, 10);
            value = cursor == start ? -1 : value;
        }
        break;
    }
    fclose(file);
    return value;
}

static int64_t memory_room(const char *group, bool version1) {
    int64_t limit = read_number(group, version1 ? "memory.limit_in_bytes" : "memory.max", "", 0);
    if (limit < 0) {
        return INT64_MAX;
    }
    int64_t used = read_number(group, version1 ? "memory.usage_in_bytes" : "memory.current", "", 0);
    /* The kernel drops idle file pages before it enforces the limit. */
    int64_t idle = read_number(group, "memory.stat", version1 ? "total_inactive_file " : "inactive_file ", 0);
    return max_i64(limit - max_i64(used - max_i64(idle, 0), 0), 0);
}

static int64_t quota_threads(const char *group, bool version1) {
    int64_t quota = read_number(group, version1 ? "cpu.cfs_quota_us" : "cpu.max", "", 0);
    int64_t period = read_number(group, version1 ? "cpu.cfs_period_us" : "cpu.max", "", version1 ? 0 : 1);
    return quota > 0 && period > 0 ? max_i64(quota / period, 1) : INT64_MAX;
}

static bool lists(char *controllers, const char *controller) {
    for (const char *item = strsep(&controllers, ","); item; item = strsep(&controllers, ",")) {
        if (strcmp(item, controller) == 0) {
            return true;
        }
    }
    return false;
}

/* The tightest limit of this process's group and of all the groups above it. */
static int64_t tightest(const char *root, const char *controller, int64_t (*limit_of)(const char *, bool)) {
    FILE *file = open_in(root, "proc/self/cgroup");
    if (!file) {
        return INT64_MAX;
    }
    int64_t limit = INT64_MAX;
    char line[PATH_MAX / 2];
    while (fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *path = line;
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        bool version1 = path && *controllers;
        if (!path || (version1 && !lists(controllers, controller))) {
            continue;
        }
        for (char *end = path + strlen(path); end; end = strrchr(path, '/')) {
            *end = '\0';
            char group[PATH_MAX];
            snprintf(group, sizeof group, "%s/sys/fs/cgroup/%s%s", root, version1 ? controller : "", path);
            limit = min_i64(limit, limit_of(group, version1));
        }
    }
    fclose(file);
    return limit;
}

int64_t available_memory_under(const char *root) {
    int64_t kibibytes = read_number(root, "proc/meminfo", "MemAvailable:", 0);
    return min_i64(kibibytes < 0 ? INT64_MAX : kibibytes * 1024, tightest(root, "memory", memory_room));
}

int64_t quota_threads_under(const char *root) {
    return tightest(root, "cpu", quota_threads);
}

int64_t available_memory(void) {
    return available_memory_under("");
}

/* A core is known by the lowest of its hyperthreads. Where Linux does not list them, each counts. */
int32_t cores_under(const char *root, const cpu_set_t *allowed) {
    cpu_set_t cores;
    CPU_ZERO(&cores);
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (CPU_ISSET(cpu, allowed)) {
            char name[96];
            snprintf(name, sizeof name, "sys/devices/system/cpu/cpu%d/topology/thread_siblings_list", cpu);
            const int64_t lowest = read_number(root, name, "", 0);
            CPU_SET(lowest < 0 ? cpu : lowest, &cores);
        }
    }
    return CPU_COUNT(&cores);
}

int32_t usable_cores(void) {
    int64_t threads = min_i64(cpu_describe()->cores, quota_threads_under(""));
    cpu_set_t allowed;
    if (sched_getaffinity(0, sizeof allowed, &allowed) == 0 && CPU_COUNT(&allowed) < get_nprocs_conf()) {
        threads = min_i64(threads, cores_under("", &allowed));
    }
    return (int32_t)max_i64(threads, 1);
}

/* Launchers set it so that the processes of a job share a machine. It may be a list, one for each level of
 * nesting. */
int32_t default_threads(void) {
    const char *stated = getenv("OMP_NUM_THREADS");
    const long limit = stated ? strtol(stated, NULL, 10) : 0;
    return limit > 0 ? (int32_t)min_i64(limit, usable_cores()) : usable_cores();
}
