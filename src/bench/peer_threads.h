/* A peer's threads are kept off the processor of the thread that times it, as Ridge's own are
 * (core/placement.h). Two threads that spin for each other on one processor would make the peer seem far
 * slower than it is. */
#pragma once

#include "core/memory.h"

/* Moves all other threads of the process, until `scope` is released. */
ridge_status set_other_threads_apart(arena *scope);
