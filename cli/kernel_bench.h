#pragma once

#include "bench/options.h"
#include "cli/command.h"

/* Whether the arguments of `ridge bench` have --kernel, and what it does then. */
bool asks_for_kernel(const invocation *call);
ridge_status bench_kernel_command(invocation *call);

/* The first device of each kind that this machine has. The interpreter is the judge, and not a contender. */
ridge_status choose_every_device(arena *scope, text_list *devices);
