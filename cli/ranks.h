/* Being one of the ranks that mpirun or srun started. Ranks never speak to each other: all that one knows
 * comes from its environment. */
#pragma once

#include "bench/options.h"

ridge_status ranks_find_place(launch_place *place);

/* Narrows this process, and so its children, to cores that no other rank of the host will take. */
ridge_status ranks_take_cores(launch_place place);

/* Of `cores` that a rank may use, out of the `host_cores` of the whole job, it takes `first` up to `end`. */
typedef struct {
    int64_t first, end;
} core_share;

core_share ranks_share_cores(int64_t cores, int64_t host_cores, launch_place place);

/* `pattern`, which may be NULL, with %h as the host, %r as the rank and %% as itself. */
ridge_status ranks_output_path(const char *pattern, launch_place place, const char *host, arena *scope,
                               const char **path);
