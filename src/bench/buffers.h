/* A case's inputs and outputs, on the host and on its device. */
#pragma once

#include "bench/fill.h"

/* Before and after each output. */
enum { GUARD_BYTES = 4096 };

/* RIDGE_UNAVAILABLE, with the sizes, if the case does not fit in the memory that is free. */
ridge_status buffers_check_fit(const ridge_case *self);

/* Allocates the buffers, fills the inputs, makes them read-only and uploads them. */
ridge_status buffers_create(ridge_case *self);

/* Gives a set new contents at the same addresses. RIDGE_UNAVAILABLE if they come out as they were. After any
 * failure the set is no longer usable. */
ridge_status buffers_renew(ridge_case *self, int64_t set, fill_source source);

/* Gives each output that is worked on in place its starting contents. On a GPU the copy is queued. */
ridge_status buffers_restore(ridge_case *self, int64_t set);

/* For inputs that could not be made read-only: finds one that has changed, or -1, and mends them all. */
ridge_status buffers_mend_inputs(ridge_case *self, int *changed);

/* Leaves nothing that a call will touch in any cache. */
ridge_status buffers_evict(ridge_case *self, int64_t set);

/* The bytes that calls touch as they go round the input sets. */
double buffers_working_set(const ridge_case *self);
