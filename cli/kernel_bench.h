#pragma once

#include "cli/command.h"

/* Whether the arguments of `ridge bench` have --kernel, and what it does then. */
bool asks_for_kernel(const invocation *call);
ridge_status bench_kernel_command(invocation *call);
