#include "suites/kernel_loops.h"

PLUGIN_EXPORT const loops_plugin ridge_plugin = {PLUGIN_HEADER, run_kernel_loop};
