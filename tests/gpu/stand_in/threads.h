/* Running a launch on the CPU. */
#pragma once

#include "kernel.h"

extern emulated_gpu the_gpu;

void run_grid(const kernel_facts *kernel, void **arguments, grid_position blocks, unsigned block_threads,
              unsigned wave_threads);
