#include "cli/ranks.h"

#include "core/status.h"
#include "core/text.h"

#include <hwloc.h>
#include <stdlib.h>
#include <string.h>

/* mpirun comes first, since it may be run inside a Slurm job, whose variables its ranks inherit. Slurm sets
 * some of MPICH's too. */
static const struct {
    const char *rank, *ranks, *local_rank, *local_ranks;
} launchers[] = {
    {"OMPI_COMM_WORLD_RANK", "OMPI_COMM_WORLD_SIZE", "OMPI_COMM_WORLD_LOCAL_RANK",
     "OMPI_COMM_WORLD_LOCAL_SIZE"},
    {"PMI_RANK", "PMI_SIZE", "MPI_LOCALRANKID", "MPI_LOCALNRANKS"},
    {"SLURM_PROCID", "SLURM_STEP_NUM_TASKS", "SLURM_LOCALID"},
    {"SLURM_PROCID", "SLURM_NTASKS", "SLURM_LOCALID"},
};

static ridge_status read_variable(const char *name, int64_t low, int64_t high, int64_t *value) {
    return parse_integer(getenv(name), name, low, high, value);
}

/* Slurm lists the tasks of each node in turn: "2(x3),1" is three nodes with two, and then one with one. */
static int64_t slurm_tasks_here(void) {
    char *at = getenv("SLURM_STEP_TASKS_PER_NODE");
    const char *node_text = getenv("SLURM_NODEID");
    int64_t node = node_text ? strtoll(node_text, NULL, 10) : 0;
    for (; at && node >= 0; at = strchr(at, ','), at += at != NULL) {
        int64_t tasks = strtoll(at, &at, 10);
        int64_t nodes = strncmp(at, "(x", 2) == 0 ? strtoll(at + 2, &at, 10) : 1;
        if (node < nodes) {
            return tasks;
        }
        node -= max_i64(nodes, 0);
    }
    return 0;
}

ridge_status ranks_find_place(launch_place *place) {
    *place = (launch_place){0};
    /* The script of a batch job has a task's variables, but runs once. */
    bool is_batch_script = getenv("SLURM_JOB_ID") && !getenv("SLURM_STEP_ID");
    for (size_t i = 0; i < COUNT_OF(launchers); i++) {
        const char *local_ranks = launchers[i].local_ranks;
        if (!getenv(launchers[i].rank) || !getenv(launchers[i].ranks) || (!local_ranks && is_batch_script)) {
            continue;
        }
        TRY(read_variable(launchers[i].ranks, 1, INT32_MAX, &place->ranks));
        TRY(read_variable(launchers[i].rank, 0, place->ranks - 1, &place->rank));
        if (getenv(launchers[i].local_rank)) {
            TRY(read_variable(launchers[i].local_rank, 0, place->ranks - 1, &place->local_rank));
            if (local_ranks && getenv(local_ranks)) {
                return read_variable(local_ranks, place->local_rank + 1, place->ranks, &place->local_ranks);
            }
            place->local_ranks = min_i64(max_i64(slurm_tasks_here(), place->local_rank + 1), place->ranks);
            return RIDGE_OK;
        }
    }
    return RIDGE_OK;
}

/* A launcher may have bound each rank to nothing, to a socket or to cores of its own. That makes groups of
 * ranks with the same cores, to which launchers deal the ranks in turn. */
core_share ranks_share_cores(int64_t cores, int64_t host_cores, launch_place place) {
    int64_t groups = max_i64(host_cores / cores, 1);
    int64_t sharers = divide_up(place.local_ranks, groups);
    int64_t turn = place.local_rank / groups;
    if (sharers > cores) {
        return (core_share){turn % cores, turn % cores + 1};
    }
    /* Equal shares, so that the ranks' results can be compared. */
    return (core_share){turn * (cores / sharers), (turn + 1) * (cores / sharers)};
}

/* One hardware thread of each core, which is how many threads a case then gets. */
static bool bind_to_share(hwloc_topology_t topology, launch_place place, hwloc_bitmap_t chosen) {
    int host_cores = hwloc_get_nbobjs_by_type(topology, HWLOC_OBJ_CORE);
    if (hwloc_get_cpubind(topology, chosen, HWLOC_CPUBIND_PROCESS) != 0 ||
        hwloc_bitmap_singlify_per_core(topology, chosen, 0) != 0 || hwloc_bitmap_weight(chosen) < 1) {
        return false;
    }
    core_share share = ranks_share_cores(hwloc_bitmap_weight(chosen), host_cores, place);
    int64_t number = 0;
    /* In hwloc's order, neighbours share a socket and a cache. */
    for (hwloc_obj_t unit = NULL; (unit = hwloc_get_next_obj_by_type(topology, HWLOC_OBJ_PU, unit));) {
        if (hwloc_bitmap_isset(chosen, unit->os_index)) {
            if (number < share.first || number >= share.end) {
                hwloc_bitmap_clr(chosen, unit->os_index);
            }
            number++;
        }
    }
    return hwloc_set_cpubind(topology, chosen, HWLOC_CPUBIND_PROCESS) == 0;
}

ridge_status ranks_take_cores(launch_place place) {
    if (place.local_ranks < 2) {
        return RIDGE_OK;
    }
    hwloc_topology_t topology = NULL;
    hwloc_bitmap_t chosen = hwloc_bitmap_alloc();
    bool bound = chosen && hwloc_topology_init(&topology) == 0 && hwloc_topology_load(topology) == 0 &&
                 bind_to_share(topology, place, chosen);
    ridge_status status =
        bound ? RIDGE_OK : fail(RIDGE_UNAVAILABLE, "cannot take this rank's share of the cores: %m");
    if (topology) {
        hwloc_topology_destroy(topology);
    }
    hwloc_bitmap_free(chosen);
    return status;
}

ridge_status ranks_output_path(const char *pattern, launch_place place, const char *host, arena *scope,
                               const char **path) {
    bool has_rank = false;
    *path = pattern ? "" : NULL;
    for (const char *at = pattern; at && *at;) {
        char code = (char)(at[0] == '%' ? at[1] : '\0');
        has_rank |= code == 'r';
        if (code == 'r') {
            *path = arena_format(scope, "%s%" PRId64, *path, place.rank);
        } else {
            *path = code == 'h' ? arena_format(scope, "%s%s", *path, host)
                                : arena_format(scope, "%s%c", *path, *at);
        }
        TRY(allocated(*path));
        at += code == 'r' || code == 'h' || code == '%' ? 2 : 1;
    }
    if (place.ranks > 1 && !has_rank) {
        return fail(RIDGE_INVALID_ARGUMENT,
                    "each of the %" PRId64
                    " ranks needs a results file of its own: put %%r in -o, as in -o results-%%h-%%r.json",
                    place.ranks);
    }
    return RIDGE_OK;
}
