/* A peer's threads are kept off the processor of the thread that times it, as Ridge's own are
 * (core/placement.h). Left to the system, two that spin for each other on one processor made a peer up to a
 * hundred times slower. */
#pragma once

#include "core/memory.h"

/* Moves all other threads of the process, until `scope` is released. */
ridge_status set_other_threads_apart(arena *scope);
