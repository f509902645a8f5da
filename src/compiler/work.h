/* How much work a call of a kernel is, for its rates and its ceiling. */
#pragma once

#include "compiler/targets/target.h"

typedef struct {
    double operations, bytes_read, bytes_written;
} kernel_work;

/* `run` has the call's inputs, on the host. A fault that a sampled cell meets leaves the stage. */
kernel_work count_work(workspace *space, const kernel_run *run);
